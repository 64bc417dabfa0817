//! How the owner's Codex reaches a model. A run loads nothing else of their config.

use std::ffi::OsString;

use anyhow::Result;
use serde_json::{Map, Value, json};

use super::home;
use crate::common::{problem, store, text};
use crate::worker::harness::Settings;
use crate::worker::sandbox::RunSandbox;

const LOGIN_KEYS: &str = "analytics chatgpt_base_url cli_auth_credentials_store \
    forced_chatgpt_workspace_id forced_login_method model model_provider model_reasoning_effort \
    openai_base_url service_tier";

/// The name under which a provider's command for a token runs outside.
pub const TOKEN_HELPER: &str = "token";

pub struct Login {
    pub settings: Map<String, Value>,
    /// For Codex alone. Its commands do not get them.
    pub variables: Vec<(String, OsString)>,
    /// The provider's `auth.command` with its arguments.
    pub token_command: Option<Vec<String>>,
}

impl Login {
    pub fn find(settings: &Settings) -> Result<Self> {
        let path = home(settings).join("config.toml");
        let source = String::from_utf8_lossy(&store::read(&path)?.unwrap_or_default()).into_owned();
        let config: Value = toml::from_str(text::without_bom(&source)).map_err(|error| {
            problem(format!("{}: {}", path.display(), error.message()), "correct it")
        })?;
        let keys = LOGIN_KEYS.split_whitespace();
        let kept = keys.filter_map(|key| Some((key.into(), config.get(key)?.clone()))).collect();
        let mut login = Self { settings: kept, variables: Vec::new(), token_command: None };
        let usual = "CODEX_HOME CODEX_API_KEY CODEX_ACCESS_TOKEN CODEX_CA_CERTIFICATE OPENAI_API_KEY \
            OPENAI_BASE_URL OPENAI_ORGANIZATION OPENAI_PROJECT";
        usual.split_whitespace().for_each(|name| login.inherit(name));
        let name = config["model_provider"].as_str().unwrap_or_default();
        if let Some(provider) = config["model_providers"][name].as_object() {
            let auth = &config["model_providers"][name]["auth"];
            let words =
                [&auth["command"]].into_iter().chain(auth["args"].as_array().into_iter().flatten());
            login.token_command = words.map(|word| word.as_str().map(str::to_owned)).collect();
            let provider = login.without_secrets(provider.clone());
            login.settings.insert("model_providers".into(), json!({name: provider}));
        }
        Ok(login)
    }

    /// It may need any of the owner's files.
    pub fn run_token_command_outside(&mut self, sandbox: &RunSandbox) -> Result<()> {
        let providers = self.settings.get_mut("model_providers").and_then(Value::as_object_mut);
        for provider in
            providers.into_iter().flat_map(Map::values_mut).filter(|_| self.token_command.is_some())
        {
            provider["auth"]["command"] = "/bin/sh".into();
            provider["auth"]["args"] = json!(["-c", sandbox.helper_command(TOKEN_HELPER)?]);
        }
        Ok(())
    }

    fn inherit(&mut self, name: &str) {
        self.variables.extend(std::env::var_os(name).map(|value| (name.to_owned(), value)));
    }

    /// Settings travel on the command line, which any process can read. Secrets go by variable.
    fn without_secrets(&mut self, mut provider: Map<String, Value>) -> Map<String, Value> {
        let mut headers = provider.remove("env_http_headers").unwrap_or(json!({}));
        let named =
            headers.as_object().into_iter().flat_map(Map::values).chain(provider.get("env_key"));
        named.filter_map(Value::as_str).for_each(|name| self.inherit(name));
        let mut by_variable = |secret: &Value| {
            let name = format!("AGW_CODEX_LOGIN_{}", self.variables.len());
            self.variables.push((name.clone(), secret.as_str().unwrap_or_default().into()));
            json!(name)
        };
        if let Some(token) = provider.remove("experimental_bearer_token") {
            provider.insert("env_key".into(), by_variable(&token));
        }
        let written = provider.remove("http_headers").unwrap_or_default();
        for (header, value) in written.as_object().into_iter().flatten() {
            headers[header] = by_variable(value);
        }
        provider.insert("env_http_headers".into(), headers);
        provider
    }
}

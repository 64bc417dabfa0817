//! OpenAI's Codex. Its usual sandbox mode leaves every file readable, so a run gets a permission
//! profile instead, which can deny reads.

mod meter;
mod stream;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};

use super::{Guard, Harness, Launch, Reader, SessionFile, Settings, Tier, Turn};
use crate::common::error::{Hint, problem};
use crate::common::process::Process;
use crate::common::{store, text};
use crate::worker::sandbox::SandboxPolicy;
use crate::worker::task::{SHARED, Task};

/// The release that the sandbox was tested on. Older ones ignore settings that they lack.
const OLDEST: &str = "0.177.4";

const LOG_IN: &str = "run `codex login`, or set CODEX_API_KEY";
/// Codex allows a call if its hook prints nothing, as an empty file in the guard's place would.
/// So the guard must exit with 7 to show that it has judged the call.
const GUARD_WRAPPER: &str = r#""$@" --exit 7; [ $? = 7 ] && exit 0; echo 'agw-guard gave no verdict, so the call is blocked' >&2; exit 2"#;
/// A hook saves its input here when the session starts. Codex says nothing when it skips hooks.
const CANARY: &str = "hooks-loaded";

/// Each would bypass the guard, or bring the owner's shell files into a command.
const FEATURES_OFF: &str = "apps browser_use computer_use goals image_generation memories \
    multi_agent plugins shell_snapshot skill_mcp_dependency_install unified_exec_tty";

/// How the owner's Codex reaches a model. A run loads nothing else of their config.
const LOGIN_KEYS: &str = "analytics chatgpt_base_url cli_auth_credentials_store \
    forced_chatgpt_workspace_id forced_login_method model model_provider model_reasoning_effort \
    openai_base_url service_tier";

/// In Codex's folder. Commands are started through programs in these two.
const MUST_STAY_READABLE: [&str; 2] = ["tmp", "packages"];
/// In Codex's folder, and hidden even if they only appear during the run.
const MAY_APPEAR: &str = "auth.json .credentials.json .env config.toml sessions shell_snapshots";

pub struct Codex;

impl Harness for Codex {
    fn check(&self, settings: &Settings) -> Result<String> {
        let said = for_check(settings)?.arg("--version").text().hint("reinstall Codex")?;
        let version = said.split_whitespace().last().unwrap_or_default();
        if !text::is_at_least(version, OLDEST) {
            let cause = format!("Codex {version} is too old; agw needs {OLDEST} or later");
            return Err(problem(cause, "run `codex update`"));
        }
        let trial = for_check(settings)?.args(["sandbox", "--", "/bin/sh", "-c", ":"]).run();
        let hint =
            "run agw outside any other sandbox; on Linux, allow unprivileged user namespaces";
        trial.context("Codex's sandbox does not start").hint(hint)?;
        Ok(format!("Codex {version}"))
    }

    fn login(&self, settings: &Settings) -> Result<String> {
        let login = Login::find(settings)?;
        match login.settings.get("model_provider").and_then(Value::as_str) {
            Some(provider) if provider != "openai" => Ok(format!("uses the provider {provider}")),
            _ if std::env::var_os("CODEX_API_KEY").is_some() => Ok("uses CODEX_API_KEY".into()),
            _ if for_check(settings)?.args(["login", "status"]).run().is_ok() => {
                Ok("logged in".into())
            }
            _ => Err(problem("Codex is not logged in", LOG_IN)),
        }
    }

    fn project_files(&self) -> &'static [&'static str] {
        &[".codex"]
    }

    fn home_variable(&self) -> &'static str {
        "CODEX_HOME"
    }

    fn login_variables(&self) -> &'static [&'static str] {
        &["CODEX_API_KEY", "OPENAI_API_KEY"]
    }

    /// To commit, it would need to write the files that make git run a program.
    fn can_commit(&self) -> bool {
        false
    }

    fn default_model(&self, _: Tier) -> Option<&'static str> {
        None
    }

    fn command(&self, launch: &Launch) -> Result<Process> {
        let Launch { settings, task, sandbox, .. } = *launch;
        let Turn::Work { prompt } = launch.turn else { anyhow::bail!("Codex cannot compact") };
        let login = Login::find(settings)?;
        let canary = launch.settings_dir.join(CANARY).display().to_string();
        let hosts = hosts(sandbox);
        let mut for_commands: Map<String, Value> =
            sandbox.command_environment.iter().map(|(k, v)| (k.clone(), json!(v))).collect();
        // At level 0, bash takes Codex's socket for a remote login and reads ~/.bashrc.
        for_commands.extend([("SHLVL".into(), json!("1")), ("TMPDIR".into(), json!(sandbox.tmp))]);
        let inherited = sandbox.environment.iter().map(|(name, _)| name.to_string_lossy().into());
        let visible: Vec<String> = inherited.chain(for_commands.keys().cloned()).collect();
        let mut features: Map<String, Value> =
            FEATURES_OFF.split_whitespace().map(|name| (name.into(), json!(false))).collect();
        features.extend([
            ("hooks".into(), json!(true)),
            ("network_proxy".into(), json!(!hosts.is_empty())),
        ]);
        let options = json!({
            "approval_policy": "never",
            "web_search": "disabled",
            "allow_login_shell": false,
            "agents": {"enabled": false},
            "features": features,
            "projects": untrusted(task),
            "default_permissions": "agw",
            "permissions": {"agw": {
                "filesystem": filesystem(task, sandbox, &home(settings)),
                "network": {"enabled": !hosts.is_empty(), "domains": hosts},
            }},
            "shell_environment_policy": {
                "inherit": "all",
                // This environment holds no secret, and git needs GIT_CONFIG_KEY_0.
                "ignore_default_excludes": true,
                "exclude": login.variables.iter().map(|(name, _)| name).collect::<Vec<_>>(),
                // Codex adds what its own .env holds.
                "include_only": visible,
                "set": for_commands,
            },
            "hooks": {
                "PreToolUse": guard_hook(launch.guard)?,
                "SessionStart": [{"hooks": [{"type": "command", "command": shlex::try_join(["/bin/sh", "-c", r#"cat >"$0""#, &canary])?}]}],
            },
        });
        // Codex loads no AGENTS.md from a folder that it does not trust.
        let pointer = match task.folder.join("AGENTS.md").exists() {
            true => "\nThe repository's own instructions are in AGENTS.md. Read them first.\n",
            false => "",
        };
        Ok(Process::new(program()?)
            .dir(&task.folder)
            .env_clear()
            .envs(sandbox.environment.iter().cloned())
            .envs(login.variables)
            // It keeps track of its mounts there, which the agent must not be able to change.
            .env("TMPDIR", launch.settings_dir)
            .args(["exec", "--json", "--ignore-user-config", "--ignore-rules"])
            .args(["--skip-git-repo-check", "--dangerously-bypass-hook-trust"])
            .args(overrides(&login.settings.into())?)
            .args(overrides(&options)?)
            .args(launch.model.map(|model| format!("--model={model}")))
            .arg("-")
            .input(format!("{prompt}{pointer}")))
    }

    fn reader(&self, settings: &Settings, settings_dir: &Path) -> Box<dyn Reader> {
        let meter = meter::Meter::new(settings.prices.clone());
        Box::new(stream::Stream::new(settings_dir.join(CANARY), meter))
    }

    fn session_file(&self, _: &Settings, _: &str) -> Option<SessionFile> {
        None
    }

    fn interactive(&self, task: &Task, session: Option<&str>, _: bool) -> Result<Process> {
        let guard = guard_hook(&Guard::new("interactive", &task.folder)?)?;
        // The flag that lets the guard run would let a trusted folder's hooks run unseen too.
        let options = json!({"hooks.PreToolUse": guard, "projects": untrusted(task)});
        Ok(Process::new(program()?)
            .dir(&task.folder)
            .args(session.into_iter().flat_map(|id| ["resume", id]))
            .args(["--no-daemon", "--dangerously-bypass-hook-trust", "--sandbox=workspace-write"])
            .args(overrides(&options)?)
            .arg("--add-dir")
            .arg(task.folder.with_file_name(SHARED)))
    }
}

fn program() -> Result<PathBuf> {
    super::locate("codex", "install Codex: npm install -g @openai/codex")
}

fn home(settings: &Settings) -> PathBuf {
    let home = settings.folder(Codex.home_variable(), ".codex");
    dunce::canonicalize(&home).unwrap_or(home)
}

fn for_check(settings: &Settings) -> Result<Process> {
    Ok(settings.for_check(program()?).envs(Login::find(settings)?.variables))
}

/// Each top-level key as a `-c key=value`.
fn overrides(settings: &Value) -> Result<Vec<String>> {
    let mut arguments = Vec::new();
    for (key, value) in settings.as_object().into_iter().flatten() {
        arguments.extend(["-c".into(), format!("{key}={}", toml::Value::try_from(value)?)]);
    }
    Ok(arguments)
}

fn guard_hook(guard: &Guard) -> Result<Value> {
    let program = guard.program.to_string_lossy();
    let words = ["/bin/sh", "-c", GUARD_WRAPPER, "sh", &program]
        .into_iter()
        .chain(guard.args.iter().map(String::as_str));
    let command = shlex::try_join(words.chain(["--harness", "codex"]))?;
    let hook = json!({"type": "command", "command": command, "timeout": 30, "onFailure": "block"});
    Ok(json!([{"matcher": "*", "hooks": [hook]}]))
}

/// A trusted folder's `.codex/` could bring hooks and MCP servers of its own.
fn untrusted(task: &Task) -> Map<String, Value> {
    let distrust =
        |path: &PathBuf| (path.display().to_string(), json!({"trust_level": "untrusted"}));
    [&task.clone, &task.folder].into_iter().map(distrust).collect()
}

fn filesystem(task: &Task, sandbox: &SandboxPolicy, home: &Path) -> Map<String, Value> {
    let present = home.read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name());
    let own: Vec<PathBuf> = (present.chain(MAY_APPEAR.split_whitespace().map(OsString::from)))
        .filter(|name| !MUST_STAY_READABLE.iter().any(|needed| name == needed))
        // These come and go, and a mount on one that has gone fails the command.
        .filter(|name| {
            !["-shm", "-wal", "-journal"].iter().any(|end| name.to_string_lossy().ends_with(end))
        })
        .map(|name| dunce::canonicalize(home.join(&name)).unwrap_or(home.join(name)))
        .collect();
    let writable =
        [&task.folder, &sandbox.shared, &sandbox.tmp].into_iter().chain(&sandbox.writable);
    let hidden = sandbox.hidden.iter().filter(|path| *path != home).chain(&own);
    let rules = (writable.map(|path| (path, "write")))
        .chain(sandbox.read_only.iter().map(|path| (path, "read")))
        .chain(hidden.map(|path| (path, "deny")))
        .map(|(path, access)| (path.display().to_string(), json!(access)));
    [(":root".to_owned(), json!("read"))].into_iter().chain(rules).collect()
}

/// Codex opens every port of a host, so one port of this machine is left out rather than all.
fn hosts(sandbox: &SandboxPolicy) -> Map<String, Value> {
    let is_a_local_port = |host: &str| match host.parse::<std::net::SocketAddr>() {
        Ok(address) => address.ip().is_loopback(),
        Err(_) => host.starts_with("localhost:"),
    };
    let hosts = sandbox.hosts.iter().filter(|host| !is_a_local_port(host));
    hosts.map(|host| (host.clone(), json!("allow"))).collect()
}

struct Login {
    settings: Map<String, Value>,
    /// For Codex alone. Its commands do not get them.
    variables: Vec<(String, OsString)>,
}

impl Login {
    fn find(settings: &Settings) -> Result<Self> {
        let path = home(settings).join("config.toml");
        let source = String::from_utf8_lossy(&store::read(&path)?.unwrap_or_default()).into_owned();
        let config: Value = toml::from_str(text::without_bom(&source)).map_err(|error| {
            problem(format!("{}: {}", path.display(), error.message()), "correct it")
        })?;
        let keys = LOGIN_KEYS.split_whitespace();
        let kept = keys.filter_map(|key| Some((key.into(), config.get(key)?.clone()))).collect();
        let mut login = Self { settings: kept, variables: Vec::new() };
        let usual = "CODEX_HOME CODEX_API_KEY CODEX_ACCESS_TOKEN CODEX_CA_CERTIFICATE OPENAI_API_KEY \
            OPENAI_BASE_URL OPENAI_ORGANIZATION OPENAI_PROJECT";
        usual.split_whitespace().for_each(|name| login.inherit(name));
        let name = config["model_provider"].as_str().unwrap_or_default();
        if let Some(provider) = config["model_providers"][name].as_object() {
            let provider = login.without_secrets(provider.clone());
            login.settings.insert("model_providers".into(), json!({name: provider}));
        }
        Ok(login)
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

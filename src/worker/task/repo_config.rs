//! `[repo.NAME]` of the config file. Nothing here is ever read from a branch.

use std::collections::BTreeMap;

use serde::Deserialize;
use strum::VariantNames;

use super::Workspace;
use super::branch::Template;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RepoConfig {
    pub(super) branch: Option<Template>,
    /// Scripts that run in the sandbox before the agent.
    pub setup: Vec<String>,
    pub services: Vec<ServiceConfig>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "toml::Value")]
pub enum ServiceConfig {
    BuiltIn(BuiltInService),
    Own(OwnService),
}

#[derive(Clone, Copy, Debug, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum BuiltInService {
    #[strum(to_string = "postgres", serialize = "postgresql")]
    Postgres,
    Redis,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OwnService {
    pub name: Option<String>,
    pub run: String,
    /// It succeeds once the service can be used.
    pub ready: Option<String>,
    pub port: Option<u16>,
    #[serde(default)]
    pub env: BTreeMap<String, String>,
}

impl TryFrom<toml::Value> for ServiceConfig {
    type Error = String;

    fn try_from(typed: toml::Value) -> Result<Self, String> {
        let Some(name) = typed.as_str() else {
            let own = typed.try_into().map_err(|error: toml::de::Error| error.message().to_owned());
            return own.map(Self::Own);
        };
        name.trim().parse().map(Self::BuiltIn).map_err(|_| {
            let known = BuiltInService::VARIANTS.join(" and ");
            format!("\"{name}\" is not built in, as {known} are; give a table such as {{ run = \"memcached\", port = 11211 }}")
        })
    }
}

/// What is set for the clone of this name, in any letter case.
pub fn for_repo<'a, T>(by_name: &'a BTreeMap<String, T>, name: &str) -> Option<&'a T> {
    let alike = || by_name.iter().find(|(key, _)| key.to_lowercase() == name.to_lowercase());
    by_name.get(name).or_else(|| alike().map(|(_, value)| value))
}

impl Workspace {
    pub fn repo_config(&self, clone_name: &str) -> RepoConfig {
        for_repo(&self.repos, clone_name).cloned().unwrap_or_default()
    }
}

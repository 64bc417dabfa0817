//! `[repo.NAME]` of the config file. Nothing here is ever read from a branch.

use crate::common::typed::time_limit;
use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Deserializer};
use strum::VariantNames;

use super::Workspace;
use super::branch::Template;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RepoConfig {
    pub(super) branch: Option<Template>,
    /// Scripts that run in the sandbox before the agent.
    pub setup: Vec<String>,
    pub services: Vec<ServiceConfig>,
    pub prove: Prove,
    /// For one run of one proof script.
    #[serde(deserialize_with = "time_limit")]
    pub proof_timeout: Duration,
    /// The script that agw runs on a fix's last commit.
    #[serde(deserialize_with = "script")]
    pub test: Option<String>,
}

impl Default for RepoConfig {
    fn default() -> Self {
        Self {
            branch: None,
            setup: Vec::new(),
            services: Vec::new(),
            prove: Prove::Members,
            proof_timeout: Duration::from_mins(5),
            test: None,
        }
    }
}

/// Whose code a review may run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, strum::EnumString)]
#[serde(try_from = "String")]
#[strum(ascii_case_insensitive)]
pub enum Prove {
    /// The owner's, and that of people who can push to the project.
    Members,
    Anyone,
    Never,
}

impl TryFrom<String> for Prove {
    type Error = String;

    fn try_from(typed: String) -> Result<Self, String> {
        typed
            .trim()
            .parse()
            .map_err(|_| format!("\"{typed}\" is not \"members\", \"anyone\" or \"never\""))
    }
}

/// An empty script would pass on every commit.
fn script<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    Ok(Some(String::deserialize(deserializer)?).filter(|script| !script.trim().is_empty()))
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
            format!("\"{name}\" is not one of the built-in services ({known}); give a table such as {{ run = \"memcached\", port = 11211 }}")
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

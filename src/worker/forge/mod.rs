//! The forges. Each is a folder that implements [`Forge`], and nothing else asks which kind it has.

mod api;
mod config;
mod gitea;
mod github;
mod gitlab;
mod login;
pub mod marker;
mod model;
mod post;
mod remote;

use anyhow::Result;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;
use url::Url;

pub use api::{DESCRIPTION, Entry, ForgeApi, Listing, Role};
pub use config::ForgeConfig;
pub use login::AgentAccess;
pub use model::*;
pub use post::{Found, NewRequest, Post, Unsupported, has_suggestion};
pub use remote::Remote;

use super::git::diff::Position;
use super::http::{ApiError, Call, Client, Endpoint};
use crate::common::process::Process;

registry! {
    #[derive(Deserialize)]
    #[serde(try_from = "String")]
    pub enum ForgeKind: dyn Forge {
        Gitlab => gitlab::Gitlab,
        Github => github::Github,
        Gitea => gitea::Gitea,
    }
}

/// A forge's names and addresses, and what it can do.
pub struct About {
    /// As its makers spell it.
    pub title: &'static str,
    /// Other words for its `kind` in the config file.
    pub aliases: &'static [&'static str],
    /// Public instances, which `init` knows without asking them.
    pub public_hosts: &'static [&'static str],
    /// For a config that names no `url`.
    pub default_host: Option<&'static str>,
    /// The REST API's path below the web address.
    pub api_path: &'static str,
    /// A path of that API that answers without a token.
    pub probe_path: &'static str,
    /// The word before a request's number in its web address.
    pub request_page: &'static str,
    /// The folder below `refs/` that holds each request's head.
    pub request_refs: &'static str,
    /// Its command-line program, if that keeps a login.
    pub program: Option<&'static str>,
    /// It runs a line such as `/merge` in a posted text.
    pub runs_slash_commands: bool,
    /// A verdict and its text are separate calls.
    pub has_separate_verdicts: bool,
    /// It reports a conflict while it is still looking for one.
    pub reports_false_conflicts: bool,
}

/// The variables that a forge's own tools read.
pub struct Variables {
    pub token: &'static [&'static str],
    /// These name the host that the token is for.
    pub host: &'static [&'static str],
    pub default_host: &'static str,
}

/// A method that returns a [`Call`] only describes a write, and `publish` sends it. Such a method
/// fails with [`Unsupported`] if the forge would not take the write.
pub trait Forge: Sync {
    fn about(&self) -> &'static About;

    /// The web address that the owner meant, or what is wrong with it.
    fn check_url(&self, url: Url) -> Result<Url, String> {
        Ok(url)
    }

    fn endpoint(&self, config: &ForgeConfig) -> Endpoint;

    fn variables(&self, config: &ForgeConfig) -> Variables;

    /// The variables that give `token` to the agent's copy of the forge's program.
    fn agent_variables<'a>(&self, config: &'a ForgeConfig, token: &'a str) -> Vec<(&str, &'a str)>;

    /// Prints the token with which the forge's program is logged in.
    fn token_command(&self, _: &ForgeConfig) -> Option<Process> {
        None
    }

    /// Has that program renew an expired token. True if it did.
    fn renew_token(&self, _: &ForgeConfig) -> bool {
        false
    }

    /// The name of the token's account.
    fn login(&self, client: &Client) -> Result<String, ApiError>;

    fn list(&self, api: &ForgeApi, since: Timestamp) -> Listing;

    fn fetch(&self, api: &ForgeApi, locator: &Locator) -> Result<Topic, ApiError>;

    fn branch_pipeline(
        &self,
        api: &ForgeApi,
        project: &str,
        branch: &str,
    ) -> Result<Pipeline, ApiError>;

    /// The REST path of a job's log.
    fn log_path(&self, project: &str, job: u64) -> String;

    /// The open request from this branch.
    fn find_request(
        &self,
        api: &ForgeApi,
        project: &str,
        branch: &str,
    ) -> Result<Option<Found>, ApiError>;

    /// Whether the owner's separate approval, or request for changes, is in force.
    fn verdict_stands(&self, _: &ForgeApi, _: &Topic, _approves: bool) -> Result<bool, ApiError> {
        Ok(false)
    }

    /// An inline note's text as it must be posted, if the note covers `lines_above` its last line.
    fn inline_text(&self, text: &str, _lines_above: u32) -> String {
        text.to_owned()
    }

    fn note(&self, post: &Post) -> Call;

    fn inline(&self, post: &mut Post, at: &Position) -> Result<Vec<Call>>;

    fn reply(&self, post: &mut Post, thread: &Thread) -> Result<Vec<Call>>;

    fn resolve(&self, api: &ForgeApi, topic: &Topic, thread: &Thread) -> Result<Call>;

    /// With separate verdicts, this leaves out the text, and is empty if the verdict stands already.
    fn verdict(&self, post: &Post, approves: bool) -> Result<Vec<Call>>;

    fn retry(&self, job: &Job, id: u64) -> Result<Call>;

    fn open(&self, request: &NewRequest) -> Call;

    /// Why a write was refused, if the forge says so inside a successful answer.
    fn refusal(&self, _answer: &Value) -> Option<String> {
        None
    }
}

//! The forges. Each is a folder that implements [`Forge`], and nothing else asks which kind it has.

mod api;
mod checkup;
mod config;
mod gitea;
mod github;
mod gitlab;
mod issues;
mod login;
pub mod marker;
mod model;
mod post;
mod prelude;
mod remote;

use prelude::*;

pub use api::{DESCRIPTION, Entry, ForgeApi, Listing, Role};
pub use checkup::Checkup;
pub use config::ForgeConfig;
pub use issues::{Distrust, Issues, ListedIssue, Trigger, is_same_label};
pub use login::AgentAccess;
pub use model::*;
pub use post::{
    Found, Merge, NewRequest, NewReview, Post, Route, Unsupported, Write, Writes, has_suggestion,
};
pub use remote::Remote;

registry! {
    #[derive(Deserialize)]
    #[serde(try_from = "String")]
    pub enum ForgeKind: dyn Forge {
        Gitlab => gitlab::Gitlab,
        Github => github::Github,
        Gitea => gitea::Gitea,
    }
}

pub struct About {
    /// As its makers spell it.
    pub title: &'static str,
    /// Other names for its `kind` in the config file.
    pub aliases: &'static [&'static str],
    /// Public instances, which `init` knows without asking them.
    pub public_hosts: &'static [&'static str],
    /// For a config that names no `url`.
    pub default_host: Option<&'static str>,
    /// The REST API's path below the web address.
    pub api_path: &'static str,
    /// A path of that API that answers without a token.
    pub probe_path: &'static str,
    /// The path segment before a request's number in its web address.
    pub request_page: &'static str,
    /// The folder below `refs/` that holds each request's head.
    pub request_refs: &'static str,
    /// Its command-line program, if that keeps a login.
    pub program: Option<&'static str>,
    /// The variable that moves that program's folder.
    pub config_variable: Option<&'static str>,
    /// In the answer to a write, the keys of the number and the address of what it made.
    pub answer_keys: [&'static str; 2],
    /// It runs a line such as `/merge` in a posted text.
    pub runs_slash_commands: bool,
    /// A verdict and its text are separate calls.
    pub has_separate_verdicts: bool,
    /// A review's notes are saved one by one, and one call then publishes all that the owner has.
    pub stages_reviews: bool,
    /// It reports a conflict while it is still looking for one.
    pub reports_false_conflicts: bool,
    /// How alike, in percent, two files must be for its diff to show one as the other renamed.
    pub rename_similarity: u8,
}

/// The variables that a forge's own tools read.
pub struct Variables {
    pub token: &'static [&'static str],
    /// These name the host that the token is for.
    pub host: &'static [&'static str],
    pub default_host: &'static str,
}

/// A forge's login and reads, through [`Writes`] its writes, and through [`Issues`] its issues.
pub trait Forge: Writes + Issues + Sync {
    fn about(&self) -> &'static About;

    /// The web address that the owner meant, or what is wrong with it.
    fn check_url(&self, url: Url) -> Result<Url, String> {
        Ok(url)
    }

    fn endpoint(&self, config: &ForgeConfig) -> Endpoint {
        config.usual_endpoint()
    }

    fn variables(&self, config: &ForgeConfig) -> Variables;

    /// The variables that give `token` to the agent's copy of the forge's program.
    fn agent_variables<'a>(&self, config: &'a ForgeConfig, token: &'a str) -> Vec<(&str, &'a str)>;

    /// Prints the token with which the forge's program is logged in.
    fn token_command(&self, _: &ForgeConfig) -> Option<Process> {
        None
    }

    /// Asks that program to renew an expired token, and returns whether it did.
    fn renew_token(&self, _: &ForgeConfig) -> bool {
        false
    }

    /// Its GraphQL queries, if it has any.
    fn queries(&self) -> Option<&'static str> {
        None
    }

    /// The scope that the token lacks for sending drafts, if the forge tells.
    fn missing_scope(&self, _: &ForgeApi) -> ApiResult<Option<&'static str>> {
        Ok(None)
    }

    fn login(&self, client: &Client) -> ApiResult<String>;

    /// An error if the forge will not tell this token.
    fn can_push(&self, api: &ForgeApi, project: &str, login: &str) -> ApiResult<bool> {
        api.can_push_as_collaborator(project, login)
    }

    fn list(&self, api: &ForgeApi, since: Timestamp, listing: &mut Listing);

    fn fetch(&self, api: &ForgeApi, locator: &Locator) -> ApiResult<Topic>;

    fn branch_pipeline(&self, api: &ForgeApi, project: &str, branch: &str) -> ApiResult<Pipeline>;

    /// The default is GitHub's, which Gitea has too.
    fn repository(&self, api: &ForgeApi, project: &str) -> ApiResult<Repository> {
        let found: Value = api.client.get(&format!("/repos/{project}"))?;
        Ok(Repository {
            project: project.to_owned(),
            id: found["id"].as_u64().unwrap_or_default(),
            default_branch: found["default_branch"].as_str().map(str::to_owned),
            is_private: found["private"] == true,
            parent: found["parent"]["full_name"].as_str().map(str::to_owned),
            may_push: found["permissions"]["push"].as_bool(),
        })
    }

    /// The REST path of a job's log. The default is GitHub's, which Gitea has too.
    fn log_path(&self, project: &str, job: u64) -> String {
        format!("/repos/{project}/actions/jobs/{job}/logs")
    }
}

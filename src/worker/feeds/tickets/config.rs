//! `[[tickets]]` of the config file.

use std::time::Duration;

use serde::Deserialize;

use crate::common::typed::some_duration;
use crate::worker::harness::HarnessKind;
use crate::worker::hooks::Hooks;
use crate::worker::http::{CommandLine, TokenSource};
use crate::worker::tracker::{TrackerKind, plain_name};

pub const MOST_RETRIES: u8 = 3;
pub const MOST_PARALLEL: usize = 64;
/// A lease must outlast a few slow pushes.
const SHORTEST_LEASE: Duration = Duration::from_secs(4);

/// One project of a tracker, and the repository that its tickets are about.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Typed")]
pub struct TicketsConfig {
    pub tracker: TrackerKind,
    pub project: String,
    /// A clone's name in the workspace, or its path.
    pub repo: String,
    /// The branch to start from and to merge into, if not the default one.
    pub target: Option<String>,
    pub key: TokenSource,
    pub approval: Approval,
    pub statuses: Statuses,
    pub harness: Option<HarnessKind>,
    pub model: Option<String>,
    pub timeout: Option<Duration>,
    pub retries: u8,
    pub parallel: usize,
    pub interval: Duration,
    /// If set, a claim is a ref on the remote, which others take over after this long unrenewed.
    pub lease: Option<Duration>,
    pub hooks: Hooks,
    /// As in agent-worker, the post-hooks push and open the request, and agw does neither.
    pub hooks_publish: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Approval {
    /// Only the claim leaves the machine without a yes.
    #[default]
    #[serde(alias = "Ask", alias = "ASK")]
    Ask,
    #[serde(alias = "Auto", alias = "AUTO")]
    Auto,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Statuses {
    pub ready: String,
    pub in_progress: String,
    pub done: String,
    /// Without one, a ticket that failed stays in progress.
    pub failed: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Typed {
    #[serde(default)]
    tracker: TrackerKind,
    project: String,
    repo: String,
    target: Option<String>,
    token_env: Option<String>,
    token_command: Option<CommandLine>,
    #[serde(default)]
    approval: Approval,
    #[serde(default)]
    statuses: Statuses,
    harness: Option<HarnessKind>,
    model: Option<String>,
    #[serde(default, deserialize_with = "some_duration")]
    timeout: Option<Duration>,
    #[serde(default)]
    retries: u8,
    parallel: Option<usize>,
    #[serde(default, deserialize_with = "some_duration")]
    interval: Option<Duration>,
    #[serde(default, deserialize_with = "some_duration")]
    lease: Option<Duration>,
    #[serde(default)]
    hooks: Hooks,
}

impl Default for Statuses {
    fn default() -> Self {
        let [ready, in_progress, done] = ["Todo", "In Progress", "Done"].map(String::from);
        Self { ready, in_progress, done, failed: None }
    }
}

impl Statuses {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        [&self.ready, &self.in_progress, &self.done].into_iter().chain(&self.failed).map(|it| &**it)
    }
}

impl TicketsConfig {
    /// Tells this source's claims from those of another that shares the repository.
    pub fn source(&self) -> String {
        format!("{}/{}", self.project, plain_name(&self.statuses.ready)).to_lowercase()
    }

    pub fn is_auto(&self) -> bool {
        self.approval == Approval::Auto
    }

    pub fn feed_name(&self) -> String {
        format!("{}/{}", self.tracker, self.source())
    }

    /// Applies the rules that config.toml and agent-worker's file share.
    pub fn checked(self) -> Result<Self, String> {
        let Self { retries, parallel, statuses: Statuses { ready, .. }, .. } = &self;
        let times = [Some(self.interval), self.timeout, self.hooks.timeout];
        Err(if self.project.is_empty() || self.repo.is_empty() {
            "the project and the repository cannot be empty".into()
        } else if *retries > MOST_RETRIES {
            format!("retries is {retries}, but must be from 0 to {MOST_RETRIES}")
        } else if !(1..=MOST_PARALLEL).contains(parallel) {
            format!("parallel is {parallel}, but must be from 1 to {MOST_PARALLEL}")
        } else if times.contains(&Some(Duration::ZERO)) {
            "an interval or a timeout must be more than 0".into()
        } else if self.lease.is_some_and(|lease| lease < SHORTEST_LEASE) {
            format!("the lease must be at least {} seconds", SHORTEST_LEASE.as_secs())
        } else if self.statuses.names().skip(1).any(|name| plain_name(name) == plain_name(ready)) {
            let fault = "is the ready status and another one too";
            format!("\"{ready}\" {fault}, so a ticket would run for ever")
        } else {
            return Ok(self);
        })
    }
}

impl TryFrom<Typed> for TicketsConfig {
    type Error = String;

    fn try_from(typed: Typed) -> Result<Self, String> {
        let key = TokenSource::typed("token", typed.token_env, typed.token_command)?;
        Self {
            tracker: typed.tracker,
            project: typed.project.trim().to_owned(),
            repo: typed.repo,
            target: typed.target,
            key: key.unwrap_or_else(|| typed.tracker.usual_key()),
            approval: typed.approval,
            statuses: typed.statuses,
            harness: typed.harness,
            model: typed.model,
            timeout: typed.timeout,
            retries: typed.retries,
            parallel: typed.parallel.unwrap_or(1),
            interval: typed.interval.unwrap_or(Duration::from_mins(1)),
            lease: typed.lease,
            hooks: typed.hooks,
            hooks_publish: false,
        }
        .checked()
    }
}

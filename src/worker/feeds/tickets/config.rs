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
pub const SHORTEST_LEASE: Duration = Duration::from_secs(4);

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
    /// Claims go through a ref on the remote, which is taken over when this long unrenewed.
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
        Self {
            ready: "Todo".into(),
            in_progress: "In Progress".into(),
            done: "Done".into(),
            failed: None,
        }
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

    pub fn feed_name(&self) -> String {
        format!("{}/{}", self.tracker, self.source())
    }

    /// The rules that hold in either kind of file.
    pub fn checked(self) -> Result<Self, String> {
        let ready = plain_name(&self.statuses.ready);
        let fault = if self.project.is_empty() || self.repo.is_empty() {
            "the project and the repository cannot be empty".into()
        } else if self.retries > MOST_RETRIES {
            format!("retries is {}, but must be from 0 to {MOST_RETRIES}", self.retries)
        } else if !(1..=MOST_PARALLEL).contains(&self.parallel) {
            format!("parallel is {}, but must be from 1 to {MOST_PARALLEL}", self.parallel)
        } else if [Some(self.interval), self.timeout, self.hooks.timeout]
            .contains(&Some(Duration::ZERO))
        {
            "an interval or a timeout must be more than 0".into()
        } else if self.lease.is_some_and(|lease| lease < SHORTEST_LEASE) {
            format!("the lease must be at least {} seconds", SHORTEST_LEASE.as_secs())
        } else if self.statuses.names().skip(1).any(|name| plain_name(name) == ready) {
            format!(
                "\"{}\" is the ready status and another one too, so a ticket would run for ever",
                self.statuses.ready
            )
        } else {
            return Ok(self);
        };
        Err(fault)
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

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::worker::app::config::Config;

    fn parse(source: &str) -> Result<Config, String> {
        Config::parse(source, Path::new("config.toml"), Path::new("/home/me"))
            .map_err(|error| error.to_string())
    }

    const LEAST: &str = "[[tickets]]\nproject = 'p'\nrepo = 'api'\n";

    #[test]
    fn by_default_a_source_asks_cancels_nothing_and_writes_no_ref() {
        let source = parse(LEAST).unwrap().tickets.remove(0);
        assert_eq!(source.approval, Approval::Ask);
        assert_eq!((source.statuses.failed, source.lease, source.parallel), (None, None, 1));
    }

    #[test]
    fn a_setting_that_cannot_work_is_refused() {
        for (line, fault) in [
            ("retries = 4", "from 0 to 3"),
            ("parallel = 0", "from 1 to 64"),
            ("interval = '0s'", "more than 0"),
            ("lease = '1s'", "at least 4 seconds"),
            ("statuses.failed = 'todo'", "for ever"),
            ("approval = 'yes'", "unknown value `yes`"),
        ] {
            let error = parse(&format!("{LEAST}{line}")).unwrap_err();
            assert!(error.contains(fault), "{error}");
        }
    }

    #[test]
    fn the_narrower_hooks_win_key_by_key() {
        let config = parse("[hooks]\npre = ['a']\npost = ['b']\n[hooks.repo.api]\npost = []");
        let hooks = config.unwrap().hooks;
        assert_eq!(hooks.for_repo("api").pre(), ["a"]);
        assert!(hooks.for_repo("api").post().is_empty());
        assert_eq!(hooks.for_repo("web").post(), ["b"]);
    }
}

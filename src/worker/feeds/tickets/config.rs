//! `[[tickets]]` of the config file.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;

use crate::common::dirs::Dirs;
use crate::common::typed::{from_home, some_duration};
use crate::worker::git::clones;
use crate::worker::harness::HarnessKind;
use crate::worker::hooks::Hooks;
use crate::worker::http::{CommandLine, TokenSource};
use crate::worker::queue::digest;
use crate::worker::tracker::{Source, TrackerKind, plain_name};

pub const MOST_RETRIES: u8 = 3;
pub const MOST_PARALLEL: usize = 64;
/// A lease must outlast a few slow pushes.
const SHORTEST_LEASE: Duration = Duration::from_secs(4);

/// One project of a tracker, and the repository that its tickets are about.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Typed")]
pub struct TicketsConfig {
    pub tracker: TrackerKind,
    /// Empty for a forge, where the clone's remote names it.
    pub project: String,
    /// A clone's name in the workspace, or its path.
    pub repo: String,
    /// On a forge, the label of the issues to take. Without one, it takes the owner's.
    pub label: Option<String>,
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
    /// Only the claim is sent without confirmation.
    #[default]
    #[serde(alias = "Ask", alias = "ASK")]
    Ask,
    #[serde(alias = "Auto", alias = "AUTO")]
    Auto,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Statuses {
    pub ready: String,
    pub in_progress: String,
    /// Without one, a ticket stays in progress until its request closes it.
    pub done: Option<String>,
    /// Without one, a ticket that failed stays in progress.
    pub failed: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Typed {
    #[serde(default)]
    tracker: TrackerKind,
    project: Option<String>,
    repo: String,
    label: Option<String>,
    target: Option<String>,
    token_env: Option<String>,
    token_command: Option<CommandLine>,
    #[serde(default)]
    approval: Approval,
    #[serde(default)]
    statuses: TypedStatuses,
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

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct TypedStatuses {
    ready: Option<String>,
    in_progress: Option<String>,
    done: Option<String>,
    failed: Option<String>,
}

impl Statuses {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        [&self.ready, &self.in_progress]
            .into_iter()
            .chain(&self.done)
            .chain(&self.failed)
            .map(|it| &**it)
    }
}

impl TicketsConfig {
    /// Tells this source's claims from those of another that shares the repository.
    pub fn source(&self) -> String {
        let project = if self.tracker.is_forge { &self.repo } else { &self.project };
        format!("{project}/{}", plain_name(&self.statuses.ready)).to_lowercase()
    }

    pub fn for_tracker(&self) -> Source {
        let statuses = self.statuses.names().map(str::to_owned).collect();
        Source { key: self.key.clone(), label: self.label.clone(), statuses }
    }

    /// Where its claims are kept. An issue's number is unique only within its project.
    pub fn claims_folder(&self, dirs: &Dirs) -> PathBuf {
        let folder = dirs.state.join("tickets");
        if self.tracker.is_forge { folder.join(digest(&self.repo.to_lowercase())) } else { folder }
    }

    /// Whether `repo` names this clone.
    pub fn is_for(&self, clone: &Path, home: &Path) -> bool {
        let typed = &self.repo;
        clone.ends_with(typed)
            || clones::name(clone) == *typed
            || clone == from_home(Path::new(typed), home)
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
        Err(if (self.project.is_empty() && !self.tracker.is_forge) || self.repo.is_empty() {
            "the project and the repository cannot be missing or empty".into()
        } else if self.tracker.is_forge
            && self.statuses.names().any(|it| it.trim().is_empty() || it.contains(','))
        {
            "a label cannot be empty or hold a comma".into()
        } else if *retries > MOST_RETRIES {
            format!("retries is {retries}, but must be from 0 to {MOST_RETRIES}")
        } else if !(1..=MOST_PARALLEL).contains(parallel) {
            format!("parallel is {parallel}, but must be from 1 to {MOST_PARALLEL}")
        } else if times.contains(&Some(Duration::ZERO)) {
            "an interval or a timeout must be more than 0".into()
        } else if self.lease.is_some_and(|lease| lease < SHORTEST_LEASE) {
            format!("the lease must be at least {} seconds", SHORTEST_LEASE.as_secs())
        } else if self.statuses.names().skip(1).any(|name| plain_name(name) == plain_name(ready)) {
            let fault = "is set as both the ready status and another status";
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
        let (is_forge, TypedStatuses { ready, in_progress, done, failed }) =
            (typed.tracker.is_forge, typed.statuses);
        let misplaced = [
            (is_forge && typed.project.is_some(), "project: the clone's remote names it"),
            (is_forge && key.is_some(), "token: it uses that of the [[forge]]"),
            (is_forge && ready.is_some(), "statuses.ready: `label` says which issues are ready"),
            (
                !is_forge && typed.label.is_some(),
                "label: for a forge's issues, add tracker = \"forge\"",
            ),
        ];
        if let Some((_, what)) = misplaced.iter().find(|(is_there, _)| *is_there) {
            return Err(format!("the tracker \"{}\" takes no {what}", typed.tracker));
        }
        let label = typed.label.map(|label| label.trim().to_owned());
        let usual_ready = if is_forge { "assigned" } else { "Todo" };
        let statuses = Statuses {
            ready: ready.or(label.clone()).unwrap_or(usual_ready.into()),
            in_progress: in_progress.unwrap_or("In Progress".into()),
            done: done.or_else(|| (!is_forge).then(|| "Done".into())),
            failed,
        };
        Self {
            tracker: typed.tracker,
            project: typed.project.unwrap_or_default().trim().to_owned(),
            repo: typed.repo,
            label,
            target: typed.target,
            key: key.unwrap_or_else(|| typed.tracker.usual_key()),
            approval: typed.approval,
            statuses,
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

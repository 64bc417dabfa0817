//! What a run is asked to do.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::worker::App;
use crate::worker::drafts::threads::LastNotes;
use crate::worker::forge::AgentAccess;
use crate::worker::harness::HarnessKind;

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
pub enum RunKind {
    /// Read the change and draft notes
    Review,
    /// Edit, test and commit on the task's branch
    Fix,
    /// Work out what a mention asks for
    Triage,
}

impl RunKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Review => "review",
            Self::Fix => "fix",
            Self::Triage => "triage",
        }
    }

    /// The guard's policy.
    pub fn policy(self) -> &'static str {
        if self == Self::Fix { "fix" } else { "review" }
    }
}

impl fmt::Display for RunKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// What a fix run on a request is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Goal {
    Threads,
    Pipeline,
    Conflict,
}

/// Other people's text, which becomes a file in `_scratch/context/` and never part of the prompt.
#[derive(Clone, Debug)]
pub struct ContextFile {
    /// Such as `threads.md` or `jobs/test.log`. Odd characters are replaced.
    pub name: String,
    pub text: String,
}

impl ContextFile {
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self { name: name.into(), text: text.into() }
    }
}

pub struct RunRequest {
    pub kind: RunKind,
    pub goals: Vec<Goal>,
    /// The owner's own words, which go into the prompt.
    pub instructions: Option<String>,
    /// Do what the instructions say and no more, such as rewriting one draft.
    pub only_instructions: bool,
    pub context: Vec<ContextFile>,
    /// How far each thread in the context goes, so that a later reply is known to be new.
    pub last_notes: LastNotes,
    /// A head that the owner has reviewed. agw's own last review is remembered without this.
    pub reviewed_before: Option<String>,
    pub harness: HarnessKind,
    /// By default chosen by the kind of run and the size of the diff.
    pub model: Option<String>,
    pub timeout: Option<Duration>,
    /// In USD.
    pub budget: Option<f64>,
    /// Started by the poller, and not by the owner.
    pub is_background: bool,
    /// Kept with the run in the ledger.
    pub fingerprint: Option<String>,
    /// Hooks will commit and push. The changes end up uncommitted, even if the agent commits
    /// them, and it is asked for no `push` or `open-mr` draft.
    pub leave_uncommitted: bool,
    /// A ticket's pipeline runs the hooks, and commits what the agent has not.
    pub is_in_pipeline: bool,
    /// An earlier attempt at the same ticket has just failed.
    pub is_retry: bool,
    /// What the task's set-up had to say, for the run's log and row.
    pub notices: Vec<String>,
    /// A read-only token for the agent's own gh or glab.
    pub access: Option<AgentAccess>,
}

impl RunRequest {
    /// With the configured harness and limits.
    pub fn new(app: &App, kind: RunKind) -> Self {
        let config = &app.config.run;
        Self {
            kind,
            goals: Vec::new(),
            instructions: None,
            only_instructions: false,
            context: Vec::new(),
            last_notes: LastNotes::new(),
            reviewed_before: None,
            harness: config.harness,
            model: None,
            timeout: Some(config.timeout),
            budget: Some(config.budget),
            is_background: false,
            fingerprint: None,
            leave_uncommitted: false,
            is_in_pipeline: false,
            is_retry: false,
            notices: Vec::new(),
            access: None,
        }
    }
}

//! What a run is asked to do.

use std::time::Duration;

use super::{CauseKind, Outsiders, Policy, RunConfig, RunKind, Step};
use crate::worker::drafts::threads::LastNotes;
use crate::worker::forge::AgentAccess;
use crate::worker::git::CommitId;
use crate::worker::harness::HarnessKind;

/// Other people's text, which becomes a file in `_scratch/context/`. In a prompt it is marked as
/// data.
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

#[derive(Default)]
pub struct RunRequest {
    pub kind: RunKind,
    /// Those of the kind.
    pub steps: &'static [Step],
    /// What a fix of a request is to deal with.
    pub goals: Vec<CauseKind>,
    /// The owner's instructions, which go into the prompt.
    pub instructions: Option<String>,
    /// Do what the instructions say and no more, such as rewriting one draft.
    pub only_instructions: bool,
    pub context: Vec<ContextFile>,
    pub outsiders: Outsiders,
    /// The last note of each thread in the context, so that a later reply is known to be new.
    pub last_notes: LastNotes,
    /// A head that the owner has reviewed. agw's own last review is remembered without this.
    pub reviewed_before: Option<CommitId>,
    pub harness: HarnessKind,
    /// By default chosen by the kind of run and the size of the diff.
    pub model: Option<String>,
    pub timeout: Option<Duration>,
    /// In USD.
    pub budget: Option<f64>,
    /// In USD, for a background run. It lowers `budget`.
    pub budget_left_today: Option<f64>,
    /// Started by the poller, and not by the owner.
    pub is_background: bool,
    /// Kept with the run in the ledger.
    pub fingerprint: Option<String>,
    /// Hooks will commit and push. The changes end up uncommitted, even if the agent commits
    /// them, and it is asked for no `push` or `open-mr` draft.
    pub leave_uncommitted: bool,

    /// An earlier attempt at the same ticket has just failed.
    pub is_retry: bool,

    /// A read-only token for the agent's own gh or glab.
    pub access: Option<AgentAccess>,
}

impl RunRequest {
    /// With the configured harness and limits.
    pub fn new(config: &RunConfig, kind: RunKind) -> Self {
        let (timeout, budget) = (Some(config.timeout), Some(config.budget));
        Self {
            kind,
            steps: kind.steps,
            harness: config.harness,
            timeout,
            budget,
            ..Self::default()
        }
    }

    /// Whether any step may edit the code.
    pub fn edits(&self) -> bool {
        self.steps.iter().any(|step| step.policy == Policy::Fix)
    }

    /// A ticket's feed runs the hooks, commits what the agent has not, and drafts the push.
    pub fn is_for_ticket(&self) -> bool {
        self.kind == RunKind::Ticket
    }
}

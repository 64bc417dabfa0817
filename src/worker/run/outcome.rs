//! What a run has done, once it is over.

use std::path::PathBuf;
use std::time::Duration;

use crate::worker::git::CommitId;
use crate::worker::harness::{Denial, Ending};

#[derive(Clone, Debug, Default)]
pub struct Outcome {
    pub ending: Ending,
    /// In USD. None if the harness does not say.
    pub cost: Option<f64>,
    pub duration: Duration,
    pub session: Option<String>,
    pub denials: Vec<Denial>,
    /// The hosts that commands tried to reach and were refused.
    pub refused_hosts: std::collections::BTreeSet<String>,
    /// The names of the drafts that this run wrote or changed.
    pub drafts: Vec<String>,
    /// What this run added to the task's branch, oldest first.
    pub commits: Vec<Commit>,
    pub has_uncommitted_changes: bool,
    /// Why the work must not be sent as it is, such as a merge that the agent gave up on.
    pub unfinished: Option<String>,
    pub log: PathBuf,
}

impl Outcome {
    pub fn is_finished(&self) -> bool {
        self.ending == Ending::Done && self.unfinished.is_none()
    }
}

#[derive(Clone, Debug)]
pub struct Commit {
    pub id: CommitId,
    pub subject: String,
}

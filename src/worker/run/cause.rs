//! What calls for a run.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::worker::git::CommitId;

/// One thing that calls for a run.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::EnumDiscriminants,
)]
#[serde(rename_all = "kebab-case")]
#[strum_discriminants(name(CauseKind), derive(Serialize, Deserialize))]
#[strum_discriminants(serde(rename_all = "kebab-case"))]
pub enum Cause {
    /// The diff to review, by the first commit that had it: a pure rebase leaves this as it is.
    Head(CommitId),
    /// A new target branch has changed the diff, at this time.
    Target(Timestamp),
    /// The last note of a thread that waits on the owner.
    #[strum_discriminants(serde(rename = "threads"))]
    Note(String),
    /// A failed job, by name.
    #[strum_discriminants(serde(rename = "pipeline"))]
    Job(String),
    Conflict,
    /// A value that changes each time the ticket is made ready.
    Ticket(String),
}

impl Cause {
    pub fn head(&self) -> Option<&CommitId> {
        if let Self::Head(head) = self { Some(head) } else { None }
    }

    pub fn is_note(&self) -> bool {
        matches!(self, Self::Note(_))
    }

    pub fn is_job(&self) -> bool {
        matches!(self, Self::Job(_))
    }
}

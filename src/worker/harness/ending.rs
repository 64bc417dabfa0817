//! How a run ended, for every caller: the command line, the queue and the ledger.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::event::shown;
use crate::common::error;

/// It displays as one line, fit for a terminal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Default, thiserror::Error)]
#[serde(tag = "how", rename_all = "snake_case")]
pub enum Ending {
    #[default]
    #[error("done")]
    Done,
    #[error("failed: {}", line(cause))]
    Failed { cause: String },
    #[error("out of time")]
    TimedOut,
    #[error("out of budget")]
    OverBudget,
    /// By the owner, or by the scheduler.
    #[error("stopped")]
    Stopped,
    /// The worker was killed, and a later command closed the run.
    #[error("interrupted")]
    Crashed,
    /// The account is out of quota or credit. This says nothing about the task.
    #[error("usage limit: {}", line(cause))]
    UsageLimit { cause: String, until: Option<Timestamp> },
    /// This says nothing about the task either.
    #[error("logged out: {}", line(cause))]
    LoggedOut { cause: String, remedy: String },
    /// The guard or the sandbox was not in place, so the agent was not allowed to work.
    #[error("not started: {}", line(cause))]
    Unsafe { cause: String, remedy: String },

    // Only background runs end in the following ways, and the ledger holds none of them.
    /// A closer look found nothing to do, and no agent ran.
    #[error("no longer needs a run")]
    Needless,
    /// It could not start, for a reason outside the item. It is tried again after the next poll.
    #[error("postponed: {}", line(cause))]
    Postponed { cause: String },
    /// It failed before any agent ran. That uses up a try, and none of the caps.
    #[error("could not start: {}", line(cause))]
    NotStarted { cause: String },
    /// An agent ran and was cut short, for a reason outside the item. That uses up no try.
    #[error("interrupted: {}", line(cause))]
    Interrupted { cause: String },
    /// The item's feed counts the run as failed, and `cause` says all about it.
    #[error("{cause}")]
    GaveUp { cause: String },
}

fn line(cause: &str) -> String {
    shown(cause, 600)
}

impl Ending {
    pub fn unsafe_because(error: &anyhow::Error) -> Self {
        let remedy = error::hint_of(error).unwrap_or("run `agw-run doctor`").to_owned();
        Self::Unsafe { cause: format!("{error:#}"), remedy }
    }

    /// Whether an agent ran and did not get the work done.
    pub fn is_failure(&self) -> bool {
        matches!(
            self,
            Self::Failed { .. }
                | Self::TimedOut
                | Self::OverBudget
                | Self::Crashed
                | Self::GaveUp { .. }
        )
    }

    /// For a run that the owner started.
    pub fn remedy(&self) -> Option<&str> {
        match self {
            Self::LoggedOut { remedy, .. } | Self::Unsafe { remedy, .. } => Some(remedy),
            Self::TimedOut => Some("run it again to continue, or allow more with --timeout"),
            Self::OverBudget => Some("run it again to continue, or allow more with --budget"),
            _ => None,
        }
    }

    /// If no other run could start either: what the owner can do about that.
    pub fn remedy_for_all_runs(&self) -> Option<String> {
        match self {
            Self::UsageLimit { .. } => Some("wait, or `agw-run resume` to try again now".into()),
            Self::LoggedOut { remedy, .. } => Some(format!("{remedy}, then `agw-run resume`")),
            Self::Unsafe { remedy, .. } => Some(remedy.clone()),
            _ => None,
        }
    }
}

//! What a run tells while it goes on, and when it is over.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::common::{mask, text};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "how", rename_all = "snake_case")]
pub enum Ending {
    Done,
    Failed {
        cause: String,
    },
    TimedOut,
    OverBudget,
    Stopped,
    /// The worker was killed, and a later command closed the run.
    Crashed,
    /// The account is out of quota or credit. This says nothing about the task.
    UsageLimit {
        cause: String,
        until: Option<jiff::Timestamp>,
    },
    /// This says nothing about the task either.
    LoggedOut {
        cause: String,
        remedy: String,
    },
    /// A wall was missing or could not be put up, so the agent was not let loose.
    Unsafe {
        cause: String,
        remedy: String,
    },
}

impl Ending {
    pub fn remedy(&self) -> Option<&str> {
        match self {
            Self::LoggedOut { remedy, .. } | Self::Unsafe { remedy, .. } => Some(remedy),
            Self::TimedOut => Some("run it again to go on, or allow more with --timeout"),
            Self::OverBudget => Some("run it again to go on, or allow more with --budget"),
            _ => None,
        }
    }
}

/// One line, fit for a terminal.
impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (what, cause) = match self {
            Self::Done => ("done", None),
            Self::TimedOut => ("out of time", None),
            Self::OverBudget => ("out of budget", None),
            Self::Stopped => ("stopped", None),
            Self::Crashed => ("interrupted", None),
            Self::Failed { cause } => ("failed", Some(cause)),
            Self::UsageLimit { cause, .. } => ("usage limit", Some(cause)),
            Self::LoggedOut { cause, .. } => ("logged out", Some(cause)),
            Self::Unsafe { cause, .. } => ("not started", Some(cause)),
        };
        f.write_str(what)?;
        cause.map_or(Ok(()), |cause| write!(f, ": {}", shown(cause, 600)))
    }
}

#[derive(Clone, Debug)]
pub struct Outcome {
    pub ending: Ending,
    /// In USD. None if the harness does not say.
    pub cost: Option<f64>,
    pub duration: Duration,
    pub session: Option<String>,
    pub denials: Vec<Denial>,
    /// The names of the drafts that this run wrote or changed.
    pub drafts: Vec<String>,
    /// What this run added to the task's branch, oldest first.
    pub commits: Vec<Commit>,
    pub has_uncommitted_changes: bool,
    /// Why the work must not go out as it is, such as a merge that the agent gave up on.
    pub unfinished: Option<String>,
    pub log: PathBuf,
}

impl Outcome {
    pub fn new(ending: Ending) -> Self {
        Self {
            ending,
            cost: None,
            duration: Duration::ZERO,
            session: None,
            denials: Vec::new(),
            drafts: Vec::new(),
            commits: Vec::new(),
            has_uncommitted_changes: false,
            unfinished: None,
            log: PathBuf::new(),
        }
    }

    pub fn is_finished(&self) -> bool {
        self.ending == Ending::Done && self.unfinished.is_none()
    }
}

#[derive(Clone, Debug)]
pub struct Commit {
    pub id: String,
    pub subject: String,
}

#[derive(Clone, Debug)]
pub struct ToolCall {
    pub tool: String,
    /// The command, path or pattern.
    pub subject: String,
}

#[derive(Clone, Debug)]
pub struct Denial {
    pub call: ToolCall,
    pub reason: String,
}

#[derive(Clone, Debug)]
pub enum Event {
    /// From agw or the harness.
    Notice(String),
    /// A notice that the owner must not miss. The task's row shows it too.
    Warning(String),
    /// From the agent.
    Text(String),
    Tool(ToolCall),
    /// The call has had its effect. Nobody is shown this.
    Returned(ToolCall),
    Denied(Denial),
}

impl fmt::Display for ToolCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", shown(&self.tool, 40), shown(&self.subject, 160))
    }
}

/// Masked and fit for a terminal. Only the agent's text may have several lines.
impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Notice(notice) | Self::Warning(notice) => f.write_str(&shown(notice, 600)),
            Self::Text(said) => f.write_str(&text::printable(&mask::mask(said.trim()))),
            Self::Tool(call) | Self::Returned(call) => call.fmt(f),
            Self::Denied(denial) => write!(f, "denied: {}", shown(&denial.reason, 300)),
        }
    }
}

fn shown(foreign: &str, width: usize) -> String {
    text::one_line(&mask::mask(foreign), width)
}

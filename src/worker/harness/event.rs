//! What a run tells while it goes on.

use std::fmt;

use crate::common::{mask, text};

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

pub(super) fn shown(foreign: &str, width: usize) -> String {
    text::one_line(&mask::mask(foreign), width)
}

//! A PreToolUse event, as Claude Code and Codex send it.

use std::io::Read;
use std::path::PathBuf;

use anyhow::{Context, bail};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::limits::EVENT_BYTES;

#[derive(Debug, Deserialize)]
pub struct Event {
    pub hook_event_name: String,
    #[serde(default)]
    pub session_id: String,
    pub cwd: PathBuf,
    pub tool_name: String,
    pub tool_input: Map<String, Value>,
}

impl Event {
    pub fn read(source: impl Read) -> anyhow::Result<Self> {
        let mut bytes = Vec::with_capacity(4096);
        source
            .take(EVENT_BYTES as u64 + 1)
            .read_to_end(&mut bytes)
            .context("cannot read the event")?;
        if bytes.len() > EVENT_BYTES {
            bail!("the call is larger than {} MB; split it up", EVENT_BYTES >> 20);
        }
        // serde would also accept the fields as an array.
        if !bytes.trim_ascii_start().starts_with(b"{") {
            bail!("expected a PreToolUse event as a JSON object on standard input");
        }
        let event: Self =
            serde_json::from_slice(&bytes).context("the input is not a PreToolUse event")?;
        if event.hook_event_name != "PreToolUse" {
            bail!(
                "the guard handles only PreToolUse events, but is registered for another hook event"
            );
        }
        if !event.cwd.is_absolute() {
            bail!("the event's `cwd` is not an absolute path");
        }
        Ok(event)
    }

    pub fn new(tool: &str, input: Map<String, Value>, cwd: PathBuf) -> Self {
        Self {
            hook_event_name: "PreToolUse".into(),
            session_id: String::new(),
            cwd,
            tool_name: tool.into(),
            tool_input: input,
        }
    }

    pub fn bash(command: &str, cwd: PathBuf) -> Self {
        Self::new("Bash", Map::from_iter([("command".into(), command.into())]), cwd)
    }

    /// The field that says most about the call.
    pub fn subject(&self) -> &str {
        let fields = "command file_path notebook_path url skill path pattern description";
        fields.split(' ').find_map(|field| self.tool_input.get(field)?.as_str()).unwrap_or_default()
    }
}

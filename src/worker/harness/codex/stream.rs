//! Reads `codex exec --json`.

use std::path::PathBuf;
use std::process::ExitStatus;

use anyhow::Result;
use serde_json::Value;

use super::bridge::Bridge;
use super::meter::Meter;
use super::{LOG_IN, NOT_INSIDE};
use crate::common::error::problem;
use crate::common::process::Pipe;
use crate::common::text;
use crate::worker::harness::ending::Ending;
use crate::worker::harness::event::{Denial, Event, ToolCall};
use crate::worker::harness::{Reader, Report};

#[derive(Default)]
pub struct Stream {
    canary: PathBuf,
    _bridge: Option<Bridge>,
    has_answered: bool,
    /// A call was about to run on this machine, and was blocked.
    was_outside: bool,
    meter: Meter,
    session: Option<String>,
    is_complete: bool,
    failure: Option<String>,
    last_error_output: String,
}

impl Stream {
    pub fn new(canary: PathBuf, meter: Meter, bridge: Bridge) -> Self {
        Self { canary, meter, _bridge: Some(bridge), ..Self::default() }
    }

    fn events(&mut self, pipe: Pipe, line: &str) -> Result<Vec<Event>> {
        let (Pipe::Stdout, Ok(event)) = (pipe, serde_json::from_str::<Value>(line)) else {
            // The events leave out a call that was refused.
            if let Some((_, reason)) = line.split_once("blocked by PreToolUse hook: ") {
                self.was_outside |= reason.starts_with(NOT_INSIDE);
                let subject = reason.split('`').nth(1).unwrap_or_default().to_owned();
                let tool = if subject.starts_with("***") { "apply_patch" } else { "Bash" };
                let call = ToolCall { tool: tool.into(), subject };
                return Ok(vec![Event::Denied(Denial { call, reason: reason.to_owned() })]);
            } else if !line.trim().is_empty() {
                self.last_error_output = line.to_owned();
            }
            return Ok(Vec::new());
        };
        let as_text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let (item, kind) = (&event["item"], as_text(&event["item"]["type"]));
        if !matches!(&*kind, "" | "error") && !self.canary.exists() {
            let hint = "your organisation's requirements may forbid hooks; agw runs no agent without its guard";
            return Err(problem("Codex did not load agw's hooks", hint));
        }
        self.has_answered |= !matches!(&*kind, "" | "error");
        let call = |tool: &str, subject: &Value| {
            let call = ToolCall { tool: tool.into(), subject: as_text(subject) };
            if event["type"] == "item.started" { Event::Tool(call) } else { Event::Returned(call) }
        };
        match (&*as_text(&event["type"]), &*kind) {
            ("thread.started", _) => self.session = Some(as_text(&event["thread_id"])),
            ("turn.completed", _) => {
                self.is_complete = true;
                self.meter.finish(&self.canary, &event["usage"]);
            }
            ("turn.failed", _) => self.failure = Some(as_text(&event["error"]["message"])),
            ("error", _) => return Ok(vec![Event::Notice(as_text(&event["message"]))]),
            ("item.started" | "item.completed", "command_execution") => {
                // It comes wrapped in `bash -c`.
                let command = shlex::split(&as_text(&item["command"])).and_then(|mut it| it.pop());
                return Ok(vec![call("Bash", &command.into())]);
            }
            ("item.started" | "item.completed", "file_change") => {
                let changes = item["changes"].as_array().into_iter().flatten();
                return Ok(changes.map(|change| call("apply_patch", &change["path"])).collect());
            }
            ("item.completed", "agent_message") => {
                return Ok(vec![Event::Text(as_text(&item["text"]))]);
            }
            _ => {}
        }
        Ok(Vec::new())
    }
}

impl Reader for Stream {
    fn line(&mut self, pipe: Pipe, line: &str) -> Result<Vec<Event>> {
        let mut events = self.events(pipe, line)?;
        events.extend(self.meter.warning.take().map(Event::Warning));
        Ok(events)
    }

    /// All of its commands come through one server, which it starts before it asks the model.
    fn least_arrivals(&self) -> usize {
        if self.was_outside { usize::MAX } else { self.has_answered.into() }
    }

    /// Once the work is done, there is nothing left to stop.
    fn spent(&mut self) -> Option<f64> {
        self.meter.read(&self.canary).filter(|_| !self.is_complete)
    }

    fn finish(mut self: Box<Self>, status: Option<ExitStatus>) -> Report {
        let cause = text::one_line(self.failure.as_ref().unwrap_or(&self.last_error_output), 600);
        let says = |signs: &[&str]| signs.iter().any(|sign| cause.to_lowercase().contains(sign));
        let ending = match status {
            None => Ending::Stopped,
            Some(status) if status.success() && self.is_complete => Ending::Done,
            _ if says(&["401 unauthorized", "sign in again", "missing environment variable"]) => {
                Ending::LoggedOut { cause, remedy: LOG_IN.into() }
            }
            _ if says(&["usage limit", "quota exceeded", "429 too many", "out of credits"]) => {
                Ending::UsageLimit { cause, until: None }
            }
            // It never got as far as the task.
            _ if self.session.is_none() => {
                Ending::Unsafe { cause, remedy: "run `codex doctor`".into() }
            }
            Some(status) if cause.is_empty() => {
                Ending::Failed { cause: format!("Codex ended without a result ({status})") }
            }
            _ => Ending::Failed { cause },
        };
        Report { ending, cost: self.meter.read(&self.canary), session: self.session, summary: None }
    }
}

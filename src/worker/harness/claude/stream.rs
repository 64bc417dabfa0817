//! Reads `--output-format stream-json`.

use std::collections::HashMap;
use std::process::ExitStatus;

use anyhow::Result;
use serde_json::Value;

use super::checks::{self, LOG_IN};
use super::options::CANARY;
use crate::common::error::problem;
use crate::common::process::Pipe;
use crate::common::text;
use crate::worker::harness::ending::Ending;
use crate::worker::harness::event::{Denial, Event, ToolCall};
use crate::worker::harness::{Reader, Report};

const FIX_HOOKS: &str = "your organisation's managed settings may forbid hooks \
    (disableAllHooks or allowManagedHooksOnly); agw runs no agent without its guard";

const FIX_START: &str = "run `agw-run doctor`. If Claude Code cannot find a file that exists, add it to `readable` under [run]";

#[derive(Default)]
pub struct Stream {
    hooks_loaded: bool,
    started: bool,
    session: Option<String>,
    calls: HashMap<String, ToolCall>,
    /// The Bash calls that have run.
    commands: usize,
    /// The kind of API error that the last message reported.
    api_error: Option<String>,
    limit_resets: Option<jiff::Timestamp>,
    compacted: bool,
    summary: Option<String>,
    cost: Option<f64>,
    result: Value,
    last_error_output: String,
}

impl Reader for Stream {
    fn line(&mut self, pipe: Pipe, line: &str) -> Result<Vec<Event>> {
        let (Pipe::Stdout, Ok(event)) = (pipe, serde_json::from_str::<Value>(line)) else {
            self.last_error_output =
                text::one_line(&format!("{} {line}", self.last_error_output), 600);
            return Ok(Vec::new());
        };
        match (as_text(&event["type"]), as_text(&event["subtype"])) {
            ("system", "hook_response") => {
                self.hooks_loaded |= as_text(&event["stdout"]).contains(CANARY)
            }
            ("system", "init") => self.check_settings(&event)?,
            ("system", "status") => self.compacted |= event["compact_result"] == "success",
            ("system", "api_retry") => {
                let why = as_text(&event["error"]).replace('_', " ");
                return Ok(vec![Event::Notice(format!(
                    "The model did not answer ({why}); retrying"
                ))]);
            }
            ("rate_limit_event", _) if event["rate_limit_info"]["status"] == "rejected" => {
                let second = event["rate_limit_info"]["resetsAt"].as_i64();
                self.limit_resets = second.and_then(|s| jiff::Timestamp::from_second(s).ok());
            }
            ("assistant", _) if !self.started => {
                return Err(problem("Claude Code did not report its settings", "reinstall it"));
            }
            ("assistant", _) => return Ok(self.assistant(&event)),
            ("user", _) => return Ok(self.user(&event)),
            ("result", _) => {
                // `total_cost_usd` includes what the session cost before it was resumed.
                let models = event["model_usage_since_last_result"].as_object();
                let spent =
                    models.map(|m| m.values().filter_map(|m| m["costUSD"].as_f64()).sum::<f64>());
                self.cost = spent.map(|spent| spent + self.cost.unwrap_or(0.0));
                self.result = event;
            }
            _ => {}
        }
        Ok(Vec::new())
    }

    /// The canary is the first.
    fn least_arrivals(&self) -> usize {
        usize::from(self.started) + self.commands
    }

    fn finish(self: Box<Self>, status: Option<ExitStatus>) -> Report {
        Report {
            ending: self.ending(status),
            session: self.session,
            cost: self.cost,
            summary: self.summary,
        }
    }
}

impl Stream {
    fn check_settings(&mut self, init: &Value) -> Result<()> {
        checks::new_enough(as_text(&init["claude_code_version"]))?;
        if !self.hooks_loaded {
            return Err(problem("Claude Code did not load agw's hooks", FIX_HOOKS));
        }

        if init["permissionMode"] != "dontAsk" {
            let cause = format!("Claude Code started in the mode {}", init["permissionMode"]);
            return Err(problem(cause, "check your organisation's managed settings"));
        }
        self.started = true;
        self.session = init["session_id"].as_str().map(str::to_owned);
        Ok(())
    }

    fn assistant(&mut self, event: &Value) -> Vec<Event> {
        self.api_error = event["error"].as_str().map(str::to_owned);
        let mut events = Vec::new();
        for block in blocks(event).filter(|_| event["error"].is_null()) {
            match as_text(&block["type"]) {
                "text" => events.push(Event::Text(as_text(&block["text"]).to_owned())),
                "tool_use" => {
                    let fields = ["command", "file_path", "pattern", "skill"];
                    let subject = fields.iter().find_map(|field| block["input"][field].as_str());
                    let call = ToolCall {
                        tool: as_text(&block["name"]).to_owned(),
                        subject: subject.unwrap_or_default().to_owned(),
                    };
                    self.calls.insert(as_text(&block["id"]).to_owned(), call.clone());
                    events.push(Event::Tool(call));
                }
                _ => {}
            }
        }
        events
    }

    fn user(&mut self, event: &Value) -> Vec<Event> {
        if self.compacted && event["isSynthetic"] == true && self.summary.is_none() {
            self.summary = event["message"]["content"].as_str().map(str::to_owned);
        }
        let was_refused = |id: &Value| {
            let notes = event["tool_result_meta"].as_array().into_iter().flatten();
            let mut decisions = notes.filter(|n| n["id"] == *id).map(|n| &n["permission_decision"]);
            decisions.any(|decision| decision["decision"].as_str().is_some_and(|d| d != "accept"))
        };
        let mut events = Vec::new();
        for block in blocks(event) {
            let Some(call) = self.calls.remove(as_text(&block["tool_use_id"])) else { continue };
            events.push(Event::Returned(call.clone()));
            // Any other error is of a call that was refused or malformed.
            let has_run =
                block["is_error"] != true || as_text(&block["content"]).starts_with("Exit code");
            self.commands += usize::from(call.tool == "Bash" && has_run);
            if was_refused(&block["tool_use_id"]) {
                let reason = as_text(&block["content"]);
                let reason = reason.split_once(" hook error: ").map_or(reason, |it| it.1).into();
                events.push(Event::Denied(Denial { call, reason }));
            }
        }
        events
    }

    fn ending(&self, status: Option<ExitStatus>) -> Ending {
        let Some(status) = status else { return Ending::Stopped };
        let result = &self.result;
        let errors = result["errors"].as_array().into_iter().flatten().map(as_text);
        let mut said = [as_text(&result["result"])]
            .into_iter()
            .chain(errors)
            .chain([&*self.last_error_output]);
        let cause = said.find(|said| !said.is_empty()).map(|said| text::one_line(said, 600));
        let cause =
            cause.unwrap_or_else(|| format!("Claude Code ended without a result ({status})"));
        let api_error = self.api_error.as_deref().unwrap_or_default();
        match (as_text(&result["terminal_reason"]), api_error, result["api_error_status"].as_u64())
        {
            ("budget_exhausted", ..) => Ending::OverBudget,
            _ if status.success() && result["is_error"] == false && self.started => Ending::Done,
            (_, "authentication_failed", _) | (_, _, Some(401)) => {
                Ending::LoggedOut { cause, remedy: LOG_IN.into() }
            }
            (_, "rate_limit" | "billing_error", _) | (_, _, Some(402 | 429)) => {
                Ending::UsageLimit { cause, until: self.limit_resets }
            }

            // It never got as far as the task.
            _ if !self.started && result.is_null() => {
                Ending::Unsafe { cause, remedy: FIX_START.into() }
            }
            _ => Ending::Failed { cause },
        }
    }
}

fn as_text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn blocks(event: &Value) -> impl Iterator<Item = &Value> {
    event["message"]["content"].as_array().into_iter().flatten()
}

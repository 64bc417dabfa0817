//! The closing comment on a ticket. Its headings are agent-worker's, which people filter by.

use super::claim::{Conclusion, WorkResult};

const COMPLETED: &str = "## Agent Worker Completed";
const FAILURE: &str = "## Agent Worker Failure";

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Stage {
    PreHook,
    Executor,
    PostHook,
    /// The push or the request, where agw makes them itself.
    Publish,
}

/// Its texts are masked already.
#[derive(Clone, Debug, thiserror::Error)]
#[error("failed in {stage}: {cause}")]
pub struct Failure {
    pub stage: Stage,
    pub cause: String,
    pub output: String,
}

pub fn done(branch: &str, agent_output: &str, published: &str) -> WorkResult {
    let mut comment = format!("{COMPLETED}\n\n**Branch:** `{branch}`\n");
    comment += &quoted("The end of the agent's output", agent_output);
    comment += &quoted("After that", published);
    WorkResult { conclusion: Conclusion::Done, comment }
}

pub fn failed(task: &str, failure: &Failure, attempts: u8) -> WorkResult {
    let mut comment = format!("{FAILURE}\n\n**Stage:** {}\n", failure.stage);
    if attempts > 1 {
        comment += &format!("\n**Attempts:** {attempts}\n");
    }
    comment += &quoted("Cause", &failure.cause);
    comment += &quoted("The end of the output", &failure.output);
    comment += &format!("\nThe work so far is kept in the task `{task}`.\n");
    WorkResult { conclusion: Conclusion::Failed, comment }
}

/// Where the output is on another machine, or must not be posted.
pub fn without_output(conclusion: Conclusion) -> WorkResult {
    let heading = if conclusion == Conclusion::Done { COMPLETED } else { FAILURE };
    let text = "The output is in the log of the worker that did the work.";
    WorkResult { conclusion, comment: format!("{heading}\n\n{text}\n") }
}

/// In a fence that the text cannot close, so that it mentions nobody and loads no image.
fn quoted(label: &str, text: &str) -> String {
    if text.is_empty() {
        return String::new();
    }
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or_default();
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("\n**{label}:**\n\n{fence}\n{text}\n{fence}\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn output_cannot_leave_its_fence() {
        let comment = done("agent/task-ENG-1", "```\n@everyone ![](x)", "").comment;
        assert!(comment.ends_with("\n````\n```\n@everyone ![](x)\n````\n"), "{comment}");
    }
}

//! What agw has run for a draft, as lines of text.

use super::Preview;
use super::view::{Page, Tone};
use crate::worker::drafts::proof::{Execution, ExecutionEnd, ProofResult, ProofState};

const MARGIN: &str = "│ ";

/// The tone and the line that sum up a draft's proof or test run, after their heading.
pub fn summary(preview: &Preview) -> Option<(Tone, &'static str, String)> {
    let again = format!("; `agw-run prove {}` runs it", preview.task);
    if let Some(proof) = &preview.draft.proof {
        let tone = match proof.result() {
            ProofResult::Reproduced => Tone::Good,
            ProofResult::AlsoAtBase | ProofResult::NotReproduced => Tone::Warning,
            ProofResult::NotRun => Tone::Faint,
        };
        let again = if proof.current().is_none() && proof.script.is_ok() { &again } else { "" };
        return Some((tone, "Proof", format!("{}: {}{again}", proof.label(), proof.reason())));
    }
    let (run, is_tested) = preview.draft.test_run.as_ref().zip(preview.subject.is_tested)?;
    Some(match is_tested {
        true => (if run.has_passed() { Tone::Good } else { Tone::Bad }, "Tests", run.summary()),
        false => (
            Tone::Warning,
            "Tests",
            format!("`{}` has not run on these commits{again}", run.command),
        ),
    })
}

/// The output at the head, which is all that fits beside a note in the diff.
pub fn excerpt(page: &mut Page, proof: &ProofState, lines: usize) {
    let output =
        Vec::from_iter(proof.current().into_iter().flat_map(|run| run.at_head.output.lines()));
    output[output.len().saturating_sub(lines)..]
        .iter()
        .for_each(|line| page.add_cut(Tone::Faint, "┆   ", line));
}

pub fn details(page: &mut Page, preview: &Preview) {
    if let Some(proof) = &preview.draft.proof {
        if let Some(run) = proof.current() {
            output(page, &format!("At the head, {}", run.head.short()), &run.at_head);
            run.at_base
                .iter()
                .for_each(|it| output(page, &format!("At the base, {}", run.base.short()), it));
        }
        if let Ok(script) = &proof.script {
            page.heading("The proof script; not posted");
            page.add(Tone::Plain, MARGIN, script.trim_end());
        }
    }
    let run = preview.draft.test_run.as_ref().filter(|_| preview.subject.is_tested == Some(true));
    run.filter(|run| !run.has_passed())
        .into_iter()
        .for_each(|run| output(page, "The tests", &run.execution));
}

fn output(page: &mut Page, heading: &str, execution: &Execution) {
    if matches!(execution.end, ExecutionEnd::Skipped(_)) {
        return;
    }
    page.heading(&format!("{heading}: {}", execution.end));
    match execution.output.trim_end() {
        "" => page.add(Tone::Faint, "  ", "It printed nothing."),
        output => page.add(Tone::Plain, MARGIN, output),
    }
}

//! What the forge knows, as files for an agent that has no token.

use std::fmt::Write;

use super::turn::Viewpoint;
use crate::common::{mask, text};
use crate::worker::forge::{
    ForgeApi, Job, Note, PipelineState, Thread, ThreadKind, Topic, Verdict,
};
use crate::worker::git::diff::Side;
use crate::worker::http::ApiError;
use crate::worker::run::ContextFile;

const LOG_LINES: usize = 300;
const MOST_LOGS: usize = 10;

type Files = Result<Vec<ContextFile>, ApiError>;

pub fn files(api: &ForgeApi, view: &Viewpoint, hides_outsiders: bool) -> Files {
    let mut files = vec![
        ContextFile::new("description.md", description(view.topic, view.me)),
        ContextFile::new("threads.md", threads(view, hides_outsiders)),
    ];
    files.extend(pipeline(api, view.topic)?);
    Ok(files)
}

fn line(text: &str) -> String {
    text::one_line(text, 300)
}

/// Every line is marked, so that nothing in it can pass for a heading of ours.
fn quoted(text: &str) -> String {
    text::printable(text.trim()).lines().map(|line| format!("> {line}\n")).collect()
}

fn description(topic: &Topic, me: &str) -> String {
    let mut page = format!(
        "# {}\n\n- Title: {}\n- Address: {}\n- Author: {}\n- You work for: {me}\n- State: {:?}\n",
        topic.locator,
        line(&topic.title),
        line(&topic.url),
        line(&topic.author.login),
        topic.state,
    );
    if let Some(request) = &topic.request {
        let (source, target) = (line(&request.source_branch), line(&request.target_branch));
        let _ = writeln!(page, "- Merges {source} into {target}, at {}", line(&request.head));
        let _ = writeln!(page, "- Pipeline: {:?}", request.pipeline.state);
        if request.has_conflict == Some(true) {
            let _ = writeln!(page, "- It conflicts with {target}");
        }
    }
    page + "\n## Description, in the author's words\n\n" + &quoted(&topic.description)
}

fn threads(view: &Viewpoint, hides_outsiders: bool) -> String {
    let is_shown = |note: &Note| !hides_outsiders || view.trusts(note);
    let waiting: std::collections::BTreeSet<&str> = (view.waiting().into_iter())
        .filter(|waiting| waiting.unanswered.iter().any(|note| is_shown(note)))
        .map(|waiting| waiting.thread.id.as_str())
        .collect();
    let (first, rest): (Vec<&Thread>, _) =
        view.topic.threads.iter().partition(|thread| waiting.contains(thread.id.as_str()));
    let mut page = "# Threads\n\nQuoted lines are other people's words.\n".to_owned();
    for (title, threads) in [(format!("Waiting on {}", view.me), first), ("Others".into(), rest)] {
        let _ = writeln!(page, "\n## {title}{}", if threads.is_empty() { "\n\nNone." } else { "" });
        for thread in threads {
            let _ = writeln!(page, "\n### thread: {}\n\n{}", line(&thread.id), about(thread));
            for note in &thread.notes {
                let outside = if view.trusts(note) { "" } else { " (outside the project)" };
                let day = note.created_at.strftime("%Y-%m-%d %H:%M UTC");
                let _ = writeln!(page, "\n{}{outside}, {day}:", line(&note.author.login));
                page += &if is_shown(note) { quoted(&note.body) } else { "Left out.\n".into() };
            }
        }
    }
    page
}

fn about(thread: &Thread) -> String {
    let place = match (&thread.anchor, thread.kind) {
        (Some(anchor), _) => {
            let number = anchor.line.map(|number| format!(", line {number}")).unwrap_or_default();
            let side = if anchor.side == Side::Old { " of the old side" } else { "" };
            let commit = anchor.commit.as_ref().map(|commit| format!(", at {}", line(commit)));
            format!("On {}{number}{side}{}", line(&anchor.path), commit.unwrap_or_default())
        }
        (None, ThreadKind::Summary(Verdict::Approved)) => "An approval".into(),
        (None, ThreadKind::Summary(Verdict::ChangesRequested)) => "A request for changes".into(),
        (None, _) => "In the general conversation".into(),
    };
    let status = match (thread.is_resolved, thread.can_resolve) {
        (true, _) => "Resolved.",
        (false, true) => "Unresolved.",
        (false, false) => "It cannot be resolved with a draft.",
    };
    format!("{place}. {status}")
}

fn pipeline(api: &ForgeApi, topic: &Topic) -> Files {
    let failed = topic.request.as_ref().filter(|it| !it.pipeline.failed.is_empty());
    let Some(request) = failed else { return Ok(Vec::new()) };
    let target = api.branch_pipeline(&topic.locator.project, &request.target_branch).ok();
    let on_target = |job: &Job| match &target {
        Some(target) if target.failed.iter().any(|other| other.name == job.name) => "fails too",
        Some(target) if matches!(target.state, PipelineState::Passed | PipelineState::Failed) => {
            "does not fail"
        }
        _ => "unknown",
    };
    let (mut page, mut files) = ("# Failed jobs\n".to_owned(), Vec::new());
    for (job, number) in request.pipeline.failed.iter().zip(1..) {
        let _ = writeln!(page, "\n## {}\n", line(&job.name));
        let _ = writeln!(page, "- On the target branch: {}", on_target(job));
        page.extend(job.id.map(|id| format!("- For a retry draft, job: {id}\n")));
        page.extend(job.url.as_ref().map(|url| format!("- Address: {}\n", line(url))));
        let log = match (number <= MOST_LOGS).then(|| api.job_log(job)) {
            Some(Some(Ok(log))) => {
                let name = format!("job-{number}.log");
                files.push(ContextFile::new(&name, log_tail(&log)));
                name
            }
            // Wait for the log: after a run without it, this failure would get no other run.
            Some(Some(Err(error @ ApiError::RateLimited { .. }))) => return Err(error),
            Some(Some(Err(error))) => format!("could not be read ({error})"),
            Some(None) => "the forge has none for agw to read".into(),
            None => format!("only the first {MOST_LOGS} are fetched"),
        };
        let _ = write!(page, "- Log: {log}\n{}", quoted(&mask::mask(&job.summary)));
    }
    files.push(ContextFile::new("pipeline.md", page));
    Ok(files)
}

/// The last lines as a terminal would have left them, without colours or secrets.
fn log_tail(log: &str) -> String {
    let plain = mask::mask(&anstream::adapter::strip_str(log).to_string());
    let last_drawn =
        |line: &str| line.rsplit('\r').find(|part| !part.is_empty()).map(text::printable);
    let lines: Vec<String> = plain.lines().filter_map(last_drawn).collect();
    lines[lines.len().saturating_sub(LOG_LINES)..].join("\n") + "\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_loses_colours_progress_bars_and_secrets() {
        let token = format!("glpat-{}", "a1B2".repeat(5));
        let log =
            format!("{}10%\r100%\r\n\x1b[31mfailed\x1b[0m with {token}\n", "early\n".repeat(999));
        let tail = log_tail(&log);
        assert!(tail.contains("early\n100%\nfailed with ") && !tail.contains(&token), "{tail}");
        assert_eq!(tail.lines().count(), LOG_LINES);
    }
}

//! What the forge knows, as files for an agent that has no token.

use std::fmt::Write;

use super::turn::Viewpoint;
use crate::common::{mask, parallel, text};
use crate::worker::forge::{
    ForgeApi, Job, Locator, Note, Pipeline, PipelineState, Thread, ThreadKind, Topic, TopicKind,
    Verdict,
};
use crate::worker::git::diff::Side;
use crate::worker::http::ApiError;
use crate::worker::run::ContextFile;

pub const DESCRIPTION_FILE: &str = "description.md";
const LOG_LINES: usize = 300;
const MOST_LOGS: usize = 10;
const MOST_ISSUES: usize = 3;
const MOST_REFERENCES: usize = 200;

type Files = Result<Vec<ContextFile>, ApiError>;

pub fn files(api: &ForgeApi, view: &Viewpoint, hides_outsiders: bool) -> Files {
    let mut files = vec![
        ContextFile::new(DESCRIPTION_FILE, description(view.topic, view.me)),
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
        let _ = writeln!(page, "- Pipeline: {}", pipeline_result(&request.pipeline));
        if request.has_conflict == Some(true) {
            let _ = writeln!(page, "- It conflicts with {target}");
        }
    }
    match quoted(&topic.description) {
        words if words.is_empty() => page + "- It has no description\n",
        words => page + "\n## Description, in the author's words\n\n" + &words,
    }
}

fn pipeline_result(pipeline: &Pipeline) -> String {
    let (state, jobs) = match pipeline.state {
        PipelineState::None => return "none has run".into(),
        PipelineState::Unknown => return "unknown".into(),
        PipelineState::Running => ("still running", pipeline.running.clone()),
        PipelineState::Passed => ("passed", pipeline.passed.clone()),
        PipelineState::Halted => ("not finished", pipeline.halted.clone()),
        PipelineState::Failed => {
            ("failed", pipeline.failed.iter().map(|job| job.name.clone()).collect())
        }
    };
    if jobs.is_empty() { state.into() } else { format!("{state} ({})", line(&text::paths(jobs))) }
}

/// Only those of the request's own project, or its author could have agw read any issue that the
/// owner can see. One that cannot be read is left out, since the number may be no issue's.
pub fn linked_issues(api: &ForgeApi, topic: &Topic) -> Option<ContextFile> {
    let own = &topic.locator;
    let numbers = issue_numbers(&format!("{}\n{}", topic.title, topic.description), &own.project);
    let numbers =
        Vec::from_iter(numbers.into_iter().filter(|_| topic.request.is_some()).take(MOST_ISSUES));
    let read = |number: &u64| {
        api.fetch(&Locator { kind: TopicKind::Issue, number: *number, ..own.clone() })
    };
    let issues =
        parallel::map(&numbers, read).into_iter().flatten().filter(|issue| issue.url != topic.url);
    let page = |issue: Topic| {
        let (title, author) = (line(&issue.title), line(&issue.author.login));
        format!("# {}, by {author}: {title}\n\n{}\n", issue.locator, quoted(&issue.description))
    };
    Some(ContextFile::new("linked-issues.md", String::from_iter(issues.map(page))))
        .filter(|file| !file.text.is_empty())
}

/// Those after a word such as "fixes" come first.
fn issue_numbers(text: &str, project: &str) -> Vec<u64> {
    let project = regex::escape(project);
    let reference = format!(
        r"(?:^|[^\w/&])(?:#|{project}#|https?://\S+/{project}/(?:-/)?(?:issues|work_items)/)(\d+)\b"
    );
    let pattern =
        regex::Regex::new(&format!(r"(?i)(\b(?:clos|fix|resolv|implement)\w*:?)?{reference}"));
    let found =
        pattern.iter().flat_map(|pattern| pattern.captures_iter(text)).take(MOST_REFERENCES);
    let mut found =
        Vec::from_iter(found.filter_map(|it| Some((it.get(1).is_none(), it[2].parse().ok()?))));
    found.sort_by_key(|(is_only_named, _)| *is_only_named);
    let mut seen = std::collections::BTreeSet::new();
    found.into_iter().map(|(_, number)| number).filter(|number| seen.insert(*number)).collect()
}

fn threads(view: &Viewpoint, hides_outsiders: bool) -> String {
    if view.topic.threads.is_empty() {
        return "There are no threads.\n".into();
    }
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
    let drawn = plain.lines().map(text::last_drawn).filter(|line| !line.is_empty());
    let lines: Vec<String> = drawn.map(text::printable).collect();
    lines[lines.len().saturating_sub(LOG_LINES)..].join("\n") + "\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_projects_own_issues_are_linked_and_those_that_it_closes_come_first() {
        let text = "See #4 (other/shop#5, a&#38;b, x.org/p#6), https://x.org/acme/secret/issues/7.\nFixes: #2, closes https://x.org/acme/shop/-/issues/3 and Acme/Shop#9, #4";
        assert_eq!(issue_numbers(text, "acme/shop"), [2, 3, 4, 9]);
    }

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

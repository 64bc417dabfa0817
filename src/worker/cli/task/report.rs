//! What the owner sees of a run: its plan, its progress and its outcome.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};

use crate::common::{Dirs, mask, text};
use crate::guard::denials::{self, Denied};
use crate::worker::harness::{Ending, Event};
use crate::worker::run::{Brief, Outcome, RunRequest};
use crate::worker::task::Task;

const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();

pub fn plan(task: &Task, request: &RunRequest, brief: &Brief) -> io::Result<()> {
    let mut out = anstream::stdout().lock();
    let time = request.timeout.map(text::duration);
    let limits: Vec<String> = time.into_iter().chain(request.budget.map(text::dollars)).collect();
    writeln!(out, "{BOLD}{}: {}{BOLD:#}", task.name, brief.headline(request))?;
    for (label, value) in [
        ("Folder", task.folder.display().to_string()),
        ("Clone", task.clone.display().to_string()),
        ("Branch", format!("{} at {}, for {}", task.branch, brief.range.head.short(), task.target)),
        ("Policy", <&str>::from(brief.step.policy).to_owned()),
        ("Limits", limits.join(" and ")),
    ] {
        writeln!(out, "{label:<8}{}", text::printable(&value))?;
    }
    writeln!(out, "\n{BOLD}System prompt{BOLD:#}\n{}", text::printable(&brief.prompts.standing))?;
    write!(out, "\n{BOLD}Prompt{BOLD:#}\n{}", text::printable(&brief.prompts.message))
}

/// A closed pipe must not end the run, so failed writes are ignored.
pub fn progress(task: &Task, event: &Event) {
    let (style, indent) = match event {
        Event::Notice(_) => (BOLD, ""),
        Event::Warning(_) => (AnsiColor::Yellow.on_default().bold(), ""),
        Event::Text(_) => (Style::new(), "  "),
        Event::Tool(_) | Event::Returned(_) => (DIM, "  "),
        Event::Denied(_) => (AnsiColor::Yellow.on_default(), "    "),
    };
    for line in within(task, &event.to_string()).lines() {
        let _ = writeln!(anstream::stderr(), "{indent}{style}{line}{style:#}");
    }
}

pub fn outcome(task: &Task, outcome: &Outcome, dirs: &Dirs) -> io::Result<()> {
    let mut out = anstream::stdout().lock();
    let colour = if outcome.is_finished() { AnsiColor::Green } else { AnsiColor::Red };
    let style = colour.on_default().bold();
    let but = outcome.unfinished.iter().map(|why| format!(", but {}", text::one_line(why, 300)));
    writeln!(out, "\n{style}{}: {}{}{style:#}", task.name, outcome.ending, String::from_iter(but))?;
    let mut section = |label: &str, lines: Vec<String>| -> io::Result<()> {
        let lines = if lines.is_empty() { vec!["none".to_owned()] } else { lines };
        let labels = [label].into_iter().chain(std::iter::repeat(""));
        labels.zip(lines).try_for_each(|(label, line)| writeln!(out, "{label:<10}{line}"))
    };
    let cost = outcome.cost.map_or("not reported".into(), text::dollars);
    section("Cost", vec![format!("{cost}, in {}", text::duration(outcome.duration))])?;
    let denied = outcome.denials.iter().map(|it| Denied {
        tool: &it.call.tool,
        subject: &it.call.subject,
        reason: &it.reason,
    });
    section("Denied", denials::summary(denied, dirs).iter().map(|it| within(task, it)).collect())?;
    if !outcome.refused_hosts.is_empty() {
        let remedy = "(`allowed_hosts` under [run] would allow these)".to_owned();
        section("Refused", outcome.refused_hosts.iter().cloned().chain([remedy]).collect())?;
    }
    section("Drafts", outcome.drafts.iter().map(|name| text::one_line(name, 100)).collect())?;
    let commits = outcome.commits.iter().map(|commit| {
        format!("{} {}", commit.id.short(), text::one_line(&mask::mask(&commit.subject), 100))
    });
    let uncommitted =
        outcome.has_uncommitted_changes.then(|| "(uncommitted changes are kept)".into());
    section("Commits", commits.chain(uncommitted).collect())?;
    section("Folder", vec![task.folder.display().to_string()])?;
    if outcome.ending != Ending::Done {
        section("Log", vec![outcome.log.display().to_string()])?;
    }
    let has_briefing = task.folder.join("_scratch/BRIEFING.md").exists();
    let next = match outcome.ending.remedy() {
        Some(remedy) => remedy.to_owned(),
        None if !outcome.drafts.is_empty() => format!("agw-run drafts {}", task.name),
        None if has_briefing => "read _scratch/BRIEFING.md there".to_owned(),
        None => return Ok(()),
    };
    section("Next", vec![next])
}

fn within(task: &Task, line: &str) -> String {
    line.replace(&format!("{}/", task.folder.display()), "")
}

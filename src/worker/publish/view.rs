//! A review as lines of text, for the shell and the inbox alike.

use super::commits::Commits;
use super::{Blocker, Preview};
use crate::common::text;
use crate::worker::drafts::{Action, Author, Kind};
use crate::worker::forge::marker;
use crate::worker::git::diff::Position;

/// Lines of code on either side of a note's own.
const CONTEXT: usize = 3;

/// The margin of the very text that a yes posts.
pub const POSTED: &str = "┃ ";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Strong,
    Faint,
    Heading,
    Good,
    Warning,
    Bad,
    Added,
    Removed,
}

/// Nothing in it can move the cursor.
#[derive(Clone, Debug)]
pub struct Line {
    pub tone: Tone,
    /// Starts each row if the line is wrapped, so that others' text cannot pass for agw's.
    pub margin: String,
    pub text: String,
}

#[derive(Clone, Debug, Default)]
pub struct Page(pub Vec<Line>);

impl Page {
    pub fn add(&mut self, tone: Tone, margin: &str, lines: &str) {
        for line in text::printable(lines).split('\n') {
            self.0.push(Line { tone, margin: margin.into(), text: line.replace('\t', "    ") });
        }
    }

    pub fn heading(&mut self, heading: &str) {
        if !self.0.is_empty() {
            self.add(Tone::Plain, "", "");
        }
        self.add(Tone::Heading, "", &text::one_line(heading, 300));
    }

    pub fn field(&mut self, tone: Tone, name: &str, value: &str) {
        if !value.is_empty() {
            self.add(tone, &format!("{name:<8}"), &text::one_line(value, 2000));
        }
    }
}

/// Where it goes, as whom, and what stands in the way.
pub fn head(preview: &Preview) -> Page {
    let mut page = Page::default();
    match preview.draft.content.as_ref().map(|content| &content.action) {
        Ok(Action::Verdict { approves: true }) => page.field(Tone::Good, "Verdict", "APPROVE"),
        Ok(Action::Verdict { .. }) => page.field(Tone::Bad, "Verdict", "REQUEST CHANGES"),
        _ => {}
    }
    page.field(Tone::Strong, "To", &preview.destination);
    let mut by = vec![match preview.draft.current.by {
        // An agent that the owner started by hand may have written it.
        Author::Owner if preview.draft.earlier.is_empty() => "written outside a run".to_owned(),
        Author::Owner => "edited by you".to_owned(),
        Author::Unknown => "written while you or the agent could edit it".to_owned(),
        author => format!("drafted by {author}"),
    }];
    let severity = preview.draft.content.as_ref().ok().and_then(|it| it.severity.as_ref());
    by.extend(severity.map(|severity| format!("severity {severity}")));
    by.extend(preview.draft.rewrite.as_ref().map(|_| "rewrite asked for".to_owned()));
    if !preview.account.is_empty() {
        page.field(Tone::Plain, "As", &format!("{} ({})", preview.account, by.join(", ")));
    }
    match preview.blocker() {
        Some(blocker @ Blocker::AlreadySent(_)) => {
            page.field(Tone::Good, "Done", &blocker.to_string())
        }
        Some(blocker) => page.field(Tone::Bad, "Held", &format!("{}: {blocker}", blocker.name())),
        None => {}
    }
    preview.remarks.iter().for_each(|remark| page.field(Tone::Warning, "Warning", remark));
    page
}

/// The code or thread, then the text. Commits come after it, since they may be long.
pub fn body(preview: &Preview) -> Page {
    let mut page = Page::default();
    preview.subject.code.iter().for_each(|at| code(&mut page, at));
    for note in &preview.subject.thread {
        let time = note.created_at.to_zoned_datetime(jiff::tz::TimeZone::system());
        page.heading(&format!("{}, {}", note.author.login, time.strftime("%-d %b %H:%M")));
        page.add(Tone::Plain, "│ ", marker::without_marker(&note.body));
    }
    let content = preview.draft.content.as_ref().ok();
    if let Some(Action::OpenMr { title }) = content.map(|content| &content.action) {
        page.heading("Title");
        page.add(Tone::Strong, POSTED, title);
    }
    if !preview.body.is_empty() {
        let (heading, tone, margin) = match content.map(|content| content.kind().posts_its_body()) {
            Some(true) => ("Text to post", Tone::Strong, POSTED),
            _ if preview.draft.kind() == Some(Kind::PostHooks) => {
                ("Commands to run", Tone::Strong, POSTED)
            }
            Some(false) => ("For you; not posted", Tone::Plain, "│ "),
            None => ("The file", Tone::Plain, "│ "),
        };
        page.heading(heading);
        page.add(tone, margin, preview.body.trim_end());
    }
    preview.subject.commits.iter().for_each(|it| commits(&mut page, it));
    page
}

fn code(page: &mut Page, at: &Position) {
    page.heading(&format!("{} at {}", at.place, at.head.short()));
    let rows = at.diff.rows.iter().enumerate().take(at.last + CONTEXT + 1);
    for (index, row) in rows.skip(at.first.saturating_sub(CONTEXT)) {
        let is_meant = (at.first..=at.last).contains(&index);
        let (tone, sign) = match (row.old, row.new) {
            (None, _) => (Tone::Added, '+'),
            (_, None) => (Tone::Removed, '-'),
            _ => (if is_meant { Tone::Plain } else { Tone::Faint }, ' '),
        };
        let (pointer, number) = (if is_meant { '>' } else { ' ' }, at.line(index).1);
        page.add(tone, &format!("{pointer}{number:>5} {sign} "), &row.text);
    }
}

fn commits(page: &mut Page, commits: &Commits) {
    page.heading(&text::count(commits.list.len(), "commit"));
    for commit in &commits.list {
        let (subject, rest) = commit.message.split_once('\n').unwrap_or((&commit.message, ""));
        page.add(
            Tone::Plain,
            &format!("{} ", commit.id.short()),
            &format!("{subject} ({})", commit.author),
        );
        if !rest.trim().is_empty() {
            page.add(Tone::Faint, "           ", rest.trim());
        }
    }
    if commits.patch.is_empty() {
        return;
    }
    let patch = commits.patch.text();
    page.heading(&format!("Diff of {}", text::paths(commits.patch.paths())));
    for line in patch.lines() {
        let tone = match line.chars().next() {
            Some('+') => Tone::Added,
            Some('-') => Tone::Removed,
            Some('d') => Tone::Strong,
            Some(' ') => Tone::Plain,
            _ if line.starts_with("Not shown") || line.starts_with("Binary") => Tone::Warning,
            _ => Tone::Faint,
        };
        page.add(tone, "  ", line);
    }
}

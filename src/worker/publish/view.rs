//! A preview as lines of text, for the shell and the inbox alike.

use super::cited::Cited;
use super::prelude::*;
use super::{Review, evidence};
use crate::worker::forge::{Note, marker};
use crate::worker::git::patch::Patch;

/// Lines of code on either side of a note's own.
const CONTEXT: usize = 3;

/// The margin of the exact text that a confirmation posts.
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

/// It holds no control characters.
#[derive(Clone, Debug, PartialEq)]
pub struct Line {
    pub tone: Tone,
    /// Starts each row if the line is wrapped, so that others' text cannot pass for agw's.
    pub margin: String,
    pub text: String,
    /// It only hints at a text that is shown whole elsewhere, so it need not be wrapped.
    pub may_be_cut: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Page(pub Vec<Line>);

impl Page {
    pub fn add(&mut self, tone: Tone, margin: &str, lines: &str) {
        for line in text::printable(lines).split('\n') {
            let text = line.replace('\t', "    ");
            self.0.push(Line { tone, margin: margin.into(), text, may_be_cut: false });
        }
    }

    pub fn add_cut(&mut self, tone: Tone, margin: &str, line: &str) {
        self.add(tone, margin, line);
        self.0.last_mut().into_iter().for_each(|line| line.may_be_cut = true);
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

/// Where it goes, as whom, and what blocks it.
pub fn head(preview: &Preview) -> Page {
    let (mut page, draft) = (Page::default(), &preview.draft);
    verdict(&mut page, draft.approves());
    page.field(Tone::Strong, "To", &preview.destination);
    let mut by = vec![match draft.current.by {
        // An agent that the owner started by hand may have written it.
        Author::Owner if draft.earlier.is_empty() && !draft.is_accepted => {
            "written outside a run".to_owned()
        }
        Author::Owner if draft.earlier.is_empty() => "accepted by you".to_owned(),
        Author::Owner => "edited by you".to_owned(),
        Author::Unknown => "written by you or the agent".to_owned(),
        author => format!("drafted by {author}"),
    }];
    let severity = draft.content.as_ref().ok().and_then(|it| it.severity.as_ref());
    by.extend(severity.map(|severity| format!("severity {severity}")));
    by.extend(draft.rewrite.as_ref().map(|_| "rewrite requested".to_owned()));
    if !preview.account.is_empty() {
        page.field(Tone::Plain, "As", &format!("{} ({})", preview.account, by.join(", ")));
    }
    match preview.blocker() {
        Some(_) if !preview.is_checked => {
            page.field(Tone::Faint, "As", &format!("checking with the forge… ({})", by.join(", ")));
        }
        Some(sent @ Blocker::AlreadySent(_)) => page.field(Tone::Good, "Done", &sent.to_string()),
        Some(blocker) => page.field(Tone::Bad, "Held", &format!("{}: {blocker}", blocker.name())),
        None => {}
    }
    evidence::summary(preview)
        .into_iter()
        .for_each(|(tone, name, line)| page.field(tone, name, &line));
    preview.remarks.iter().for_each(|remark| page.field(Tone::Warning, "Warning", remark));
    page
}

/// The code or thread, then the text. Commits come after it, since they may be long.
pub fn body(preview: &Preview) -> Page {
    let mut page = Page::default();
    preview.subject.code.iter().for_each(|at| code(&mut page, at));
    for note in &preview.subject.thread {
        page.heading(&byline(note));
        page.add(Tone::Plain, "│ ", &marker::without_markers(&note.body));
    }
    if let Some(Action::OpenMr { title }) = preview.draft.action() {
        page.heading("Title");
        page.add(Tone::Strong, POSTED, title);
    }
    if !preview.body.is_empty() {
        let (heading, tone, margin) = match preview.draft.kind() {
            Some(kind) if kind.posts_its_body() => ("Text to post", Tone::Strong, POSTED),
            Some(Kind::PostHooks) => ("Commands to run", Tone::Strong, POSTED),
            Some(_) => ("For you; not posted", Tone::Plain, "│ "),
            None => ("The file", Tone::Plain, "│ "),
        };
        page.heading(heading);
        page.add(tone, margin, preview.body.trim_end());
    }
    evidence::details(&mut page, preview);
    preview.subject.commits.iter().for_each(|it| commits(&mut page, it));
    preview.subject.cited.iter().for_each(|it| cited(&mut page, it));
    page
}

pub fn cited(page: &mut Page, cited: &Cited) {
    page.heading(&format!("What {} did: {}", cited.commit.short(), cited.subject));
    if let Some(path) = &cited.untouched {
        page.add(Tone::Warning, "  ", &format!("It does not change {path}."));
    }
    patch(page, &cited.patch);
}

pub fn byline(note: &Note) -> String {
    let time = note.created_at.to_zoned_datetime(jiff::tz::TimeZone::system());
    format!("{}, {}", note.author.login, time.strftime("%-d %b %H:%M"))
}

/// Where a review goes, what is in it, and what to know before confirming. It leaves out the texts.
pub fn review(review: &Review) -> Page {
    let mut page = Page::default();
    if let Some(first) = review.members.first() {
        verdict(&mut page, review.members.iter().find_map(|it| it.draft.approves()));
        page.field(Tone::Strong, "To", first.destination.split(' ').next().unwrap_or_default());
        page.field(Tone::Plain, "As", &first.account);
        page.add(Tone::Plain, "", "");
    }
    let name = |it: &Preview| (format!("{:>3}  ", it.draft.number), it.draft.label());
    for member in &review.members {
        let (margin, label) = name(member);
        let apart = if review.goes_apart(member) { " (sent on its own)" } else { "" };
        let start = text::one_line(&member.body, 100);
        page.add_cut(Tone::Plain, &margin, format!("{label}{apart}  {start}").trim_end());
        for remark in &member.remarks {
            page.add(Tone::Warning, "     ", &text::one_line(remark, 2000));
        }
    }
    for (left_out, blocker) in review.left_out.iter().filter_map(|it| Some((it, it.blocker()?))) {
        let (margin, label) = name(left_out);
        page.add(
            Tone::Bad,
            &margin,
            &text::one_line(&format!("{label} is left out: {blocker}"), 2000),
        );
    }
    page
}

fn verdict(page: &mut Page, approves: Option<bool>) {
    match approves {
        Some(true) => page.field(Tone::Good, "Verdict", "APPROVE"),
        Some(false) => page.field(Tone::Bad, "Verdict", "REQUEST CHANGES"),
        None => {}
    }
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
        let pointer = if is_meant { '>' } else { ' ' };
        page.add(tone, &format!("{pointer}{:>5} {sign} ", at.line(index).1), &row.text);
    }
}

fn commits(page: &mut Page, commits: &Commits) {
    page.heading(&text::count(commits.list.len(), "commit"));
    for commit in &commits.list {
        let (subject, rest) = commit.message.split_once('\n').unwrap_or((&commit.message, ""));
        let margin = format!("{} ", commit.id.short());
        page.add(Tone::Plain, &margin, &format!("{subject} ({})", commit.author));
        if !rest.trim().is_empty() {
            page.add(Tone::Faint, "           ", rest.trim());
        }
    }
    if commits.patch.is_empty() {
        return;
    }
    page.heading(&format!("Diff of {}", text::paths(commits.patch.paths())));
    patch(page, &commits.patch);
}

fn patch(page: &mut Page, patch: &Patch) {
    for line in patch.text().lines() {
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

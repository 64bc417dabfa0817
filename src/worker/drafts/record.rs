//! The journal made readable: `JOURNAL.md`, the files in `history/`, and the next run's feedback.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::Path;

use anyhow::Result;

use super::files::HISTORY;
use super::journal::Journal;
use super::{Author, Consent, Draft, End, Event, Version};
use crate::common::text;
use crate::worker::task::Task;

pub const READABLE: &str = "_scratch/JOURNAL.md";
/// In bytes, which leaves room for an ending in a file's name.
const LONGEST_STEM: usize = 200;

/// Writes those of these files that are missing or out of date.
pub fn mirror(task: &Task, journal: &Journal) -> Result<()> {
    let files = task.files();
    let present = BTreeSet::from_iter(files.list(HISTORY));
    for draft in journal.drafts.values() {
        let earlier = draft.earlier.iter().map(|version| (version, version.by.to_string()));
        let last = draft.end.as_ref().map(|end| (&draft.current, end.name().to_owned()));
        for (version, label) in earlier.chain(last).filter(|(it, _)| !it.text.is_empty()) {
            let name = history_name(draft, version, &label);
            if !present.contains(&name) {
                files.write(Path::new(HISTORY).join(name), version.text.as_bytes())?;
            }
        }
    }
    let readable = readable(journal).into_bytes();
    if files.read(READABLE).ok().flatten().as_ref() != Some(&readable) {
        files.write(READABLE, &readable)?;
    }
    Ok(())
}

/// `02-slug.7-agent.md`: the versions of a draft sort together.
pub fn history_name(draft: &Draft, version: &Version, label: &str) -> String {
    let stem = draft.file.rsplit_once('.').unwrap_or_default().0;
    format!("{}.{:03}-{label}.md", &stem[..stem.floor_char_boundary(LONGEST_STEM)], version.line)
}

fn readable(journal: &Journal) -> String {
    let mut page = String::from(
        "# Journal\n\nagw rewrites this copy from its own record. Every text is in `history/`.\n\n",
    );
    let mut begun = BTreeSet::new();
    for entry in &journal.entries {
        let (draft, what) = match &entry.event {
            Event::Written { draft, by, .. } => match (by, begun.insert(draft)) {
                (Author::Unknown, _) => (draft, "written by the agent or the owner".into()),
                (_, true) => (draft, format!("drafted by {by}")),
                (_, false) => (draft, format!("edited by {by}")),
            },
            Event::SetAside { draft, .. } => {
                (draft, "the agent's version was set aside, and the owner's edit was kept".into())
            }
            Event::RewriteAsked { draft, instruction } => {
                (draft, format!("rewrite asked for: {instruction}"))
            }
            Event::Sending { draft, destination, account, consent, .. } => {
                let why = if *consent == Consent::Confirmed {
                    "confirmed"
                } else {
                    "standing permission"
                };
                (draft, format!("{why}: sending to {destination} as {account}"))
            }
            Event::VerdictGiven { draft, approves, url } => {
                let verdict = super::verdict_name(*approves);
                (draft, format!("sent the {verdict}, without its text so far: {url}"))
            }
            Event::Accepted { draft } => (draft, "accepted for the review".into()),
            Event::Unaccepted { draft } => (draft, "no longer accepted".into()),
            Event::Reopened { draft } => (draft, "the rejection was undone".into()),
            Event::Refused { draft, cause } => (draft, format!("refused: {cause}")),
            Event::Unanswered { draft, cause, .. } => (draft, format!("no clear answer: {cause}")),
            Event::Closed { draft, end } => (draft, end.to_string()),
            Event::Proved { draft, run } => {
                (draft, format!("proof at {}: {}", run.head.short(), run.result()))
            }
            Event::Outcome { draft, outcome, head } => {
                (draft, format!("{outcome} at {}", head.short()))
            }
            Event::Seen { .. }
            | Event::Tested { .. }
            | Event::Archived { .. }
            | Event::Moved { .. }
            | Event::Received(_)
            | Event::Viewed { .. } => continue,
        };
        let file = journal.drafts.get(draft).map_or("", |draft| &draft.file);
        let line = text::one_line(&format!("{file}: {what}"), 600);
        let _ = writeln!(page, "- {} {line}", entry.at.strftime("%Y-%m-%d %H:%M:%SZ"));
    }
    page
}

pub fn feedback(task: &Task, journal: &Journal, is_hidden: &dyn Fn(&Draft) -> bool) -> String {
    let mut page = String::new();
    for draft in journal.drafts.values() {
        let moved_from = draft.current.basis.head.as_ref();
        let moved_from = moved_from.filter(|head| task.head_ref.is_some() && **head != task.head);
        let status = match (&draft.end, &draft.rewrite, &draft.content) {
            (Some(End::Withdrawn), ..) => continue,
            // Its name, and why it is malformed or refuted, are text from an agent too.
            (end, ..) if is_hidden(draft) => {
                let kind = draft.kind().map(|kind| format!(" ({kind})")).unwrap_or_default();
                let fate = end.as_ref().map_or("It waits for the owner".into(), |end| {
                    format!("It was {}", end.name())
                });
                let _ = writeln!(
                    page,
                    "## Draft {}{kind}\n\n{fate}. It may quote people outside the project, so its \
                     text is left out. Do not read or change it unless the owner asks.\n",
                    draft.number
                );
                continue;
            }
            (Some(End::Rejected { reason }), ..) => {
                let why = if reason.is_empty() { "" } else { " Their reason: " };
                format!("The owner rejected this. Do not draft it again.{why}{reason}")
            }
            (Some(End::Refuted { reason }), ..) => {
                format!(
                    "A second session refuted this. Do not draft it again for the same code: {reason}"
                )
            }
            (Some(end), ..) => format!("This was {end}"),
            (None, Some(instruction), _) if moved_from.is_some() => format!(
                "The request has moved since this was written, so check its lines anew. \
                 The owner asks you to rewrite it in place: {instruction}"
            ),
            (None, Some(instruction), _) => {
                format!("The owner asks you to rewrite this in place: {instruction}")
            }
            (None, _, Err(cause)) => format!("This is malformed: {cause}"),
            _ if draft.is_protected() => {
                "The owner wrote or edited this version. Leave it as it is.".into()
            }
            _ if draft.current.basis.target.as_ref().is_some_and(|it| *it != task.target) => {
                "This waits for the owner, but was written for another target branch. If it still \
                 holds, save it again. If not, delete it."
                    .into()
            }
            _ if let Some(head) = moved_from => format!(
                "This waits for the owner, but was written for {}. If it still holds, save it \
                 again with today's line numbers. If not, delete it.",
                head.short()
            ),
            _ if draft.is_accepted => {
                "The owner has accepted this. Leave it as it is, unless it no longer holds.".into()
            }
            _ => "This waits for the owner. Revise it in place, or delete it, if need be.".into(),
        };
        let _ = writeln!(page, "## {}\n\n{status}\n", text::one_line(&draft.file, 200));
        page.extend(draft.current.text.lines().flat_map(|line| ["> ", line, "\n"]));
        page.push('\n');
    }
    if page.is_empty() { page } else { format!("# Earlier drafts\n\n{page}") }
}

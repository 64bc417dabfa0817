//! Drafts that are superseded by a verdict or a note that the owner has since put on the forge.

use super::prelude::*;
use crate::worker::drafts::threads::OwnerActivity;
use crate::worker::forge::Verdict;

/// A note of the owner's this near to an inline draft counts as being on the same code.
const NEAR_LINES: u32 = 3;

pub fn check(context: &PublishContext, preview: &mut Preview) -> Result<()> {
    let Ok(content) = &preview.draft.content else { return Ok(()) };
    let (topic, me, draft) = (context.topic()?, context.me()?, &preview.draft);
    let is_verdict = content.kind() == Kind::Verdict;
    let activities: Vec<_> = threads::owner_activity(topic, me).collect();
    // Most notes need no reading of the journal.
    let mut sent =
        match is_verdict || activities.iter().any(|it| it.verdict.is_some() && it.at.is_none()) {
            true => sent_since(&Drafts::read(context.task)?, draft),
            false => Vec::new(),
        };
    let unrecorded = |approves| Sent { line: usize::MAX, approves, is_from_later_draft: false };
    sent.extend(preview.found_verdict.map(unrecorded));
    if let Some(later) = sent.iter().find(|sent| is_verdict && sent.is_from_later_draft) {
        return superseded(Some(later.approves));
    }
    let supersedes = |it: &OwnerActivity| match (&content.action, it.verdict, it.anchor) {
        _ if it.is_from_agw => false,
        // A verdict on GitLab has no text for a marker, so only the journal knows who sent it.
        (_, Some(given), _) if it.at.is_none() => {
            sent.last().is_none_or(|sent| sent.approves != approves(given))
        }
        (_, Some(_), _) | (Action::Verdict { .. }, ..) | (Action::Note, _, None) => true,
        (Action::Inline(Place { path, first, last, .. }), _, Some(anchor)) => {
            let near = first.saturating_sub(NEAR_LINES)..=last.saturating_add(NEAR_LINES);
            anchor.path == *path && anchor.line.is_none_or(|line| near.contains(&line))
        }
        _ => false,
    };
    let last_verdict = activities.iter().filter(|it| it.verdict.is_some()).max_by_key(|it| it.at);
    let standing = last_verdict.and_then(|it| it.verdict).map(approves);
    if standing.is_some_and(|it| content.action == Action::Verdict { approves: !it }) {
        let what = what_was_done(standing);
        preview.remarks.push(format!("You {what} before. This verdict replaces that one."));
    }
    let newer = activities.iter().filter(|it| is_new(it, draft) && supersedes(it));
    let Some(activity) = newer.max_by_key(|it| (it.verdict.is_some(), it.at)) else {
        return Ok(());
    };
    preview.subject.thread.extend(activity.note.cloned());
    preview.shows_new_notes = true;
    let is_done = content.action == Action::Verdict { approves: true } && content.body.is_empty();
    match activity.verdict.map(approves) {
        Some(true) if is_done => retire!("you have approved it already"),
        approves => superseded(approves),
    }
}

fn what_was_done(approves: Option<bool>) -> &'static str {
    match approves {
        Some(true) => "approved it",
        Some(false) => "requested changes",
        None => "commented on the forge",
    }
}

fn superseded(approves: Option<bool>) -> Result<()> {
    let what = what_was_done(approves);
    block!("you {what} after this was drafted; reject it, or edit it if it still applies")
}

fn approves(verdict: Verdict) -> bool {
    verdict == Verdict::Approved
}

/// Where it is not known what the draft's author had seen, the times decide.
fn is_new(activity: &OwnerActivity, draft: &Draft) -> bool {
    match &draft.current.basis.owner_activity {
        Some(seen) => !seen.split(' ').any(|id| id == activity.id),
        None => activity.at.is_none_or(|at| at.as_second() >= draft.current.at.as_second()),
    }
}

/// A verdict that was sent through agw.
struct Sent {
    line: usize,
    approves: bool,
    is_from_later_draft: bool,
}

/// Oldest first: those sent since this version of the draft, and the draft's own.
fn sent_since(store: &Drafts, draft: &Draft) -> Vec<Sent> {
    let since = |other: &Draft| {
        let is_later =
            |(line, _): &(usize, bool)| *line > draft.current.line || other.id == draft.id;
        let (line, approves) = other.sent_verdict.filter(is_later)?;
        Some(Sent { line, approves, is_from_later_draft: other.current.line > draft.current.line })
    };
    let mut sent: Vec<Sent> = store.all().filter_map(since).collect();
    sent.sort_by_key(|sent| sent.line);
    sent
}

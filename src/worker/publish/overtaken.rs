//! Drafts that the owner has overtaken, by a verdict or a note of their own on the forge.

use anyhow::Result;

use super::plan::{blocked, retired};
use super::{Preview, PublishContext};
use crate::worker::drafts::threads::{self, OwnersWord};
use crate::worker::drafts::{Action, Draft, Drafts};
use crate::worker::forge::Verdict;

/// How near to an inline draft's lines a note of the owner's is taken to be on the same code.
const NEAR_LINES: u32 = 3;

pub fn check(context: &PublishContext, preview: &mut Preview) -> Result<()> {
    let Ok(content) = &preview.draft.content else { return Ok(()) };
    let (topic, me, draft) = (context.topic()?, &context.api()?.me, &preview.draft);
    let is_verdict = matches!(content.action, Action::Verdict { .. });
    let mut sent = sent_since(&Drafts::read(context.task)?, draft);
    let unrecorded = |approves| Sent { line: usize::MAX, approves, is_from_later_draft: false };
    sent.extend(preview.found_verdict.map(unrecorded));
    if let Some(later) = sent.iter().find(|sent| is_verdict && sent.is_from_later_draft) {
        return Err(overtaken(Some(later.approves)));
    }
    let is_overtaking = |word: &OwnersWord| match (&content.action, word.verdict, word.anchor) {
        _ if word.is_from_agw => false,
        // On GitLab a verdict has no text to bear the marker, so the journal has to tell.
        (_, Some(given), _) if word.at.is_none() => {
            sent.last().is_none_or(|sent| sent.approves != approves(given))
        }
        (_, Some(_), _) | (Action::Verdict { .. }, ..) | (Action::Note, _, None) => true,
        (Action::Inline(place), _, Some(anchor)) => {
            let near =
                place.first.saturating_sub(NEAR_LINES)..=place.last.saturating_add(NEAR_LINES);
            anchor.path == place.path && anchor.line.is_none_or(|line| near.contains(&line))
        }
        _ => false,
    };
    let verdicts = threads::owners_words(topic, me).filter(|word| word.verdict.is_some());
    let standing = verdicts.max_by_key(|word| word.at).and_then(|word| word.verdict).map(approves);
    if standing.is_some_and(|it| content.action == Action::Verdict { approves: !it }) {
        preview
            .remarks
            .push(format!("You {} before. This takes that back.", what_was_done(standing)));
    }
    let words =
        threads::owners_words(topic, me).filter(|it| is_new(it, draft) && is_overtaking(it));
    let Some(word) = words.max_by_key(|word| (word.verdict.is_some(), word.at)) else {
        return Ok(());
    };
    preview.subject.thread.extend(word.note.cloned());
    preview.shows_new_notes = true;
    let is_done = content.action == Action::Verdict { approves: true } && content.body.is_empty();
    Err(match word.verdict.map(approves) {
        Some(true) if is_done => retired("you have approved it already"),
        approves => overtaken(approves),
    })
}

fn what_was_done(approves: Option<bool>) -> &'static str {
    match approves {
        Some(true) => "approved it",
        Some(false) => "requested changes",
        None => "commented on the forge",
    }
}

fn overtaken(approves: Option<bool>) -> anyhow::Error {
    let what = what_was_done(approves);
    blocked(format!("you {what} after this was drafted; reject it, or edit it if it still holds"))
}

fn approves(verdict: Verdict) -> bool {
    verdict == Verdict::Approved
}

/// Where it is not known what the draft's author had seen, the times decide.
fn is_new(word: &OwnersWord, draft: &Draft) -> bool {
    match &draft.current.basis.owners_words {
        Some(seen) => !seen.split(' ').any(|id| id == word.id),
        None => word.at.is_none_or(|at| at.as_second() >= draft.current.at.as_second()),
    }
}

/// A verdict that went out through agw.
struct Sent {
    line: usize,
    approves: bool,
    is_from_later_draft: bool,
}

/// Those since this version of the draft, oldest first, and its own half if that has gone out.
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

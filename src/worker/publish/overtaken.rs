//! Drafts that the owner has overtaken, by a verdict or a note of their own on the forge.

use anyhow::Result;

use super::plan::{blocked, retired};
use super::{Desk, Review};
use crate::worker::drafts::threads::{self, OwnersWord};
use crate::worker::drafts::{Action, Draft, Store};
use crate::worker::forge::Verdict;

/// How near to an inline draft's lines a note of the owner's is taken to be on the same code.
const NEAR_LINES: u32 = 3;

pub fn check(desk: &Desk, review: &mut Review) -> Result<()> {
    let Ok(content) = &review.draft.content else { return Ok(()) };
    let (topic, me, draft) = (desk.topic()?, &desk.source()?.me, &review.draft);
    let is_verdict = matches!(content.action, Action::Verdict { .. });
    let sent = sent_since(&Store::open(desk.task)?, draft);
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
        review.remarks.push(format!("You {} before. This takes that back.", deed(standing)));
    }
    let words =
        threads::owners_words(topic, me).filter(|it| is_new(it, draft) && is_overtaking(it));
    let Some(word) = words.max_by_key(|word| (word.verdict.is_some(), word.at)) else {
        return Ok(());
    };
    review.subject.thread.extend(word.note.cloned());
    desk.note_threads_as_seen()?;
    let is_done = content.action == Action::Verdict { approves: true } && content.body.is_empty();
    Err(match word.verdict.map(approves) {
        Some(true) if is_done => retired("you have approved it already"),
        approves => overtaken(approves),
    })
}

fn deed(approves: Option<bool>) -> &'static str {
    match approves {
        Some(true) => "approved it",
        Some(false) => "requested changes",
        None => "commented on the forge",
    }
}

fn overtaken(approves: Option<bool>) -> anyhow::Error {
    let what = deed(approves);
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
fn sent_since(store: &Store, draft: &Draft) -> Vec<Sent> {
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

//! Who has reviewed a merge request, and when.
//!
//! GitLab keeps no reviews, only a state for each reviewer and a list of approvers. The rest comes
//! from its system notes, which are always in English.

use jiff::SignedDuration;

use super::User;
use crate::worker::forge::marker::is_marked;
use crate::worker::forge::prelude::*;

pub const ASKED: &str = "requested review from ";
const APPROVED: &str = "approved this merge request";
/// A comment this near to its author's approval was written to go with it.
const WITH_APPROVAL: SignedDuration = SignedDuration::from_mins(2);

/// Fills in the reviews and who is awaited. `log` holds the system notes.
pub fn add(topic: &mut Topic, reviewers: &[User], approvers: &[User], log: &[Note]) {
    let Some(request) = &mut topic.request else { return };
    let mut people = Vec::from_iter(reviewers.iter().chain(approvers).map(User::account));
    people.extend(log.iter().map(|entry| entry.author.clone()));
    let mut seen = std::collections::BTreeSet::new();
    for author in people.into_iter().filter(|it| seen.insert(it.login.clone())) {
        let is_them = |user: &&User| author.is(&user.username);
        let reviewer = reviewers.iter().find(is_them);
        let approval = approvers.iter().find(is_them).map(|_| Verdict::Approved);
        let written = if reviewer.is_some() { &topic.threads[..] } else { &[] };
        let last = last_review(&author, log, written);
        let stated = reviewer.and_then(User::verdict);
        let stated = stated.filter(|it| *it == Verdict::ChangesRequested).or(approval).or(stated);
        let Some(verdict) = stated.or(last.map(|(verdict, _)| verdict)) else {
            request.awaited.extend(reviewer.map(User::account));
            continue;
        };
        let logged_at = match verdict {
            Verdict::Approved => {
                let entry = log.iter().rfind(|it| it.author == author && it.body == APPROVED);
                entry.map(|entry| entry.created_at)
            }
            _ => last.map(|(_, at)| at),
        };
        if let (Verdict::Approved, Some(at)) = (verdict, logged_at) {
            mark_summary(&mut topic.threads, &author, at);
        }
        // GitLab takes an approval only from someone whom the project lets approve.
        let mut notes = topic.threads.iter().flat_map(|thread| &thread.notes);
        let is_from_member = verdict == Verdict::Approved
            || notes.all(|note| note.author != author || note.is_from_member);
        request.reviews.push(Review {
            author,
            is_from_member,
            verdict,
            head: None,
            at: None,
            logged_at,
        });
    }
    request.reviews.sort_by_key(Review::time);
    let is_push = |entry: &&Note| {
        let words = Vec::from_iter(entry.body.split_whitespace().take(3));
        matches!(words[..], ["added", _, "commit" | "commits"])
    };
    request.pushed_at = log.iter().rfind(is_push).map(|entry| entry.created_at);
}

/// What this person has said since they were last asked, or since an approval of theirs.
///
/// As on GitHub, a note in a thread is a review, and a remark in the general conversation is none,
/// unless it was sent as a draft of agw's.
fn last_review(author: &Account, log: &[Note], threads: &[Thread]) -> Option<(Verdict, Timestamp)> {
    let notes = threads.iter().flat_map(|thread| {
        let counts = |note: &&Note| thread.kind == ThreadKind::Discussion || is_marked(&note.body);
        thread.notes.iter().filter(counts).map(|note| (note, ""))
    });
    let mut events = Vec::from_iter(notes.chain(log.iter().map(|entry| (entry, &*entry.body))));
    events.sort_by_key(|(note, _)| (note.created_at, note.id.parse::<u64>().ok()));
    events.into_iter().fold(None, |last, (note, logged)| match logged {
        _ if names(logged, ASKED, &author.login) => None,
        _ if note.author != *author => last,
        APPROVED | "unapproved this merge request" => None,
        "requested changes" => Some((Verdict::ChangesRequested, note.created_at)),
        "left review comments" => Some((Verdict::Commented, note.created_at)),
        "" => Some((last.map_or(Verdict::Commented, |(verdict, _)| verdict), note.created_at)),
        _ => last,
    })
}

/// Whether a system note such as `assigned to @a, @b and unassigned @c` has the login right after
/// `start`.
pub fn names(entry: &str, start: &str, login: &str) -> bool {
    let words = entry.strip_prefix(start).into_iter().flat_map(|rest| rest.split([' ', ',']));
    let words = words.filter(|word| !matches!(*word, "" | "and"));
    words.map_while(|word| word.strip_prefix('@')).any(|name| name.eq_ignore_ascii_case(login))
}

/// The text of an approval is an ordinary comment, which would otherwise wait for an answer.
fn mark_summary(threads: &mut [Thread], approver: &Account, at: Timestamp) {
    let near = threads.iter_mut().filter_map(|thread| {
        let note = thread.notes.first().filter(|note| note.author == *approver)?;
        let distance = note.created_at.duration_until(at).abs();
        (thread.kind == ThreadKind::Comment && distance <= WITH_APPROVAL)
            .then_some((distance, thread))
    });
    if let Some((_, thread)) = near.min_by_key(|(distance, _)| *distance) {
        thread.kind = ThreadKind::Summary(Verdict::Approved);
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_system_note_names_only_those_before_its_next_verb() {
        let entry = "requested review from @a.b, @Cy, and @d and removed review request for @e";
        let named = |login| super::names(entry, "requested review from ", login);
        assert_eq!(["a.b", "cy", "d", "a", "e"].map(named), [true, true, true, false, false]);
    }
}

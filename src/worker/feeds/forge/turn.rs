//! Whose turn it is in each thread.

use jiff::Timestamp;

use crate::worker::drafts::threads;
use crate::worker::forge::{DESCRIPTION, Note, Review, Thread, ThreadKind, Topic, Verdict};
use crate::worker::queue::{Listed, QueueConfig};

/// One topic, as it concerns the owner.
pub struct Viewpoint<'a> {
    pub config: &'a QueueConfig,
    pub topic: &'a Topic,
    pub me: &'a str,
    pub listed: &'a Listed,
}

/// A thread that waits for the owner's answer.
pub struct Waiting<'a> {
    pub thread: &'a Thread,
    /// What others wrote since the owner last did. Never empty.
    pub unanswered: Vec<&'a Note>,
    /// The owner has written in this thread.
    pub has_joined: bool,
}

/// Orders notes by time. GitHub and Gitea count whole seconds, and within one the id decides.
type Order = (Timestamp, Option<u64>);

fn order(note: &Note) -> Order {
    (note.created_at, note.id.parse().ok())
}

impl<'a> Viewpoint<'a> {
    pub fn is_own_request(&self) -> bool {
        self.topic.request.is_some() && self.topic.author.is(self.me)
    }

    pub fn is_awaited(&self) -> bool {
        self.topic.request.iter().flat_map(|request| &request.awaited).any(|it| it.is(self.me))
    }

    pub fn reviews_by(&self, login: &str) -> impl Iterator<Item = &Review> {
        let reviews = self.topic.request.iter().flat_map(|request| &request.reviews);
        reviews.filter(move |review| review.author.is(login))
    }

    /// Whether a fix run may act on the note.
    pub fn trusts(&self, note: &Note) -> bool {
        note.is_from_member
            || note.author.is(self.me)
            || (note.author.is_bot && self.config.is_review_bot(&note.author.login))
    }

    pub fn waiting(&self) -> Vec<Waiting<'a>> {
        let threads = self.topic.threads.iter();
        let wrote_at = self.last_own_note(threads.clone().filter(|it| it.anchor.is_none()));
        threads.filter_map(|thread| self.wait_in(thread, wrote_at)).collect()
    }

    /// The description names the owner, who has not said anything yet.
    pub fn description_waits(&self) -> bool {
        (self.listed.mentions.contains(DESCRIPTION) || mentions(&self.topic.description, self.me))
            && !self.topic.author.is(self.me)
            && self.last_own_note(self.topic.threads.iter()).is_none()
            && self.reviews_by(self.me).next().is_none()
    }

    /// What `login` last decided. A plain comment does not take a verdict back.
    pub fn verdict_of(&self, login: &str) -> Option<Verdict> {
        let verdicts = self.reviews_by(login).map(|review| review.verdict);
        verdicts.reduce(|last, next| if next == Verdict::Commented { last } else { next })
    }

    /// Whether the owner has written a note or a review in person after that time.
    pub fn has_written_since(&self, time: Timestamp) -> bool {
        threads::owner_activity(self.topic, self.me).any(|it| !it.is_from_agw && it.at > Some(time))
    }

    fn last_own_note(&self, threads: impl Iterator<Item = &'a Thread>) -> Option<Order> {
        let notes = threads.flat_map(|thread| &thread.notes);
        notes.filter(|note| note.author.is(self.me)).map(order).max()
    }

    fn wait_in(&self, thread: &'a Thread, wrote_at: Option<Order>) -> Option<Waiting<'a>> {
        let my_last = thread.notes.iter().rposition(|note| note.author.is(self.me));
        let later = thread.notes.iter().skip(my_last.map_or(0, |at| at + 1));
        // A bot's note on a line is a finding. Elsewhere it is a report, and nobody answers those.
        let is_report = |note: &Note| {
            thread.anchor.is_none()
                && (note.author.is_bot || self.config.is_review_bot(&note.author.login))
        };
        let unanswered: Vec<&Note> = later.filter(|note| !is_report(note)).collect();
        let last = unanswered.last().filter(|_| !thread.is_resolved)?;
        // The forge's list also has the notes that mention a group of the owner's.
        let is_named = (unanswered.iter())
            .any(|note| self.listed.mentions.contains(&note.id) || mentions(&note.body, self.me));
        let waits = match thread.kind {
            ThreadKind::Discussion => self.is_own_request() || my_last.is_some() || is_named,
            // The general conversation has no replies: any later note of the owner's answers.
            _ if wrote_at >= Some(order(last)) => false,
            _ if is_named => true,
            ThreadKind::Summary(Verdict::Approved) => false,
            _ => self.is_own_request() && !self.has_approved_since(last),
        };
        waits.then_some(Waiting { thread, unanswered, has_joined: my_last.is_some() })
    }

    fn has_approved_since(&self, note: &Note) -> bool {
        let mut reviews = self.reviews_by(&note.author.login).filter(|it| it.author == note.author);
        reviews.any(|it| it.verdict == Verdict::Approved && it.time() >= Some(note.created_at))
    }
}

/// Whether the text has `@login` as a word, outside quotes and code.
fn mentions(text: &str, login: &str) -> bool {
    let handle = format!("@{login}").to_lowercase();
    let is_name = |c: char| c.is_alphanumeric() || matches!(c, '_' | '-');
    let text = text.to_lowercase();
    let prose = text.split("```").step_by(2).flat_map(str::lines);
    let prose = prose.filter(|line| !line.trim_start().starts_with('>'));
    prose.flat_map(|line| line.split('`').step_by(2)).any(|part| {
        part.match_indices(&handle).any(|(at, _)| {
            let after = &part[at + handle.len()..];
            !part[..at].ends_with(is_name)
                && !after.strip_prefix(['.', '/']).unwrap_or(after).starts_with(is_name)
        })
    })
}

#[cfg(test)]
mod tests {
    use super::mentions;

    #[test]
    fn a_mention_is_the_whole_login_in_prose() {
        for text in ["@Sam", "cc @sam.", "(@sam)", "a\r\n@sam, look", "`x` @sam `y`"] {
            assert!(mentions(text, "sam"), "{text}");
        }
        for text in
            ["@samuel", "@sam.lee", "@sam/team", "me@sam", "> @sam", "`@sam`", "```\n@sam\n```"]
        {
            assert!(!mentions(text, "sam"), "{text}");
        }
    }
}

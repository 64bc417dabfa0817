//! Works out the outcome of each sent note from a request that has just been read. It asks no
//! forge, and git only if the head has moved.

use anyhow::{Context, Result};
use jiff::Timestamp;

use super::addressed;
use crate::worker::drafts::outcome::{Outcome, Reception};
use crate::worker::drafts::{Draft, Drafts, Event, Store};
use crate::worker::forge::{ForgeKind, Note, Thread, ThreadKind, Topic, TopicState};
use crate::worker::git::{CommitId, Fetch, FetchLimit, MissingRef, Range, RefName};
use crate::worker::task::Task;

pub struct Followed<'a> {
    pub topic: &'a Topic,
    pub forge: ForgeKind,
    /// The owner's login.
    pub me: &'a str,
    /// When the owner was first asked for a review, if the forge no longer says.
    pub asked_at: Option<Timestamp>,
    pub fetch_limit: &'a FetchLimit,
}

/// After an error, the notes that needed git keep their outcome, and the next call tries again.
pub fn follow(task: &Task, followed: &Followed) -> Result<()> {
    let Followed { topic, me, .. } = *followed;
    let (Some(request), drafts) = (&topic.request, Drafts::read(task)?) else { return Ok(()) };
    let (sent, last) =
        (Vec::from_iter(drafts.all().filter(|it| it.is_sent_review())), drafts.reception());
    let is_over = topic.state != TopicState::Open;
    // With another head, it may have been reopened meanwhile.
    let is_final = is_over && last.is_some_and(|last| last.is_over && last.head == request.head);
    let is_own = topic.author.is(me);
    let Some(first_sent) =
        sent.iter().filter_map(|draft| sent_at(topic, me, draft)).min().filter(|_| !is_final)
    else {
        return Ok(());
    };

    let (mut commits, mut events, mut failure) =
        (Commits { task, followed, tips: None }, Vec::new(), None);
    for draft in sent.iter().filter(|draft| draft.is_finding()) {
        let known = draft.outcome.as_ref().filter(|(_, head)| *head == request.head);
        let is_addressed = match known {
            Some((outcome, _)) => Ok(*outcome == Outcome::Addressed),
            None if failure.is_some() => continue,
            None => commits.is_addressed(draft),
        };
        let outcome = match is_addressed {
            Ok(true) => Outcome::Addressed,
            Ok(false) if is_answered(topic, me, draft) => Outcome::Answered,
            Ok(false) if is_over => Outcome::Ignored,
            Ok(false) => Outcome::Pending,
            Err(cause) if commits.tips.is_none() => {
                failure = Some(cause);
                continue;
            }
            // Its commit or its file is gone, and no later try would find it.
            Err(_) => continue,
        };
        if known.is_none_or(|(known, _)| *known != outcome) {
            events.push(Event::Outcome { draft: draft.id, outcome, head: request.head.clone() });
        }
    }

    let notes = topic.threads.iter().flat_map(|thread| &thread.notes);
    let replied_at = notes
        .filter(|it| it.author == topic.author && it.created_at >= first_sent)
        .map(|it| it.created_at);
    let known = last.and_then(|last| last.responded_at);
    let has_moved =
        known.is_none() && failure.is_none() && last.is_none_or(|last| last.head != request.head);
    let first = sent.iter().min_by_key(|draft| draft.ended_at).filter(|_| has_moved);
    let pushed_at = first.and_then(|draft| commits.pushed_at(draft).ok()?);
    let pushed_at = pushed_at.map(|at| at.min(topic.updated_at).max(first_sent));
    let responded_at = known.into_iter().chain(replied_at).chain(pushed_at).min();
    let asked_at = [last.and_then(|last| last.asked_at), followed.asked_at, request.asked_at];
    let reception = Reception {
        author: topic.author.login.clone(),
        asked_at: asked_at.into_iter().flatten().min(),
        reviewed_at: first_sent,
        responded_at,
        is_own,
        head: if failure.is_none() { request.head.clone() } else { CommitId::default() },
        is_over: is_over && failure.is_none(),
    };
    events.extend((last != Some(&reception)).then_some(Event::Received(reception)));
    if !events.is_empty() {
        let mut store = Store::sync(task)?;
        events.into_iter().try_for_each(|event| store.record(event))?;
    }
    failure.map_or(Ok(()), Err)
}

/// The request's commits, fetched when they are first needed.
struct Commits<'a> {
    task: &'a Task,
    followed: &'a Followed<'a>,
    /// Its last head, and the tip of its target.
    tips: Option<[CommitId; 2]>,
}

impl Commits<'_> {
    /// None if the head is still that of `then`.
    fn since(&mut self, then: &Range) -> Result<Option<Range>> {
        let Followed { topic, forge, fetch_limit, .. } = *self.followed;
        let Some(request) =
            topic.request.as_ref().filter(|it| it.head != then.head && !it.head.is_empty())
        else {
            return Ok(None);
        };
        let repo = &self.task.repo()?;
        if self.tips.is_none() {
            let (remote, lock) = (
                self.task.remote.as_ref().context("the clone has no remote")?,
                &repo.lock_within(fetch_limit.time)?,
            );
            let fetch = Fetch { repo, remote, lock, attended: false, fetch_limit };
            let head_ref = forge.head_ref(topic.locator.number);
            // A stacked request's target goes when that is merged.
            let [last_head, target] = fetch
                .commits([&head_ref, &RefName::of_branch(&request.target_branch)])
                .or_else(|cause| {
                    let is_missing = cause.is::<MissingRef>();
                    if is_missing {
                        Ok([request.head.clone(), self.task.base.clone()])
                    } else {
                        Err(cause)
                    }
                })?;
            // After the end, Gitea's head goes on with the branch, while the request's ref stays.
            let head =
                if topic.state == TopicState::Open { request.head.clone() } else { last_head };
            fetch.ensure(&head)?;
            self.tips = Some([head, target]);
        }
        self.tips.as_ref().map(|tips| addressed::final_range(repo, topic, tips, then)).transpose()
    }

    fn is_addressed(&mut self, draft: &Draft) -> Result<bool> {
        let Some((place, then)) = draft.sent_place().zip(draft.sent_range()) else {
            return Ok(false);
        };
        let Some(now) = self.since(&then)? else { return Ok(false) };
        addressed::is_addressed(&self.task.repo()?, &then, &now, &place)
    }

    /// If the request makes other changes than when `draft` was sent: the time of its first new
    /// commit.
    fn pushed_at(&mut self, draft: &Draft) -> Result<Option<Timestamp>> {
        let (repo, Some(then)) = (self.task.repo()?, draft.sent_range()) else { return Ok(None) };
        let Some(now) = self.since(&then)? else { return Ok(None) };
        if now.has_same_effect(&repo, &then)? {
            return Ok(None);
        }
        let log = [
            "log",
            "--no-show-signature",
            "--format=%ct",
            &now.head,
            "--not",
            &then.head,
            &now.merge_base,
            "--",
        ];
        let times = repo.git().args(log).text()?;
        Ok(times.lines().filter_map(|time| Timestamp::from_second(time.parse().ok()?).ok()).min())
    }
}

/// The note on the forge, and its thread.
fn posted<'a>(topic: &'a Topic, me: &str, draft: &Draft) -> Option<(&'a Thread, &'a Note)> {
    let mut notes =
        topic.threads.iter().flat_map(|thread| thread.notes.iter().map(move |note| (thread, note)));
    notes.find(|(_, note)| note.author.is(me) && draft.is_posted_as(note))
}

/// By the forge's clock, if the note is still there.
fn sent_at(topic: &Topic, me: &str, draft: &Draft) -> Option<Timestamp> {
    posted(topic, me, draft).map(|(_, note)| note.created_at).or(draft.ended_at)
}

/// Anyone's reply in its thread counts. A note on no line is also answered by the author's next
/// comment, since not every forge gives it a thread.
fn is_answered(topic: &Topic, me: &str, draft: &Draft) -> bool {
    let Some((thread, note)) = posted(topic, me, draft) else { return false };
    let is_others =
        |it: &&Note| !it.author.is(me) && (!it.author.is_bot || it.author == topic.author);
    let mut replies = thread.notes.iter().skip_while(|it| it.id != note.id).filter(is_others);
    let general = topic.threads.iter().filter(|it| it.anchor.is_none() && thread.anchor.is_none());
    // Another discussion's later notes are about something else.
    let comments = general.flat_map(|it| {
        it.notes.iter().take(if it.kind == ThreadKind::Discussion { 1 } else { usize::MAX })
    });
    replies.next().is_some()
        || comments
            .filter(is_others)
            .any(|it| it.author == topic.author && it.created_at >= note.created_at)
}

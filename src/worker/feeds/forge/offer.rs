//! The drafts that agw writes by rule on the owner's own requests: asking for another review, and
//! merging. No model is called, and only a confirmation sends them.

use anyhow::Result;
use jiff::Timestamp;

use super::examine::Examiner;
use super::{Assignment, ForgeFeed, Settings};
use crate::common::text;
use crate::worker::drafts::{Author, Draft, End, Kind, Store, compose};
use crate::worker::forge::ForgeApi;
use crate::worker::git::FetchLimit;
use crate::worker::queue::{self, Facts, Item, Need, State, clock};
use crate::worker::task::{Task, TaskName};
use crate::worker::workflow::Driver;

/// Why [`take_back_merge`] has retired a draft.
const NOT_READY: &str = "the merge request is no longer ready to merge";

/// The kind and text of the draft that is due. The text is the same for as long as the occasion is.
///
/// With `has_answers`, a push or a reply waits, so that a review can be asked for right after it.
fn due(facts: &Facts, has_answers: bool) -> Option<(Kind, String)> {
    let topic = facts.topic.as_ref().filter(|topic| topic.is_own && facts.need != Need::Closed)?;
    if facts.need == Need::Merge {
        return Some((Kind::Merge, compose(Kind::Merge, &[("head", &topic.head)], "")));
    }
    let reviewers = topic.unapproved_reviews.as_ref().filter(|it| it.is_answered || has_answers)?;
    let when = reviewers.at.strftime("%-d %b at %H:%M:%S UTC");
    let why = format!(
        "{} reviewed this on {when}, without approving.",
        text::list(reviewers.logins.clone(), "and")
    );
    let fields = [("reviewers", &*reviewers.logins.join(", "))];
    Some((Kind::RequestReview, compose(Kind::RequestReview, &fields, &why)))
}

/// Each occasion gets one draft: one that the owner has rejected or deleted does not come back.
pub fn write_drafts(settings: &Settings, task: &Task, facts: &Facts) -> Result<()> {
    if due(facts, true).is_none() {
        return Ok(());
    }
    let mut store = Store::sync(task)?;
    let pending = store.pending();
    let has_answers = pending.iter().any(|it| matches!(it.kind(), Some(Kind::Push | Kind::Reply)));
    let Some((kind, text)) = due(facts, has_answers) else { return Ok(()) };
    let stands =
        |it: &&Draft| !matches!(&it.end, Some(End::Retired { reason }) if reason == NOT_READY);
    let was_offered = store
        .all()
        .filter(stands)
        .flat_map(|it| it.earlier.iter().chain([&it.current]))
        .any(|it| it.text == text);
    let is_anothers = |it: &Draft| it.kind() == Some(kind) && it.current.by != Author::Agw;
    if !was_offered && !pending.iter().any(is_anothers) {
        let draft = store.write(&kind.to_string(), &text)?;
        drop(store);
        settings.notify(task, &[draft]);
    }
    Ok(())
}

/// The offer to merge lasts only as long as its occasion, and is made again when that returns.
/// A merge that somebody else wrote or edited stays, as does one whose send may have gone through.
pub fn take_back_merge(store: &mut Store, facts: &Facts) -> Result<()> {
    let is_own = facts.topic.as_ref().is_some_and(|topic| topic.is_own);
    if !is_own || matches!(facts.need, Need::Merge | Need::Closed) {
        return Ok(());
    }
    let is_offer = |it: &Draft| {
        it.kind() == Some(Kind::Merge) && it.current.by == Author::Agw && it.attempts.is_empty()
    };
    let mut offers = store.pending().into_iter().filter(is_offer);
    offers.try_for_each(|offer| store.close(offer.id, End::Retired { reason: NOT_READY.into() }))
}

/// A draft needs a task, which a request that no agent has worked on lacks.
pub fn set_up_tasks(feed: &ForgeFeed, state: &State) {
    let (settings, name) = (&*feed.settings, feed.config.name());
    let is_active = |at| clock::age(at, Timestamp::now()) <= settings.queue.config.idle_after;
    let lacks_task = |item: &&Item| {
        let task =
            item.facts.task.parse::<TaskName>().map(|name| Task::find(&settings.dirs, &name));
        item.snooze.is_none()
            && item.facts.active_at.is_some_and(is_active)
            && item.topic().is_some_and(|topic| topic.clone.is_some())
            && due(&item.facts, false).is_some()
            && matches!(task, Ok(Ok(None)))
    };
    if !queue::is_paused(&settings.dirs) {
        // If this fails, the row still says what is next, and the next poll tries again.
        state.items_of(&name).filter(lacks_task).for_each(|item| drop(set_up(feed, item)));
    }
}

fn set_up(feed: &ForgeFeed, item: &Item) -> Result<()> {
    let (settings, Some(known)) = (&*feed.settings, item.topic()) else { return Ok(()) };
    let examiner =
        Examiner::new(settings, ForgeApi::connect(&feed.config)?, None, Timestamp::now());
    let (topic, facts) = examiner.examine(&known.locator, &known.listed, Some(item))?;
    let Some(remote) = examiner.local.remote_for(&facts) else { return Ok(()) };
    let mut spec = Assignment::new(examiner.api, topic, facts, remote)?.spec;
    spec.fetch_limit = FetchLimit::at_most(feed.config.timeout);
    Driver::set_up(settings, &spec, Driver::lock(settings, &spec)?).map(drop)
}

//! One poll of one forge: list everything, and fetch only what may have changed.

use crate::worker::drafts::{Draft, Drafts};
use crate::worker::task::Task;
use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;

use super::ForgeFeed;
use super::examine::Examiner;
use crate::common::parallel;
use crate::worker::feeds;
use crate::worker::forge::{Entry, ForgeApi, Locator, Role};
use crate::worker::http::ApiError;
use crate::worker::queue::clock::is_within;
use crate::worker::queue::{
    Facts, Item, Listed, Need, Progress, Reading, State, TopicFacts, Trouble, TroubleKind, digest,
};

/// Not every change shows in a list, so each poll also fetches a few of the items older than this.
const SWEEP_AFTER: Duration = Duration::from_mins(30);
const SWEEP_AT_LEAST: usize = 5;
/// However long the queue is, this many polls sweep all of it.
const SWEEP_POLLS: usize = 40;
/// A check that is pending for longer than this is left to the sweep.
const LONGEST_PIPELINE: Duration = Duration::from_hours(6);

/// A topic to fetch, and its item if it has one.
type Due<'a> = (Locator, Listed, Option<&'a Item>);

pub fn poll(feed: &ForgeFeed, state: &State, now: Timestamp, progress: Progress) -> Reading {
    let api = match ForgeApi::connect(&feed.config) {
        Ok(api) => api,
        Err(error) => return Reading::failed(trouble(feed, &error)),
    };
    let since = now.checked_sub(feed.settings.queue.config.idle_after).unwrap_or_default();
    let listing = api.list(since.max(Timestamp::UNIX_EPOCH));
    // One list that is too long to come in time says nothing about the others.
    let is_slow =
        |error: &ApiError| listing.has_answer && matches!(error, ApiError::NoAnswer { .. });
    if let Some(error) = listing.problems.iter().find(|it| it.stops_the_forge() && !is_slow(it)) {
        return Reading::failed(trouble(feed, error));
    }
    let is_whole = listing.problems.is_empty();
    let was_reached = listing.has_answer || !listing.entries.is_empty();
    let mut reading = Reading { was_reached, ..Reading::default() };
    let mut problems: Vec<_> = listing.problems.into_iter().map(|it| (None, it)).collect();
    let name = feed.config.name();
    let known: Vec<&Item> = state.items_of(&name).collect();
    let examiner = Examiner::new(&feed.settings, api, None, now);
    let (mut fresh, mut timeouts) = (BTreeMap::new(), 0);
    let due =
        if was_reached { due(feed, listing.entries, &known, is_whole, now) } else { Vec::new() };
    let api = &examiner.api;
    // A batch is fetched only when the loop gets to it, so a forge that refuses is left alone.
    let fetched = due.chunks(parallel::AT_ONCE).enumerate().flat_map(|(batch, topics)| {
        progress(batch * parallel::AT_ONCE, due.len());
        parallel::map(topics, |(locator, ..)| api.fetch_with_assignment(locator))
    });
    for ((locator, listed, known), topic) in due.iter().cloned().zip(fetched) {
        let facts = match (topic, known) {
            (Ok(topic), _) => {
                let (topic, facts) = examiner.judge(topic, &locator, &listed, known);
                examiner.follow_notes(&topic, &facts);
                facts
            }
            (Err(ApiError::NotFound), Some(item)) if listed.is_absent => {
                not_found(&item.facts, listed, now)
            }
            (Err(error), _) => {
                // One huge request that times out must not hide all those after it.
                let is_timeout = matches!(error, ApiError::NoAnswer { .. });
                timeouts += usize::from(is_timeout);
                if error.stops_the_forge() && !(is_timeout && timeouts == 1) {
                    reading.trouble = Some(trouble(feed, &error));
                    break;
                }
                problems.push((Some(locator), error));
                continue;
            }
        };
        fresh.insert(facts.key.clone(), facts);
    }
    for item in known {
        let mut facts = fresh.remove(&item.facts.key).unwrap_or_else(|| item.facts.clone());
        examiner.local.assign(&mut facts, None);
        let is_absent = facts.topic.as_ref().is_some_and(|topic| topic.listed.is_absent);
        let is_over = match facts.need {
            Need::Closed => is_absent || !is_whole,
            need => is_absent && need == Need::Wait,
        };
        // An item with a task keeps its row until the task is cleaned up.
        if is_over && !examiner.local.has_task(&facts.task) {
            reading.gone.push(facts.key);
        } else if facts != item.facts {
            reading.items.push(facts);
        }
    }
    reading.items.extend(fresh.into_values());
    if let (None, [(topic, error), others @ ..]) = (&reading.trouble, &problems[..]) {
        let cause = match (topic, others.len()) {
            (Some(topic), 0) => format!("cannot read {topic}: {error}"),
            (Some(topic), more) => format!("cannot read {topic} and {more} more: {error}"),
            (None, _) => format!("some items may be missing: {error}"),
        };
        let partial = Trouble { kind: TroubleKind::Partial, cause, remedy: None, retry_at: None };
        reading.trouble = Some(if was_reached { partial } else { trouble(feed, error) });
    }
    reading
}

/// What is new or has changed, then the sweep's share of the rest.
fn due<'a>(
    feed: &ForgeFeed,
    entries: Vec<Entry>,
    known: &[&'a Item],
    is_whole: bool,
    now: Timestamp,
) -> Vec<Due<'a>> {
    let (mut lists, bot_wait) = (by_topic(entries), feed.settings.queue.config.bot_wait);
    let (mut due, mut old) = (Vec::new(), Vec::new());
    for item in known {
        let Some(topic) = item.topic() else { continue };
        // After a project is renamed, the lists know an item by another key than its own.
        let key = topic.locator.key();
        let mut listed = match lists.remove(&key).or_else(|| lists.remove(&item.facts.key)) {
            Some((_, listed)) => listed,
            None if is_whole || topic.listed.is_absent || item.facts.need == Need::Closed => {
                Listed { is_absent: true, ..Listed::default() }
            }
            // It may be on the list that failed, or be merged. Only asking for it tells which.
            None => {
                due.push((topic.locator.clone(), topic.listed.clone(), Some(*item)));
                continue;
            }
        };
        // The list that has it as awaited may be the one that failed.
        listed.is_awaited |= !is_whole && topic.listed.is_awaited;
        listed.mentions.extend(topic.listed.mentions.iter().cloned());
        let has_changed = listed != topic.listed || (listed.stamp.is_none() && !listed.is_absent);
        // A run may wait for a pipeline or a bot to end, which no list shows.
        let is_waiting = topic.failing_since.is_some_and(|at| is_within(at, LONGEST_PIPELINE, now))
            || item.facts.busy_bot.iter().any(|bot| is_within(bot.since, bot_wait, now));
        let is_reviewed = listed.is_absent && is_reviewed_since(feed, item, topic.fetched_at);
        let next = (topic.locator.clone(), listed, Some(*item));
        if has_changed || is_waiting || is_reviewed {
            due.push(next);
        } else if !is_within(topic.fetched_at, SWEEP_AFTER, now) {
            old.push((topic.fetched_at, next));
        }
    }
    due.extend(lists.into_values().map(|(locator, listed)| (locator, listed, None)));
    // A time in the future came from a wrong clock, and counts as the oldest.
    old.sort_by_key(|(fetched_at, _)| (*fetched_at <= now, *fetched_at));
    let share = SWEEP_AT_LEAST.max(known.len() / SWEEP_POLLS);
    due.extend(old.into_iter().take(share).map(|(_, next)| next));
    due
}

/// A request that is reviewed and then merged between two polls is on no list either time.
fn is_reviewed_since(feed: &ForgeFeed, item: &Item, fetched_at: Timestamp) -> bool {
    let name = item.facts.task.parse().ok().filter(|_| item.facts.need != Need::Closed);
    let task = name.and_then(|name| Task::find(&feed.settings.dirs, &name).ok()?);
    let is_new = |draft: &Draft| draft.is_sent_review() && draft.ended_at > Some(fetched_at);
    task.is_some_and(|task| Drafts::read(&task).is_ok_and(|drafts| drafts.all().any(is_new)))
}

/// For an error that keeps the whole forge from being read.
pub fn trouble(feed: &ForgeFeed, error: &ApiError) -> Trouble {
    let remedy = match error {
        ApiError::NoToken(_) | ApiError::Unauthorized => feed.config.token_remedy(),
        ApiError::Status { code: 403, .. } => {
            feed.config.token_remedy() + ", with permission to read the API"
        }
        ApiError::Untrusted(_) => {
            "add the forge's certificate to the system's, or check HTTPS_PROXY".into()
        }
        _ => "check this forge's kind and url in config.toml".into(),
    };
    feeds::trouble(Some(error), error.to_string(), Some(remedy))
}

fn by_topic(entries: Vec<Entry>) -> BTreeMap<String, (Locator, Listed)> {
    let mut lists = BTreeMap::new();
    for Entry { locator, role, stamp } in entries {
        let blank = Listed { stamp: Some(String::new()), ..Listed::default() };
        let (_, listed) = lists.entry(locator.key()).or_insert((locator, blank));
        listed.stamp =
            listed.stamp.take().zip(stamp).map(|(so_far, more)| digest(&(so_far + &more)));
        listed.is_awaited |= role == Role::Awaited;
        if let Role::Mentioned(Some(note)) = role {
            listed.mentions.insert(note);
        }
    }
    lists
}

/// A deleted topic looks the same as a hidden one, so this never counts as closed.
fn not_found(before: &Facts, listed: Listed, now: Timestamp) -> Facts {
    Facts {
        need: Need::Wait,
        action: "Not found on the forge".into(),
        hint: Some(format!("if it was deleted, `agw-run clean {}`", before.task)),
        work: None,
        fingerprint: Default::default(),
        hold: None,
        closed_at: None,
        topic: before.topic.clone().map(|topic| TopicFacts { listed, fetched_at: now, ..topic }),
        ..before.clone()
    }
}

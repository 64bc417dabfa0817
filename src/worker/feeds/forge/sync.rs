//! One poll of one forge: list everything, and fetch only what may have changed.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;

use super::examine::Examiner;
use super::places::Places;
use crate::worker::feeds::Settings;
use crate::worker::forge::{Entry, ForgeApi, ForgeConfig, Locator, Role};
use crate::worker::http::{ApiError, LONGEST_WAIT};
use crate::worker::queue::clock::{is_within, lasts};
use crate::worker::queue::{
    Facts, Item, Listed, Need, Reading, State, TopicFacts, Trouble, TroubleKind, digest,
};

/// Not every change shows in a list, so each poll also fetches a few of the items older than this.
const SWEEP_AFTER: Duration = Duration::from_mins(30);
const SWEEP_AT_LEAST: usize = 5;
/// However long the queue, this many polls go round it.
const SWEEP_POLLS: usize = 40;
/// A check that is pending for longer than this is left to the sweep.
const LONGEST_PIPELINE: Duration = Duration::from_hours(6);

/// A topic to fetch.
struct Due<'a> {
    locator: Locator,
    listed: Listed,
    known: Option<&'a Item>,
}

pub fn read(settings: &Settings, forge: &ForgeConfig, state: &State, now: Timestamp) -> Reading {
    let mut reading = Reading::default();
    let longest = LONGEST_WAIT.unsigned_abs() + Duration::from_mins(1);
    let earlier = state.feeds.get(&forge.name()).and_then(|feed| feed.trouble.clone());
    reading.trouble = earlier.filter(|it| it.retry_at.is_some_and(|at| lasts(at, longest, now)));
    if reading.trouble.is_none() {
        let problems = match ForgeApi::connect(forge) {
            Ok(api) => read_into(&mut reading, settings, &api, state, now),
            Err(error) => vec![(None, error)],
        };
        reading.trouble = trouble(forge, &problems, reading.was_reached);
    }
    reading
}

/// What went wrong, and with which topic.
type Problem = (Option<Locator>, ApiError);

fn read_into(
    reading: &mut Reading,
    settings: &Settings,
    api: &ForgeApi,
    state: &State,
    now: Timestamp,
) -> Vec<Problem> {
    let since = now.checked_sub(settings.queue.config.idle_after).unwrap_or(Timestamp::MIN);
    let listing = api.list(since.max(Timestamp::UNIX_EPOCH));
    let is_whole = listing.problems.is_empty();
    let mut problems: Vec<Problem> = listing.problems.into_iter().map(|it| (None, it)).collect();
    if problems.iter().any(|(_, error)| error.stops_the_forge()) {
        return problems;
    }
    reading.was_reached = is_whole || !listing.entries.is_empty();
    let known = state.items_of(&api.config.name());
    let places = Places::survey(settings, &api.config, None);
    let examiner = Examiner::new(settings, api, &places, now);
    let mut fresh: BTreeMap<String, Facts> = BTreeMap::new();
    let mut unanswered = 0;
    for Due { locator, listed, known } in due(settings, listing.entries, &known, is_whole, now) {
        let error = match (examiner.examine(&locator, &listed, known), known) {
            (Ok((_, facts)), _) => {
                fresh.insert(facts.key.clone(), facts);
                continue;
            }
            (Err(ApiError::NotFound), Some(item)) if listed.is_absent => {
                fresh.insert(item.facts.key.clone(), vanished(&item.facts, listed, now));
                continue;
            }
            (Err(error), _) => error,
        };
        // One huge request that times out must not hide all those after it.
        let is_silence = matches!(error, ApiError::NoAnswer { .. });
        unanswered += usize::from(is_silence);
        if error.stops_the_forge() && !(is_silence && unanswered == 1) {
            problems.push((None, error));
            break;
        }
        problems.push((Some(locator), error));
    }
    for (key, item) in &known {
        let mut facts = fresh.remove(*key).unwrap_or_else(|| item.facts.clone());
        places.place(&mut facts, None);
        if is_over(&facts, &places) {
            reading.gone.push(facts.key);
        } else if facts != item.facts {
            reading.items.push(facts);
        }
    }
    reading.items.extend(fresh.into_values());
    problems
}

/// What is new or has changed, then the sweep's share of the rest.
fn due<'a>(
    settings: &Settings,
    entries: Vec<Entry>,
    known: &BTreeMap<&str, &'a Item>,
    is_whole: bool,
    now: Timestamp,
) -> Vec<Due<'a>> {
    let mut lists = by_topic(entries);
    let (mut due, mut old) = (Vec::new(), Vec::new());
    for item in known.values() {
        let Some(topic) = &item.facts.topic else { continue };
        // After a project is renamed, the lists know an item by another key than its own.
        let found = lists.remove(&topic.locator.key()).or_else(|| lists.remove(&item.facts.key));
        let mut listed = match found {
            Some((_, listed)) if is_whole => listed,
            // The list that has it as awaited may be the one that failed.
            Some((_, listed)) => {
                Listed { is_awaited: listed.is_awaited || topic.listed.is_awaited, ..listed }
            }
            None if is_whole => Listed { is_absent: true, ..Listed::default() },
            None => continue,
        };
        listed.mentions.extend(topic.listed.mentions.iter().cloned());
        let has_changed = listed != topic.listed || (listed.stamp.is_none() && !listed.is_absent);
        let next = Due { locator: topic.locator.clone(), listed, known: Some(item) };
        if has_changed || is_unsettled(settings, &item.facts, topic, now) {
            due.push(next);
        } else if !is_within(topic.fetched_at, SWEEP_AFTER, now) {
            old.push((topic.fetched_at <= now, topic.fetched_at, next));
        }
    }
    due.extend(lists.into_values().map(|(locator, listed)| Due { locator, listed, known: None }));
    old.sort_by_key(|(is_past, fetched_at, _)| (*is_past, *fetched_at));
    let share = SWEEP_AT_LEAST.max(known.len() / SWEEP_POLLS);
    due.extend(old.into_iter().take(share).map(|(_, _, next)| next));
    due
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

/// A run waits on something whose end no list shows.
fn is_unsettled(settings: &Settings, facts: &Facts, topic: &TopicFacts, now: Timestamp) -> bool {
    let bot = facts.busy_bot.as_ref();
    topic.failing_since.is_some_and(|at| is_within(at, LONGEST_PIPELINE, now))
        || bot.is_some_and(|bot| is_within(bot.since, settings.queue.config.bot_wait, now))
}

/// Deleted and hidden look alike, so this is never taken for closed.
fn vanished(before: &Facts, listed: Listed, now: Timestamp) -> Facts {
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

/// An item with a task keeps its row until the task is cleaned up.
fn is_over(facts: &Facts, places: &Places) -> bool {
    facts.topic.as_ref().is_some_and(|topic| topic.listed.is_absent)
        && matches!(facts.need, Need::Wait | Need::Closed)
        && !places.has_task(&facts.task)
}

pub fn trouble(forge: &ForgeConfig, problems: &[Problem], was_reached: bool) -> Option<Trouble> {
    let worst = problems.iter().find(|(topic, error)| topic.is_none() && error.stops_the_forge());
    let (topic, error) = worst.or(problems.first())?;
    let (kind, remedy) = match error {
        _ if worst.is_none() && was_reached => (TroubleKind::Partial, None),
        ApiError::NoToken(_) | ApiError::Unauthorized => {
            (TroubleKind::Lasting, Some(forge.token_remedy()))
        }
        ApiError::Status { code: 403, .. } => (
            TroubleKind::Lasting,
            Some(format!("{}, with leave to read the API", forge.token_remedy())),
        ),
        ApiError::Untrusted(_) => (
            TroubleKind::Lasting,
            Some("add the forge's certificate to the system's, or check HTTPS_PROXY".into()),
        ),
        ApiError::RateLimited { .. }
        | ApiError::Offline(_)
        | ApiError::NoAnswer { .. }
        | ApiError::Status { code: 500.., .. } => (TroubleKind::Passing, None),
        _ => (TroubleKind::Lasting, Some("check this forge's kind and url in config.toml".into())),
    };
    let cause = match (kind, topic, problems.len() - 1) {
        (TroubleKind::Partial, Some(topic), 0) => format!("cannot read {topic}: {error}"),
        (TroubleKind::Partial, Some(topic), more) => {
            format!("cannot read {topic} and {more} more: {error}")
        }
        (TroubleKind::Partial, None, _) => format!("some items may be missing: {error}"),
        _ => error.to_string(),
    };
    let retry_at = if let ApiError::RateLimited { until } = error { Some(*until) } else { None };
    Some(Trouble { kind, cause, remedy, retry_at })
}

//! Brings the state up to date with the run ledger. A poll reads only what was added to the ledger
//! since the last one.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use jiff::{Timestamp, ZonedDateTime};
use serde::{Deserialize, Serialize};

use super::attempts::CAPS_LOOK_BACK;
use super::clock::is_within;
use super::{Facts, Fingerprint, History, Item, LastRun, Settings, Spending, Start, State};
use crate::worker::harness::Ending;
use crate::worker::run::ledger::{self, Entry};

/// How far this machine's clock and a forge's may differ.
const CLOCK_SKEW: Duration = Duration::from_hours(48);

/// What the ledger keeps with a run. From these a lost state file is rebuilt.
#[derive(Serialize, Deserialize)]
struct Receipt {
    key: String,
    causes: Fingerprint,
}

impl Receipt {
    /// None unless the run is done.
    fn of(entry: &Entry) -> Option<Self> {
        let stored = entry.fingerprint.as_deref().filter(|_| entry.ending == Some(Ending::Done));
        serde_json::from_str(stored?).ok()
    }
}

/// For `RunRequest::fingerprint`.
pub fn receipt(facts: &Facts) -> Option<String> {
    let receipt = Receipt { key: facts.key.clone(), causes: facts.fingerprint.clone() };
    serde_json::to_string(&receipt).ok()
}

/// The stored state, brought up to date with the ledger. Writes nothing.
pub fn recall(settings: &Settings) -> Result<State> {
    let mut state = State::load(&settings.dirs)?;
    catch_up(settings, &mut state)?;
    Ok(state)
}

/// In USD, rounded up to a cent.
pub fn budget_left_today(settings: &Settings) -> Result<f64> {
    let left =
        settings.config.daily_budget_usd - recall(settings)?.spent_today(&ZonedDateTime::now());
    Ok((left.max(0.0) * 100.0).ceil() / 100.0)
}

/// Takes in the runs that the state has not heard of: the owner's own, and those that a crash or
/// a damaged file made it forget.
pub fn catch_up(settings: &Settings, state: &mut State) -> Result<()> {
    let (now, end) = (Timestamp::now(), ledger::end(&settings.dirs));
    let is_recent = |at: Timestamp| is_within(at, CAPS_LOOK_BACK, now);
    // Without a position, or if a file has been cut or removed, it starts over.
    let position = state.ledger.take().filter(|position| position.is_within(&end));
    let is_afresh = position.is_none();
    let mut position = position.unwrap_or_else(|| end.without_months_from(now - CAPS_LOOK_BACK));
    if is_afresh {
        state.spending.clear();
        state.items.values_mut().for_each(|item| item.history.has_read_ledger = false);
    }
    let (needs_starts, mut starts) = (!state.has_read_ledger, BTreeMap::new());
    ledger::read(&settings.dirs, &mut position, &end, |entry| {
        if is_recent(entry.started) {
            state.spending.extend(entry.cost.map(|usd| Spending { at: entry.started, usd }));
            let start = Start { at: entry.started, task: entry.task.to_string(), work: entry.kind };
            starts.extend((needs_starts && entry.is_background).then(|| (entry.id.clone(), start)));
        }
        if let Some(Receipt { key, causes }) = Receipt::of(&entry)
            && let Some(item) = state.items.get_mut(&key).filter(|it| it.history.has_read_ledger)
        {
            take_in(&mut item.history, &entry, &causes);
        }
    })?;
    state.spending.retain(|spent| is_recent(spent.at));
    if !std::mem::replace(&mut state.has_read_ledger, true) {
        state.starts = starts.into_values().collect();
    }
    recall_new_items(settings, state, &position, now)?;
    state.ledger = Some(position);
    Ok(())
}

/// An item that is new to the state may have had runs, but none before it was created.
fn recall_new_items(
    settings: &Settings,
    state: &mut State,
    end: &ledger::Position,
    now: Timestamp,
) -> Result<()> {
    let is_new = |item: &Item| !item.history.has_read_ledger;
    let topics = state.items.values().filter(|item| is_new(item) && item.facts.topic.is_some());
    if let Some(oldest) = topics.map(|item| item.facts.order).min() {
        let oldest = Timestamp::from_second(oldest.max(0)).unwrap_or_default().min(now);
        let mut counts: BTreeMap<String, usize> = BTreeMap::new();
        ledger::read(
            &settings.dirs,
            &mut end.without_months_from(oldest - CLOCK_SKEW),
            end,
            |entry| {
                let Some(Receipt { key, causes }) = Receipt::of(&entry) else { return };
                let Some(item) = state.items.get_mut(&key).filter(|item| is_new(item)) else {
                    return;
                };
                let count = counts.entry(key).or_default();
                *count += 1;
                if *count > item.history.runs_seen {
                    take_in(&mut item.history, &entry, &causes);
                }
            },
        )?;
    }
    state.items.values_mut().for_each(|item| item.history.has_read_ledger = true);
    Ok(())
}

fn take_in(history: &mut History, entry: &Entry, causes: &Fingerprint) {
    let commit = history.last_run.take().and_then(|run| run.commit);
    let ended_at = entry.ended.unwrap_or(entry.started);
    history.mark_handled(causes);
    history.last_run = Some(LastRun { work: entry.kind, ended_at, commit });
    (history.runs_seen, history.failures) = (history.runs_seen + 1, None);
}

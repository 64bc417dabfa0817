//! Replays the run ledger into the state, from where the last poll left off.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use jiff::{Timestamp, ZonedDateTime};
use serde::{Deserialize, Serialize};

use super::attempts::CAPS_LOOK_BACK;
use super::clock::is_within;
use super::{Facts, Fingerprint, Item, Settings, Spending, Start, State};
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

impl Facts {
    /// For `RunRequest::fingerprint`.
    pub fn into_receipt(self) -> Option<String> {
        serde_json::to_string(&Receipt { key: self.key, causes: self.fingerprint }).ok()
    }
}

impl Settings {
    /// In USD, rounded up to a cent.
    pub fn budget_left_today(&self) -> Result<f64> {
        let spent = State::current(self)?.spent_today(&ZonedDateTime::now());
        Ok(((self.config.daily_budget_usd - spent).max(0.0) * 100.0).ceil() / 100.0)
    }
}

impl State {
    /// The stored state, brought up to date with the ledger. Writes nothing.
    pub fn current(settings: &Settings) -> Result<Self> {
        let mut state = Self::load(&settings.dirs)?;
        state.catch_up(settings)?;
        Ok(state)
    }

    /// Adds the runs that the state lacks: the owner's own, and those lost to a crash or damage.
    pub fn catch_up(&mut self, Settings { dirs, .. }: &Settings) -> Result<()> {
        let (now, end) = (Timestamp::now(), ledger::end(dirs));
        let is_recent = |at| is_within(at, CAPS_LOOK_BACK, now);
        // Without a position, or if a file has been cut or removed, it starts over.
        let mut position =
            self.ledger.take().filter(|it| it.is_within(&end)).unwrap_or_else(|| {
                self.spending.clear();
                self.items.values_mut().for_each(|item| item.history.has_read_ledger = false);
                end.without_months_from(now - CAPS_LOOK_BACK)
            });
        let mut starts = BTreeMap::new();
        ledger::read(dirs, &mut position, &end, |entry| {
            let at = entry.started;
            if is_recent(at) {
                self.spending.extend(entry.cost.map(|usd| Spending { at, usd }));
                let start = Start { at, task: entry.task.to_string(), work: entry.kind };
                starts.extend(entry.is_background.then(|| (entry.id.clone(), start)));
            }
            if let Some(Receipt { key, causes }) = Receipt::of(&entry)
                && let Some(item) = self.items.get_mut(&key).filter(|item| !is_new(item))
            {
                replay(item, &entry, &causes);
            }
        })?;
        self.spending.retain(|spent| is_recent(spent.at));
        if !self.has_read_ledger {
            (self.starts, self.has_read_ledger) = (starts.into_values().collect(), true);
        }

        // An item that is new to the state may have had runs, but none before it was created.
        let topics = self.items.values().filter(|item| is_new(item) && item.topic().is_some());
        if let Some(oldest) = topics.map(|item| item.facts.order).min() {
            let oldest = Timestamp::from_second(oldest.max(0)).unwrap_or_default().min(now);
            let mut start = position.without_months_from(oldest - CLOCK_SKEW);
            let mut counts: BTreeMap<String, usize> = BTreeMap::new();
            ledger::read(dirs, &mut start, &position, |entry| {
                let Some(Receipt { key, causes }) = Receipt::of(&entry) else { return };
                let Some(item) = self.items.get_mut(&key).filter(|it| is_new(it)) else { return };
                let count = counts.entry(key).or_default();
                *count += 1;
                if *count > item.history.runs_seen {
                    replay(item, &entry, &causes);
                }
            })?;
        }
        self.items.values_mut().for_each(|item| item.history.has_read_ledger = true);
        self.ledger = Some(position);
        Ok(())
    }
}

fn is_new(item: &Item) -> bool {
    !item.history.has_read_ledger
}

fn replay(item: &mut Item, entry: &Entry, causes: &Fingerprint) {
    item.history.record_run(entry.kind, causes, None, entry.ended.unwrap_or(entry.started));
    item.history.runs_seen += 1;
}

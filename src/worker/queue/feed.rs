//! What the scheduler needs from a source of work: a forge, or a ticket project.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use jiff::Timestamp;

use super::{Facts, Fingerprint, Item, State, Trouble, digest};
use crate::common::dirs::Dirs;
use crate::worker::App;

pub trait Feed: Send + Sync {
    /// Stable, and fit to show. Stored state knows the feed by it.
    fn name(&self) -> String;

    /// Reads only, and calls no model.
    fn read(&self, app: &App, state: &State, now: Timestamp) -> Reading;

    /// Does an item's run, on a thread of its own, until that ends or `stop` is set.
    fn work(&self, app: &App, item: &Item, stop: &Arc<AtomicBool>) -> anyhow::Result<Ending>;

    /// Finds out which drafts can no longer be sent, after a reading.
    fn check_drafts(&self, _app: &App, _state: &State) {}

    /// Clears away what is finished, after a reading. Returns a line about each thing.
    fn tidy(&self, _app: &App, _state: &State) -> Vec<anyhow::Result<String>> {
        Vec::new()
    }

    fn manner(&self) -> Manner {
        Manner::default()
    }
}

/// Where a feed differs from `[queue]`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Manner {
    pub interval: Option<Duration>,
    /// A limit on its runs in one process, below the overall one.
    pub parallel: Option<usize>,
    /// Its runs go on after the first signal, and stop at the second.
    pub finishes_runs: bool,
    /// It keeps two processes off one item by itself, so several may start its runs.
    pub is_shared: bool,
}

#[derive(Debug, Default)]
pub struct Reading {
    /// Items that are new or have changed. One that is left out stays as it was.
    pub items: Vec<Facts>,
    /// The keys of items that need no row any more.
    pub gone: Vec<String>,
    pub trouble: Option<Trouble>,
    /// False if not even its lists could be read.
    pub was_reached: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Ending {
    /// With the fingerprint that the run started with, and the commit that it made.
    Done {
        fingerprint: Fingerprint,
        commit: Option<String>,
    },
    /// A closer look found nothing to do, and no agent ran. With what it saw, if anything.
    Needless(Option<Box<Facts>>),
    /// It could not start, by no fault of the item's. It is tried again after the next poll.
    Postponed(String),
    Failed(String),
    /// It failed before any agent ran. That uses up a try, and none of the caps.
    NotStarted(String),
    /// An agent ran and was cut short, by no fault of the item's. That uses up no try.
    Interrupted(String),
    /// By the owner, or by the scheduler.
    Stopped,
    /// The agent is out of quota or logged out.
    AgentUnavailable {
        cause: String,
        remedy: String,
        until: Option<Timestamp>,
    },
}

impl Ending {
    pub fn out_of_daily_budget() -> Self {
        Self::Interrupted("the daily budget ran out".into())
    }
}

/// Held by a process that polls the feed.
pub(super) fn lock_file(dirs: &Dirs, feed: &str) -> PathBuf {
    dirs.state.join(format!("feeds/{}.lock", digest(feed)))
}

impl State {
    /// For trouble that a run has met. It stands until the feed is read again.
    pub fn note_trouble(dirs: &Dirs, feed: &str, trouble: Trouble) -> anyhow::Result<()> {
        Self::update(dirs, |state| {
            state.feeds.entry(feed.to_owned()).or_default().trouble = Some(trouble);
            Ok(())
        })
    }

    pub fn items_of<'a>(&'a self, feed: &str) -> BTreeMap<&'a str, &'a Item> {
        let own = self.items.iter().filter(|(_, item)| item.feed == feed);
        own.map(|(key, item)| (key.as_str(), item)).collect()
    }

    pub fn take_in(&mut self, feed: &str, mut reading: Reading, now: Timestamp) {
        for key in &reading.gone {
            self.items.remove(key);
        }
        self.keep_tasks_apart(&mut reading.items);
        for facts in reading.items {
            self.observe(feed, facts);
        }
        let known = self.feeds.entry(feed.to_owned()).or_default();
        known.trouble = reading.trouble;
        known.read_at = reading.was_reached.then_some(now).or(known.read_at);
    }

    pub fn observe(&mut self, feed: &str, facts: Facts) {
        let item = self.items.entry(facts.key.clone()).or_default();
        feed.clone_into(&mut item.feed);
        item.observe(facts);
    }
}

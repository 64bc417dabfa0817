//! What the scheduler needs from a source of work: a forge, or a ticket project.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use super::{Facts, Item, State, Trouble, digest};
use crate::common::dirs::Dirs;
use crate::worker::git::CommitId;
use crate::worker::harness::Ending;

pub type StopFlag = Arc<AtomicBool>;

/// Is told how many items have been fetched, and of how many.
pub type Progress<'a> = &'a (dyn Fn(usize, usize) + Sync);

pub trait Feed: Send + Sync {
    /// Shown to the owner, and the feed's key in the stored state.
    fn name(&self) -> String;

    /// Reads only, and calls no model.
    fn read(&self, state: &State, now: Timestamp) -> Reading;

    /// As [`Self::read`], for an owner who is waiting.
    fn read_with(&self, state: &State, now: Timestamp, _: Progress) -> Reading {
        self.read(state, now)
    }

    /// Runs the item, on a thread of its own, until the run ends or `stop` is set.
    fn work(&self, item: &Item, stop: &StopFlag) -> Result<RunResult>;

    /// Finds out which drafts can no longer be sent, after a reading.
    fn check_drafts(&self, state: &State);

    /// Removes finished tasks, after a reading. Returns a line about each.
    fn tidy(&self, state: &State) -> Vec<Result<String>>;

    fn options(&self) -> FeedOptions {
        FeedOptions::default()
    }
}

/// Where a feed differs from `[queue]`.
#[derive(Default)]
pub struct FeedOptions {
    pub interval: Option<Duration>,
    /// A limit on its runs in one process, below the overall one.
    pub parallel: Option<usize>,
    /// Its runs go on after the first signal, and stop at the second.
    pub finishes_runs: bool,
    /// It keeps two processes off one item by itself, so several may start its runs.
    pub is_shared: bool,
}

#[derive(Default)]
pub struct Reading {
    /// Items that are new or have changed. One that is left out stays as it was.
    pub items: Vec<Facts>,
    /// The keys of items that need no row any more.
    pub gone: Vec<String>,
    pub trouble: Option<Trouble>,
    /// False if not even its lists could be read.
    pub was_reached: bool,
}

impl Reading {
    pub fn failed(trouble: Trouble) -> Self {
        Self { trouble: Some(trouble), ..Self::default() }
    }
}

pub struct RunResult {
    pub ending: Ending,
    /// The item as the run found it, if the feed looked again after the poll.
    pub facts: Option<Box<Facts>>,
    /// The last one that the run made.
    pub commit: Option<CommitId>,
}

impl From<Ending> for RunResult {
    fn from(ending: Ending) -> Self {
        Self { ending, facts: None, commit: None }
    }
}

/// Held by a process that polls the feed.
pub(super) fn lock_file(dirs: &Dirs, feed: &str) -> PathBuf {
    dirs.state.join(format!("feeds/{}.lock", digest(feed)))
}

impl State {
    /// For trouble that a run has met. It stands until the feed is read again.
    pub fn set_trouble(&mut self, feed: &str, trouble: Trouble) {
        self.feeds.entry(feed.to_owned()).or_default().trouble = Some(trouble);
    }

    pub fn trouble_of(&self, feed: &str) -> Option<&Trouble> {
        self.feeds.get(feed)?.trouble.as_ref()
    }

    pub fn items_of(&self, feed: &str) -> impl Iterator<Item = &Item> {
        self.items.values().filter(move |item| item.feed == feed)
    }

    pub fn apply(&mut self, feed: &str, mut reading: Reading, now: Timestamp) {
        for key in &reading.gone {
            self.items.remove(key);
        }
        self.make_tasks_unique(&mut reading.items);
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

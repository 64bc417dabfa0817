//! How long the owner spends on each item, for `agw-run stats`.

use std::time::{Duration, Instant};

use anyhow::Result;

use crate::worker::drafts::{Event, Store};
use crate::worker::task::Task;

/// A longer time between two keys is taken for a break.
const LONGEST_PAUSE: Duration = Duration::from_mins(3);
/// Passing an item on the way to another is no time spent on it.
const SHORTEST: Duration = Duration::from_secs(2);

/// The terminal may be closed at any time.
const LONGEST_UNSAVED: Duration = Duration::from_secs(20);

#[derive(Default)]
pub struct Attention {
    last_key: Option<Instant>,
    task: Option<Task>,
    spent: Duration,
}

/// Time on an item that is to be recorded.
pub struct Visit(Task, Duration);

impl Attention {
    /// At the start, and after each key. The time since the last call goes to the item that was shown.
    pub fn turn_to(&mut self, task: Option<&Task>) -> Option<Visit> {
        let pause = self.last_key.replace(Instant::now()).map(|at| at.elapsed());
        self.spent += pause.unwrap_or_default().min(LONGEST_PAUSE);
        let is_same = self.task.as_ref().map(|it| &it.name) == task.map(|it| &it.name);
        if is_same && self.spent < LONGEST_UNSAVED {
            return None;
        }
        let (left, spent) =
            (std::mem::replace(&mut self.task, task.cloned()), std::mem::take(&mut self.spent));
        left.filter(|_| spent >= SHORTEST).map(|task| Visit(task, spent))
    }
}

impl Visit {
    pub fn record(self) -> Result<()> {
        // The task may have been cleaned up meanwhile.
        if !self.0.state.is_dir() {
            return Ok(());
        }
        Store::sync(&self.0)?.record(Event::Viewed { seconds: self.1.as_secs() })
    }
}

//! When an idle inbox reads the whole queue again. That takes longer the more tasks there are, and
//! must not keep a core busy.

use std::time::{Duration, Instant, SystemTime};

use crate::common::dirs::Dirs;

/// The pause after a reading is this many times as long as the reading took.
const IDLE_FACTOR: u32 = 500;
/// The same, once a poll or a run has changed something.
const BUSY_FACTOR: u32 = 10;
/// In the state folder. One of these changes with each poll that finds a change, and each run.
const WATCHED: [&str; 4] = ["state.json", "paused", "running", "tasks"];

#[derive(Default)]
pub struct ReloadTimer {
    /// When the last reading ended, and how long it took.
    last: Option<(Instant, Duration)>,
    seen: [Option<SystemTime>; WATCHED.len()],
}

impl ReloadTimer {
    pub fn is_due(&mut self, dirs: &Dirs) -> bool {
        let seen = WATCHED.map(|name| dirs.state.join(name).metadata().ok()?.modified().ok());
        let factor = if seen == self.seen { IDLE_FACTOR } else { BUSY_FACTOR };
        if self.last.is_some_and(|(ended, took)| ended.elapsed() < took * factor) {
            return false;
        }
        self.seen = seen;
        true
    }

    pub fn has_read(&mut self, took: Duration) {
        self.last = Some((Instant::now(), took));
    }
}

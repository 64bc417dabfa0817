//! `notices.json`: the notices for the owner from a task's last run. The queue shows it in the
//! task's row.

use std::path::PathBuf;

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Task;
use crate::common::{mask, store, text};

const VERSION: u32 = 1;
/// The run's log has all of them.
const MOST: usize = 20;

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Notices {
    pub lines: Vec<String>,
    /// When the last one was added that the owner has not seen.
    pub unseen_since: Option<Timestamp>,
    /// They come from a run that was killed, so the next run must not clear them.
    pub are_late: bool,
}

impl Notices {
    pub fn load(task: &Task) -> Result<Self> {
        store::read_json_or_default(&path(task), VERSION)
    }

    pub fn add(&mut self, notice: &str, is_unseen: bool) {
        let line = text::one_line(&mask::mask(notice), 600);
        if self.lines.len() < MOST && !self.lines.contains(&line) {
            self.lines.push(line);
        }
        self.unseen_since = is_unseen.then(Timestamp::now).or(self.unseen_since);
    }

    /// Hold the task's lock.
    pub fn save(&self, task: &Task) -> Result<()> {
        match self.lines.is_empty() {
            true => store::remove(&path(task)),
            false => store::write_json(&path(task), VERSION, self),
        }
    }
}

impl Task {
    /// Each run has a file here, named by its time.
    pub fn logs(&self) -> PathBuf {
        self.state.join("logs")
    }

    pub fn last_log(&self) -> Option<PathBuf> {
        store::entries(&self.logs()).max()
    }

    /// For a run that was killed: adds to its log and its row.
    pub(super) fn add_late_notices(&self, late: &[String]) -> Result<()> {
        if late.is_empty() {
            return Ok(());
        }
        let mut notices = Notices { are_late: true, ..Notices::load(self)? };
        late.iter().for_each(|notice| notices.add(notice, true));
        if let Some(log) = self.last_log() {
            let lines = text::printable(&mask::mask(&late.join("\n"))) + "\n";
            store::append(&log, &lines)?;
        }
        notices.save(self)
    }
}

fn path(task: &Task) -> PathBuf {
    task.state.join("notices.json")
}

//! Finds out whether the ticket or the machine is at fault when an agent cannot start.
//!
//! A fault of the machine holds all runs for a while, instead of failing every ticket. A fault of
//! one ticket must not hold them again and again.

use std::path::{Path, PathBuf};

use anyhow::Result;
use jiff::Timestamp;

use crate::common::dirs::Dirs;
use crate::common::store;
use crate::worker::harness::Ending;
use crate::worker::run::ledger;
use crate::worker::task::Task;

/// Whether the agent did not start in the last run of the task with this state folder.
pub fn is_marked(task_state: &Path) -> bool {
    mark(task_state).exists()
}

/// Records how a run ended. True if the agent has failed to start on this task again,
/// although it has worked on another in between.
pub fn note(dirs: &Dirs, task: &Task, ending: &Ending) -> Result<bool> {
    let mark = mark(&task.state);
    if !matches!(ending, Ending::Unsafe { .. }) {
        return store::remove(&mark).map(|()| false);
    }
    let last_time = mark.metadata().and_then(|file| file.modified()).ok();
    store::write_atomic(&mark, b"")?;
    let Some(last_time) = last_time.and_then(|time| Timestamp::try_from(time).ok()) else {
        return Ok(false);
    };
    Ok(ledger::since(dirs, last_time)?.iter().any(|run| run.ending == Some(Ending::Done)))
}

fn mark(task_state: &Path) -> PathBuf {
    task_state.join("not-started")
}

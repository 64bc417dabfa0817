//! The times in which a changed draft is not certainly the owner's: their session with an agent,
//! a hook that runs the agent's code, and a run whose watch was killed.

use std::path::PathBuf;

use anyhow::Result;

use super::{Author, Checks, Store};
use crate::common::store;
use crate::worker::task::Task;

/// Hold it with the task's lock. Its mark is a file, so that it outlasts a kill.
pub struct Unwatched(Task);

impl Unwatched {
    pub fn begin(task: &Task) -> Result<Self> {
        let _store = Store::sync(task)?;
        store::write_atomic(&mark(task), b"").map(|()| Self(task.clone()))
    }
}

impl Drop for Unwatched {
    fn drop(&mut self) {
        // On a failure the mark stays, and the next sync records the changes.
        drop(end(&self.0));
    }
}

/// Records what has changed so far. Later changes are the owner's again.
pub(super) fn end(task: &Task) -> Result<()> {
    let mut store = Store::sync(task)?;
    if author(task) == Author::Owner {
        return Ok(());
    }
    // What blocked a draft may have changed, such as the commits.
    store.update_checks(|checks| *checks = Checks::default())?;
    store::remove(&mark(task))
}

/// Who has changed a file that no run is watching.
pub(super) fn author(task: &Task) -> Author {
    if mark(task).exists() { Author::Unknown } else { Author::Owner }
}

fn mark(task: &Task) -> PathBuf {
    task.state.join("unwatched")
}

//! One holder per task: a run, a clean-up, or the owner's own session.

use std::fs::File;
use std::path::PathBuf;

use anyhow::Result;

use super::{Task, TaskName, git_locks, private_git};
use crate::common::{Dirs, Lock, problem, store};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holder {
    Worker,
    /// The owner has the task open.
    Owner,
}

#[derive(Debug)]
pub struct TaskLock {
    /// What taking the lock had to fix, for the owner to read.
    pub notices: Vec<String>,
    stop: PathBuf,
    // Dropped in this order.
    _taken: Taken,
    _open: Option<Lock>,
    /// Also held by the holder's children, so it outlasts a holder that is killed.
    busy: Lock,
    _held: Lock,
}

/// A file that only a killed holder leaves behind.
#[derive(Debug)]
struct Taken(PathBuf);

impl Drop for Taken {
    fn drop(&mut self) {
        drop(store::remove(&self.0));
    }
}

impl TaskLock {
    /// None if the task has a holder. Otherwise, what a killed holder left undone is finished.
    pub fn try_take(dirs: &Dirs, name: &TaskName, holder: Holder) -> Result<Option<Self>> {
        let Some(held) = Lock::try_acquire(&path(dirs, name, "held"))? else { return Ok(None) };
        let open = (holder == Holder::Owner).then(|| Lock::acquire(&path(dirs, name, "open")));
        let stop = path(dirs, name, "stop");
        store::remove(&stop)?;
        let busy = Lock::acquire(&path(dirs, name, "busy"))?;
        let taken = path(dirs, name, "taken");
        let was_killed = taken.exists();
        store::writing(&taken, File::create(&taken))?;
        let (_taken, _open) = (Taken(taken), open.transpose()?);
        let mut lock = Self { notices: Vec::new(), stop, _taken, _open, busy, _held: held };
        match Task::find(dirs, name) {
            Ok(Some(task)) => {
                git_locks::drop_stale(&task, was_killed)?;
                super::copy::remove_all(&task);
                lock.notices = private_git::import_after_kill(&task, &lock)?;
            }
            Err(error) if !error.is::<store::Corrupt>() => return Err(error),
            // Set-up rebuilds the record, and then imports the commits.
            Ok(None) | Err(_) => {}
        }
        Ok(Some(lock))
    }

    pub fn take(dirs: &Dirs, name: &TaskName, holder: Holder) -> Result<Self> {
        if let Some(lock) = Self::try_take(dirs, name, holder)? {
            return Ok(lock);
        }
        if let Ok(Some(Holder::Owner)) = Self::holder(dirs, name) {
            return Err(problem(format!("you have {name} open"), "end that session first"));
        }
        let hint = format!("wait for it, or end it with `agw-run stop {name}`");
        Err(problem(format!("{name} is already running"), hint))
    }

    /// Who has the task now. It starts no process and writes nothing.
    pub fn holder(dirs: &Dirs, name: &TaskName) -> Result<Option<Holder>> {
        if !Lock::is_held(&path(dirs, name, "held"))? {
            return Ok(None);
        }
        let is_open = Lock::is_held(&path(dirs, name, "open"))?;
        Ok(Some(if is_open { Holder::Owner } else { Holder::Worker }))
    }

    /// Asks the task's run, in whichever process, to end, and waits until it has.
    pub fn stop_holder(dirs: &Dirs, name: &TaskName) -> Result<()> {
        store::write_atomic(&path(dirs, name, "stop"), b"")?;
        Lock::acquire(&path(dirs, name, "held")).map(drop)
    }

    pub fn is_asked_to_stop(&self) -> bool {
        self.stop.exists()
    }

    /// For `Process::with_watchdog`, so that the next holder waits until that child is gone.
    pub fn file(&self) -> &File {
        self.busy.file()
    }
}

/// Not in the task's state folder, which a clean-up removes while it holds the lock.
fn path(dirs: &Dirs, name: &TaskName, ending: &str) -> PathBuf {
    dirs.state.join("locks").join(format!("{name}.{ending}"))
}

//! File locks. The kernel releases one when its holder dies, so none is ever stale.

use std::fs::{File, TryLockError};
use std::io::ErrorKind;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::store;

/// Held until dropped. It excludes other threads as well as other processes.
#[derive(Debug)]
#[must_use]
pub struct Lock(File);

impl Lock {
    /// Waits for the lock.
    pub fn acquire(path: &Path) -> Result<Self> {
        Self::wait_for(open(path)?, path)
    }

    /// Waits for a lock on a folder that is not agw's, and leaves no file in it.
    pub fn on_folder(folder: &Path) -> Result<Self> {
        Self::wait_for(File::open(folder).context(cannot_lock(folder))?, folder)
    }

    fn wait_for(file: File, path: &Path) -> Result<Self> {
        file.lock().map(|()| Self(file)).context(cannot_lock(path))
    }

    pub fn on_folder_within(folder: &Path, limit: Duration) -> Result<Self> {
        let file = File::open(folder).context(cannot_lock(folder))?;
        let began = Instant::now();
        loop {
            match file.try_lock() {
                Err(TryLockError::WouldBlock) if began.elapsed() < limit => {
                    std::thread::sleep(Duration::from_millis(50));
                }
                tried => return tried.map(|()| Self(file)).context(cannot_lock(folder)),
            }
        }
    }

    /// None if someone else holds it.
    pub fn try_acquire(path: &Path) -> Result<Option<Self>> {
        let file = open(path)?;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Some(Self(file))),
                // `is_held` takes a shared lock for a moment, which does not count.
                Err(TryLockError::WouldBlock) if Self::is_held(path)? => return Ok(None),
                Err(TryLockError::WouldBlock) => std::thread::yield_now(),
                Err(TryLockError::Error(error)) => return Err(error).context(cannot_lock(path)),
            }
        }
    }

    /// It creates no file, and never makes `try_acquire` fail.
    pub fn is_held(path: &Path) -> Result<bool> {
        let file = match File::open(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
            opened => opened.context(cannot_lock(path))?,
        };
        match file.try_lock_shared() {
            Ok(()) => {
                drop(Self(file));
                Ok(false)
            }
            Err(TryLockError::WouldBlock) => Ok(true),
            Err(TryLockError::Error(error)) => Err(error).context(cannot_lock(path)),
        }
    }

    /// For `Process::with_watchdog`.
    pub fn file(&self) -> &File {
        &self.0
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while another thread's child is between fork and exec.
        let _ = self.0.unlock();
    }
}

fn open(path: &Path) -> Result<File> {
    store::make_parent(path)?;
    File::options().create(true).append(true).open(path).context(cannot_lock(path))
}

fn cannot_lock(path: &Path) -> String {
    format!("cannot lock {}", path.display())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_holder_at_a_time() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("new/lock");
        assert!(!Lock::is_held(&path).unwrap());
        let held = Lock::acquire(&path).unwrap();
        assert!(Lock::is_held(&path).unwrap());
        assert!(Lock::try_acquire(&path).unwrap().is_none());
        drop(held);
        assert!(Lock::try_acquire(&path).unwrap().is_some());
    }
}

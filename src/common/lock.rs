//! File locks. The kernel releases one when its holder dies, so none is ever stale.

use std::fs::{File, TryLockError};
use std::io::ErrorKind;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Context;

use super::store;

/// Held until dropped. It excludes other threads as well as other processes.
#[derive(Debug)]
#[must_use]
pub struct Lock(File);

impl Lock {
    /// Waits for the lock.
    pub fn acquire(path: &Path) -> anyhow::Result<Self> {
        let file = open(path)?;
        file.lock().with_context(|| cannot_lock(path))?;
        Ok(Self(file))
    }

    /// Waits for a lock on a folder that is not agw's, and leaves no file in it.
    pub fn on_folder(folder: &Path) -> anyhow::Result<Self> {
        let file = File::open(folder).with_context(|| cannot_lock(folder))?;
        file.lock().with_context(|| cannot_lock(folder))?;
        Ok(Self(file))
    }

    /// As [`Self::on_folder`], but waits no longer than `limit`.
    pub fn on_folder_within(folder: &Path, limit: Duration) -> anyhow::Result<Self> {
        let (file, began) =
            (File::open(folder).with_context(|| cannot_lock(folder))?, Instant::now());
        loop {
            match file.try_lock() {
                Err(TryLockError::WouldBlock) if began.elapsed() < limit => {
                    std::thread::sleep(Duration::from_millis(50));
                }
                tried => return tried.map(|()| Self(file)).with_context(|| cannot_lock(folder)),
            }
        }
    }

    /// None if someone else holds it.
    pub fn try_acquire(path: &Path) -> anyhow::Result<Option<Self>> {
        let file = open(path)?;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Some(Self(file))),
                // A look by `is_held` is not a holder.
                Err(TryLockError::WouldBlock) if Self::is_held(path)? => return Ok(None),
                Err(TryLockError::WouldBlock) => std::thread::yield_now(),
                Err(TryLockError::Error(error)) => return Err(error).context(cannot_lock(path)),
            }
        }
    }

    /// Looks without creating anything or getting in a taker's way.
    pub fn is_held(path: &Path) -> anyhow::Result<bool> {
        let file = match File::open(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
            opened => opened.with_context(|| cannot_lock(path))?,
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

    /// For `Process::tethered`.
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

fn open(path: &Path) -> anyhow::Result<File> {
    store::make_parent(path)?;
    File::options().create(true).append(true).open(path).with_context(|| cannot_lock(path))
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

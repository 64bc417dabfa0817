//! Lock files that a killed git has left in a task. Even under SIGTERM it leaves one that it had
//! only just made, and every later git then refuses to go on.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use super::record::own_ref;
use super::{Task, TaskName};
use crate::common::store;
use crate::common::store::entries;

/// git holds a ref's lock for a moment only.
const STALE_AFTER: Duration = Duration::from_secs(2);

/// Hold the task's lock. The owner's git may lock the index for long, so `index.lock` is removed
/// only if it is empty and the task's last holder `was_killed`.
pub fn drop_stale(task: &Task, was_killed: bool) -> Result<()> {
    let branch = task.clone_git_dir.join(format!("{}.lock", task.branch_ref()));
    remove(locks_in(&task.git_dir).chain([branch]), was_killed)?;
    drop_from_own_refs(&task.clone_git_dir, &task.name)
}

/// A set-up fetches into these before the task has a record.
pub fn drop_from_own_refs(clone_git_dir: &Path, name: &TaskName) -> Result<()> {
    let top = clone_git_dir.join(&*own_ref(name, ""));
    remove(entries(&top).flat_map(|folder| locks_in(&folder)).chain(locks_in(&top)), false)
}

fn locks_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    entries(folder).filter(|path| path.extension().is_some_and(|it| it == "lock"))
}

fn remove(locks: impl Iterator<Item = PathBuf>, was_killed: bool) -> Result<()> {
    let changed = |lock: &Path| {
        let found = lock.symlink_metadata().ok()?;
        let may_go = !lock.ends_with("index.lock") || (was_killed && found.len() == 0);
        found.modified().ok().filter(|_| may_go)
    };
    for lock in locks {
        let Some(at) = changed(&lock) else { continue };
        std::thread::sleep(STALE_AFTER.saturating_sub(at.elapsed().unwrap_or_default()));
        if changed(&lock) == Some(at) {
            store::remove(&lock)?;
        }
    }
    Ok(())
}

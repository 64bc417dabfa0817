//! Lock files that a killed git has left in a task. Even under SIGTERM it leaves one that it had
//! only just made, and every later git then refuses to go on.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use super::record::own_ref;
use super::{Task, TaskName};
use crate::common::confined::Confined;
use crate::common::store;

/// git holds a ref's lock for a moment only.
const STALE_AFTER: Duration = Duration::from_secs(2);

/// With the task's lock held. The owner's git may hold the index for long, so its lock goes only
/// if the task's last holder `was_killed`, and not with a commit's index in it.
pub fn drop_stale(task: &Task, was_killed: bool) -> Result<()> {
    let mut locks = vec![task.clone_git_dir.join(format!("{}.lock", task.branch_ref()))];
    locks.extend(locks_in(&task.git_dir));
    remove(&locks, was_killed)?;
    drop_from_own_refs(&task.clone_git_dir, &task.name)
}

/// A set-up fetches into these before the task has a record.
pub fn drop_from_own_refs(clone_git_dir: &Path, name: &TaskName) -> Result<()> {
    let top = clone_git_dir.join(&*own_ref(name, ""));
    let below = entries(&top).into_iter().flat_map(|folder| locks_in(&folder));
    remove(&below.chain(locks_in(&top)).collect::<Vec<_>>(), false)
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let names = if folder.is_dir() { Confined::new(folder).list("") } else { Vec::new() };
    names.iter().map(|name| folder.join(name)).collect()
}

fn locks_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    entries(folder).into_iter().filter(|path| path.extension().is_some_and(|it| it == "lock"))
}

fn remove(locks: &[PathBuf], was_killed: bool) -> Result<()> {
    let changed = |lock: &PathBuf| {
        let found = lock.symlink_metadata().ok()?;
        let may_go = !lock.ends_with("index.lock") || (was_killed && found.len() == 0);
        found.modified().ok().filter(|_| may_go)
    };
    for lock in locks {
        let Some(at) = changed(lock) else { continue };
        std::thread::sleep(STALE_AFTER.saturating_sub(at.elapsed().unwrap_or_default()));
        if changed(lock) == Some(at) {
            store::remove(lock)?;
        }
    }
    Ok(())
}

//! Keeps the caches within `[run] cache_gb`. A cache goes whole, since no package manager expects
//! to find a part of one missing.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;
use walkdir::os::unix::MetadataExt;

use super::{Settings, caches};
use crate::common::{Lock, store};
use crate::worker::task::{Task, TaskLock, state_folder};

const VERSION: u32 = 1;

/// `<cache>.json`, beside the cache, so that a run need measure only its own.
#[derive(Debug, Serialize, Deserialize)]
struct Usage {
    bytes: u64,
    last_used: Timestamp,
}

/// Removes the caches that have gone unused the longest, until the rest fit. Those of a task that
/// someone holds stay, but for `finished`, whose sandbox has ended. Returns whether one of its went.
pub fn enforce(settings: &Settings, finished: &Task) -> Result<bool> {
    let (dirs, own) = (&settings.workspace.dirs, folders(settings, finished));
    for folder in own.iter().filter(|folder| folder.is_dir()) {
        let usage = Usage { bytes: size(folder), last_used: Timestamp::now() };
        store::write_json(&usage_file(folder), VERSION, &usage)?;
    }
    let names = Task::names(dirs);
    let of_others =
        names.iter().map(|name| state_folder(dirs, name).join(crate::worker::task::OWN_CACHE));
    let all = store::entries(&dirs.cache).filter(|path| caches::is_of_a_clone(path));
    let all = all.chain(of_others).filter(|path| store::is_real_folder(path));
    let mut all: Vec<(Usage, PathBuf)> = all.map(|folder| (usage(&folder), folder)).collect();
    all.sort_by_key(|(usage, _)| usage.last_used);

    let (trash, mut removed) = (dirs.cache.join("trash"), Vec::new());
    store::make_folder(&trash)?;
    let _trash = Lock::on_folder(&trash)?;
    let mut total: u64 = all.iter().map(|(usage, _)| usage.bytes).sum();
    if total > settings.cache_bytes {
        let _no_new_use = Lock::acquire(&caches::lock_file(settings))?;
        let in_use = in_use(settings, finished)?;
        for (usage, folder) in all.into_iter().filter(|(_, folder)| !in_use.contains(folder)) {
            if total <= settings.cache_bytes {
                break;
            }
            // So that a kill leaves no half of a cache. The state folder may be on another disk.
            if std::fs::rename(&folder, trash.join(uuid::Uuid::new_v4().to_string())).is_err() {
                store::remove(&folder)?;
            }
            store::remove(&usage_file(&folder))?;
            total -= usage.bytes;
            removed.push(folder);
        }
    }
    store::entries(&trash).try_for_each(|folder| store::remove(&folder))?;
    Ok(own.iter().any(|folder| removed.contains(folder)))
}

fn in_use(settings: &Settings, finished: &Task) -> Result<HashSet<PathBuf>> {
    let (dirs, mut in_use) = (&settings.workspace.dirs, HashSet::new());
    for name in Task::names(dirs).iter().filter(|name| **name != finished.name) {
        if TaskLock::holder(dirs, name)?.is_some() {
            in_use.extend(Task::find(dirs, name)?.iter().flat_map(|task| folders(settings, task)));
        }
    }
    Ok(in_use)
}

/// Build output first, since it is of no use without the packages.
fn folders(settings: &Settings, task: &Task) -> Vec<PathBuf> {
    caches::builds(settings, task).into_iter().chain([caches::packages(settings, task)]).collect()
}

fn usage_file(folder: &Path) -> PathBuf {
    folder.with_added_extension("json")
}

/// A run that was killed, or is still going, has not measured its cache.
fn usage(folder: &Path) -> Usage {
    store::read_json(&usage_file(folder), VERSION).ok().flatten().unwrap_or_else(|| {
        let changed = folder.metadata().and_then(|about| about.modified()).ok();
        let last_used = changed.and_then(|time| time.try_into().ok()).unwrap_or_default();
        Usage { bytes: size(folder), last_used }
    })
}

/// On the disk, with a file of several names counted once.
fn size(folder: &Path) -> u64 {
    let mut seen = HashSet::new();
    let files = WalkDir::new(folder).into_iter().filter_map(|entry| entry.ok()?.metadata().ok());
    files.filter(|it| it.nlink() == 1 || seen.insert(it.ino())).map(|it| it.blocks() * 512).sum()
}

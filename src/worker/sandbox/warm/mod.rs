//! Warm starts: the dependencies that one of the owner's tasks has compiled are copied to the next.
//!
//! This is for cargo alone. Other package managers are quick with their shared cache, and a
//! `.venv` or a `node_modules` may point at the code of the task that made it.
//!
//! A clone has one snapshot, which no sandbox sees. It always comes from a single task, since
//! rustc refuses a crate that was compiled against another build of its dependency.

mod cargo;

use std::collections::HashMap;
use std::fs::{File, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use walkdir::WalkDir;

use super::manifests::Manifests;
use super::{Settings, caches};
use crate::common::{Confined, Lock, store};
use crate::worker::task::Task;

/// Its files have the paths that they had in the task. The name carries the layout's version.
const SNAPSHOT: &str = "cargo-1";
const NEXT: &str = "next";
const DISCARDED: &str = "discarded";

type Stop<'a> = &'a dyn Fn() -> bool;

/// Fills each `target/` that the task does not have yet, and returns how many bytes that took.
/// Hold the task's lock.
pub fn restore(settings: &Settings, task: &Task, stop: Stop) -> Result<u64> {
    let Some(builds) = caches::builds(settings, task) else { return Ok(0) };
    caches::begin_use(settings)?;
    let snapshot = builds.join(SNAPSHOT);
    if !snapshot.is_dir() {
        return Ok(0);
    }
    let mut targets = targets(task)?;
    targets.retain(|target| task.folder.join(target).symlink_metadata().is_err());
    if targets.is_empty() {
        return Ok(0);
    }
    let (_lock, staging) = (Lock::on_folder(&builds)?, staging(task, &builds));
    let mut bytes = 0;
    let mut restore = |target: &PathBuf| {
        let files = files_below(&snapshot, target)?;
        // What git does not ignore here would be committed.
        if files.is_empty() || task.ignored(&files)?.len() < files.len() {
            return Ok(());
        }
        let mut copier = Copier::new(&snapshot, &staging)?;
        for file in &files {
            if stop() {
                return Ok(());
            }
            copier.copy(file)?;
        }
        bytes += copier.bytes;
        task.files().move_in(&staging.join(target), target)
    };
    let restored = targets.iter().try_for_each(&mut restore);
    store::remove(&staging).and(restored).map(|()| bytes)
}

/// Makes the task's compiled dependencies the snapshot, unless that has them all. Hold the task's
/// lock, with its sandbox ended.
pub fn save(settings: &Settings, task: &Task, stop: Stop) -> Result<()> {
    let Some(builds) = caches::builds(settings, task) else { return Ok(()) };
    let cargo_home = store::real_path(&caches::packages(settings, task)).join("cargo");
    let output = cargo::Output::find(task, &targets(task)?, &cargo_home);
    if output.files.is_empty() {
        return Ok(());
    }
    store::make_folder(&builds)?;
    let _lock = Lock::on_folder(&builds)?;
    let [snapshot, next, discarded] = [SNAPSHOT, NEXT, DISCARDED].map(|name| builds.join(name));
    let left_by_a_kill = [&next, &discarded, &staging(task, &builds)];
    left_by_a_kill.into_iter().try_for_each(|folder| store::remove(folder))?;

    let version = |path: PathBuf| {
        let found = path.symlink_metadata().ok()?;
        Some((found.len(), found.modified().ok()?))
    };
    let is_saved = |file: &PathBuf| version(snapshot.join(file)) == version(task.folder.join(file));
    if output.files.iter().all(is_saved) {
        return Ok(());
    }
    let replace = || {
        let mut copier = Copier::new(&task.folder, &next)?;
        for file in &output.files {
            if stop() {
                return Ok(());
            } else if !(is_saved(file) && copier.link(&snapshot.join(file), file)?) {
                copier.copy(file)?;
            }
        }
        if snapshot.exists() {
            store::rename(&snapshot, &discarded)?;
        }
        store::rename(&next, &snapshot)
    };
    let replaced = replace();
    store::remove(&next).and(store::remove(&discarded)).and(replaced)
}

/// Where cargo may put its output, relative to the task's folder.
fn targets(task: &Task) -> Result<Vec<PathBuf>> {
    let manifests = Manifests::of(task)?;
    Ok(manifests.named("Cargo.toml").map(|path| path.with_file_name("target")).collect())
}

/// Beside the task, so that one rename puts a whole copy in place, and a kill leaves none there.
fn staging(task: &Task, builds: &Path) -> PathBuf {
    task.folder.with_file_name(format!(".{}", builds.file_name().unwrap_or_default().display()))
}

fn files_below(root: &Path, folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    if root.join(folder).is_dir() {
        for entry in WalkDir::new(root.join(folder)) {
            let entry = entry?;
            if entry.file_type().is_file() {
                files.push(entry.path().strip_prefix(root)?.to_owned());
            }
        }
    }
    Ok(files)
}

/// Copies plain files, with their times, to a new folder that only agw writes. It follows no link.
struct Copier<'a> {
    from: Confined,
    to: &'a Path,
    /// By inode. cargo gives each build script two names.
    copies: HashMap<u64, PathBuf>,
    bytes: u64,
}

impl<'a> Copier<'a> {
    fn new(from: &Path, to: &'a Path) -> Result<Self> {
        store::remove(to)?;
        Ok(Self { from: Confined::new(from), to, copies: HashMap::new(), bytes: 0 })
    }

    /// False where the file system has no hard links.
    fn link(&self, original: &Path, file: &Path) -> Result<bool> {
        let copy = self.to.join(file);
        store::make_parent(&copy).map(|()| std::fs::hard_link(original, &copy).is_ok())
    }

    fn copy(&mut self, file: &Path) -> Result<()> {
        let original = self.from.open(file)?;
        let original = original.with_context(|| format!("{} is gone", file.display()))?;
        let (about, copy) = (original.metadata()?, self.to.join(file));
        if let Some(first) = self.copies.get(&about.ino())
            && self.link(first, file)?
        {
            return Ok(());
        }
        store::make_parent(&copy)?;
        store::writing(&copy, reflink_or_copy(&original, &about, &copy))?;
        self.bytes += about.len();
        self.copies.insert(about.ino(), copy);
        Ok(())
    }
}

fn reflink_or_copy(mut original: &File, about: &Metadata, copy: &Path) -> io::Result<()> {
    if reflink_copy::reflink_file_to_path(original, copy).is_err() {
        io::copy(&mut original, &mut File::create_new(copy)?)?;
    }
    let copy = File::open(copy)?;
    // cargo compiles a crate again if it is older than one that it uses.
    copy.set_modified(about.modified()?)?;
    copy.set_permissions(Permissions::from_mode(about.mode() & 0o755))
}

//! During a run, the worktree points at a private git folder. Afterwards the agent's commits are
//! imported from there onto the task's branch, which can be repeated after a kill.

mod folder;

use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

pub use folder::{CONTROL, PrivateDir};

use super::unfinished::Import;
use super::{SHARED, Task, TaskLock};
use crate::common::{Hint, store};
use crate::worker::git::nested::{self, Marker};
use crate::worker::git::{CommitId, Failure, control, worktree};

const VERSION: u32 = 1;

#[derive(Default, Serialize, Deserialize)]
struct RunStart {
    /// The branch's tip when the run began.
    tip: CommitId,
    /// The inodes of the [`markers`] that were there before.
    repositories: BTreeSet<u64>,
}

pub fn private_dir(task: &Task) -> PathBuf {
    task.state.join("git")
}

/// Whether a run's commits have yet to be imported.
pub fn is_attached(task: &Task) -> bool {
    start_file(task).exists()
}

fn start_file(task: &Task) -> PathBuf {
    task.state.join("loan.json")
}

/// What a run can write and the owner's git would obey: nested repositories, and the config of
/// hook managers.
fn markers(task: &Task) -> Vec<Marker> {
    let shared = dunce::canonicalize(task.folder.with_file_name(SHARED));
    let mut found: Vec<Marker> =
        shared.iter().chain([&task.folder]).flat_map(|root| nested::find(root)).collect();
    found.retain(|marker| marker.path != task.folder.join(".git"));
    let configs = control::manager_configs(&task.folder, &task.clone_git_dir);
    found.extend(configs.iter().filter_map(|name| Marker::at(task.folder.join(name))));
    found
}

/// Returns what must stay read-only for the [`markers`] that are there to stay harmless.
pub fn attach(task: &Task, _lock: &TaskLock) -> Result<Vec<PathBuf>> {
    PrivateDir::of(task)?.make(task)?;
    let nested = markers(task);
    let start =
        RunStart { tip: task.tip()?, repositories: nested.iter().map(|m| m.inode).collect() };
    store::write_json(&start_file(task), VERSION, &start)?;
    worktree::point_at(&task.folder, &private_dir(task))?;
    let paths = nested.iter().map(|marker| marker.git_dir().to_owned());
    Ok(paths.filter(|path| !path.is_symlink()).collect())
}

#[derive(Default)]
pub struct Imported {
    pub notices: Vec<String>,
    /// Why the branch does not hold what the agent meant it to.
    pub unfinished: Option<String>,
}

/// For a run that was killed, if there is one. Returns what the owner should hear.
pub(super) fn import_after_kill(task: &Task, lock: &TaskLock) -> Result<Vec<String>> {
    let notices = import_commits(task, lock)?.notices;
    task.add_late_notices(&notices).map(|()| notices)
}

/// Also points the worktree at its own git folder again.
pub fn import_commits(task: &Task, lock: &TaskLock) -> Result<Imported> {
    if !is_attached(task) {
        return Ok(Imported::default());
    }
    let start: RunStart = store::read_json_or_default(&start_file(task), VERSION)?;
    let mut notices = Vec::new();
    for marker in markers(task).iter().filter(|it| !start.repositories.contains(&it.inode)) {
        let name = nested::disable(marker)?.display().to_string();
        notices
            .push(format!("The agent made something that could steer your git; it is now {name}"));
    }
    if task.folder.is_dir() {
        remove_placeholders(&task.folder);
        worktree::point_at(&task.folder, &task.git_dir)?;
        task.make_note_folders()?;
    }
    let private = private_dir(task);
    let imported = PrivateDir::of(task)
        .and_then(|private| Import { task, lock, private, notices: &mut notices }.run(&start.tip));
    let unfinished = match imported {
        Ok(unfinished) => unfinished,
        Err(error)
            if matches!(Failure::of(&error), Some(Failure::Temporary | Failure::DiskFull)) =>
        {
            return Err(error).hint("the commits are safe; the next agw-run command tries again");
        }
        Err(error) => {
            let aside = task.state.join(format!("git-{}", jiff::Timestamp::now().as_second()));
            if std::fs::rename(&private, &aside).is_ok() {
                let kept =
                    format!("its files are in place, and its git folder is {}", aside.display());
                notices.push(format!("Could not take the agent's commits ({error:#}); {kept}"));
            }
            Some("the agent's commits could not be taken".to_owned())
        }
    };
    store::remove(&start_file(task))?;
    store::remove(&private)?;
    Ok(Imported { notices, unfinished })
}

impl Import<'_> {
    /// Returns [`Imported::unfinished`].
    fn run(mut self, old: &CommitId) -> Result<Option<String>> {
        let (task, repo, branch) = (self.task, self.task.repo()?, self.task.branch_ref());
        self.private.sanitize()?;
        self.private.export_lfs()?;
        let new =
            self.private.commit(&branch)?.context("the branch is gone from its git folder")?;
        let others = [("HEAD", "commits outside the task's branch"), ("refs/stash", "a stash")];
        for (name, what) in others {
            if let Some(commit) = self.private.commit(name)?.filter(|commit| *commit != new)
                && !repo.is_ancestor(&commit, &task.base)?
            {
                self.rescue(what, &commit)?;
            }
        }
        if new != *old {
            let now = repo.commit(&branch)?;
            if now.as_ref().is_some_and(|now| now != old && *now != new) {
                self.rescue("the agent's commits, since the branch moved meanwhile,", &new)?;
                return Ok(Some("the branch moved during the run".to_owned()));
            }
            self.private.export(&new, &task.own_ref("returned"))?;
            let advance = ["update-ref", "--create-reflog", "-m", "agw: run", &branch, &new];
            let advance = repo.git().args(advance).arg(now.unwrap_or_default());
            advance.tethered(Some(self.lock.file())).run()?;
        }
        if !task.folder.is_dir() || !task.git_dir.is_dir() {
            return Ok(None);
        }
        self.restore_worktree(old)
    }
}

/// A sandbox puts empty read-only files at the names that it protects, and a killed one leaves
/// them. git never checks out a file like that.
fn remove_placeholders(folder: &Path) {
    for top in store::entries(folder).filter(|path| is_hidden(path)) {
        if store::is_real_folder(&top) {
            store::entries(&top).for_each(|path| remove_placeholder(&path));
        }
        remove_placeholder(&top);
    }
}

fn remove_placeholder(path: &Path) {
    let Ok(found) = path.symlink_metadata() else { return };
    if found.is_file() && found.len() == 0 && found.permissions().mode() & 0o222 == 0 {
        let _ = std::fs::remove_file(path);
    } else if found.is_dir() && is_hidden(path) {
        // It fails unless the folder is empty.
        let _ = std::fs::remove_dir(path);
    }
}

fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

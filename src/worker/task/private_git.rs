//! During a run, the worktree points at a private git folder. Afterwards the agent's commits are
//! imported from there onto the task's branch, which can be repeated after a kill.

use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::unfinished::Handback;
use super::{SHARED, Task, TaskLock};
use crate::common::confined::Confined;
use crate::common::error::Hint;
use crate::common::store::{self, Corrupt};
use crate::worker::git::failure::Failure;
use crate::worker::git::nested::{self, Marker};
use crate::worker::git::private::{Original, PrivateDir};
use crate::worker::git::{CommitId, RefName, Repo, steering, worktree};

const VERSION: u32 = 1;

#[derive(Default, Serialize, Deserialize)]
struct RunStart {
    /// The branch's tip when it was lent.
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

/// What the owner's git would obey, among all that a run can write: repositories other than the
/// task's own, and the config of hook managers.
fn markers(task: &Task) -> Vec<Marker> {
    let shared = dunce::canonicalize(task.folder.with_file_name(SHARED));
    let mut found: Vec<Marker> =
        shared.iter().chain([&task.folder]).flat_map(|root| nested::find(root)).collect();
    found.retain(|marker| marker.path != task.folder.join(".git"));
    let configs = steering::manager_configs(&task.folder, &task.clone_git_dir);
    found.extend(configs.iter().filter_map(|name| Marker::at(task.folder.join(name))));
    found
}

/// Returns what must stay read-only for the [`markers`] that are there to stay harmless.
pub fn attach(task: &Task, _lock: &TaskLock) -> Result<Vec<PathBuf>> {
    let repo = task.repo()?;
    let target = task.remote.iter().map(|remote| format!("refs/remotes/{remote}/{}", task.target));
    let fresher: Vec<_> = target.map(|name| (RefName::new(name), task.base.clone())).collect();
    PrivateDir { path: private_dir(task), repo: &repo }.make(&Original {
        git_dir: &task.git_dir,
        head: &format!("ref: {}", task.branch_ref()),
        config: task.git_config()?,
        fresher: &fresher,
        attributes: &task.attributes_for_crlf()?,
    })?;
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
    /// What the owner should hear.
    pub notices: Vec<String>,
    /// Why the branch does not hold what the agent meant it to.
    pub unfinished: Option<String>,
}

/// Ends the loan of a run that was killed, if there is one. Returns what the owner should hear.
pub(super) fn import_after_kill(task: &Task, lock: &TaskLock) -> Result<Vec<String>> {
    let notices = import_commits(task, lock)?.notices;
    task.add_late_notices(&notices).map(|()| notices)
}

/// Ends the loan, if there is one.
pub fn import_commits(task: &Task, lock: &TaskLock) -> Result<Imported> {
    let start: RunStart = match store::read_json(&start_file(task), VERSION) {
        Ok(None) => return Ok(Imported::default()),
        Ok(Some(start)) => start,
        Err(error) if error.is::<Corrupt>() => RunStart::default(),
        Err(error) => return Err(error),
    };
    let mut notices = Vec::new();
    for marker in markers(task).iter().filter(|it| !start.repositories.contains(&it.inode)) {
        let renamed = nested::disarm(marker)?;
        notices.push(format!(
            "The agent made something that could steer your git; it is now {}",
            renamed.display()
        ));
    }
    if task.folder.is_dir() {
        sweep_placeholders(&task.folder);
        worktree::point_at(&task.folder, &task.git_dir)?;
        task.make_note_folders()?;
    }
    let private = private_dir(task);
    let taken = task.repo().and_then(|repo| copy_commits(task, &repo, lock, &start, &mut notices));
    let unfinished = match taken {
        Ok(unfinished) => unfinished,
        Err(error) if Failure::of(&error) == Some(Failure::Temporary) => {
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

/// Returns [`Imported::unfinished`].
fn copy_commits(
    task: &Task,
    repo: &Repo,
    lock: &TaskLock,
    start: &RunStart,
    notices: &mut Vec<String>,
) -> Result<Option<String>> {
    let private = PrivateDir { path: private_dir(task), repo };
    private.scrub()?;
    private.hand_over_lfs()?;
    let mut rescue = |what: &str, commit: &CommitId| -> Result<()> {
        let name = task.rescue_ref(commit);
        notices.push(format!("Kept {what} as {name}"));
        private.hand_over(commit, &name)
    };
    let new = private.commit(&task.branch_ref())?;
    let new = new.ok_or_else(|| anyhow::anyhow!("the branch is gone from its git folder"))?;
    for (name, what) in [("HEAD", "commits outside the task's branch"), ("refs/stash", "a stash")] {
        if let Some(commit) = private.commit(name)?.filter(|commit| *commit != new)
            && !repo.is_ancestor(&commit, &task.base)?
        {
            rescue(what, &commit)?;
        }
    }
    if new != start.tip {
        match repo.commit(&task.branch_ref())? {
            Some(now) if now != start.tip && now != new => {
                rescue("the agent's commits, since the branch moved meanwhile,", &new)?;
                return Ok(Some("the branch moved during the run".to_owned()));
            }
            now => {
                private.hand_over(&new, &task.own_ref("returned"))?;
                let advance =
                    ["update-ref", "--create-reflog", "-m", "agw: run", &task.branch_ref()];
                let advance = repo.git().args(advance).args([new, now.unwrap_or_default()]);
                advance.tethered(Some(lock.file())).run()?;
            }
        }
    }
    if !task.folder.is_dir() || !task.git_dir.is_dir() {
        return Ok(None);
    }
    Handback { task, lock, private: &private, notices }.restore(task.tip()? != start.tip)
}

/// A sandbox covers the names that it protects with empty read-only files, and a killed one
/// leaves them. git never checks out a file like that.
pub fn sweep_placeholders(folder: &Path) {
    let hidden = Confined::new(folder).list("").into_iter().filter(|name| name.starts_with('.'));
    for top in hidden.map(|name| folder.join(name)) {
        if top.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            top.read_dir().into_iter().flatten().flatten().for_each(|entry| sweep(&entry.path()));
        }
        sweep(&top);
    }
}

fn sweep(path: &Path) {
    let Ok(found) = path.symlink_metadata() else { return };
    let is_hidden = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    if found.is_file() && found.len() == 0 && found.permissions().mode() & 0o222 == 0 {
        let _ = std::fs::remove_file(path);
    } else if found.is_dir() && is_hidden {
        // It fails unless the folder is empty.
        let _ = std::fs::remove_dir(path);
    }
}

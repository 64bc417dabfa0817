//! Removes a task, once whatever exists nowhere else is in an archive that has been read back.
//!
//! The folder is moved away in one rename, and the task's record goes last, so the next clean-up
//! can finish one that was killed.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::{Archive, Task, TaskLock, TaskName};
use crate::common::{Dirs, Hint, problem, store};
use crate::worker::git::{CommitId, Repo, worktree};

const VERSION: u32 = 1;
const TRASH: &str = ".trash";

/// Written once the archive is checked, and before anything is removed.
#[derive(Serialize, Deserialize)]
struct Begun {
    archive: Archive,
    tip: Option<CommitId>,
}

fn begun_file(task: &Task) -> PathBuf {
    task.state.join("cleaning.json")
}

/// The archive of a clean-up that was killed after the folder went, unless the branch has moved.
pub fn unfinished(task: &Task) -> Result<Option<Archive>> {
    let begun: Option<Begun> = store::read_json_or_default(&begun_file(task), VERSION)?;
    let is_current = |begun: &Begun| task.tip().ok().is_none_or(|tip| Some(tip) == begun.tip);
    let begun = begun.filter(|it| !task.folder.exists() && it.archive.folder.is_dir());
    Ok(begun.filter(is_current).map(|begun| begun.archive))
}

/// The archive of a task that is gone. It deletes what a killed clean-up has left of it.
pub fn already_done(dirs: &Dirs, name: &TaskName) -> Result<Option<Archive>> {
    if Task::find(dirs, name)?.is_some() {
        return Ok(None);
    }
    let Some(archive) = Archive::all(dirs).rfind(|it| it.task == name.as_str()) else {
        return Ok(None);
    };
    delete(&dirs.state.join(TRASH).join(name.as_str())).map(|()| Some(archive))
}

/// The first step. `drafts` are the unsent ones, as `(file name, text)`.
pub fn archive(dirs: &Dirs, task: &Task, drafts: &[(String, String)]) -> Result<Archive> {
    if let Some(archive) = unfinished(task)? {
        return Ok(archive);
    }
    let archive = Archive::make(dirs, task, drafts).context("nothing was removed")?;
    let begun = Begun { archive, tip: task.tip().ok() };
    store::write_json(&begun_file(task), VERSION, &begun).map(|()| begun.archive)
}

/// The second step, after [`archive`].
pub fn remove(dirs: &Dirs, task: &Task, lock: &TaskLock) -> Result<()> {
    discard(&task.folder, &task.folder.with_file_name(TRASH))?;
    if let Ok(repo) = task.repo() {
        remove_from_clone(task, &repo, lock)?;
    }
    discard(&task.state, &dirs.state.join(TRASH))
}

pub fn refuse_others_folder(task: &Task) -> Result<()> {
    let folder = task.folder.display();
    let is_there = task.folder.symlink_metadata().is_ok();
    let is_ours = !task.folder.is_symlink() && worktree::belongs_to(&task.folder, &task.git_dir);
    if is_there && !(task.made_by_agw && is_ours) {
        let cause = format!("{folder} is not the worktree that agw made, so it was not removed");
        return Err(problem(cause, "move or remove it yourself, then run this again"));
    }
    if task.git_dir.join("locked").exists() {
        return Err(problem(format!("{folder} is locked"), "`git worktree unlock` it first"));
    }
    Ok(())
}

/// A folder is either whole or gone, never half deleted where it was.
fn discard(folder: &Path, trash: &Path) -> Result<()> {
    let discarded = trash.join(folder.file_name().context("a folder without a name")?);
    delete(&discarded)?;
    if folder.exists() {
        store::make_folder(trash)?;
        store::rename(folder, &discarded)?;
        delete(&discarded)?;
    }
    // It stays if another clean-up is using it.
    let _ = std::fs::remove_dir(trash);
    Ok(())
}

fn delete(folder: &Path) -> Result<()> {
    store::remove(folder).hint("remove that folder yourself; its work is archived")
}

/// Removes the worktree's registration, agw's refs and, if agw made it, the branch.
fn remove_from_clone(task: &Task, repo: &Repo, lock: &TaskLock) -> Result<()> {
    let (_clone, trash) = (repo.lock()?, repo.common.join("agw-trash"));
    if let Some(git_dir) = worktree::registered(repo, &task.folder) {
        discard(&git_dir, &trash)?;
    }
    // Under the clone's lock, anything else in there is left from a killed clean-up.
    delete(&trash)?;
    let (mut refs, branch) = (repo.refs("%(refname)", &[&task.own_ref("")])?, task.branch_ref());
    let reflog = repo.git().args(["log", "--walk-reflogs", "--format=%gs", &branch, "--"]);
    let reflog = if repo.commit(&branch)?.is_some() { reflog.text()? } else { String::new() };
    let is_ours = task.branch.starts_with("agw/") || reflog.lines().last() == Some("agw: set up");
    if task.made_by_agw && is_ours && repo.refs("%(worktreepath)", &[&branch])?.is_empty() {
        refs.push(branch.to_string());
    }
    let delete = repo.git().args(["update-ref", "--stdin"]).with_watchdog(Some(lock.file()));
    delete.input_lines(refs.iter().map(|name| format!("delete {name}"))).run()
}

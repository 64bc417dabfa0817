//! During a run, the worktree points at a private git folder. Afterwards the agent's commits are
//! imported from there onto the task's branch, which can be repeated after a kill.

mod commit_hooks;
mod folder;
mod steering;

use std::collections::BTreeSet;

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

pub use commit_hooks::CommitHooks;
pub use folder::{CONTROL, PrivateDir};

use super::unfinished::Import;
use super::{Task, TaskLock};
use crate::common::{Hint, store, text};

use crate::worker::git::{CommitId, Failure, worktree};

const VERSION: u32 = 1;

#[derive(Default, Serialize, Deserialize)]
struct RunStart {
    /// The branch's tip when the run began.
    tip: CommitId,
    /// The ids of the [`steering::markers`] that were there before.
    repositories: BTreeSet<u64>,
    /// False in an older record, whose run had a sandbox that kept the protected names free.
    #[serde(default)]
    has_all_markers: bool,
}

pub fn private_dir(task: &Task) -> PathBuf {
    // srt does not bring links into a closed folder.
    store::real_path(&task.state).join("git")
}

/// Whether a run's commits have yet to be imported.
pub fn is_attached(task: &Task) -> bool {
    start_file(task).exists()
}

fn start_file(task: &Task) -> PathBuf {
    task.state.join("loan.json")
}

/// Returns what must stay read-only for nothing to steer the owner's git or agent.
pub fn attach(task: &Task, _lock: &TaskLock) -> Result<Vec<PathBuf>> {
    PrivateDir::of(task)?.make(task)?;
    let nested = steering::markers(task)?;
    let start = RunStart {
        tip: task.tip()?,
        repositories: nested.iter().map(|m| m.id).collect(),
        has_all_markers: true,
    };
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

/// For a run that was killed, if there is one. Returns notices for the owner.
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
    for name in steering::disable_new(task, &start)? {
        let name = name.display();
        notices.push(format!(
            "The run created something that could change how your git or your agent behaves; agw renamed it to {name}"
        ));
    }
    if task.folder.is_dir() {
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
                notices.push(format!("Could not import the agent's commits ({error:#}); {kept}"));
            }
            Some("the agent's commits could not be imported".to_owned())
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
        let passed = CommitHooks::passed(&self.private.path);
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
            CommitHooks::of(task)?.record(old, &new, &passed)?;
            let advance = ["update-ref", "--create-reflog", "-m", "agw: run", &branch, &new];
            let advance = repo.git().args(advance).arg(now.unwrap_or_default());
            advance.with_watchdog(Some(self.lock.file())).run()?;
        }
        if !task.folder.is_dir() || !task.git_dir.is_dir() {
            return Ok(None);
        }
        let (undone, steering) =
            (self.restore_worktree(old)?, steering::committed(task, old, &new)?);
        if steering.is_empty() {
            return Ok(undone);
        }
        let why = format!("a commit changes {}, which no run may change", text::paths(steering));
        self.notices.push(format!("Read it before you check it out or push it: {why}"));
        Ok(undone.or(Some(why)))
    }
}

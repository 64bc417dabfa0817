//! A throw-away checkout of one commit, in which a request's code may run. It has a git folder and
//! notes of its own, so nothing that happens there reaches the task.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::private_git::PrivateDir;
use super::{RESERVED, Record, SHARED, Task, TaskLock, reserved_in};
use crate::common::{Confined, Process, store};
use crate::worker::git::{CommitId, config, index, worktree};

/// Beside the tasks' folders. No task's name begins like this.
const COPIES: &str = "_copies";
const SUBMODULE_MODE: &str = "160000 ";

/// Dropping it removes it.
pub struct TaskCopy<'a> {
    /// For the sandbox and the harness. Once a command has run there, its git folder is not to be
    /// trusted until [`Self::reset`].
    pub task: Task,
    original: &'a Task,
    lock: &'a TaskLock,
    commit: CommitId,
    root: PathBuf,
}

impl<'a> TaskCopy<'a> {
    /// `name` tells it from the task's other copies. It has no files before [`Self::reset`].
    pub fn new(
        original: &'a Task,
        lock: &'a TaskLock,
        name: &str,
        commit: &CommitId,
    ) -> Result<Self> {
        let root = folder_of_copies(original).join(name);
        store::remove(&root)?;
        let (folder, state) = (root.join(original.name.as_str()), root.join("state"));
        [&state, &root.join(SHARED)].into_iter().try_for_each(|it| store::make_folder(it))?;
        let record = Record { folder, git_dir: state.join("git"), ..original.record.clone() };
        let git_config = original.git_config()?.to_vec().into();
        let task = Task { record, state, cache: original.cache.clone(), git_config };
        Ok(Self { task, original, lock, commit: commit.clone(), root })
    }

    /// Makes its files those of the commit. What git ignores stays, so that a build is not repeated.
    pub fn reset(&self) -> Result<()> {
        // A command may have left a folder that git cannot empty.
        self.check_out().or_else(|_| {
            store::remove(&self.task.folder)?;
            store::remove(&self.index())?;
            self.check_out()
        })?;
        let (original, files) = (self.original, self.task.files());
        let tracked = reserved_in(&original.repo()?, &self.commit)?;
        tracked
            .iter()
            .map(String::as_str)
            .chain(RESERVED)
            .try_for_each(|name| files.remove(name))?;
        self.task.make_note_folders()?;

        let private = PrivateDir::of(&self.task)?;
        private.make(original)?;
        let git_files = Confined::new(&private.path);
        ["MERGE_HEAD", "MERGE_MSG"].iter().try_for_each(|name| git_files.remove(name))?;
        git_files.write_line(&original.branch_ref(), &self.commit)?;
        index::copy_with_time(&self.index(), &private.path.join("index"))?;
        worktree::point_at(&self.task.folder, &private.path)?;
        if original.is_own { original.copy_included_to(&self.task.folder) } else { Ok(()) }
    }

    /// Out of every sandbox's reach, unlike the one in the copy's git folder.
    fn index(&self) -> PathBuf {
        self.task.state.join("index")
    }

    fn check_out(&self) -> Result<()> {
        let (folder, index) = (&self.task.folder, &self.index());
        store::make_folder(folder)?;
        // With the task's own git folder, so that a partial clone can fetch what it lacks.
        let git = || {
            anyhow::Ok(in_folder(super::checkout::writer(self.original, self.lock)?, folder, index))
        };
        git()?.args(["read-tree", "-u", "--reset", &self.commit]).run()?;
        git()?.args(["clean", "-ffdq"]).run()?;
        let entries = git()?.args(["ls-files", "-z", "--stage"]).text()?;
        let beyond = self.beyond_sparse_checkout(&entries)?;
        if !beyond.is_empty() {
            let checkout = [
                "checkout",
                "--ignore-skip-worktree-bits",
                "--pathspec-from-file=-",
                "--pathspec-file-nul",
            ];
            git()?
                .env("GIT_LITERAL_PATHSPECS", "1")
                .args(checkout)
                .input(index::path_list(&beyond))
                .run()?;
        }
        for entry in entries.split('\0').filter_map(|entry| entry.strip_prefix(SUBMODULE_MODE)) {
            let Some((commit, path)) = entry.split_once(" 0\t") else { continue };
            // One that the owner's clone lacks stays empty, as it does in the task.
            drop(self.check_out_submodule(commit, path));
        }
        Ok(())
    }

    /// The files in the change's folders that a sparse clone leaves out. `entries` are the index's.
    fn beyond_sparse_checkout(&self, entries: &str) -> Result<Vec<PathBuf>> {
        let task = self.original;
        if config::value(task.git_config()?, "core.sparsecheckout").is_none() {
            return Ok(Vec::new());
        }
        let changed = task.range(&task.tip()?)?.changed_paths(&task.repo()?)?;
        let folders = std::collections::HashSet::<_>::from_iter(
            changed.iter().filter_map(|path| path.parent()),
        );
        let paths =
            entries.split('\0').filter_map(|entry| Some(PathBuf::from(entry.split_once('\t')?.1)));
        let is_left_out = |path: &PathBuf| self.task.folder.join(path).symlink_metadata().is_err();
        Ok(paths
            .filter(|path| path.parent().is_some_and(|it| folders.contains(it)))
            .filter(is_left_out)
            .collect())
    }

    fn check_out_submodule(&self, commit: &str, path: &str) -> Result<()> {
        let (owners, index) =
            (self.original.clone.join(path), self.task.state.join("submodule-index"));
        store::remove(&index)?;
        self.task.files().remove(path)?;
        self.task.files().make_folder(path)?;
        let git = || Process::git(&owners).env("GIT_DIR", owners.join(".git"));
        let inert = config::inert(&config::entries(git())?);
        let git = git().envs(config::as_variables(&inert)).env("GIT_LFS_SKIP_SMUDGE", "1");
        in_folder(git, &self.task.folder.join(path), &index)
            .args(["read-tree", "-u", "--reset", commit])
            .run()
    }
}

impl Drop for TaskCopy<'_> {
    fn drop(&mut self) {
        // The next holder of the task's lock tries again.
        drop(store::remove(&self.root));
        drop(std::fs::remove_dir(folder_of_copies(self.original)));
    }
}

fn in_folder(git: Process, folder: &Path, index: &Path) -> Process {
    let git = git.arg("-C").arg(folder).env("GIT_WORK_TREE", folder);
    index::with_index(git, index).args(["-c", "core.untrackedCache=false"])
}

fn folder_of_copies(task: &Task) -> PathBuf {
    task.folder.with_file_name(COPIES).join(task.name.as_str())
}

/// Those that a killed run left.
pub(super) fn remove_all(task: &Task) {
    drop(store::remove(&folder_of_copies(task)));
}

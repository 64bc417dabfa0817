//! Git operations that a run has left half done.
//!
//! A merge goes on in the task's own git folder. Any other is undone, since its plan could name
//! commands that the owner's `git rebase --continue` would run. What it had made so far is kept.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::private_git::PrivateDir;
use super::{Task, TaskLock, scratch};
use crate::common::{Confined, Process, split_paths, store};
use crate::worker::git::{CommitId, commit_tree, index};

/// What each operation keeps in the git folder while it is under way. A bisection counts only
/// while it has another commit checked out.
const OPERATIONS: [(&str, &str); 6] = [
    ("rebase-apply/applying", "`git am`"),
    ("rebase-apply", "a rebase"),
    ("rebase-merge", "a rebase"),
    ("CHERRY_PICK_HEAD", "a cherry-pick"),
    ("REVERT_HEAD", "a revert"),
    ("sequencer", "a series of cherry-picks or reverts"),
];
/// Where git notes the uncommitted changes that it has put aside meanwhile.
const AUTOSTASHES: [&str; 3] =
    ["rebase-merge/autostash", "rebase-apply/autostash", "MERGE_AUTOSTASH"];

/// The operation, other than a merge, that is under way in a git folder.
pub fn operation(git_dir: &Path) -> Option<&'static str> {
    OPERATIONS.iter().find(|(name, _)| git_dir.join(name).exists()).map(|(_, what)| *what)
}

/// Brings a run's work from its private git folder into the task's.
pub(super) struct Import<'a> {
    pub task: &'a Task,
    pub lock: &'a TaskLock,
    pub private: PrivateDir,
    pub notices: &'a mut Vec<String>,
}

impl Import<'_> {
    /// Makes the worktree's index and files fit the branch again. Returns what was undone.
    pub fn restore_worktree(&mut self, old_tip: &CommitId) -> Result<Option<String>> {
        let (private, tip) = (&self.private, self.task.tip()?);
        let head = private.commit("HEAD")?.unwrap_or(tip.clone());
        let merging = self.read("MERGE_HEAD");
        let mut half_changed = BTreeSet::new();
        let unfinished = match (operation(&private.path), &merging) {
            (Some(operation), _) => Some(operation),
            _ if head != tip && private.path.join("BISECT_START").exists() => Some("a bisection"),
            _ if head != tip => Some("work outside its branch"),
            (None, Some(other)) if private.repo.commit(other)?.is_none() => Some("a merge"),
            (None, Some(_)) => {
                let says_it_is_done = self.task.folder.join(scratch::COMMIT_MESSAGE).exists();
                (!says_it_is_done && self.task.is_half_aborted(&tip, self.staged_paths(&tip)?)?)
                    .then_some("the abort of a merge")
            }
            _ if !index::entries(private.git(), "--unmerged")?.is_empty() => Some("a conflict"),
            (None, None) => {
                half_changed = self.task.half_checked_out(&tip)?;
                (!half_changed.is_empty())
                    .then_some("a merge or rebase that failed on a read-only file")
            }
        };
        if tip != *old_tip || unfinished.is_some() || merging.is_some() || self.task.is_merging() {
            store::remove(&self.task.git_dir.join("index.lock"))?;
            self.git()?.args(["reset", "-q"]).run()?;
        }
        let named = AUTOSTASHES.iter().find_map(|name| self.read(name));
        let autostash = named.map(|it| self.private.commit(&it)).transpose()?.flatten();
        if let Some(stash) = &autostash {
            self.rescue("the changes that git had stashed meanwhile", stash)?;
        }
        if let Some(what) = unfinished {
            index::stage(self.git()?, &self.staged_paths(&tip)? | &half_changed)?;
            return self.undo(what, &tip, &head, autostash).map(Some);
        }
        if let Some(other) = merging {
            self.continue_merge(&tip, &other)?;
        }
        Ok(None)
    }

    /// Without what the merge has staged, the next commit would undo the target's changes.
    fn continue_merge(&self, tip: &CommitId, other: &str) -> Result<()> {
        let paths = self.staged_paths(tip)?;
        let of_paths = |git| -> Result<Vec<index::Entry>> {
            let entries = index::entries(git, "--stage")?.into_iter();
            Ok(entries.filter(|entry| paths.contains(&entry.path)).collect())
        };
        let staged = of_paths(self.private.git())?;
        let check = self.task.git()?.args(["cat-file", "--batch-check"]);
        let found = check.input_lines(staged.iter().map(|it| &it.version.blob)).text()?;
        let missing: BTreeSet<&str> =
            found.lines().filter_map(|it| it.strip_suffix(" missing")).collect();
        // What the agent itself has staged is in its git folder only, and in the worktree.
        let (own, known): (Vec<_>, Vec<_>) = staged.into_iter().partition(|entry| {
            entry.version.mode != "160000" && missing.contains(&*entry.version.blob)
        });
        index::update(self.git()?, &of_paths(self.task.git()?)?, &known)?;
        let own = own.iter().filter(|entry| entry.stage == 0);
        index::stage(self.git()?, own.map(|entry| &entry.path))?;
        let git_dir = Confined::new(&self.task.git_dir);
        if let Some(message) = self.read("MERGE_MSG") {
            git_dir.write_line("MERGE_MSG", message)?;
        }
        git_dir.write_line("MERGE_HEAD", self.private.repo.commit(other)?.unwrap_or_default())
    }

    /// Only the files that are staged are put back.
    fn undo(
        &mut self,
        what: &str,
        tip: &CommitId,
        head: &CommitId,
        autostash: Option<CommitId>,
    ) -> Result<String> {
        let tree = self.git()?.arg("write-tree").text()?;
        let message = format!("The files as a run left them, in the middle of {what}");
        let kept = commit_tree(self.git()?, &tree, &[head], &message)?;
        let name = self.task.rescue_ref(&kept);
        self.private.repo.set_ref(&name, &kept)?;
        self.git()?.args(["read-tree", "-m", "-u", &tree, tip]).run()?;
        if let Some(stash) = autostash {
            // It is kept under a ref too, in case it no longer applies.
            self.git()?.args(["stash", "apply", "-q", &stash]).output()?;
        }
        self.notices.push(format!(
            "The agent left {what} unfinished. The folder is back at {}; what it had made is kept as {name}",
            tip.short()
        ));
        Ok(format!("the agent left {what} unfinished"))
    }

    pub fn rescue(&mut self, what: &str, commit: &CommitId) -> Result<()> {
        let name = self.task.rescue_ref(commit);
        self.private.export(commit, &name)?;
        self.notices.push(format!("Kept {what} as {name}"));
        Ok(())
    }

    /// Where the agent's index differs from the branch.
    fn staged_paths(&self, tip: &CommitId) -> Result<BTreeSet<PathBuf>> {
        let diff = ["diff-index", "--cached", "--name-only", "--no-renames", "-z", tip, "--"];
        let listed = self.private.git().args(diff).bytes()?;
        Ok(split_paths(&listed).filter(|path| !scratch::is_reserved_path(path)).collect())
    }

    fn read(&self, name: &str) -> Option<String> {
        let bytes = Confined::new(&self.private.path).read(name).ok()??;
        Some(String::from_utf8_lossy(&bytes).trim().replace('\0', ""))
    }

    fn git(&self) -> Result<Process> {
        Ok(self.task.git()?.with_watchdog(Some(self.lock.file())))
    }
}

//! One clone: where it is, and the questions that agw asks of it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};

use super::{CommitId, IDENTITY, RefName, clones, worktree};
use crate::common::{Hint, Lock, Process, problem};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Repo {
    /// The main checkout. For a bare repository it is the folder whose `.git` names it, or else
    /// the repository itself. No link is left in it.
    pub root: PathBuf,
    /// The git folder that all its worktrees share.
    pub common: PathBuf,
}

impl Repo {
    /// The clone that `path` is in, or is a worktree of.
    pub fn open(path: &Path) -> Result<Self> {
        let hint = "name a clone with --repo";
        if !path.is_dir() {
            return Err(problem(format!("there is no folder {}", path.display()), hint));
        }
        let ask = |what: &str| Process::git(path).args(["rev-parse", what]);
        let common = ask("--git-common-dir").text().context(path.display().to_string());
        let common = dunce::canonicalize(path.join(common.hint(hint)?))?;
        let root = match clones::root_of(&common) {
            Some(folder) => folder.to_owned(),
            None if is_bare(&common) => common.clone(),
            None => ask("--show-toplevel").text().map_or_else(|_| common.clone(), PathBuf::from),
        };
        Ok(Self { root, common })
    }

    /// As [`worktree::all`], without the tasks' folders.
    fn owners_worktrees(&self) -> impl Iterator<Item = (PathBuf, PathBuf)> {
        let is_task = |folder: &Path| folder.parent().is_some_and(|it| it.ends_with("_worktrees"));
        worktree::all(self).into_iter().filter(move |(_, it)| it.is_dir() && !is_task(it))
    }

    /// Where the owner keeps files such as `.env`. A bare clone has them in one of its worktrees.
    pub fn main_checkout(&self, default_branch: &str) -> Option<PathBuf> {
        if !is_bare(&self.common) {
            return Some(self.root.clone());
        }
        let on_default = format!("ref: refs/heads/{default_branch}\n");
        let ranked = self.owners_worktrees().map(|(git_dir, folder)| {
            let head = std::fs::read_to_string(git_dir.join("HEAD")).unwrap_or_default();
            (head != on_default, folder)
        });
        ranked.min().map(|(_, folder)| folder)
    }

    pub fn name(&self) -> String {
        clones::name(&self.root)
    }

    pub fn git(&self) -> Process {
        Process::git(&self.root)
    }

    /// Held around a fetch, and around adding or removing a worktree: these fail if run at once.
    pub fn lock(&self) -> Result<Lock> {
        Lock::on_folder(&self.common)
    }

    pub fn lock_within(&self, limit: Duration) -> Result<Lock> {
        Lock::on_folder_within(&self.common, limit)
    }

    /// The commit that a ref or id names, if the clone has it.
    pub fn commit(&self, name: &str) -> Result<Option<CommitId>> {
        commit_named(self.git(), name)
    }

    pub fn merge_base(&self, one: &CommitId, other: &CommitId) -> Result<Option<CommitId>> {
        Ok(self.merge_base_of(&[], [one, other])?.map(CommitId::new))
    }

    /// True also for the same commit.
    pub fn is_ancestor(&self, older: &CommitId, newer: &CommitId) -> Result<bool> {
        Ok(self.merge_base_of(&["--is-ancestor"], [older, newer])?.is_some())
    }

    /// A commit that the clone lacks, such as a remote's new tip, is related to no other.
    pub(super) fn merge_base_of(
        &self,
        options: &[&str],
        commits: [&CommitId; 2],
    ) -> Result<Option<String>> {
        match self.git().arg("merge-base").args(options).args(commits).answer() {
            Err(_) if self.commit(commits[0])?.and(self.commit(commits[1])?).is_none() => Ok(None),
            answer => answer,
        }
    }

    pub fn is_shallow(&self) -> bool {
        self.common.join("shallow").exists()
    }

    /// The branches below `refs/heads` or `refs/remotes`, without any remote's name.
    pub fn branches(&self, folder: &str) -> Result<Vec<String>> {
        let depth = if folder == "remotes" { 3 } else { 2 };
        self.refs(&format!("%(refname:lstrip={depth})"), &[&format!("refs/{folder}")])
    }

    /// One line for each ref that matches, in a format of `git for-each-ref`.
    pub fn refs(&self, format: &str, patterns: &[&str]) -> Result<Vec<String>> {
        let list = self.git().args(["for-each-ref", "--format", format]).args(patterns);
        Ok(list.text()?.lines().map(str::to_owned).collect())
    }

    pub fn tree(&self, commit: &CommitId) -> Result<String> {
        self.git().args(["rev-parse", "--verify", &format!("{commit}^{{tree}}")]).text()
    }

    pub fn set_ref(&self, name: &RefName, commit: &CommitId) -> Result<()> {
        self.git().args(["update-ref", name, commit]).with_watchdog(None).run()
    }

    pub fn top_entries(&self, commit: &str) -> Result<Vec<String>> {
        let list = self.git().args(["ls-tree", "--full-tree", "-z", "--name-only", commit]);
        Ok(list.text()?.split_terminator('\0').map(str::to_owned).collect())
    }
}

/// A `.git` with an index belongs to a checkout, which saves starting git.
fn is_bare(common: &Path) -> bool {
    let ask =
        || Process::git(common).env("GIT_DIR", common).args(["config", "--bool", "core.bare"]);
    let is_usual = common.ends_with(".git") && common.join("index").exists();
    !is_usual && ask().answer().is_ok_and(|said| said.as_deref() == Some("true"))
}

#[derive(Debug, thiserror::Error)]
#[error("git has no user name or email, so an agent cannot commit")]
pub struct UnknownIdentity;

pub fn check_identity(git: Process) -> Result<()> {
    let known = git.args(["var", "GIT_COMMITTER_IDENT"]).run().map_err(|_| UnknownIdentity);
    known.hint("set user.name and user.email with `git config --global`")
}

/// None if HEAD is detached.
pub fn checked_out_branch(git: Process) -> Result<Option<String>> {
    let head = git.args(["symbolic-ref", "-q", "HEAD"]).answer()?;
    Ok(head.and_then(|head| head.strip_prefix("refs/heads/").map(str::to_owned)))
}

pub fn commit_tree(git: Process, tree: &str, parents: &[&str], message: &str) -> Result<CommitId> {
    let commit = git.args(IDENTITY).args(["commit-tree", "--no-gpg-sign", "-m", message, tree]);
    commit.args(parents.iter().flat_map(|parent| ["-p", parent])).text().map(CommitId::new)
}

pub fn commit_named(git: Process, name: &str) -> Result<Option<CommitId>> {
    let ask = ["rev-parse", "-q", "--verify", "--end-of-options", &format!("{name}^{{commit}}")];
    Ok(git.args(ask).answer()?.map(CommitId::new))
}

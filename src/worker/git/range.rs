//! What a request would do to its target, and whether two versions of it do the same.
//!
//! Two versions are compared by replaying the old one on the new one's base, as a rebase would.
//! Whatever the new head has besides is a change, also if it came in with a merge.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::merge::{Merged, merge};
use super::patch::{Patch, Show};
use super::{CommitId, Repo};

/// A request as it stood at one time.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Range {
    pub merge_base: CommitId,
    pub head: CommitId,
    /// Where the two have merged each other's commits, they have several merge bases.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub other_bases: Vec<CommitId>,
}

impl Range {
    pub fn new(merge_base: &CommitId, head: &CommitId) -> Self {
        Self { merge_base: merge_base.clone(), head: head.clone(), other_bases: Vec::new() }
    }

    /// None if `head` shares no history with `target`.
    pub fn of(repo: &Repo, head: &CommitId, target: &CommitId) -> Result<Option<Self>> {
        let listed = repo.merge_base_of(&["--all"], [head, target])?.unwrap_or_default();
        let mut bases = listed.lines().map(CommitId::new);
        let Some(merge_base) = bases.next() else { return Ok(None) };
        Ok(Some(Self { merge_base, head: head.clone(), other_bases: bases.collect() }))
    }

    pub fn patch(&self, repo: &Repo, show: Show) -> Result<Patch> {
        Patch::between(repo, &self.base(repo)?, &self.head, show)
    }

    /// What changed since `old`, without what a rebase or a merge brought in from the target.
    /// Where those conflicted with the request, it shows how the conflict was resolved.
    pub fn patch_since(&self, repo: &Repo, old: &Self, show: Show) -> Result<Patch> {
        Patch::between(repo, &self.replay(repo, old)?, &self.head, show)
    }

    /// A renamed file has both its names here.
    pub fn changed_paths(&self, repo: &Repo) -> Result<Vec<std::path::PathBuf>> {
        repo.git()
            .args(["diff-tree", "-r", "-z", "--name-only", &self.merge_base, &self.head])
            .paths()
    }

    /// The tree of `old` as it would be on this version's base.
    pub fn replay(&self, repo: &Repo, old: &Self) -> Result<String> {
        let trees = [&*old.base(repo)?, &self.base(repo)?, &old.head];
        Ok(merge(repo, trees, self.head.short())?.tree)
    }

    pub fn effect(&self, repo: &Repo) -> Result<Effect> {
        Ok(Effect { from: self.base(repo)?, to: self.head.to_string() })
    }

    pub fn has_same_effect(&self, repo: &Repo, other: &Self) -> Result<bool> {
        Ok(self == other || self.effect(repo)?.is_same_as(repo, &other.effect(repo)?)?)
    }

    /// What a merge into `target` would change there: less than its patch, if the target has made
    /// some of its changes too. None if they conflict.
    pub fn merged_into(&self, repo: &Repo, target: &CommitId) -> Result<Option<Effect>> {
        let Merged { tree, is_clean } = self.merge_with(repo, target)?;
        Ok(is_clean.then(|| Effect { from: target.to_string(), to: tree }))
    }

    pub fn merge_with(&self, repo: &Repo, target: &CommitId) -> Result<Merged> {
        merge(repo, [&self.base(repo)?, target, &self.head], "")
    }

    /// What the request and its target have in common: the merge of all their merge bases.
    fn base(&self, repo: &Repo) -> Result<String> {
        let mut tree = self.merge_base.to_string();
        for other in &self.other_bases {
            let shared = match Self::of(repo, &self.merge_base, other)? {
                Some(shared) => shared.base(repo)?,
                None => repo.git().arg("mktree").text()?,
            };
            tree = merge(repo, [&shared, &tree, other], "")?.tree;
        }
        Ok(tree)
    }
}

/// The change from one tree, or commit, to another.
#[derive(PartialEq)]
pub struct Effect {
    from: String,
    to: String,
}

impl Effect {
    /// Each is replayed on the other. One direction alone would miss a change that the target now
    /// has and the request has lost.
    pub fn is_same_as(&self, repo: &Repo, other: &Self) -> Result<bool> {
        Ok(self == other || (self.replays_as(repo, other)? && other.replays_as(repo, self)?))
    }

    fn replays_as(&self, repo: &Repo, other: &Self) -> Result<bool> {
        let merged = merge(repo, [&self.from, &other.from, &self.to], "")?;
        let trees = [&merged.tree, &other.to].map(|name| format!("{name}^{{tree}}"));
        let trees = repo.git().arg("rev-parse").args(trees).text()?;
        Ok(merged.is_clean && trees.split_once('\n').is_some_and(|(one, other)| one == other))
    }
}

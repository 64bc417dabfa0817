//! What a request would do to its target, and whether two versions of it do the same.
//!
//! Two versions are compared by replaying the old one on the new one's base, as a rebase would.
//! Whatever the new head has besides is a change, also if it came in with a merge.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::merge::{Merged, merge};
use super::patch::{Patch, Show};
use super::{Repo, short};

/// A request as it stood at one time.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Range {
    pub merge_base: String,
    pub head: String,
    /// Where the two have merged each other's commits, they have several merge bases.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub other_bases: Vec<String>,
}

impl Range {
    pub fn new(merge_base: &str, head: &str) -> Self {
        Self { merge_base: merge_base.into(), head: head.into(), other_bases: Vec::new() }
    }

    /// None if `head` shares no history with `target`.
    pub fn of(repo: &Repo, head: &str, target: &str) -> Result<Option<Self>> {
        let listed = repo.merge_base_of(&["--all"], [head, target])?;
        let listed = listed.unwrap_or_default();
        let mut bases = listed.lines().map(str::to_owned);
        let Some(merge_base) = bases.next() else { return Ok(None) };
        Ok(Some(Self { merge_base, head: head.into(), other_bases: bases.collect() }))
    }

    /// The whole of what it would change.
    pub fn patch(&self, repo: &Repo, show: Show) -> Result<Patch> {
        Patch::between(repo, &self.base(repo)?, &self.head, show)
    }

    /// What changed since `old`, without what a rebase or a merge brought in from the target.
    /// Where those conflicted with the request, it shows how the conflict was resolved.
    pub fn patch_since(&self, repo: &Repo, old: &Self, show: Show) -> Result<Patch> {
        let trees = [&*old.base(repo)?, &self.base(repo)?, &old.head];
        Patch::between(repo, &merge(repo, trees, short(&self.head))?.tree, &self.head, show)
    }

    /// It is replayed both ways, since a request that has lost a change to its target replays
    /// like one that still has it.
    pub fn has_same_effect(&self, repo: &Repo, other: &Self) -> Result<bool> {
        if self == other {
            return Ok(true);
        }
        let (base, other_base) = (self.base(repo)?, other.base(repo)?);
        Ok(replays_as(repo, [&base, &self.head], [&other_base, &other.head])?
            && replays_as(repo, [&other_base, &other.head], [&base, &self.head])?)
    }

    /// What a merge into the commit `target` would change there: less than its patch, if the target
    /// has made some of its changes too. None if they conflict. Its `head` is a tree.
    pub fn merged_into(&self, repo: &Repo, target: &str) -> Result<Option<Self>> {
        let merged = self.merge_with(repo, target)?;
        Ok(merged.is_clean.then(|| Self::new(target, &merged.tree)))
    }

    pub fn merge_with(&self, repo: &Repo, target: &str) -> Result<Merged> {
        merge(repo, [&self.base(repo)?, target, &self.head], "")
    }

    /// What the request and its target have in common: the merge of all their merge bases.
    fn base(&self, repo: &Repo) -> Result<String> {
        let mut tree = self.merge_base.clone();
        for other in &self.other_bases {
            let shared = match Self::of(repo, &self.merge_base, other)? {
                Some(shared) => shared.base(repo)?,
                None => repo.git().args(["mktree"]).text()?,
            };
            tree = merge(repo, [&shared, &tree, other], "")?.tree;
        }
        Ok(tree)
    }
}

/// Whether the change `from`..`to`, replayed on `onto`, gives `expected`.
fn replays_as(repo: &Repo, [from, to]: [&str; 2], [onto, expected]: [&str; 2]) -> Result<bool> {
    let merged = merge(repo, [from, onto, to], "")?;
    let trees = [&*merged.tree, expected].map(|name| format!("{name}^{{tree}}"));
    let trees = repo.git().arg("rev-parse").args(trees).text()?;
    Ok(merged.is_clean && trees.split_once('\n').is_some_and(|(one, other)| one == other))
}

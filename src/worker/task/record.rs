//! `task.json`: the facts about a task that an agent cannot change.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::TaskName;
use crate::common::store::Corrupt;
use crate::common::{problem, store};
use crate::worker::forge::Locator;
use crate::worker::git::{CommitId, RefName, clones};

const VERSION: u32 = 1;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub name: TaskName,
    pub created: jiff::Timestamp,
    pub folder: PathBuf,
    /// The worktree's git folder, inside the clone's.
    pub git_dir: PathBuf,
    pub clone: PathBuf,
    pub clone_git_dir: PathBuf,
    pub remote: Option<String>,
    pub branch: String,
    pub default_branch: String,
    /// The branch that the work is to be merged into.
    pub target: String,
    /// The forge's ref for the request's head. None where the task is not a request.
    pub head_ref: Option<RefName>,
    /// The request's head as last fetched, or the commit that other work began at.
    pub head: CommitId,
    /// The target's tip as last fetched.
    pub base: CommitId,
    pub merge_base: CommitId,
    /// The commit that agw last put the branch at. Whatever lies beyond is the task's own work.
    pub start: CommitId,
    /// False for another person's request, and where no forge has said whose it is.
    pub is_own: bool,
    /// False for a worktree that the owner made.
    pub made_by_agw: bool,
    pub locator: Option<Locator>,
    #[serde(default)]
    pub target_source: TargetSource,
    /// The files that `.worktreeinclude` has listed for this task.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub included: BTreeSet<String>,
    /// A change to the folder that was begun and may not have been finished.
    pub(super) unfinished: Option<Step>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TargetSource {
    /// The target is the remote's default branch, and follows it.
    #[default]
    Default,
    Guess,
    /// By the owner or the forge.
    Named,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Step {
    Attach,
    FirstCheckout,
    MoveTo(CommitId),
}

impl Record {
    pub(super) const FILE: &str = "task.json";

    pub(super) fn load(state: &Path) -> Result<Option<Self>> {
        let path = state.join(Self::FILE);
        store::read_json(&path, VERSION).map_err(|error| {
            if !error.is::<Corrupt>() {
                return error;
            }
            let name = state.file_name().unwrap_or_default().display();
            let hint = format!("`agw-run setup {name}` rebuilds it from the task's folder");
            problem(error.root_cause().to_string(), hint).context(Corrupt(path))
        })
    }

    pub(super) fn save(&self, state: &Path) -> Result<()> {
        store::write_json(&state.join(Self::FILE), VERSION, self)
    }

    pub fn branch_ref(&self) -> RefName {
        RefName::of_branch(&self.branch)
    }

    /// One of the task's refs in the clone, all of which lie below `refs/agw/<task>/`.
    pub fn own_ref(&self, name: &str) -> RefName {
        own_ref(&self.name, name)
    }

    /// Keeps a commit that is on no branch from being pruned.
    pub fn rescue_ref(&self, commit: &CommitId) -> RefName {
        self.own_ref(&format!("rescued/{}", commit.short()))
    }

    /// The name of the clone's folder, as task names spell it.
    pub fn repo_name(&self) -> String {
        super::slug(&clones::name(&self.clone))
    }
}

pub(super) fn own_ref(task: &TaskName, name: &str) -> RefName {
    RefName::new(format!("refs/agw/{task}/{name}"))
}

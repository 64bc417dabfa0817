//! A task: a worktree with `_scratch/`, and what agw remembers about it out of the agent's reach.

mod archive;
mod branch;
mod changes;
mod checkout;
mod copy;
mod git_locks;
mod halfway;
mod include;
mod lock;
mod name;
mod notices;
mod outgoing;
mod pin;
pub mod private_git;
mod record;
pub mod removal;
mod repo_config;
pub mod resolve;
mod scratch;
mod setup;
mod ticket;
pub mod unfinished;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::OnceLock;

use anyhow::Result;

pub use archive::{Archive, Survey};
pub use changes::Unfiltered;
pub use checkout::tracks_reserved;
pub use copy::TaskCopy;
pub use repo_config::{BuiltInService, Prove, RepoConfig, ServiceConfig, for_repo};

pub use branch::rename_unused_branch;
pub use lock::{Holder, TaskLock};
pub use name::{TaskKind, TaskName, slug};
pub use notices::Notices;
pub use outgoing::{Findings, Outgoing};
pub use record::{Record, TargetSource};
pub use scratch::{
    BRIEFING, COMMIT_MESSAGE, HANDOFF, RESERVED, SCRATCH, SHARED, STATE, reserved_in,
};
pub use setup::{Start, TaskSpec, set_up};
pub use ticket::{ClosingComment, TicketLink};

use super::git::{CommitId, Range, Repo, checked_out_branch, config, control};
use crate::common::{Confined, Dirs, Lock, Process, problem, store, text};

/// In a task's state folder.
pub const OWN_CACHE: &str = "cache";

#[derive(Clone, Debug)]
pub struct Task {
    pub record: Record,
    /// The task's own folder in agw's state. Whatever is kept here goes when the task does.
    pub state: PathBuf,
    /// Its package cache, if it is another person's. Its copies share that.
    pub cache: PathBuf,
    git_config: OnceLock<Vec<config::Entry>>,
}

impl std::ops::Deref for Task {
    type Target = Record;

    fn deref(&self) -> &Record {
        &self.record
    }
}

#[derive(Clone, Debug)]
pub struct Workspace {
    pub dirs: Dirs,
    /// The folder that holds the owner's clones.
    pub root: PathBuf,
    /// By the clone's name.
    pub repos: BTreeMap<String, RepoConfig>,
}

impl Workspace {
    /// `_worktrees/`, with no link left in its path once it exists.
    pub fn worktrees(&self) -> PathBuf {
        store::real_path(&self.root.join("_worktrees"))
    }
}

pub fn state_folder(dirs: &Dirs, name: &TaskName) -> PathBuf {
    dirs.state.join("tasks").join(name.as_str())
}

impl Task {
    /// The names of all tasks, sorted. It reads one folder and no file.
    pub fn names(dirs: &Dirs) -> Vec<TaskName> {
        let names = Confined::new(dirs.state.join("tasks")).list("");
        let names = names.iter().filter_map(|name| name.parse().ok());
        names.filter(|name| state_folder(dirs, name).join(Record::FILE).exists()).collect()
    }

    /// The name of the task that differs from this one in letter case at most. On a volume that
    /// ignores case the two would share a folder, and elsewhere they would do one job twice.
    pub fn spelling(dirs: &Dirs, typed: TaskName) -> TaskName {
        let (known, folded) = (Self::names(dirs), typed.as_str().to_lowercase());
        let same = known.iter().find(|name| name.as_str().to_lowercase() == folded);
        same.filter(|_| !known.contains(&typed)).cloned().unwrap_or(typed)
    }

    pub fn find(dirs: &Dirs, name: &TaskName) -> Result<Option<Self>> {
        let state = state_folder(dirs, name);
        Ok(Record::load(&state)?.map(|record| Self::new(record, state)))
    }

    /// As [`Self::find`], for a name that the owner typed.
    pub fn open(dirs: &Dirs, name: &TaskName) -> Result<Self> {
        Self::find(dirs, name)?.ok_or_else(|| {
            let known = Self::names(dirs);
            let hint = match text::nearest(name.as_str(), known.iter().map(TaskName::as_str)) {
                Some(near) => format!("did you mean {near}?"),
                None => format!("`agw-run setup {name}` creates it"),
            };
            problem(format!("there is no task {name}"), hint)
        })
    }

    fn new(record: Record, state: PathBuf) -> Self {
        Self { record, cache: state.join(OWN_CACHE), state, git_config: OnceLock::new() }
    }

    /// Changes the stored record, which is read again first so that no other change is lost.
    pub fn update(&mut self, change: impl FnOnce(&mut Record)) -> Result<()> {
        store::make_folder(&self.state)?;
        let _lock = Lock::on_folder(&self.state)?;
        let mut record = Record::load(&self.state)?.unwrap_or_else(|| self.record.clone());
        change(&mut record);
        record.save(&self.state)?;
        self.record = record;
        Ok(())
    }

    pub fn repo(&self) -> Result<Repo> {
        if !self.clone_git_dir.is_dir() {
            return Err(problem(
                format!("the clone of {} is gone from {}", self.name, self.clone.display()),
                format!("clone it again and run `agw-run setup {} --repo PATH`", self.name),
            ));
        }
        Ok(Repo { root: self.clone.clone(), common: self.clone_git_dir.clone() })
    }

    /// git in the worktree. It ignores the folder's `.git` file and runs nothing from the folder.
    pub fn git(&self) -> Result<Process> {
        Ok(self.plain_git().envs(config::as_variables(&config::inert(self.git_config()?))))
    }

    pub fn git_config(&self) -> Result<&[config::Entry]> {
        if let Some(entries) = self.git_config.get() {
            return Ok(entries);
        }
        let entries = config::entries(self.plain_git())?;
        Ok(self.git_config.get_or_init(|| entries))
    }

    fn plain_git(&self) -> Process {
        Process::git(&self.folder).env("GIT_DIR", &self.git_dir).env("GIT_WORK_TREE", &self.folder)
    }

    /// The paths in the folder whose contents the owner's git would run.
    pub fn control_paths(&self) -> Result<Vec<String>> {
        Ok(control::paths(&self.folder, &self.clone_git_dir, self.git_config()?))
    }

    pub fn tip(&self) -> Result<CommitId> {
        self.repo()?.commit(&self.branch_ref())?.ok_or_else(|| {
            let hint = format!("`agw-run setup {}` creates it again", self.name);
            problem(format!("the branch {} is gone", self.branch), hint)
        })
    }

    /// What `head` would bring to the target as it was last fetched.
    pub fn range(&self, head: &CommitId) -> Result<Range> {
        let range = Range::of(&self.repo()?, head, &self.base)?;
        Ok(range.unwrap_or(Range::new(&self.merge_base, head)))
    }

    pub fn is_on_its_branch(&self) -> Result<bool> {
        Ok(checked_out_branch(self.git()?)?.as_ref() == Some(&self.branch))
    }

    pub fn is_merging(&self) -> bool {
        self.git_dir.join("MERGE_HEAD").exists()
    }

    /// The task's folder, for reads and writes that follow no link.
    pub fn files(&self) -> Confined {
        Confined::new(&self.folder)
    }
}

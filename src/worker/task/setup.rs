//! Makes a task's folder, or brings it up to date. Every step is safe to repeat.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::branch::Choices;
use super::pin::{Pinner, Pins};
use super::record::{Record, Step};
use super::{
    Task, TaskKind, TaskLock, TaskName, Workspace, checkout, private_git, scratch, state_folder,
};
use crate::common::{Hint, problem, store};
use crate::worker::forge::Locator;
use crate::worker::git::{CommitId, FetchLimit, RefName, Repo, checked_out_branch, worktree};

#[derive(Clone, Debug, Default)]
pub enum Start {
    /// The request that an `mr-` name numbers, or else the target branch.
    #[default]
    ByName,
    Request {
        head_ref: RefName,
        expected_head: Option<CommitId>,
    },
    /// The remote's branch of the same name as the task's if there is one, or else the target.
    RemoteBranch,
}

/// What is left as None keeps its stored value, or gets the default.
#[derive(Clone, Debug, Default)]
pub struct TaskSpec {
    pub name: TaskName,
    pub clone: PathBuf,
    pub start: Start,
    pub remote: Option<String>,
    /// Without one, the default branch is the target.
    pub target: Option<String>,
    /// By default `agw/<task>`. The clone's `[repo.NAME] branch` goes before either.
    pub branch: Option<String>,
    /// By default true, except for a request.
    pub is_own: Option<bool>,
    pub locator: Option<Locator>,
    /// The owner is at the terminal, so a fetch may ask for a passphrase.
    pub attended: bool,
    pub fetch_limit: FetchLimit,
}

impl TaskSpec {
    pub fn new(name: TaskName, clone: impl Into<PathBuf>) -> Self {
        Self { name, clone: clone.into(), ..Self::default() }
    }
}

/// Returns the task, and notices for the owner about its set-up.
pub fn set_up(
    workspace: &Workspace,
    spec: &TaskSpec,
    lock: &TaskLock,
) -> Result<(Task, Vec<String>)> {
    let (repo, mut notices) = (Repo::open(&spec.clone)?, Vec::new());
    let state = state_folder(&workspace.dirs, &spec.name);
    let known = known_record(&state, &spec.name, &repo, &mut notices)?;
    let worktrees = workspace.root.join("_worktrees");
    store::writing(&worktrees, std::fs::create_dir_all(&worktrees))?;
    let folder = match &known {
        Some(known) if known.folder.is_dir() => known.folder.clone(),
        _ => workspace.worktrees().join(spec.name.as_str()),
    };

    let clone_lock = repo.lock()?;
    let registered = worktree::registered(&repo, &folder);
    check_folder(&folder, registered.as_deref(), &state)?;
    super::git_locks::drop_from_own_refs(&repo.common, &spec.name)?;
    let choices = &Choices::new(workspace, &repo, spec)?;
    let pins = Pins::default();
    let pinner = Pinner { repo: &repo, spec, known: known.as_ref(), notices: &mut notices, pins };
    let pins = pinner.pin(&clone_lock, choices)?;
    let wanted = checkout::without_reserved(&repo, &pins, &mut notices)?;

    let record = match known {
        Some(known) => known,
        None => {
            let branch = branch_of(spec, &repo, &pins.branch, registered.as_deref())?;
            Record {
                name: spec.name.clone(),
                created: jiff::Timestamp::now(),
                made_by_agw: choices.0.contains(&branch),
                branch,
                start: wanted.clone(),
                is_own: spec.name.kind() != TaskKind::Request,
                ..Record::default()
            }
        }
    };
    let mut task = Task::new(record, state);
    let is_attached = registered.is_some() && folder.is_dir();
    task.update(|record| {
        (record.clone, record.clone_git_dir) = (repo.root.clone(), repo.common.clone());
        (record.remote, record.head_ref) = (pins.remote, pins.head_ref);
        (record.default_branch, record.target) = (pins.default_branch, pins.target);
        (record.head, record.base, record.merge_base) = (pins.head, pins.base, pins.merge_base);
        record.target_source = pins.target_source;
        record.is_own = spec.is_own.unwrap_or(record.is_own);
        record.locator = spec.locator.clone().or(record.locator.take());
        record.git_dir = registered.clone().unwrap_or_default();
        // A `.git` file shows that the files here were checked out before.
        if !is_attached && !folder.join(".git").exists() {
            record.unfinished = Some(Step::Attach);
        }
        record.folder = folder;
    })?;
    worktree::exclude(&repo, &clone_lock, &scratch::EXCLUDE_LINES)?;
    ensure_branch(&mut task, &repo, &wanted)?;
    if !is_attached {
        if let Some(of_deleted_folder) = registered {
            store::remove(&of_deleted_folder)?;
        }
        let hint =
            format!("if {} is checked out elsewhere, switch away from it there", task.branch);
        let git_dir =
            worktree::attach(&repo, &clone_lock, &task.folder, &task.branch).hint(hint)?;
        task.update(|record| record.git_dir = git_dir)?;
    }
    drop(clone_lock);

    notices.extend(private_git::import_after_kill(&task, lock)?);
    worktree::point_at(&task.folder, &task.git_dir)?;
    checkout::finish(&mut task, lock, &mut notices)?;
    checkout::follow(&mut task, lock, &wanted, &mut notices)?;
    task.make_note_folders()?;
    task.refresh_filtered()?;
    Ok((task, notices))
}

fn known_record(
    state: &Path,
    name: &TaskName,
    repo: &Repo,
    notices: &mut Vec<String>,
) -> Result<Option<Record>> {
    let known = match Record::load(state) {
        Err(error) if error.is::<store::Corrupt>() => {
            let aside = state.join(Record::FILE).with_added_extension("damaged");
            store::rename(&state.join(Record::FILE), &aside)?;
            notices.push(format!("Rebuilt the task's record; the old one is {}", aside.display()));
            None
        }
        loaded => loaded?,
    };
    match &known {
        Some(known) if known.clone_git_dir != repo.common && known.clone_git_dir.is_dir() => {
            let cause = format!("{name} belongs to the clone {}", known.clone.display());
            let hint = format!("choose another name, or remove it with `agw-run clean {name}`");
            Err(problem(cause, hint))
        }
        _ => Ok(known),
    }
}

/// Notes may be there already. Another repository may not.
fn check_folder(folder: &Path, registered: Option<&Path>, state: &Path) -> Result<()> {
    let elsewhere = worktree::pointed_at(folder).filter(|git_dir| {
        let named = std::fs::read_to_string(git_dir.join("gitdir")).unwrap_or_default();
        git_dir.is_dir() && !git_dir.starts_with(state) && !named.contains("/.new/")
    });
    let what = match folder.symlink_metadata() {
        Ok(found) if !found.is_dir() => "is a link or a file",
        _ if folder.join(".git").is_dir() => "is a repository of its own",
        _ if registered.is_none() && elsewhere.is_some() => {
            "is another clone's worktree, or was moved"
        }
        _ => return Ok(()),
    };
    Err(problem(format!("{} {what}", folder.display()), "move it away, or choose another name"))
}

/// A worktree that exists keeps the branch that it is on.
fn branch_of(spec: &TaskSpec, repo: &Repo, chosen: &str, git_dir: Option<&Path>) -> Result<String> {
    let Some(git_dir) = git_dir else { return Ok(chosen.into()) };
    checked_out_branch(repo.git().env("GIT_DIR", git_dir))?.ok_or_else(|| {
        let hint = format!("run `git switch -c {chosen}` there");
        problem(format!("the worktree {} is not on a branch", spec.name), hint)
    })
}

/// A branch that exists is used as it is.
fn ensure_branch(task: &mut Task, repo: &Repo, wanted: &CommitId) -> Result<()> {
    if repo.commit(&task.branch_ref())?.is_some() {
        return Ok(());
    }
    if repo.commit(&task.start)?.is_none() {
        task.update(|record| record.start = wanted.to_owned())?;
    }
    // A clean-up knows by the reflog that the branch is agw's, and a bare clone needs the flag.
    let create = ["update-ref", "--create-reflog", "-m", "agw: set up", &task.branch_ref()];
    repo.git().args(create).args([&task.start, ""]).with_watchdog(None).run()
}

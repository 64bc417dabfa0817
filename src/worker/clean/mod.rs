//! Removes a task, once whatever exists nowhere else is in an archive that has been read back.
//!
//! The folder leaves in one rename, and the task's record goes last, so the next clean-up can
//! finish one that was killed.

mod archive;
mod rebuilt;
mod survey;
mod tarball;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use archive::Archive;

use super::App;
use super::drafts::{JOURNAL, Store};
use super::forge::TopicState;
use super::git::{Repo, worktree};
use super::publish::{Desk, send_lock};
use super::queue::State;
use super::task::{Holder, Notices, Task, TaskLock, TaskName};
use super::ticket::Link;
use crate::common::error::{Hint, problem};
use crate::common::{store, text};

const VERSION: u32 = 1;
/// In bytes. A task with more in ignored files that nothing rebuilds goes only when it is named.
const MOST_IGNORED: u64 = 256 << 20;
const TRASH: &str = ".trash";

/// Written once the archive is checked, and before anything is removed.
#[derive(Serialize, Deserialize)]
struct Begun {
    archive: Archive,
    tip: Option<String>,
}

fn begun_file(task: &Task) -> PathBuf {
    task.state.join("cleaning.json")
}

/// The clean-up that a kill cut short after the folder had gone, unless work went on since.
fn unfinished(task: &Task) -> Result<Option<Archive>> {
    let begun = match store::read_json::<Begun>(&begun_file(task), VERSION) {
        Err(error) if error.is::<store::Corrupt>() => None,
        read => read?,
    };
    let is_current = |begun: &Begun| task.tip().ok().is_none_or(|tip| Some(tip) == begun.tip);
    let begun = begun.filter(|it| !task.folder.exists() && it.archive.folder.is_dir());
    Ok(begun.filter(is_current).map(|begun| begun.archive))
}

/// Why the task may go, such as "merged". None while the forge says that it is open, or if the
/// task has no request or ticket. A forge that does not answer is an error, never a reason.
fn reason(app: &App, task: &Task) -> Result<Option<&'static str>> {
    if unfinished(task)?.is_some() {
        return Ok(Some("half removed"));
    }
    let desk = Desk::new(app, task, false);
    if task.locator.is_none() && !desk.has_request() {
        let closed_at = Link::load(task)?.map(|link| link.closed_at(app)).transpose()?;
        return Ok(closed_at.flatten().map(|_| "closed"));
    }
    Ok(match desk.topic()?.state {
        TopicState::Open => None,
        TopicState::Merged => Some("merged"),
        TopicState::Closed => Some("closed"),
    })
}

pub enum Sweep {
    Removed {
        reason: &'static str,
        archive: Archive,
    },
    /// Its request is over, but the task is not agw's to remove now.
    Kept {
        reason: &'static str,
        why: String,
        /// The poller has not said so before.
        is_news: bool,
    },
}

impl Sweep {
    pub fn describe(&self, name: &TaskName) -> String {
        match self {
            Self::Removed { reason, archive } => {
                format!("Removed {name}, which is {reason}.\n{archive}")
            }
            Self::Kept { reason, why, .. } => format!("{name} is {reason}, but {why}."),
        }
    }
}

/// Removes the task if the forge says, now, that it is merged or closed.
pub fn if_over(app: &App, name: &TaskName) -> Result<Option<Sweep>> {
    let sweep = || {
        let task = Task::open(app, name)?;
        let Some(reason) = reason(app, &task)? else { return Ok(None) };
        remove_unasked(app, &task, reason).map(Some)
    };
    sweep().with_context(|| format!("{name} stays"))
}

/// For a task whose request or ticket is over. If it has to stay, its row says why.
pub fn remove_unasked(app: &App, task: &Task, reason: &'static str) -> Result<Sweep> {
    let in_use = TaskLock::holder(app, &task.name)?.map(|_| "it is in use, so it stays".to_owned());
    let not_ours = || refuse_others_folder(task).err().map(|why| why.to_string());
    if let Some(why) = in_use.or_else(not_ours) {
        return Ok(Sweep::Kept { reason, why, is_news: false });
    }
    let survey = task.folder.is_dir().then(|| survey::Survey::of_changes(task).ok()).flatten();
    let Some(survey) = survey.filter(|survey| survey.ignored_bytes > MOST_IGNORED) else {
        return Ok(Sweep::Removed { reason, archive: remove(app, &task.name)? });
    };
    let size = |path: &&PathBuf| task.folder.join(path).symlink_metadata().map_or(0, |it| it.len());
    let why = format!(
        "it stays: it holds over {} MB of ignored files that no build makes again, such as {}. \
     Remove those that you do not need, or archive all with `agw-run clean {}`",
        MOST_IGNORED >> 20,
        text::paths(survey.kept.iter().max_by_key(size)),
        task.name
    );
    let (mut notices, notice) = (Notices::load(task)?, format!("Not cleaned up, and {why}"));
    let known = notices.lines.len();
    notices.add(&notice, true);
    let is_news = notices.lines.len() > known;
    notices.save(task).map(|()| Sweep::Kept { reason, why, is_news })
}

/// The poller's clean-up of one feed's tasks that have been over for longer than the grace period.
pub fn after_grace(app: &App, state: &State, feed: &str) -> Vec<Result<String>> {
    let (now, grace) = (Timestamp::now(), app.config.queue.clean_after);
    let has_waited = |at: Timestamp| at.checked_add(grace).is_ok_and(|due| due <= now);
    let items = state.items_of(feed);
    let due = items.values().filter(|item| item.facts.closed_at.is_some_and(has_waited));
    let due: Vec<&str> = due.map(|item| &*item.facts.task).collect();
    let names = Task::names(app).into_iter().filter(|name| due.contains(&name.as_str()));
    names
        .filter_map(|name| match if_over(app, &name).transpose()? {
            Ok(Sweep::Kept { is_news: false, .. }) => None,
            swept => Some(swept.map(|it| it.describe(&name))),
        })
        .collect()
}

/// Refuses a task that is running or open, and a folder that agw did not make.
pub fn remove(app: &App, name: &TaskName) -> Result<Archive> {
    if Task::find(app, name)?.is_none()
        && let Some(archive) = Archive::all(app).rfind(|it| it.task == name.as_str())
    {
        delete(&app.dirs.state.join(TRASH).join(name.as_str()))?;
        return Ok(archive);
    }
    Task::open(app, name)?;
    let lock = TaskLock::take(app, name, Holder::Worker)?;
    let task = Task::open(app, name)?;
    let _no_send = send_lock(&task)?;
    refuse_others_folder(&task)?;
    let archive = match unfinished(&task)? {
        Some(archive) => archive,
        None => {
            let archive = Archive::make(app, &task).context("nothing was removed")?;
            let begun = Begun { archive, tip: task.tip().ok() };
            store::write_json(&begun_file(&task), VERSION, &begun)?;
            begun.archive
        }
    };
    if let Some(journal) = store::read(&Store::journal_path(&task))? {
        store::write_atomic(&archive.folder.join(JOURNAL), &journal)?;
    }
    discard(&task.folder, &task.folder.with_file_name(TRASH))?;
    if let Ok(repo) = task.repo() {
        leave_clone(&task, &repo, &lock)?;
    }
    discard(&task.state, &app.dirs.state.join(TRASH))?;
    Ok(archive)
}

fn refuse_others_folder(task: &Task) -> Result<()> {
    let folder = task.folder.display();
    let is_there = task.folder.symlink_metadata().is_ok();
    let names_it =
        |git_dir: PathBuf| dunce::canonicalize(&git_dir).unwrap_or(git_dir) == task.git_dir;
    let is_ours =
        !task.folder.is_symlink() && worktree::pointed_at(&task.folder).is_some_and(names_it);
    if is_there && !(task.made_by_agw && is_ours) {
        return Err(problem(
            format!("{folder} is not the worktree that agw made, so it stays"),
            "move or remove it yourself, then run this again",
        ));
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
        store::writing(&discarded, std::fs::rename(folder, &discarded))?;
        delete(&discarded)?;
    }
    // It stays if another clean-up is using it.
    let _ = std::fs::remove_dir(trash);
    Ok(())
}

fn delete(folder: &Path) -> Result<()> {
    store::remove(folder).hint("remove that folder yourself; its work is archived")
}

/// Takes the worktree's registration, agw's refs and, if agw made it, the branch.
fn leave_clone(task: &Task, repo: &Repo, lock: &TaskLock) -> Result<()> {
    let (_clone, trash) = (repo.lock()?, repo.common.join("agw-trash"));
    if let Some(git_dir) = worktree::registered(repo, &task.folder) {
        discard(&git_dir, &trash)?;
    }
    // The clone's lock makes all of it ours, with whatever a killed clean-up left.
    delete(&trash)?;
    let list = |format: &str, pattern: &str| {
        repo.git().args(["for-each-ref", &format!("--format={format}"), pattern]).text()
    };
    let mut refs: Vec<String> =
        list("%(refname)", &task.own_ref(""))?.lines().map(Into::into).collect();
    let reflog = ["log", "--walk-reflogs", "--format=%gs", &task.branch_ref(), "--"];
    let reflog = repo.git().args(reflog).answer()?.unwrap_or_default();
    let is_ours = task.branch.starts_with("agw/") || reflog.lines().last() == Some("agw: set up");
    if task.made_by_agw && is_ours && list("%(worktreepath)", &task.branch_ref())?.is_empty() {
        refs.push(task.branch_ref());
    }
    let commands: String = refs.iter().map(|name| format!("delete {name}\n")).collect();
    repo.git().args(["update-ref", "--stdin"]).input(commands).tethered(Some(lock.file())).run()
}

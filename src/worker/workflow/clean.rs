//! Decides whether a task is over, and then has it archived and removed.

use crate::worker::history::History;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::Settings;
use crate::common::{store, text};
use crate::worker::drafts::{JOURNAL, Store};
use crate::worker::forge::TopicState;
use crate::worker::publish::{PublishContext, send_lock};
use crate::worker::task::{
    Archive, Holder, Notices, Survey, Task, TaskLock, TaskName, TicketLink, removal,
};

/// In bytes. A task with more in ignored files that nothing rebuilds goes only when it is named.
const MOST_IGNORED: u64 = 256 << 20;

/// Why the task may go, such as "merged". None while the forge says that it is open, or if the
/// task has no request or ticket. A forge that does not answer is an error, never a reason.
fn reason(settings: &Settings, task: &Task) -> Result<Option<&'static str>> {
    if removal::unfinished(task)?.is_some() {
        return Ok(Some("half removed"));
    }
    let context = PublishContext::new(&settings.publish, task, false);
    if task.locator.is_none() && !context.has_request() {
        let closed_at = TicketLink::load(task)?
            .map(|link| link.closed_at(&settings.publish.keys))
            .transpose()?;
        return Ok(closed_at.flatten().map(|_| "closed"));
    }
    Ok(match context.topic()?.state {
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
pub fn if_over(settings: &Settings, name: &TaskName) -> Result<Option<Sweep>> {
    let sweep = || {
        let task = Task::open(&settings.dirs, name)?;
        let Some(reason) = reason(settings, &task)? else { return Ok(None) };
        remove_unasked(settings, &task, reason).map(Some)
    };
    sweep().with_context(|| format!("{name} was not removed"))
}

/// For a task whose request or ticket is over. If it has to stay, its row says why.
pub fn remove_unasked(settings: &Settings, task: &Task, reason: &'static str) -> Result<Sweep> {
    let in_use = TaskLock::holder(&settings.dirs, &task.name)?
        .map(|_| "it is in use, so it was not removed".to_owned());
    let not_ours = || removal::refuse_others_folder(task).err().map(|why| why.to_string());
    if let Some(why) = in_use.or_else(not_ours) {
        return Ok(Sweep::Kept { reason, why, is_news: false });
    }
    let survey = task.folder.is_dir().then(|| Survey::of_changes(task).ok()).flatten();
    let Some(survey) = survey.filter(|survey| survey.ignored_bytes > MOST_IGNORED) else {
        return Ok(Sweep::Removed { reason, archive: remove(settings, &task.name)? });
    };
    let size = |path: &&PathBuf| task.folder.join(path).symlink_metadata().map_or(0, |it| it.len());
    let why = format!(
        "it was kept: it has over {} MB of ignored files that are not build output, such as {}. \
     Remove those that you do not need, or archive all with `agw-run clean {}`",
        MOST_IGNORED >> 20,
        text::paths(survey.kept.iter().max_by_key(size)),
        task.name
    );
    let (mut notices, notice) = (Notices::load(task)?, format!("Not cleaned up; {why}"));
    let known = notices.lines.len();
    notices.add(&notice, true);
    let is_news = notices.lines.len() > known;
    notices.save(task).map(|()| Sweep::Kept { reason, why, is_news })
}

/// Refuses a task that is running or open, and a folder that agw did not make.
pub fn remove(settings: &Settings, name: &TaskName) -> Result<Archive> {
    let dirs = &settings.dirs;
    if let Some(archive) = removal::already_done(dirs, name)? {
        return Ok(archive);
    }
    Task::open(dirs, name)?;
    let lock = TaskLock::take(dirs, name, Holder::Worker)?;
    let task = Task::open(dirs, name)?;
    // The last chance. Without the forge, its notes stay pending.
    drop(PublishContext::new(&settings.publish, &task, false).follow_notes());
    let _no_send = send_lock(&task)?;
    removal::refuse_others_folder(&task)?;
    let unsent = Store::sync(&task).context("nothing was removed")?.pending().into_iter();
    let unsent: Vec<_> = unsent.map(|draft| (draft.file, draft.current.text)).collect();
    let archive = removal::archive(dirs, &task, &unsent)?;
    if let Some(journal) = store::read(&Store::journal_path(&task))? {
        store::write_atomic(&archive.folder.join(JOURNAL), &journal)?;
    }
    removal::remove(dirs, &task, &lock)?;
    // If this fails, the next `stats` or review reads the archive.
    drop(History::sync(dirs));
    Ok(archive)
}

//! What agents prepare for the owner's yes: one file each in `_scratch/drafts/`.
//!
//! The journal is the truth about them. [`Store::sync`] takes changed files into it and writes it
//! back out, so a file can be edited freely and lost harmlessly.

mod checks;
mod draft;
mod files;
mod format;
mod journal;
pub mod notify;
mod record;
pub mod sent;
mod store;
mod sync;
pub mod threads;
mod unwatched;
mod watch;

use std::path::PathBuf;

use anyhow::Result;

pub use checks::{Blocked, Checks, Tally};
pub use draft::{Attempt, Draft, Version};
pub use format::{Action, Content, Kind, compose, verdict_name};
pub use journal::{Author, Basis, Consent, End, Event, Proof};
pub use store::{Drafts, Store};
pub use unwatched::Unwatched;
pub use watch::Watch;

use super::task::{Task, TaskName};
use crate::common::dirs::Dirs;

/// The journal's file, in a task's state and in its archive.
pub const JOURNAL: &str = "journal.jsonl";

/// The open drafts, in the order in which to send them. It asks no forge.
pub fn pending(task: &Task) -> Result<Vec<Draft>> {
    Ok(Drafts::read(task)?.pending())
}

/// The files that hold the owner's words, from the task's folder. No command of a run may write them.
pub fn owners_files(task: &Task) -> Result<Vec<PathBuf>> {
    let owners = pending(task)?.into_iter().filter(Draft::is_protected);
    Ok(owners.map(|draft| files::path(&draft.file)).collect())
}

/// With the task's lock held, before set-up or after a kill. A draft written by hand counts the
/// lines that the folder shows now, and set-up may move it on.
///
/// Whatever fails here fails again, and is reported, when the drafts are next read.
pub fn take_in_changes(dirs: &Dirs, name: &TaskName) {
    drop(Task::open(dirs, name).and_then(|task| unwatched::end(&task)));
}

//! What agents prepare for the owner's confirmation: one file each in `_scratch/drafts/`.
//!
//! The journal is authoritative. [`Store::sync`] records changed files in it and restores lost
//! ones, so a file can be edited freely and lost harmlessly.

mod checks;
mod decisions;
mod draft;
mod files;
mod format;
mod journal;
pub mod likeness;
pub mod notify;
pub mod outcome;
pub mod proof;
mod record;
pub mod repair;
pub mod sent;
mod store;
mod sync;
pub mod threads;
mod unwatched;
mod watch;

use std::path::PathBuf;

use anyhow::Result;

pub use checks::{Blocked, Checks, Tally};
pub use decisions::Change;
pub use draft::{Attempt, Draft, Version, findings};
pub use files::{DRAFTS, number_in, read_text as read_file};
pub use format::{Action, Content, Kind, compose, verdict_name};
pub use journal::{Author, Basis, Consent, DeliveryCheck, End, Event, Journal};
pub use store::{Drafts, Store};
pub use unwatched::Unwatched;
pub use watch::Watch;

use super::task::{Task, TaskName};
use crate::common::dirs::Dirs;
use crate::common::text;

pub const JOURNAL: &str = "journal.jsonl";

/// The open drafts, in the order in which to send them. It asks no forge.
pub fn pending(task: &Task) -> Result<Vec<Draft>> {
    Ok(Drafts::read(task)?.pending())
}

/// The files with the owner's edits, relative to the task's folder. A run may not write them.
pub fn owners_files(task: &Task) -> Result<Vec<PathBuf>> {
    let owners = pending(task)?.into_iter().filter(Draft::is_protected);
    Ok(owners.map(|draft| files::path(&draft.file)).collect())
}

/// With the task's lock held, before set-up or after a kill. A hand-written draft's line numbers
/// refer to the commit that is checked out now, which set-up may change.
///
/// Whatever fails here fails again, and is reported, when the drafts are next read.
pub fn record_changes(dirs: &Dirs, name: &TaskName) {
    drop(Task::open(dirs, name).and_then(|task| unwatched::end(&task)));
}

/// `draft 1`, or `drafts 1, 2 and 4`.
pub fn numbers<'a>(drafts: impl IntoIterator<Item = &'a Draft>) -> String {
    let numbers = Vec::from_iter(drafts.into_iter().map(|draft| draft.number.to_string()));
    format!("draft{} {}", if numbers.len() == 1 { "" } else { "s" }, text::list(numbers, "and"))
}

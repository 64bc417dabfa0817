//! `history.jsonl`: a [`Summary`] of every journal, so that only changed journals are read. A later
//! line for the same journal replaces an earlier one. It outlasts the archives too.

use std::collections::{BTreeMap, HashSet};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use anyhow::Result;

use super::Summary;
use crate::common::error::describe_inline;
use crate::common::{Confined, Dirs, Lock, parallel, problem, store};
use crate::worker::drafts::{JOURNAL, Journal};
use crate::worker::task::{Archive, Task};

const VERSION: u32 = 1;
const TASKS: &str = "tasks";
pub(super) const ARCHIVES: &str = "archives";
/// Replaced lines are dropped once there are this many more of them than of others.
const MOST_REPLACED: usize = 200;

#[derive(Default)]
pub struct History {
    /// By task, oldest first.
    pub summaries: Vec<Summary>,
    /// Why each journal that is left out could not be read.
    pub problems: Vec<String>,
}

impl History {
    /// It locks nothing and changes nothing.
    pub fn read(dirs: &Dirs) -> Result<Self> {
        let (stored, mut history) = (stored(dirs)?, Self::default());
        let new = history.summarise_changes(dirs, &stored);
        history.summaries = latest(stored.into_iter().chain(new));
        Ok(history)
    }

    /// As [`Self::read`], and saves the next call the work.
    pub fn sync(dirs: &Dirs) -> Result<Self> {
        let _lock = Lock::acquire(&dirs.state.join("locks/history"))?;
        let (stored, mut history) = (stored(dirs)?, Self::default());
        let new = history.summarise_changes(dirs, &stored);
        let (added, lines) = (as_lines(&new)?, stored.len() + new.len());
        history.summaries = latest(stored.into_iter().chain(new));
        if lines > history.summaries.len() * 5 / 4 + MOST_REPLACED {
            store::write_atomic(&path(dirs), as_lines(&history.summaries)?.as_bytes())?;
        } else if !added.is_empty() {
            // The line break keeps these apart from a line that a crash cut short.
            store::append(&path(dirs), &format!("\n{added}"))?;
        }
        Ok(history)
    }

    /// Tasks come before archives, so that of a clean-up that was cut short the archive counts.
    fn summarise_changes(&mut self, dirs: &Dirs, stored: &[Summary]) -> Vec<Summary> {
        let known: HashSet<(&str, &str)> =
            stored.iter().map(|it| (&*it.folder, &*it.stamp)).collect();
        let list = |parent: &str| {
            let names = Confined::new(dirs.state.join(parent)).list("");
            Vec::from_iter(
                names
                    .iter()
                    .filter(|name| !name.starts_with('.'))
                    .map(|name| format!("{parent}/{name}")),
            )
        };
        let mut due = Vec::new();
        for folder in list(TASKS).into_iter().chain(list(ARCHIVES)) {
            // An archive never changes.
            if known.contains(&(&*folder, "")) {
                continue;
            }
            let Ok(file) = dirs.state.join(&folder).join(JOURNAL).metadata() else { continue };
            let stamp = if folder.starts_with(TASKS) {
                format!("{} {}", file.len(), file.mtime())
            } else {
                String::new()
            };
            due.extend(
                Some((folder, stamp))
                    .filter(|(folder, stamp)| !known.contains(&(&**folder, &**stamp))),
            );
        }
        let batches = Vec::from_iter(due.chunks(due.len().div_ceil(parallel::AT_ONCE).max(1)));
        let summarise_all = |batch: &&[(String, String)]| {
            Vec::from_iter(batch.iter().map(|(folder, stamp)| summarise(dirs, folder, stamp)))
        };
        let mut new = Vec::new();
        for summary in parallel::map(&batches, summarise_all).into_iter().flatten() {
            match summary {
                Ok(summary) => new.extend(summary),
                Err(cause) => self.problems.push(describe_inline(&cause)),
            }
        }
        new
    }
}

fn stored(dirs: &Dirs) -> Result<Vec<Summary>> {
    store::read_json_lines(&path(dirs), VERSION).map_err(|error| {
        match error.is::<store::Corrupt>() {
            true => problem(format!("{error:#}"), "delete it; agw rebuilds it from the journals"),
            false => error,
        }
    })
}

fn summarise(dirs: &Dirs, folder: &str, stamp: &str) -> Result<Option<Summary>> {
    let path = dirs.state.join(folder);
    let (task, repo) = match folder.split_once('/') {
        Some((TASKS, name)) => {
            let task = name.parse().ok().and_then(|name| Task::find(dirs, &name).ok()?);
            (name.to_owned(), task.map(|task| task.repo_name()))
        }
        _ => {
            let Some(archive) = Archive::read(path.clone()) else { return Ok(None) };
            (archive.task, archive.repo)
        }
    };
    // An older archive has only the task's name, such as `mr-shop-12`.
    let named =
        || task.split_once('-').and_then(|(_, rest)| Some(rest.rsplit_once('-')?.0.to_owned()));
    let repo = repo.or_else(named).unwrap_or_default();
    Summary::of(&Journal::read(path.join(JOURNAL))?, [folder.into(), stamp.into(), task, repo])
}

fn latest(summaries: impl Iterator<Item = Summary>) -> Vec<Summary> {
    let mut by_journal = BTreeMap::new();
    for summary in summaries {
        by_journal.insert((summary.task.clone(), summary.began), summary);
    }
    by_journal.into_values().collect()
}

fn as_lines(summaries: &[Summary]) -> Result<String> {
    summaries
        .iter()
        .map(|summary| Ok(String::from_utf8(store::json_line(VERSION, summary)?)?))
        .collect()
}

fn path(dirs: &Dirs) -> PathBuf {
    dirs.state.join("history.jsonl")
}

//! The owner's switches: pause and snooze.

use std::path::PathBuf;

use anyhow::Result;

use super::{Snooze, State};
use crate::common::dirs::Dirs;
use crate::common::error::problem;
use crate::common::{store, text};

/// A file of its own, so that a damaged state file cannot undo a pause.
fn pause_file(dirs: &Dirs) -> PathBuf {
    dirs.state.join("paused")
}

pub fn is_paused(dirs: &Dirs) -> bool {
    pause_file(dirs).exists()
}

pub fn pause(dirs: &Dirs) -> Result<()> {
    store::write_atomic(&pause_file(dirs), b"")
}

/// Also ends the wait after a usage limit, and gives failed items their tries back.
pub fn resume(dirs: &Dirs) -> Result<()> {
    State::edit(dirs, |state| {
        state.agent_trouble = None;
        state.items.values_mut().for_each(|item| item.history.failures = None);
    })?;
    store::remove(&pause_file(dirs))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SnoozeFor {
    UntilChange,
    Ever,
    Off,
}

pub fn snooze(dirs: &Dirs, task: &str, how_long: SnoozeFor) -> Result<()> {
    State::update(dirs, |state| {
        if state.item_of_task(task).is_none() {
            let tasks = state.items.values().map(|item| item.facts.task.as_str());
            let hint = text::nearest(task, tasks).map(|near| format!("did you mean {near}?"));
            let hint = hint.unwrap_or_else(|| "`agw-run status` lists the queue".into());
            return Err(problem(format!("{task} is not in the queue"), hint));
        }
        // A ticket and a mention in its issue share a row.
        for item in state.items.values_mut().filter(|it| it.facts.task.eq_ignore_ascii_case(task)) {
            let known = item.facts.fingerprint.union(&item.history.handled);
            item.snooze = match how_long {
                SnoozeFor::UntilChange => Some(Snooze::UntilChange(known.cloned().collect())),
                SnoozeFor::Ever => Some(Snooze::Muted),
                SnoozeFor::Off => None,
            };
        }
        Ok(())
    })
}

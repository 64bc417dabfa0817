//! The run that makes the rewrites which the owner has asked for in the inbox.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;

use crate::worker::app::App;
use crate::worker::drafts;
use crate::worker::task::{Holder, Task, TaskLock, TaskName};

const BETWEEN_TRIES: Duration = Duration::from_millis(250);

/// It waits for as long as the task is in use. By then an earlier run may have made them all.
pub fn run(app: &App, name: &TaskName) -> Result<ExitCode> {
    let lock = loop {
        match TaskLock::try_take(&app.dirs, name, Holder::Worker)? {
            Some(lock) => break lock,
            None => std::thread::sleep(BETWEEN_TRIES),
        }
    };
    let instructions: Vec<String> = (drafts::pending(&Task::open(&app.dirs, name)?)?.into_iter())
        .filter_map(|draft| {
            Some(format!(
                "Rewrite the draft _scratch/drafts/{} in place: {}",
                draft.file, draft.rewrite?
            ))
        })
        .collect();
    if instructions.is_empty() {
        return Ok(ExitCode::SUCCESS);
    }
    super::RunArgs::follow_up(name, instructions.join("\n\n")).run_locked(app, Some(lock))
}

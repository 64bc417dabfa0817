//! `agw-run clean`.

use std::io::Write;
use std::process::ExitCode;

use anstream::stdout;
use anyhow::{Context, Result};

use crate::common::error;
use crate::worker::task::{Task, TaskLock, TaskName};
use crate::worker::{App, clean};

pub fn run(app: &App, named: Option<&TaskName>) -> Result<ExitCode> {
    if let Some(name) = named {
        writeln!(stdout(), "Removed {name}.\n{}", clean::remove(app, name)?)?;
        return Ok(ExitCode::SUCCESS);
    }
    let (mut status, mut is_quiet) = (ExitCode::SUCCESS, true);
    for name in Task::names(app) {
        match if_over(app, &name).with_context(|| format!("{name} stays")) {
            Ok(None) => continue,
            Ok(Some(said)) => writeln!(stdout(), "{said}")?,
            Err(cause) => {
                error::report(&cause);
                status = ExitCode::FAILURE;
            }
        }
        is_quiet = false;
    }
    if is_quiet {
        writeln!(stdout(), "No task is merged or closed. `agw-run clean TASK` removes any one.")?;
    }
    Ok(status)
}

fn if_over(app: &App, name: &TaskName) -> Result<Option<String>> {
    let task = Task::open(app, name)?;
    let Some(reason) = clean::reason(app, &task)? else { return Ok(None) };
    Ok(Some(if TaskLock::holder(app, name)?.is_some() {
        format!("{name} is {reason}, but in use, so it stays.")
    } else if !task.made_by_agw && task.folder.exists() {
        format!("{name} is {reason}, but you made its folder, so it stays.")
    } else {
        format!("Removed {name}, which is {reason}.\n{}", clean::remove(app, name)?)
    }))
}

//! `agw-run clean`.

use std::io::Write;
use std::process::ExitCode;

use anstream::stdout;
use anyhow::Result;

use crate::common::error;
use crate::worker::app::App;
use crate::worker::task::{Task, TaskName};
use crate::worker::workflow::clean;

pub fn run(app: &App, named: Option<&TaskName>) -> Result<ExitCode> {
    if let Some(name) = named {
        writeln!(stdout(), "Removed {name}.\n{}", clean::remove(&app.workflow(), name)?)?;
        return Ok(ExitCode::SUCCESS);
    }
    let (mut status, mut is_quiet) = (ExitCode::SUCCESS, true);
    for name in Task::names(&app.dirs) {
        match clean::if_over(&app.workflow(), &name) {
            Ok(None) => continue,
            Ok(Some(sweep)) => writeln!(stdout(), "{}", sweep.describe(&name))?,
            Err(cause) => {
                error::report(&cause);
                status = ExitCode::FAILURE;
            }
        }
        is_quiet = false;
    }
    if is_quiet {
        writeln!(
            stdout(),
            "No task is merged or closed. `agw-run clean TASK` removes a task in any state."
        )?;
    }
    Ok(status)
}

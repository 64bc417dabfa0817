//! `agw-run exec`: the owner's own command, in the sandbox that a fix run of the task has.

use std::process::ExitCode;

use anyhow::Result;

use crate::common::error::tell;
use crate::worker::app::App;
use crate::worker::cli::which::{self, Typed};
use crate::worker::workflow::exec;

#[derive(Debug, clap::Args)]
pub struct ExecArgs {
    #[arg(help = which::HELP)]
    task: Option<Typed>,

    /// Skip the repository's `setup` commands
    #[arg(long)]
    no_setup: bool,

    /// The program and its arguments
    #[arg(last = true, required = true)]
    command: Vec<String>,
}

impl ExecArgs {
    pub fn run(self, app: &App) -> Result<ExitCode> {
        let task = which::task(&app.dirs, self.task)?;
        let say = &mut |notice: &str| tell(&[notice.to_owned()]);
        exec(&app.workflow(), &task, &self.command, !self.no_setup, say).map(ExitCode::from)
    }
}

//! The commands that set up and run one task, and those that look after the installation.

mod costs;
mod report;
mod run;

use std::io::Write;
use std::process::ExitCode;

pub use run::RunArgs;

use crate::common::error::problem;
use crate::worker::App;
use crate::worker::task::{Holder, Task, TaskLock, TaskName};

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Make a task's folder, or bring it up to date, without running an agent
    #[command(after_help = "Example:\n  cd \"$(agw-run setup mr-shop-123)\"")]
    Setup(run::Which),
    /// End a task's run and keep its work
    Stop { task: TaskName },
    /// Show what runs have cost, by day, task and model
    Costs(costs::CostsArgs),
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Setup(which) => run::set_up_only(&App::load()?, &which)?,
            Self::Stop { task } => stop(&App::load()?, &task)?,
            Self::Costs(args) => args.show(&App::load()?)?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn stop(app: &App, name: &TaskName) -> anyhow::Result<()> {
    let said = match TaskLock::holder(app, name)? {
        None => format!("{} is not running", Task::open(app, name)?.name),
        Some(Holder::Owner) => {
            return Err(problem(format!("you have {name} open"), "end that session yourself"));
        }
        Some(Holder::Worker) => {
            TaskLock::stop_holder(app, name)?;
            format!("Stopped {name}; its work is kept")
        }
    };
    Ok(writeln!(anstream::stdout(), "{said}")?)
}

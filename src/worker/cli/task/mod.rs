//! The commands that set up and run one task, and those that look after the installation.

mod costs;
mod doctor;
mod exec;
mod live;
pub mod manual;
mod report;
mod rewrite;
mod run;

use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;

pub use run::RunArgs;

use crate::common::error::problem;
use crate::worker::app::App;
use crate::worker::cli::which;
use crate::worker::task::{Holder, Task, TaskLock, TaskName};

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Create or update a task's folder (a git worktree), without running an agent
    #[command(after_help = "Example:\n  cd \"$(agw-run setup mr-shop-123)\"")]
    Setup(run::Which),
    /// Stop a task's run and keep its work
    #[command(after_help = "Example:\n  agw-run stop mr-shop-123")]
    Stop {
        #[arg(help = which::HELP)]
        task: Option<which::Typed>,
    },
    /// Run a command of your own in a task's sandbox, with its services
    #[command(after_help = "Example:\n  agw-run exec mr-shop-123 -- npm test")]
    Exec(exec::ExecArgs),
    /// Run the drafts' proof scripts and the project's tests again, with no agent
    #[command(after_help = "Example:\n  agw-run prove mr-shop-123")]
    Prove(run::Which),
    /// Show what runs have cost, by day, task and model
    #[command(after_help = "Example:\n  agw-run costs --days 7")]
    Costs(costs::CostsArgs),
    /// Check git, the agent, the sandbox, the guard, the tokens and the clones
    #[command(after_help = "Example:\n  agw-run doctor --live")]
    Doctor {
        /// Also make one tiny real run, which tests the guard and the sandbox and costs a few cents
        #[arg(long)]
        live: bool,
    },
    /// Print a shell completion script for commands and task names
    #[command(after_help = "Example, for ~/.zshrc:\n  source <(agw-run completions zsh)")]
    Completions {
        #[arg(value_parser = ["bash", "zsh", "fish", "elvish"])]
        shell: String,
        /// Print the script for agw-guard instead
        #[arg(long)]
        guard: bool,
    },
    /// Make the rewrites that were asked for in the inbox, once the task is free
    #[command(hide = true)]
    Rewrite { task: TaskName },
    /// Write the man pages of both programs into a folder
    #[command(hide = true)]
    Man { folder: std::path::PathBuf },
}

impl Command {
    pub fn run(self) -> Result<ExitCode> {
        match self {
            Self::Setup(which) => run::set_up_only(&App::load()?, &which)?,
            Self::Stop { task } => {
                let app = App::load()?;
                stop(&app, &which::name(&app.dirs, task)?)?;
            }
            Self::Rewrite { task } => return rewrite::run(&App::load()?, &task),
            Self::Exec(args) => return args.run(&App::load()?),
            Self::Prove(which) => run::prove(&App::load()?, &which)?,
            Self::Costs(args) => args.show(&App::load()?)?,
            Self::Doctor { live } => return doctor::run(live),
            Self::Completions { shell, guard } => manual::print_completions(&shell, guard)?,
            Self::Man { folder } => manual::write_pages(&folder)?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn stop(app: &App, name: &TaskName) -> Result<()> {
    let said = match TaskLock::holder(&app.dirs, name)? {
        None => format!("{} is not running", Task::open(&app.dirs, name)?.name),
        Some(Holder::Owner) => {
            return Err(problem(format!("you have {name} open"), "end that session yourself"));
        }
        Some(Holder::Worker) => {
            TaskLock::stop_holder(&app.dirs, name)?;
            format!("Stopped {name}; its work is kept")
        }
    };
    Ok(writeln!(anstream::stdout(), "{said}")?)
}

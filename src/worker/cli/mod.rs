//! The `agw-run` command line.

mod agent_worker;
pub mod drafts;
pub mod exit;
pub mod queue;
pub mod task;
mod which;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use super::app::App;
use super::demo;
use super::run::active;
use crate::common::dirs::Dirs;
use crate::common::error::{self, tell};

const EXAMPLES: &str = "\
Examples:
  agw-run demo                         Try the inbox on a sample queue
  agw-run mr-shop-123                  Review merge request 123 of the clone shop
  agw-run mr-shop-123 --kind fix       Fix that merge request instead
  agw-run adhoc-shop-retry --prompt 'Retry a failed upload three times'
  agw-run mr-shop-123 --dry-run        Show the plan and prompt; run no agent
  agw-run init && agw-run poll         Find your work on GitLab, GitHub or Gitea
  agw-run inbox                        Read the drafts; send or reject each";

/// Coding agents prepare reviews and fixes. Nothing is posted or pushed until you confirm it.
#[derive(Debug, Parser)]
#[command(name = "agw-run", version, args_conflicts_with_subcommands = true)]
#[command(arg_required_else_help = true, subcommand_negates_reqs = true)]
#[command(after_help = EXAMPLES, after_long_help = format!("{EXAMPLES}\n\n{}", exit::HELP))]
pub struct Cli {
    #[command(subcommand)]
    command: Option<Command>,

    #[command(flatten)]
    run: task::RunArgs,

    /// Work through Linear tickets, using this agent-worker.yaml file
    #[arg(long, value_name = "FILE", exclusive = true)]
    config: Option<PathBuf>,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// Try the inbox on a made-up queue. It needs no login or config, and can send nothing
    #[command(after_help = "Example:\n  agw-run demo")]
    Demo {
        /// Set for the child that shows the sample
        #[arg(long, hide = true)]
        folder: Option<PathBuf>,
    },
    #[command(flatten)]
    Queue(queue::Command),
    #[command(flatten)]
    Drafts(drafts::Command),
    #[command(flatten)]
    Task(task::Command),
}

pub fn main() -> ExitCode {
    if let Some(code) = super::sandbox::channel::main() {
        return code;
    }
    task::manual::complete_if_asked();
    let cli = Cli::parse();
    crate::common::mask::learn_environment();
    if !matches!(cli.command, Some(Command::Demo { .. })) {
        finish_killed_runs();
    }
    dispatch(cli).unwrap_or_else(|problem| {
        error::report(&problem);
        exit::of_error(&problem)
    })
}

fn dispatch(cli: Cli) -> Result<ExitCode> {
    match (cli.command, cli.config) {
        (Some(Command::Demo { folder: None }), _) => demo::run().map(exit_code),
        (Some(Command::Demo { folder: Some(folder) }), _) => {
            demo::show(&folder).map(|()| ExitCode::SUCCESS)
        }
        (Some(Command::Queue(command)), _) => command.run(),
        (Some(Command::Drafts(command)), _) => command.run(),
        (Some(Command::Task(command)), _) => command.run(),
        (None, Some(config)) => agent_worker::run(&config),
        (None, None) => cli.run.run(),
    }
}

/// The first of the last `days` days, today included, and when it began here.
fn first_of_days(days: u16) -> Result<(jiff::civil::Date, jiff::Timestamp)> {
    let first = jiff::ZonedDateTime::now().date().checked_sub(jiff::Span::new().days(days - 1))?;
    Ok((first, first.to_zoned_datetime(jiff::tz::TimeZone::system())?.timestamp()))
}

fn exit_code(went_well: bool) -> ExitCode {
    if went_well { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// A cause, and the remedy if there is one.
fn with_remedy(cause: impl std::fmt::Display, remedy: Option<&String>) -> String {
    remedy.map_or_else(|| cause.to_string(), |remedy| format!("{cause}. Next: {remedy}"))
}

/// It needs no settings, so a broken config file does not keep work from being handed back.
fn finish_killed_runs() {
    if let Ok(dirs) = Dirs::from_env() {
        tell(&active::recover_all(&App { dirs, config: Default::default() }.run()));
    }
}

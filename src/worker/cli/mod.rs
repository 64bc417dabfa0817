//! The `agw-run` command line.

pub mod drafts;
pub mod queue;
pub mod tickets;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;

use crate::common::error;

/// Coding agents prepare reviews and fixes. Nothing leaves the machine until you say yes.
#[derive(Debug, Parser)]
#[command(name = "agw-run", version, args_conflicts_with_subcommands = true)]
#[command(arg_required_else_help = true)]
pub struct Cli {
    #[command(subcommand)]
    command: Option<Command>,

    /// Work through Linear tickets as an agent-worker.yaml describes
    #[arg(long, value_name = "FILE", exclusive = true)]
    config: Option<PathBuf>,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    #[command(flatten)]
    Queue(queue::Command),
    #[command(flatten)]
    Drafts(drafts::Command),
}

pub fn main() -> ExitCode {
    dispatch(Cli::parse()).unwrap_or_else(|problem| {
        error::report(&problem);
        ExitCode::FAILURE
    })
}

fn dispatch(cli: Cli) -> anyhow::Result<ExitCode> {
    match (cli.command, cli.config) {
        (Some(Command::Queue(command)), _) => command.run(),
        (Some(Command::Drafts(command)), _) => command.run(),
        (None, Some(config)) => tickets::run(&config),
        (None, None) => anyhow::bail!("name a task or a command"),
    }
}

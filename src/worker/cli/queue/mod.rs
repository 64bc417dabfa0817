//! The commands that poll and show the queue.

use std::process::ExitCode;

#[derive(Debug, clap::Subcommand)]
pub enum Command {}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {}
    }
}

//! The commands that show, send and clear away what agents prepared.

use std::process::ExitCode;

#[derive(Debug, clap::Subcommand)]
pub enum Command {}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {}
    }
}

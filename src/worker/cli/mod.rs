//! The `agw-run` command line.

use std::process::ExitCode;

pub fn main() -> ExitCode {
    eprintln!("agw-run: no commands yet");
    ExitCode::FAILURE
}

//! The `agw-guard` command line.

use std::process::ExitCode;

pub fn main() -> ExitCode {
    eprintln!("agw-guard: no policy is built in, so every call is blocked");
    ExitCode::from(2)
}

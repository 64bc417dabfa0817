//! The exit codes of `agw-run`.

use std::process::ExitCode;

use crate::worker::harness::Ending;

pub const HELP: &str = "\
Exit codes:
  0    Done
  1    An error; the message names the cause and the remedy
  2    The command line is wrong
  3    The agent failed
  4    The run reached its time limit or budget
  5    The agent is logged out or at its usage limit
  130  The run was stopped
  141  The output was closed early, as by `| head`";

pub fn of_ending(ending: &Ending) -> ExitCode {
    ExitCode::from(match ending {
        Ending::Done => 0,

        Ending::Failed { .. } | Ending::Crashed => 3,
        Ending::TimedOut | Ending::OverBudget => 4,
        Ending::LoggedOut { .. } | Ending::UsageLimit { .. } => 5,
        Ending::Stopped => 130,
        _ => 1,
    })
}

pub fn of_error(error: &anyhow::Error) -> ExitCode {
    match error.downcast_ref::<std::io::Error>().map(std::io::Error::kind) {
        Some(std::io::ErrorKind::BrokenPipe) => ExitCode::from(141),
        _ => ExitCode::FAILURE,
    }
}

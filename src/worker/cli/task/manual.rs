//! Completions and man pages, both made from the definition of the command line.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use clap::CommandFactory;
use clap_complete::env::{CompleteEnv, Shells};
use clap_complete::{ArgValueCandidates, CompletionCandidate, Shell};

use crate::common::dirs::Dirs;
use crate::common::store;
use crate::guard;
use crate::worker::cli::Cli;
use crate::worker::task::Task;

/// The completion script sets it when it calls back.
const VARIABLE: &str = "AGW_COMPLETE";

/// Where zsh loads the script as a function, the first Tab would otherwise only register it.
const ZSH_FIRST_TAB: &str = "if [[ $funcstack[1] == _agw-run ]]; then $_comps[agw-run]; fi\n";

/// Answers the shell and exits, if that is who called.
pub fn complete_if_asked() {
    CompleteEnv::with_factory(|| with_task_names(Cli::command())).var(VARIABLE).complete();
}

/// The guard's are fixed, so that it never has to look whether a shell is calling.
pub fn print_completions(shell: &str, for_guard: bool) -> Result<()> {
    let mut script = Vec::new();
    if for_guard {
        let shell: Shell = shell.parse().map_err(anyhow::Error::msg)?;
        clap_complete::generate(shell, &mut guard::cli::Cli::command(), "agw-guard", &mut script);
    } else {
        let (shells, name) = (Shells::builtins(), "agw-run");
        let completer = shells.completer(shell).context("no completions for that shell")?;
        completer.write_registration(VARIABLE, name, name, name, &mut script)?;
        if shell == "zsh" {
            script.extend(ZSH_FIRST_TAB.bytes());
        }
    }
    Ok(std::io::stdout().write_all(&script)?)
}

pub fn write_pages(folder: &Path) -> Result<()> {
    let write = || {
        std::fs::create_dir_all(folder)?;
        clap_mangen::generate_to(Cli::command(), folder)?;
        clap_mangen::generate_to(guard::cli::Cli::command(), folder)
    };
    store::writing(folder, write())
}

fn with_task_names(command: clap::Command) -> clap::Command {
    let complete = |arg: clap::Arg| match arg.get_id() == "task" {
        true => arg.add(ArgValueCandidates::new(task_names)),
        false => arg,
    };
    command.mut_args(complete).mut_subcommands(with_task_names)
}

fn task_names() -> Vec<CompletionCandidate> {
    let Ok(dirs) = Dirs::from_env() else { return Vec::new() };
    let names = Task::names(&dirs);
    names.iter().map(|name| CompletionCandidate::new(name.as_str())).collect()
}

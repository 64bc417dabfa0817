//! The `agw-guard` command line.

mod hook;
mod install;
mod log;
mod replay;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use clap::{Args, Parser, Subcommand, ValueEnum};

use super::event::Event;
use super::judge::{Verdict, judge};
use super::place::{Place, with_tilde, work_tree};
use super::policy::{Base, Policy};
use super::{explain, selftest};
use crate::common::dirs::Dirs;
use crate::common::error;
use crate::common::text::printable;

/// To a harness, this exit status means that the call is blocked.
const BLOCK: u8 = 2;

const EXAMPLES: &str = "\
Examples:
  agw-guard check 'git push'                    the verdict in a review run
  agw-guard check --policy fix 'cargo test'
  agw-guard install                             guard your own Claude Code sessions
  agw-guard log --denials                       what is denied most, and how to allow it

Exit status: 0 for success, 1 if `check` denies or asks or `selftest` fails, 2 for an error.";

/// An allowlist PreToolUse hook for Claude Code and Codex.
///
/// Without a command it reads one hook event on standard input and prints the decision.
#[derive(Parser)]
#[command(name = "agw-guard", version, args_conflicts_with_subcommands = true, after_help = EXAMPLES)]
pub struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    hook: HookOptions,
}

#[derive(Subcommand)]
enum Command {
    /// Judge one hook event from standard input
    Hook(HookOptions),
    /// Show the verdict on a shell command, and the rule behind it. Nothing is run
    Check {
        #[command(flatten)]
        scope: Scope,
        /// The command, as one quoted argument
        #[arg(required = true, trailing_var_arg = true)]
        command: Vec<String>,
    },
    /// Test the built-in rules and your policies against their examples
    Selftest {
        /// A policy file of your own [default: all in ~/.config/agw/policies]
        #[arg(long, value_name = "FILE")]
        policy: Vec<String>,
        /// More policy files
        #[arg(value_name = "FILE")]
        files: Vec<String>,
        /// Test your policies' examples as if they ran in a sandbox
        #[arg(long)]
        sandboxed: bool,
    },
    /// Check past Claude Code transcripts against a policy, and rank what it would deny
    Replay {
        #[command(flatten)]
        scope: Scope,
        /// How many kinds of denial to show
        #[arg(long, value_name = "N", default_value_t = 20)]
        top: usize,
        /// Transcript files, or folders of them such as ~/.claude/projects
        #[arg(required = true, value_name = "TRANSCRIPT")]
        transcripts: Vec<PathBuf>,
    },
    /// Show recent decisions, and the most frequent denials
    Log(log::Options),
    /// Add the hook to Claude Code's settings, to guard your own sessions
    Install {
        /// The policy for your own sessions
        #[arg(long, default_value = "interactive")]
        policy: String,
        #[command(flatten)]
        settings: install::Settings,
    },
    /// Remove the hook from Claude Code's settings
    Uninstall(install::Settings),
}

#[derive(Args, Debug, PartialEq)]
struct Scope {
    /// review, fix, interactive, or a policy file
    #[arg(long, default_value = "review")]
    policy: String,
    /// The task's folder [default: $CLAUDE_PROJECT_DIR, or the call's working folder]
    #[arg(long, value_name = "DIR")]
    task: Option<PathBuf>,
    /// Also allow writes to this temporary folder. The first one given is taken as $TMPDIR
    #[arg(long, value_name = "DIR")]
    tmp: Vec<PathBuf>,
    /// Declare that every command runs in a sandbox. `fix` then also allows inline code, local
    /// servers and requests, signals, `git stash` and `git bisect`
    #[arg(long)]
    sandboxed: bool,
}

#[derive(Args, Debug, PartialEq)]
struct HookOptions {
    #[command(flatten)]
    scope: Scope,
    /// The agent that sends the events
    #[arg(long, value_enum, default_value_t = Harness::Claude)]
    harness: Harness,
    /// A skill that the agent may use
    #[arg(long, value_name = "NAME")]
    skill: Vec<String>,
    /// Exit with this code after judging the call, so that a wrapper knows the guard ran
    #[arg(long, value_name = "CODE", default_value_t = 0, hide = true)]
    exit: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Harness {
    Claude,
    Codex,
}

impl Scope {
    fn policy(&self, dirs: &Dirs) -> anyhow::Result<Policy> {
        Ok(Policy::load(&self.policy, dirs)?.with_sandbox(self.sandboxed))
    }

    fn tmp(&self) -> impl Iterator<Item = &Path> {
        self.tmp.iter().map(PathBuf::as_path)
    }

    fn place(&self, default_task: PathBuf, policy: &Policy, dirs: &Dirs) -> anyhow::Result<Place> {
        let place = Place::new(dirs, self.task.as_ref().unwrap_or(&default_task), self.tmp())?;
        place.check_for(policy)?;
        Ok(place)
    }
}

pub fn main() -> ExitCode {
    // A harness would run the call after a panic's usual exit status.
    std::panic::set_hook(Box::new(|panic| {
        let _ = writeln!(std::io::stderr(), "agw-guard failed, so the call is blocked: {panic}");
        std::process::exit(BLOCK.into());
    }));
    let command = match hook::usual_options(std::env::args_os().skip(1)) {
        Some(options) => Command::Hook(options),
        None => {
            let cli = Cli::parse();
            cli.command.unwrap_or(Command::Hook(cli.hook))
        }
    };
    run(command).unwrap_or_else(|problem| {
        error::report(&problem);
        BLOCK.into()
    })
}

fn run(command: Command) -> anyhow::Result<ExitCode> {
    let dirs = Dirs::from_env()?;
    match command {
        Command::Hook(options) => return hook::run(&options, &dirs).map(|()| options.exit.into()),
        Command::Check { scope, command } => return check(&scope, &command, &dirs),
        Command::Selftest { policy, files, sandboxed } => {
            return self_test([policy, files].concat(), sandboxed, &dirs);
        }
        Command::Replay { scope, top, transcripts } => {
            replay::run(&scope, top, &transcripts, &dirs)?
        }
        Command::Log(options) => log::run(&options, &dirs)?,
        Command::Install { policy, settings } => settings.install(&policy, &dirs)?,
        Command::Uninstall(settings) => settings.uninstall(&dirs)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn check(scope: &Scope, words: &[String], dirs: &Dirs) -> anyhow::Result<ExitCode> {
    let command = &match words {
        [whole] => whole.clone(),
        words => shlex::try_join(words.iter().map(String::as_str))?,
    };
    let policy = scope.policy(dirs)?;
    let here = std::env::current_dir().context("cannot find the current folder")?;
    let place = scope.place(work_tree(&here).unwrap_or(here.clone()), &policy, dirs)?;
    let folder = if here.starts_with(&place.task) { here } else { place.task.clone() };
    let event = Event::bash(command, folder);
    let file = policy.file.clone().unwrap_or_else(|| Policy::owners_file(policy.base.name(), dirs));
    let file = with_tilde(&file, &dirs.home);
    let (verdict, text) =
        explain::for_person(&policy, &file, &|policy| judge(&event, policy, &place));
    write!(anstream::stdout(), "{text}")?;
    Ok(if verdict >= Verdict::Ask { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn self_test(mut names: Vec<String>, sandboxed: bool, dirs: &Dirs) -> anyhow::Result<ExitCode> {
    if names.is_empty() {
        let files = std::fs::read_dir(dirs.config.join("policies")).into_iter().flatten().flatten();
        names.extend(files.map(|file| file.path().display().to_string()));
        names.retain(|file| file.ends_with(".toml"));
        names.sort();
    }
    let load = |name: &String| Ok(Policy::load(name, dirs)?.with_sandbox(sandboxed));
    let mut policies = names.iter().map(load).collect::<anyhow::Result<Vec<_>>>()?;
    policies.retain(|policy| policy.file.is_some());
    let report = selftest::run(&policies)?;
    let mut out = anstream::stdout();
    for failure in &report.failures {
        writeln!(out, "{}", printable(failure).trim_end())?;
    }
    let policies = Base::ALL.len() + policies.len();
    match report.failures.len() {
        0 => writeln!(out, "All {} examples pass, under {policies} policies.", report.checked)?,
        failed => writeln!(out, "{failed} of {} examples failed.", report.checked)?,
    }
    Ok(if report.failures.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

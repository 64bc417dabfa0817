//! The commands that poll and show the queue.

mod init;
mod poll;
mod service;
mod status;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anstream::stdout;
use anyhow::Result;

use crate::common::dirs::Dirs;
use crate::worker::app::App;
use crate::worker::cli::which;
use crate::worker::queue::{self, SnoozeFor, Status};

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Find your clones, forges and logins, write a config, and show the queue. No agent runs
    #[command(after_help = "Example:\n  agw-run init --workspace ~/code")]
    Init {
        /// The folder that holds your clones [default: ~/workspace, ~/src, ~/code or similar]
        #[arg(long, value_name = "FOLDER")]
        workspace: Option<PathBuf>,
    },
    /// Check your forges once, start the agent runs that are due, and wait for them
    #[command(after_help = "Example:\n  agw-run poll --dry-run")]
    Poll {
        /// Show which items would get a run, and why. Start nothing and save nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Poll every ten minutes, until Ctrl-C
    #[command(after_help = "Example:\n  agw-run watch")]
    Watch,
    /// Keep `watch` running in the background, with launchd or systemd
    #[command(subcommand)]
    #[command(after_help = "Example:\n  agw-run service install")]
    Service(service::Command),
    /// Show the queue as last polled: what you have to do, and why an agent ran or did not
    #[command(after_help = "Example:\n  agw-run status --json")]
    Status {
        /// Print JSON
        #[arg(long)]
        json: bool,
        /// Print it as a menu for SwiftBar, xbar or Argos
        #[arg(long, conflicts_with = "json")]
        swiftbar: bool,
    },
    /// Start no more background runs, until `resume`
    #[command(after_help = "Example:\n  agw-run pause")]
    Pause,
    /// Let background runs start again after a pause, a usage limit or a failure
    #[command(after_help = "Example:\n  agw-run resume")]
    Resume,
    /// Start no run for a task until something new happens on it
    #[command(after_help = "Example:\n  agw-run snooze mr-api-12 --mute")]
    Snooze {
        #[arg(help = which::HELP)]
        task: Option<which::Typed>,
        /// Start no run even if something new happens
        #[arg(long, conflicts_with = "off")]
        mute: bool,
        /// End a snooze or a mute
        #[arg(long)]
        off: bool,
    },
}

impl Command {
    /// What stops or holds off runs works even while the config file is broken.
    pub fn run(self) -> Result<ExitCode> {
        match self {
            Self::Init { workspace } => return init::run(App::load()?, workspace),
            Self::Poll { dry_run: true } => return poll::dry_run(&App::load()?),
            Self::Poll { dry_run: false } => return poll::once(&App::load()?),
            Self::Watch => poll::watch(&App::load()?)?,
            Self::Service(command) => command.run()?,
            Self::Status { swiftbar: true, .. } => super::drafts::menu_bar::print()?,
            Self::Status { json, .. } => {
                let app = App::load()?;
                match (Status::load(&app.queue())?, json) {
                    (status, true) => writeln!(stdout(), "{}", serde_json::to_string(&status)?)?,
                    (status, false) => status::print(&app, &status)?,
                }
            }
            Self::Pause => {
                queue::pause(&Dirs::from_env()?)?;
                writeln!(
                    stdout(),
                    "Paused until `agw-run resume`. `agw-run stop TASK` stops a run in progress."
                )?;
            }
            Self::Resume => {
                queue::resume(&Dirs::from_env()?)?;
                writeln!(stdout(), "Background runs may start again.")?;
            }
            Self::Snooze { task, mute, off } => {
                let (how_long, said) = match (mute, off) {
                    (true, _) => (SnoozeFor::Ever, "is muted"),
                    (_, true) => (SnoozeFor::Off, "is back in the queue"),
                    _ => (SnoozeFor::UntilChange, "is snoozed until it changes"),
                };
                let dirs = Dirs::from_env()?;
                let task = which::name(&dirs, task)?;
                queue::snooze(&dirs, task.as_str(), how_long)?;
                writeln!(stdout(), "{task} {said}.")?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

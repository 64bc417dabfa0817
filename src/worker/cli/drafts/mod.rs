//! The commands that show, send and clear away what agents prepared.

mod clean;
mod list;
mod log;
pub mod menu_bar;
mod open;
mod post;
mod sent;
mod stats;

use std::io::Write;
use std::process::ExitCode;

use anstyle::{AnsiColor, Style};
use anyhow::Result;

use super::which::{self, Typed};
use crate::common::error::problem;
use crate::worker::app::App;
use crate::worker::drafts::Store;
use crate::worker::inbox;
use crate::worker::publish::view::{self, Line, Page, Tone};
use crate::worker::publish::{self, Preview};
use crate::worker::task::Task;

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Open the full-screen inbox: read each change, then send or reject its drafts
    #[command(after_help = "Examples:\n  agw-run inbox\n  agw-run inbox 'acme/api!12'")]
    Inbox {
        /// The item to show first: a task's name, a merge request's URL, or group/repo!12
        task: Option<Typed>,
    },
    /// Continue the agent's session yourself. No run starts on the task while it is open
    #[command(after_help = "Example:\n  agw-run open mr-api-12")]
    Open {
        #[arg(help = which::HELP)]
        task: Option<Typed>,
    },
    /// Show a task's drafts, and check that each can still be sent
    #[command(after_help = "Example:\n  agw-run drafts mr-api-12")]
    Drafts {
        #[arg(help = which::HELP)]
        task: Option<Typed>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Show drafts and send them once you confirm. Several drafts are sent as one review
    #[command(after_help = "Examples:\n  agw-run post mr-api-12 1 2 4\n  \
                            agw-run post mr-api-12 1 --yes --hash 4be0a1c29f07d3e8")]
    Post {
        #[command(flatten)]
        chosen: Chosen,
        /// Send without asking
        #[arg(long, short)]
        yes: bool,
        /// Send only if the drafts still have these hashes. `agw-run drafts` prints one for each
        #[arg(long, value_name = "H", value_delimiter = ',')]
        hash: Vec<String>,
    },
    /// Reject drafts. They move to _scratch/history/
    #[command(
        after_help = "Examples:\n  agw-run reject mr-api-12 2 --reason 'That is on purpose'\n  \
                            agw-run reject mr-api-12 2 --undo"
    )]
    Reject {
        #[command(flatten)]
        chosen: Chosen,
        /// Reject every open draft of the task
        #[arg(long)]
        all: bool,
        /// Why you reject them. The agent reads this in its next run
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
        /// Also make the reason a rule for every run on this repository
        #[arg(long)]
        always: bool,
        /// Undo the rejection
        #[arg(long, conflicts_with_all = ["all", "reason", "always"])]
        undo: bool,
    },
    /// Print the log of a task's last run
    #[command(after_help = "Example:\n  agw-run log mr-api-12 --follow")]
    Log {
        #[arg(help = which::HELP)]
        task: Option<Typed>,
        /// Keep printing until the run ends
        #[arg(long, short)]
        follow: bool,
    },
    /// List what was sent, from all tasks
    #[command(after_help = "Examples:\n  agw-run sent\n  agw-run sent --days 1 --json")]
    Sent {
        /// How many days to cover, today included
        #[arg(long, default_value_t = 7, value_parser = clap::value_parser!(u16).range(1..))]
        days: u16,
        /// Print JSON, including the text that was sent
        #[arg(long)]
        json: bool,
    },
    /// Show statistics: what became of your review notes, their cost, and the load on authors
    #[command(after_help = "Examples:\n  agw-run stats\n  agw-run stats --days 30 --json")]
    Stats {
        /// How many days to cover, today included [default: all]
        #[arg(long, value_parser = clap::value_parser!(u16).range(1..))]
        days: Option<u16>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Archive and remove a task, or all tasks whose merge requests are merged or closed
    #[command(after_help = "Examples:\n  agw-run clean\n  agw-run clean adhoc-api-typos")]
    Clean {
        /// A task's name, a merge request's URL, or group/repo!12
        task: Option<Typed>,
    },
}

/// Drafts of one task.
#[derive(Debug, clap::Args)]
pub struct Chosen {
    #[arg(help = which::HELP)]
    task: Option<String>,
    /// Each draft's number, or its file's name
    #[arg(value_name = "N")]
    drafts: Vec<String>,
}

impl Chosen {
    /// The task, and the ids of the drafts. With `all`, those are its open ones.
    fn find(mut self, app: &App, all: bool) -> Result<(Task, Vec<u32>)> {
        let typed = self.task.as_ref().map(|word| word.parse::<Typed>()).transpose();
        let typed = match typed {
            Err(_) if which::here(&app.dirs).is_some() => {
                self.drafts.splice(..0, self.task);
                None
            }
            typed => typed.map_err(|why| problem(why, "name the task before its drafts"))?,
        };
        let task = which::task(&app.dirs, typed)?;
        let (store, mut ids) = (Store::sync(&task)?, Vec::new());
        let hint = format!("`agw-run drafts {}` lists them", task.name);
        match (all, self.drafts.is_empty()) {
            (true, true) => ids.extend(store.pending().iter().map(|draft| draft.id)),
            (true, false) => {
                return Err(problem("--all takes no numbers", "give one or the other"));
            }
            (false, true) => return Err(problem("no draft number was given", hint)),
            (false, false) => {}
        }
        for typed in &self.drafts {
            let id = store.find(typed)?.id;
            ids.extend((!ids.contains(&id)).then_some(id));
        }
        drop(store);
        Ok((task, ids))
    }
}

impl Command {
    pub fn run(self) -> Result<ExitCode> {
        let app = App::load()?;
        let name = |typed| which::name(&app.dirs, typed);
        let named = |typed: Option<Typed>| typed.map(|typed| name(Some(typed))).transpose();
        match self {
            Self::Inbox { task } => {
                inbox::run(&app, named(task)?.as_ref(), which::here(&app.dirs).as_ref())?;
            }
            Self::Open { task } => return open::run(&app, &name(task)?),
            Self::Drafts { task, json } => list::run(&app, &which::task(&app.dirs, task)?, json)?,
            Self::Post { chosen, yes, hash } => {
                let (task, ids) = chosen.find(&app, false)?;
                return post::run(&app, &task, &ids, yes, &hash);
            }
            Self::Reject { chosen, all, reason, always, undo } => {
                let ((task, ids), reason) = (chosen.find(&app, all)?, reason.unwrap_or_default());
                let said = match (&ids[..], undo) {
                    ([], _) => format!("{} has no open drafts.", task.name),
                    (_, true) => publish::reopen(&app.dirs, &task, &ids)?,
                    _ if always => publish::reject_always(&app.dirs, &task, &ids, &reason)?,
                    _ => publish::reject(&task, &ids, &reason)?,
                };
                writeln!(anstream::stdout(), "{said}")?;
            }
            Self::Log { task, follow } => log::run(&app, &which::task(&app.dirs, task)?, follow)?,
            Self::Sent { days, json } => sent::run(&app, days, json)?,
            Self::Stats { days, json } => stats::run(&app, days, json)?,
            Self::Clean { task } => return clean::run(&app, named(task)?.as_ref()),
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn show(preview: &Preview) -> std::io::Result<()> {
    let (draft, mut page) = (&preview.draft, Page::default());
    page.add(Tone::Strong, "", &format!("Draft {}: {}", draft.number, draft.summary()));
    page.0.extend(view::head(preview).0);
    page.field(Tone::Plain, "File", &format!("_scratch/drafts/{}", draft.file));
    if preview.blocker().is_none_or(|blocker| matches!(blocker, publish::Blocker::Unchecked(_))) {
        page.field(Tone::Plain, "Hash", &preview.hash());
    }
    page.add(Tone::Plain, "", "");
    page.0.extend(view::body(preview).0);
    print(page)
}

fn print(page: Page) -> std::io::Result<()> {
    let mut out = std::io::BufWriter::new(anstream::stdout().lock());
    for Line { tone, margin, text, .. } in page.0 {
        let style = match tone {
            Tone::Plain => Style::new(),
            Tone::Strong => Style::new().bold(),
            Tone::Faint => Style::new().dimmed(),
            Tone::Heading => AnsiColor::Cyan.on_default(),
            Tone::Good | Tone::Added => AnsiColor::Green.on_default(),
            Tone::Warning => AnsiColor::Yellow.on_default(),
            Tone::Bad | Tone::Removed => AnsiColor::Red.on_default(),
        };
        writeln!(out, "{style}{}{style:#}", format!("{margin}{text}").trim_end())?;
    }
    writeln!(out)?;
    out.flush()
}

//! The commands that show, send and clear away what agents prepared.

mod clean;
mod list;
pub mod menu_bar;
mod open;
mod post;
mod sent;

use std::io::Write;
use std::process::ExitCode;

use anstyle::{AnsiColor, Style};
use anyhow::Result;

use crate::worker::app::App;
use crate::worker::drafts::Store;
use crate::worker::inbox;
use crate::worker::publish::view::{self, Line, Tone};
use crate::worker::publish::{self, Preview};
use crate::worker::task::{Task, TaskName};

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Read the drafts one at a time, full screen, and say yes or no
    #[command(after_help = "Example:\n  agw-run inbox")]
    Inbox,
    /// Continue the agent's session yourself, in the task's folder. No run starts meanwhile
    #[command(after_help = "Example:\n  agw-run open mr-api-12")]
    Open { task: TaskName },
    /// Show a task's drafts, each checked against the forge
    #[command(after_help = "Example:\n  agw-run drafts mr-api-12")]
    Drafts {
        task: TaskName,
        /// Print them for a program
        #[arg(long)]
        json: bool,
    },
    /// Show one draft, ask, and send it
    #[command(after_help = "Examples:\n  agw-run post mr-api-12 1\n  \
                            agw-run post mr-api-12 1 --yes --hash 4be0a1c29f07d3e8")]
    Post {
        task: TaskName,
        /// The draft's number, or its file's name
        #[arg(value_name = "N")]
        draft: String,
        /// Send it without asking
        #[arg(long, short)]
        yes: bool,
        /// Send it only if it is still what `drafts` showed under this hash
        #[arg(long, value_name = "H")]
        hash: Option<String>,
    },
    /// Say no to a draft. It moves to _scratch/history/
    #[command(after_help = "Example:\n  agw-run reject mr-api-12 2 --reason 'That is on purpose'")]
    Reject {
        task: TaskName,
        /// The draft's number, or its file's name
        #[arg(value_name = "N")]
        draft: String,
        /// Why. The next run reads it
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
    },
    /// List what has gone out, from every task
    #[command(after_help = "Examples:\n  agw-run sent\n  agw-run sent --days 1 --json")]
    Sent {
        /// How many days to cover, today included
        #[arg(long, default_value_t = 7, value_parser = clap::value_parser!(u16).range(1..))]
        days: u16,
        /// Print it for a program, with each text
        #[arg(long)]
        json: bool,
    },
    /// Archive and remove the tasks whose requests are merged or closed, or the one named
    #[command(after_help = "Examples:\n  agw-run clean\n  agw-run clean adhoc-api-typos")]
    Clean { task: Option<TaskName> },
}

impl Command {
    pub fn run(self) -> Result<ExitCode> {
        let app = App::load()?;
        match self {
            Self::Inbox => inbox::run(&app)?,
            Self::Open { task } => return open::run(&app, &task),
            Self::Drafts { task, json } => list::run(&app, &Task::open(&app.dirs, &task)?, json)?,
            Self::Post { task, draft, yes, hash } => {
                return post::run(
                    &app,
                    &Task::open(&app.dirs, &task)?,
                    &draft,
                    yes,
                    hash.as_deref(),
                );
            }
            Self::Reject { task, draft, reason } => {
                let task = Task::open(&app.dirs, &task)?;
                let id = Store::sync(&task)?.find(&draft)?.id;
                let said = publish::reject(&task, id, &reason.unwrap_or_default())?;
                writeln!(anstream::stdout(), "{said}")?;
            }
            Self::Sent { days, json } => sent::run(&app, days, json)?,
            Self::Clean { task } => return clean::run(&app, task.as_ref()),
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn show(preview: &Preview) -> std::io::Result<()> {
    let (draft, bold) = (&preview.draft, Style::new().bold());
    let mut out = std::io::BufWriter::new(anstream::stdout().lock());
    writeln!(out, "{bold}Draft {}: {}{bold:#}", draft.number, draft.summary())?;
    let mut page = view::head(preview);
    page.field(Tone::Plain, "File", &format!("_scratch/drafts/{}", draft.file));
    if preview.blocker().is_none_or(|blocker| matches!(blocker, publish::Blocker::Unchecked(_))) {
        page.field(Tone::Plain, "Hash", &preview.hash());
    }
    page.add(Tone::Plain, "", "");
    for Line { tone, margin, text } in page.0.into_iter().chain(view::body(preview).0) {
        let style = match tone {
            Tone::Plain => Style::new(),
            Tone::Strong => bold,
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

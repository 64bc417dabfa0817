//! `agw-run poll` and `agw-run watch`.

use std::io::{IsTerminal, Write};
use std::process::ExitCode;

use anyhow::Result;

use crate::common::signals::Signals;
use crate::common::{error, text};
use crate::worker::app::App;
use crate::worker::cli::{exit_code, with_remedy};
use crate::worker::feeds;
use crate::worker::feeds::tickets::log::Log;
use crate::worker::harness::Ending;
use crate::worker::queue::scheduler::{self, Event, Until};
use crate::worker::queue::{self, Status, clock};
use crate::worker::service::login_shell;

pub fn dry_run(app: &App) -> Result<ExitCode> {
    report(app, queue::dry_run(&app.queue(), &feeds::all(app.feeds())?, &progress))
}

/// Stores the queue, and starts no run.
pub fn read_only(app: &App) -> Result<ExitCode> {
    report(app, queue::read(&app.queue(), &feeds::all(app.feeds())?, &progress))
}

/// On a terminal, one line that the next replaces. An empty one clears it.
fn progress(news: &str) {
    if std::io::stderr().is_terminal() {
        let _ = write!(std::io::stderr(), "\r\x1b[K{}", text::one_line(news, 78));
    }
}

fn report(app: &App, status: Result<Status>) -> Result<ExitCode> {
    progress("");
    let status = status?;
    super::status::print(app, &status)?;
    Ok(exit_code(!status.problems.iter().any(|problem| problem.needs_owner)))
}

pub fn once(app: &App) -> Result<ExitCode> {
    // The table that follows shows each feed's trouble.
    let went_well = schedule(app, Until::Done, |event| !matches!(event, Event::Trouble { .. }))?;
    super::status::print(app, &Status::load(&app.queue())?)?;
    Ok(exit_code(went_well))
}

pub fn watch(app: &App) -> Result<()> {
    feeds::all(app.feeds())?;
    if let Err(cause) = login_shell::adopt() {
        log(&format!("Continuing without your shell's variables: {cause:#}"));
    }
    log(&format!("Polling every {}", clock::roughly(app.config.queue.interval)));
    schedule(app, Until::Signal, |_| true)?;
    log("Stopped");
    Ok(())
}

fn schedule(app: &App, until: Until, is_shown: fn(&Event) -> bool) -> Result<bool> {
    let (feeds, signals) = (feeds::all(app.feeds())?, Signals::install()?);
    Log::brief().install()?;
    let mut show = |event: Event| match event {
        Event::Progress(news) if until == Until::Done => progress(news),
        Event::Progress(_) => {}
        _ if is_shown(&event) => {
            progress("");
            log(&describe(app, &event));
        }
        _ => {}
    };
    let went_well = scheduler::run(&app.queue(), feeds, until, &|| signals.count(), &mut show);
    progress("");
    went_well
}

/// A closed output must not end the runs.
fn log(line: &str) {
    let time = jiff::ZonedDateTime::now().strftime("%b %d %H:%M").to_string();
    let _ = writeln!(anstream::stdout(), "{time}  {}", text::printable(line));
}

fn describe(app: &App, event: &Event) -> String {
    match event {
        Event::Trouble { feed, trouble: None } => format!("{feed}: reachable again"),
        Event::Trouble { feed, trouble: Some(trouble) } => {
            format!("{feed}: {}", with_remedy(&trouble.cause, trouble.remedy.as_ref()))
        }
        Event::Taken { feed } => {
            format!("{feed}: another agw-run process is polling, and will start the runs")
        }
        Event::Started { item, work } => {
            format!("{}: {work} run started ({})", item.facts.task, item.facts.title)
        }
        Event::Ended { task, ending } => format!("{task}: {}", outcome(app, task, ending)),
        Event::Tidied(line) | Event::Progress(line) => (*line).to_owned(),
        Event::Stopping(runs) => format!("Waiting for runs to end: {runs}"),
        Event::Problem(problem) => format!("error: {}", error::describe(problem)),
    }
}

fn outcome(app: &App, task: &str, ending: &Ending) -> String {
    match ending {
        Ending::Done => {
            let rows = Status::load(&app.queue()).map(|status| status.rows).unwrap_or_default();
            let row = rows.into_iter().find(|row| row.task == task).unwrap_or_default();
            let said = match (row.drafts, row.blocked_drafts) {
                (0, 0) => "done, with no draft".into(),
                (0, _) => {
                    format!("done, with no draft that can be sent; see `agw-run drafts {task}`")
                }
                (1, _) => "done; 1 draft is waiting in `agw-run inbox`".into(),
                (drafts, _) => format!("done; {drafts} drafts are waiting in `agw-run inbox`"),
            };
            [said].into_iter().chain(row.notices).collect::<Vec<_>>().join(". ")
        }
        _ => with_remedy(ending, ending.remedy_for_all_runs().as_ref()),
    }
}

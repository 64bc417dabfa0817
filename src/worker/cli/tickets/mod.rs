//! `agw-run --config FILE`: agent-worker's own command line.

use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use crate::common::error;
use crate::common::signals::Signals;
use crate::worker::App;
use crate::worker::queue::scheduler::{self, Event, Until};
use crate::worker::queue::{self, Ending, Feed, QueueConfig, State, clock};
use crate::worker::ticket::log::{Level, Log};
use crate::worker::ticket::{TicketFeed, WorkerFile};

const SUBJECT: &str = "agw";

pub fn run(path: &Path) -> anyhow::Result<ExitCode> {
    let mut app = App::load()?;
    let WorkerFile { tickets, log_file, log_level, warnings } =
        WorkerFile::load(path, &app.dirs.home)?;
    let log = Arc::new(Log::open(log_file.as_deref(), log_level)?);
    warnings.iter().for_each(|warning| log.say(Level::Warn, SUBJECT, warning));
    app.config.tickets = vec![tickets.clone()];
    lift_caps(&mut app.config.queue);

    let feed = TicketFeed::new(tickets.clone(), log.clone());
    feed.check(&app)?;
    crate::worker::run::check_agent(&app, tickets.harness.unwrap_or_default())?;
    try_afresh(&app, &feed.name())?;
    if queue::is_paused(&app.dirs) {
        log.say(Level::Warn, SUBJECT, "agw is paused; no ticket starts before `agw-run resume`");
    }

    let signals = Signals::install()?;
    let (ready, interval) = (&tickets.statuses.ready, clock::roughly(tickets.interval));
    log.say(Level::Info, SUBJECT, &format!("Polling for tickets in {ready} every {interval}"));
    let report = &mut |event: Event| tell(&log, &event, signals.count());
    scheduler::run(&app, vec![Arc::new(feed)], Until::Signal, &|| signals.count(), report)?;
    log.say(Level::Info, SUBJECT, "Stopped");
    Ok(ExitCode::SUCCESS)
}

/// agent-worker has none, so a file of its own could not raise them.
fn lift_caps(queue: &mut QueueConfig) {
    queue.parallel = usize::MAX;
    queue.runs_per_poll = usize::MAX;
    queue.runs_per_five_hours = usize::MAX;
    queue.runs_per_day.ticket = usize::MAX;
    queue.daily_budget_usd = f64::INFINITY;
}

/// Whoever starts the worker again has likely mended what held it up.
fn try_afresh(app: &App, feed: &str) -> anyhow::Result<()> {
    State::update(&app.dirs, |state| {
        state.agent_trouble = None;
        let own = state.items.values_mut().filter(|item| item.feed == feed);
        own.for_each(|item| item.history.setback = None);
        Ok(())
    })
}

fn tell(log: &Log, event: &Event, signals: usize) {
    let (level, subject, message) = match event {
        Event::Trouble { trouble: None, .. } => (Level::Info, SUBJECT, "Polling again".into()),
        Event::Trouble { trouble: Some(trouble), .. } => {
            let remedy = trouble.remedy.as_ref().map(|remedy| format!(". Next: {remedy}"));
            (Level::Warn, SUBJECT, format!("{}{}", trouble.cause, remedy.unwrap_or_default()))
        }
        Event::Ended { task, ending } => match ending {
            Ending::Done { .. } => (Level::Info, *task, "done".into()),
            Ending::Failed(cause) | Ending::NotStarted(cause) => {
                (Level::Error, *task, cause.clone())
            }
            Ending::Postponed(cause) | Ending::Interrupted(cause) => {
                (Level::Warn, *task, format!("put off: {cause}"))
            }
            Ending::Needless(_) => (Level::Debug, *task, "taken, or no longer ready".into()),
            Ending::AgentUnavailable { cause, remedy, .. } => {
                (Level::Error, *task, format!("{cause}. No ticket starts for now. Next: {remedy}"))
            }
            Ending::Stopped => return,
        },
        Event::Stopping(_) if signals > 1 => (Level::Warn, SUBJECT, "Stopping at once".into()),
        Event::Stopping(_) => {
            let message = "Finishing the current work; a second signal ends it at once";
            (Level::Warn, SUBJECT, message.into())
        }
        Event::Tidied(line) => (Level::Info, SUBJECT, (*line).to_owned()),
        Event::Problem(problem) => (Level::Error, SUBJECT, error::describe(problem)),
        Event::Started { .. } | Event::Taken { .. } => return,
    };
    log.say(level, subject, &message);
}

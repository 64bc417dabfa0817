//! `agw-run --config FILE`: agent-worker's own command line.

use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use tracing::{debug, error, info, warn};

use super::with_remedy;
use crate::common::error::describe;
use crate::common::signals::Signals;
use crate::worker::app::App;
use crate::worker::compat::WorkerFile;
use crate::worker::feeds::tickets::TicketFeed;
use crate::worker::feeds::tickets::log::Log;
use crate::worker::harness::Ending;
use crate::worker::queue::scheduler::{self, Event, Until};
use crate::worker::queue::{self, Feed, QueueConfig, State, clock};
use crate::worker::run::{RunKind, check_agent};

pub fn run(path: &Path) -> Result<ExitCode> {
    let mut app = App::load()?;
    let WorkerFile { tickets, log_file, log_level, warnings } =
        WorkerFile::load(path, &app.dirs.home)?;
    Log::full(log_file.as_deref(), log_level)?.install()?;
    warnings.iter().for_each(|warning| warn!("{warning}"));
    app.config.tickets = vec![tickets.clone()];
    lift_caps(&mut app.config.queue);

    let feed = TicketFeed::new(app.feeds().into(), tickets.clone());
    feed.check()?;
    check_agent(&app.run(), tickets.harness.unwrap_or_default())?;
    clear_failures(&app, &feed.name())?;
    if queue::is_paused(&app.dirs) {
        warn!("agw is paused; no ticket starts before `agw-run resume`");
    }

    let signals = Signals::install()?;
    let (ready, interval) = (&tickets.statuses.ready, clock::roughly(tickets.interval));
    info!("Polling for tickets in {ready} every {interval}");
    let report = &mut |event: Event| tell(&event, signals.count());
    scheduler::run(&app.queue(), vec![Arc::new(feed)], Until::Signal, &|| signals.count(), report)?;
    info!("Stopped");
    Ok(ExitCode::SUCCESS)
}

/// agent-worker has no caps, so its file has no way to raise them.
fn lift_caps(queue: &mut QueueConfig) {
    queue.parallel = usize::MAX;
    queue.runs_per_poll = usize::MAX;
    queue.runs_per_five_hours = usize::MAX;
    queue.runs_per_day.insert(RunKind::Ticket, usize::MAX);
    queue.daily_budget_usd = f64::INFINITY;
}

/// Whoever starts the worker again has likely fixed what held it up.
fn clear_failures(app: &App, feed: &str) -> Result<()> {
    State::update(&app.dirs, |state| {
        state.agent_trouble = None;
        let own = state.items.values_mut().filter(|item| item.feed == feed);
        own.for_each(|item| item.history.failures = None);
        Ok(())
    })
}

fn tell(event: &Event, signals: usize) {
    match event {
        Event::Trouble { trouble: None, .. } => info!("Polling again"),
        Event::Trouble { trouble: Some(trouble), .. } => {
            warn!("{}", with_remedy(&trouble.cause, trouble.remedy.as_ref()));
        }
        Event::Ended { task: subject, ending } => match (ending, ending.remedy_for_all_runs()) {
            (_, Some(remedy)) => {
                error!(%subject, "{ending}. No ticket starts for now. Next: {remedy}")
            }
            (Ending::Done, _) => info!(%subject, "done"),
            (Ending::Postponed { cause } | Ending::Interrupted { cause }, _) => {
                warn!(%subject, "postponed: {cause}")
            }
            (Ending::Needless, _) => {
                debug!(%subject, "taken by another worker, or no longer ready")
            }
            (Ending::Stopped, _) => {}
            (Ending::NotStarted { cause }, _) => error!(%subject, "{cause}"),
            _ => error!(%subject, "{ending}"),
        },
        Event::Stopping(_) if signals > 1 => warn!("Stopping at once"),
        Event::Stopping(_) => warn!("Finishing the current work; a second signal ends it at once"),
        Event::Tidied(line) => info!("{line}"),
        Event::Problem(problem) => error!("{}", describe(problem)),
        Event::Started { .. } | Event::Taken { .. } | Event::Progress(_) => {}
    }
}

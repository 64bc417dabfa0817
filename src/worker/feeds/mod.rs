//! The sources of the queue's items: forges, and the projects of ticket trackers.

pub mod forge;
pub mod tickets;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use super::forge::ForgeConfig;
use super::http::{ApiError, LONGEST_WAIT};
use super::queue::{self, Feed, Reading, State, Trouble, TroubleKind, clock};
use super::task::{Task, TaskLock, TaskName};
use super::workflow;
use crate::common::error::problem;

#[derive(Clone, Debug)]
pub struct Settings {
    pub forges: Vec<ForgeConfig>,
    pub tickets: Vec<tickets::TicketsConfig>,
    pub queue: queue::Settings,
    pub workflow: workflow::Settings,
}

/// The workflow's settings read as its own: `settings.dirs`, `settings.publish`.
impl std::ops::Deref for Settings {
    type Target = workflow::Settings;

    fn deref(&self) -> &Self::Target {
        &self.workflow
    }
}

/// Every source of work that the config file names.
pub fn all(settings: Settings) -> Result<Vec<Arc<dyn Feed>>> {
    let names = &settings.queue.feeds;
    let repeated = names.iter().enumerate().find(|(at, name)| names[..*at].contains(name));
    if let Some((_, name)) = repeated {
        return Err(problem(format!("config.toml names {name} twice"), "remove one of them"));
    }
    if names.is_empty() {
        return Err(problem("there is no forge to poll", "`agw-run init` finds yours"));
    }
    let (settings, mut feeds) = (Arc::new(settings), Vec::<Arc<dyn Feed>>::new());
    for config in settings.forges.iter().cloned() {
        feeds.push(Arc::new(forge::ForgeFeed { settings: settings.clone(), config }));
    }
    for config in settings.tickets.iter().cloned() {
        feeds.push(Arc::new(tickets::TicketFeed::new(settings.clone(), config)));
    }
    Ok(feeds)
}

/// `remedy` is left out for an error that passes by itself.
fn trouble(error: Option<&ApiError>, cause: String, remedy: Option<String>) -> Trouble {
    use ApiError::*;
    let retry_at = match error {
        Some(RateLimited { until }) => Some(*until),
        Some(Offline(_) | NoAnswer { .. } | Status { code: 500.., .. }) => None,
        _ => return Trouble { kind: TroubleKind::Lasting, cause, remedy, retry_at: None },
    };
    Trouble { kind: TroubleKind::Passing, cause, remedy: None, retry_at }
}

/// The reading of a feed that may not be asked yet.
fn rate_limited(state: &State, feed: &str, now: Timestamp) -> Option<Reading> {
    let longest = LONGEST_WAIT.unsigned_abs() + Duration::from_mins(1);
    let trouble = state.trouble_of(feed)?;
    clock::lasts(trouble.retry_at?, longest, now).then(|| Reading::failed(trouble.clone()))
}

/// The task, if it can be read and nobody holds its lock.
fn idle_task(settings: &Settings, name: &TaskName) -> Option<Task> {
    let task = Task::find(&settings.dirs, name).ok()??;
    TaskLock::holder(&settings.dirs, name).ok()?.is_none().then_some(task)
}

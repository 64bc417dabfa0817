//! Decides which items need a run, and starts them.
//!
//! A [`Feed`] reads [`Facts`] into the [`State`], [`plan`] decides, and the [`scheduler`] acts.

mod attempts;
pub mod clock;
mod config;
mod feed;
mod forge;
mod item;
pub mod login_shell;
pub mod plan;
mod recall;
pub mod scheduler;
mod service;
mod state;
mod status;
mod switches;
mod world;

use std::sync::Arc;

pub use config::QueueConfig;
pub use feed::{Ending, Feed, Manner, Reading};
pub use forge::{Assignment, Wanted, discover, look_up};
pub use item::*;
pub use recall::fit_into_daily_budget;
pub use service::Service;
use sha2::{Digest, Sha256};
pub use state::*;
pub use status::{Problem, Row, RunState, Status};
pub use switches::{SnoozeFor, is_paused, pause, resume, snooze};

use super::App;
use super::ticket::TicketFeed;
use super::ticket::log::Log;
use crate::common::error::problem;
use crate::common::text::hex;

/// Every source of work that the config file names.
pub fn feeds(app: &App) -> anyhow::Result<Vec<Arc<dyn Feed>>> {
    let forges = app.config.forges.iter().map(|forge| Arc::new(forge.clone()) as Arc<dyn Feed>);
    let log = Arc::new(Log::terminal());
    let tickets =
        app.config.tickets.iter().map(|source| TicketFeed::new(source.clone(), log.clone()));
    let feeds: Vec<_> = forges.chain(tickets.map(|feed| Arc::new(feed) as Arc<dyn Feed>)).collect();
    let names: Vec<String> = feeds.iter().map(|feed| feed.name()).collect();
    if let Some((_, twice)) =
        names.iter().enumerate().find(|(at, name)| names[..*at].contains(name))
    {
        return Err(problem(format!("config.toml names {twice} twice"), "remove one of them"));
    }
    if feeds.is_empty() {
        return Err(problem("there is no forge to poll", "`agw-run init` finds yours"));
    }
    Ok(feeds)
}

/// Reads every feed and tells what a poll would do. It stores nothing and starts nothing.
pub fn dry_run(app: &App) -> anyhow::Result<Status> {
    let (feeds, mut state, now) = (feeds(app)?, recall::recall(app)?, jiff::ZonedDateTime::now());
    let readings: Vec<Reading> = std::thread::scope(|scope| {
        let read = |feed: &Arc<dyn Feed>| feed.read(app, &state, now.timestamp());
        let threads: Vec<_> = feeds.iter().map(|feed| scope.spawn(move || read(feed))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap_or_default()).collect()
    });
    for (feed, reading) in feeds.iter().zip(readings) {
        state.take_in(&feed.name(), reading, now.timestamp());
    }
    recall::catch_up(app, &mut state)?;
    Status::of(app, state, &now)
}

/// Takes a run that the owner started into the state, so that `status` shows it at once.
pub fn refresh(app: &App) -> anyhow::Result<()> {
    if !State::path(&app.dirs).exists() {
        return Ok(());
    }
    State::update(&app.dirs, |state| recall::catch_up(app, state))
}

/// Sixteen hexadecimal digits.
pub fn digest(text: &str) -> String {
    hex(&Sha256::digest(text)[..8])
}

//! Decides which items need a run, and starts them.
//!
//! A [`Feed`] reads [`Facts`] into the [`State`], [`plan`] decides, and the [`scheduler`] acts.

mod attempts;
pub mod clock;
mod config;
mod feed;
mod item;
pub mod plan;
mod replay;
pub mod scheduler;
mod state;
mod status;
mod switches;
mod task_names;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use sha2::{Digest, Sha256};

pub use config::QueueConfig;
pub use feed::*;
pub use item::*;
pub use state::*;
pub use status::*;
pub use switches::*;

use crate::common::dirs::Dirs;
use crate::common::text::hex;

#[derive(Clone, Debug)]
pub struct Settings {
    pub dirs: Dirs,
    pub config: QueueConfig,
    pub workspace: PathBuf,
    /// In USD, the most that one run may cost.
    pub run_budget: f64,
    /// The names of the feeds in the config file.
    pub feeds: Vec<String>,
}

/// Reads every feed and tells what a poll would do. It stores nothing and starts nothing.
pub fn dry_run(settings: &Settings, feeds: &[Arc<dyn Feed>]) -> Result<Status> {
    let (mut state, now) = (State::current(settings)?, jiff::ZonedDateTime::now());
    let readings: Vec<Reading> = std::thread::scope(|scope| {
        let read = |feed: &Arc<dyn Feed>| feed.read(&state, now.timestamp());
        let threads: Vec<_> = feeds.iter().map(|feed| scope.spawn(move || read(feed))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap_or_default()).collect()
    });
    for (feed, reading) in feeds.iter().zip(readings) {
        state.apply(&feed.name(), reading, now.timestamp());
    }
    state.catch_up(settings)?;
    Status::of(settings, state, &now)
}

/// Adds a run that the owner started to the state, so that `status` shows it at once.
pub fn refresh(settings: &Settings) -> Result<()> {
    if !State::path(&settings.dirs).exists() {
        return Ok(());
    }
    State::update(&settings.dirs, |state| state.catch_up(settings))
}

pub fn digest(text: &str) -> String {
    hex(&Sha256::digest(text)[..8])
}

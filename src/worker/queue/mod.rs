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
use crate::common::parallel;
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

/// Is told how far the reading of a feed has come.
pub type Tell<'a> = &'a (dyn Fn(&str) + Sync);

/// Reads every feed and tells what a poll would do. It stores nothing and starts nothing.
pub fn dry_run(settings: &Settings, feeds: &[Arc<dyn Feed>], tell: Tell) -> Result<Status> {
    let mut state = State::current(settings)?;
    let readings = read_all(&state, feeds, tell);
    apply_all(settings, &mut state, readings)?;
    Status::of(settings, state, &jiff::ZonedDateTime::now())
}

/// Reads every feed and stores what it finds. It starts nothing.
pub fn read(settings: &Settings, feeds: &[Arc<dyn Feed>], tell: Tell) -> Result<Status> {
    let readings = read_all(&State::current(settings)?, feeds, tell);
    State::update(&settings.dirs, |state| apply_all(settings, state, readings))?;
    Status::load(settings)
}

fn read_all(state: &State, feeds: &[Arc<dyn Feed>], tell: Tell) -> Vec<(String, Reading)> {
    parallel::map(feeds, |feed| (feed.name(), read_one(&**feed, state, tell)))
}

fn read_one(feed: &dyn Feed, state: &State, tell: Tell) -> Reading {
    let name = feed.name();
    tell(&format!("Reading {name}…"));
    let progress = |done, all| tell(&format!("Reading {name}: {done} of {all} items…"));
    feed.read_with(state, jiff::Timestamp::now(), &progress)
}

fn apply_all(
    settings: &Settings,
    state: &mut State,
    readings: Vec<(String, Reading)>,
) -> Result<()> {
    for (feed, reading) in readings {
        state.apply(&feed, reading, jiff::Timestamp::now());
    }
    state.catch_up(settings)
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

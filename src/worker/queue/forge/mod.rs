//! A forge as a feed of the queue.

mod assess;
mod assignment;
mod compare;
mod context;
pub mod discover;
mod examine;
mod launch;
mod lookup;
mod places;
mod recheck;
mod sync;
mod turn;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

pub use assignment::Assignment;
use jiff::Timestamp;
pub use lookup::{Wanted, look_up};

use super::{Ending, Feed, Item, Reading, State};
use crate::worker::App;
use crate::worker::forge::ForgeConfig;

impl Feed for ForgeConfig {
    fn name(&self) -> String {
        Self::name(self)
    }

    fn read(&self, app: &App, state: &State, now: Timestamp) -> Reading {
        sync::read(app, self, state, now)
    }

    fn work(&self, app: &App, item: &Item, stop: &Arc<AtomicBool>) -> anyhow::Result<Ending> {
        launch::work(app, self, item, stop)
    }

    fn check_drafts(&self, app: &App, state: &State) {
        recheck::changed_items(app, state, &self.name());
    }

    fn tidy(&self, app: &App, state: &State) -> Vec<anyhow::Result<String>> {
        crate::worker::clean::after_grace(app, state, &self.name())
    }
}

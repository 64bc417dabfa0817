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

use anyhow::Result;
use jiff::Timestamp;

pub use assignment::Assignment;
pub use lookup::{Wanted, look_up};

use super::Settings;
use crate::worker::forge::ForgeConfig;
use crate::worker::queue::{Feed, Item, Reading, RunResult, State};
use crate::worker::task::Task;
use crate::worker::workflow::clean::{self, Sweep};

pub struct ForgeFeed {
    pub settings: Arc<Settings>,
    pub config: ForgeConfig,
}

impl Feed for ForgeFeed {
    fn name(&self) -> String {
        self.config.name()
    }

    fn read(&self, state: &State, now: Timestamp) -> Reading {
        sync::read(&self.settings, &self.config, state, now)
    }

    fn work(&self, item: &Item, stop: &Arc<AtomicBool>) -> Result<RunResult> {
        launch::work(&self.settings, &self.config, item, stop)
    }

    fn check_drafts(&self, state: &State) {
        recheck::changed_items(&self.settings, state, &self.name());
    }

    /// Removes the tasks that have been over for longer than the grace period.
    fn tidy(&self, state: &State) -> Vec<Result<String>> {
        let settings = &*self.settings;
        let (now, grace) = (Timestamp::now(), settings.queue.config.clean_after);
        let has_waited = |at: Timestamp| at.checked_add(grace).is_ok_and(|due| due <= now);
        let items = state.items_of(&self.name());
        let due = items.values().filter(|item| item.facts.closed_at.is_some_and(has_waited));
        let due: Vec<&str> = due.map(|item| &*item.facts.task).collect();
        let names =
            Task::names(&settings.dirs).into_iter().filter(|name| due.contains(&name.as_str()));
        names
            .filter_map(|name| match clean::if_over(&settings.workflow, &name).transpose()? {
                Ok(Sweep::Kept { is_news: false, .. }) => None,
                swept => Some(swept.map(|it| it.describe(&name))),
            })
            .collect()
    }
}

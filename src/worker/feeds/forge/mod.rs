//! A forge as a feed of the queue.

mod assess;
mod assignment;
mod compare;
mod context;
pub mod discover;
mod examine;
mod local;
mod lookup;
mod offer;
mod recheck;
mod sync;
mod turn;

use std::sync::Arc;

use anyhow::Result;
use jiff::Timestamp;

pub use assignment::Assignment;
pub use lookup::{Wanted, look_up};

use super::Settings;
use crate::worker::forge::ForgeConfig;
use crate::worker::queue::{Feed, Item, Progress, Reading, RunResult, State, StopFlag};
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
        self.read_with(state, now, &|_, _| {})
    }

    fn read_with(&self, state: &State, now: Timestamp, progress: Progress) -> Reading {
        super::rate_limited(state, &self.name(), now)
            .unwrap_or_else(|| sync::poll(self, state, now, progress))
    }

    fn work(&self, item: &Item, stop: &StopFlag) -> Result<RunResult> {
        assignment::launch(self, item, stop)
    }

    fn check_drafts(&self, state: &State) {
        offer::set_up_tasks(self, state);
        recheck::changed_items(&self.settings, state, &self.name());
    }

    /// Removes the tasks that have been closed for longer than `clean_after`.
    fn tidy(&self, state: &State) -> Vec<Result<String>> {
        let (now, grace) = (Timestamp::now(), self.settings.queue.config.clean_after);
        let has_waited = |at: Timestamp| at.checked_add(grace).is_ok_and(|due| due <= now);
        let feed = self.name();
        let due = state.items_of(&feed).filter(|item| item.facts.closed_at.is_some_and(has_waited));
        let due: Vec<&str> = due.map(|item| &*item.facts.task).collect();
        let remove = |name| match clean::if_over(&self.settings, &name).transpose()? {
            Ok(Sweep::Kept { is_news: false, .. }) => None,
            swept => Some(swept.map(|it| it.describe(&name))),
        };
        let names = Task::names(&self.settings.dirs).into_iter();
        names.filter(|name| due.contains(&name.as_str())).filter_map(remove).collect()
    }
}

//! The sources of the queue's items: forges, and the projects of ticket trackers.

pub mod forge;
pub mod tickets;

use std::sync::Arc;

use anyhow::Result;
use tickets::TicketsConfig;

use super::forge::ForgeConfig;
use super::queue::{self, Feed};
use super::workflow;
use crate::common::dirs::Dirs;
use crate::common::error::problem;

#[derive(Clone, Debug)]
pub struct Settings {
    pub dirs: Dirs,
    pub forges: Vec<ForgeConfig>,
    pub tickets: Vec<TicketsConfig>,
    pub queue: queue::Settings,
    pub workflow: workflow::Settings,
}

/// Every source of work that the config file names.
pub fn all(settings: Settings) -> Result<Vec<Arc<dyn Feed>>> {
    let names = &settings.queue.feeds;
    if let Some((_, twice)) =
        names.iter().enumerate().find(|(at, name)| names[..*at].contains(name))
    {
        return Err(problem(format!("config.toml names {twice} twice"), "remove one of them"));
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

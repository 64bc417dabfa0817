//! `ticket.json` in a task's state: which ticket the task is for.

use serde::{Deserialize, Serialize};

use super::TicketsConfig;
use super::config::KEY_VARIABLE;
use super::linear::{Linear, Ticket};
use crate::common::store;
use crate::worker::App;
use crate::worker::forge::{ForgeError, TokenSource};
use crate::worker::run::ContextFile;
use crate::worker::task::Task;

const VERSION: u32 = 1;
const FILE: &str = "ticket.json";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Link {
    pub source: String,
    /// Linear's id of the ticket.
    pub id: String,
    pub identifier: String,
    pub url: String,
    pub title: String,
    pub description: String,
    pub claimed_at: jiff::Timestamp,
    pub closing_comment: Option<ClosingComment>,
}

/// Which draft is the report, and the id that it gets in Linear.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ClosingComment {
    pub draft: u32,
    pub id: String,
}

impl Link {
    pub const CONTEXT_FILE: &str = "ticket.md";

    pub fn new(config: &TicketsConfig, ticket: &Ticket) -> Self {
        Self {
            source: config.source(),
            id: ticket.summary.id.clone(),
            identifier: ticket.summary.identifier.clone(),
            url: ticket.summary.url.clone(),
            title: ticket.summary.title.clone(),
            description: ticket.description.clone(),
            claimed_at: jiff::Timestamp::now(),
            closing_comment: None,
        }
    }

    /// None for a task that is not a ticket's.
    pub fn load(task: &Task) -> anyhow::Result<Option<Self>> {
        store::read_json(&task.state.join(FILE), VERSION)
    }

    pub fn save(&self, task: &Task) -> anyhow::Result<()> {
        store::write_json(&task.state.join(FILE), VERSION, self)
    }

    /// The id of its row in the queue.
    pub fn key(&self) -> String {
        format!("linear/{}/{}", self.source, self.id)
    }

    /// None if the ticket came from another file's source, or from one since removed.
    pub fn config<'a>(&self, app: &'a App) -> Option<&'a TicketsConfig> {
        app.config.tickets.iter().find(|config| config.source() == self.source)
    }

    pub fn connect(&self, app: &App) -> Result<Linear, ForgeError> {
        let usual = TokenSource::Variable(KEY_VARIABLE.into());
        Linear::connect(self.config(app).map_or(&usual, |config| &config.key))
    }

    /// None while Linear says that the ticket is open. One that is gone counts as closed long ago.
    pub fn closed_at(&self, app: &App) -> Result<Option<jiff::Timestamp>, ForgeError> {
        Ok(match self.connect(app)?.ticket(&self.id)? {
            Some(it) => it.status.stage.is_closed().then_some(it.summary.updated_at),
            None => Some(self.claimed_at),
        })
    }

    /// What every run on the task is told of the ticket.
    pub fn context(&self) -> ContextFile {
        let Self { identifier, title, url, .. } = self;
        let description = Some(self.description.trim()).filter(|text| !text.is_empty());
        let description = description.unwrap_or("No description provided.");
        let text = format!("Linear ticket: {title}\n\n{description}\n\n{identifier}, {url}\n");
        ContextFile::new(Self::CONTEXT_FILE, text)
    }
}

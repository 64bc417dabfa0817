//! `ticket.json` in a task's state: which ticket the task is for.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Task;
use crate::common::store;
use crate::worker::http::ApiError;
use crate::worker::tracker::{Keys, Ticket, TrackerKind};

const VERSION: u32 = 1;
const FILE: &str = "ticket.json";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TicketLink {
    #[serde(default, skip_serializing_if = "is_default")]
    pub tracker: TrackerKind,
    pub source: String,
    /// The tracker's id of the ticket.
    pub id: String,
    pub identifier: String,
    pub url: String,
    pub title: String,
    pub description: String,
    pub claimed_at: jiff::Timestamp,
    pub closing_comment: Option<ClosingComment>,
}

/// Which draft is the report, and the id that it gets in the tracker.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ClosingComment {
    pub draft: u32,
    pub id: String,
}

fn is_default(tracker: &TrackerKind) -> bool {
    *tracker == TrackerKind::default()
}

impl TicketLink {
    pub const CONTEXT_FILE: &str = "ticket.md";

    pub fn new(tracker: TrackerKind, source: String, ticket: &Ticket) -> Self {
        Self {
            tracker,
            source,
            id: ticket.summary.id.clone(),
            identifier: ticket.summary.identifier.clone(),
            url: ticket.summary.url.clone(),
            title: ticket.summary.title.clone(),
            description: ticket.description.clone(),
            claimed_at: jiff::Timestamp::now(),
            closing_comment: None,
        }
    }

    pub fn load(task: &Task) -> Result<Option<Self>> {
        store::read_json(&task.state.join(FILE), VERSION)
    }

    pub fn save(&self, task: &Task) -> Result<()> {
        store::write_json(&task.state.join(FILE), VERSION, self)
    }

    /// The id of its row in the queue.
    pub fn key(&self) -> String {
        format!("{}/{}/{}", self.tracker, self.source, self.id)
    }

    /// None while the ticket is open. One that is gone counts as closed long ago.
    pub fn closed_at(&self, keys: &Keys) -> Result<Option<jiff::Timestamp>, ApiError> {
        Ok(match keys.connect(self.tracker, &self.source, &self.id)?.ticket(&self.id)? {
            Some(it) => it.status.stage.is_closed().then_some(it.summary.updated_at),
            None => Some(self.claimed_at),
        })
    }

    /// What every run on the task is told of the ticket.
    pub fn context(&self) -> String {
        let (Self { title, url, .. }, identifier) =
            (self, self.tracker.reference(&self.identifier));
        let description = Some(self.description.trim()).filter(|text| !text.is_empty());
        let description = description.unwrap_or("No description provided.");
        format!("{} ticket: {title}\n\n{description}\n\n{identifier}, {url}\n", self.tracker.title)
    }
}

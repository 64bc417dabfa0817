//! `checks.json`: which drafts could not be sent when they were last checked, so that the queue
//! need not ask a forge to leave them out. No send relies on it.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Draft, End, Store};
use crate::common::store;
use crate::worker::task::Task;

const FILE: &str = "checks.json";
const VERSION: u32 = 1;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Checks {
    /// By the draft's id.
    pub blocked: BTreeMap<u32, Blocked>,
    /// A digest of the item and its drafts as a poll last checked them.
    pub stamp: String,
    pub polled_at: Option<Timestamp>,
    /// The task's ticket is completed, cancelled or deleted.
    pub is_ticket_closed: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Blocked {
    /// [`super::Version::line`] of the version that was checked.
    pub version: usize,
    pub reason: String,
    /// For a draft that only waits for another: how many were closed at the time.
    pub closed: Option<usize>,
}

#[derive(Default)]
pub struct Tally {
    /// In the order in which to send them.
    pub waiting: Vec<Draft>,
    pub blocked: usize,
    pub is_ticket_closed: bool,
    /// The drafts that were sent.
    pub sent: Vec<Draft>,
}

impl Checks {
    pub fn load(task: &Task) -> Result<Self> {
        store::read_json_or_default(&task.state.join(FILE), VERSION)
    }
}

impl Store<'_> {
    pub fn update_checks(&mut self, change: impl FnOnce(&mut Checks)) -> Result<()> {
        let before = Checks::load(self.task)?;
        let mut checks = before.clone();
        change(&mut checks);
        checks.blocked.retain(|id, _| self.get(*id).is_ok_and(|draft| draft.end.is_none()));
        if checks != before {
            store::write_json(&self.task.state.join(FILE), VERSION, &checks)?;
        }
        Ok(())
    }

    pub fn closed_count(&self) -> usize {
        self.all().filter(|draft| draft.end.is_some()).count()
    }

    pub fn tally(&self) -> Result<Tally> {
        let pending = self.pending();
        let sent =
            self.all().filter(|it| matches!(it.end, Some(End::Sent { .. }))).cloned().collect();
        if pending.is_empty() {
            return Ok(Tally { sent, ..Tally::default() });
        }
        let Checks { blocked, is_ticket_closed, .. } = Checks::load(self.task)?;
        let is_blocked = |draft: &Draft| {
            blocked.get(&draft.id).is_some_and(|it| {
                it.version == draft.current.line
                    && it.closed.is_none_or(|closed| closed == self.closed_count())
            })
        };
        let (blocked, waiting): (Vec<_>, _) = pending.into_iter().partition(is_blocked);
        Ok(Tally { waiting, blocked: blocked.len(), is_ticket_closed, sent })
    }
}

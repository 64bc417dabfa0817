//! What the queue learns from the tasks: their locks, their drafts and their notices.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::Timestamp;

use super::clock::is_within;
use super::plan::{Hold, Snapshot};
use super::status::line;
use super::{Need, Row, RunState, Settings};
use crate::common::text;
use crate::worker::drafts::{Drafts, Tally};
use crate::worker::task::{Holder, Notices, Task, TaskLock, TaskName, TicketLink};

pub fn snapshot(settings: &Settings) -> Result<Snapshot> {
    let (is_paused, run_budget) = (super::is_paused(&settings.dirs), settings.run_budget);
    let mut snapshot = Snapshot { is_paused, run_budget, ..Snapshot::default() };
    for name in Task::names(&settings.dirs) {
        match TaskLock::holder(&settings.dirs, &name)? {
            Some(Holder::Worker) => _ = snapshot.running.insert(name.to_string()),
            Some(Holder::Owner) => _ = snapshot.open.insert(name.to_string()),
            None => {}
        }
    }
    Ok(snapshot)
}

/// What a task has for the owner.
#[derive(Default)]
struct Summary {
    drafts: Tally,
    notices: Notices,
    /// Why the task cannot be read.
    fault: Option<String>,
}

/// Adds each task's drafts and notices to its row, and a row for a task that no source lists and
/// that needs one.
pub fn add_tasks(settings: &Settings, snapshot: &Snapshot, rows: &mut Vec<Row>) {
    let mut summaries: BTreeMap<String, (TaskName, Summary)> = (Task::names(&settings.dirs)
        .into_iter())
    .map(|name| (name.to_string(), (name.clone(), Summary::of(settings, &name))))
    .collect();
    for row in rows.iter_mut() {
        summaries.get(&row.task).inspect(|(_, summary)| summary.add_to(row));
    }
    rows.iter().for_each(|row| drop(summaries.remove(&row.task)));
    let unlisted = summaries.values();
    rows.extend(unlisted.filter_map(|(name, summary)| summary.own_row(settings, snapshot, name)));
    rows.sort_by_key(|row| row.need);
}

impl Summary {
    fn of(settings: &Settings, name: &TaskName) -> Self {
        let read = || {
            let task = Task::open(&settings.dirs, name)?;
            let drafts = Drafts::read(&task)?.tally()?;
            anyhow::Ok(Self { drafts, notices: Notices::load(&task)?, fault: None })
        };
        let faulty =
            |error| Self { fault: Some(format!("look into this: {error:#}")), ..Self::default() };
        read().unwrap_or_else(faulty)
    }

    fn add_to(&self, row: &mut Row) {
        let Tally { waiting, blocked, .. } = &self.drafts;
        (row.has_task, row.blocked_drafts) = (true, *blocked);
        row.notices.clone_from(&self.notices.lines);
        if row.need == Need::Closed {
            row.blocked_drafts += waiting.len();
        } else if let [first, others @ ..] = &waiting[..] {
            let more = format!(" (and {} more)", others.len());
            row.next = Some(first.summary() + if others.is_empty() { "" } else { &more });
            row.drafts = waiting.len();
        }
        row.next = self.fault.as_deref().map(|it| text::one_line(it, 300)).or(row.next.take());
    }

    fn own_row(&self, settings: &Settings, snapshot: &Snapshot, name: &TaskName) -> Option<Row> {
        let is_running = snapshot.running.contains(name.as_str());
        let is_recent = |at| is_within(at, settings.config.clean_after, Timestamp::now());
        let Tally { waiting, blocked, is_ticket_closed } = &self.drafts;
        let (need, action) = if *is_ticket_closed {
            (Need::Closed, "Closed")
        } else if !waiting.is_empty() || self.fault.is_some() {
            (Need::Ticket, "Decide on its drafts")
        } else if is_running {
            (Need::Wait, "Wait for the agent")
        } else if *blocked > 0 {
            (Need::Wait, "Its drafts are blocked")
        } else if self.notices.unseen_since.is_some_and(is_recent) {
            (Need::Wait, "Read the run's notices")
        } else {
            return None;
        };
        let (run, reason) = match is_running {
            true => (RunState::Running, Hold::Running.to_string()),
            false => (RunState::Idle, Hold::NothingToDo.to_string()),
        };
        let (id, task, action) = (name.to_string(), name.to_string(), action.to_owned());
        let mut row = Row { id, task, need, action, run, reason, ..Row::default() };
        if let Ok(Some(ticket)) =
            Task::open(&settings.dirs, name).and_then(|task| TicketLink::load(&task))
        {
            (row.id, row.label) = (ticket.key(), ticket.identifier);
            (row.title, row.url) = (line(&ticket.title), line(&ticket.url));
        }
        self.add_to(&mut row);
        Some(row)
    }
}

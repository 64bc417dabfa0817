//! What the queue learns from the task locks, the run ledger and the drafts.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{Timestamp, ZonedDateTime};
use serde::{Deserialize, Serialize};

use super::attempts::CAPS_LOOK_BACK;
use super::clock::is_within;
use super::plan::{Hold, Snapshot};
use super::status::line;
use super::{Facts, Fingerprint, LastRun, Need, Row, RunState, Spending, Start, State, Work};
use crate::worker::App;
use crate::worker::drafts::{self, Draft};
use crate::worker::run::ledger::{self, Entry};
use crate::worker::run::{Ending, RunKind, RunRequest};
use crate::worker::task::{Holder, Task, TaskLock};
use crate::worker::ticket::Link;

/// What the ledger keeps with a run. From these a lost state file is rebuilt.
#[derive(Serialize, Deserialize)]
struct Receipt {
    key: String,
    causes: Fingerprint,
}

/// For `RunRequest::fingerprint`.
pub fn receipt(facts: &Facts) -> Option<String> {
    let receipt = Receipt { key: facts.key.clone(), causes: facts.fingerprint.clone() };
    serde_json::to_string(&receipt).ok()
}

impl From<RunKind> for Work {
    fn from(kind: RunKind) -> Self {
        match kind {
            RunKind::Review => Self::Review,
            RunKind::Fix => Self::Fix,
            RunKind::Triage => Self::Triage,
        }
    }
}

pub fn snapshot(app: &App) -> anyhow::Result<Snapshot> {
    let (is_paused, run_budget) = (super::is_paused(&app.dirs), app.config.run.budget);
    let mut snapshot = Snapshot { is_paused, run_budget, ..Snapshot::default() };
    for name in Task::names(app) {
        match TaskLock::holder(app, &name)? {
            Some(Holder::Worker) => _ = snapshot.running.insert(name.to_string()),
            Some(Holder::Owner) => _ = snapshot.open.insert(name.to_string()),
            None => {}
        }
    }
    Ok(snapshot)
}

/// The stored state, brought up to date with the ledger. Writes nothing.
pub fn recall(app: &App) -> anyhow::Result<State> {
    let mut state = State::load(&app.dirs)?;
    catch_up(app, &mut state)?;
    Ok(state)
}

/// Lowers a run's budget to what is left of the day's. True if that was less.
pub fn fit_into_daily_budget(app: &App, request: &mut RunRequest) -> anyhow::Result<bool> {
    let Some(budget) = &mut request.budget else { return Ok(false) };
    let left = app.config.queue.daily_budget_usd - recall(app)?.spent_today(&ZonedDateTime::now());
    let left = (left.max(0.0) * 100.0).ceil() / 100.0;
    let is_less = left < *budget;
    *budget = budget.min(left);
    Ok(is_less)
}

/// Takes in the runs that the state has not heard of: the owner's own, and those that a crash or
/// a damaged file made it forget.
pub fn catch_up(app: &App, state: &mut State) -> anyhow::Result<()> {
    let (entries, now) = (ledger::since(app, Timestamp::UNIX_EPOCH)?, Timestamp::now());
    let recent = entries.iter().filter(|entry| is_within(entry.started, CAPS_LOOK_BACK, now));
    let spent = |entry: &Entry| Some(Spending { at: entry.started, usd: entry.cost? });
    state.spending = recent.clone().filter_map(spent).collect();
    if !std::mem::replace(&mut state.has_read_ledger, true) {
        let start =
            |it: &Entry| Start { at: it.started, task: it.task.to_string(), work: it.kind.into() };
        state.starts = recent.filter(|entry| entry.is_background).map(start).collect();
    }
    let mut seen: BTreeMap<String, usize> = BTreeMap::new();
    for entry in entries.iter().filter(|entry| entry.ending == Some(Ending::Done)) {
        let receipt = entry.fingerprint.as_deref().and_then(|it| serde_json::from_str(it).ok());
        let Some(Receipt { key, causes }) = receipt else { continue };
        let Some(item) = state.items.get_mut(&key) else { continue };
        let count = seen.entry(key).or_default();
        *count += 1;
        if *count > item.history.runs_seen {
            let history = &mut item.history;
            let commit = history.last_run.take().and_then(|run| run.commit);
            let ended_at = entry.ended.unwrap_or(entry.started);
            history.mark_handled(&causes);
            history.last_run = Some(LastRun { work: entry.kind.into(), ended_at, commit });
            (history.runs_seen, history.setback) = (*count, None);
        }
    }
    Ok(())
}

/// Adds each task's drafts to its row, and a row for a task that no source lists and that needs one.
pub fn add_tasks(app: &App, snapshot: &Snapshot, rows: &mut Vec<Row>) {
    let listed: BTreeSet<String> = rows.iter().map(|row| row.task.clone()).collect();
    let mut waiting: BTreeMap<String, (usize, Option<String>)> = BTreeMap::new();
    for name in Task::names(app) {
        let drafts = Task::open(app, &name).and_then(|task| pending(&task));
        let (count, next) = match &drafts {
            Ok(drafts) => (drafts.len(), drafts.first().cloned()),
            Err(error) => (0, Some(format!("look into this: {error:#}"))),
        };
        let (task, is_running) = (name.to_string(), snapshot.running.contains(name.as_str()));
        if !listed.contains(&task) && (next.is_some() || is_running) {
            let (run, reason) = match is_running {
                true => (RunState::Running, Hold::Running.to_string()),
                false => (RunState::Idle, Hold::NothingToDo.to_string()),
            };
            let (need, action) = match next {
                Some(_) => (Need::Ticket, "Decide on its drafts".into()),
                None => (Need::Wait, "Wait for the agent".into()),
            };
            let at = rows.partition_point(|row| row.need <= need);
            let (id, task) = (task.clone(), task.clone());
            let mut row = Row { id, task, need, action, run, reason, ..Row::default() };
            if let Ok(Some(ticket)) = Task::open(app, &name).and_then(|task| Link::load(&task)) {
                (row.id, row.label) = (ticket.key(), ticket.identifier);
                (row.title, row.url) = (line(&ticket.title), line(&ticket.url));
            }
            rows.insert(at, row);
        }
        waiting.insert(task, (count, next));
    }
    for row in rows {
        let Some((count, next)) = waiting.get(&row.task) else { continue };
        let more = if *count > 1 { format!(" (and {} more)", count - 1) } else { String::new() };
        (row.has_task, row.drafts) = (true, *count);
        if let Some(next) = next {
            row.next = Some(crate::common::text::one_line(next, 300) + &more);
        }
    }
}

/// What a yes would do, for each draft that waits.
fn pending(task: &Task) -> anyhow::Result<Vec<String>> {
    Ok(drafts::pending(task)?.iter().map(Draft::summary).collect())
}

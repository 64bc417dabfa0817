//! Checks the drafts of items that have changed, so that the queue counts only those that can
//! still be sent. It writes nothing to a forge.

use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use crate::worker::drafts::{Checks, Store};
use crate::worker::feeds::Settings;
use crate::worker::publish::{Blocker, Preview, PublishContext};
use crate::worker::queue::clock::is_within;
use crate::worker::queue::{Facts, Need, State, digest};
use crate::worker::task::{Task, TaskKind, TaskLock, TaskName};

/// What blocks a draft may end without a trace in any list, as a pending review does.
const BLOCKED_FOR: Duration = Duration::from_mins(30);

pub fn changed_items(settings: &Settings, state: &State, feed: &str) {
    let idle = |name: TaskName| {
        let task = Task::find(&settings.dirs, &name).ok()??;
        matches!(TaskLock::holder(&settings.dirs, &name), Ok(None)).then_some(task)
    };
    // A task's row shows what keeps its drafts from being read.
    for item in state.items_of(feed).values().filter(|item| item.facts.need != Need::Closed) {
        if let Some(task) = item.facts.task.parse().ok().and_then(idle) {
            drop(if_changed(settings, &task, Some(&item.facts)));
        }
    }
    let adhoc =
        Task::names(&settings.dirs).into_iter().filter(|name| name.kind() == TaskKind::Adhoc);
    adhoc.filter_map(idle).for_each(|task| drop(if_changed(settings, &task, None)));
}

pub fn if_changed(settings: &Settings, task: &Task, facts: Option<&Facts>) -> Result<()> {
    let item = facts.map(|facts| {
        let head = facts.topic.as_ref().map(|topic| (&topic.head, &topic.target, topic.pipeline));
        (facts.active_at, &facts.action, &facts.fingerprint, head)
    });
    let stamp = |store: &Store| {
        let versions: Vec<usize> = store.pending().iter().map(|it| it.current.line).collect();
        (!versions.is_empty()).then(|| digest(&format!("{item:?} {versions:?}")))
    };
    let Some(now) = stamp(&Store::sync(task)?) else { return Ok(()) };
    let last = Checks::load(task)?;
    let is_fresh = last.polled_at.is_some_and(|at| is_within(at, BLOCKED_FOR, Timestamp::now()));
    if last.stamp == now && (last.blocked.is_empty() || is_fresh) {
        return Ok(());
    }
    let previews = PublishContext::unseen(&settings.workflow.publish, task).check_all()?;
    let is_unchecked = |preview: &Preview| matches!(preview.blocker(), Some(Blocker::Unchecked(_)));
    let mut store = Store::sync(task)?;
    let stamp = stamp(&store).filter(|_| !previews.iter().all(is_unchecked)).unwrap_or_default();
    store.update_checks(|checks| (checks.stamp, checks.polled_at) = (stamp, Some(Timestamp::now())))
}

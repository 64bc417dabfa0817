//! Checks the drafts of items that have changed, so that the queue counts only those that can
//! still be sent, and adds those that agw offers by rule. It writes nothing to a forge.

use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use crate::worker::drafts::{Checks, Store};
use crate::worker::feeds::{Settings, idle_task};
use crate::worker::publish::{Blocker, Preview, PublishContext};
use crate::worker::queue::clock::is_within;
use crate::worker::queue::{Facts, Need, State, digest};
use crate::worker::task::{Task, TaskKind};

/// Blocked drafts are checked this often, since no list shows the end of, say, a pending review.
const BLOCKED_FOR: Duration = Duration::from_mins(30);

pub fn changed_items(settings: &Settings, state: &State, feed: &str) {
    let open = state.items_of(feed).filter(|item| item.facts.need != Need::Closed);
    let open = open.filter_map(|item| Some((item.facts.task.parse().ok()?, Some(&item.facts))));
    let adhoc = Task::names(&settings.dirs).into_iter().filter(|it| it.kind() == TaskKind::Adhoc);
    for (name, facts) in open.chain(adhoc.map(|name| (name, None))) {
        // Errors are dropped, since a task's row shows what keeps its drafts from being read.
        drop(idle_task(settings, &name).map(|task| if_changed(settings, &task, facts)));
    }
}

pub fn if_changed(settings: &Settings, task: &Task, facts: Option<&Facts>) -> Result<()> {
    facts.map_or(Ok(()), |facts| super::offer::write_drafts(settings, task, facts))?;
    let item = facts.map(|facts| {
        let head = facts.topic.as_ref().map(|topic| (&topic.head, &topic.target, topic.pipeline));
        (facts.active_at, &facts.action, &facts.fingerprint, head)
    });
    let stamp = |store: &Store| {
        let versions: Vec<usize> = store.pending().iter().map(|it| it.current.line).collect();
        (!versions.is_empty()).then(|| digest(&format!("{item:?} {versions:?}")))
    };
    let mut store = Store::sync(task)?;
    facts.map_or(Ok(()), |facts| super::offer::take_back_merge(&mut store, facts))?;
    let Some(now) = stamp(&store) else { return Ok(()) };
    drop(store);
    let last = Checks::load(task)?;
    let is_fresh = last.polled_at.is_some_and(|at| is_within(at, BLOCKED_FOR, Timestamp::now()));
    if last.stamp == now && (last.blocked.is_empty() || is_fresh) {
        return Ok(());
    }
    let previews = PublishContext::unseen(&settings.publish, task).check_all()?;
    let is_unchecked = |preview: &Preview| matches!(preview.blocker(), Some(Blocker::Unchecked(_)));
    let mut store = Store::sync(task)?;
    let stamp = stamp(&store).filter(|_| !previews.iter().all(is_unchecked)).unwrap_or_default();
    store.update_checks(|checks| (checks.stamp, checks.polled_at) = (stamp, Some(Timestamp::now())))
}

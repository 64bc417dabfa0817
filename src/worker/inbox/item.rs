//! All that the inbox knows about one row.

use std::collections::BTreeMap;
use std::time::Instant;

use anyhow::Result;

use super::diff::Diff;
use crate::common::dirs::Dirs;
use crate::common::error::describe_inline;
use crate::worker::drafts::{Change, Draft, End, Store, Tally, threads};
use crate::worker::forge::Topic;
use crate::worker::git::diff::Place;
use crate::worker::git::{CommitId, Range};
use crate::worker::publish::cited::Cited;
use crate::worker::publish::{Blocker, Preview, Review};
use crate::worker::task::Task;
use crate::worker::workflow::Briefing;

/// What the forge said at the last check.
pub struct Remote {
    pub topic: Topic,
    pub me: String,
    /// Where each thread is at the request's head, by its id. An outdated one has no place.
    pub places: BTreeMap<String, Place>,
    /// The commits that an open thread's replies cite, by its id.
    pub cited: BTreeMap<String, Vec<Cited>>,
}

/// Whether a job has to run for an item.
#[derive(Clone, Copy, Default)]
pub struct Due {
    pub is_needed: bool,
    pub is_running: bool,
}

impl Due {
    /// True if the caller is to start it now.
    pub fn start(&mut self) -> bool {
        let starts = self.is_needed && !self.is_running;
        if starts {
            *self = Self { is_needed: false, is_running: true };
        }
        starts
    }

    pub fn is_open(self) -> bool {
        self.is_needed || self.is_running
    }
}

/// A send that did not go through.
pub struct Failure {
    /// Their ids. It stands until each is sent again or rejected.
    pub drafts: Vec<u32>,
    pub cause: String,
}

/// What a check did to a draft.
pub struct News {
    pub text: String,
    pub is_seen: bool,
}

#[derive(Default)]
pub struct Item {
    pub task: Option<Task>,
    /// The open ones, in the order in which to send them.
    pub drafts: Vec<Draft>,
    /// The notes that were sent.
    pub sent: Vec<Draft>,
    /// One for each open draft, by its id.
    pub previews: BTreeMap<u32, Preview>,
    pub briefing: Option<Briefing>,
    pub remote: Option<Remote>,
    pub change: Option<Change>,
    /// The head of the owner's last review, if the diff is to show only what came after.
    pub since: Option<CommitId>,
    pub diff: Option<Diff>,
    /// What the diff was last asked for.
    pub diff_asked: Option<(Range, Option<CommitId>)>,
    /// Why something of it could not be read.
    pub trouble: Option<String>,
    /// The ids of the drafts that are on their way.
    pub sending: Vec<u32>,
    pub failures: Vec<Failure>,
    pub news: Vec<News>,
    /// A warning, if the diff is of another head than the one that the owner first saw.
    pub moved: Option<String>,
    pub is_being_set_up: bool,
    pub local: Due,
    pub check: Due,
    pub checked_at: Option<Instant>,
    pub used_at: Option<Instant>,
}

impl Item {
    pub fn open(dirs: &Dirs, task: &str) -> Self {
        let mut item = Self::default();
        item.check.is_needed = true;
        item.read(dirs, task);
        item
    }

    /// Reads the task's own files again. Returns its drafts if they have changed.
    pub fn read(&mut self, dirs: &Dirs, task: &str) -> Option<Tally> {
        let read = self.try_to_read(dirs, task);
        read.inspect_err(|cause| self.trouble = Some(describe_inline(cause))).ok()?
    }

    fn try_to_read(&mut self, dirs: &Dirs, name: &str) -> Result<Option<Tally>> {
        let task = Task::find(dirs, &name.parse().map_err(anyhow::Error::msg)?)?;
        let head = |task: &Option<Task>| task.as_ref().map(|it| (it.head.clone(), it.base.clone()));
        if head(&task) != head(&self.task) {
            (self.local.is_needed, self.check.is_needed) = (true, true);
        }
        self.task = task;
        let Some(task) = &self.task else {
            let had_drafts = !std::mem::take(&mut self.drafts).is_empty();
            return Ok(had_drafts.then(Tally::default));
        };
        self.briefing = Briefing::read(task);
        // A draft gets its lasting id only in the journal, and each key acts on an id.
        let store = Store::sync(task)?;
        let is_settled =
            |it: &Draft| matches!(it.end, Some(End::Sent { .. } | End::Rejected { .. }));
        self.failures.retain(|it| !it.drafts.iter().all(|id| store.get(*id).is_ok_and(is_settled)));
        self.sent = store.sent_notes().cloned().collect();
        let drafts = store.pending();
        let evidence = |it: &Draft| (it.proof.clone(), it.test_run.clone());
        let state = |it: &Draft| {
            (it.id, it.current.line, it.is_accepted, it.rewrite.is_some(), evidence(it))
        };
        if drafts.iter().map(state).eq(self.drafts.iter().map(state)) {
            return Ok(None);
        }
        let mut known = std::mem::take(&mut self.previews);
        let is_any_gone = known.keys().any(|id| drafts.iter().all(|draft| draft.id != *id));
        for draft in &drafts {
            let same = known.remove(&draft.id).filter(|it| {
                // It may have waited for one that is gone now.
                let is_outdated = is_any_gone && matches!(it.blocker(), Some(Blocker::Follows(_)));
                let before = self.drafts.iter().find(|before| before.id == draft.id);
                it.draft.current.line == draft.current.line
                    && !is_outdated
                    && before.map(evidence) == Some(evidence(draft))
            });
            let mut preview = same.unwrap_or_else(|| {
                (self.local.is_needed, self.check.is_needed) = (true, true);
                Preview::unchecked(task, draft.clone())
            });
            (preview.draft.is_accepted, preview.draft.rewrite) =
                (draft.is_accepted, draft.rewrite.clone());
            self.previews.insert(draft.id, preview);
        }
        self.drafts = drafts;
        store.tally().map(Some)
    }

    /// Keeps those that are of a draft's present version, and say no less than is known.
    pub fn adopt(&mut self, previews: Vec<Preview>) {
        for mut new in previews {
            let Some(old) = self.previews.get_mut(&new.draft.id) else { continue };
            let runs = |it: &Preview| (it.draft.proof_run.clone(), it.draft.test_run.clone());
            if old.draft.current.line == new.draft.current.line
                && runs(old) == runs(&new)
                && (new.is_checked || !old.is_checked)
            {
                new.draft.is_accepted = old.draft.is_accepted;
                *old = new;
            }
        }
    }

    /// How the send of these drafts ended replaces how their earlier ones did.
    pub fn end_send(&mut self, drafts: &[u32], failure: Option<String>) {
        self.sending.retain(|id| !drafts.contains(id));
        self.failures.retain_mut(|failure| {
            failure.drafts.retain(|id| !drafts.contains(id));
            !failure.drafts.is_empty()
        });
        self.failures.extend(failure.map(|cause| Failure { drafts: drafts.to_vec(), cause }));
    }

    pub fn is_resolved(&self, thread: &str) -> bool {
        let thread = self.remote.as_ref().and_then(|remote| threads::find(&remote.topic, thread));
        thread.is_some_and(|thread| thread.is_resolved)
    }

    /// The drafts that are not on their way.
    pub fn waiting(&self) -> impl Iterator<Item = &Draft> {
        self.drafts.iter().filter(|draft| !self.sending.contains(&draft.id))
    }

    pub fn accepted(&self) -> impl Iterator<Item = &Preview> {
        self.waiting().filter(|it| it.is_accepted).filter_map(|it| self.previews.get(&it.id))
    }

    /// None until each accepted draft has been checked.
    pub fn review(&self) -> Option<Result<Review>> {
        let is_checked = self.accepted().all(|preview| preview.is_checked);
        is_checked.then(|| Review::of(self.accepted().cloned().collect()))
    }

    /// Whether it can be dropped, and read again when it is next needed.
    pub fn is_at_rest(&self) -> bool {
        let is_busy = self.local.is_running || self.check.is_running || self.is_being_set_up;
        !is_busy && self.sending.is_empty() && self.failures.is_empty() && self.news.is_empty()
    }
}

impl Remote {
    pub fn new(topic: Topic, me: String) -> Self {
        Self { topic, me, places: BTreeMap::new(), cited: BTreeMap::new() }
    }
}

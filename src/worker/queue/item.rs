//! One row of the queue: what its source says, and what agw has done about it.

use std::collections::BTreeSet;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::worker::forge::{Locator, PipelineState};
use crate::worker::git::CommitId;
use crate::worker::run::{Cause, RunKind};

/// A run is due when this holds a cause that no run has dealt with. One that goes away, as when
/// the owner answers a thread, changes the fingerprint and still wakes nothing.
pub type Fingerprint = BTreeSet<Cause>;

/// What the owner has to do. Rows are shown, and runs started, in this order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Need {
    Answer,
    #[serde(rename = "mend-pipeline")]
    FixPipeline,
    ResolveConflict,
    Review,
    Ticket,
    Mention,
    Merge,
    /// It is somebody else's move.
    #[default]
    Wait,
    Closed,
}

/// What a source last said about an item. It holds no text of a note.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Facts {
    /// Stable, and unique among all sources.
    pub key: String,
    pub task: String,
    /// Such as `acme/api!12`.
    pub label: String,
    pub title: String,
    pub url: String,
    pub need: Need,
    /// The need in words, such as "Answer 2 threads".
    pub action: String,
    /// What to do next, where a rule can tell without a model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
    /// Among items of one need, the lowest comes first.
    pub order: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub work: Option<RunKind>,
    pub fingerprint: Fingerprint,
    /// The source's own reason to start no run, such as "it is a draft".
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hold: Option<String>,
    /// When anything last happened on it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub active_at: Option<Timestamp>,
    /// When it was first seen merged or closed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub closed_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub busy_bot: Option<BusyBot>,
    /// None for a ticket.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub topic: Option<TopicFacts>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BusyBot {
    pub name: String,
    /// When it was first seen at work on this head.
    pub since: Timestamp,
}

/// What only a forge's request or issue has.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TopicFacts {
    pub locator: Locator,
    pub fetched_at: Timestamp,
    #[serde(default)]
    pub listed: Listed,
    #[serde(default)]
    pub is_own: bool,
    #[serde(default)]
    pub head: CommitId,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub target: String,
    /// The last change of target that changed the diff, until the owner has had a look.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retarget: Option<Retarget>,
    /// An earlier head or an agent's fix, since which others have changed nothing of the diff.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub same_as: Option<CommitId>,
    #[serde(default)]
    pub pipeline: PipelineState,
    /// Since when a job has failed while others run. No list shows when the last one ends.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failing_since: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub has_conflict: Option<bool>,
    /// The head that the owner last reviewed in person.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reviewed_head: Option<CommitId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub clone: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Retarget {
    /// The old target branch.
    pub from: String,
    /// The request's head while it had that target.
    pub head: CommitId,
    /// When agw noticed.
    pub at: Timestamp,
}

/// How a forge's lists show a topic.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Listed {
    /// A digest of its list entries. None if they cannot tell a change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stamp: Option<String>,
    pub is_awaited: bool,
    /// No list has it any more.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_absent: bool,
    /// The notes that the forge has named as mentions. GitLab forgets them at any reply.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub mentions: BTreeSet<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct History {
    /// What finished runs started with.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub handled: Fingerprint,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_run: Option<LastRun>,
    #[serde(rename = "setback", skip_serializing_if = "Option::is_none")]
    pub failures: Option<Failures>,
    /// Since the pipeline last passed.
    pub pipeline_fixes: u32,
    /// How many of its finished runs in the ledger this takes into account.
    pub runs_seen: usize,
    /// False until the ledger has been searched for its earlier runs.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_read_ledger: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LastRun {
    pub work: RunKind,
    pub ended_at: Timestamp,
    /// The commit that a fix made, until the request's head moves.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<CommitId>,
}

/// Runs that failed in a row. For a request it is written before a run, so that a crash counts too.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failures {
    pub count: u32,
    pub at: Timestamp,
    pub cause: String,
    pub fingerprint: Fingerprint,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Snooze {
    /// Until there is a cause beyond these.
    UntilChange(Fingerprint),
    Muted,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Item {
    /// The name of the feed that lists it.
    pub feed: String,
    pub facts: Facts,
    pub history: History,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub snooze: Option<Snooze>,
}

impl Facts {
    pub fn locator(&self) -> Option<&Locator> {
        self.topic.as_ref().map(|topic| &topic.locator)
    }

    pub fn has_more_than(&self, known: &Fingerprint) -> bool {
        !self.fingerprint.is_subset(known)
    }
}

impl History {
    /// The commit that the last review run looked at.
    pub fn reviewed_head(&self) -> Option<&CommitId> {
        self.handled.iter().find_map(Cause::head)
    }

    pub fn mark_handled(&mut self, fingerprint: &Fingerprint) {
        if fingerprint.iter().any(|cause| cause.is_job() && !self.handled.contains(cause)) {
            self.pipeline_fixes += 1;
        }
        if fingerprint.iter().any(|cause| cause.head().is_some()) {
            self.handled.retain(|cause| cause.head().is_none());
        }
        self.handled.extend(fingerprint.iter().cloned());
    }
}

impl Item {
    /// The causes that no run has dealt with.
    pub fn new_causes(&self) -> impl Iterator<Item = &Cause> {
        self.facts.fingerprint.difference(&self.history.handled)
    }

    /// Takes in newer facts, and forgets what they have put an end to.
    pub fn observe(&mut self, facts: Facts) {
        let history = &mut self.history;
        if let Some(topic) = &facts.topic {
            let has_moved = self.facts.topic.as_ref().is_some_and(|was| was.head != topic.head);
            let is_head =
                |fix: &CommitId| *fix == topic.head || topic.same_as.as_ref() == Some(fix);
            let run = history.last_run.as_mut();
            let fix = run.and_then(|run| run.commit.take_if(|fix| has_moved || is_head(fix)));
            // Once the agent's fix is pushed, a failure of the same job is news.
            if topic.pipeline == PipelineState::Passed || fix.as_ref().is_some_and(is_head) {
                history.handled.retain(|cause| !cause.is_job());
            }
            if topic.pipeline == PipelineState::Passed {
                history.pipeline_fixes = 0;
            }
            if topic.has_conflict == Some(false) {
                history.handled.remove(&Cause::Conflict);
            }
        }
        history.failures.take_if(|failures| facts.has_more_than(&failures.fingerprint));
        self.snooze.take_if(|snooze| match snooze {
            Snooze::UntilChange(known) => facts.has_more_than(known),
            Snooze::Muted => false,
        });
        self.facts = facts;
    }
}

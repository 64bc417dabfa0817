//! One row of the queue: what its source says, and what agw has done about it.

use std::collections::BTreeSet;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::worker::forge::{Locator, PipelineState};
use crate::worker::git::CommitId;
use crate::worker::run::{Cause, RunKind};

/// The causes that call for a run. A run is due only for one that no run has handled, so a cause
/// that goes away, as when the owner answers a thread, starts none.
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
    /// Somebody else has to act.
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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub active_at: Option<Timestamp>,
    /// When it was first seen merged or closed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub closed_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub busy_bot: Option<BusyBot>,
    /// For an issue that a ticket's row, or its request's, stands for. It shares their task.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_other_row: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vetting: Option<Vetting>,
    /// None for a ticket.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub topic: Option<TopicFacts>,
}

/// Whether an agent may get a ready issue's text, which takes several requests to find out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Vetting {
    /// The last change. The answer holds until the next.
    pub updated_at: Timestamp,
    pub distrust: Option<String>,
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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retarget: Option<Retarget>,
    /// An earlier head or an agent's fix, since which others have changed nothing of the diff.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub same_as: Option<CommitId>,
    #[serde(default)]
    pub pipeline: PipelineState,
    /// Since when a job has failed while others still run. No list shows when they end.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failing_since: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub has_conflict: Option<bool>,
    /// When the owner was first asked for a review. Gitea forgets that at their verdict.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub asked_at: Option<Timestamp>,
    /// The head that the owner last reviewed in person.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reviewed_head: Option<CommitId>,
    /// When that was, by the clock of a forge that does not name the head.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reviewed_at: Option<Timestamp>,
    /// Those who have reviewed the owner's request, have not approved, and are not asked again.
    #[serde(rename = "unconvinced", skip_serializing_if = "Option::is_none")]
    pub unapproved_reviews: Option<UnapprovedReviews>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clone: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UnapprovedReviews {
    pub logins: Vec<String>,
    /// Of the latest of their reviews.
    pub at: Timestamp,
    /// The owner has pushed or replied since, and nothing waits on them.
    pub is_answered: bool,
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
    /// The causes that finished runs have handled.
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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<CommitId>,
}

/// Runs that failed in a row.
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

impl TopicFacts {
    /// The first known head that had the current diff.
    pub fn diff_head(&self) -> &CommitId {
        self.same_as.as_ref().unwrap_or(&self.head)
    }
}

impl History {
    /// The commit that the last review run looked at.
    pub fn reviewed_head(&self) -> Option<&CommitId> {
        self.handled.iter().find_map(Cause::head)
    }

    /// Records a run that has handled `causes`. Without a `commit`, the last run's is kept.
    pub fn record_run(
        &mut self,
        work: RunKind,
        causes: &Fingerprint,
        commit: Option<CommitId>,
        ended_at: Timestamp,
    ) {
        if causes.difference(&self.handled).any(Cause::is_job) {
            self.pipeline_fixes += 1;
        }
        if causes.iter().any(|cause| cause.head().is_some()) {
            self.handled.retain(|cause| cause.head().is_none());
        }
        self.handled.extend(causes.iter().cloned());
        let commit = commit.or_else(|| self.last_run.take()?.commit);
        self.last_run = Some(LastRun { work, ended_at, commit });
        self.failures = None;
    }
}

impl Item {
    pub fn topic(&self) -> Option<&TopicFacts> {
        self.facts.topic.as_ref()
    }

    pub fn new_causes(&self) -> impl Iterator<Item = &Cause> {
        self.facts.fingerprint.difference(&self.history.handled)
    }

    /// Stores newer facts, and drops the history and the snooze that they make obsolete.
    pub fn observe(&mut self, facts: Facts) {
        let history = &mut self.history;
        if let Some(topic) = &facts.topic {
            let has_moved = self.facts.topic.as_ref().is_some_and(|was| was.head != topic.head);
            let is_head = |fix: &CommitId| *fix == topic.head || fix == topic.diff_head();
            let run = history.last_run.as_mut();
            let fix = run.and_then(|run| run.commit.take_if(|fix| has_moved || is_head(fix)));
            // Once the agent's fix is pushed, a failure of the same job counts as new.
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
        if matches!(&self.snooze, Some(Snooze::UntilChange(known)) if facts.has_more_than(known)) {
            self.snooze = None;
        }
        self.facts = facts;
    }
}

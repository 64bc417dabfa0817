//! One journal, reduced to what statistics and later reviews need.

use std::collections::BTreeSet;

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use super::lessons::Lesson;
use crate::worker::drafts::outcome::{Outcome, Reception};
use crate::worker::drafts::proof::{ProofResult, ProofRun};
use crate::worker::drafts::{Author, Draft, End, Event, Journal, Kind};

#[derive(Debug, Serialize, Deserialize)]
pub struct Summary {
    /// The journal's folder, from the state folder, and what tells that it has changed.
    pub(super) folder: String,
    pub(super) stamp: String,
    pub task: String,
    /// The journal's first entry. With the task's name, it is the same before and after a clean-up.
    pub began: Timestamp,
    pub repo: String,
    pub notes: Vec<NoteRecord>,
    pub reception: Option<Reception>,
    /// The first note or verdict that was sent.
    pub first_sent: Option<Timestamp>,
    /// On how many heads the owner has sent a note or a verdict.
    pub rounds: usize,
    pub seconds_in_inbox: u64,
    /// A list of [`Lesson`], which only a few commands parse.
    lessons: Box<RawValue>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct NoteRecord {
    /// When it was first drafted.
    pub at: Timestamp,
    pub severity: Option<String>,
    pub proof: Option<ProofResult>,
    pub is_agents: bool,
    pub is_edited: bool,
    pub decision: Decision,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Decision {
    Sent(Outcome),
    Rejected,
    Refuted,
    /// Deleted, or overtaken by events.
    Dropped,
    Waiting,
}

impl Summary {
    /// None for an empty journal.
    pub(super) fn of(
        journal: &Journal,
        [folder, stamp, task, repo]: [String; 4],
    ) -> Result<Option<Self>> {
        let Some(began) = journal.entries.first().map(|entry| entry.at) else { return Ok(None) };
        let drafts = || journal.drafts.values();
        // A file that was renamed goes on as another draft.
        let is_renamed = |draft: &Draft| {
            let has_its_text =
                |later: &Draft| later.id > draft.id && later.first().text == draft.current.text;
            draft.end == Some(End::Withdrawn) && drafts().any(has_its_text)
        };
        let notes = Vec::from_iter(
            drafts().filter(|draft| journal.is_review_note(&task, draft) && !is_renamed(draft)),
        );
        let verdicts = drafts().filter(|draft| draft.kind() == Some(Kind::Verdict));
        let sent =
            Vec::from_iter(notes.iter().copied().chain(verdicts).filter(|draft| draft.is_sent()));
        let viewed = journal
            .entries
            .iter()
            .map(|entry| if let Event::Viewed { seconds } = entry.event { seconds } else { 0 });
        Ok(Some(Self {
            began,
            notes: notes.iter().map(|draft| NoteRecord::of(draft)).collect(),
            reception: journal.reception.clone(),
            first_sent: sent.iter().filter_map(|draft| draft.ended_at).min(),
            rounds: BTreeSet::from_iter(
                sent.iter().map(|draft| draft.sent_range().map(|range| range.head)),
            )
            .len(),
            seconds_in_inbox: viewed.sum(),
            lessons: to_raw_value(&Vec::from_iter(
                notes.iter().filter_map(|draft| Lesson::of(draft)),
            ))?,
            folder,
            stamp,
            task,
            repo,
        }))
    }

    pub(super) fn lessons(&self) -> Vec<Lesson> {
        serde_json::from_str(self.lessons.get()).unwrap_or_default()
    }

    /// Nothing follows its notes any more.
    pub fn is_archived(&self) -> bool {
        self.folder.starts_with(super::index::ARCHIVES)
    }
}

impl NoteRecord {
    fn of(draft: &Draft) -> Self {
        let has_proof = draft.content.as_ref().is_ok_and(|content| content.proof.is_some());
        Self {
            at: draft.first().at,
            severity: draft.severity(),
            proof: has_proof
                .then(|| draft.proof_run.as_ref().map_or(ProofResult::NotRun, ProofRun::result)),
            is_agents: draft.first().by == Author::Agent,
            is_edited: draft.owners_edit().is_some(),
            decision: match &draft.end {
                Some(End::Sent { .. }) => Decision::Sent(draft.outcome().unwrap_or_default()),
                Some(End::Rejected { .. }) => Decision::Rejected,
                Some(End::Refuted { .. }) => Decision::Refuted,
                Some(End::Retired { .. } | End::Withdrawn) => Decision::Dropped,
                None => Decision::Waiting,
            },
        }
    }
}

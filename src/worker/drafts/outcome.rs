//! What became of a sent note, as the journal keeps it.

use crate::worker::forge::Note;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Action, Attempt, DeliveryCheck, Draft, End, Journal, Kind, Store};
use crate::worker::git::diff::Place;
use crate::worker::git::{CommitId, Range};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Outcome {
    /// Its lines, or those just around them, have changed.
    Addressed,
    /// It has a reply, and no such change.
    Answered,
    /// The request has ended with neither.
    Ignored,
    #[default]
    Pending,
}

/// How the owner's review of a request was received. The times are the forge's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reception {
    pub author: String,
    /// The author is the owner.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_own: bool,
    pub asked_at: Option<Timestamp>,
    /// The owner's first note or verdict.
    pub reviewed_at: Timestamp,
    pub responded_at: Option<Timestamp>,
    /// The last head that was looked at.
    pub head: CommitId,
    /// It is merged or closed, and the outcomes are final.
    pub is_over: bool,
}

/// Where a note went, if the request had moved since it was drafted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Moved {
    pub range: Range,
    pub place: Option<Place>,
}

impl Draft {
    pub fn is_sent(&self) -> bool {
        matches!(self.end, Some(End::Sent { .. }))
    }

    /// A sent finding or verdict.
    pub fn is_sent_review(&self) -> bool {
        self.is_sent() && (self.is_finding() || self.kind() == Some(Kind::Verdict))
    }

    /// None unless it is a sent finding.
    pub fn outcome(&self) -> Option<Outcome> {
        let known = self.outcome.as_ref().map(|(outcome, _)| *outcome);
        (self.is_sent() && self.is_finding()).then(|| known.unwrap_or_default())
    }

    /// By its marker. One that agw found on the forge without having sent it has only an address.
    pub fn is_posted_as(&self, note: &Note) -> bool {
        let has_marker = |it: &Attempt| matches!(&it.delivery, DeliveryCheck::Marker(marker) if note.body.contains(marker));
        match &self.end {
            Some(End::Sent { url }) if self.attempts.is_empty() => note.url == *url,
            _ => self.attempts.iter().any(has_marker),
        }
    }

    /// The version of the request that it was sent on.
    pub fn sent_range(&self) -> Option<Range> {
        let basis = self.current.basis.clone();
        let drafted = || {
            Some(Range {
                merge_base: basis.merge_base?,
                head: basis.head?,
                other_bases: basis.other_bases,
            })
        };
        self.moved.as_ref().map(|moved| moved.range.clone()).or_else(drafted)
    }

    /// Its lines in that version.
    pub fn sent_place(&self) -> Option<Place> {
        let Action::Inline(drafted) = self.action()? else { return None };
        Some(self.moved.as_ref().and_then(|moved| moved.place.as_ref()).unwrap_or(drafted).clone())
    }
}

impl Journal {
    /// A general comment on an issue or on the owner's own request is none. `task` is the task's
    /// name.
    pub fn is_review_note(&self, task: &str, draft: &Draft) -> bool {
        let is_review =
            !task.starts_with("wi-") && self.reception.as_ref().is_none_or(|it| !it.is_own);
        draft.kind() == Some(Kind::Inline) || (draft.is_finding() && is_review)
    }
}

impl Store<'_> {
    pub fn sent_notes(&self) -> impl Iterator<Item = &Draft> {
        self.all()
            .filter(|it| it.is_sent() && self.journal.is_review_note(self.task.name.as_str(), it))
    }

    pub fn reception(&self) -> Option<&Reception> {
        self.journal.reception.as_ref()
    }

    /// Before a send, since the lines that change after it are what counts.
    pub fn record_move(&mut self, id: u32, moved: Moved) -> anyhow::Result<()> {
        if self.get(id)?.sent_range().is_some_and(|range| range.head == moved.range.head) {
            return Ok(());
        }
        self.keep_commit(&moved.range.head)?;
        self.record(super::Event::Moved { draft: id, to: moved })
    }
}

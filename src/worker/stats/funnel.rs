//! How many notes of a group got how far.

use serde::Serialize;

use crate::worker::drafts::outcome::Outcome;
use crate::worker::history::{Decision, NoteRecord};

/// `drafted` is `sent`, `rejected`, `refuted`, `dropped` and `waiting` together, and `sent` is the four outcomes.
#[derive(Default, Serialize)]
pub struct Funnel {
    pub drafted: usize,
    pub sent: usize,
    pub edited: usize,
    pub rejected: usize,
    pub addressed: usize,
    pub answered: usize,
    pub ignored: usize,
    pub pending: usize,
    pub refuted: usize,
    pub dropped: usize,
    pub waiting: usize,
    /// Of the pending ones, those whose task is cleaned up.
    pub unfollowed: usize,
    /// Of the review runs. None for a group that has no runs of its own, such as a severity.
    pub usd: Option<f64>,
    /// For each addressed note that an agent drafted.
    pub usd_per_addressed: Option<f64>,
    #[serde(skip)]
    agents_addressed: usize,
}

impl Funnel {
    pub(super) fn add(&mut self, note: &NoteRecord, is_archived: bool) {
        *match note.decision {
            Decision::Sent(Outcome::Addressed) => &mut self.addressed,
            Decision::Sent(Outcome::Answered) => &mut self.answered,
            Decision::Sent(Outcome::Ignored) => &mut self.ignored,
            Decision::Sent(Outcome::Pending) => &mut self.pending,
            Decision::Rejected => &mut self.rejected,
            Decision::Refuted => &mut self.refuted,
            Decision::Dropped => &mut self.dropped,
            Decision::Waiting => &mut self.waiting,
        } += 1;
        self.drafted += 1;
        self.sent += usize::from(matches!(note.decision, Decision::Sent(_)));
        self.edited += usize::from(note.is_edited);
        self.unfollowed +=
            usize::from(is_archived && note.decision == Decision::Sent(Outcome::Pending));
        self.agents_addressed +=
            usize::from(note.is_agents && note.decision == Decision::Sent(Outcome::Addressed));
    }

    /// After all notes have been added.
    pub(super) fn add_cost(&mut self, usd: f64) {
        let usd = *self.usd.insert(self.usd.unwrap_or(0.0) + usd);
        self.usd_per_addressed =
            (self.agents_addressed > 0).then(|| usd / self.agents_addressed as f64);
    }

    /// The sent notes that have an outcome.
    pub fn decided(&self) -> usize {
        self.sent - self.pending
    }
}

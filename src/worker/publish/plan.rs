//! What sending a draft would do, as data, or why it cannot be sent.

use serde_json::Value;

use super::prelude::*;
use super::push::Push;
use crate::worker::forge::{Post, Write};
use crate::worker::hooks::Hooks;

#[derive(Clone, Debug)]
pub enum Step {
    Forge(Call),
    Tracker(Vec<Call>),
    Push(Push),
    PostHooks(Hooks),
}

#[derive(Clone, Debug)]
pub struct Plan {
    /// Each but the last is safe to repeat.
    pub steps: Vec<Step>,
    /// Shows that the last step was carried out.
    pub delivery: DeliveryCheck,
    /// Whether the first step approves, if it gives a verdict whose text is a later step.
    pub verdict_first: Option<bool>,
    /// None if it cannot be part of a review.
    pub part: Option<Part>,
}

/// A draft's share of a review. Each text has its marker.
#[derive(Clone, Debug)]
pub enum Part {
    /// On code or in a thread, in the forge's own terms.
    Comment(Value),
    Text(String),
    Verdict {
        approves: bool,
        text: String,
    },
}

impl Plan {
    /// The last of the calls posts the marked text.
    pub fn posting(calls: Vec<Call>, post: &Post) -> Self {
        let steps = calls.into_iter().map(Step::Forge).collect();
        Self {
            steps,
            delivery: DeliveryCheck::Marker(post.marker.clone()),
            verdict_first: None,
            part: None,
        }
    }

    pub fn writing(Write { calls, comment }: Write, post: &Post) -> Self {
        Self { part: comment.map(Part::Comment), ..Self::posting(calls, post) }
    }

    pub fn single(step: Step, delivery: DeliveryCheck) -> Self {
        Self { steps: vec![step], delivery, verdict_first: None, part: None }
    }
}

/// Why a draft cannot be sent. Each text gives the cause and, if there is one, the remedy.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
#[error("{0}")]
pub enum Blocker {
    Malformed(String),
    Blocked(String),
    /// Blocked until another draft has been sent or rejected.
    #[strum(serialize = "blocked")]
    Follows(String),
    /// The code that it is about has changed.
    Stale(String),
    /// The owner signs commits, and the agent's are not signed yet.
    #[error("you sign your commits, and these are not signed yet")]
    Unsigned,
    /// The forge or the remote could not be asked.
    Unchecked(String),
    /// There is nothing left for it to do.
    Retired(String),
    /// With its address.
    #[error("already posted: {0}")]
    #[strum(serialize = "sent")]
    AlreadySent(String),
}

impl Blocker {
    pub fn name(&self) -> &'static str {
        self.into()
    }
}

/// As `bail!`, with a [`Blocker::Blocked`].
macro_rules! block {
    ($($cause:tt)+) => { return Err(Blocker::Blocked(format!($($cause)+)).into()) };
}

/// As `bail!`, with a [`Blocker::Retired`].
macro_rules! retire {
    ($($cause:tt)+) => { return Err(Blocker::Retired(format!($($cause)+)).into()) };
}

pub fn stale(cause: String) -> anyhow::Error {
    Blocker::Stale(cause + "; ask for a rewrite, or reject it").into()
}

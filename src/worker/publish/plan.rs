//! What a yes would do, as data, or why a yes is not possible.

use std::fmt;

use super::push::Push;
use crate::worker::drafts::Proof;
use crate::worker::forge::Post;
use crate::worker::hooks::Hooks;
use crate::worker::http::Call;

#[derive(Clone, Debug)]
pub enum Step {
    Forge(Call),
    /// With the id of the comment that it adds, if it adds one.
    Tracker(Call, Option<String>),
    Push(Push),
    PostHooks(Hooks),
}

#[derive(Clone, Debug)]
pub struct Plan {
    /// Each but the last is safe to repeat.
    pub steps: Vec<Step>,
    /// Shows that the last step was carried out.
    pub proof: Proof,
    /// Whether the first step approves, if it gives a verdict whose text is a later step.
    pub verdict_first: Option<bool>,
}

impl Plan {
    /// The last of the calls posts the marked text.
    pub fn posting(post: &Post, calls: Vec<Call>) -> Self {
        let steps = calls.into_iter().map(Step::Forge).collect();
        Self { steps, proof: Proof::Marker(post.marker.to_owned()), verdict_first: None }
    }

    pub fn single(step: Step, proof: Proof) -> Self {
        Self { steps: vec![step], proof, verdict_first: None }
    }
}

/// Why a draft cannot be sent. Each text gives the cause and, if there is one, the remedy.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Blocker {
    #[error("{0}")]
    Malformed(String),
    #[error("{0}")]
    Blocked(String),
    /// Blocked until another draft has been sent or rejected.
    #[error("{0}")]
    #[strum(serialize = "blocked")]
    Follows(String),
    /// The code that it is about has changed.
    #[error("{0}")]
    Stale(String),
    /// The owner signs commits, and the agent's are not signed yet.
    #[error("you sign your commits, and these are not signed yet")]
    Unsigned,
    /// The forge or the remote could not be asked.
    #[error("{0}")]
    Unchecked(String),
    /// There is nothing left for it to do.
    #[error("{0}")]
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

pub fn blocked(cause: impl Into<String>) -> anyhow::Error {
    Blocker::Blocked(cause.into()).into()
}

pub fn follows(cause: impl Into<String>) -> anyhow::Error {
    Blocker::Follows(cause.into()).into()
}

pub fn stale(cause: impl fmt::Display) -> anyhow::Error {
    Blocker::Stale(format!("{cause}; ask for a rewrite, or reject it")).into()
}

pub fn retired(cause: impl Into<String>) -> anyhow::Error {
    Blocker::Retired(cause.into()).into()
}

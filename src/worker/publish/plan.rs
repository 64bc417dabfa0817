//! What a yes would do, as data, or why a yes is not possible.

use std::fmt;

use serde_json::Value;

use super::push::Push;
use crate::worker::drafts::Proof;
use crate::worker::forge::write::Method;
use crate::worker::ticket::Hooks;

#[derive(Clone, Debug)]
pub enum Step {
    Rest { method: Method, path: String, body: Value },
    Mutation { document: &'static str, name: &'static str, variables: Value },
    Push(Push),
    Linear { name: &'static str, variables: Value },
    PostHooks(Hooks),
}

impl Step {
    pub fn post(path: String, body: Value) -> Self {
        Self::Rest { method: Method::POST, path, body }
    }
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
    pub fn single(step: Step, proof: Proof) -> Self {
        Self { steps: vec![step], proof, verdict_first: None }
    }
}

/// Why a draft cannot be sent. Each text gives the cause and, if there is one, the remedy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Hold {
    Malformed(String),
    Blocked(String),
    /// Blocked until another draft has been sent or rejected.
    Follows(String),
    /// The code that it is about has changed.
    Stale(String),
    /// The owner signs commits, and the agent's are not signed yet.
    Unsigned,
    /// The forge or the remote could not be asked.
    Unchecked(String),
    /// There is nothing left for it to do.
    Retired(String),
    /// With its address.
    AlreadySent(String),
}

impl Hold {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Malformed(_) => "malformed",
            Self::Blocked(_) | Self::Follows(_) => "blocked",
            Self::Stale(_) => "stale",
            Self::Unsigned => "unsigned",
            Self::Unchecked(_) => "unchecked",
            Self::Retired(_) => "retired",
            Self::AlreadySent(_) => "sent",
        }
    }
}

impl fmt::Display for Hold {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Malformed(cause)
            | Self::Blocked(cause)
            | Self::Follows(cause)
            | Self::Stale(cause)
            | Self::Unchecked(cause)
            | Self::Retired(cause) => f.write_str(cause),
            Self::Unsigned => f.write_str("you sign your commits, and these are not signed yet"),
            Self::AlreadySent(url) => write!(f, "already posted: {url}"),
        }
    }
}

impl std::error::Error for Hold {}

pub fn blocked(cause: impl Into<String>) -> anyhow::Error {
    Hold::Blocked(cause.into()).into()
}

pub fn follows(cause: impl Into<String>) -> anyhow::Error {
    Hold::Follows(cause.into()).into()
}

pub fn stale(cause: impl fmt::Display) -> anyhow::Error {
    Hold::Stale(format!("{cause}; ask for a rewrite, or reject it")).into()
}

pub fn retired(cause: impl Into<String>) -> anyhow::Error {
    Hold::Retired(cause.into()).into()
}

//! The kinds of run. Each is a list of steps, which `workflow::Driver` runs in order.

mod fix;
mod review;
mod ticket;
mod triage;

use serde::{Deserialize, Serialize};

use crate::worker::harness::Tier;

registry! {
    #[derive(Default, Serialize, Deserialize, strum::IntoStaticStr, clap::ValueEnum)]
    #[serde(rename_all = "lowercase")]
    pub enum RunKind: Definition {
        /// Read the change and draft notes
        #[default]
        Review => review::DEFINITION,
        /// Edit, test and commit on the task's branch
        Fix => fix::DEFINITION,
        /// Work out what a mention asks for
        Triage => triage::DEFINITION,
        #[value(skip)]
        Ticket => ticket::DEFINITION,
    }
}

pub struct Definition {
    /// A run ends with the first step that does not finish.
    pub steps: &'static [Step],
    /// The default of its `[queue] runs_per_day`.
    pub daily_cap: usize,
    /// The kind that the ledger, the logs and the prompt templates know it by.
    pub recorded_as: RunKind,
}

/// One turn of an agent.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    /// A template in `prompts/`, without its `.md`.
    pub prompt: &'static str,
    pub job: Job,
    pub policy: Policy,
    /// None chooses by the size of the diff.
    pub model: Option<Tier>,
    /// Whether it may go on with the task's last session, which may be that of the step before.
    pub resumes_session: bool,
    /// Its part of the run's budget, from 0 to 1. It also gets what earlier steps left of theirs.
    pub budget_share: f64,
}

/// What the driver makes of a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Job {
    /// One session in the task's folder.
    Work,
    /// As that, with a session for each part of a large diff.
    Find,
    /// A session in a throw-away copy, if there are serious findings. Where the request's code may
    /// run, it has the policy `fix`.
    Verify,
}

/// The guard's policy, which also decides what the sandbox allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Policy {
    Review,
    Fix,
}

impl Step {
    /// The only step of a run.
    pub const fn whole(prompt: &'static str, policy: Policy) -> Self {
        Self {
            prompt,
            job: Job::Work,
            policy,
            model: None,
            resumes_session: true,
            budget_share: 1.0,
        }
    }
}

//! Reads a change and drafts notes on it. A second session then checks the serious ones.

use super::{Definition, Job, Policy, RunKind, Step};

pub const DEFINITION: Definition = Definition {
    steps: &[
        // It may use the whole budget: a review that is cut short loses more than an unverified one.
        Step { job: Job::Find, ..Step::whole("review", Policy::Review) },
        Step { job: Job::Verify, resumes_session: false, ..Step::whole("verify", Policy::Review) },
    ],
    daily_cap: 30,
    recorded_as: RunKind::Review,
};

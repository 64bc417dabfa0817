//! Edits, tests and commits.

use super::{Definition, Policy, RunKind, Step};

pub const DEFINITION: Definition = Definition {
    steps: &[Step::whole("fix", Policy::Fix)],
    daily_cap: 15,
    recorded_as: RunKind::Fix,
};

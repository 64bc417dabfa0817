//! Edits, tests and commits.

use super::{Definition, Policy, RunKind, Step};

pub const DEFINITION: Definition = Definition {
    steps: &[Step::whole("fix", Policy::Fix)],
    daily_cap: 6,
    recorded_as: RunKind::Fix,
};

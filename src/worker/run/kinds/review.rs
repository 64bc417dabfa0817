//! Reads a change and drafts notes on it.

use super::{Definition, Policy, RunKind, Step};

pub const DEFINITION: Definition = Definition {
    steps: &[Step::whole("review", Policy::Review)],
    daily_cap: 30,
    recorded_as: RunKind::Review,
};

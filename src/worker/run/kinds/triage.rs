//! Works out what a mention asks for.

use super::{Definition, Policy, RunKind, Step};
use crate::worker::harness::Tier;

pub const DEFINITION: Definition = Definition {
    steps: &[Step { model: Some(Tier::Small), ..Step::whole("triage", Policy::Review) }],
    daily_cap: 30,
    recorded_as: RunKind::Triage,
};

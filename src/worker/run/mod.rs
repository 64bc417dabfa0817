//! One step of an agent on a task: its prompt, its session and its budget.

pub mod active;
mod attachments;
mod brief;
mod cause;
mod config;
mod exposure;
mod kinds;
pub mod ledger;
mod outcome;
mod parts;
mod progress;
mod prompt;
mod request;
pub mod session;
mod size;
mod turn;

use anyhow::Result;

pub use brief::{Brief, Focus};
pub use cause::{Cause, CauseKind};
pub use config::RunConfig;
pub use exposure::{Exposure, Outsiders};
pub use kinds::{Job, Policy, RunKind, Step};
pub use outcome::{Commit, Outcome};
pub use progress::ReviewProgress;
pub use request::{ContextFile, RunRequest};
pub use session::Continuation;
pub use turn::{Answer, Runner};

use super::harness::{self, Guard, HarnessKind};
use crate::common::dirs::Dirs;

#[derive(Clone, Debug)]
pub struct Settings {
    pub dirs: Dirs,
    pub config: RunConfig,
    pub harness: harness::Settings,
}

/// Why this harness could start no agent on any task, if that is so.
pub fn check_agent(settings: &Settings, harness: HarnessKind) -> Result<()> {
    harness.check(&settings.harness)?;
    super::sandbox::check(&settings.harness.sandbox)?;
    Guard::prove()
}

//! [`Driver`] sets a task up, runs it and hands the work back. [`clean`] ends it.

mod briefing;
mod caches;
pub mod clean;
mod commit;
mod driver;
mod exec;
mod log;
mod permission;
mod prove;
mod steps;
mod transcript;
mod usable;
mod verify;
pub mod work;

pub use briefing::Briefing;
pub use commit::commit_for_agent;
pub use driver::Driver;
pub use exec::exec;

use super::drafts::{Draft, notify};
use super::task::{Task, Workspace};
use super::{publish, run};
use crate::common::dirs::Dirs;

#[derive(Clone, Debug)]
pub struct Settings {
    pub dirs: Dirs,
    pub workspace: Workspace,
    pub run: run::Settings,
    pub publish: publish::Settings,
    /// Whether the desktop shows that drafts are ready.
    pub notifies: bool,
}

impl Settings {
    pub fn notify(&self, task: &Task, drafts: &[Draft]) {
        if self.notifies {
            notify::ready(task, drafts);
        }
    }
}

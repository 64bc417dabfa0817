//! The worker: finds what needs doing, runs an agent on it, and holds the result for a yes.

pub mod clean;
pub mod cli;
pub mod config;
pub mod drafts;
pub mod forge;
pub mod git;
pub mod harness;
pub mod inbox;
pub mod publish;
pub mod queue;
pub mod run;
pub mod source;
pub mod task;
pub mod ticket;

use crate::common::dirs::Dirs;
use config::Config;

/// The owner's folders and settings, which every command starts from.
#[derive(Clone, Debug)]
pub struct App {
    pub dirs: Dirs,
    pub config: Config,
}

impl App {
    pub fn load() -> anyhow::Result<Self> {
        let dirs = Dirs::from_env()?;
        let config = Config::load(&dirs)?;
        Ok(Self { dirs, config })
    }
}

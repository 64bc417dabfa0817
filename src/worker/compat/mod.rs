//! All that exists only so that agent-worker's YAML file and its hooks work unchanged.

mod intent;
mod schema;
mod shim;
mod yaml;

use anyhow::Result;

pub use yaml::WorkerFile;

use super::hooks::{Adapter, Hooks, Invocation};
use crate::common::process::Process;

#[derive(Debug)]
pub struct AgentWorker;

impl Adapter for AgentWorker {
    fn adapt(&self, shell: Process, invocation: &Invocation) -> Result<Process> {
        shim::install(shell, invocation)
    }

    fn commits(&self, hooks: &Hooks) -> bool {
        intent::commits(hooks)
    }

    fn targets(&self, hooks: &Hooks) -> Vec<String> {
        intent::targets(hooks)
    }
}

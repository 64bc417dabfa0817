//! What a run's commands may write, read and reach, as data. A harness has its sandbox enforce it.

mod caches;
pub mod environment;
pub mod hidden;
mod policy;
mod registries;

use std::path::PathBuf;

pub use policy::{Needs, SandboxPolicy, build};

use super::http::TokenSource;
use super::task::Workspace;

#[derive(Clone, Debug)]
pub struct Settings {
    pub workspace: Workspace,
    /// Variables that agents get besides the usual ones.
    pub pass_env: Vec<String>,
    /// Hosts that a run which edits may reach besides the package registries.
    pub allowed_hosts: Vec<String>,
    /// Files and folders to hide besides the known secrets.
    pub hide: Vec<PathBuf>,
    /// Where the owner's own tokens come from. No agent may get at any of these.
    pub tokens: Vec<TokenSource>,
    /// The project's files that configure an agent.
    pub agent_files: Vec<&'static str>,
}

//! One sandbox for each step of a run. A [`SandboxPolicy`] says as data what its commands may
//! write, read and reach, and a backend has the OS enforce it.

mod backend;
pub mod cache_limit;
mod caches;
pub mod channel;
mod corepack;
pub mod environment;
mod files;
mod folder;
mod hidden;
mod hosts;
mod manifests;
mod policy;
mod proxy;
mod registries;
mod running;
pub mod rustup;
mod server;
pub mod services;
mod toolchains;
pub mod warm;

use std::path::PathBuf;

pub use backend::{HAS_OWN_NETWORK, SandboxKind};
pub use files::{Access, Files};
pub use folder::RunFolder;
pub use hidden::read_by;
pub use policy::{HarnessAccess, Needs, SandboxPolicy, build};
pub use running::{RunSandbox, check};
pub use server::Acceptor;

use super::http::TokenSource;
use super::task::Workspace;

#[derive(Clone, Debug)]
pub struct Settings {
    pub kind: SandboxKind,
    pub workspace: Workspace,
    /// Variables that agents get besides the usual ones.
    pub pass_env: Vec<String>,
    /// Hosts that a run which edits may reach besides the package registries.
    pub allowed_hosts: Vec<String>,
    /// Files and folders to show besides the system and the toolchains.
    pub readable: Vec<PathBuf>,
    /// Files and folders to hide besides the known secrets.
    pub hide: Vec<PathBuf>,
    /// Where the owner's own tokens come from. No agent may get at any of these.
    pub tokens: Vec<TokenSource>,
    /// The folders in which harnesses keep the owner's sessions.
    pub harness_folders: Vec<PathBuf>,
    /// The most that all caches together may hold.
    pub cache_bytes: u64,
}

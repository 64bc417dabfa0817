//! The programs that have the OS enforce a policy.

pub mod bubblewrap;
mod srt;

use std::path::PathBuf;

use anyhow::Result;
use serde::Deserialize;

use super::{RunFolder, SandboxPolicy};
use crate::common::Process;

registry! {
    #[derive(Deserialize)]
    #[serde(rename_all = "lowercase")]
    pub enum SandboxKind: dyn Sandbox {
        Bubblewrap => bubblewrap::Bubblewrap,
        Srt => srt::Srt,
    }
}

impl Default for SandboxKind {
    fn default() -> Self {
        if cfg!(target_os = "linux") { Self::Bubblewrap } else { Self::Srt }
    }
}

/// macOS has no network namespaces, so there a run shares the machine's loopback.
pub const HAS_OWN_NETWORK: bool = cfg!(target_os = "linux");

pub trait Sandbox: Sync {
    /// The path by which commands reach the run's temporary folder.
    fn tmp(&self, folder: &RunFolder) -> PathBuf;

    /// Confines the command line that is added to it, and lets it reach no other machine.
    fn confine(&self, policy: &SandboxPolicy) -> Result<Process>;

    /// What to do if it does not start.
    fn remedy(&self) -> &'static str;
}

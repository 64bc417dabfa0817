//! `agw-run --config FILE`: agent-worker's own command line.

use std::path::Path;
use std::process::ExitCode;

pub fn run(config: &Path) -> anyhow::Result<ExitCode> {
    anyhow::bail!("this build cannot run {}", config.display())
}

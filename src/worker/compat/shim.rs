//! Puts `git.sh` first on a hook's PATH.

use std::os::unix::fs::PermissionsExt;

use anyhow::{Context, Result};

use crate::common::process::{Process, find_program};
use crate::common::store;
use crate::worker::hooks::{HookPosition, Invocation};

const GIT: &str = include_str!("git.sh");

pub fn install(shell: Process, invocation: &Invocation) -> Result<Process> {
    let Invocation { task, hook, position, path } = invocation;
    let real = find_program("git", Some(path.clone())).context("cannot find git on PATH")?;
    let (folder, shim) = (task.state.join("bin"), task.state.join("bin/git"));
    if store::read(&shim)?.as_deref() != Some(GIT.as_bytes()) {
        store::write_atomic(&shim, GIT.as_bytes())?;
    }
    std::fs::set_permissions(shim, PermissionsExt::from_mode(0o700))?;
    let path = std::env::join_paths([folder].into_iter().chain(std::env::split_paths(path)))?;
    let stays_on_branch = match position {
        HookPosition::Pre => true,
        // Only a final `git checkout main` may be skipped: a later hook would expect that branch.
        HookPosition::Post { is_last } => *is_last && hook.split_whitespace().count() == 3,
    };
    Ok(shell
        .envs([("PATH", path), ("AGW_GIT", real.into())])
        .envs([("AGW_BASE", &*task.base), ("AGW_TARGET", &task.target)])
        .env("AGW_STAYS_ON_BRANCH", if stays_on_branch { "1" } else { "" }))
}

//! Gives a run the `yarn` and `pnpm` that `corepack enable` would, without changing the owner's Node.js.

use std::ffi::OsStr;
use std::os::unix::fs::PermissionsExt;

use anyhow::Result;

use super::SandboxPolicy;
use super::manifests::Manifests;
use crate::common::process::find_program;
use crate::common::store;

/// All are switched off, so it asks nothing, adds nothing to `package.json`, and for a project that
/// names no version takes the one whose hash it knows.
const VARIABLES: [&str; 3] =
    ["COREPACK_ENABLE_DOWNLOAD_PROMPT", "COREPACK_ENABLE_AUTO_PIN", "COREPACK_DEFAULT_TO_LATEST"];

pub fn provide(manifests: &Manifests, policy: &mut SandboxPolicy) -> Result<()> {
    let path = policy.environment.get(OsStr::new("PATH")).cloned().unwrap_or_default();
    let is_installed = |name: &str| find_program(name, Some(path.clone())).is_some();
    if !manifests.has("package.json") || !is_installed("corepack") {
        return Ok(());
    }
    VARIABLES.iter().for_each(|name| policy.set(name, "0"));
    let project: serde_json::Value =
        serde_json::from_str(&manifests.text("package.json")).unwrap_or_default();
    // An installed Yarn is usually version 1, which refuses such a project. pnpm switches by itself.
    let wanted = project["packageManager"].as_str().and_then(|it| it.strip_prefix("yarn@"));
    let needs_new_yarn = wanted.is_some_and(|version| !version.starts_with("1."));
    let folder = policy.folder.provided().join("corepack");
    for name in ["yarn", "pnpm"] {
        if !is_installed(name) || (name == "yarn" && needs_new_yarn) {
            let (file, script) =
                (folder.join(name), format!("#!/bin/sh\nexec corepack {name} \"$@\"\n"));
            store::write_atomic(&file, script.as_bytes())?;
            std::fs::set_permissions(file, PermissionsExt::from_mode(0o755))?;
        }
    }
    let folders = [folder].into_iter().chain(std::env::split_paths(&path));
    policy.set("PATH", std::env::join_paths(folders)?);
    Ok(())
}

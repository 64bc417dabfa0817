//! Package caches for fix runs. They are agw's own: what a run plants in one is only ever
//! executed by another sandboxed run on the same clone, never by the owner's builds.

use std::path::PathBuf;

use anyhow::Result;
use sha2::{Digest, Sha256};

use super::registries::Registries;
use super::{Access, SandboxPolicy, Settings};
use crate::common::{Confined, store, text};
use crate::worker::task::Task;

/// A variable, and its path in the cache.
const PATHS: [(&str, &str); 18] = [
    ("XDG_CACHE_HOME", "xdg"),
    ("CARGO_HOME", "cargo"),
    ("npm_config_cache", "npm"),
    ("npm_config_devdir", "node-gyp"),
    ("npm_config_store_dir", "pnpm"),
    ("COREPACK_HOME", "corepack"),
    ("YARN_CACHE_FOLDER", "yarn"),
    ("YARN_GLOBAL_FOLDER", "yarn-global"),
    ("BUN_INSTALL_CACHE_DIR", "bun"),
    ("PIP_CACHE_DIR", "pip"),
    ("UV_CACHE_DIR", "uv"),
    ("POETRY_CACHE_DIR", "poetry"),
    ("GOPATH", "go"),
    ("GOCACHE", "go-build"),
    ("GRADLE_USER_HOME", "gradle"),
    ("BUNDLE_USER_HOME", "bundler"),
    ("NUGET_PACKAGES", "nuget"),
    ("npm_config_userconfig", "npmrc"),
];

pub fn provide(settings: &Settings, task: &Task, policy: &mut SandboxPolicy) -> Result<()> {
    let cache = folder(settings, task);
    store::make_folder(&cache)?;
    let cache = dunce::canonicalize(cache)?;
    let registries = Registries::of(settings, task)?;
    // Written anew each time, so that no run can configure the next one's builds.
    let files = Confined::new(&cache);
    files.remove("cargo/config")?;
    files.write("cargo/config.toml", registries.cargo_config.as_bytes())?;
    files.write("npmrc", registries.npm_config.as_bytes())?;

    for (name, below) in PATHS {
        policy.set(name, cache.join(below));
    }
    registries.variables.iter().for_each(|(name, value)| policy.set(name, value));
    policy.hosts.extend(registries.hosts);
    policy.allow(cache, Access::Write);
    Ok(())
}

/// Another person's request gets a cache to itself, which goes when the task does.
fn folder(settings: &Settings, task: &Task) -> PathBuf {
    if !task.is_own {
        return task.state.join("cache");
    }
    let hash = Sha256::digest(task.clone_git_dir.as_os_str().as_encoded_bytes());
    settings.workspace.dirs.cache.join(format!("{}-{}", task.repo_name(), text::hex(&hash[..4])))
}

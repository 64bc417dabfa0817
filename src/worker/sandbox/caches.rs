//! Package caches for fix runs. They are agw's own: what a run plants in one is only ever
//! executed by another sandboxed run on the same clone, never by the owner's builds.

use std::path::{Path, PathBuf};

use anyhow::Result;
use sha2::{Digest, Sha256};

use super::manifests::Manifests;
use super::registries::{Registries, uses_pnpm};
use super::rustup::Substitute;
use super::{Access, SandboxPolicy, Settings, corepack};
use crate::common::{Confined, Lock, store, text};
use crate::worker::task::Task;

const BUILDS: &str = "builds";

/// A variable, and its path in the cache.
const PATHS: [(&str, &str); 16] = [
    ("XDG_CACHE_HOME", "xdg"),
    ("CARGO_HOME", "cargo"),
    ("npm_config_cache", "npm"),
    ("npm_package_config_node_gyp_devdir", "node-gyp"),
    ("pnpm_config_store_dir", "pnpm"),
    ("COREPACK_HOME", "corepack"),
    ("YARN_GLOBAL_FOLDER", "yarn-global"),
    ("BUN_INSTALL_CACHE_DIR", "bun"),
    ("PIP_CACHE_DIR", "pip"),
    ("UV_CACHE_DIR", "uv"),
    ("POETRY_CACHE_DIR", "poetry"),
    ("GOMODCACHE", "go/pkg/mod"),
    ("GOCACHE", "go-build"),
    ("GRADLE_USER_HOME", "gradle"),
    ("BUNDLE_USER_HOME", "bundler"),
    ("NUGET_PACKAGES", "nuget"),
];

/// Where programs are installed, in the run's temporary folder: one may be the task's own code.
const PATHS_OF_ONE_RUN: [(&str, &str); 4] = [
    ("GOPATH", "go"),
    ("PNPM_HOME", "pnpm"),
    ("UV_TOOL_DIR", "uv-tools"),
    ("UV_TOOL_BIN_DIR", "bin"),
];

const VARIABLES: [(&str, &str); 3] = [
    // With hard links, an edit of an installed package would reach every other task.
    ("UV_LINK_MODE", "copy"),
    ("pnpm_config_package_import_method", "clone-or-copy"),
    ("RUSTUP_AUTO_INSTALL", "0"),
];

pub fn provide(settings: &Settings, task: &Task, policy: &mut SandboxPolicy) -> Result<()> {
    begin_use(settings)?;
    let cache = packages(settings, task);
    store::make_folder(&cache)?;
    let (cache, manifests) = (dunce::canonicalize(cache)?, Manifests::of(task)?);
    PATHS.iter().for_each(|(name, below)| policy.set(name, cache.join(below)));
    for (name, below) in PATHS_OF_ONE_RUN {
        policy.set(name, policy.tmp.join(below));
    }
    VARIABLES.iter().for_each(|(name, value)| policy.set(name, value));
    // Or pnpm keeps its locks in /tmp, which srt does not let it write.
    policy.set("XDG_RUNTIME_DIR", policy.tmp.clone());
    // Before version 11, pnpm reads only this name, and npm warns of it.
    if uses_pnpm(&manifests) {
        policy.set("npm_config_store_dir", cache.join("pnpm"));
    }
    if let Some(substitute) = Substitute::find(settings, &manifests) {
        policy.set("RUSTUP_TOOLCHAIN", substitute.installed);
    }
    corepack::provide(&manifests, policy)?;
    configure(settings, Registries::of(settings, &manifests), &cache, policy)?;
    policy.allow(cache, Access::Write);
    Ok(())
}

fn configure(
    settings: &Settings,
    registries: Registries,
    cache: &Path,
    policy: &mut SandboxPolicy,
) -> Result<()> {
    let Registries { hosts, variables, certificates, cargo, npm, yarn, uv } = registries;
    policy.hosts.extend(hosts);
    variables.iter().for_each(|(name, value)| policy.set(name, value));
    for file in certificates.iter().filter(|file| file.is_absolute() && file.is_file()) {
        policy.allow(file, Access::Read);
    }
    // cargo's must be in the cache. It is written anew, so that no run configures the next one.
    let files = Confined::new(cache);
    files.remove("cargo/config")?;
    files.write("cargo/config.toml", cargo.as_bytes())?;

    let provided = policy.folder.provided();
    for (name, text) in [("npmrc", &npm), ("yarnrc.yml", &yarn), ("uv/uv.toml", &uv)] {
        Confined::new(&provided).write(name, text.as_bytes())?;
    }
    policy.set("npm_config_userconfig", provided.join("npmrc"));
    // As the system's file, so that the project's own settings outrank it.
    policy.set("XDG_CONFIG_DIRS", &provided);
    // No variable names Yarn's file, or gives a scope its registry.
    if !yarn.is_empty() {
        let usual = store::real_path(&settings.workspace.dirs.home).join(".yarnrc.yml");
        policy.files.link_if_closed(usual, provided.join("yarnrc.yml"));
    }
    Ok(())
}

/// Call it with the task's lock held, before a cache is used. From then on [`super::cache_limit`]
/// leaves the task's caches alone, and this waits for a removal that had begun before.
pub(super) fn begin_use(settings: &Settings) -> Result<()> {
    Lock::acquire(&lock_file(settings)).map(drop)
}

pub(super) fn lock_file(settings: &Settings) -> PathBuf {
    settings.workspace.dirs.state.join("locks/caches")
}

/// Another person's request gets a cache to itself, which goes when the task does.
pub(super) fn packages(settings: &Settings, task: &Task) -> PathBuf {
    if !task.is_own {
        return task.cache.clone();
    }
    let hash = Sha256::digest(task.clone_git_dir.as_os_str().as_encoded_bytes());
    settings.workspace.dirs.cache.join(format!("{}-{}", task.repo_name(), text::hex(&hash[..4])))
}

/// For [`super::warm`]. Another person's request neither gets build output nor gives any.
pub(super) fn builds(settings: &Settings, task: &Task) -> Option<PathBuf> {
    task.is_own.then(|| packages(settings, task).with_added_extension(BUILDS))
}

/// Whether an entry of agw's cache folder is named as [`packages`] or [`builds`] name theirs.
pub(super) fn is_of_a_clone(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let hash = name.rsplit_once('-').unwrap_or_default().1;
    let hash = hash.strip_suffix(&format!(".{BUILDS}")).unwrap_or(hash);
    hash.len() == 8 && hash.bytes().all(|byte| byte.is_ascii_hexdigit())
}

//! Builds a step's policy from its task and its needs.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::services::{self, Service};
use super::toolchains::{self, Toolchains};
use super::{Access, Files, RunFolder, Settings, caches, environment, hidden};
use crate::common::process::own_program;
use crate::common::typed::from_home;
use crate::common::{store, text};
use crate::worker::forge::{AgentAccess, ForgeKind};
use crate::worker::git::config;
use crate::worker::task::private_git::{self, CommitHooks};
use crate::worker::task::{SCRATCH, SHARED, Task};

/// Of the owner's git config, what a repository that a test makes needs too.
const GLOBAL_GIT_KEYS: &str = "user.name user.email init.defaultbranch";

#[derive(Clone, Default)]
pub struct SandboxPolicy {
    pub folder: RunFolder,
    pub files: Files,
    /// The notes that tasks share.
    pub shared: PathBuf,
    /// The run's temporary folder, by the path that commands have for it.
    pub tmp: PathBuf,
    /// `host`, `host:port` or `*.domain`. With none, there is no network.
    pub hosts: Vec<String>,
    /// Whether commands edit, build and test. If so, the owner may add to `hosts`.
    pub edits: bool,
    /// Whether commands have the owner's terminal.
    pub has_terminal: bool,
    /// The whole environment of the harness, but for its own login.
    pub harness_environment: Vec<(OsString, OsString)>,
    /// The whole environment of a command, but for the proxy.
    pub environment: BTreeMap<OsString, OsString>,
    pub services: Vec<Service>,
    /// Scripts that run before the agent.
    pub setup: Vec<String>,
}

pub struct Needs<'a> {
    /// It edits the code, builds, tests and commits.
    pub edits: bool,
    pub folder: &'a RunFolder,
    /// Further paths to protect: absolute, or relative to the task's folder.
    pub read_only: Vec<PathBuf>,
    pub harness: &'a HarnessAccess,
    pub forge_access: Option<&'a AgentAccess>,
}

/// What a harness asks of the sandbox.
#[derive(Default)]
pub struct HarnessAccess {
    pub program: PathBuf,
    /// What it tells the agent to read, such as skills and long outputs.
    pub shown: Vec<PathBuf>,
    /// No command may read these.
    pub key_files: Vec<PathBuf>,
    /// What it has besides all that commands have. Of two rules for a path, the later counts.
    pub own: Vec<(PathBuf, Access)>,
    /// Scripts of the owner's that print a key, by name. They run outside any sandbox.
    pub helpers: BTreeMap<String, String>,
    pub helper_environment: BTreeMap<OsString, OsString>,
}

impl SandboxPolicy {
    /// The system and the owner's toolchains, with no task. It empties `folder`.
    pub(super) fn bare(
        settings: &Settings,
        folder: &RunFolder,
        clones: &[PathBuf],
    ) -> Result<Self> {
        folder.make()?;
        let (dirs, inherited) = (&settings.workspace.dirs, environment::inherited(settings));
        let for_commands =
            inherited.iter().filter(|(name, _)| !text::is_in(environment::PROXIES, name));
        let mut policy = Self {
            folder: folder.clone(),
            tmp: settings.kind.tmp(folder),
            environment: for_commands.cloned().collect(),
            harness_environment: inherited,
            ..Self::default()
        };

        let private = [clones, &[settings.workspace.root.clone(), dirs.state.clone()]].concat();
        policy.allow(&dirs.home, Access::Replaced);
        for path in &settings.readable {
            policy.allow(from_home(path, &dirs.home), Access::Read);
        }
        for path in private.iter().map(|it| store::real_path(it)).filter(|it| it.exists()) {
            // A rule for the very same folder is the owner's word, or the home folder's.
            policy.files.rules.entry(path).or_insert(Access::Hidden);
        }
        let path = environment::path(settings);
        let usable = Toolchains::new(&mut policy.files, &dirs.home, &private)
            .allow_all(std::env::split_paths(&path));
        policy.set("PATH", std::env::join_paths(usable)?);
        let own = [&dirs.config, &dirs.cache].into_iter().chain(&settings.harness_folders);
        for path in own.map(|it| store::real_path(it)).filter(|it| it.exists()) {
            if policy.files.is_visible(&path) {
                policy.files.rules.entry(path).or_insert(Access::Hidden);
            }
        }
        // Also a toolchain that lies inside one of them.
        for path in hidden::paths(settings) {
            policy
                .files
                .rules
                .retain(|inner, access| !(inner.starts_with(&path) && access.is_visible()));
            policy.files.hide_if_visible(&path);
        }

        policy.allow(own_program()?, Access::Read);
        policy.allow(folder.provided(), Access::Read);
        policy.allow(folder.tmp(), Access::Write);
        policy.set("TMPDIR", policy.tmp.clone());
        if let Some(tools) = toolchains::mise_tools(&dirs.home) {
            let file = policy.provide("MISE_GLOBAL_CONFIG_FILE", "mise.toml", &tools)?;
            // The harness itself may be one of mise's tools.
            policy.harness_environment.push(("MISE_GLOBAL_CONFIG_FILE".into(), file.into()));
        }
        // At level 0, bash takes a socket on its input for a remote login, and reads ~/.bashrc.
        for (name, value) in [("AGW_SANDBOX", "1"), ("SHLVL", "1"), ("GIT_EDITOR", "true")] {
            policy.set(name, value);
        }
        Ok(policy)
    }

    pub(super) fn set(&mut self, name: &str, value: impl AsRef<OsStr>) {
        self.environment.insert(name.into(), value.as_ref().into());
    }

    pub(super) fn allow(&mut self, path: impl AsRef<Path>, access: Access) {
        self.files.allow(path, access);
    }

    /// Writes a file that commands can read, and names it in a variable.
    fn provide(&mut self, variable: &str, name: &str, text: &str) -> Result<PathBuf> {
        let file = self.folder.provided().join(name);
        self.set(variable, &file);
        store::append(&file, text).map(|()| file)
    }
}

pub fn build(settings: &Settings, task: &Task, needs: &Needs) -> Result<SandboxPolicy> {
    let clone = [task.clone.clone(), task.clone_git_dir.clone()];
    let mut policy = SandboxPolicy::bare(settings, needs.folder, &clone)?;
    policy.edits = needs.edits;
    policy.shared = dunce::canonicalize(task.folder.with_file_name(SHARED))?;
    Toolchains::new(&mut policy.files, &settings.workspace.dirs.home, &[])
        .allow_launcher(&needs.harness.program);
    needs.harness.shown.iter().for_each(|path| policy.allow(path, Access::Read));
    allow_task(task, needs, &mut policy);
    allow_git(settings, task, &mut policy)?;
    if needs.edits {
        caches::provide(settings, task, &mut policy)?;
        services::provide(settings, task, &mut policy)?;
        policy.hosts.extend(settings.allowed_hosts.iter().cloned());
    }
    if let Some(access) = &needs.forge_access {
        policy.hosts.extend(access.hosts.iter().cloned());
        access.variables.iter().for_each(|(name, value)| policy.set(name, value));
        for name in ForgeKind::all().filter_map(|kind| kind.about().config_variable) {
            policy.set(name, policy.tmp.join(name));
        }
    }
    // Again, since the task's own folders have come in.
    for path in hidden::paths(settings).iter().chain(&needs.harness.key_files) {
        policy.files.hide_if_visible(path);
    }
    Ok(policy)
}

fn allow_task(task: &Task, needs: &Needs, policy: &mut SandboxPolicy) {
    policy.allow(task.folder.with_file_name(SHARED), Access::Write);
    policy.allow(&task.folder, if needs.edits { Access::Write } else { Access::Read });
    if !needs.edits {
        policy.files.allow_without_links(task.folder.join(SCRATCH), Access::Write);
    }
    for path in needs.read_only.iter().map(PathBuf::as_path).chain([Path::new(".git")]) {
        policy.files.allow_without_links(task.folder.join(path), Access::Read);
    }
}

fn allow_git(settings: &Settings, task: &Task, policy: &mut SandboxPolicy) -> Result<()> {
    let (entries, private) = (task.git_config()?, private_git::private_dir(task));
    if policy.edits {
        policy.allow(&private, Access::Write);
        private_git::CONTROL.iter().for_each(|name| policy.allow(private.join(name), Access::Read));
        CommitHooks::of(task)?.files().for_each(|it| policy.allow(it, Access::Read));
        // pre-commit could not fetch its hooks, and works with a read-only store of them.
        let store = settings.workspace.dirs.cache.with_file_name("pre-commit");
        if task.is_own && store.is_dir() && task.folder.join(".pre-commit-config.yaml").exists() {
            policy.allow(&store, Access::Read);
            policy.set("PRE_COMMIT_HOME", store);
        }
        // husky's installer would try to change the git config, and agw runs its hooks anyway.
        policy.set("HUSKY", "0");
    } else {
        policy.allow(&private, Access::Read);
    }
    allow_objects(&task.clone_git_dir.join("objects"), policy);
    policy.allow(task.clone_git_dir.join("lfs/objects"), Access::Read);
    policy.allow(task.git_dir.join("modules"), Access::Read);
    let dirs = &settings.workspace.dirs;
    let owners = |key: &str, usual: &str| {
        let named = config::value(entries, key).map(|path| from_home(Path::new(path), &dirs.home));
        Some(named.unwrap_or(dirs.config.with_file_name("git").join(usual)))
            .filter(|it| it.is_file())
    };
    owners("core.attributesfile", "attributes")
        .iter()
        .for_each(|file| policy.allow(file, Access::Read));
    let excludes = write_excludes(task, owners("core.excludesfile", "ignore"))?;
    policy.allow(&excludes, Access::Read);
    // The private git folder has a copy of the config without its secrets.
    for file in entries
        .iter()
        .filter(|it| it.holds_secret() && !it.is_system)
        .filter_map(|it| it.file.as_ref())
    {
        policy.files.hide_if_visible(&task.folder.join(file));
    }
    let global = entries.iter().filter(|entry| text::is_in(GLOBAL_GIT_KEYS, &entry.key));
    policy.provide(
        "GIT_CONFIG_GLOBAL",
        "gitconfig",
        &String::from_iter(global.map(config::Entry::spelled)),
    )?;

    // The harness runs git too, and on macOS outside any sandbox.
    let mut inert = config::inert(entries);
    inert.push(("core.fsmonitor".into(), "false".into()));
    inert.push(("core.excludesFile".into(), excludes.display().to_string()));
    for (name, value) in config::as_variables(&inert) {
        policy.set(&name, &value);
        policy.harness_environment.push((name.into(), value.into()));
    }
    Ok(())
}

/// The owner's patterns, and what an earlier run left disabled, which `git add -A` must not commit.
fn write_excludes(task: &Task, owners: Option<PathBuf>) -> Result<PathBuf> {
    let mut excludes = owners.and_then(|file| std::fs::read(file).ok()).unwrap_or_default();
    excludes
        .extend(task.disabled_patterns()?.iter().flat_map(|it| format!("\n/{it}").into_bytes()));
    let file = store::real_path(&task.state).join("excludes");
    store::write_atomic(&file, &excludes).map(|()| file)
}

/// A clone made with `--reference` borrows objects from another.
fn allow_objects(objects: &Path, policy: &mut SandboxPolicy) {
    if policy.files.rules.contains_key(&store::real_path(objects)) {
        return;
    }
    policy.allow(objects, Access::Read);
    let borrowed = std::fs::read_to_string(objects.join("info/alternates")).unwrap_or_default();
    for line in borrowed.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        allow_objects(&objects.join(line), policy);
    }
}

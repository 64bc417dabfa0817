//! Builds a run's policy from its task and its needs.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;
use url::Url;

use super::{Settings, caches, environment, hidden};
use crate::common::store;
use crate::common::typed::from_home;
use crate::worker::forge::{AgentAccess, ForgeKind};
use crate::worker::git::{config, control};
use crate::worker::task::{RESERVED, SHARED, Task, private_git};

/// What configures git or an agent, in this run or in the owner's own session afterwards.
fn control(settings: &Settings) -> impl Iterator<Item = &str> {
    [".git", ".husky"].into_iter().chain(settings.agent_files.iter().copied())
}

/// What the OS sandbox must enforce on the agent's commands. The task's folder is writable.
#[derive(Clone, Default)]
pub struct SandboxPolicy {
    /// The notes that tasks share. Writable, and open to the file tools.
    pub shared: PathBuf,
    /// The run's own temporary folder. Writable.
    pub tmp: PathBuf,
    pub writable: Vec<PathBuf>,
    /// These win over what is writable. Some do not exist, and must not be created.
    pub read_only: Vec<PathBuf>,
    /// Neither readable nor writable.
    pub hidden: Vec<PathBuf>,
    /// `host` or `host:port`. With none, there is no network.
    pub hosts: Vec<String>,
    /// The whole environment of the harness, but for its own login. The agent may see it.
    pub environment: Vec<(OsString, OsString)>,
    /// For the agent's commands only. These name folders that the agent can write, so the
    /// harness itself, which is outside the sandbox, must not get them.
    pub command_environment: Vec<(String, String)>,
}

impl SandboxPolicy {
    pub(super) fn set_for_commands(&mut self, name: &str, value: impl ToString) {
        self.command_environment.push((name.into(), value.to_string()));
    }
}

pub struct Needs<'a> {
    /// It edits the code, builds and tests.
    pub edits: bool,
    /// It commits by itself, in the private git folder.
    pub commits: bool,
    pub tmp: &'a Path,
    /// Further paths to protect: absolute, or relative to the task's folder.
    pub read_only: Vec<PathBuf>,
    pub forge_access: Option<&'a AgentAccess>,
}

pub fn build(settings: &Settings, task: &Task, needs: &Needs) -> Result<SandboxPolicy> {
    let mut policy = SandboxPolicy {
        shared: dunce::canonicalize(task.folder.with_file_name(SHARED))?,
        tmp: needs.tmp.to_owned(),
        environment: environment::inherited(settings),
        ..SandboxPolicy::default()
    };
    protect(settings, task, needs, &mut policy)?;
    hidden::hide(settings, task, &mut policy)?;
    configure_git(settings, task, &mut policy)?;
    if needs.edits {
        caches::provide(settings, task, &mut policy)?;
        policy.hosts.extend(settings.allowed_hosts.iter().cloned());
    }
    if let Some(access) = &needs.forge_access {
        policy.hosts.extend(access.hosts.iter().cloned());
        policy.environment.extend(access.variables.iter().map(|(k, v)| (k.into(), v.into())));
        // Their usual folders hold the owner's tokens, and are hidden.
        for name in ForgeKind::all().filter_map(|kind| kind.about().config_variable) {
            policy.set_for_commands(name, needs.tmp.join(name).display());
        }
    }
    policy.read_only.sort();
    policy.read_only.dedup();
    policy.hosts.sort();
    policy.hosts.dedup();
    route_local_hosts(&mut policy);
    Ok(policy)
}

fn protect(
    settings: &Settings,
    task: &Task,
    needs: &Needs,
    policy: &mut SandboxPolicy,
) -> Result<()> {
    let private_dir = dunce::canonicalize(private_git::private_dir(task))?;
    policy.read_only.push(task.clone_git_dir.clone());
    // A clone can hold the whole workspace, as a home folder kept in git does.
    if !task.folder.starts_with(&task.clone) && !private_dir.starts_with(&task.clone) {
        policy.read_only.push(task.clone.clone());
    }

    let mut inside: Vec<String> = control(settings).map(str::to_owned).collect();
    inside.extend(run_by_owners_git(settings, task)?);
    if !needs.edits {
        inside.extend(task.files().list("").into_iter().filter(|it| !RESERVED.contains(&&**it)));
    }
    let paths = inside.iter().map(PathBuf::from).chain(needs.read_only.clone());
    // A link cannot be made read-only. Whether its target is depends on where that lies.
    policy.read_only.extend(paths.map(|path| task.folder.join(path)).filter(|p| !p.is_symlink()));

    if needs.commits {
        policy.read_only.extend(private_git::CONTROL.map(|name| private_dir.join(name)));
        policy.writable.push(private_dir);
    } else {
        policy.read_only.push(private_dir);
    }
    Ok(())
}

fn run_by_owners_git(settings: &Settings, task: &Task) -> Result<Vec<String>> {
    let mut paths = task.control_paths()?;
    paths.retain(|path| !control(settings).any(|name| Path::new(path).starts_with(name)));
    Ok(paths)
}

/// A sandbox has its commands bypass its proxy for local and private addresses. The proxy is
/// their only way out, so a registry or forge at such an address would be unreachable.
fn route_local_hosts(policy: &mut SandboxPolicy) {
    let names = policy.hosts.iter().filter_map(|host| Url::parse(&format!("http://{host}")).ok());
    let local: Vec<String> = names
        .filter(|url| url.domain().is_none_or(|domain| domain == "localhost"))
        .filter_map(|url| Some(url.host_str()?.trim_matches(['[', ']']).to_owned()))
        .collect();
    if !local.is_empty() {
        let mut direct = vec!["localhost", "127.0.0.1", "::1"];
        direct.retain(|name| !local.iter().any(|host| host == name));
        policy.set_for_commands("NO_PROXY", direct.join(","));
        policy.set_for_commands("no_proxy", direct.join(","));
    }
}

/// Settings for every git of the run, the harness's own too, which runs outside the sandbox.
fn configure_git(settings: &Settings, task: &Task, policy: &mut SandboxPolicy) -> Result<()> {
    let entries = task.git_config()?;
    let own = match config::value(entries, "core.excludesfile") {
        Some(path) => from_home(Path::new(path), &settings.workspace.dirs.home),
        None => settings.workspace.dirs.config.with_file_name("git").join("ignore"),
    };
    let mut excludes = std::fs::read(own).unwrap_or_default();
    // `git add -A` fails on a sandbox's placeholders.
    let protected = control::PROTECTED.split_whitespace().map(str::to_owned);
    for name in protected.chain(run_by_owners_git(settings, task)?) {
        excludes.extend(format!("\n/{name}").bytes());
    }
    let file = task.state.join("excludes");
    store::write_atomic(&file, &excludes)?;

    let mut settings = config::inert(entries);
    settings.push(("core.excludesFile".into(), file.display().to_string()));
    settings.push(("core.fsmonitor".into(), "false".into()));
    let variables = config::as_variables(&settings).into_iter();
    policy.environment.extend(variables.map(|(name, value)| (name.into(), value.into())));
    Ok(())
}

//! What a run may write, read and reach, whichever harness enforces it.

use std::path::{Path, PathBuf};

use url::Url;

use super::{RunKind, RunRequest, caches, environment, hidden};
use crate::common::store;
use crate::common::typed::from_home;
use crate::worker::App;
use crate::worker::git::{config, private, steering};
use crate::worker::harness::{Guard, Walls};
use crate::worker::task::{RESERVED, SHARED, Task, loan};

/// What steers git or an agent, in this run or in the owner's own session afterwards.
const STEERING: [&str; 5] = [".git", ".claude", ".codex", ".mcp.json", ".husky"];

/// `nested` is what the loan needs to stay read-only.
pub fn build(
    app: &App,
    task: &Task,
    request: &RunRequest,
    tmp: &Path,
    nested: Vec<PathBuf>,
) -> anyhow::Result<Walls> {
    let mut walls = Walls {
        shared: dunce::canonicalize(task.folder.with_file_name(SHARED))?,
        tmp: tmp.to_owned(),
        read_only: nested,
        environment: environment::inherited(app),
        ..Walls::default()
    };
    protect(task, request, &mut walls)?;
    hidden::hide(app, task, &mut walls)?;
    steady_git(app, task, &mut walls)?;
    if request.kind == RunKind::Fix {
        caches::provide(app, task, &mut walls)?;
        walls.hosts.extend(app.config.run.allowed_hosts.iter().cloned());
    }
    if let Some(access) = &request.access {
        walls.hosts.extend(access.hosts.iter().cloned());
        walls.environment.extend(access.variables.iter().map(|(k, v)| (k.into(), v.into())));
        // Their usual folders hold the owner's tokens, and are hidden.
        for name in ["GH_CONFIG_DIR", "GLAB_CONFIG_DIR"] {
            walls.command_environment.push((name.into(), tmp.join(name).display().to_string()));
        }
    }
    walls.read_only.sort();
    walls.read_only.dedup();
    walls.hosts.sort();
    walls.hosts.dedup();
    route_local_hosts(&mut walls);
    Ok(walls)
}

pub fn guard(task: &Task, request: &RunRequest, walls: &Walls) -> anyhow::Result<Guard> {
    let mut guard = Guard::new(request.kind.policy(), &task.folder)?;
    guard.args.extend(["--tmp".into(), walls.tmp.display().to_string()]);
    Ok(guard)
}

fn protect(task: &Task, request: &RunRequest, walls: &mut Walls) -> anyhow::Result<()> {
    let private_dir = dunce::canonicalize(loan::private_dir(task))?;
    walls.read_only.push(task.clone_git_dir.clone());
    // A clone can hold the whole workspace, as a home folder kept in git does.
    let holds_our_folders =
        [&task.folder, &private_dir].iter().any(|ours| ours.starts_with(&task.clone));
    walls.read_only.extend((!holds_our_folders).then(|| task.clone.clone()));

    let mut inside: Vec<String> = STEERING.map(str::to_owned).into();
    inside.extend(steers_owners_git(task)?);
    inside.extend(crate::worker::drafts::owners_files(task)?);
    if request.kind != RunKind::Fix {
        inside
            .extend(task.files().list("").into_iter().filter(|name| !RESERVED.contains(&&**name)));
    }
    inside.sort();
    inside.dedup();
    // A link cannot be made read-only, and what it leads to is protected or not on its own account.
    walls
        .read_only
        .extend(inside.iter().map(|name| task.folder.join(name)).filter(|p| !p.is_symlink()));

    if request.kind == RunKind::Fix && request.harness.get().can_commit() {
        walls.read_only.extend(private::STEERING.map(|name| private_dir.join(name)));
        walls.writable.push(private_dir);
    } else {
        walls.read_only.push(private_dir);
    }
    Ok(())
}

fn steers_owners_git(task: &Task) -> anyhow::Result<Vec<String>> {
    let mut paths = steering::paths(&task.folder, &task.clone_git_dir, task.git_config()?);
    paths.retain(|path| !STEERING.iter().any(|name| Path::new(path).starts_with(name)));
    Ok(paths)
}

/// A sandbox has its commands bypass its proxy for local and private addresses. The proxy is
/// their only way out, so a registry or forge at such an address would be unreachable.
fn route_local_hosts(walls: &mut Walls) {
    let names = walls.hosts.iter().filter_map(|host| Url::parse(&format!("http://{host}")).ok());
    let local: Vec<String> = names
        .filter(|url| url.domain().is_none_or(|domain| domain == "localhost"))
        .filter_map(|url| Some(url.host_str()?.trim_matches(['[', ']']).to_owned()))
        .collect();
    if !local.is_empty() {
        let mut direct = vec!["localhost", "127.0.0.1", "::1"];
        direct.retain(|name| !local.iter().any(|host| host == name));
        let variables = ["NO_PROXY", "no_proxy"].map(|name| (name.into(), direct.join(",")));
        walls.command_environment.extend(variables);
    }
}

/// Settings for every git of the run, the harness's own too, which runs outside the sandbox.
fn steady_git(app: &App, task: &Task, walls: &mut Walls) -> anyhow::Result<()> {
    let entries = task.git_config()?;
    let own = match config::value(entries, "core.excludesfile") {
        Some(path) => from_home(Path::new(path), &app.dirs.home),
        None => app.dirs.config.with_file_name("git").join("ignore"),
    };
    let mut excludes = std::fs::read(own).unwrap_or_default();
    // `git add -A` fails on a sandbox's covers.
    let covered =
        steering::COVERED.split_whitespace().map(str::to_owned).chain(steers_owners_git(task)?);
    excludes.extend(covered.flat_map(|name| format!("\n/{name}").into_bytes()));
    let file = task.state.join("excludes");
    store::write_atomic(&file, &excludes)?;

    let mut settings = config::inert(entries);
    settings.push(("core.excludesFile".into(), file.display().to_string()));
    settings.push(("core.fsmonitor".into(), "false".into()));
    let variables = config::as_variables(&settings);
    walls
        .environment
        .extend(variables.into_iter().map(|(name, value)| (name.into(), value.into())));
    Ok(())
}

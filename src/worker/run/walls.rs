//! What a run may write, read and reach, whichever harness enforces it.

use std::path::{Path, PathBuf};

use super::{RunKind, RunRequest, caches, environment};
use crate::common::store;
use crate::guard::secrets;
use crate::worker::App;
use crate::worker::config::from_home;
use crate::worker::git::{config, private};
use crate::worker::harness::{Guard, Walls};
use crate::worker::task::{RESERVED, SHARED, Task, loan};

/// What steers git or an agent, in this run or in the owner's own session afterwards.
const STEERING: [&str; 5] = [".git", ".claude", ".codex", ".mcp.json", ".husky"];

/// Names that sandboxes cover during a command. `git add -A` fails on the covers.
const COVERED: &str = ".agents .aws .bash_profile .bashrc .claude .codex .gitconfig .gitmodules \
    .husky .idea .mcp.json .profile .ripgreprc .vscode .zprofile .zshrc";

/// People export tokens in these. Hiding them also keeps a login shell from loading them.
const SHELL_FILES: &str = ".bash_history .bash_login .bash_profile .bashrc .config/fish .env .envrc \
    .local/share/fish .profile .zlogin .zprofile .zsh_history .zshenv .zshrc";

/// `nested` are the git folders inside the worktree.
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
    hide(app, task, &mut walls)?;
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
    walls.hosts.sort();
    walls.hosts.dedup();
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
    inside.extend(hooks_in_worktree(task)?);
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

/// A relative `core.hooksPath`: the owner's next commit in this folder runs what is there.
fn hooks_in_worktree(task: &Task) -> anyhow::Result<Option<String>> {
    let hooks = config::value(task.git_config()?, "core.hookspath").map(path_clean::clean);
    let hooks = hooks.map(|path| path.display().to_string());
    let is_outside =
        |path: &str| path == "." || path.starts_with(['/', '~']) || path.starts_with("..");
    let is_covered = |path: &str| STEERING.iter().any(|name| Path::new(path).starts_with(name));
    Ok(hooks.filter(|path| !is_outside(path) && !is_covered(path)))
}

fn hide(app: &App, task: &Task, walls: &mut Walls) -> anyhow::Result<()> {
    let home = &app.dirs.home;
    let mut hidden = secrets::paths(home);
    hidden.extend(SHELL_FILES.split_whitespace().map(|name| home.join(name)));
    hidden.extend(app.config.run.hide.iter().map(|path| from_home(path, home)));
    // The private git folder has a copy of these without the secret.
    let with_secret =
        task.git_config()?.iter().filter(|entry| entry.holds_secret() && !entry.is_system);
    let configs: Vec<PathBuf> =
        with_secret.filter_map(|e| Some(task.folder.join(e.file.as_ref()?))).collect();
    if configs.iter().any(|file| !file.starts_with(&task.clone_git_dir)) {
        walls.command_environment.push(("GIT_CONFIG_GLOBAL".into(), "/dev/null".into()));
    }
    walls.hidden =
        hidden.iter().chain(&configs).filter_map(|path| dunce::canonicalize(path).ok()).collect();
    walls.hidden.sort();
    walls.hidden.dedup_by(|inner, outer| inner.starts_with(outer));
    Ok(())
}

/// Settings for every git of the run, the harness's own too, which runs outside the sandbox.
fn steady_git(app: &App, task: &Task, walls: &mut Walls) -> anyhow::Result<()> {
    let entries = task.git_config()?;
    let own = match config::value(entries, "core.excludesfile") {
        Some(path) => from_home(Path::new(path), &app.dirs.home),
        None => app.dirs.config.with_file_name("git").join("ignore"),
    };
    let mut excludes = std::fs::read(own).unwrap_or_default();
    let covered = COVERED.split_whitespace().map(str::to_owned).chain(hooks_in_worktree(task)?);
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

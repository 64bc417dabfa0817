//! `agw-run open`: the owner takes over a task.

use std::process::ExitCode;

use anyhow::Result;

use crate::common::error::tell;
use crate::common::process::Process;
use crate::worker::app::App;
use crate::worker::cli::exit_code;
use crate::worker::drafts;
use crate::worker::git::config;
use crate::worker::publish::{PublishContext, Target};
use crate::worker::run::session::Memory;
use crate::worker::run::{RunKind, ledger};
use crate::worker::task::{Holder, Task, TaskLock, TaskName};

/// Exists in the session's environment only, so the clone's config stays as it is.
const REMOTE: &str = "agw-request";
/// The endings of the keys whose value Claude Code runs as a command.
const COMMAND_KEYS: [&str; 4] = ["\"command\"", "Helper\"", "Refresh\"", "Export\""];

pub fn run(app: &App, name: &TaskName) -> Result<ExitCode> {
    // The menu bar offers rows that have no task yet.
    if !Task::find(&app.dirs, name)?.is_some_and(|task| task.folder.is_dir()) {
        let setup = Process::new(std::env::current_exe()?).args(["setup", name.as_str()]);
        if !setup.foreground()?.success() {
            return Ok(ExitCode::FAILURE);
        }
    }
    let lock = TaskLock::take(&app.dirs, name, Holder::Owner)?;
    tell(&lock.notices);
    let task = Task::open(&app.dirs, name)?;
    let unwatched = drafts::Unwatched::begin(&task)?;
    task.make_note_folders()?;

    let last = Memory::load(&task)?.session;
    let harness = last.as_ref().map_or(app.config.run.harness, |last| last.harness);
    let session =
        last.map(|last| last.id).filter(|id| harness.session_file(&app.harness(), id).is_some());
    let is_exposed = task.is_own && project_could_run_agents_code(app, &task)?;
    if is_exposed {
        let why = "they could run what the agent wrote, with no sandbox";
        tell(&[format!("The project's own agent settings, hooks and MCP servers stay off: {why}")]);
    }
    let agent = harness.interactive(&task, session.as_deref(), task.is_own && !is_exposed)?;
    let status = agent.envs(config::as_variables(&git_settings(app, &task)?)).foreground()?;

    drop(unwatched);
    if let waiting @ 1.. = drafts::pending(&task)?.len() {
        tell(&[format!(
            "Drafts waiting for your confirmation: {waiting}. `agw-run inbox` shows them."
        )]);
    }
    Ok(exit_code(status.success()))
}

/// No run can change the project's agent settings, but a fix run can change a script that they
/// name.
fn project_could_run_agents_code(app: &App, task: &Task) -> Result<bool> {
    let files = [".claude/settings.json", ".claude/settings.local.json", ".mcp.json"];
    let files = files.iter().flat_map(|name| [task.folder.join(name), task.clone.join(name)]);
    let mut settings =
        files.filter(|file| file.is_file()).filter_map(|file| std::fs::read_to_string(file).ok());
    if !settings.any(|text| COMMAND_KEYS.iter().any(|ending| text.contains(ending))) {
        return Ok(false);
    }
    let runs = ledger::since(&app.dirs, task.created)?;
    Ok(runs.iter().any(|run| run.task == task.name && run.kind == RunKind::Fix))
}

fn git_settings(app: &App, task: &Task) -> Result<Vec<(String, String)>> {
    if !task.is_own {
        // A relative hooks path or filter would run what the request's author committed.
        let off = [("core.hooksPath", "/dev/null"), ("core.fsmonitor", "false")];
        let off = off.map(|(key, value)| (key.to_owned(), value.to_owned()));
        return Ok(config::inert(task.git_config()?).into_iter().chain(off).collect());
    }
    let target = Target::of(&PublishContext::new(&app.publish(), task, true)).and_then(|target| {
        anyhow::ensure!(
            target.branch != task.default_branch,
            "it would push to the default branch, {}",
            target.branch
        );
        Ok(target)
    });
    Ok(match target {
        Ok(Target { url, branch, .. }) => vec![
            (format!("branch.{}.pushRemote", task.branch), REMOTE.into()),
            (format!("remote.{REMOTE}.url"), url),
            (format!("remote.{REMOTE}.push"), format!("{}:refs/heads/{branch}", task.branch_ref())),
        ],
        Err(cause) => {
            tell(&[format!("A plain `git push` is not set up in this session: {cause:#}")]);
            Vec::new()
        }
    })
}

//! The owner's commands before and after the agent. They run outside the sandbox.

pub mod intent;
mod template;

use std::os::unix::fs::PermissionsExt;

use anyhow::Context;

use super::config::{Hooks, key_variables};
use super::link::Link;
use super::log::Transcript;
use crate::common::error::problem;
use crate::common::process::{Ended, Process, find_program};
use crate::common::{lines, store, text};
use crate::worker::App;
use crate::worker::drafts::Unwatched;
use crate::worker::git::config;
use crate::worker::run::{self, Event, Outcome, RunKind, RunRequest};
use crate::worker::task::{Task, TaskLock};
use template::Values;

const GIT: &str = include_str!("git.sh");
/// In a task's state once an agent may have changed its files.
const PREPARED: &str = "prepared";

/// Runs one task's hooks.
pub struct Runner<'a> {
    pub app: &'a App,
    pub task: &'a Task,
    pub lock: &'a TaskLock,
    pub hooks: &'a Hooks,
    /// Asked before each hook, and many times a second during it.
    pub stop: &'a dyn Fn() -> bool,
}

/// The hooks that apply to a task. Another person's request has none.
pub fn of(app: &App, task: &Task) -> anyhow::Result<Hooks> {
    if !task.is_own {
        return Ok(Hooks::default());
    }
    let source = Link::load(task)?.and_then(|link| link.config(app).cloned());
    let name = task.repo()?.name();
    Ok(source.map(|source| source.hooks).unwrap_or_default().or(app.config.hooks.for_repo(&name)))
}

/// For a run that is not part of a ticket's pipeline: prepares the folder for its first fix.
pub fn before_run(
    app: &App,
    task: &Task,
    lock: &TaskLock,
    request: &RunRequest,
    stop: &dyn Fn() -> bool,
    on_event: &mut dyn FnMut(&Event),
) -> anyhow::Result<()> {
    if request.kind != RunKind::Fix || request.is_in_pipeline || !task.is_own {
        return Ok(());
    }
    let mut tell = |line: &str| on_event(&Event::Notice(line.to_owned()));
    let stop = || stop() || lock.is_asked_to_stop();
    let runner = Runner { app, task, lock, hooks: &of(app, task)?, stop: &stop };
    runner.prepare(false, &mut Transcript::new(&mut tell))?;
    match checked_out(task)? == task.branch {
        true => Ok(()),
        false => Err(off_branch(task)),
    }
}

/// For such a run too: leaves the post-hooks as a draft, since they would run the agent's code.
pub fn after_run(
    app: &App,
    task: &Task,
    request: &RunRequest,
    outcome: &mut Outcome,
) -> anyhow::Result<()> {
    if !request.is_in_pipeline && outcome.is_finished() && !outcome.commits.is_empty() {
        outcome.drafts.extend(super::handover::draft_post_hooks(task, &of(app, task)?)?);
    }
    Ok(())
}

/// Empty if no branch is.
pub fn checked_out(task: &Task) -> anyhow::Result<String> {
    Ok(task.git()?.args(["branch", "--show-current"]).answer()?.unwrap_or_default())
}

pub fn off_branch(task: &Task) -> anyhow::Error {
    let hint = format!("take that step out, and `git switch {}` in the task's folder", task.branch);
    problem(format!("a pre-hook left the branch {}", task.branch), hint)
}

impl Runner<'_> {
    /// Copies the included files and runs the pre-hooks. Once an agent has worked in the folder
    /// they could run its code, so they come `again` only by a standing permission.
    pub fn prepare(&self, again: bool, transcript: &mut Transcript) -> anyhow::Result<()> {
        let marker = self.task.state.join(PREPARED);
        for name in self.task.copy_included()? {
            transcript.say(&format!("Copied {} from the clone", name.display()));
        }
        if again || !marker.exists() {
            for hook in self.hooks.pre() {
                self.run("pre-hook", hook, true, transcript)?;
            }
        }
        store::write_atomic(&marker, b"")
    }

    /// `may_publish` is asked before each hook, and may take its time.
    pub fn post(
        &self,
        may_publish: &dyn Fn() -> anyhow::Result<()>,
        transcript: &mut Transcript,
    ) -> anyhow::Result<()> {
        let mut hooks = self.hooks.post().iter().peekable();
        while let Some(hook) = hooks.next() {
            may_publish()?;
            // A hook that follows a switch of branches would act on the wrong one.
            let only_switches_back = hooks.peek().is_none() && hook.split_whitespace().count() == 3;
            self.run("post-hook", hook, only_switches_back, transcript)?;
        }
        Ok(())
    }

    fn run(
        &self,
        kind: &str,
        hook: &str,
        stays_on_branch: bool,
        transcript: &mut Transcript,
    ) -> anyhow::Result<()> {
        let (shown, limit) = (text::one_line(hook, 200), self.hooks.time_limit());
        anyhow::ensure!(!(self.stop)(), "stopped before the {kind} `{shown}`");
        transcript.say(&format!("Running the {kind} {shown}"));
        let shell =
            self.shell(hook)?.env("AGW_STAYS_ON_BRANCH", if stays_on_branch { "1" } else { "" });
        let shell = shell.limit(limit).tethered(Some(self.lock.file()));
        self.task.learn_secrets()?;
        let _unwatched = Unwatched::begin(self.task)?;
        let ended = shell.stream(lines::PIECE, |_, line| transcript.output(line), self.stop);
        transcript.end_output();
        let (cause, hint) = match ended? {
            Ended::Exited(status) if status.success() => return Ok(()),
            Ended::Exited(status) => (format!("failed ({status})"), "its output is above"),
            Ended::TimedOut => {
                (format!("did not end within {limit:?}"), "the hooks' timeout allows more")
            }
            Ended::Stopped => ("was stopped".into(), "run it again when you are ready"),
        };
        Err(problem(format!("the {kind} `{shown}` {cause}"), hint))
    }

    fn shell(&self, hook: &str) -> anyhow::Result<Process> {
        let task = self.task;
        let values = match Link::load(task)? {
            Some(link) => (link.identifier, link.title),
            None => (task.name.to_string(), task.name.rest().to_owned()),
        };
        let values = Values {
            id: values.0,
            raw_title: values.1,
            branch: task.branch.clone(),
            worktree: task.folder.display().to_string(),
        };
        let path = run::environment::path(self.app);
        let git = find_program("git", Some(path.clone())).context("cannot find git on PATH")?;
        let programs = task.state.join("bin");
        if store::read(&programs.join("git"))?.as_deref() != Some(GIT.as_bytes()) {
            store::write_atomic(&programs.join("git"), GIT.as_bytes())?;
        }
        std::fs::set_permissions(programs.join("git"), PermissionsExt::from_mode(0o700))?;
        let path =
            std::env::join_paths([programs].into_iter().chain(std::env::split_paths(&path)))?;
        let shell = (Process::new("/bin/sh").arg("-c").arg(template::script(hook)))
            .dir(&task.folder)
            .envs(values.environment(hook))
            .envs([("PATH", path), ("AGW_GIT", git.into())])
            .envs([("AGW_BASE", &task.base), ("AGW_TARGET", &task.target)]);
        // A relative path to git's hooks leads into the worktree.
        let git_hooks = config::value(task.git_config()?, "core.hookspath");
        let no_git_hooks = (git_hooks.filter(|path| !path.starts_with(['/', '~'])))
            .map(|_| config::as_variables(&[("core.hooksPath".into(), "/dev/null".into())]));
        let shell = shell.envs(no_git_hooks.unwrap_or_default());
        // A hook may run the agent's code, so it gets a Linear key only by naming it.
        let keys = key_variables(self.app).filter(|name| !hook.contains(name));
        Ok(keys.fold(shell, Process::env_remove))
    }
}

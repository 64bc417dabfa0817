//! The owner's commands before and after the agent. They run outside the sandbox.

mod config;
mod output;
mod template;

use std::collections::BTreeMap;
use std::ffi::OsString;

use anyhow::Result;
use template::Values;

pub use config::{Hooks, HooksConfig};
pub use output::Output;

use super::git;
use super::sandbox::{self, environment};
use super::task::{Task, TaskLock, TicketLink};
use super::tracker::Keys;
use crate::common::process::Ended;
use crate::common::{Process, lines, problem, store, text};

/// This file is in a task's state once an agent may have changed the task's files.
const PREPARED: &str = "prepared";

pub struct Runner<'a> {
    pub settings: &'a Settings,
    pub task: &'a Task,
    pub lock: &'a TaskLock,
    pub hooks: &'a Hooks,
    /// Asked before each hook, and many times a second during it.
    pub stop: &'a dyn Fn() -> bool,
}

#[derive(Clone, Debug)]
pub struct Settings {
    pub sandbox: sandbox::Settings,
    pub config: HooksConfig,
    /// Those of each ticket source, by the source's name.
    pub of_sources: BTreeMap<String, Hooks>,
    pub keys: Keys,
    pub adapter: &'static dyn Adapter,
}

/// Makes hooks that were written for a plain checkout work in a task's worktree.
pub trait Adapter: std::fmt::Debug + Sync {
    /// Changes the shell that a hook is about to run in.
    fn adapt(&self, shell: Process, invocation: &Invocation) -> Result<Process>;

    /// Whether one of the post-hooks makes a commit.
    fn commits(&self, hooks: &Hooks) -> bool;

    /// The branches that the hooks open a request against or start from, the likeliest first.
    fn targets(&self, hooks: &Hooks) -> Vec<String>;
}

pub struct Invocation<'a> {
    pub task: &'a Task,
    pub hook: &'a str,
    pub position: HookPosition,
    pub path: OsString,
}

#[derive(Clone, Copy, PartialEq, strum::Display)]
pub enum HookPosition {
    #[strum(to_string = "pre-hook")]
    Pre,
    #[strum(to_string = "post-hook")]
    Post { is_last: bool },
}

impl Settings {
    /// The hooks that apply to a task. Another person's request has none.
    pub fn of(&self, task: &Task) -> Result<Hooks> {
        if !task.is_own {
            return Ok(Hooks::default());
        }
        let of_source = TicketLink::load(task)?.and_then(|link| self.of_sources.get(&link.source));
        Ok(of_source.cloned().unwrap_or_default().or(self.config.for_repo(&task.repo()?.name())))
    }
}

/// The branch, or nothing if HEAD is detached.
pub fn checked_out(task: &Task) -> Result<String> {
    Ok(git::checked_out_branch(task.git()?)?.unwrap_or_default())
}

pub fn off_branch(task: &Task) -> anyhow::Error {
    let hint = format!("take that step out, and `git switch {}` in the task's folder", task.branch);
    problem(format!("a pre-hook left the branch {}", task.branch), hint)
}

impl Runner<'_> {
    /// Copies the included files and runs the pre-hooks. Once an agent has worked in the folder
    /// they could run its code, so they run only once, unless the caller says `again`.
    pub fn prepare(&self, again: bool, output: &mut Output) -> Result<()> {
        let marker = self.task.state.join(PREPARED);
        for name in self.task.copy_included()? {
            output.say(&format!("Copied {} from the clone", name.display()));
        }
        if again || !marker.exists() {
            for hook in self.hooks.pre() {
                self.run(hook, HookPosition::Pre, output)?;
            }
        }
        store::write_atomic(&marker, b"")
    }

    /// `may_publish` is asked before each hook, and may take its time.
    pub fn post(&self, may_publish: &dyn Fn() -> Result<()>, output: &mut Output) -> Result<()> {
        let mut hooks = self.hooks.post().iter().peekable();
        while let Some(hook) = hooks.next() {
            may_publish()?;
            self.run(hook, HookPosition::Post { is_last: hooks.peek().is_none() }, output)?;
        }
        Ok(())
    }

    fn run(&self, hook: &str, position: HookPosition, output: &mut Output) -> Result<()> {
        let (shown, limit) = (text::one_line(hook, 200), self.hooks.time_limit());
        anyhow::ensure!(!(self.stop)(), "stopped before the {position} `{shown}`");
        output.say(&format!("Running the {position} {shown}"));
        let shell = self.shell(hook, position)?.limit(limit).with_watchdog(Some(self.lock.file()));
        self.task.learn_secrets()?;

        let ended = shell.stream(lines::PIECE, |_, line| output.output(line), self.stop);
        output.end_output();
        let (cause, hint) = match ended? {
            Ended::Exited(status) if status.success() => return Ok(()),
            Ended::Exited(status) => (format!("failed ({status})"), "its output is above"),
            Ended::TimedOut => (
                format!("did not end within {limit:?}"),
                "raise the hooks' timeout to allow more time",
            ),
            Ended::Stopped => ("was stopped".into(), "run it again when you are ready"),
        };
        Err(problem(format!("the {position} `{shown}` {cause}"), hint))
    }

    fn shell(&self, hook: &str, position: HookPosition) -> Result<Process> {
        let task = self.task;
        let (id, raw_title) = match TicketLink::load(task)? {
            Some(link) => (link.identifier, link.title),
            None => (task.name.to_string(), task.name.rest().to_owned()),
        };
        let worktree = task.folder.display().to_string();
        let values = Values { id, raw_title, branch: task.branch.clone(), worktree };
        let path = environment::path(&self.settings.sandbox);
        let shell = Process::new("/bin/sh").arg("-c").arg(template::script(hook)).dir(&task.folder);
        let shell = shell.envs(values.environment(hook)).env("PATH", &path);
        let invocation = Invocation { task, hook, position, path };
        let mut shell = self.settings.adapter.adapt(shell, &invocation)?;
        // A relative path to git's hooks leads into the worktree.
        let git_hooks = git::config::value(task.git_config()?, "core.hookspath");
        if git_hooks.is_some_and(|path| !path.starts_with(['/', '~'])) {
            let off = [("core.hooksPath".into(), "/dev/null".into())];
            shell = shell.envs(git::config::as_variables(&off));
        }
        // A hook may run the agent's code, so it gets a tracker's key only by naming it.
        let keys = self.settings.keys.variables().filter(|name| !hook.contains(name));
        Ok(keys.fold(shell, Process::env_remove))
    }
}

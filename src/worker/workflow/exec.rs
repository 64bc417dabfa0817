//! Runs a command of the owner's in a task's sandbox. What it commits comes back as from a run.

use anyhow::Result;

use super::{Settings, work};
use crate::common::error::problem;
use crate::common::signals::Signals;
use crate::common::store;
use crate::worker::drafts::{self, Unwatched};
use crate::worker::run::active;
use crate::worker::sandbox::{self, HarnessAccess, Needs, RunFolder, RunSandbox};
use crate::worker::task::{Holder, Task, TaskLock, private_git};

/// As a shell reports Ctrl-C.
const INTERRUPTED: u8 = 130;

/// Returns the command's exit code.
pub fn exec(
    settings: &Settings,
    task: &Task,
    command: &[String],
    sets_up: bool,
    tell: &mut dyn FnMut(&str),
) -> Result<u8> {
    let lock = TaskLock::take(&settings.dirs, &task.name, Holder::Owner)?;
    lock.notices.iter().for_each(|notice| tell(notice));
    if !task.folder.is_dir() {
        let hint = format!("`agw-run setup {}` brings it back", task.name);
        return Err(problem(format!("the folder of {} is gone", task.name), hint));
    }
    work::check_state(task)?;
    task.make_note_folders()?;
    task.learn_secrets()?;
    // The command may run the agent's code, so a draft that changes meanwhile may not be the owner's.
    let (_unwatched, signals, folder) =
        (Unwatched::begin(task)?, Signals::install()?, RunFolder::choose()?);
    let stop = || signals.count() > 0;
    active::recover(&settings.run, &task.name)?;
    active::begin_exec(&settings.run, &task.name, &folder)?;
    let mut run = || -> Result<u8> {
        let read_only = [private_git::attach(task, &lock)?, drafts::owners_files(task)?].concat();
        let (settings, harness) = (&settings.run.harness.sandbox, &HarnessAccess::default());
        let needs = Needs { edits: true, folder: &folder, read_only, harness, forge_access: None };
        let mut policy = sandbox::build(settings, task, &needs)?;
        policy.environment.extend(std::env::var_os("TERM").map(|it| ("TERM".into(), it)));
        policy.has_terminal = true;

        let sandbox = RunSandbox::start(settings, policy, Some(lock.file()))?;
        sandbox.start_services(&task.folder, &stop)?;
        if sets_up && let Err(error) = sandbox.set_up(&task.folder, &stop, tell) {
            tell(&format!("{error:#}"));
        }
        if stop() {
            return Ok(INTERRUPTED);
        }
        let here = std::env::current_dir().map(|it| store::real_path(&it));
        let here =
            here.ok().filter(|it| it.starts_with(&task.folder)).unwrap_or(task.folder.clone());
        let script = format!("exec -- {}", shlex::try_join(command.iter().map(String::as_str))?);
        let status = sandbox.script(&script, &here).pass_on_sigterm()?;
        Ok(status.code().map_or(INTERRUPTED, |code| code as u8))
    };
    let ran = run();
    folder.remove();
    private_git::import_commits(task, &lock)?.notices.iter().for_each(|notice| tell(notice));
    active::finish(&settings.run, &task.name).and(ran)
}

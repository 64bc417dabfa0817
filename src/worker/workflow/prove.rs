//! Runs the drafts' proof scripts and the project's tests, each in a sandbox on a fresh checkout,
//! and records what happened. No agent takes part.

use crate::worker::run::active;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::driver::{OnEvent, Stop};
use super::transcript::Transcript;
use super::{Driver, Settings, permission};
use crate::common::error::describe_inline;
use crate::common::process::Ended;
use crate::common::text;
use crate::worker::drafts::proof::{Execution, ExecutionEnd, ProofRun, TestRun};
use crate::worker::drafts::{self, Change, Draft, Store};
use crate::worker::harness::Event;
use crate::worker::sandbox::{self, HarnessAccess, Needs, RunFolder, RunSandbox, warm};
use crate::worker::task::{Task, TaskCopy, TaskLock};

/// In bytes, of one line of output.
const LONGEST_LINE: usize = 4096;

pub struct Prover<'a> {
    pub settings: &'a Settings,
    pub task: &'a Task,
    pub lock: &'a TaskLock,
    /// The caller removes it.
    pub folder: &'a RunFolder,
    /// For all proofs together, and for the tests.
    pub timeout: Option<Duration>,
    pub stop: Stop<'a>,
}

impl Prover<'_> {
    /// Runs the scripts that have no result, or with `again` all of them. Returns how many there were.
    pub fn proofs(&self, again: bool, tell: OnEvent) -> Result<usize> {
        let Self { settings, task, lock, .. } = *self;
        let mut due = drafts::pending(task)?;
        due.retain(|draft| {
            draft.proof.as_ref().is_some_and(|it| it.is_due() || (again && it.script.is_ok()))
        });
        if due.is_empty() {
            return Ok(0);
        }
        due.sort_by_key(Draft::rank);
        let (range, refusal, began) =
            (Change::of(task)?.range, permission::refusal(settings, task)?, Instant::now());
        let limit = settings.workspace.repo_config(&task.repo()?.name()).proof_timeout;
        let limit = limit.min(self.timeout.unwrap_or(limit));
        let head = TaskCopy::new(task, lock, "head", &range.head)?;
        let base = TaskCopy::new(task, lock, "base", &range.merge_base)?;
        for draft in &due {
            let (Some(Ok(script)), Ok(content)) =
                (draft.proof.clone().map(|it| it.script), &draft.content)
            else {
                continue;
            };
            let path = content.proof.as_deref().unwrap_or_default();
            let command = format!("chmod +x {0} && {0}", shlex::try_quote(path)?);
            let run_in = |copy| self.execute(copy, Some((path, &script)), &command, limit);
            let at_head = match &refusal {
                Some(why) => Execution::skipped(why),
                None if self.timeout.is_some_and(|all| began.elapsed() > all) => {
                    Execution::skipped("the other proofs used up the run's time")
                }
                None => {
                    tell(&Event::Notice(format!("Running the proof of draft {}", draft.number)));
                    run_in(&head)
                }
            };
            let at_base = at_head.is_conclusive().then(|| run_in(&base));
            if (self.stop)() {
                break;
            }
            // A forge that does not answer is no reason to lose a result.
            if let (Some(why), Some(false)) = (&refusal, draft.proof.as_ref().map(|it| it.is_due()))
            {
                tell(&Event::Notice(format!(
                    "Draft {} keeps its last result: {why}",
                    draft.number
                )));
                continue;
            }
            let run = ProofRun {
                script,
                head: range.head.clone(),
                base: range.merge_base.clone(),
                at_head,
                at_base,
            };
            let (result, why) = run.conclusion();
            Store::sync(task)?
                .record(drafts::Event::Proved { draft: draft.id, run: run.into() })?;
            tell(&Event::Notice(format!("Draft {} is {}: {why}", draft.number, result.in_words())));
        }
        Ok(due.len())
    }

    /// Runs `[repo.NAME] test` on the task's last commit, if that is its own. Unless `again`, a pass
    /// on the same files stands. Returns whether it ran.
    fn tests(&self, again: bool, tell: OnEvent) -> Result<bool> {
        let Self { settings, task, lock, .. } = *self;
        let Some(command) = settings.workspace.repo_config(&task.repo()?.name()).test else {
            return Ok(false);
        };
        let commit = task.tip()?;
        let tree = task.repo()?.tree(&commit)?;
        let last = drafts::Drafts::read(task)?.test_run().cloned();
        let is_known = last.is_some_and(|last| {
            (&last.tree, &last.command) == (&tree, &command) && last.has_passed()
        });
        if commit == task.start || (is_known && !again) {
            return Ok(false);
        }
        tell(&Event::Notice(format!("Running `{command}` on {}", commit.short())));
        let copy = TaskCopy::new(task, lock, "test", &commit)?;
        let execution =
            self.execute(&copy, None, &command, self.timeout.unwrap_or(Duration::from_hours(24)));
        if (self.stop)() {
            return Ok(false);
        }
        let run = TestRun { command, commit, tree, execution };
        tell(&if run.has_passed() {
            Event::Notice(run.summary())
        } else {
            Event::Warning(run.summary())
        });
        Store::sync(task)?.record(drafts::Event::Tested { run }).map(|()| true)
    }

    /// `file` is a path and its text, to be put in the checkout first.
    fn execute(
        &self,
        copy: &TaskCopy,
        file: Option<(&str, &str)>,
        command: &str,
        limit: Duration,
    ) -> Execution {
        let (task, settings, stop) = (&copy.task, &self.settings.run.harness.sandbox, self.stop);
        let mut transcript = Transcript::default();
        let mut run = || -> Result<ExecutionEnd> {
            copy.reset()?;
            drop(warm::restore(settings, task, stop));
            let harness = &HarnessAccess::default();
            let needs = Needs {
                edits: true,
                folder: self.folder,
                read_only: Vec::new(),
                harness,
                forge_access: None,
            };
            let sandbox = RunSandbox::start(
                settings,
                sandbox::build(settings, task, &needs)?,
                Some(self.lock.file()),
            )?;
            sandbox.start_services(&task.folder, stop)?;
            sandbox.set_up(&task.folder, stop, &mut |_| {})?;
            file.map_or(Ok(()), |(path, text)| task.files().write(path, text.as_bytes()))?;
            let is_flooded = std::cell::Cell::new(false);
            let script =
                sandbox.script(&format!("exec 2>&1\n{command}"), &task.folder).limit(limit);
            let on_line = |_, line: &str| is_flooded.set(!transcript.add(line));
            Ok(match script.stream(LONGEST_LINE, on_line, || stop() || is_flooded.get())? {
                Ended::Exited(status)
                    if let Some(code) = status.code().filter(|_| !sandbox.is_gone()) =>
                {
                    ExecutionEnd::Exited(code)
                }
                Ended::Exited(_) => ExecutionEnd::Failed("the sandbox ended".into()),
                Ended::TimedOut => {
                    ExecutionEnd::Failed(format!("it did not end within {}", text::duration(limit)))
                }
                Ended::Stopped => {
                    ExecutionEnd::Failed("it was stopped because it printed too much".into())
                }
            })
        };
        let end = run().unwrap_or_else(|cause| {
            ExecutionEnd::Failed(text::one_line(&describe_inline(&cause), 600))
        });
        Execution {
            end,
            output: transcript.text().replace(&format!("{}/", task.folder.display()), ""),
        }
    }
}

impl Driver<'_> {
    /// Runs every open draft's proof and the project's tests again. Returns whether there was any.
    pub fn prove(&self, stop: Stop, tell: OnEvent) -> Result<bool> {
        self.task.learn_secrets()?;
        active::recover(&self.settings.run, &self.task.name)?;
        self.with_prover(Some(self.settings.run.config.timeout), stop, |prover| {
            let any = (prover.proofs(true, tell)? > 0) | prover.tests(true, tell)?;
            anyhow::ensure!(!(prover.stop)(), "stopped; the results so far are kept");
            Ok(any)
        })
    }

    /// Runs the project's tests on the task's last commit, for its push draft to show. They only inform,
    /// so nothing that goes wrong here fails the run.
    pub fn test(&self, timeout: Option<Duration>, stop: Stop, tell: OnEvent) {
        if let Err(cause) = self.with_prover(timeout, stop, |prover| prover.tests(false, tell)) {
            tell(&Event::Warning(format!("The tests did not run: {}", describe_inline(&cause))));
        }
    }

    /// Outside a run. The sandbox's folder is removed even after a kill.
    fn with_prover<T>(
        &self,
        timeout: Option<Duration>,
        stop: Stop,
        run: impl FnOnce(Prover) -> Result<T>,
    ) -> Result<T> {
        let (Self { settings, task, lock, .. }, folder) = (self, &RunFolder::choose()?);
        active::begin_exec(&settings.run, &task.name, folder)?;
        let ran = run(Prover {
            settings,
            task,
            lock,
            folder,
            timeout,
            stop: &|| stop() || lock.is_asked_to_stop(),
        });
        folder.remove();
        active::finish(&settings.run, &task.name).and(ran)
    }
}

//! One claimed ticket from start to end: its task, each attempt at it, and the report.

use std::cell::Cell;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Context, Result};
use jiff::Timestamp;
use rustix::fs::Access;
use tracing::{info, warn};

use super::claim::{Claim, Conclusion, Loss, WorkResult};
use super::handover::{self, Handover};
use super::report::{self, Failure, Stage};
use super::{TicketsConfig, not_started};
use crate::common::{error, mask, text};
use crate::worker::drafts::Kind;
use crate::worker::feeds::Settings;
use crate::worker::git::{CommitId, FetchLimit, MissingRef, Repo, UnknownIdentity, failure};
use crate::worker::harness::{Ending, Event};
use crate::worker::hooks::{self, Hooks, Output};
use crate::worker::publish::PublishContext;
use crate::worker::queue::StopFlag;
use crate::worker::queue::clock::Moment;
use crate::worker::run::{ContextFile, Outcome, Outsiders, RunKind, RunRequest};
use crate::worker::task::{
    Start, Task, TaskKind, TaskName, TaskSpec, TicketLink, Unfiltered, rename_unused_branch,
};
use crate::worker::workflow::{self, Driver};

/// A failure to set up one ticket's task, which says nothing about the other tickets.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct TaskFault(pub anyhow::Error);

pub fn task_name(repo: &Repo, identifier: &str) -> Result<TaskName> {
    TaskName::new(TaskKind::WorkItem, &repo.name(), identifier)
}

pub struct Attempts<'a> {
    settings: &'a Settings,
    config: &'a TicketsConfig,
    /// Set when the worker is to end at once.
    stop: &'a StopFlag,
    driver: Driver<'a>,
    hooks: Hooks,
    /// The branch's tip when the ticket was claimed. None if an earlier worker had begun on it.
    began_at: Option<CommitId>,
}

impl<'a> Attempts<'a> {
    pub fn set_up(
        settings: &'a Settings,
        config: &'a TicketsConfig,
        (repo, remote): (&Repo, Option<&str>),
        claim: &Claim,
        stop: &'a StopFlag,
    ) -> Result<Self> {
        for name in config.statuses.names() {
            claim.ticket.team.status(config.tracker, name)?;
        }
        let (has_work, request) = (claim.record.result.is_none(), first_request(settings, config));
        if has_work {
            Driver::check_machine(settings, &request)?;
        }
        let spec = TaskSpec {
            // Another worker may have pushed it before it died.
            start: Start::RemoteBranch,
            branch: Some(format!("agent/task-{}", claim.record.identifier)),
            target: target(settings, config, repo)?,
            remote: remote.map(str::to_owned),
            fetch_limit: FetchLimit::until(stop),
            ..TaskSpec::new(task_name(repo, &claim.record.identifier)?, &repo.root)
        };
        let set_up = || {
            let lock = Driver::lock(settings, &spec)?;
            // A triage of the issue may have made the task.
            rename_unused_branch(&settings.workspace, &spec)?;
            let driver = Driver::set_up(settings, &spec, lock)?;
            let task = &driver.task;
            driver.lock.notices.iter().chain(&driver.notices).for_each(|notice| info!("{notice}"));
            if claim.is_trusted || TicketLink::load(task)?.is_none() {
                TicketLink::new(config.tracker, config.source(), &claim.ticket).save(task)?;
            }
            let hooks = settings.publish.hooks.of(task)?;
            if has_work {
                workflow::work::check(task, &request)?;
                handover::retire_earlier_report(task)?;
            }
            let began_at = (!claim.is_resumed).then(|| task.tip()).transpose()?;
            Ok(Self { settings, config, stop, driver, hooks, began_at })
        };
        set_up().map_err(|error: anyhow::Error| {
            use failure::Failure::{DiskFull, Remote};
            let is_shared = matches!(failure::Failure::of(&error), Some(Remote | DiskFull))
                || error::find::<MissingRef>(&error).is_some()
                || error::find::<UnknownIdentity>(&error).is_some()
                || repo.choose_remote(None).is_err()
                || rustix::fs::access(settings.workspace.worktrees(), Access::WRITE_OK).is_err();
            if is_shared { error } else { TaskFault(error).into() }
        })
    }

    /// An error means that the tracker, the remote or the state cannot be read. The next poll then
    /// resumes the ticket.
    pub fn run(mut self, claim: Claim) -> Result<Ending> {
        let mut claim = claim.begin()?;
        let verb = if claim.is_resumed { "Resuming" } else { "Claimed" };
        info!("{verb}: {} ({})", claim.record.title, self.driver.task.folder.display());
        let mut tell = |line: &str| info!("{line}");
        let (output, mut last_failure) = (&mut Output::new(&mut tell), None);
        while claim.record.result.is_none() {
            let began = Moment::now();
            match self.attempt(&claim, last_failure.take(), output) {
                Ok(result) => claim.record.result = Some(result),
                Err(error) => match error.downcast::<Ending>() {
                    Ok(Ending::Stopped) => return self.give_up_claim(claim),
                    Ok(ending) => return claim.give_back().map(|()| ending),
                    Err(error) => {
                        let failure = last_failure.insert(error.downcast()?);
                        self.count_failure(&mut claim, failure, began);
                    }
                },
            }
            claim.save()?;
        }
        self.report(claim, last_failure)
    }

    fn count_failure(&self, claim: &mut Claim, failure: &Failure, began: Moment) {
        if began.has_slept_since(Timestamp::now()) {
            return warn!("The machine slept, so that attempt does not count");
        }
        claim.record.failures += 1;
        let (count, most) = (claim.record.failures, self.config.retries + 1);
        warn!("Attempt {count} of {most} {failure}");
        let result = report::failed(self.driver.task.name.as_str(), failure, count);
        claim.record.result = (count >= most).then_some(result);
    }

    /// The error is a [`Failure`] if a stage failed, and an [`Ending`] if the attempt was cut short
    /// for a reason outside the ticket, which uses up no retry.
    fn attempt(
        &mut self,
        claim: &Claim,
        last_failure: Option<Failure>,
        output: &mut Output,
    ) -> Result<WorkResult> {
        let (settings, config, is_auto) = (self.settings, self.config, self.config.is_auto());
        let (lock, signal, is_publishing) = (&self.driver.lock, self.stop, Cell::new(false));
        // A post-hook that merges the branch completes the ticket by itself.
        let counts = |loss: &Loss| !(is_publishing.get() && matches!(loss, Loss::Completed(_)));
        let stop = || {
            signal.load(Ordering::Relaxed)
                || lock.is_asked_to_stop()
                || claim.loss().as_ref().is_some_and(counts)
        };
        let fail = |stage: Stage, error: anyhow::Error, output: &mut Output| -> anyhow::Error {
            if stop() {
                return Ending::Stopped.into();
            }
            let cause = mask::mask(&format!("{error:#}"));
            Failure { stage, cause, output: output.take_tail() }.into()
        };

        let prepared = all_branches(&self.driver.task).and_then(|before| {
            self.driver.with_hooks(&stop, |hooks| hooks.prepare(is_auto, output))?;
            Ok(before)
        });
        let prepared = prepared.and_then(|before| follow_branch(&mut self.driver.task, &before));
        prepared.map_err(|error| fail(Stage::PreHook, error, output))?;
        output.take_tail();

        let (task, request) = (&self.driver.task, self.request(last_failure)?);
        let (timeout, hooks_commit) = (request.timeout, request.leave_uncommitted);
        let mut tell = |event: &Event| match event {
            Event::Notice(_) | Event::Warning(_) => output.say(&event.to_string()),
            _ => output.output(&event.to_string()),
        };
        let outcome = self.driver.run(request, &stop, &mut tell);
        let outcome = outcome.map_err(|error| fail(Stage::Executor, error, output))?;
        if let Some(cause) = self.cause_of_failure(outcome, timeout.unwrap_or_default())? {
            return Err(fail(Stage::Executor, anyhow::anyhow!(cause), output));
        }
        let left_out = self.commit_and_check(claim, hooks_commit);
        let left_out = left_out.map_err(|error| fail(Stage::Executor, error, output))?;
        let agent_output = output.take_tail();
        if !hooks_commit {
            self.driver.test(timeout, &stop, &mut |event| output.say(&event.to_string()));
            output.take_tail();
        }

        // Work that is done is not paid for again because the tracker is down.
        if claim.confirm().or_else(|_| claim.ensure_held().map(|()| None))?.is_some() {
            return Err(Ending::Stopped.into());
        }
        is_publishing.set(true);
        if is_auto {
            let ran = self.driver.with_hooks(&stop, |it| it.post(&|| claim.ensure_held(), output));
            ran.map_err(|error| fail(Stage::PostHook, error, output))?;
        }
        if !config.hooks_publish {
            let handed_over = Handover { settings, config, task, claim }.code(&self.hooks, output);
            handed_over.map_err(|error| fail(Stage::Publish, error, output))?;
        }
        if !left_out.is_empty() {
            let cause = format!("the rest is committed, but {}", Unfiltered::explain(&left_out));
            return Err(fail(Stage::Publish, anyhow::anyhow!(cause), output));
        }
        Ok(report::done(&task.branch, &agent_output, &output.take_tail()))
    }

    fn request(&self, last_failure: Option<Failure>) -> Result<RunRequest> {
        let describe = |Failure { stage, cause, output }| {
            let text =
                format!("The last attempt failed in the stage {stage}: {cause}\n\n{output}\n");
            ContextFile::new("last-attempt.md", text)
        };
        let adapter = self.settings.publish.hooks.adapter;
        Ok(RunRequest {
            is_retry: last_failure.is_some(),
            context: last_failure.map(describe).into_iter().collect(),
            budget_left_today: Some(self.settings.queue.budget_left_today()?),
            leave_uncommitted: self.config.is_auto() && adapter.commits(&self.hooks),
            ..first_request(self.settings, self.config)
        })
    }

    /// None if the agent has finished. An ending that is not the ticket's fault is the error.
    fn cause_of_failure(&self, outcome: Outcome, timeout: Duration) -> Result<Option<String>> {
        let task = &self.driver.task;
        let is_own_fault = not_started::note(&self.settings.dirs, task, &outcome.ending)?;
        Ok(match outcome.ending {
            Ending::Done => outcome.unfinished,
            Ending::TimedOut => Some(format!("timed out after {timeout:?}")),
            Ending::Failed { cause } => Some(cause),
            ending if is_own_fault || ending.is_failure() => Some(ending.to_string()),
            ending => return Err(ending.into()),
        })
    }

    /// Commits what the agent has not, unless a hook will. Returns the changes that could not be.
    fn commit_and_check(&self, claim: &Claim, hooks_commit: bool) -> Result<Vec<Unfiltered>> {
        let (task, mut left_out) = (&self.driver.task, Vec::new());
        if !hooks_commit {
            let subject =
                self.config.tracker.headline(&claim.record.identifier, &claim.record.title);
            left_out = workflow::commit_for_agent(task, &text::one_line(&subject, 200))
                .context("cannot commit the agent's changes")?;
            if !self.has_new_work()? {
                anyhow::ensure!(left_out.is_empty(), Unfiltered::explain(&left_out));
                anyhow::ensure!(self.config.hooks_publish, "the agent changed nothing");
            }
        }
        // Post-hooks that run without a confirmation may push, bypassing the checks of agw's own
        // push.
        if self.config.is_auto()
            && !self.hooks.post().is_empty()
            && let Some(objection) = task.objection_to_hooks()?
        {
            anyhow::bail!(objection);
        }
        Ok(left_out)
    }

    /// Work that was handed over before the ticket was made ready again does not count.
    fn has_new_work(&self) -> Result<bool> {
        let (task, publish) = (&self.driver.task, &self.settings.publish);
        let tip = task.tip()?;
        let lacks_request = handover::has_pending(task, Kind::OpenMr)?;
        let is_pushed = || PublishContext::new(publish, task, false).is_pushed().unwrap_or(false);
        let is_old = self.began_at.as_ref() == Some(&tip) && !lacks_request && is_pushed();
        Ok(!is_old && !task.repo()?.is_ancestor(&tip, &task.base)?)
    }

    fn report(&self, claim: Claim, failure: Option<Failure>) -> Result<Ending> {
        let (settings, config, task) = (self.settings, self.config, &self.driver.task);
        let result = claim.record.result.clone().context("the ticket has no result")?;
        let moves = match claim.confirm()? {
            None => true,
            Some(Loss::Completed(_)) => false,
            Some(_) => return self.give_up_claim(claim),
        };
        Handover { settings, config, task, claim: &claim }.report(&result, moves)?;
        claim.release()?;
        if result.conclusion == Conclusion::Done {
            return Ok(Ending::Done);
        }
        let stage = failure.map(|failure| format!(" in {}", failure.stage)).unwrap_or_default();
        let cause = format!("failed{stage}; the work is kept in {}", task.folder.display());
        Ok(Ending::GaveUp { cause })
    }

    /// Ends the claim without a report. The work stays in the task's folder.
    fn give_up_claim(&self, claim: Claim) -> Result<Ending> {
        match claim.loss() {
            // Whoever holds the lease next finishes the ticket, and that may be this worker.
            Some(Loss::Lease) => return Ok(Ending::Postponed { cause: Loss::Lease.to_string() }),
            Some(loss) => {
                warn!("Stopped, since {loss}");
                claim.release()?;
            }
            // If it were made ready again, it would be back at the next poll.
            None if self.driver.lock.is_asked_to_stop() => {
                warn!("Stopped; the ticket stays in progress, and is yours");
                claim.release()?;
            }
            None => match claim.give_back() {
                Ok(()) => warn!("Stopped, and back in {}", self.config.statuses.ready),
                Err(cause) => warn!("Stopped, still claimed: {}", error::describe(&cause)),
            },
        }
        Ok(Ending::Stopped)
    }
}

fn first_request(settings: &Settings, config: &TicketsConfig) -> RunRequest {
    let usual = RunRequest::new(&settings.run.config, RunKind::Ticket);
    RunRequest {
        harness: config.harness.unwrap_or(usual.harness),
        model: config.model.clone(),
        timeout: config.timeout.or(usual.timeout),
        // agent-worker has no budget, so a file of its own cannot set one.
        budget: usual.budget.filter(|_| !config.hooks_publish),
        is_background: true,
        outsiders: Outsiders::Withheld,
        ..usual
    }
}

/// agent-worker starts from whatever is checked out, so its file names a target only in hooks.
fn target(settings: &Settings, config: &TicketsConfig, repo: &Repo) -> Result<Option<String>> {
    if config.target.is_some() || !config.hooks_publish {
        return Ok(config.target.clone());
    }
    let named = settings.publish.hooks.adapter.targets(&config.hooks);
    let fetched = repo.branches("remotes")?;
    Ok(named.into_iter().find(|name| fetched.contains(name)))
}

fn all_branches(task: &Task) -> Result<Vec<String>> {
    let repo = task.repo()?;
    Ok([repo.branches("heads")?, repo.branches("remotes")?].concat())
}

/// A pre-hook may make a branch of another name, which then is the task's. One that was there
/// `before` is somebody else's, and must not get the agent's work.
fn follow_branch(task: &mut Task, before: &[String]) -> Result<()> {
    match hooks::checked_out(task)? {
        branch if branch == task.branch => Ok(()),
        branch if branch.is_empty() || before.contains(&branch) => Err(hooks::off_branch(task)),
        branch => task.update(|record| record.branch = branch),
    }
}

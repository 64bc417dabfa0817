//! One claimed ticket from end to end: task folder, pre-hooks, agent, post-hooks, report.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Context;
use jiff::Timestamp;

use super::claim::{Claim, Loss, Verdict, WorkResult};
use super::handover::Handover;
use super::hooks::intent;
use super::link::Link;
use super::log::{Level, Transcript};
use super::report::{self, Failure, Stage};
use super::{Approval, Hooks, TicketsConfig, hooks, not_started};
use crate::common::{error, mask, text};
use crate::worker::git::{Patience, Repo};
use crate::worker::publish::Desk;
use crate::worker::queue::clock::Moment;
use crate::worker::queue::{self, Ending, Fingerprint};
use crate::worker::run::{self, ContextFile, RunKind, RunRequest};
use crate::worker::task::{
    self, Holder, Start, Task, TaskKind, TaskLock, TaskName, TaskSpec, Unfiltered,
};
use crate::worker::{App, drafts};

pub struct Pipeline<'a> {
    pub app: &'a App,
    pub config: &'a TicketsConfig,
    pub repo: &'a Repo,
    pub say: &'a dyn Fn(Level, &str),
    /// What the scheduler is to count as dealt with.
    pub fingerprint: &'a Fingerprint,
    /// Set when the worker is to end at once.
    pub stop: &'a Arc<AtomicBool>,
}

/// A ticket's task, held by this worker.
struct Bench {
    task: Task,
    lock: TaskLock,
    hooks: Hooks,
    /// Those of its set-up.
    notices: Vec<String>,
    /// The branch's tip when the ticket was claimed. None if an earlier worker had begun on it.
    began_at: Option<String>,
}

/// Why an attempt did not get through.
enum Halt {
    Failed(Failure),
    /// By a signal, by `agw-run stop`, or because the claim is lost.
    Interrupted,
    Lost(Loss),
    /// It says nothing about the ticket, so it uses up no retry.
    NoAgent(Ending),
    /// Linear, the remote or the state cannot be read. The next poll takes the ticket up again.
    Unreachable(anyhow::Error),
}

pub fn task_name(repo: &Repo, identifier: &str) -> anyhow::Result<TaskName> {
    TaskName::new(TaskKind::WorkItem, &repo.name(), identifier)
}

impl Pipeline<'_> {
    pub fn run(&self, claim: Claim) -> anyhow::Result<Ending> {
        let mut tell = |line: &str| (self.say)(Level::Info, line);
        let transcript = &mut Transcript::new(&mut tell);
        // A fault of this machine's must not move every ticket to failed.
        let mut bench = match self.set_up(&claim, transcript) {
            Err(error) if !claim.is_resumed => return claim.release().and(Err(error)),
            bench => bench?,
        };
        let mut claim = claim.begin()?;
        let verb = if claim.is_resumed { "Taking up again" } else { "Claimed" };
        transcript.say(&format!(
            "{verb}: {} ({})",
            claim.record.title,
            bench.task.folder.display()
        ));

        let mut last_failure = None;
        while claim.record.result.is_none() {
            let began = Moment::now();
            match self.attempt(&claim, &mut bench, last_failure.take(), transcript) {
                Ok(result) => claim.record.result = Some(result),
                Err(Halt::Failed(failure)) if began.has_slept_since(Timestamp::now()) => {
                    (self.say)(Level::Warn, "The machine slept, so that attempt does not count");
                    last_failure = Some(failure);
                }
                Err(Halt::Failed(failure)) => {
                    claim.record.failures += 1;
                    let (count, most) = (claim.record.failures, self.config.retries + 1);
                    let Failure { stage, cause, .. } = &failure;
                    let said = format!("Attempt {count} of {most} failed in {stage}: {cause}");
                    (self.say)(Level::Warn, &said);
                    let result = report::failed(bench.task.name.as_str(), &failure, count);
                    claim.record.result = (count >= most).then_some(result);
                    last_failure = Some(failure);
                }
                Err(halt) => return self.break_off(claim, &bench, halt),
            }
            claim.save()?;
        }
        self.report(claim, &bench, last_failure)
    }

    fn set_up(&self, claim: &Claim, transcript: &mut Transcript) -> anyhow::Result<Bench> {
        for name in self.config.statuses.names() {
            claim.ticket.team.status(name)?;
        }
        let name = task_name(self.repo, &claim.record.identifier)?;
        let lock = TaskLock::take(self.app, &name, Holder::Worker)?;
        let branch = format!("agent/task-{}", claim.record.identifier);
        let spec = TaskSpec {
            // Another worker may have pushed it before it died.
            start: Start::RemoteBranch,
            branch: Some(branch),
            target: self.target()?,
            patience: Patience::until(self.stop),
            ..TaskSpec::new(name, &self.repo.root)
        };
        drafts::take_in_changes(self.app, &spec.name);
        let (task, notices) = task::set_up(self.app, &spec, &lock)?;
        lock.notices.iter().chain(&notices).for_each(|notice| transcript.say(notice));

        Link::new(self.config, &claim.ticket).save(&task)?;
        let hooks = hooks::of(self.app, &task)?;
        if claim.record.result.is_none() {
            run::check(self.app, &task, &self.request(&hooks, None))?;
            self.handover(&task, claim).retire_earlier_report()?;
        }
        let began_at = (!claim.is_resumed).then(|| task.tip()).transpose()?;
        Ok(Bench { task, lock, hooks, notices, began_at })
    }

    /// agent-worker starts from whatever is checked out, so its files name the target only in hooks.
    fn target(&self) -> anyhow::Result<Option<String>> {
        let named = intent::targets(&self.config.hooks);
        if self.config.target.is_some() || !self.config.hooks_publish || named.is_empty() {
            return Ok(self.config.target.clone());
        }
        let fetched = branches(self.repo, "remotes")?;
        Ok(named.into_iter().find(|name| fetched.contains(name)))
    }

    fn request(&self, hooks: &Hooks, last_failure: Option<Failure>) -> RunRequest {
        let usual = RunRequest::new(self.app, RunKind::Fix);
        let describe = |Failure { stage, cause, output }| {
            let text =
                format!("The last attempt failed in the stage {stage}: {cause}\n\n{output}\n");
            ContextFile::new("last-attempt.md", text)
        };
        RunRequest {
            is_retry: last_failure.is_some(),
            context: last_failure.map(describe).into_iter().collect(),
            harness: self.config.harness.unwrap_or(usual.harness),
            model: self.config.model.clone(),
            timeout: self.config.timeout.or(usual.timeout),
            // agent-worker has no budget, so a file of its own cannot set one.
            budget: usual.budget.filter(|_| !self.config.hooks_publish),
            is_background: true,
            is_in_pipeline: true,
            leave_uncommitted: self.is_auto() && intent::commits(hooks),
            ..usual
        }
    }

    fn attempt(
        &self,
        claim: &Claim,
        bench: &mut Bench,
        last_failure: Option<Failure>,
        transcript: &mut Transcript,
    ) -> Result<WorkResult, Halt> {
        let Bench { task, lock, hooks, notices, began_at } = bench;
        // A post-hook that merges the branch completes the ticket by itself.
        let is_publishing = Cell::new(false);
        let counts = |loss: &Loss| !(is_publishing.get() && matches!(loss, Loss::Completed(_)));
        let stop = || {
            self.stop.load(Ordering::Relaxed)
                || lock.is_asked_to_stop()
                || claim.loss().as_ref().is_some_and(counts)
        };
        let halt = |stage: Stage, error: anyhow::Error, transcript: &mut Transcript| match stop() {
            true => Halt::Interrupted,
            false => Halt::Failed(Failure {
                stage,
                cause: mask::mask(&format!("{error:#}")),
                output: transcript.take_tail(),
            }),
        };

        let runner = hooks::Runner { app: self.app, task, lock, hooks, stop: &stop };
        let mut prepare = || {
            let before = [branches(self.repo, "heads")?, branches(self.repo, "remotes")?].concat();
            runner.prepare(self.is_auto(), transcript).map(|()| before)
        };
        (prepare().and_then(|before| follow_branch(task, &before)))
            .map_err(|error| halt(Stage::PreHook, error, transcript))?;
        transcript.take_tail();

        let mut request = self.request(hooks, last_failure);
        request.notices.clone_from(notices);
        let is_days_last =
            queue::fit_into_daily_budget(self.app, &mut request).map_err(Halt::Unreachable)?;
        let mut tell = |event: &run::Event| match event {
            run::Event::Notice(_) | run::Event::Warning(_) => transcript.say(&event.to_string()),
            _ => transcript.output(&event.to_string()),
        };
        let worked = match run::run(self.app, task, lock, &request, &stop, &mut tell) {
            Ok(outcome) if is_days_last && outcome.ending == run::Ending::OverBudget => {
                return Err(Halt::NoAgent(Ending::out_of_daily_budget()));
            }
            Ok(outcome) => self.judge(claim, task, &request, outcome)?,
            Err(error) => Err(error),
        };
        let left_out = worked
            .and_then(|left_out| {
                self.must_have_changed(task, began_at.as_deref(), &request, &left_out)?;
                self.check_for_hooks(task, hooks).map(|()| left_out)
            })
            .map_err(|error| halt(Stage::Executor, error, transcript))?;
        let agent_output = transcript.take_tail();

        // Work that is done is not paid for again because Linear is down.
        let loss = claim.confirm().or_else(|_| claim.ensure_held().map(|()| None));
        if let Some(loss) = loss.map_err(Halt::Unreachable)? {
            return Err(Halt::Lost(loss));
        }
        is_publishing.set(true);
        let may_publish = || claim.ensure_held();
        if self.is_auto() {
            let runner = hooks::Runner { app: self.app, task, lock, hooks, stop: &stop };
            (runner.post(&may_publish, transcript))
                .map_err(|error| halt(Stage::PostHook, error, transcript))?;
        }
        if !self.config.hooks_publish {
            (self.handover(task, claim).code(hooks, transcript))
                .map_err(|error| halt(Stage::Publish, error, transcript))?;
        }
        if !left_out.is_empty() {
            let cause =
                anyhow::anyhow!("the rest is committed, but {}", Unfiltered::explain(&left_out));
            return Err(halt(Stage::Publish, cause, transcript));
        }
        Ok(report::done(&task.branch, &agent_output, &transcript.take_tail()))
    }

    /// Post-hooks that run without a yes may push, past the checks of agw's own push.
    fn check_for_hooks(&self, task: &Task, hooks: &Hooks) -> anyhow::Result<()> {
        if !self.is_auto() || hooks.post().is_empty() {
            return Ok(());
        }
        task.objection_to_hooks()?.map_or(Ok(()), |objection| Err(anyhow::anyhow!(objection)))
    }

    /// Returns the changes that could not be committed. The inner error is the agent's failure at
    /// this ticket.
    fn judge(
        &self,
        claim: &Claim,
        task: &Task,
        request: &RunRequest,
        run::Outcome { ending, unfinished, .. }: run::Outcome,
    ) -> Result<anyhow::Result<Vec<Unfiltered>>, Halt> {
        use run::Ending::*;
        let is_own_fault = not_started::note(self.app, task, &ending).map_err(Halt::Unreachable)?;
        let unavailable = |remedy: &str, until| {
            let (cause, remedy) = (ending.to_string(), remedy.to_owned());
            Err(Halt::NoAgent(Ending::AgentUnavailable { cause, remedy, until }))
        };
        let cause = match &ending {
            Done if let Some(unfinished) = unfinished => unfinished,
            Done if request.leave_uncommitted => return Ok(Ok(Vec::new())),
            Unsafe { .. } if is_own_fault => ending.to_string(),
            Done => return Ok(self.commit_the_rest(claim, task)),
            Stopped => return Err(Halt::Interrupted),
            UsageLimit { until, .. } => return unavailable("wait, or `agw-run resume`", *until),
            LoggedOut { remedy, .. } | Unsafe { remedy, .. } => return unavailable(remedy, None),
            TimedOut => format!("timed out after {:?}", request.timeout.unwrap_or_default()),
            Failed { cause } => cause.clone(),
            OverBudget | Crashed => ending.to_string(),
        };
        Ok(Err(anyhow::anyhow!(cause)))
    }

    fn commit_the_rest(&self, claim: &Claim, task: &Task) -> anyhow::Result<Vec<Unfiltered>> {
        let subject = format!("{}: {}", claim.record.identifier, claim.record.title);
        run::commit_for_agent(task, &text::one_line(&subject, 200))
            .context("cannot commit the agent's changes")
    }

    /// What an earlier go at the ticket has handed over is no answer to this one.
    fn must_have_changed(
        &self,
        task: &Task,
        began_at: Option<&str>,
        request: &RunRequest,
        left_out: &[Unfiltered],
    ) -> anyhow::Result<()> {
        let tip = task.tip()?;
        let lacks_request =
            drafts::pending(task)?.iter().any(|it| it.kind() == Some(drafts::Kind::OpenMr));
        let is_old = || {
            began_at == Some(&tip)
                && !lacks_request
                && Desk::new(self.app, task, false).is_pushed().unwrap_or(false)
        };
        if request.leave_uncommitted || !(task.repo()?.is_ancestor(&tip, &task.base)? || is_old()) {
            return Ok(());
        }
        anyhow::ensure!(left_out.is_empty(), Unfiltered::explain(left_out));
        anyhow::ensure!(self.config.hooks_publish, "the agent changed nothing");
        Ok(())
    }

    fn report(
        &self,
        claim: Claim,
        bench: &Bench,
        failure: Option<Failure>,
    ) -> anyhow::Result<Ending> {
        let result = claim.record.result.clone().context("the ticket has no result")?;
        let moves = match claim.confirm()? {
            None => true,
            Some(Loss::Completed(_)) => false,
            Some(loss) => return self.break_off(claim, bench, Halt::Lost(loss)),
        };
        self.handover(&bench.task, &claim).report(&result, moves)?;
        claim.release()?;
        let kept = format!("the work is kept in {}", bench.task.folder.display());
        Ok(match (result.verdict, failure) {
            (Verdict::Done, _) => {
                Ending::Done { fingerprint: self.fingerprint.clone(), commit: None }
            }
            (Verdict::Failed, Some(it)) => {
                Ending::Failed(format!("failed in {}; {kept}", it.stage))
            }
            (Verdict::Failed, None) => Ending::Failed(format!("failed; {kept}")),
        })
    }

    /// Ends the claim without a report. The work stays in the task's folder.
    fn break_off(&self, claim: Claim, bench: &Bench, halt: Halt) -> anyhow::Result<Ending> {
        let warn = |what: &str| (self.say)(Level::Warn, what);
        let loss = match halt {
            Halt::Unreachable(error) => return Err(error),
            Halt::NoAgent(ending) => return claim.give_back().map(|()| ending),
            Halt::Lost(loss) => Some(loss),
            Halt::Interrupted | Halt::Failed(_) => claim.loss(),
        };
        match loss {
            // Whoever holds the lease next finishes the ticket, and that may be this worker.
            Some(Loss::Lease) => return Ok(Ending::Postponed(Loss::Lease.to_string())),
            Some(loss) => {
                warn(&format!("Stopped, since {loss}"));
                claim.release()?;
            }
            // Made ready again, it would be back at the next poll.
            None if bench.lock.is_asked_to_stop() => {
                warn("Stopped; the ticket stays in progress, and is yours");
                claim.release()?;
            }
            None => match claim.give_back() {
                Ok(()) => warn(&format!("Stopped, and back in {}", self.config.statuses.ready)),
                Err(cause) => warn(&format!("Stopped, still claimed: {}", error::describe(&cause))),
            },
        }
        Ok(Ending::Stopped)
    }

    fn handover<'a>(&'a self, task: &'a Task, claim: &'a Claim) -> Handover<'a> {
        Handover { app: self.app, config: self.config, task, claim }
    }

    fn is_auto(&self) -> bool {
        self.config.approval == Approval::Auto
    }
}

/// The names of the branches below `refs/<folder>`, without any remote's name.
fn branches(repo: &Repo, folder: &str) -> anyhow::Result<Vec<String>> {
    let format = format!("--format=%(refname:lstrip={})", if folder == "remotes" { 3 } else { 2 });
    let listed = repo.git().args(["for-each-ref", &format, &format!("refs/{folder}")]).text()?;
    Ok(listed.lines().map(str::to_owned).collect())
}

/// A pre-hook may make a branch of another name, which then is the task's. One that was there
/// `before` is somebody else's, and must not get the agent's work.
fn follow_branch(task: &mut Task, before: &[String]) -> anyhow::Result<()> {
    match hooks::checked_out(task)? {
        branch if branch == task.branch => Ok(()),
        branch if branch.is_empty() || before.contains(&branch) => Err(hooks::off_branch(task)),
        branch => task.update(|record| record.branch = branch),
    }
}

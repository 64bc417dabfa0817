//! The one way in which a task is run, whether the owner, a forge or a ticket asked for it.

use crate::worker::history::History;
use anyhow::Result;

use super::log::RunLog;
use super::prove::Prover;
use super::steps::{self, Steps};
use super::{Briefing, Settings, caches, work};
use crate::common::error::{self, Hint};
use crate::guard;
use crate::worker::drafts::{self, Draft, Unwatched, Watch};
use crate::worker::harness::{Ending, Event};
use crate::worker::hooks::{self, Output};
use crate::worker::run::active::{self, ActiveRun};
use crate::worker::run::session::Memory;
use crate::worker::run::{
    self, Brief, Exposure, Focus, Job, Outcome, ReviewProgress, RunKind, RunRequest, Step,
};
use crate::worker::task::{self, Holder, Task, TaskLock, TaskSpec, private_git};

/// Asked many times a second.
pub(super) type Stop<'a> = &'a dyn Fn() -> bool;
pub(super) type OnEvent<'a> = &'a mut dyn FnMut(&Event);

/// A task that is locked and set up.
pub struct Driver<'a> {
    pub(super) settings: &'a Settings,
    pub task: Task,
    pub lock: TaskLock,
    /// What the set-up had to tell the owner.
    pub notices: Vec<String>,
}

impl<'a> Driver<'a> {
    pub fn lock(settings: &Settings, spec: &TaskSpec) -> Result<TaskLock> {
        TaskLock::take(&settings.dirs, &spec.name, Holder::Worker)
    }

    pub fn set_up(settings: &'a Settings, spec: &TaskSpec, lock: TaskLock) -> Result<Self> {
        drafts::record_changes(&settings.dirs, &spec.name);
        let (task, notices) = task::set_up(&settings.workspace, spec, &lock)?;
        Ok(Self { settings, task, lock, notices })
    }

    /// Why no such run could start on any task, if that is so.
    pub fn check_machine(settings: &Settings, request: &RunRequest) -> Result<()> {
        run::check_agent(&settings.run, request.harness)?;
        for step in request.steps {
            // Under a broken policy, the agent would be paid to have every call refused.
            let policy = guard::policy::Policy::load(step.policy.into(), &settings.dirs);
            policy.hint("correct or remove that policy")?;
        }
        Ok(())
    }

    /// An error means that no agent started, or that its work could not be handed back yet. How an
    /// agent's run ended is in the outcome.
    pub fn run(&self, mut request: RunRequest, stop: Stop, on_event: OnEvent) -> Result<Outcome> {
        active::recover(&self.settings.run, &self.task.name)?;
        Self::check_machine(self.settings, &request)?;
        work::check(&self.task, &request)?;
        let left_today = request.budget_left_today.filter(|left| Some(*left) < request.budget);
        request.budget = left_today.or(request.budget);

        let mut log = RunLog::open(&self.task, &request, &self.notices)?;
        let outcome = self.run_logged(&request, stop, &mut |event| {
            log.add(event);
            on_event(event);
        });
        for host in outcome.iter().flat_map(|outcome| &outcome.refused_hosts) {
            log.add(&Event::Notice(format!(
                "Refused {host}; `allowed_hosts` under [run] would allow it"
            )));
        }
        log.add(&Event::Notice(match &outcome {
            Ok(outcome) => format!("The run ended: {}", outcome.ending),
            Err(cause) => format!("The run ended: {}", error::describe_inline(cause)),
        }));
        let mut outcome = Outcome { log: log.path, ..outcome? };
        if left_today.is_some() && outcome.ending == Ending::OverBudget {
            outcome.ending = Ending::Interrupted { cause: "the daily budget ran out".into() };
        }
        Ok(outcome)
    }

    fn run_logged(&self, request: &RunRequest, stop: Stop, on_event: OnEvent) -> Result<Outcome> {
        let Self { settings, task, .. } = self;
        self.prepare(request, stop, on_event)?;
        let is_stopped = &|| stop() || self.lock.is_asked_to_stop();
        caches::before_run(settings, task, request, is_stopped, on_event);
        // Before the brief, so that a rewrite which is asked for later stays open after this run.
        let mut watch = Watch::begin(task, &request.last_notes)?;
        let (progress, first) = (self.progress(request)?, self.first_brief(request)?);
        progress.iter().for_each(|progress| watch.continue_from(progress.journal_length));
        let (range, old_tip, last_briefing) =
            (first.range.clone(), task.tip()?, Briefing::read(task));
        last_briefing.iter().try_for_each(|briefing| briefing.copy_to_history(task, ""))?;

        let mut active = ActiveRun::begin(&settings.run, task, request, &first)?;
        let mut outcome = Outcome::default();
        let mut steps = Steps {
            driver: self,
            request,
            watch: &watch,
            active: &mut active,
            outcome: &mut outcome,
            stop,
            on_event,
            last_briefing: &last_briefing,
            progress,
            answer: Some(String::new()),
        };
        let (ran, answer, progress) = (steps.run(first), steps.answer, steps.progress);
        if ran.is_ok() && outcome.is_finished() && task.folder.is_dir() {
            let (folder, timeout) = (&active.folder(), request.timeout);
            let prover =
                Prover { settings, task, lock: &self.lock, folder, timeout, stop: is_stopped };
            match prover.proofs(false, on_event) {
                Ok(1..) if is_stopped() => outcome.ending = Ending::Stopped,
                Ok(_) => {}
                Err(cause) => on_event(&Event::Warning(format!(
                    "The proofs did not run: {}",
                    error::describe_inline(&cause)
                ))),
            }
        }
        let written = watch.finish(&mut |notice| on_event(&Event::Warning(notice)));
        active.end(&settings.run, &mut outcome)?;
        if request.kind == RunKind::Review
            && !request.only_instructions
            && outcome.ending == Ending::Done
        {
            Memory::remember_review(task, range)?;
            if progress.is_none_or(|progress| progress.is_verified) {
                ReviewProgress::remove(task)?;
            }
        }
        if !private_git::is_attached(task) {
            active::finish(&settings.run, &task.name)?;
        }
        ran?;

        work::collect(task, request, &old_tip, &mut outcome, on_event)?;
        if task.folder.is_dir()
            && let Some(answer) = answer
            && let Some(said) =
                Briefing::finish(task, request, last_briefing, &outcome.ending, &answer)?
        {
            on_event(&Event::Warning(format!("The agent's answer to the follow-up: {said}")));
        }
        let written = self.add_drafts(request, written?, &mut outcome)?;
        caches::after_run(settings, task, request, is_stopped, on_event);
        if request.edits() && outcome.is_finished() && !request.is_for_ticket() {
            self.test(request.timeout, stop, on_event);
        }
        self.settings.notify(task, &written);
        Ok(outcome)
    }

    fn prepare(&self, request: &RunRequest, stop: Stop, on_event: OnEvent) -> Result<()> {
        let task = &self.task;
        task.make_note_folders()?;
        task.learn_secrets()?;
        if let Some(notice) = Exposure::before_run(task, request.outsiders)? {
            on_event(&Event::Notice(notice));
        }
        work::prepare(task, request, on_event)?;
        // It only spares this run's briefs, and the inbox, the reading of changed journals.
        drop(History::sync(&self.settings.dirs));
        if !request.edits() || request.is_for_ticket() || !task.is_own {
            return Ok(());
        }
        let mut tell = |line: &str| on_event(&Event::Notice(line.to_owned()));
        self.with_hooks(stop, |hooks| hooks.prepare(false, &mut Output::new(&mut tell)))?;
        if hooks::checked_out(task)? == task.branch { Ok(()) } else { Err(hooks::off_branch(task)) }
    }

    /// Hooks may run the agent's code, so a draft that changes meanwhile may not be the owner's.
    pub fn with_hooks(
        &self,
        stop: Stop,
        run: impl FnOnce(&hooks::Runner) -> Result<()>,
    ) -> Result<()> {
        let Self { task, lock, .. } = self;
        let (settings, stop) =
            (&self.settings.publish.hooks, &|| stop() || lock.is_asked_to_stop());
        let _unwatched = Unwatched::begin(task)?;
        run(&hooks::Runner { settings, task, lock, hooks: &settings.of(task)?, stop })
    }

    /// Writes the context files too.
    pub fn first_brief(&self, request: &RunRequest) -> Result<Brief> {
        let part = self.progress(request)?.map_or(0, |progress| progress.parts_done);
        self.brief(request, steps::of(request)[0], Focus { part, ..Focus::default() })
    }

    fn progress(&self, request: &RunRequest) -> Result<Option<ReviewProgress>> {
        let finds = steps::of(request).iter().any(|step| step.job == Job::Find);
        finds.then(|| ReviewProgress::of(&self.task, request)).transpose()
    }

    pub(super) fn brief(&self, request: &RunRequest, step: Step, focus: Focus) -> Result<Brief> {
        let brief = Brief::new(&self.settings.run, &self.task, request, step, focus)?;
        brief.write_context(&self.task).map(|()| brief)
    }

    /// Adds the drafts that agw writes for the agent's commits, and returns all.
    fn add_drafts(
        &self,
        request: &RunRequest,
        mut written: Vec<Draft>,
        outcome: &mut Outcome,
    ) -> Result<Vec<Draft>> {
        let task = &self.task;
        // Drafts are offered by number, and the post-hooks check what the push would send.
        if !request.is_for_ticket() && outcome.is_finished() && !outcome.commits.is_empty() {
            outcome
                .drafts
                .extend(work::draft_post_hooks(task, &self.settings.publish.hooks.of(task)?)?);
        }
        written.splice(..0, work::draft_push(task, request, outcome)?);
        outcome.drafts.extend(written.iter().map(|draft| draft.file.clone()));
        Ok(written)
    }
}

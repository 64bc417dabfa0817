//! Runs the steps of one run, each in one session or more.

use anyhow::Result;

use super::driver::{OnEvent, Stop};
use super::usable::{self, Repairer};
use super::{Briefing, Driver, briefing};
use crate::common::error::Hint;
use crate::worker::drafts::{self, Watch};
use crate::worker::harness::{Ending, Event};
use crate::worker::run::active::ActiveRun;
use crate::worker::run::session::Memory;
use crate::worker::run::{
    Answer, Brief, Focus, Job, Outcome, ReviewProgress, RunRequest, Runner, Step,
};
use crate::worker::task::private_git;

pub struct Steps<'a> {
    pub driver: &'a Driver<'a>,
    pub request: &'a RunRequest,
    pub watch: &'a Watch,
    pub active: &'a mut ActiveRun,
    pub outcome: &'a mut Outcome,
    pub stop: Stop<'a>,
    pub on_event: OnEvent<'a>,
    /// The one from before the run.
    pub last_briefing: &'a Option<Briefing>,
    /// None unless the run is a review.
    pub progress: Option<ReviewProgress>,
    /// The final answer of the last session, until it has become the briefing.
    pub answer: Option<Answer>,
}

/// A run that only follows the owner's instructions has one step, with the policy of the first.
pub fn of(request: &RunRequest) -> Vec<Step> {
    match request.steps.first().filter(|_| request.only_instructions) {
        Some(first) => vec![Step { model: first.model, ..Step::whole("followup", first.policy) }],
        None => request.steps.to_vec(),
    }
}

impl Steps<'_> {
    /// Ends with the first step that does not finish.
    pub fn run(&mut self, first: Brief) -> Result<()> {
        let (mut first, mut share) = (Some(first), 0.0);
        for step in of(self.request) {
            share = f64::min(share + step.budget_share, 1.0);
            let budget = self.request.budget.map(|usd| usd * share);
            let ran = match (step.job, first.take()) {
                (Job::Verify, _) => self.verify(step, budget),
                (Job::Find, Some(first)) => self.find(first, budget),
                (_, Some(first)) => self.work(&first, budget),
                (_, None) => self
                    .driver
                    .brief(self.request, step, Focus::default())
                    .and_then(|it| self.work(&it, budget)),
            };
            if let Err(cause) = &ran {
                self.outcome.ending = Ending::unsafe_because(cause);
            }
            ran?;
            if !self.outcome.is_finished() {
                break;
            }
        }
        Ok(())
    }

    pub fn tell(&mut self, notice: String) {
        (self.on_event)(&Event::Notice(notice));
    }

    /// The task's row shows it too.
    pub fn warn(&mut self, warning: String) {
        (self.on_event)(&Event::Warning(warning));
    }

    pub fn save_progress(&mut self, change: impl FnOnce(&mut ReviewProgress)) -> Result<()> {
        self.progress.as_mut().map_or(Ok(()), |progress| {
            change(progress);
            progress.save(&self.driver.task)
        })
    }

    fn find(&mut self, first: Brief, budget: Option<f64>) -> Result<()> {
        let (step, count) = (first.step, first.part.1);
        if self.progress.as_ref().is_some_and(|progress| progress.is_found) {
            self.tell("Continuing with the last review, whose findings are drafted".into());
            self.answer = None;
            return Ok(());
        }
        self.save_progress(|_| ())?;
        let (done, mut first) = (first.part.0, Some(first));
        for part in done..count {
            let earlier = drafts::Drafts::read(&self.driver.task)?.journal_length();
            let next = || self.driver.brief(self.request, step, Focus { part, ..Focus::default() });
            self.work(&first.take().map_or_else(next, Ok)?, budget)?;
            if !self.outcome.is_finished() || !self.driver.task.folder.is_dir() {
                if count > 1 {
                    let (name, part) = (&self.driver.task.name, part + 1);
                    self.warn(format!("The review stopped in part {part} of {count}, so the rest was not reviewed. `agw-run {name}` continues it"));
                }
                return Ok(());
            }
            if part > 0 {
                usable::merge_duplicates(self.watch, earlier)?
                    .into_iter()
                    .for_each(|notice| self.warn(notice));
            }
            if part + 1 == count {
                // Now, so that the owner has it while the findings are verified, and after a kill.
                let (answer, before) =
                    (self.answer.take().unwrap_or_default(), self.last_briefing.clone());
                Briefing::finish(&self.driver.task, self.request, before, &Ending::Done, &answer)?;
            }
            self.save_progress(|it| (it.parts_done, it.is_found) = (part + 1, part + 1 == count))?;
        }
        Ok(())
    }

    /// One session in the task's own folder. Its commits are imported afterwards.
    fn work(&mut self, brief: &Brief, budget: Option<f64>) -> Result<()> {
        let Self { driver, request, watch, stop, .. } = *self;
        let (settings, task, lock) = (&driver.settings.run, &driver.task, &driver.lock);
        let (repairer, state) =
            (Repairer::new(driver.settings, task, request, &brief.range)?, briefing::state(task));
        let earlier = drafts::Drafts::read(task)?.journal_length();
        let written = || {
            let is_written =
                |draft: &drafts::Draft| draft.is_agents() && draft.current.line > earlier;
            anyhow::Ok(Vec::from_iter(watch.record_turn()?.into_iter().filter(is_written)))
        };
        let faults = &|| Ok(repairer.faults(&written()?));
        let mut watched = |event: &Event| {
            match event {
                Event::Tool(call) => watch.saw_call(&call.tool, &call.subject),
                Event::Returned(call) => return watch.saw_return(&call.subject),
                _ => {}
            }
            (self.on_event)(event);
        };
        let ran = private_git::attach(task, lock).and_then(|nested| {
            let read_only = [nested, drafts::owners_files(task)?].concat();
            let runner =
                Runner { settings, task, read_only, faults, lock, request, brief, budget, stop };
            runner.run(self.active, self.outcome, &mut watched)
        });
        if let Err(cause) = &ran {
            self.outcome.ending = Ending::unsafe_because(cause);
        }
        let imported = private_git::import_commits(task, lock);
        if let Ok(answer) = &ran
            && self.outcome.ending == Ending::Done
            && !request.edits()
            && !request.only_instructions
        {
            briefing::add_to_state(task, request, brief, state, answer)?;
        }
        Memory::remember_session(settings, task, request, brief, self.outcome)?;
        let imported = imported?;
        imported.notices.into_iter().for_each(|notice| (self.on_event)(&Event::Warning(notice)));
        self.outcome.unfinished = imported.unfinished;
        // As an error, this counts against the task alone and holds up no other run.
        self.answer = Some(ran.hint("`agw-run doctor` may show the cause")?);
        written()?.iter().try_for_each(|draft| {
            watch.revise(draft, &repairer.repair(&draft.current.text)).map(drop)
        })
    }
}

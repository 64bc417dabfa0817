//! Runs one step in its sandbox: a compaction if one is due, the work, and the correction of drafts
//! that cannot be sent.

use std::cell::{Cell, OnceCell, RefCell};
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::Result;

use super::active::ActiveRun;
use super::{
    Brief, ContextFile, Continuation, Job, Outcome, Policy, RunRequest, Settings, attachments,
};
use crate::common::process::{Ended, Pipe};
use crate::common::{problem, store};
use crate::worker::harness::{Denial, Ending, Event, Guard, Launch, Report, Role, Session, Turn};
use crate::worker::sandbox::{self, Needs, RunSandbox};
use crate::worker::task::{HANDOFF, Task, TaskLock};

/// In bytes. One event of a harness's may hold a whole image.
const LONGEST_EVENT: usize = 16 << 20;
const SETUP_LOG: &str = "_scratch/context/setup.log";

const MOST_CORRECTIONS: usize = 2;

/// What the agent said after its last tool call.
pub type Answer = String;

pub struct Runner<'a> {
    pub settings: &'a Settings,
    /// Or a copy of it.
    pub task: &'a Task,
    /// As [`Needs::read_only`].
    pub read_only: Vec<PathBuf>,
    /// One line for each draft that cannot be sent as it is, with its file and the cause.
    pub faults: &'a dyn Fn() -> Result<Vec<String>>,
    pub lock: &'a TaskLock,
    pub request: &'a RunRequest,
    pub brief: &'a Brief,
    /// In USD, the most that the whole run may have cost by the end of this step.
    pub budget: Option<f64>,
    pub stop: &'a dyn Fn() -> bool,
}

/// What builds up over a step's turns.
struct Progress<'a> {
    active: &'a mut ActiveRun,
    on_event: &'a mut dyn FnMut(&Event),
    denials: &'a mut Vec<Denial>,
    guard: Guard,
    sandbox: &'a RunSandbox,
    answer: Answer,
}

impl Progress<'_> {
    fn tell(&mut self, event: Event) {
        (self.on_event)(&event);
        match event {
            Event::Denied(denial) => self.denials.push(denial),
            Event::Tool(_) => self.answer.clear(),
            Event::Text(said) => self.answer += &format!("{said}\n\n"),
            _ => {}
        }
    }
}

impl Runner<'_> {
    pub fn run(
        &self,
        active: &mut ActiveRun,
        outcome: &mut Outcome,
        on_event: &mut dyn FnMut(&Event),
    ) -> Result<Answer> {
        let Self { task, request, brief, .. } = *self;
        let new_id = uuid::Uuid::new_v4().to_string();
        let sandbox = self.start_sandbox(active, &new_id)?;
        let mut guard = Guard::new(brief.step.policy.into(), &task.folder)?;
        guard.args.extend(["--tmp".into(), sandbox.policy.tmp.display().to_string()]);
        guard.args.extend(sandbox.policy.edits.then(|| "--sandboxed".into()));

        let denials = &mut outcome.denials;
        let mut progress =
            Progress { active, on_event, denials, guard, sandbox: &sandbox, answer: Answer::new() };
        progress.tell(Event::Notice(brief.headline(request)));
        let prompt = self.prepare(&mut progress)?;
        let mut report = self.turns(&prompt, &new_id, &mut progress)?;
        let answer = std::mem::take(&mut progress.answer);
        if report.ending == Ending::Done {
            report.ending = self.correct_drafts(report.session.as_deref(), &mut progress)?;
        }
        outcome.refused_hosts.extend(sandbox.refused_hosts());
        (outcome.ending, outcome.session) = (report.ending, report.session);
        Ok(answer)
    }

    fn start_sandbox(&self, active: &ActiveRun, new_id: &str) -> Result<RunSandbox> {
        let Self { settings, task, lock, request, brief, .. } = *self;

        store::remove(&self.settings_dir())?;
        store::make_folder(&self.settings_dir())?;
        let sessions = match &brief.continuation {
            Continuation::Fresh { .. } => vec![new_id],
            Continuation::Resume { id } => vec![&**id],
            Continuation::Compact { id, .. } => vec![id, new_id],
        };
        let mut harness = request.harness.access(&settings.harness, task, &sessions)?;
        harness.shown.push(self.settings_dir());
        harness.own.extend(Guard::files(&settings.dirs)?);

        let (edits, folder) = (brief.step.policy == Policy::Fix, &active.folder());
        let needs = Needs {
            edits,
            folder,
            read_only: self.read_only.clone(),
            harness: &harness,
            // In a copy, the request's own code could read the token.
            forge_access: request.access.as_ref().filter(|_| brief.step.job != Job::Verify),
        };
        let settings = &settings.harness.sandbox;
        let mut sandbox = RunSandbox::start(
            settings,
            sandbox::build(settings, task, &needs)?,
            Some(lock.file()),
        )?;
        sandbox.confine_harness(harness, lock.file()).map(|()| sandbox)
    }

    fn settings_dir(&self) -> PathBuf {
        self.task.state.join("settings")
    }

    fn is_asked_to_stop(&self) -> bool {
        (self.stop)() || self.lock.is_asked_to_stop()
    }

    /// Starts the services and runs the set-up. Returns the prompt, with what went wrong.
    fn prepare(&self, progress: &mut Progress) -> Result<String> {
        let (sandbox, folder, stop) =
            (progress.sandbox, &self.task.folder, &|| self.is_asked_to_stop());
        sandbox.start_services(folder, stop)?;
        let mut prompt = self.brief.prompts.message.clone();

        if let Err(error) =
            sandbox.set_up(folder, stop, &mut |it| progress.tell(Event::Notice(it.into())))
        {
            // Its output is the project's, so it stays out of the prompt.
            self.task.files().write(SETUP_LOG, format!("{error:#}\n").as_bytes())?;
            prompt += &format!(
                "\n{error}, and any after it did not run. `{SETUP_LOG}` has the end of its output.\n"
            );
            progress.tell(Event::Warning(format!("{error:#}")));
        }
        Ok(prompt)
    }

    fn turns(&self, prompt: &str, new_id: &str, progress: &mut Progress) -> Result<Report> {
        let session = match &self.brief.continuation {
            Continuation::Fresh { .. } => Session::New(new_id),
            Continuation::Resume { id } => Session::Resume(id),
            Continuation::Compact { id, transcript } => {
                let compact = Turn::Compact { instructions: &self.brief.prompts.compaction };
                let report = self.turn(compact, Session::Resume(id), progress)?;
                match (&report.ending, &report.summary) {
                    (Ending::Done, Some(summary)) => {
                        self.write_handoff(summary, transcript)?;
                        Session::Resume(id)
                    }
                    (Ending::Done | Ending::Failed { .. }, _) => {
                        let notice = "The compaction failed; starting fresh from STATE.md";
                        progress.tell(Event::Notice(notice.into()));
                        Session::New(new_id)
                    }
                    _ => return Ok(report),
                }
            }
        };
        self.turn(Turn::Work { prompt }, session, progress)
    }

    /// Returns how the step ends. Its work is done, even if a correction fails.
    fn correct_drafts(&self, session: Option<&str>, progress: &mut Progress) -> Result<Ending> {
        let can_resume =
            |id: &&str| self.request.harness.session_file(&self.settings.harness, id).is_some();
        for _ in 0..MOST_CORRECTIONS {
            let faults = (self.faults)()?;
            if faults.is_empty() {
                break;
            }
            faults.iter().for_each(|fault| {
                progress.tell(Event::Notice(format!("Asking the agent to fix {fault}")))
            });
            let causes = attachments::as_data(&[ContextFile::new("causes", faults.join("\n"))]);
            let (prompt, new_id) = (
                format!("{}\n{causes}\n", self.brief.prompts.correction),
                uuid::Uuid::new_v4().to_string(),
            );
            let session = session.filter(can_resume).map_or(Session::New(&new_id), Session::Resume);
            match self.turn(Turn::Work { prompt: &prompt }, session, progress)?.ending {
                Ending::Done => {}
                ending @ (Ending::Stopped | Ending::Unsafe { .. }) => return Ok(ending),
                _ => break,
            }
        }
        Ok(Ending::Done)
    }

    fn turn(&self, turn: Turn, session: Session, progress: &mut Progress) -> Result<Report> {
        let Self { settings, task, request, .. } = *self;
        let budget = self.budget.map(|usd| usd - progress.active.cost().unwrap_or(0.0));
        if budget.is_some_and(|left| left <= 0.0) {
            return Ok(Report { ending: Ending::OverBudget, ..Report::default() });
        } else if self.is_asked_to_stop() {
            return Ok(Report { ending: Ending::Stopped, ..Report::default() });
        }
        let (model, settings_dir) = (self.brief.model.as_deref(), &self.settings_dir());
        let (guard, sandbox) = (&progress.guard, progress.sandbox);
        let role = match (request.edits(), sandbox.policy.edits) {
            (true, _) => Role::Develop,
            (false, true) => Role::Experiment,
            (false, false) => Role::Read,
        };
        let launch = Launch {
            settings: &settings.harness,
            task,
            role,
            standing: &self.brief.prompts.standing,
            turn,
            session,
            model,
            budget,
            guard,
            sandbox,
            settings_dir,
        };
        let (process, reader) = request.harness.start(&launch)?;
        let (mut process, earlier) =
            (process.with_watchdog(Some(self.lock.file())), sandbox.arrivals());
        if let Some(timeout) = request.timeout {
            process = process.limit(timeout.saturating_sub(progress.active.time_used));
        }
        let (Session::New(id) | Session::Resume(id)) = session;
        progress.active.begin_turn(settings, id)?;

        let (began, missing_protection) = (Instant::now(), OnceCell::new());
        let (running, is_over_budget) = (RefCell::new((reader, &mut *progress)), Cell::new(false));
        let on_line = |pipe: Pipe, line: &str| {
            let (reader, progress) = &mut *running.borrow_mut();
            match reader.line(pipe, line) {
                Ok(events) => events.into_iter().for_each(|event| progress.tell(event)),
                Err(error) => drop(missing_protection.set(error)),
            }
            if sandbox.arrivals() - earlier < reader.least_arrivals() {
                let cause =
                    format!("{} did not send its commands into agw's sandbox", request.harness);
                let _ = missing_protection.set(problem(
                    cause,
                    "update agw, or install the version of that program that agw's manual names",
                ));
            }
        };
        let must_stop = || {
            let (reader, progress) = &mut *running.borrow_mut();
            if let Some(spent) = reader.spent() {
                progress.active.note_spent(settings, spent);
                is_over_budget.set(budget.is_some_and(|budget| spent >= budget));
            }
            missing_protection.get().is_some()
                || is_over_budget.get()
                || sandbox.is_gone()
                || self.is_asked_to_stop()
        };
        let ended = process.stream(LONGEST_EVENT, on_line, must_stop)?;
        let (reader, progress) = running.into_inner();
        progress.active.time_used += began.elapsed();
        let mut report =
            reader.finish(if let Ended::Exited(status) = ended { Some(status) } else { None });
        progress.active.end_turn(settings, report.cost);
        report.ending = match (missing_protection.get(), ended) {
            (Some(missing), _) => Ending::unsafe_because(missing),
            (None, _) if sandbox.is_gone() => {
                Ending::Failed { cause: "the sandbox stopped unexpectedly during the run".into() }
            }
            (None, Ended::TimedOut) => Ending::TimedOut,
            (None, Ended::Stopped) if is_over_budget.get() => Ending::OverBudget,
            (None, Ended::Stopped) => Ending::Stopped,
            (None, Ended::Exited(_)) => report.ending,
        };
        Ok(report)
    }

    fn write_handoff(&self, summary: &str, transcript: &Path) -> Result<()> {
        let (when, whole) =
            (jiff::ZonedDateTime::now().strftime("%F %R").to_string(), transcript.display());
        let text = format!(
            "# Handoff\n\nCompacted on {when}. The whole transcript: {whole}\n\n{summary}\n"
        );
        self.task.files().write(HANDOFF, text.as_bytes())
    }
}

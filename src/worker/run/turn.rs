//! Runs one step in its sandbox: a compaction if one is due, then the work.

use std::cell::{Cell, OnceCell, RefCell};
use std::path::Path;
use std::time::Instant;

use anyhow::Result;

use super::active::ActiveRun;
use super::{Brief, Continuation, Outcome, Policy, RunRequest, Settings};
use crate::common::process::{Ended, Pipe};
use crate::common::store;
use crate::worker::drafts;
use crate::worker::harness::{Denial, Ending, Event, Guard, Launch, Report, Session, Turn};
use crate::worker::sandbox::{self, Needs, SandboxPolicy};
use crate::worker::task::{Task, TaskLock, private_git};

/// In bytes. One event of a harness's may hold a whole image.
const LONGEST_EVENT: usize = 16 << 20;

pub struct Runner<'a> {
    pub settings: &'a Settings,
    pub task: &'a Task,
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
    sandbox: SandboxPolicy,
}

impl Progress<'_> {
    fn tell(&mut self, event: Event) {
        (self.on_event)(&event);
        if let Event::Denied(denial) = event {
            self.denials.push(denial);
        }
    }
}

impl Runner<'_> {
    /// Leaves the worktree attached to its private git folder, also after an error.
    pub fn run(
        &self,
        active: &mut ActiveRun,
        outcome: &mut Outcome,
        on_event: &mut dyn FnMut(&Event),
    ) -> Result<()> {
        let Self { settings, task, lock, request, brief, .. } = *self;
        let mut read_only = private_git::attach(task, lock)?;
        read_only.extend(drafts::owners_files(task)?);
        let (edits, tmp) = (brief.step.policy == Policy::Fix, active.tmp());
        let commits = edits && request.harness.can_commit();
        let needs = Needs { edits, commits, tmp, read_only, forge_access: request.access.as_ref() };
        let sandbox = sandbox::build(&settings.harness.sandbox, task, &needs)?;
        let mut guard = Guard::new(brief.step.policy.into(), &task.folder)?;
        guard.args.extend(["--tmp".into(), tmp.display().to_string()]);

        let denials = &mut outcome.denials;
        let mut progress = Progress { active, on_event, denials, guard, sandbox };
        progress.tell(Event::Notice(brief.headline(request)));
        let report = self.turns(&mut progress)?;
        (outcome.ending, outcome.session) = (report.ending, report.session);
        Ok(())
    }

    fn turns(&self, progress: &mut Progress) -> Result<Report> {
        let new_id = uuid::Uuid::new_v4().to_string();
        let session = match &self.brief.continuation {
            Continuation::Fresh { .. } => Session::New(&new_id),
            Continuation::Resume { id } => Session::Resume(id),
            Continuation::Compact { id, transcript } => {
                let compact = Turn::Compact { instructions: &self.brief.compaction };
                let report = self.turn(compact, Session::Resume(id), progress)?;
                match (&report.ending, &report.summary) {
                    (Ending::Done, Some(summary)) => {
                        self.write_handoff(summary, transcript)?;
                        Session::Resume(id)
                    }
                    (Ending::Done | Ending::Failed { .. }, _) => {
                        let notice = "The compaction failed; starting fresh from STATE.md";
                        progress.tell(Event::Notice(notice.into()));
                        Session::New(&new_id)
                    }
                    _ => return Ok(report),
                }
            }
        };
        self.turn(Turn::Work { prompt: &self.brief.prompt }, session, progress)
    }

    fn turn(&self, turn: Turn, session: Session, progress: &mut Progress) -> Result<Report> {
        let Self { settings, task, request, .. } = *self;
        let (harness, settings_dir) = (request.harness, task.state.join("settings"));
        let reader = harness.reader(&settings.harness, &settings_dir);
        let budget = self.budget.map(|usd| usd - progress.active.cost().unwrap_or(0.0));
        if budget.is_some_and(|left| left <= 0.0) {
            return Ok(Report { ending: Ending::OverBudget, ..reader.finish(None) });
        }
        store::remove(&settings_dir)?;
        store::make_folder(&settings_dir)?;
        let (model, settings_dir) = (self.brief.model.as_deref(), &settings_dir);
        let (guard, sandbox) = (&progress.guard, &progress.sandbox);
        let launch = Launch {
            settings: &settings.harness,
            task,
            turn,
            session,
            model,
            budget,
            guard,
            sandbox,
            settings_dir,
        };
        let mut process = harness.command(&launch)?.tethered(Some(self.lock.file()));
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
        };
        let must_stop = || {
            let (reader, progress) = &mut *running.borrow_mut();
            if let Some(spent) = reader.spent() {
                progress.active.note_spent(settings, spent);
                is_over_budget.set(budget.is_some_and(|budget| spent >= budget));
            }
            missing_protection.get().is_some()
                || is_over_budget.get()
                || (self.stop)()
                || self.lock.is_asked_to_stop()
        };
        let ended = process.stream(LONGEST_EVENT, on_line, must_stop)?;
        let (reader, progress) = running.into_inner();
        progress.active.time_used += began.elapsed();
        let mut report =
            reader.finish(if let Ended::Exited(status) = ended { Some(status) } else { None });
        progress.active.end_turn(settings, report.cost);
        report.ending = match (missing_protection.get(), ended) {
            (Some(missing), _) => Ending::unsafe_because(missing),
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
        self.task.files().write("_scratch/HANDOFF.md", text.as_bytes())
    }
}

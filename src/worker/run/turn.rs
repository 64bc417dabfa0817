//! Drives the harness: a compaction if one is due, then the work.

use std::cell::{Cell, RefCell};
use std::path::Path;
use std::time::{Duration, Instant};

use super::flight::Flight;
use super::{Brief, Continuation, Denial, Ending, Event, Outcome, RunRequest};
use crate::common::process::{Ended, Pipe};
use crate::common::{error, store};
use crate::worker::App;
use crate::worker::harness::{Guard, Launch, Report, Session, Turn, Walls};
use crate::worker::task::{Task, TaskLock};

/// In bytes. One event of a harness's may hold a whole image.
const LONGEST_EVENT: usize = 16 << 20;

pub struct Runner<'a> {
    pub app: &'a App,
    pub task: &'a Task,
    pub lock: &'a TaskLock,
    pub request: &'a RunRequest,
    pub brief: &'a Brief,
    pub guard: &'a Guard,
    pub walls: &'a Walls,
    pub stop: &'a dyn Fn() -> bool,
}

/// What builds up over a run's turns.
struct Progress<'a> {
    flight: &'a mut Flight,
    on_event: &'a mut dyn FnMut(&Event),
    denials: Vec<Denial>,
    time_used: Duration,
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
    pub fn run(
        &self,
        flight: &mut Flight,
        on_event: &mut dyn FnMut(&Event),
    ) -> anyhow::Result<Outcome> {
        let mut progress =
            Progress { flight, on_event, denials: Vec::new(), time_used: Duration::ZERO };
        progress.tell(Event::Notice(self.brief.headline(self.request)));
        let report = self.turns(&mut progress)?;
        Ok(Outcome {
            session: report.session,
            denials: progress.denials,
            ..Outcome::new(report.ending)
        })
    }

    fn turns(&self, progress: &mut Progress) -> anyhow::Result<Report> {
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

    fn turn(
        &self,
        turn: Turn,
        session: Session,
        progress: &mut Progress,
    ) -> anyhow::Result<Report> {
        let Self { app, task, request, guard, walls, .. } = *self;
        let (harness, settings_dir) = (request.harness.get(), task.state.join("settings"));
        let reader = harness.reader(app, &settings_dir);
        let budget = request.budget.map(|usd| usd - progress.flight.cost().unwrap_or(0.0));
        if budget.is_some_and(|left| left <= 0.0) {
            return Ok(Report { ending: Ending::OverBudget, ..reader.finish(None) });
        }
        store::remove(&settings_dir)?;
        store::make_folder(&settings_dir)?;
        let (model, settings_dir) = (self.brief.model.as_deref(), &settings_dir);
        let launch = Launch { app, task, turn, session, model, budget, guard, walls, settings_dir };
        let mut process = harness.command(&launch)?.tethered(Some(self.lock.file()));
        if let Some(timeout) = request.timeout {
            process = process.limit(timeout.saturating_sub(progress.time_used));
        }
        let (Session::New(id) | Session::Resume(id)) = session;
        progress.flight.begin_turn(app, id)?;

        let (began, is_breached, mut breach) = (Instant::now(), Cell::new(false), None);
        let (running, is_over_budget) = (RefCell::new((reader, &mut *progress)), Cell::new(false));
        let on_line = |pipe: Pipe, line: &str| {
            let (reader, progress) = &mut *running.borrow_mut();
            match reader.line(pipe, line) {
                Ok(events) => events.into_iter().for_each(|event| progress.tell(event)),
                Err(_) if is_breached.replace(true) => {}
                Err(missing_wall) => breach = Some(missing_wall),
            }
        };
        let must_stop = || {
            let (reader, progress) = &mut *running.borrow_mut();
            if let Some(spent) = reader.spent() {
                progress.flight.note_spent(app, spent);
                is_over_budget.set(budget.is_some_and(|budget| spent >= budget));
            }
            is_breached.get()
                || is_over_budget.get()
                || (self.stop)()
                || self.lock.is_asked_to_stop()
        };
        let ended = process.stream(LONGEST_EVENT, on_line, must_stop)?;
        let (reader, progress) = running.into_inner();
        progress.time_used += began.elapsed();
        let mut report =
            reader.finish(if let Ended::Exited(status) = ended { Some(status) } else { None });
        progress.flight.end_turn(app, report.cost);
        report.ending = match (breach, ended) {
            (Some(wall), _) => {
                let remedy = error::hint_of(&wall).unwrap_or_default().to_owned();
                Ending::Unsafe { cause: wall.to_string(), remedy }
            }
            (None, Ended::TimedOut) => Ending::TimedOut,
            (None, Ended::Stopped) if is_over_budget.get() => Ending::OverBudget,
            (None, Ended::Stopped) => Ending::Stopped,
            (None, Ended::Exited(_)) => report.ending,
        };
        Ok(report)
    }

    fn write_handoff(&self, summary: &str, transcript: &Path) -> anyhow::Result<()> {
        let (when, whole) =
            (jiff::ZonedDateTime::now().strftime("%F %R").to_string(), transcript.display());
        let text = format!(
            "# Handoff\n\nCompacted on {when}. The whole transcript: {whole}\n\n{summary}\n"
        );
        self.task.files().write("_scratch/HANDOFF.md", text.as_bytes())
    }
}

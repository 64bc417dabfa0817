//! One run of an agent on a task: brief it, wall it in, watch it, and keep what it made.

mod brief;
mod briefing;
mod caches;
mod commit;
mod config;
pub mod environment;
mod flight;
pub mod hidden;
pub mod ledger;
mod log;
mod outcome;
mod prompt;
mod registries;
mod request;
pub mod session;
mod size;
mod turn;
mod walls;
mod work;

pub use brief::Brief;
pub use briefing::Briefing;
pub use commit::commit_for_agent;
pub use config::{RunConfig, Tier};
pub use flight::recover_all;
pub use outcome::{Commit, Denial, Ending, Event, Outcome, ToolCall};
pub use request::{ContextFile, Goal, RunKind, RunRequest};
pub use session::Continuation;

use super::harness::{Guard, HarnessKind};
use super::task::{Task, TaskLock, loan};
use super::ticket::hooks;
use super::{App, drafts};
use crate::common::error::{self, Hint};
use crate::guard::policy::Policy;
use flight::Flight;
use log::RunLog;
use session::Memory;
use turn::Runner;

/// Runs the agent on a task that `set_up` has returned. An error means that no agent started,
/// or that its work could not be handed back yet; how an agent fared is in the outcome.
///
/// `stop` is asked many times a second.
pub fn run(
    app: &App,
    task: &Task,
    lock: &TaskLock,
    request: &RunRequest,
    stop: &dyn Fn() -> bool,
    on_event: &mut dyn FnMut(&Event),
) -> anyhow::Result<Outcome> {
    flight::recover(app, &task.name)?;
    check(app, task, request)?;
    let mut log = RunLog::open(task, request)?;
    let mut logged = |event: &Event| {
        log.add(event);
        on_event(event);
    };
    let outcome = run_checked(app, task, lock, request, stop, &mut logged);
    log.add(&Event::Notice(match &outcome {
        Ok(outcome) => format!("The run ended: {}", outcome.ending),
        Err(cause) => format!("The run ended: {}", error::describe_inline(cause)),
    }));
    outcome.map(|outcome| Outcome { log: log.path, ..outcome })
}

fn run_checked(
    app: &App,
    task: &Task,
    lock: &TaskLock,
    request: &RunRequest,
    stop: &dyn Fn() -> bool,
    on_event: &mut dyn FnMut(&Event),
) -> anyhow::Result<Outcome> {
    task.furnish()?;
    task.learn_secrets()?;
    work::prepare(task, request, on_event)?;
    hooks::before_run(app, task, lock, request, stop, on_event)?;
    // Before the brief, so that whatever the owner asks for after it counts as not yet given.
    let watch = drafts::Watch::begin(task, &request.last_notes)?;
    let brief = Brief::new(app, task, request)?;
    brief.write_context(task)?;
    let (before, last_briefing) = (work::Before::note(task)?, Briefing::read(task));
    last_briefing.iter().try_for_each(|briefing| briefing.copy_to_history(task, ""))?;
    let (mut flight, mut answer) = (Flight::begin(app, task, request, &brief)?, String::new());
    let mut watched = |event: &Event| {
        match event {
            Event::Tool(call) => {
                watch.saw_call(&call.tool, &call.subject);
                answer.clear();
            }
            Event::Returned(call) => return watch.saw_return(&call.subject),
            Event::Text(said) => answer += &format!("{said}\n\n"),
            _ => {}
        }
        on_event(event);
    };
    let flown = fly(app, task, lock, request, &brief, &mut flight, stop, &mut watched);
    let settled = loan::settle(task, lock);
    let written = watch.finish(&mut |notice| on_event(&Event::Warning(notice)));
    let mut outcome = match &flown {
        Ok(outcome) => outcome.clone(),
        Err(cause) => {
            let remedy = error::hint_of(cause).unwrap_or_default().into();
            Outcome::new(Ending::Unsafe { cause: format!("{cause:#}"), remedy })
        }
    };
    flight.end(app, &mut outcome)?;
    Memory::remember(app, task, request, &brief, &outcome)?;
    let settled = settled?;
    settled.notices.into_iter().for_each(|notice| on_event(&Event::Warning(notice)));
    outcome.unfinished = settled.unfinished;
    flight::land(app, &task.name)?;
    // What went wrong before the agent started is this task's fault, and holds up no other.
    flown.hint("`agw-run doctor` may tell more")?;
    work::collect(task, request, &before, &mut outcome, on_event)?;
    if task.folder.is_dir()
        && let Some(said) =
            Briefing::finish(task, request, last_briefing, &outcome.ending, &answer)?
    {
        on_event(&Event::Warning(format!("The follow-up says: {said}")));
    }
    let mut written = written?;
    // Drafts are offered by number, and the post-hooks check what the push would send.
    hooks::after_run(app, task, request, &mut outcome)?;
    if let Some(push) = work::draft_push(task, request, &outcome)? {
        written.insert(0, push);
    }
    drafts::notify::ready(app, task, &written);
    outcome.drafts.extend(written.into_iter().map(|draft| draft.file));
    Ok(outcome)
}

/// Why no agent could start, if that is so.
pub fn check(app: &App, task: &Task, request: &RunRequest) -> anyhow::Result<()> {
    check_agent(app, request.harness)?;
    // Under a broken policy, the agent would be paid to have every call refused.
    Policy::load(request.kind.policy(), &app.dirs).hint("correct or remove that policy")?;
    work::check(task, request)
}

/// The part of [`check`] that is the same for every task.
pub fn check_agent(app: &App, harness: HarnessKind) -> anyhow::Result<()> {
    harness.get().check(app).and_then(|_| Guard::prove())
}

/// All that happens while the worktree is lent.
#[expect(clippy::too_many_arguments, reason = "the arguments of `run`, and what it has made")]
fn fly(
    app: &App,
    task: &Task,
    lock: &TaskLock,
    request: &RunRequest,
    brief: &Brief,
    flight: &mut Flight,
    stop: &dyn Fn() -> bool,
    on_event: &mut dyn FnMut(&Event),
) -> anyhow::Result<Outcome> {
    let nested = loan::lend(task, lock)?;
    let walls = walls::build(app, task, request, flight.tmp(), nested)?;
    let guard = walls::guard(task, request, &walls)?;
    Runner { app, task, lock, request, brief, guard: &guard, walls: &walls, stop }
        .run(flight, on_event)
}

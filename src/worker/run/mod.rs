//! One run of an agent on a task: brief it, wall it in, watch it, and keep what it made.

mod brief;
mod caches;
mod config;
pub mod environment;
mod flight;
pub mod hidden;
pub mod ledger;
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
pub use config::{RunConfig, Tier};
pub use flight::recover_all;
pub use outcome::{Commit, Denial, Ending, Event, Outcome, ToolCall};
pub use request::{ContextFile, Goal, RunKind, RunRequest};
pub use session::Continuation;
pub use work::commit_for_agent;

use super::task::{Task, TaskLock, loan};
use super::ticket::hooks;
use super::{App, drafts};
use crate::common::error::{self, Hint};
use crate::guard::policy::Policy;
use flight::Flight;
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
    task.furnish()?;
    work::prepare(task, request, on_event)?;
    hooks::before_run(app, task, lock, request, stop, on_event)?;
    let brief = Brief::new(app, task, request)?;
    brief.write_context(task)?;
    let before = work::Before::note(task)?;
    let watch = drafts::Watch::begin(task, &request.last_notes)?;

    let mut flight = Flight::begin(app, task, request, &brief)?;
    let mut watched = |event: &Event| {
        match event {
            Event::Tool(call) => watch.saw_call(&call.tool, &call.subject),
            Event::Returned(call) => return watch.saw_return(&call.subject),
            _ => {}
        }
        on_event(event);
    };
    let flown = fly(app, task, lock, request, &brief, &mut flight, stop, &mut watched);
    let settled = loan::settle(task, lock);
    let written = watch.finish();
    let mut outcome = flown.unwrap_or_else(|cause| {
        let remedy = error::hint_of(&cause).unwrap_or("`agw-run doctor` may tell more").into();
        Outcome::new(Ending::Unsafe { cause: format!("{cause:#}"), remedy })
    });
    flight.end(app, &mut outcome)?;
    Memory::remember(app, task, request, &brief, &outcome)?;
    settled?.into_iter().for_each(|notice| on_event(&Event::Notice(notice)));
    flight::land(app, &task.name)?;
    work::collect(task, request, &before, &mut outcome)?;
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
    request.harness.get().check(app)?;
    // Under a broken policy, the agent would be paid to have every call refused.
    Policy::load(request.kind.policy(), &app.dirs).hint("correct or remove that policy")?;
    work::check(task, request)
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

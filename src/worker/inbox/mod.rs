//! `agw-run inbox`: the queue, each change with its drafts and threads, and the owner's decisions.
//!
//! A key reads at most one task's own files. Whatever runs git or asks a forge is a job in the
//! background, whose result is applied between two keys.

mod attention;
mod decide;
mod diff;
mod draw;
mod guard;
mod help;
mod input;
mod item;
mod jobs;
mod keys;
mod load;
mod model;
mod pager;
mod programs;
mod queue;
mod reload_timer;
mod screen;
mod send;
mod summary;
mod wrap;
mod write;

use std::io::IsTerminal;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;
use model::Inbox;
use ratatui::crossterm::event;
use screen::Screen;
use signal_hook::consts::SIGTERM;

use super::app::App;
use super::publish::view::Tone;
use super::task::TaskName;
use crate::common::error::problem;

/// How long it waits for a key while a job may end, and otherwise.
const BUSY_TICK: Duration = Duration::from_millis(4);
const IDLE_TICK: Duration = Duration::from_millis(100);
/// How often it looks for changed files. No forge is asked.
const REFRESH: Duration = Duration::from_secs(2);

pub fn need_terminal() -> Result<()> {
    if !std::io::stdin().is_terminal() || !std::io::stdout().is_terminal() {
        let hint = "in a script, use `agw-run status`, `drafts`, `post` and `reject`";
        return Err(problem("the inbox needs a terminal", hint));
    }
    Ok(())
}

/// It opens on the item that is `named`, or else on that of the folder `here`, if that has one.
pub fn run(app: &App, named: Option<&TaskName>, here: Option<&TaskName>) -> Result<()> {
    need_terminal()?;
    show(Inbox::load(app, named, here)?)
}

/// For `agw-run demo`: marked as a sample, and without the keys that send or start an agent.
pub fn run_sample(app: &App, first: Option<&TaskName>) -> Result<()> {
    let mut inbox = Inbox::load(app, first, None)?;
    inbox.is_sample = true;
    inbox
        .say(Tone::Good, "Enter goes through the drafts, d shows the diff, and Tab the next item.");
    show(inbox)
}

fn show(mut inbox: Inbox) -> Result<()> {
    // SIGTERM quits as `q` does, so that a send ends and the terminal is given back.
    let is_terminated = Arc::<AtomicBool>::default();
    signal_hook::flag::register(SIGTERM, is_terminated.clone())?;
    let mut screen = Screen::enter()?;
    let (mut refreshed, mut is_dirty) = (Instant::now(), true);
    let mut attention = attention::Attention::default();
    attention.turn_to(inbox.task().ok().as_ref());
    while !inbox.has_ended() {
        if std::mem::take(&mut is_dirty) {
            screen.terminal.draw(|frame| draw::draw(frame, &mut inbox))?;
        }
        if is_terminated.load(Ordering::Relaxed) && !inbox.is_quitting {
            keys::quit(&mut inbox);
        }
        let tick = if load::whats_due(&mut inbox) { BUSY_TICK } else { IDLE_TICK };
        // Keys are handled first, so that no key acts on a result that has not been drawn.
        let outcome = if event::poll(tick)? {
            let handled = keys::handle(&mut inbox, &mut screen, event::read()?);
            if let Some(visit) = attention.turn_to(inbox.item().and_then(|item| item.task.as_ref()))
            {
                inbox.jobs.start(|| visit.record(), |_, recorded| recorded);
            }
            handled
        } else if let Some(result) = inbox.jobs.finished() {
            result(&mut inbox)
        } else if refreshed.elapsed() > REFRESH && !inbox.is_typing() {
            refreshed = Instant::now();
            load::changed_files(&mut inbox);
            Ok(())
        } else {
            continue;
        };
        inbox.report(outcome);
        is_dirty = true;
    }
    drop(screen);
    let recorded = attention.turn_to(None).map_or(Ok(()), attention::Visit::record);
    send::report_failures(&inbox).and(recorded)
}

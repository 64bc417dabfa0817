//! `agw-run inbox`: the queue, and one draft at a time, full screen.

mod act;
mod draw;
mod keys;
mod model;
mod reload_timer;
mod screen;
mod wrap;

use std::io::IsTerminal;
use std::time::{Duration, Instant};

use anyhow::Result;
use model::Inbox;
use ratatui::crossterm::event;
use screen::Screen;

use super::app::App;
use crate::common::error::problem;

const TICK: Duration = Duration::from_millis(40);
/// How often it looks for changed files. No forge is asked.
const REFRESH: Duration = Duration::from_secs(2);

pub fn run(app: &App) -> Result<()> {
    if !std::io::stdin().is_terminal() || !std::io::stdout().is_terminal() {
        let hint = "in a script, use `agw-run status`, `drafts`, `post` and `reject`";
        return Err(problem("the inbox needs a terminal", hint));
    }
    let mut inbox = Inbox::load(app)?;
    let mut screen = Screen::enter()?;
    let (mut refreshed, mut is_dirty) = (Instant::now(), true);
    while !inbox.has_quit {
        if std::mem::take(&mut is_dirty) {
            screen.terminal.draw(|frame| draw::draw(frame, &mut inbox))?;
        }
        // Keys are handled first, so that no key acts on a message that has not been drawn.
        if event::poll(TICK)? {
            let outcome = keys::handle(&mut inbox, &mut screen, event::read()?);
            inbox.report(outcome);
            is_dirty = true;
        } else if let Ok(message) = inbox.messages.try_recv() {
            let outcome = inbox.receive(message);
            inbox.report(outcome);
            is_dirty = true;
        } else if refreshed.elapsed() > REFRESH && !inbox.is_busy() {
            let outcome = inbox.refresh_if_due();
            inbox.report(outcome);
            (refreshed, is_dirty) = (Instant::now(), true);
        } else {
            inbox.check_when_due();
        }
    }
    Ok(())
}

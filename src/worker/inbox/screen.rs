//! The terminal, which is given back however the inbox ends.

use std::io::{BufWriter, Stdout, stdout};
use std::time::Duration;
use std::{panic, thread};

use anyhow::Result;
use ratatui::backend::CrosstermBackend;
use ratatui::crossterm::event::{self, DisableBracketedPaste, EnableBracketedPaste};
use ratatui::crossterm::terminal::{self, EnterAlternateScreen};
use ratatui::crossterm::{cursor, execute};

/// A frame is drawn in one write, so that half of one is never seen.
type Terminal = ratatui::Terminal<CrosstermBackend<BufWriter<Stdout>>>;

pub struct Screen {
    pub terminal: Terminal,
}

impl Screen {
    pub fn enter() -> Result<Self> {
        restore_on_panic();
        Ok(Self { terminal: take()? })
    }

    /// Gives the terminal to an editor, or to git. What is typed meanwhile is not for the inbox.
    pub fn suspend<T>(&mut self, during: impl FnOnce() -> T) -> Result<T> {
        restore();
        let result = during();
        self.terminal = take()?;
        while event::poll(Duration::ZERO)? {
            event::read()?;
        }
        Ok(result)
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        restore();
    }
}

/// In place of ratatui's hook, which gives the terminal back for any thread. The inbox goes on
/// after a job's panic and shows it as an error, so printing it would only garble the screen.
fn restore_on_panic() {
    let (main, print) = (thread::current().id(), panic::take_hook());
    panic::set_hook(Box::new(move |panic| {
        if thread::current().id() == main {
            restore();
        } else if terminal::is_raw_mode_enabled().unwrap_or(false) {
            return;
        }
        print(panic);
    }));
}

/// Pasted text must not be read as keys: any `y` in it would confirm a draft.
fn take() -> Result<Terminal> {
    terminal::enable_raw_mode()?;
    execute!(stdout(), EnterAlternateScreen, EnableBracketedPaste)?;
    Ok(Terminal::new(CrosstermBackend::new(BufWriter::with_capacity(1 << 18, stdout())))?)
}

fn restore() {
    let _ = execute!(stdout(), DisableBracketedPaste, cursor::Show);
    let _ = ratatui::try_restore();
}

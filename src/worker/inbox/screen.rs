//! The terminal, which is given back however the inbox ends.

use std::io::{BufWriter, Stdout, stdout};
use std::time::Duration;

use anyhow::Result;
use ratatui::backend::CrosstermBackend;
use ratatui::crossterm::event::{self, DisableBracketedPaste, EnableBracketedPaste};
use ratatui::crossterm::{cursor, execute};

/// A frame goes out in one write, so that half of one is never seen.
type Terminal = ratatui::Terminal<CrosstermBackend<BufWriter<Stdout>>>;

pub struct Screen {
    pub terminal: Terminal,
}

impl Screen {
    pub fn enter() -> Result<Self> {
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

/// Pasted text must not be read as keys: any `y` in it would be a yes.
fn take() -> Result<Terminal> {
    ratatui::try_init()?;
    execute!(stdout(), EnableBracketedPaste)?;
    Ok(Terminal::new(CrosstermBackend::new(BufWriter::with_capacity(1 << 18, stdout())))?)
}

fn restore() {
    let _ = execute!(stdout(), DisableBracketedPaste, cursor::Show);
    let _ = ratatui::try_restore();
}

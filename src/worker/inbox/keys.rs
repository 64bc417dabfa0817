//! What each key does.

use anyhow::Result;
use ratatui::crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};

use super::act;
use super::model::{Inbox, Mode, Question};
use super::screen::Screen;
use crate::common::text;

pub const HELP: [(&str, &str); 15] = [
    ("y", "Yes: send this draft, as shown"),
    ("n", "No, with a reason that the next run reads"),
    ("e", "Edit it in $VISUAL or $EDITOR"),
    ("r", "Ask the agent for a rewrite"),
    ("s", "Skip to the next draft"),
    ("z", "Snooze the item until it changes, or wake it"),
    ("o", "Open it in the browser"),
    ("a", "Take over the agent's session"),
    ("c", "Check it against the forge again"),
    ("b", "The briefing"),
    ("← → h l", "The item's briefing and drafts"),
    ("Tab ⇧Tab J K", "The next or the previous item"),
    ("↑ ↓ j k", "Scroll"),
    ("Space PgUp g G", "Scroll by a page, or to either end"),
    ("q", "Quit"),
];

pub fn handle(inbox: &mut Inbox, screen: &mut Screen, event: Event) -> Result<()> {
    match (event, &mut inbox.mode) {
        (Event::Paste(pasted), Mode::Typing(_, typed)) => {
            typed.push_str(&text::one_line(&pasted, 4000))
        }
        (Event::Key(key), _) if key.kind == KeyEventKind::Press => {
            return press(inbox, screen, key);
        }
        _ => {}
    }
    Ok(())
}

fn press(inbox: &mut Inbox, screen: &mut Screen, key: KeyEvent) -> Result<()> {
    let is_chord = key.modifiers.intersects(KeyModifiers::CONTROL | KeyModifiers::ALT);
    let is_interrupt = is_chord && key.code == KeyCode::Char('c');
    match (&mut inbox.mode, key.code) {
        (Mode::Typing(..), code) if is_interrupt || code == KeyCode::Esc => {
            inbox.mode = Mode::Reading
        }
        _ if is_interrupt => inbox.has_quit = true,
        (Mode::Typing(_, typed), KeyCode::Char('u')) if is_chord => typed.clear(),
        _ if is_chord => {}
        (Mode::Typing(_, typed), KeyCode::Char(c)) => typed.push(c),
        (Mode::Typing(_, typed), KeyCode::Backspace) => drop(typed.pop()),
        (Mode::Typing(question, typed), KeyCode::Enter) => {
            let (question, typed) = (*question, std::mem::take(typed));
            inbox.mode = Mode::Reading;
            return match question {
                Question::Reason => act::reject(inbox, &typed),
                Question::Rewrite => act::rewrite(inbox, &typed),
            };
        }
        (Mode::Sending, KeyCode::Char('y')) => inbox.last_yes = Some(std::time::Instant::now()),
        (Mode::Typing(..) | Mode::Sending, _) => {}
        (Mode::Help, _) => inbox.mode = Mode::Reading,
        (Mode::Reading, code) => return command(inbox, screen, code),
    }
    Ok(())
}

fn command(inbox: &mut Inbox, screen: &mut Screen, code: KeyCode) -> Result<()> {
    use KeyCode::{BackTab, Char, Down, End, Home, Left, PageDown, PageUp, Right, Tab, Up};

    inbox.message = None;
    let (rows, pages) = (inbox.status.rows.len().max(1), inbox.drafts.len() + 1);
    let (page, page_step) = (inbox.page.map_or(0, |page| page + 1), inbox.height.max(2) - 1);
    match code {
        Char('q') => inbox.has_quit = true,
        Char('?') => inbox.mode = Mode::Help,
        Char('j') | Down => inbox.scroll += 1,
        Char('k') | Up => inbox.scroll = inbox.scroll.saturating_sub(1),
        Char(' ') | PageDown => inbox.scroll += page_step,
        PageUp => inbox.scroll = inbox.scroll.saturating_sub(page_step),
        Char('g') | Home => inbox.scroll = 0,
        Char('G') | End => inbox.scroll = usize::MAX / 2,
        Char('J') | Tab => inbox.select_row((inbox.row + 1) % rows),
        Char('K') | BackTab => inbox.select_row((inbox.row + rows - 1) % rows),
        Char('l') | Right => inbox.select_page(((page + 1) % pages).checked_sub(1)),
        Char('h') | Left => inbox.select_page(((page + pages - 1) % pages).checked_sub(1)),
        Char('b') => inbox.select_page(None),
        Char('c') => inbox.check_again(),
        _ if inbox.selected().is_none() => {}
        Char('s') => return inbox.advance(true),
        Char('z') => return act::snooze(inbox),
        Char('o') => return act::browse(inbox),
        Char('a') => return act::take_over(inbox, screen),
        Char('y' | 'n' | 'e' | 'r') if inbox.draft().is_none() => {
            anyhow::ensure!(!inbox.drafts.is_empty(), "No draft waits here.");
            anyhow::bail!("This is the briefing. → shows the drafts.");
        }
        Char('y') => return act::yes(inbox, screen),
        Char('n') => inbox.mode = Mode::Typing(Question::Reason, String::new()),
        Char('r') => inbox.mode = Mode::Typing(Question::Rewrite, String::new()),
        Char('e') => return act::edit(inbox, screen),
        _ => {}
    }
    Ok(())
}

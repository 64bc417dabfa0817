//! What each key does.

use anyhow::{Context, Result, ensure};
use ratatui::crossterm::event::KeyCode::{self, *};
use ratatui::crossterm::event::{Event, KeyEvent, KeyEventKind, KeyModifiers};

use super::input::{Input, Question};
use super::model::{Inbox, Mode, Tab};
use super::pager::Pager;
use super::screen::Screen;
use super::{decide, help, load, programs, send, write};
use crate::common::text;
use crate::worker::drafts::Action;
use crate::worker::publish::view::Tone;

pub fn handle(inbox: &mut Inbox, screen: &mut Screen, event: Event) -> Result<()> {
    match (event, &mut inbox.mode) {
        (Event::Paste(pasted), Mode::Typing(question, input)) => {
            input.insert(&match question.takes_lines() {
                true => text::printable(&pasted.replace("\r\n", "\n").replace('\r', "\n")),
                false => text::one_line(&pasted, 4000),
            });
            follow_typing(inbox);
        }
        (Event::Key(key), _) if key.kind == KeyEventKind::Press => {
            let outcome = press(inbox, screen, key);
            inbox.follow_cursor();
            return outcome;
        }
        _ => {}
    }
    Ok(())
}

fn press(inbox: &mut Inbox, screen: &mut Screen, key: KeyEvent) -> Result<()> {
    let is_chord = key.modifiers.intersects(KeyModifiers::CONTROL | KeyModifiers::ALT);
    if inbox.is_quitting {
        if is_chord && key.code == Char('c') {
            send::cut_off(inbox);
        }
        return Ok(());
    }
    inbox.message = None;
    match (std::mem::replace(&mut inbox.mode, Mode::Reading), key.code) {
        (Mode::Typing(question, input), code) => {
            return typing(inbox, screen, question, input, (code, is_chord));
        }
        (_, Char('c')) if is_chord => quit(inbox),
        (Mode::Reading, Char('d' | 'f')) if is_chord => return command(inbox, screen, PageDown),
        (Mode::Reading, Char('u' | 'b')) if is_chord => return command(inbox, screen, PageUp),
        _ if is_chord => {}
        (Mode::Help(mut pager), code) => {
            if scroll(&mut pager, code) {
                inbox.mode = Mode::Help(pager);
            }
        }
        (Mode::Verdict, Char(key @ ('a' | 'r'))) => {
            return write::ask(inbox, Action::Verdict { approves: key == 'a' });
        }
        (Mode::Verdict, _) => {}
        (Mode::Reading, code) => return command(inbox, screen, code),
    }
    Ok(())
}

pub fn quit(inbox: &mut Inbox) {
    inbox.is_quitting = true;
    inbox.say(Tone::Warning, "Waiting for the send to finish. Press Ctrl-C to abort it.");
}

fn typing(
    inbox: &mut Inbox,
    screen: &mut Screen,
    question: Box<Question>,
    mut input: Input,
    (code, is_chord): (KeyCode, bool),
) -> Result<()> {
    let mut outcome = Ok(());
    match (&*question, code, is_chord) {
        (_, Esc, _) | (_, Char('c'), true) => return cancel(inbox, &question, input.text),
        (Question::Text(..), Enter | Char('j'), true) => input.insert("\n"),
        (Question::Text(..), Char('o'), true) => {
            outcome = programs::edit_text(inbox, screen, &mut input.text);
            input.at = input.text.len();
        }
        (Question::File, Up | Down, _) => {
            let step = if code == Up { -1 } else { 1 };
            inbox.diff().into_iter().for_each(|diff| diff.pick_file(&input.text, step));
        }
        (_, Enter, _) => match answer(inbox, &question, &input.text) {
            // What the owner wrote must not be lost to a mistake.
            Err(cause) if question.takes_lines() || matches!(*question, Question::Reason(..)) => {
                outcome = Err(cause)
            }
            answered => return answered,
        },
        _ => input.press(code, is_chord),
    }
    inbox.mode = Mode::Typing(question, input);
    follow_typing(inbox);
    outcome
}

/// A filter and a file's name take effect as they are typed.
fn follow_typing(inbox: &mut Inbox) {
    let Mode::Typing(question, input) = &inbox.mode else { return };
    let typed = input.text.clone();
    match **question {
        Question::Filter => inbox.rearrange(|queue| queue.filter = typed),
        Question::File => inbox.diff().into_iter().for_each(|diff| diff.pick_file(&typed, 0)),
        _ => {}
    }
}

fn cancel(inbox: &mut Inbox, question: &Question, typed: String) -> Result<()> {
    match question {
        Question::Filter => inbox.rearrange(|queue| queue.filter.clear()),
        Question::Text(action, _) if !typed.is_empty() => {
            inbox.abandoned.push((inbox.row()?.id.clone(), action.clone(), typed));
            inbox.say(
                Tone::Plain,
                "Not saved. Press the same key in the same place to get the text back.",
            );
        }
        _ => {}
    }
    Ok(())
}

fn answer(inbox: &mut Inbox, question: &Question, typed: &str) -> Result<()> {
    match question {
        Question::Reason(drafts, always) => decide::reject(inbox, drafts, typed, *always),
        Question::Rewrite(draft) => programs::rewrite(inbox, draft, typed),
        Question::Text(action, change) => {
            let may_be_empty = *action == Action::Verdict { approves: true };
            ensure!(
                may_be_empty || !typed.trim().is_empty(),
                "Type some text, or press Esc to cancel."
            );
            write::save(inbox, action, typed, change)
        }
        Question::Search => inbox.diff().map_or(Ok(()), |diff| {
            diff.search = typed.to_owned();
            diff.next_match(true)
        }),
        Question::Filter | Question::File => Ok(()),
    }
}

fn ask(inbox: &mut Inbox, question: Question, start: String) {
    inbox.mode = Mode::Typing(question.into(), Input::new(start));
}

/// How far a key scrolls, given how far a page does.
fn distance(code: KeyCode, page: isize) -> Option<isize> {
    Some(match code {
        Char('j') | Down => 1,
        Char('k') | Up => -1,
        Char(' ') | PageDown => page,
        PageUp => -page,
        Char('g') | Home => isize::MIN,
        Char('G') | End => isize::MAX,
        _ => return None,
    })
}

fn scroll(pager: &mut Pager, code: KeyCode) -> bool {
    distance(code, pager.page_step()).map(|rows| pager.scroll_by(rows)).is_some()
}

fn command(inbox: &mut Inbox, screen: &mut Screen, code: KeyCode) -> Result<()> {
    if (inbox.tab == Tab::Diff && in_diff(inbox, code)?) || scroll(&mut inbox.pager, code) {
        return Ok(());
    }
    let (rows, row, tabs) = (inbox.queue.count().max(1), inbox.queue.at, inbox.tabs());
    let tab = tabs.iter().position(|tab| *tab == inbox.tab).unwrap_or(0);
    match code {
        Char('q') => quit(inbox),
        Char('?') => inbox.mode = Mode::Help(help::page(inbox.tab).into()),
        Char('p') => load::poll(inbox),
        Char('u') => return decide::undo(inbox),
        Char('/') => ask(inbox, Question::Filter, inbox.queue.filter.clone()),
        Esc if inbox.tab == Tab::Summary => inbox.rearrange(|queue| queue.filter.clear()),
        _ if inbox.item().is_none() => {}
        Char('J') | KeyCode::Tab => inbox.select_row((row + 1) % rows),
        Char('K') | BackTab => inbox.select_row((row + rows - 1) % rows),
        Char('l') | Right => inbox.select_tab(tabs[(tab + 1) % tabs.len()]),
        Char('h') | Left => inbox.select_tab(tabs[(tab + tabs.len() - 1) % tabs.len()]),
        Char('b') | Esc => inbox.select_tab(Tab::Summary),
        Char('L') => inbox.select_tab(Tab::Log),
        Char('d') => return open_diff(inbox),
        Char('S') => {
            ensure!(
                tabs.contains(&Tab::Review),
                "Nothing is accepted yet. Press y to accept a draft, or w to write one."
            );
            inbox.select_tab(Tab::Review);
        }
        Char('s') if inbox.tab == Tab::Review => inbox.next_item(),
        Enter if inbox.tab == Tab::Review => {}
        Char('s') | Enter => inbox.advance(inbox.preview().map(|it| it.draft.clone()).as_ref()),
        Char('c') => send::check_again(inbox),
        Char(key @ ('y' | 'Y')) => return send::confirm(inbox, screen, key == 'Y'),
        Char(key @ ('n' | 'X' | 'A')) => return decide::ask_why_not(inbox, key == 'X', key == 'A'),
        Char('r') => {
            inbox.refuse_in_sample("asks the agent for a rewrite")?;
            let draft = decide::meant(inbox)?;
            ask(inbox, Question::Rewrite(draft.into()), String::new());
        }
        Char('e') => return programs::edit(inbox, screen),
        Char('P') => return decide::add_script(inbox),
        Char('w') => return write::note(inbox),
        Char('V') => inbox.mode = inbox.task().map(|_| Mode::Verdict)?,
        Char('z') => return decide::snooze(inbox),
        Char('R') => return programs::run_now(inbox),
        Char('o') => return programs::browse(inbox),
        Char('a') => return programs::take_over(inbox, screen),
        _ => {}
    }
    Ok(())
}

/// At the draft that was shown, if any.
fn open_diff(inbox: &mut Inbox) -> Result<()> {
    let draft = inbox.preview().map(|preview| preview.draft.id);
    programs::set_up(inbox)?;
    inbox.select_tab(Tab::Diff);
    draft.zip(inbox.diff()).into_iter().for_each(|(id, diff)| diff.go_to_draft(id));
    Ok(())
}

/// Returns whether the key is one of the diff's own.
fn in_diff(inbox: &mut Inbox, code: KeyCode) -> Result<bool> {
    let Some(diff) = inbox.diff() else { return Ok(false) };
    match code {
        _ if let Some(rows) = distance(code, diff.page_step()) => diff.move_by(rows),
        Char(key @ (']' | '[')) => diff.next_file(key == ']'),
        Char(key @ ('}' | '{')) => diff.next_card(key == '}')?,
        Char(key @ ('.' | ',')) => diff.next_change(key == '.')?,
        Char(key @ ('n' | 'N'))
            if !diff.search.is_empty() && (key == 'N' || diff.card().is_none()) =>
        {
            diff.next_match(key == 'n')?;
        }
        Char(key @ ('+' | '=' | '-')) => diff.change_context(key != '-'),
        Char('v') => diff.toggle_range()?,
        Esc if diff.range_start.is_some() || !diff.search.is_empty() => {
            (diff.range_start, diff.search) = Default::default();
        }
        Enter => {
            let draft = diff.card().and_then(|card| card.draft());
            draft.into_iter().for_each(|id| inbox.select_tab(Tab::Draft(id)));
        }
        Char('/') => ask(inbox, Question::Search, String::new()),
        Char('f') => ask(inbox, Question::File, String::new()),
        Char('x') => write::resolve(inbox)?,
        Char('i') => since_last_review(inbox)?,
        _ => return Ok(false),
    }
    // The owner has moved the cursor, so they know what it is on.
    inbox.guard.reset();
    Ok(true)
}

fn since_last_review(inbox: &mut Inbox) -> Result<()> {
    let polled = inbox.row()?.reviewed_head.clone();
    let Some(item) = inbox.item_mut() else { return Ok(()) };
    if item.since.take().is_some() {
        return Ok(());
    }
    let on_the_forge = item.remote.as_ref().and_then(|remote| {
        let mut reviews = remote.topic.request.as_ref()?.reviews.iter();
        reviews.rfind(|review| review.author.is(&remote.me))?.head.clone()
    });
    let head = on_the_forge.or(polled).context("You have not reviewed this yet.")?;
    let is_old = item.change.as_ref().is_some_and(|change| change.range.head != head);
    ensure!(is_old, "Nothing was pushed since your last review.");
    item.since = Some(head);
    Ok(())
}

//! The owner's decisions that send nothing.

use anyhow::{Context, Result, bail, ensure};

use super::input::{Input, Question};
use super::model::{Inbox, Mode, Tab};
use crate::worker::drafts::{Draft, Store};
use crate::worker::publish::view::Tone;
use crate::worker::publish::{self, Preview};
use crate::worker::queue::{self, Row, RunState, SnoozeFor};

/// The draft that a key acts on.
pub fn chosen(inbox: &Inbox) -> Result<&Preview> {
    inbox.preview().with_context(|| match inbox.tab {
        _ if inbox.item().is_none_or(|it| it.waiting().next().is_none()) => {
            "This item has no open drafts."
        }
        Tab::Diff => "The cursor is not on a draft. Press } to go to the next one.",
        Tab::Review => "This tab shows the whole review. Press ← to see its drafts.",
        _ => "No draft is selected. Press Enter to see the first one.",
    })
}

/// That draft, unless the key may have been meant for one that was in its place.
pub fn meant(inbox: &mut Inbox) -> Result<Draft> {
    inbox.guard.allow_key()?;
    Ok(chosen(inbox)?.draft.clone())
}

/// In the diff the cursor stays where it is.
fn move_on(inbox: &mut Inbox, tab: Tab, past: &Draft) -> Result<()> {
    inbox.after_a_change()?;
    if tab != Tab::Diff {
        inbox.advance(Some(past));
    }
    Ok(())
}

pub fn accept(inbox: &mut Inbox, preview: &Preview) -> Result<()> {
    if let Err(blocker) = preview.may_be_accepted() {
        bail!("Not accepted: {blocker}");
    }
    Store::sync(&inbox.task()?)?.accept(&preview.draft)?;
    inbox.say(
        Tone::Good,
        format!(
            "Accepted draft {}. It will be sent when you send the review.",
            preview.draft.number
        ),
    );
    move_on(inbox, inbox.tab, &preview.draft)
}

pub fn add_script(inbox: &mut Inbox) -> Result<()> {
    let draft = meant(inbox)?;
    Store::sync(&inbox.task()?)?.add_script(&draft)?;
    inbox.say(
        Tone::Plain,
        format!("Added the script to draft {}. Press e to edit it.", draft.number),
    );
    inbox.after_a_change()
}

pub fn ask_why_not(inbox: &mut Inbox, all: bool, always: bool) -> Result<()> {
    let drafts = match inbox.item().filter(|_| all) {
        Some(item) => Vec::from_iter(item.waiting().filter(|it| !it.is_accepted).cloned()),
        None => vec![meant(inbox)?],
    };
    ensure!(!drafts.is_empty(), "No draft is left to reject.");
    ensure_no_send(inbox)?;
    inbox.mode = Mode::Typing(Question::Reason(drafts, always).into(), Input::default());
    Ok(())
}

/// A rejection would wait for the lock of a send, by this process or another, and no key with it.
fn ensure_no_send(inbox: &Inbox) -> Result<()> {
    let is_sending = inbox.item().is_some_and(|it| !it.sending.is_empty())
        || publish::is_sending(&inbox.task()?)?;
    ensure!(!is_sending, "This item is being sent. Wait for that to finish.");
    Ok(())
}

pub fn reject(inbox: &mut Inbox, drafts: &[Draft], reason: &str, always: bool) -> Result<()> {
    ensure_no_send(inbox)?;
    let ids = Vec::from_iter(drafts.iter().map(|draft| draft.id));
    let said = match always {
        true => publish::reject_always(&inbox.app.dirs, &inbox.task()?, &ids, reason)?,
        false => publish::reject(&inbox.task()?, &ids, reason)?,
    };

    inbox.say(Tone::Plain, format!("{said} Press u to undo."));
    inbox.rejected.push((inbox.row()?.id.clone(), ids));
    drafts.last().map_or(Ok(()), |last| move_on(inbox, inbox.tab, last))
}

/// Takes the selected draft out of the review, or else the last rejection back.
pub fn undo(inbox: &mut Inbox) -> Result<()> {
    inbox.guard.allow_key()?;
    if let Some(draft) = inbox.preview().map(|it| it.draft.clone()).filter(|it| it.is_accepted) {
        Store::sync(&inbox.task()?)?.unaccept(draft.id)?;
        inbox.say(Tone::Plain, format!("Draft {} is no longer accepted.", draft.number));
        return inbox.after_a_change();
    }
    let (id, drafts) = inbox.rejected.pop().context("There is nothing to undo.")?;
    if !inbox.is_selected(&id) {
        inbox.rearrange(|queue| queue.filter.clear());
        let at = inbox.queue.position(|row| row.id == id);
        inbox.select_row(at.context("Its item has left the queue; use `agw-run reject --undo`.")?);
    }
    let said = publish::reopen(&inbox.app.dirs, &inbox.task()?, &drafts)?;
    inbox.say(Tone::Plain, said);
    inbox.after_a_change()?;
    if let Some(first) = drafts.first().filter(|_| inbox.tab != Tab::Diff) {
        inbox.select_tab(Tab::Draft(*first));
    }
    Ok(())
}

/// A snoozed row goes to the end, and the selection stays in its place.
pub fn snooze(inbox: &mut Inbox) -> Result<()> {
    let (row, app, at) = (inbox.row()?.clone(), inbox.app.clone(), inbox.queue.at);
    let (how_long, run, said) = match row.is_put_off() {
        true => (SnoozeFor::Off, RunState::Idle, "is back in the queue"),
        false => (SnoozeFor::UntilChange, RunState::Snoozed, "is snoozed until it changes"),
    };
    inbox.say(Tone::Plain, format!("{} {said}.", row.task));
    inbox.queue.edit(&row.id, |row| row.run = run);
    inbox.queue.rearrange(|queue| queue.status.rows.sort_by_key(Row::is_put_off));
    inbox.select_row(if row.is_put_off() { inbox.queue.at } else { at });
    inbox.unsaved += 1;
    inbox.jobs.start(
        move || queue::snooze(&app.dirs, &row.task, how_long),
        |inbox, saved| {
            inbox.unsaved -= 1;
            (inbox.queue.changes, inbox.queue.needs_reload) = (inbox.queue.changes + 1, true);
            saved
        },
    );
    Ok(())
}

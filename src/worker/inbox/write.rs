//! The owner's own notes, replies, resolves and verdicts. Each becomes an accepted draft.

use anyhow::{Context, Result, ensure};

use super::input::{Input, Question};
use super::model::{Inbox, Mode, Tab};
use crate::worker::drafts::{Action, Author, Change, Store, threads};
use crate::worker::forge::TopicState;
use crate::worker::publish::view::Tone;

/// The version of the request that the diff shows.
fn shown(inbox: &Inbox) -> Result<Change> {
    inbox.task()?;
    let diff = inbox.item().and_then(|item| item.diff.as_ref());
    Ok(diff.context("The change is still being read.")?.change.clone())
}

/// The next check would retire such a draft, and the owner's text with it.
fn ensure_it_can_be_sent(inbox: &Inbox, action: &Action) -> Result<()> {
    let Some(item) = inbox.item() else { return Ok(()) };
    let is_merged = item.remote.as_ref().is_some_and(|it| it.topic.state == TopicState::Merged);
    ensure!(!is_merged, "This is merged, so agw cannot post to it. Press o to open it.");
    if let Action::Reply { thread } | Action::Resolve { thread } = action {
        ensure!(
            !item.is_resolved(thread),
            "This thread is resolved, so agw cannot post to it. Reopen it in the browser (o), then press c."
        );
    }
    Ok(())
}

/// A note on what the cursor is on, a reply there, or outside the diff a general note.
pub fn note(inbox: &mut Inbox) -> Result<()> {
    let is_in_diff = inbox.tab == Tab::Diff;
    if is_in_diff {
        inbox.guard.allow_key()?;
    }
    let action =
        inbox.diff().filter(|_| is_in_diff).map_or(Ok(Action::Note), |diff| diff.target())?;
    ask(inbox, action)
}

pub fn ask(inbox: &mut Inbox, action: Action) -> Result<()> {
    ensure_it_can_be_sent(inbox, &action)?;
    let (change, id) = (shown(inbox)?, inbox.row()?.id.clone());
    let earlier = inbox.abandoned.extract_if(.., |it| (&it.0, &it.1) == (&id, &action)).next();
    let input = Input::new(earlier.map(|(.., text)| text).unwrap_or_default());
    inbox.mode = Mode::Typing(Question::Text(action, change).into(), input);
    Ok(())
}

pub fn resolve(inbox: &mut Inbox) -> Result<()> {
    inbox.guard.allow_key()?;
    let thread = inbox.diff().and_then(|diff| diff.card()?.thread.clone());
    let thread = thread.context("The cursor is not on a thread. Press } to go to the next one.")?;
    save(inbox, &Action::Resolve { thread }, "", &shown(inbox)?)
}

pub fn save(inbox: &mut Inbox, action: &Action, text: &str, change: &Change) -> Result<()> {
    ensure_it_can_be_sent(inbox, action)?;
    let task = inbox.task()?;
    let mut store = Store::sync(&task)?;
    if let Some(remote) = inbox.item().and_then(|item| item.remote.as_ref()) {
        store.saw(Author::Owner, &threads::last_note_ids(&remote.topic, &remote.me))?;
    }
    let number = store.write_own(action, text, change)?.number;
    drop(store);
    inbox.diff().into_iter().for_each(|diff| diff.range_start = None);
    inbox.say(
        Tone::Good,
        format!("Draft {number} is in your review. Press S to see the review and send it."),
    );
    inbox.after_a_change()?;
    if matches!(action, Action::Verdict { .. }) {
        inbox.select_tab(Tab::Review);
    }
    Ok(())
}

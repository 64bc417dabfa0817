//! The yes: for one draft, or for the review.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::decide::{self, chosen};
use super::model::{Inbox, Tab};
use super::screen::Screen;
use crate::common::error::describe_inline;
use crate::worker::drafts::{self, Consent, Kind};
use crate::worker::publish::view::Tone;
use crate::worker::publish::{self, Blocker, Outcome, Preview, PublishContext, ReviewOutcome};

/// A second `y` this soon is a bounce or a held key, and no decision on what is shown next.
const BOUNCE: Duration = Duration::from_millis(700);
const STILL_CHECKING: &str = "Still checking with the forge.";

/// How a send ended, if not in an error.
enum Ended {
    /// With what to tell the owner.
    Sent(String),
    Changed(Vec<Preview>),
}

/// Accepts the selected draft, or with `at_once` sends it. On the review's tab it sends the review.
pub fn yes(inbox: &mut Inbox, screen: &mut Screen, at_once: bool) -> Result<()> {
    let preview = (inbox.tab != Tab::Review).then(|| chosen(inbox).cloned()).transpose()?;
    if let Some(why_not) = why_not(inbox, preview.as_ref()) {
        inbox.say(Tone::Warning, why_not);
        return Ok(());
    }
    inbox.last_yes = Some(Instant::now());
    let Some(preview) = preview else { return review(inbox) };
    let is_for_a_review = preview.draft.kind().is_some_and(Kind::is_for_a_review);
    if is_for_a_review && !at_once && !inbox.app.config.inbox.send_at_once {
        return decide::accept(inbox, &preview);
    }
    match preview.blocker() {
        _ if !preview.is_checked => inbox.say(Tone::Warning, STILL_CHECKING),
        Some(Blocker::Unsigned) => {
            let (settings, task) = (inbox.app.publish(), inbox.task()?);
            screen.suspend(|| publish::sign(&PublishContext::new(&settings, &task, true)))??;
            check_again(inbox);
            inbox.say(Tone::Warning, "The commits are signed. Press y to push them.");
        }
        _ => return single(inbox, screen, preview),
    }
    Ok(())
}

/// A yes counts only for what has been on the screen, to its end.
fn why_not(inbox: &mut Inbox, preview: Option<&Preview>) -> Option<&'static str> {
    if inbox.last_yes.is_some_and(|at| at.elapsed() < BOUNCE) {
        inbox.last_yes = Some(Instant::now());
        return Some("That was too quick for a second yes. Press y again.");
    } else if std::mem::take(&mut inbox.has_changed) {
        return Some("It changed while it was shown. Read it, then press y again.");
    } else if preview.is_some_and(|it| it.may_be_accepted().is_err()) {
        return None;
    }
    if inbox.tab == Tab::Diff {
        inbox.diff().filter(|diff| !diff.is_card_read())?.scroll_in_card();
    } else if inbox.pager.is_read {
        return None;
    } else {
        inbox.pager.scroll_by(inbox.pager.page_step());
    }
    Some("There was more to read. Press y again.")
}

/// Forgets the last check of the selected item, so that no yes rests on it.
pub fn check_again(inbox: &mut Inbox) {
    let Some(item) = inbox.item_mut() else { return };
    if let Some(task) = &item.task {
        let unchecked = item.drafts.iter().map(|it| (it.id, Preview::unchecked(task, it.clone())));
        item.previews = unchecked.collect();
    }
    (item.local.is_needed, item.check.is_needed, item.trouble) = (true, true, None);
    inbox.select_tab(inbox.tab);
}

fn single(inbox: &mut Inbox, screen: &mut Screen, preview: Preview) -> Result<()> {
    let (draft, settings) = (preview.draft.clone(), inbox.app.publish());
    let approved = preview.approve(Consent::Yes).context("Not sent")?;
    let send = move |attended, tell: &dyn Fn(&str)| {
        Ok(match publish::publish(&settings, approved, attended, tell)? {
            Outcome::Sent { url, notices } => {
                Ended::Sent(format!("Sent: {url} {}", notices.join(" ")))
            }
            Outcome::AlreadySent { url } => Ended::Sent(format!("Already posted: {url}")),
            Outcome::Changed(now) => Ended::Changed(vec![*now]),
        })
    };
    let (id, tab) = (inbox.row()?.id.clone(), inbox.tab);
    if draft.kind().is_some_and(Kind::acts_on_commits) {
        // git may want a passphrase.
        let outcome = screen.suspend(|| {
            eprintln!("Sending…");
            send(true, &|news| eprintln!("{news}"))
        })?;
        inbox.last_yes = Some(Instant::now());
        if !ended(inbox, &id, &[], outcome) {
            return Ok(());
        }
    } else {
        inbox.say(Tone::Faint, format!("Sending {}…", drafts::numbers([&draft])));
        in_background(inbox, vec![draft.id], move |tell| send(false, tell))?;
    }
    if tab != Tab::Diff {
        inbox.advance(Some(&draft));
    }
    Ok(())
}

fn review(inbox: &mut Inbox) -> Result<()> {
    let review = inbox.item().and_then(|item| item.review()).context(STILL_CHECKING)??;
    let ids = Vec::from_iter(review.members.iter().map(|member| member.draft.id));
    let (settings, task, approved) = (inbox.app.publish(), inbox.task()?, review.approve()?);
    inbox.say(Tone::Faint, format!("Sending your review of {}…", task.name));
    in_background(inbox, ids, move |tell| {
        Ok(match publish::publish_review(&settings, &task, approved, false, tell)? {
            ReviewOutcome::Sent { url } => Ended::Sent(format!("Sent: {url}")),
            ReviewOutcome::Changed(now) => Ended::Changed([now.members, now.left_out].concat()),
        })
    })?;
    inbox.next_item();
    Ok(())
}

fn in_background(
    inbox: &mut Inbox,
    drafts: Vec<u32>,
    send: impl FnOnce(&dyn Fn(&str)) -> Result<Ended> + Send + 'static,
) -> Result<()> {
    let (id, tell) = (inbox.row()?.id.clone(), inbox.jobs.teller(Tone::Warning));
    if let Some(item) = inbox.item_mut() {
        item.sending.extend(&drafts);
        item.failure = None;
    }
    inbox.jobs.start(
        move || send(&tell),
        move |inbox, outcome| {
            ended(inbox, &id, &drafts, outcome);
            Ok(())
        },
    );
    inbox.after_a_change()
}

/// Returns whether it was sent. A failure stays in the item's row, since the owner has moved on.
fn ended(inbox: &mut Inbox, id: &str, drafts: &[u32], outcome: Result<Ended>) -> bool {
    inbox.read_files(id);
    inbox.queue.needs_reload = true;
    let Some(item) = inbox.items.get_mut(id) else { return false };
    item.sending.retain(|draft| !drafts.contains(draft));
    item.check.is_needed = true;
    let task = item.task.as_ref().map(|task| task.name.to_string()).unwrap_or_default();
    let said = match outcome {
        Ok(Ended::Sent(said)) => Ok(said),
        Ok(Ended::Changed(now)) => {
            item.adopt(now);
            Err("not sent: it changed after it was shown. Read it again".to_owned())
        }
        Err(cause) => Err(describe_inline(&cause)),
    };
    item.failure = said.clone().err();
    let is_sent = said.is_ok();
    match said.map_err(|failure| format!("{task}: {failure}")) {
        Ok(said) => inbox.say(Tone::Good, said),
        Err(failure) if inbox.is_quitting => inbox.unseen_failure = Some(failure),
        Err(failure) => inbox.say(Tone::Bad, failure),
    }
    if inbox.is_selected(id) {
        inbox.show();
    }
    is_sent
}

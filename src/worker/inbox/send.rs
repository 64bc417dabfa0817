//! Confirming and sending one draft, or the review.

use std::time::Instant;

use anyhow::{Context, Result, ensure};

use super::decide::{self, chosen};
use super::guard::MOMENT;
use super::item::Item;
use super::model::{Inbox, Tab};
use super::screen::Screen;
use crate::common::error::describe_inline;
use crate::common::text;
use crate::worker::drafts::{self, Consent, Kind};
use crate::worker::publish::view::Tone;
use crate::worker::publish::{self, Blocker, Outcome, Preview, PublishContext, ReviewOutcome};

const STILL_CHECKING: &str = "Still checking with the forge.";

/// How a send ended, if not in an error.
enum Ended {
    /// With what to tell the owner.
    Sent(String),
    Changed(Vec<Preview>),
}

/// Accepts the selected draft, or with `at_once` sends it. On the review's tab it sends the review.
pub fn confirm(inbox: &mut Inbox, screen: &mut Screen, at_once: bool) -> Result<()> {
    let preview = (inbox.tab != Tab::Review).then(|| chosen(inbox).cloned()).transpose()?;
    // A bounce or a held key is no decision on what is shown next.
    if inbox.last_confirmation.is_some_and(|at| at.elapsed() < MOMENT) {
        inbox.last_confirmation = Some(Instant::now());
        inbox.say(
            Tone::Warning,
            "Ignored, since it came right after your last confirmation. Press y again.",
        );
        return Ok(());
    }
    inbox.guard.allow_confirmation()?;
    let is_for_a_review = |it: &Preview| it.draft.kind().is_some_and(Kind::is_for_a_review);
    let accepts = preview.as_ref().is_some_and(is_for_a_review)
        && !at_once
        && !inbox.app.config.inbox.send_at_once;
    // A card in the diff names neither the destination nor the account.
    if let Some(preview) = preview.as_ref().filter(|_| inbox.tab == Tab::Diff && !accepts) {
        inbox.last_confirmation = Some(Instant::now());
        inbox.select_tab(Tab::Draft(preview.draft.id));
        let key = if at_once { 'Y' } else { 'y' };
        inbox.say(
            Tone::Warning,
            format!("Check the destination, then press {key} again to send it."),
        );
        return Ok(());
    }
    if preview.as_ref().is_none_or(|it| it.may_be_accepted().is_ok()) && scroll_to_unread(inbox) {
        inbox.say(Tone::Warning, "There was more to read. Press y again.");
        return Ok(());
    }
    inbox.last_confirmation = Some(Instant::now());
    let Some(preview) = preview else { return review(inbox) };
    if accepts {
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

/// A confirmation counts only for what has been on the screen, to its end. True if there was more.
fn scroll_to_unread(inbox: &mut Inbox) -> bool {
    if inbox.tab == Tab::Diff {
        let unread = inbox.diff().filter(|diff| !diff.is_card_read());
        return unread.map(|diff| diff.scroll_in_card()).is_some();
    }
    if !inbox.pager.is_read {
        inbox.pager.scroll_by(inbox.pager.page_step());
    }
    !inbox.pager.is_read
}

/// Forgets the last check of the selected item, so that no confirmation relies on it.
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
    inbox.refuse_in_sample("sends the draft")?;
    let (draft, settings) = (preview.draft.clone(), inbox.app.publish());
    let approved = preview.approve(Consent::Confirmed).context("Not sent")?;
    let send = move |attended, tell: &dyn Fn(&str)| {
        Ok(match publish::publish(&settings, approved, attended, tell)? {
            Outcome::Sent { url, notices } => {
                Ended::Sent(format!("Sent: {url} {}", notices.join(" ")))
            }
            Outcome::AlreadySent { url } => Ended::Sent(format!("Already posted: {url}")),
            Outcome::Changed(now) => Ended::Changed(vec![*now]),
        })
    };
    let id = inbox.row()?.id.clone();
    if draft.kind().is_some_and(Kind::acts_on_commits) {
        // git may want a passphrase.
        let outcome = screen.suspend(|| {
            eprintln!("Sending…");
            send(true, &|news| eprintln!("{news}"))
        })?;
        inbox.last_confirmation = Some(Instant::now());
        if !ended(inbox, &id, &[draft.id], outcome) {
            return Ok(());
        }
    } else {
        inbox.say(Tone::Faint, format!("Sending {}…", drafts::numbers([&draft])));
        in_background(inbox, vec![draft.id], move |tell| send(false, tell))?;
    }
    inbox.advance(Some(&draft));
    Ok(())
}

fn review(inbox: &mut Inbox) -> Result<()> {
    inbox.refuse_in_sample("sends the review")?;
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
    let (id, tell) = (inbox.row()?.id.clone(), inbox.jobs.reporter(Tone::Warning));
    if let Some(item) = inbox.item_mut() {
        item.sending.extend(&drafts);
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
    item.check.is_needed = true;
    let said = match outcome {
        Ok(Ended::Sent(said)) => Ok(said),
        Ok(Ended::Changed(now)) => {
            item.adopt(now);
            Err("not sent: it changed after it was shown. Read it again".to_owned())
        }
        Err(cause) => Err(describe_inline(&cause)),
    };
    item.end_send(drafts, said.clone().err());
    let is_sent = said.is_ok();
    match said.map_err(|failure| with_its_task(item, &failure)) {
        Ok(said) => inbox.say(Tone::Good, said),
        Err(failure) => inbox.say(Tone::Bad, failure),
    }
    if inbox.is_selected(id) {
        inbox.show();
    }
    is_sent
}

fn with_its_task(item: &Item, cause: &str) -> String {
    format!("{}: {cause}", item.task.as_ref().map_or("", |task| task.name.as_str()))
}

/// Stops waiting for what is on its way.
pub fn cut_off(inbox: &mut Inbox) {
    for item in inbox.items.values_mut().filter(|item| !item.sending.is_empty()) {
        let cause = "a send was interrupted; `agw-run drafts` shows what was sent";
        item.end_send(&item.sending.clone(), Some(cause.into()));
    }
}

/// On exit, since the owner had moved on when a send in the background failed.
pub fn report_failures(inbox: &Inbox) -> Result<()> {
    let mut lines = Vec::new();
    for item in inbox.items.values() {
        lines.extend(item.failures.iter().map(|failure| with_its_task(item, &failure.cause)));
    }
    lines.sort();
    ensure!(lines.is_empty(), "{} failed:\n{}", text::count(lines.len(), "send"), lines.join("\n"));
    Ok(())
}

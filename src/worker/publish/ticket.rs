//! The drafts that go to a task's ticket, and the one that runs the owner's post-hooks.

use sha2::{Digest, Sha256};

use super::digest;
use super::prelude::*;
use crate::common::error::{self, describe_inline};
use crate::worker::drafts::Unwatched;
use crate::worker::git::patch::PLAIN;
use crate::worker::hooks::{self, Hooks, Output};
use crate::worker::http::write;
use crate::worker::task::TicketLink;
use crate::worker::tracker::{Connection, Ticket};

pub fn comment(context: &PublishContext, preview: &mut Preview) -> Result<Plan> {
    let (link, tracker, ticket) = read_ticket(context, preview)?;
    if ticket.status.stage.is_closed() {
        preview.remark(format!("The ticket is now {}.", ticket.status.name));
    }
    // By this id, no retry and no other worker can double the comment.
    let id = match link.closing_comment.filter(|closing| closing.draft == preview.draft.id) {
        Some(closing) => closing.id,
        None => {
            let hash = Sha256::digest(digest(&[&link.id, &preview.body]));
            uuid::Builder::from_random_bytes(hash[..16].try_into()?).into_uuid().to_string()
        }
    };
    if link.tracker.is_forge
        && let Some(url) = tracker.comment_url(&link.id, &id)?
    {
        return Err(Blocker::AlreadySent(url).into());
    }
    let call = tracker.add_comment(&link.id, &id, &preview.body)?;
    Ok(Plan::single(Step::Tracker(vec![call]), DeliveryCheck::Commented(id)))
}

pub fn status(context: &PublishContext, preview: &mut Preview, name: &str) -> Result<Plan> {
    let (link, tracker, ticket) = read_ticket(context, preview)?;
    let wanted = ticket.team.status(link.tracker, name);
    let wanted = wanted.map_err(|error| Blocker::Blocked(describe_inline(&error)))?;
    if ticket.status.id == wanted.id || ticket.status.stage.is_closed() {
        retire!("{} is {} already", link.tracker.reference(&link.identifier), ticket.status.name);
    }
    preview.destination += &format!(", from {} to {}", ticket.status.name, wanted.name);
    let calls = tracker.set_status(&link.id, wanted)?;
    Ok(Plan::single(Step::Tracker(calls), DeliveryCheck::Moved(wanted.id.clone())))
}

fn read_ticket(
    context: &PublishContext,
    preview: &mut Preview,
) -> Result<(TicketLink, Connection, Ticket)> {
    let (link, tracker) = connect(context)?;
    let title = link.tracker.title;
    preview.is_for_a_forges_issue = link.tracker.is_forge;
    preview.destination = if link.tracker.is_forge {
        link.id.clone()
    } else {
        format!("{} on {title}", link.identifier)
    };
    (preview.account, preview.url) = (tracker.account(), link.url.clone());
    let pending = drafts::pending(context.task)?;
    if let Some(push) = pending.iter().find(|draft| draft.kind() == Some(Kind::Push)) {
        preview.remark(format!("The push, draft {}, has not been sent.", push.number));
    }
    let Some(ticket) = tracker.ticket(&link.id).context(title)? else {
        retire!("the ticket was deleted or archived")
    };
    Ok((link, tracker, ticket))
}

fn connect(context: &PublishContext) -> Result<(TicketLink, Connection)> {
    let Some(link) = TicketLink::load(context.task)? else {
        block!("{} has no ticket; reject this draft", context.task.name)
    };
    let tracker = context
        .settings
        .keys
        .connect(link.tracker, &link.source, &link.id)
        .context(link.tracker.title)?;
    Ok((link, tracker))
}

pub fn find_comment(context: &PublishContext, id: &str) -> Result<Option<String>> {
    let (link, tracker) = connect(context)?;
    Ok(tracker.comment_url(&link.id, id)?)
}

pub fn find_status(context: &PublishContext, id: &str) -> Result<Option<String>> {
    let (link, tracker) = connect(context)?;
    Ok(tracker.ticket(&link.id)?.filter(|ticket| ticket.status.id == id).map(|_| link.url))
}

pub fn send(context: &PublishContext, calls: &[Call], delivery: &DeliveryCheck) -> WriteResult<()> {
    let (link, tracker) = connect(context).map_err(WriteError::refused)?;
    let send =
        |call| write::send(tracker.client(), call).and_then(|it| Ok(tracker.check_answer(it)?));
    let sent = calls.iter().try_for_each(send);
    if let (Ok(()), DeliveryCheck::Moved(id)) = (&sent, delivery) {
        tracker.confirm_status(&link.id, id)?;
    }
    // A comment whose id is taken was made by a worker that then died.
    if sent.is_err()
        && let DeliveryCheck::Commented(id) = delivery
        && let Ok(Some(_)) = tracker.comment_url(&link.id, id)
    {
        return Ok(());
    }
    sent
}

/// The commands come from the config, never from the draft, which an agent can write.
pub fn post_hooks(context: &PublishContext, preview: &mut Preview) -> Result<Plan> {
    let (task, hooks) = (context.task, context.settings.hooks.of(context.task)?);
    if hooks.post().is_empty() {
        retire!("no post-hook applies to this task");
    }
    let tip = task.tip()?;
    preview.destination = format!("this machine, on {} at {}", task.branch, tip.short());
    (preview.account, preview.body) = ("you".into(), hooks.post().join("\n"));
    preview.subject.commits = Some(Commits::of(task, &task.base, None, &tip)?);
    preview.remark("These run outside the sandbox, and may run the agent's code.");
    if context.holder()?.is_some() {
        block!("the task is running or open; wait until that has ended");
    }
    // A hook may commit or push whatever is there.
    if let Some(objection) = task.objection_to_hooks()? {
        block!("{objection}");
    }
    let changed = task.git()?.args(["status", "--short", "--untracked-files=all"]).text()?;
    if !changed.is_empty() {
        let files: Vec<&str> = changed.lines().filter_map(|line| line.get(3..)).collect();
        preview.remark(format!("Not committed, and not shown: {}.", files.join(", ")));
    }
    let mut edits = Sha256::new();
    task.git()?.args(["diff", "--binary"]).args(PLAIN).arg("HEAD").chunks(|it| edits.update(it))?;
    preview.pin = digest(&[&tip, &preview.body, &changed, &text::hex(&edits.finalize())]);
    Ok(Plan::single(Step::PostHooks(hooks), DeliveryCheck::HooksEnded))
}

pub fn run_post_hooks(context: &PublishContext, hooks: &Hooks) -> WriteResult<()> {
    let PublishContext { settings, task, attended, .. } = *context;
    let lock =
        &TaskLock::take(&settings.dirs, &task.name, Holder::Worker).map_err(WriteError::refused)?;
    let mut tell = |line: &str| {
        if attended {
            error::tell(&[line.to_owned()]);
        }
    };
    let _unwatched = Unwatched::begin(task).map_err(WriteError::refused)?;
    let stop = &|| lock.is_asked_to_stop();
    let runner = hooks::Runner { settings: &settings.hooks, task, lock, hooks, stop };
    runner.post(&|| Ok(()), &mut Output::new(&mut tell)).map_err(WriteError::refused)
}

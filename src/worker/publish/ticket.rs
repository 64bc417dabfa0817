//! The drafts that go to a task's ticket, and the one that runs the owner's post-hooks.

use anyhow::{Context, Result};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::commits::Commits;
use super::plan::{Plan, Step, blocked, retired};
use super::{Desk, Review, digest};
use crate::common::error::describe_inline;
use crate::common::text::hex;
use crate::worker::drafts::{Kind, Proof, Store};
use crate::worker::forge::ForgeError;
use crate::worker::forge::write::{self, WriteError};
use crate::worker::git::patch::PLAIN;
use crate::worker::git::short;
use crate::worker::task::{Holder, TaskLock};
use crate::worker::ticket::linear::{Linear, Ticket};
use crate::worker::ticket::log::Transcript;
use crate::worker::ticket::{Hooks, Link, hooks};

pub fn comment(desk: &Desk, review: &mut Review) -> Result<Plan> {
    let (link, ticket) = look(desk, review)?;
    if ticket.status.stage.is_closed() {
        review.remarks.push(format!("The ticket is {} by now.", ticket.status.name));
    }
    // Linear takes an id only once, so no retry and no other worker can double the comment.
    let id = match link.closing_comment.filter(|closing| closing.draft == review.draft.id) {
        Some(closing) => closing.id,
        None => {
            let hash = Sha256::digest(digest(&[&link.id, &review.body]));
            uuid::Builder::from_random_bytes(hash[..16].try_into()?).into_uuid().to_string()
        }
    };
    let variables = json!({"id": id, "ticket": link.id, "body": review.body});
    Ok(Plan::single(Step::Linear { name: "Comment", variables }, Proof::Commented(id)))
}

pub fn status(desk: &Desk, review: &mut Review, name: &str) -> Result<Plan> {
    let (link, ticket) = look(desk, review)?;
    let wanted = ticket.team.status(name);
    let wanted = wanted.map_err(|error| blocked(describe_inline(&error)))?;
    if ticket.status.id == wanted.id || ticket.status.stage.is_closed() {
        return Err(retired(format!("{} is {} already", link.identifier, ticket.status.name)));
    }
    review.destination += &format!(", from {} to {}", ticket.status.name, wanted.name);
    let variables = json!({"id": link.id, "status": wanted.id});
    Ok(Plan::single(Step::Linear { name: "Move", variables }, Proof::Moved(wanted.id.clone())))
}

fn look(desk: &Desk, review: &mut Review) -> Result<(Link, Ticket)> {
    let (link, linear) = connect(desk)?;
    review.destination = format!("{} on Linear", link.identifier);
    (review.account, review.url) = ("your Linear key".into(), link.url.clone());
    let pending = Store::open(desk.task)?.pending();
    if let Some(push) = pending.iter().find(|draft| draft.kind() == Some(Kind::Push)) {
        review.remarks.push(format!("The push, draft {}, has not been sent.", push.number));
    }
    let ticket = linear.ticket(&link.id).context("Linear")?;
    Ok((link, ticket.ok_or_else(|| retired("the ticket was deleted or archived"))?))
}

fn connect(desk: &Desk) -> Result<(Link, Linear)> {
    let none = || blocked(format!("{} has no ticket; reject this draft", desk.task.name));
    let link = Link::load(desk.task)?.ok_or_else(none)?;
    let linear = link.connect(desk.app).context("Linear")?;
    Ok((link, linear))
}

pub fn find_comment(desk: &Desk, id: &str) -> Result<Option<String>> {
    let (link, linear) = connect(desk)?;
    Ok(linear.comment(&link.id, id)?.map(|comment| comment.url))
}

pub fn find_status(desk: &Desk, id: &str) -> Result<Option<String>> {
    let (link, linear) = connect(desk)?;
    Ok(linear.ticket(&link.id)?.filter(|ticket| ticket.status.id == id).map(|_| link.url))
}

pub fn send(desk: &Desk, name: &str, variables: &Value) -> Result<Value, WriteError> {
    let (link, linear) = connect(desk).map_err(not_done)?;
    let sent = Linear::succeeded(write::mutate(
        &linear.client,
        &Linear::operation(name),
        variables.clone(),
    ));
    // A comment whose id is taken was made by a worker that then died.
    let is_there = || {
        let id = variables["id"].as_str().filter(|_| name == "Comment");
        id.is_some_and(|id| matches!(linear.comment(&link.id, id), Ok(Some(_))))
    };
    match sent {
        Err(error) if !is_there() => Err(error),
        _ => Ok(Value::Null),
    }
}

/// The commands come from the config, never from the draft, which an agent can write.
pub fn post_hooks(desk: &Desk, review: &mut Review) -> Result<Plan> {
    let (task, hooks) = (desk.task, hooks::of(desk.app, desk.task)?);
    if hooks.post().is_empty() {
        return Err(retired("no post-hook applies to this task"));
    }
    let tip = task.tip()?;
    review.destination = format!("this machine, on {} at {}", task.branch, short(&tip));
    (review.account, review.body) = ("you".into(), hooks.post().join("\n"));
    review.subject.commits = Some(Commits::of(task, &task.base, None, &tip)?);
    review.remarks.push("These run outside the sandbox, and may run the agent's code.".into());
    if TaskLock::holder(desk.app, &task.name)?.is_some() {
        return Err(blocked("the task is running or open; wait until that has ended"));
    }
    // A hook may commit or push whatever is there.
    if let Some(objection) = task.objection_to_hooks()? {
        return Err(blocked(objection));
    }
    let changed = task.git()?.args(["status", "--short", "--untracked-files=all"]).text()?;
    if !changed.is_empty() {
        let files: Vec<&str> = changed.lines().filter_map(|line| line.get(3..)).collect();
        review.remarks.push(format!("Not committed, and not shown: {}.", files.join(", ")));
    }
    let mut edits = Sha256::new();
    task.git()?.args(["diff", "--binary"]).args(PLAIN).arg("HEAD").chunks(|it| edits.update(it))?;
    review.pin = digest(&[&tip, &review.body, &changed, &hex(&edits.finalize())]);
    Ok(Plan::single(Step::PostHooks(hooks), Proof::HooksEnded))
}

pub fn run_post_hooks(desk: &Desk, hooks: &Hooks) -> Result<Value, WriteError> {
    let Desk { app, task, attended, .. } = *desk;
    let lock = &TaskLock::take(app, &task.name, Holder::Worker).map_err(not_done)?;
    let mut tell = |line: &str| {
        if attended {
            crate::common::error::tell(&[line.to_owned()]);
        }
    };
    let runner = hooks::Runner { app, task, lock, hooks, stop: &|| lock.is_asked_to_stop() };
    runner.post(&|| Ok(()), &mut Transcript::new(&mut tell)).map_err(not_done)?;
    Ok(Value::Null)
}

fn not_done(error: anyhow::Error) -> WriteError {
    WriteError::NotDone(ForgeError::Refused(format!("{error:#}")))
}

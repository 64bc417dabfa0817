//! Opening a request from a task's branch.

use super::prelude::*;
use super::prepare;
use crate::worker::forge::{Found, NewRequest, marker};

pub fn prepare(context: &PublishContext, preview: &mut Preview, title: &str) -> Result<Plan> {
    let task = context.task;
    if context.has_request() {
        retire!("{} is open already", context.locator()?);
    }
    let (forge, project) = context.project()?;
    let tip = task.tip()?;
    preview.destination =
        format!("{}/{project}, {} into {}", forge.name(), task.branch, task.target);
    preview.url = format!("{}/{project}", forge.base());
    preview.subject.commits = Some(Commits::of(task, &task.base, None, &tip)?);
    preview.pin = tip.to_string();
    preview.account = context.me()?.into();
    if let Some(found) = find(context)? {
        retire!("the branch has a request already: {}", found.url);
    }
    if !context.target()?.has(context, &tip)? {
        let cause = format!("{} is not on the remote yet; send the push first", tip.short());
        return Err(Blocker::Follows(cause).into());
    }
    let marker = prepare::marker(preview, &preview.destination);
    let body = &marker::marked(&preview.body, &marker);
    let request = NewRequest { project, branch: &task.branch, target: &task.target, title, body };
    Ok(Plan::single(Step::Forge(forge.kind.open(&request)), Proof::Opened(marker)))
}

pub fn find(context: &PublishContext) -> Result<Option<Found>> {
    let (forge, project) = context.project()?;
    let found = forge.kind.find_open(context.api()?, project, &context.task.branch)?;
    Ok(found.inspect(|found| context.found_request.set(Some(found.number))))
}

/// Makes a request that was found or opened the task's own. A task for an issue keeps its issue.
pub fn link(context: &PublishContext) -> Result<()> {
    let Some(number) = context.found_request.take() else { return Ok(()) };
    let locator = context.request_locator(number)?;
    context.task.clone().update(|record| {
        record.locator.get_or_insert(locator);
    })
}

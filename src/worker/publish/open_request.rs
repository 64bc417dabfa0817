//! Opening a request from a task's branch.

use anyhow::Result;

use super::commits::Commits;
use super::plan::{Plan, Step, follows, retired};
use super::{Preview, PublishContext, prepare};
use crate::worker::drafts::Proof;
use crate::worker::forge::marker::marked;
use crate::worker::forge::{Found, Locator, NewRequest, TopicKind};

pub fn prepare(context: &PublishContext, preview: &mut Preview, title: &str) -> Result<Plan> {
    let task = context.task;
    if context.has_request() {
        return Err(retired(format!("{} is open already", context.locator()?)));
    }
    let (forge, project) = context.project()?;
    let tip = task.tip()?;
    preview.destination =
        format!("{}/{project}, {} into {}", forge.name(), task.branch, task.target);
    preview.url = format!("{}/{project}", forge.base());
    preview.subject.commits = Some(Commits::of(task, &task.base, None, &tip)?);
    preview.pin = tip.to_string();
    preview.account.clone_from(&context.api()?.me);
    if let Some(found) = find(context)? {
        return Err(retired(format!("the branch has a request already: {}", found.url)));
    }
    if !context.target()?.has(context, &tip)? {
        let commit = tip.short();
        return Err(follows(format!("{commit} is not on the remote yet; send the push first")));
    }
    let marker = prepare::marker(preview, &preview.destination);
    let body = &marked(&preview.body, &marker);
    let request = NewRequest { project, branch: &task.branch, target: &task.target, title, body };
    Ok(Plan::single(Step::Forge(forge.kind.open(&request)), Proof::Opened(marker)))
}

/// The open request from the task's branch.
pub fn find(context: &PublishContext) -> Result<Option<Found>> {
    let (forge, project) = context.project()?;
    let found = forge.kind.find_request(context.api()?, project, &context.task.branch)?;
    Ok(found.inspect(|found| context.found_request.set(Some(found.number))))
}

/// Makes a request that was found or opened the task's own. A task for an issue keeps its issue.
pub fn link(context: &PublishContext) -> Result<()> {
    let Some(number) = context.found_request.take() else { return Ok(()) };
    let (forge, project) = context.project()?;
    let (forge, project) = (forge.name(), project.clone());
    context.task.clone().update(|record| {
        record.locator.get_or_insert(Locator { forge, project, kind: TopicKind::Request, number });
    })
}

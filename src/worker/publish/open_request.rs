//! Opening a request from a task's branch.

use anyhow::Result;

use super::commits::Commits;
use super::forges::{Found, NewRequest, dialect, marked};
use super::plan::{Plan, follows, retired};
use super::{Desk, Review, prepare};
use crate::worker::drafts::Proof;
use crate::worker::forge::{Locator, TopicKind};
use crate::worker::git::short;

pub fn prepare(desk: &Desk, review: &mut Review, title: &str) -> Result<Plan> {
    let task = desk.task;
    if desk.has_request() {
        return Err(retired(format!("{} is open already", desk.locator()?)));
    }
    let (forge, project) = desk.project()?;
    let tip = task.tip()?;
    review.destination =
        format!("{}/{project}, {} into {}", forge.name(), task.branch, task.target);
    review.url = format!("{}/{project}", forge.base());
    review.subject.commits = Some(Commits::of(task, &task.base, None, &tip)?);
    review.pin.clone_from(&tip);
    review.account.clone_from(&desk.source()?.me);
    if let Some(found) = find(desk)? {
        return Err(retired(format!("the branch has a request already: {}", found.url)));
    }
    if !desk.target()?.has(desk, &tip)? {
        let commit = short(&tip);
        return Err(follows(format!("{commit} is not on the remote yet; send the push first")));
    }
    let marker = prepare::marker(review, &review.destination);
    let body = &marked(&review.body, &marker);
    let request = NewRequest { project, branch: &task.branch, target: &task.target, title, body };
    Ok(Plan::single(dialect(forge.kind).open(&request), Proof::Opened(marker)))
}

/// The open request from the task's branch, which becomes the task's own.
pub fn find(desk: &Desk) -> Result<Option<Found>> {
    let (forge, project) = desk.project()?;
    let found = dialect(forge.kind).find(desk.source()?, project, &desk.task.branch)?;
    if let Some(found) = &found {
        link(desk, found.number)?;
    }
    Ok(found)
}

/// A task that belongs to an issue stays with that issue.
pub fn link(desk: &Desk, number: u64) -> Result<()> {
    let (forge, project) = desk.project()?;
    let (forge, project) = (forge.name(), project.clone());
    desk.task.clone().update(|record| {
        record.locator.get_or_insert(Locator { forge, project, kind: TopicKind::Request, number });
    })
}

//! Opening a request from a task's branch.

use super::prelude::*;
use super::{Target, prepare};
use crate::worker::forge::{
    Found, Locator, NewRequest, Remote, Repository, Route, TopicKind, marker,
};
use crate::worker::task::TicketLink;

/// Where a task's request would be opened.
pub struct Opening {
    route: Route,
    /// The clone's remote for that project, if it is not the task's.
    remote: Option<String>,
    /// Why it stays in a fork.
    remark: Option<String>,
}

impl Opening {
    /// From the owner's own fork it goes upstream. A team's fork may be where the team works, and
    /// what is meant for the team must not be offered to strangers.
    pub fn of(context: &PublishContext) -> Result<Self> {
        let (task, (forge, project), api) = (context.task, context.project()?, context.api()?);
        let read = |project: &str| match forge.kind.repository(api, project) {
            Err(ApiError::NotFound) => {
                Ok(Repository { project: project.into(), ..Repository::default() })
            }
            found => found,
        };
        let pushed_to = Remote::at(&task.clone, "", &Target::of(context)?.url);
        let from = read(&pushed_to.and_then(|it| it.project_on(forge)).unwrap_or(project.clone()))?;
        let (mut to, mut remote, mut remark) = (project.clone(), None, None);
        if let Some(parent) =
            from.parent.as_ref().filter(|_| from.project.eq_ignore_ascii_case(project))
        {
            let is_parent = |it: &Remote| {
                it.project_on(forge).is_some_and(|it| it.eq_ignore_ascii_case(parent))
            };
            let upstream = Remote::all_of(&task.clone).into_iter().find(is_parent);
            let is_own =
                project.split('/').next().is_some_and(|it| it.eq_ignore_ascii_case(&api.me));
            let stays = |remedy: String| {
                Some(format!("{project} is a fork of {parent}. To open it there, {remedy}."))
            };
            match upstream {
                Some(upstream) if is_own => (to, remote) = (parent.clone(), Some(upstream.name)),
                Some(it) => {
                    remark =
                        stays(format!("run `agw-run setup {} --remote {}`", task.name, it.name))
                }
                None => remark = stays("add that to your clone as the remote `upstream`".into()),
            }
        }
        let to = if to.eq_ignore_ascii_case(&from.project) { from.clone() } else { read(&to)? };
        Ok(Self { route: Route { from, branch: task.branch.clone(), to }, remote, remark })
    }
}

pub fn prepare(context: &PublishContext, preview: &mut Preview, title: &str) -> Result<Plan> {
    let task = context.task;
    if context.has_request() {
        retire!("{} is open already", context.locator()?);
    }
    let (forge, tip) = (context.project()?.0, task.tip()?);
    preview.subject.commits = Some(Commits::of(task, &task.base, None, &tip)?);
    let Opening { route, remote, remark } = context.opening()?;
    let project = &route.to.project;
    let fork =
        if route.is_from_fork() { format!(" of {}", route.from.project) } else { String::new() };
    preview.destination =
        format!("{}/{project}, {}{fork} into {}", forge.name(), task.branch, task.target);
    preview.url = format!("{}/{project}", forge.base());
    preview.remarks.extend(remark.clone());
    if let Some(issue) = issue_of(context)? {
        close_issue(&mut preview.body, &issue, project);
    }
    preview.pin = tip.to_string();
    preview.account = context.me()?.into();
    if let Some(found) = find(context)? {
        retire!("the branch already has a merge request: {}", found.url);
    }
    if let Some(upstream) = remote {
        // The fork's own copy of the target may have commits that would go along.
        let base = context.base_on(upstream)?;
        preview.subject.commits = Some(Commits::of(task, &base, None, &tip)?);
    }
    if !context.target()?.has(context, &tip)? {
        let cause = format!("{} is not on the remote yet; send the push first", tip.short());
        return Err(Blocker::Follows(cause).into());
    }
    let marker = prepare::marker(preview, &preview.destination);
    let body = &marker::marked(&preview.body, &marker);
    let request = NewRequest { route, target: &task.target, title, body };
    Ok(Plan::single(Step::Forge(forge.kind.open(&request)), DeliveryCheck::Opened(marker)))
}

/// The issue that the task is for, as a ticket or by the owner's own choice.
fn issue_of(context: &PublishContext) -> Result<Option<Locator>> {
    let forge = context.project()?.0.name();
    let of_ticket = TicketLink::load(context.task)?.filter(|link| link.tracker.is_forge);
    let of_ticket =
        of_ticket.and_then(|it| Locator::from_label(&forge, it.id.strip_prefix(&forge)?.get(1..)?));
    Ok(of_ticket.or(context.task.locator.clone()))
}

/// Adds the words on which every forge closes the issue at the merge, unless the text names the
/// issue in such words, or says that it is only a part of it.
fn close_issue(body: &mut String, issue: &Locator, project: &str) {
    const VERBS: [&str; 10] = [
        "close", "closes", "closed", "fix", "fixes", "fixed", "resolve", "resolves", "resolved",
        "refs",
    ];
    let is_here = issue.project.eq_ignore_ascii_case(project);
    let reference = if is_here { format!("#{}", issue.number) } else { issue.to_string() };
    let words =
        Vec::from_iter(body.split_whitespace().map(|it| it.trim_end_matches(['.', ',', ':'])));
    let says_it = |pair: &[&str]| VERBS.contains(&&*pair[0].to_lowercase()) && pair[1] == reference;
    if !words.windows(2).any(says_it) {
        *body = format!("{body}\n\nCloses {reference}.").trim_start_matches('\n').to_owned();
    }
}

pub fn find(context: &PublishContext) -> Result<Option<Found>> {
    let found = context.forge()?.find_open(context.api()?, &context.opening()?.route)?;
    Ok(found.inspect(|found| context.found_request.set(Some(found.number))))
}

/// Makes a request that was found or opened the task's own, in the place of an issue.
pub fn link(context: &PublishContext) -> Result<()> {
    let Some(number) = context.found_request.take() else { return Ok(()) };
    let (forge, Opening { route, remote, .. }) = (context.project()?.0.name(), context.opening()?);
    let locator =
        Locator { forge, project: route.to.project.clone(), kind: TopicKind::Request, number };
    context.task.clone().update(|record| {
        record.locator = Some(locator);
        // Only that remote has the request's ref.
        record.remote = remote.clone().or(record.remote.take());
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_closing_reference_is_there_once() {
        let issue = Locator::from_label("forge", "acme/shop#3").unwrap();
        for (body, project, expected) in [
            ("", "acme/shop", "Closes #3."),
            ("It fixes #3.", "acme/shop", "It fixes #3."),
            ("Refs #3", "acme/shop", "Refs #3"),
            ("Fixes #31, see #3", "acme/shop", "Fixes #31, see #3\n\nCloses #3."),
            ("Why.", "me/shop", "Why.\n\nCloses acme/shop#3."),
        ] {
            let mut body = body.to_owned();
            close_issue(&mut body, &issue, project);
            assert_eq!(body, expected);
        }
    }
}

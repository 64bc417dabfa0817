//! The last steps of the owner's own request: asking for another review, and merging.

use super::prelude::*;
use super::{digest, objections, prepare};
use crate::worker::forge::{Merge, PipelineState, Request, Review, ThreadKind, Topic, Verdict};

/// `before` are the kinds of draft that must have been sent or rejected.
fn own_request<'a>(
    context: &'a PublishContext,
    preview: &mut Preview,
    before: &[Kind],
) -> Result<(&'a Topic, &'a Request, Result<(), Blocker>)> {
    let (topic, request) = (prepare::open_topic(context, preview, "")?, context.request()?);
    if !topic.author.is(context.me()?) {
        block!("this is {}'s merge request, and agw does that only for yours", topic.author.login);
    }
    let mut earlier = drafts::pending(context.task)?;
    earlier.retain(|draft| draft.kind().is_some_and(|kind| before.contains(&kind)));
    let cause = format!("send or reject {} first", drafts::numbers(&earlier));
    Ok((topic, request, if earlier.is_empty() { Ok(()) } else { Err(Blocker::Follows(cause)) }))
}

pub fn request_review(
    context: &PublishContext,
    preview: &mut Preview,
    reviewers: &[String],
) -> Result<Plan> {
    let (topic, request, is_next) = own_request(context, preview, &[Kind::Push, Kind::Reply])?;
    let (standing, mut logins) = (request.standing_reviews(), Vec::new());
    for login in reviewers {
        let review = standing.iter().find(|review| review.author.is(login));
        let has_approved = review
            .is_some_and(|it| it.verdict == Verdict::Approved && !request.has_moved_since(it));
        if !has_approved && !request.awaited.iter().any(|awaited| awaited.is(login)) {
            logins.push(login.as_str());
            if review.is_some_and(|review| review.verdict == Verdict::Approved) {
                preview.remark(format!(
                    "{login} has already approved, and may have to approve again."
                ));
            }
        }
    }
    if logins.is_empty() {
        retire!("all of these reviewers have already been asked or have approved");
    }
    let names = Vec::from_iter(logins.iter().map(|login| login.to_string()));
    preview.destination += &format!(", {}", text::list(names.clone(), "and"));
    preview.pin = request.head.to_string();
    is_next?;
    if request.pipeline.state == PipelineState::Failed {
        preview.remark("The pipeline fails.");
    }
    let (me, open) = (
        context.me()?,
        topic.threads.iter().filter(|it| it.kind == ThreadKind::Discussion && !it.is_resolved),
    );
    if let unanswered @ 1.. =
        open.filter(|it| it.notes.last().is_some_and(|note| !note.author.is(me))).count()
    {
        preview.remark(format!("You have not answered {}.", text::count(unanswered, "thread")));
    }
    let calls = context.forge()?.request_review(context.api()?, topic, &logins)?;
    let steps = calls.into_iter().map(Step::Forge).collect();
    Ok(Plan { steps, delivery: DeliveryCheck::Asked(names), verdict_first: None, part: None })
}

/// The confirmation is for the head, the target and the method, and for the pipeline, the reviews
/// and the comments as they were shown.
pub fn merge(context: &PublishContext, preview: &mut Preview, head: Option<&str>) -> Result<Plan> {
    let before = [Kind::PostHooks, Kind::Push, Kind::Reply, Kind::Resolve];
    let (topic, request, is_next) = own_request(context, preview, &before)?;
    if let Some(old) = head.filter(|head| !request.head.starts_with(head)) {
        retire!("it was drafted for {old:.10}, and the head is now {}", request.head.short());
    }
    preview.destination += &format!(", {} into {}", request.head.short(), request.target_branch);
    preview.body = standing(request);
    let drafted_at = preview.draft.earlier.first().unwrap_or(&preview.draft.current).at;
    let (found, comments) = objections::to_merging(topic, context.me()?, drafted_at);
    (preview.objections, preview.subject.thread) = (found.keys, comments);
    preview.remarks.extend(found.remarks);
    if request.pipeline.state == PipelineState::Running {
        preview.remark("The pipeline has not ended.");
    }
    let (range, base) = context.fresh_range()?;
    preview.subject.commits = Some(Commits::of(context.task, base, None, &range.head)?);
    if request.is_draft {
        block!("it is marked as a draft; mark it as ready in the browser");
    } else if request.has_conflict == Some(true)
        && range.merged_into(&context.task.repo()?, base)?.is_none()
    {
        block!("it conflicts with {}", request.target_branch);
    } else if let Some(obstacle) = &request.obstacle {
        block!("{obstacle}");
    }
    let Merge { call, method, deletes_branch } = context.forge()?.merge(context.api()?, topic)?;
    let branch = if deletes_branch { "is deleted" } else { "stays" };
    preview.body += &format!("\nMethod: {method}. The branch {} {branch}.", request.source_branch);
    preview.pin = digest(&[&request.head, &preview.body]);
    is_next?;
    Ok(Plan::single(Step::Forge(call), DeliveryCheck::Merged(request.head.clone())))
}

fn standing(request: &Request) -> String {
    let pipeline = match request.pipeline.state {
        PipelineState::None => "none",
        PipelineState::Unknown => "your token may not read it",
        PipelineState::Running => "running",
        PipelineState::Passed => "passed",
        PipelineState::Failed => "FAILED",
        PipelineState::Halted => "NOT FINISHED",
    };
    let approval = |review: &Review| {
        let old = if request.has_moved_since(review) { " (of an earlier commit)" } else { "" };
        let outsider = if review.is_from_member { "" } else { " (not a member)" };
        let name = format!("{}{outsider}{old}", review.author.login);
        (review.verdict == Verdict::Approved).then_some(name)
    };
    let or_none =
        |names: Vec<String>| if names.is_empty() { "none".into() } else { names.join(", ") };
    let approvals = or_none(request.standing_reviews().into_iter().filter_map(approval).collect());
    let awaited = or_none(request.awaited.iter().map(|it| it.login.clone()).collect());
    format!("Pipeline: {pipeline}\nApprovals: {approvals}\nReviews awaited: {awaited}")
}

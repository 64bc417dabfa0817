//! Works out the plan for a draft, filling in its preview on the way, so that a draft which
//! cannot be sent still shows as much as is known.

use std::collections::BTreeSet;

use super::plan::stale;
use super::prelude::*;
use super::{
    anchor, body, cited, digest, finish, objections, open_request, push, superseded, ticket,
};
use crate::worker::forge::{
    Job, PipelineState, Post, Thread, ThreadKind, Topic, TopicState, has_suggestion, marker,
};
use crate::worker::git::diff::RENAME_SIMILARITY;
use crate::worker::task::TicketLink;

/// No note cites more, and each costs a run of git.
const MOST_CITATIONS: usize = 200;

pub fn prepare(context: &PublishContext, preview: &mut Preview) -> Result<Plan> {
    let content = preview.draft.content.clone().map_err(Blocker::Malformed)?;
    let plan = match &content.action {
        Action::Push => push::prepare(context, preview),
        Action::OpenMr { title } => open_request::prepare(context, preview, title),
        Action::PostHooks => ticket::post_hooks(context, preview),
        Action::TicketComment => ticket::comment(context, preview),
        Action::TicketStatus { status } => ticket::status(context, preview, status),
        Action::Note => note(context, preview),
        Action::Inline(place) => inline(context, preview, place),
        Action::Reply { thread } => reply(context, preview, thread),
        Action::Resolve { thread } => resolve(context, preview, thread),
        Action::Verdict { approves } => verdict(context, preview, *approves),
        Action::RequestReview { reviewers } => finish::request_review(context, preview, reviewers),
        Action::Merge { head } => finish::merge(context, preview, head.as_deref()),
        Action::Retry { job } => retry(context, preview, job),
    };
    if context.holder()? == Some(Holder::Worker) {
        preview.remark("An agent is working on this task, and may revise this.");
    }
    let blocker = plan.as_ref().err().and_then(|error| error.downcast_ref());
    let is_over = matches!(blocker, Some(Blocker::Retired(_) | Blocker::AlreadySent(_)));
    let kind = content.kind();
    if kind.posts_its_body() && !is_over {
        check_text(context, preview, &content)?;
    }
    let plan = plan?;
    if kind.posts_its_body() && !matches!(kind, Kind::OpenMr | Kind::TicketComment) {
        check_citations(context, preview)?;
    }
    Ok(plan)
}

/// The same text for the same place gets the same marker, even if the journal is lost.
pub fn marker(preview: &Preview, place: &str) -> String {
    let (draft, basis) = (&preview.draft, &preview.draft.current.basis);
    let thread = draft.content.as_ref().ok().and_then(Content::thread).unwrap_or_default();
    let head = basis.head.as_deref().unwrap_or_default();
    let last_note = basis.last_note.as_deref().unwrap_or_default();
    marker::new(&digest(&[place, &draft.summary(), head, last_note, thread, &preview.body])[..32])
}

fn check_text(context: &PublishContext, preview: &mut Preview, content: &Content) -> Result<()> {
    let title = content.title.as_deref().filter(|_| content.kind() == Kind::OpenMr);
    let text = format!("{}\n{}", title.unwrap_or_default(), content.body);
    preview.remarks.extend(body::remarks(&text, &context.settings.dirs.home));
    context.task.learn_secrets()?;
    if mask::holds_secret(&text) {
        let line = text.lines().find(|line| mask::holds_secret(line)).unwrap_or_default();
        let line = text::one_line(&mask::mask_credible(line), 80);
        block!("the text contains a token or a key, in \"{line}\"; edit it out");
    }
    let Some(command) = body::slash_command(&content.body) else { return Ok(()) };
    let command = text::one_line(command, 40);
    let is_on_forge = |link: TicketLink| link.tracker.is_forge;
    let goes_to_forge = !content.kind().is_for_a_ticket()
        || TicketLink::load(context.task)?.is_some_and(is_on_forge);
    if goes_to_forge && context.forge()?.about().runs_slash_commands {
        let forge = context.forge()?.about().title;
        block!(
            "{forge} could run the line {command} as a quick action; put it in backticks, or remove it"
        );
    }
    preview.remark(format!("A bot may treat the line {command} as a command."));
    Ok(())
}

/// "Fixed in abc123" waits until others can see that commit.
fn check_citations(context: &PublishContext, preview: &mut Preview) -> Result<()> {
    let cited = BTreeSet::from_iter(body::cited_commits(&preview.body).map(str::to_lowercase));
    let task = context.task;
    for word in cited.iter().take(MOST_CITATIONS) {
        let repo = task.repo()?;
        let Some(commit) = repo.commit(word)?.filter(|commit| commit.starts_with(word)) else {
            let is_mixed = word.contains(char::is_alphabetic) && word.contains(char::is_numeric);
            if is_mixed && context.holder()? == Some(Holder::Worker) {
                block!("it cites {word}, which is not in your clone yet; wait for the run to end");
            }
            preview.remarks.extend(is_mixed.then(|| format!("The clone has no commit {word}.")));
            continue;
        };
        let mut public = vec![task.base.to_string(), task.head.to_string(), "--remotes".into()];
        if task.head_ref.is_some() {
            public.push(format!("--glob={}", task.own_ref("reviewed/*")));
        }
        let local = repo.git().args(["rev-list", "-1", &commit, "--not"]).args(public).text()?;
        let is_public = local.is_empty()
            || (context.has_request() && repo.is_ancestor(&commit, &context.range()?.head)?)
            || context.target().is_ok_and(|target| target.has(context, &commit).unwrap_or(false));
        if !is_public {
            let cause = format!("it cites {word}, which is not on the remote; push it first");
            return Err(Blocker::Follows(cause).into());
        }
    }
    Ok(())
}

/// The task's request or issue, if it is still open. `place` is a part of it.
pub fn open_topic<'a>(
    context: &'a PublishContext,
    preview: &mut Preview,
    place: &str,
) -> Result<&'a Topic> {
    preview.destination = destination(context, place)?;
    let topic = context.topic()?;
    (preview.account, preview.url) = (context.me()?.into(), topic.url.clone());
    must_be_open(topic)?;
    Ok(topic)
}

fn destination(context: &PublishContext, place: &str) -> Result<String> {
    let locator = context.locator()?;
    Ok(format!("{}/{locator} {place}", locator.forge).trim_end().to_owned())
}

pub fn must_be_open(topic: &Topic) -> Result<()> {
    match topic.state {
        TopicState::Open => Ok(()),
        TopicState::Merged => retire!("{} was merged", topic.locator),
        TopicState::Closed => block!("{} is closed; reopen it, or reject this", topic.locator),
    }
}

/// For a draft that posts its text: to the conversation, unless the preview has a destination.
fn post<'a>(context: &'a PublishContext, preview: &'a mut Preview) -> Result<Post<'a>> {
    let is_general = preview.destination.is_empty();
    let topic = if is_general { open_topic(context, preview, "")? } else { context.topic()? };
    if is_general
        && let (Some(request), Some(then)) = (&topic.request, &preview.draft.current.basis.head)
        && request.head != *then
        && !topic.author.is(&preview.account)
    {
        preview.remark(format!(
            "The merge request has changed since; its head is now {}.",
            request.head.short()
        ));
    }
    let place = context.locator()?.key() + &"+".repeat(contrary_verdicts(context, preview)?);
    let (api, marker) = (context.api()?, marker(preview, &place));
    if let Some(url) = context.find(&DeliveryCheck::Marker(marker.clone()))? {
        return Err(Blocker::AlreadySent(url).into());
    }
    superseded::check(context, preview)?;
    Ok(Post { api, topic, body: &preview.body, marker, remarks: &mut preview.remarks })
}

fn note(context: &PublishContext, preview: &mut Preview) -> Result<Plan> {
    let post = &post(context, preview)?;
    let part = post.topic.request.as_ref().map(|_| Part::Text(post.marked()));
    Ok(Plan { part, ..Plan::posting(vec![context.forge()?.note(post)], post) })
}

/// To approve again after requesting changes is a new verdict, even in the same words.
fn contrary_verdicts(context: &PublishContext, preview: &Preview) -> Result<usize> {
    let Some(approves) = preview.draft.approves() else { return Ok(0) };
    let drafts = Drafts::read(context.task)?;
    let sent = drafts.all().filter(|draft| matches!(draft.end, Some(End::Sent { .. })));
    Ok(sent.filter(|draft| draft.approves() == Some(!approves)).count())
}

pub fn drafted_range(task: &Task, preview: &Preview) -> Range {
    let basis = &preview.draft.current.basis;
    Range {
        merge_base: basis.merge_base.as_ref().unwrap_or(&task.merge_base).clone(),
        head: basis.head.as_ref().unwrap_or(&task.head).clone(),
        other_bases: basis.other_bases.clone(),
    }
}

fn inline(context: &PublishContext, preview: &mut Preview, place: &Place) -> Result<Plan> {
    let (clone, then) = (&context.task.repo()?.root, drafted_range(context.task, preview));
    let similarity = context.forge().map_or(RENAME_SIMILARITY, |it| it.about().rename_similarity);
    let written = anchor::locate_with(clone, &then, place, similarity);
    (preview.pin, preview.subject.code) = (then.head.to_string(), written.as_ref().ok().cloned());
    open_topic(context, preview, &place.to_string())?;
    let (mut at, now) = (written?, context.range()?);
    if *now != then {
        at = anchor::follow(&at, clone, &then, now, similarity)?;
        let moved = format!("The head moved from {} to {}", then.head.short(), now.head.short());
        preview.remark(match at.place == *place {
            true => format!("{moved}; the line is still there."),
            false => format!("{moved}: the note moved from {place} to {}.", at.place),
        });
        preview.destination = destination(context, &at.place.to_string())?;
        (preview.pin, preview.subject.code) = (now.head.to_string(), Some(at.clone()));
    }
    if !at.diff.is_touched {
        block!("the merge request does not change {}; make this a `kind: note`", place.path);
    }
    if !at.diff.is_in_hunk(at.last) && at.diff.rows.iter().any(|row| row.is_changed()) {
        preview.remark("The line is outside the part of the file that the diff shows.");
    }
    if has_suggestion(&preview.body) && place.side == Side::Old {
        block!("a suggested change can only replace lines of the new side");
    }
    preview.body = context.forge()?.inline_text(&preview.body, place.last - place.first);
    let post = &mut post(context, preview)?;
    Ok(Plan::writing(context.forge()?.inline(post, &at)?, post))
}

/// The thread, unless it was resolved or answered after the draft was written.
fn thread<'a>(context: &'a PublishContext, preview: &mut Preview, id: &str) -> Result<&'a Thread> {
    // GitLab's ids are as long as a commit's.
    let shown = if id.len() == 40 { id.get(..10).unwrap_or(id) } else { id };
    let topic = open_topic(context, preview, &format!("thread {shown}"))?;
    let Some(thread) = threads::find(topic, id) else {
        block!("{} has no thread {id}; correct `thread`, or reject this", topic.locator)
    };
    preview.subject.thread.clone_from(&thread.notes);
    preview.subject.code = code_of(context, thread);
    thread.notes.first().inspect(|note| preview.url.clone_from(&note.url));
    if thread.is_resolved {
        retire!("the thread is resolved");
    }
    let (me, version) = (context.me()?, &preview.draft.current);
    let last = threads::last_notes(topic, me).remove(&*thread.id).filter(|note| {
        let is_new = version.basis.last_note.as_ref().map(|seen| *seen != note.id);
        let is_my_answer = note.author.is(me) && preview.draft.kind() == Some(Kind::Resolve);
        is_new.unwrap_or(note.created_at > version.at) && !is_my_answer
    });
    let Some(last) = last else { return Ok(thread) };
    if thread.notes.iter().all(|note| note.id != last.id) {
        preview.subject.thread.push(last.clone());
    }
    preview.shows_new_notes = true;
    let who = if last.author.is(me) { "you" } else { &last.author.login };
    block!("{who} replied after this was drafted; read that, then edit it or ask for a rewrite")
}

fn code_of(context: &PublishContext, thread: &Thread) -> Option<Position> {
    let (anchor, task) = (thread.anchor.as_ref()?, context.task);
    let (line, repo) = (anchor.line?, task.repo().ok()?);
    let head = repo.commit(anchor.commit.as_ref().unwrap_or(&task.head)).ok()??;
    let merge_base = repo.merge_base(&head, &task.base).ok()??;
    let place = Place { path: anchor.path.clone(), side: anchor.side, first: line, last: line };
    anchor::locate(&task.clone, &Range::new(&merge_base, &head), &place).ok()
}

fn reply(context: &PublishContext, preview: &mut Preview, id: &str) -> Result<Plan> {
    let thread = thread(context, preview, id)?;
    preview.subject.cited = cited::commits(context.task, &preview.body, thread)?;
    remark_on_push(context, preview)?;
    let post = &mut post(context, preview)?;
    Ok(Plan::writing(context.forge()?.reply(post, thread)?, post))
}

fn resolve(context: &PublishContext, preview: &mut Preview, id: &str) -> Result<Plan> {
    let (thread, topic) = (thread(context, preview, id)?, context.topic()?);
    if thread.kind != ThreadKind::Discussion && !thread.can_resolve {
        block!("that is a plain comment, which cannot be resolved; reject this");
    }
    let call = context.forge()?.resolve(context.api()?, topic, thread)?;
    let pending = drafts::pending(context.task)?;
    let answers_it = |content: &Content| {
        let answered = content.thread().and_then(|id| threads::find(topic, id));
        content.kind() == Kind::Reply && answered.is_some_and(|it| it.id == thread.id)
    };
    if let Some(reply) = pending.iter().find(|it| it.content.as_ref().is_ok_and(answers_it)) {
        preview.follows = Some(reply.id);
        let cause = format!("draft {} replies to this thread", reply.number);
        return Err(Blocker::Follows(cause + "; send or reject it first").into());
    }
    remark_on_push(context, preview)?;
    Ok(Plan::single(Step::Forge(call), DeliveryCheck::Resolved(thread.id.clone())))
}

fn remark_on_push(context: &PublishContext, preview: &mut Preview) -> Result<()> {
    let store = Drafts::read(context.task)?;
    let push = store.all().rfind(|draft| draft.kind() == Some(Kind::Push));
    if let Some(push) = push.filter(|it| matches!(it.end, None | Some(End::Rejected { .. }))) {
        preview.remark(format!("The push, draft {}, has not been sent.", push.number));
    }
    Ok(())
}

fn verdict(context: &PublishContext, preview: &mut Preview, approves: bool) -> Result<Plan> {
    let then = drafted_range(context.task, preview);
    preview.pin = then.head.to_string();
    let topic = open_topic(context, preview, "")?;
    if approves {
        let found = objections::to_approving(topic, context.me()?);
        preview.objections = found.keys;
        preview.remarks.extend(found.remarks);
    }
    let ((now, base), target) = (context.fresh_range()?, &context.request()?.target_branch);
    let (repo, basis) = (context.task.repo()?, &preview.draft.current.basis);
    let (old, new) = (then.head.short(), now.head.short());
    let old_target = basis.target.as_ref().unwrap_or(&context.task.target);
    let old_base = repo.commit(basis.base.as_ref().unwrap_or(&context.task.base))?;
    let merges_alike = || {
        let Some(old_base) = old_base.filter(|it| it != base || then != *now) else {
            return Ok(true);
        };
        match (then.merged_into(&repo, &old_base)?, now.merged_into(&repo, base)?) {
            (Some(before), Some(after)) => after.is_same_as(&repo, &before),
            // A conflict with the same target's later commits is the author's to resolve.
            (Some(_), None) => Ok(old_target == target),
            (None, _) => Ok(true),
        }
    };
    if !now.has_same_effect(&repo, &then)? || !merges_alike()? {
        return Err(stale(if old_target != target {
            format!(
                "it was drafted for a merge into {old_target}, and a merge into {target} would make different changes"
            )
        } else if old == new {
            format!("{target} has moved, so the merge request would now make different changes")
        } else {
            format!("it was drafted for {old}, and the code changed in {new}")
        }));
    }
    if old_target != target {
        preview
            .remark(format!("It now goes into {target}, not {old_target}, with the same changes."));
    }
    if old != new {
        preview.remark(format!("{old} was rebased to {new}, with the same changes."));
    }
    preview.pin = format!("{} into {target}", now.head);
    plan_verdict(&mut post(context, preview)?, approves)
}

/// Where a verdict and its text are two calls, the verdict goes first, so that a refused approval
/// leaves no "looks good" behind.
fn plan_verdict(post: &mut Post, approves: bool) -> Result<Plan> {
    let forge = post.api.config.kind;
    let mut calls = forge.verdict(post, approves)?;
    if !forge.about().has_separate_verdicts {
        let part = Part::Verdict { approves, text: post.marked() };
        return Ok(Plan { part: Some(part), ..Plan::posting(calls, post) });
    }
    // It is no part of a review: GitLab would make its text an open thread, and reset its state.
    if post.body.is_empty() {
        let Some(call) = calls.pop() else { retire!("you have approved it already") };
        return Ok(Plan::single(Step::Forge(call), DeliveryCheck::Approval));
    }
    let verdict_first = (!calls.is_empty()).then_some(approves);
    if calls.is_empty() {
        post.remark("You have already given that verdict, so only the text is posted.");
    }
    calls.push(forge.note(post));
    Ok(Plan { verdict_first, ..Plan::posting(calls, post) })
}

fn retry(context: &PublishContext, preview: &mut Preview, name: &str) -> Result<Plan> {
    open_topic(context, preview, &format!("job {name}"))?;
    let request = context.request()?;
    if context.task.head_ref.is_some() && request.head != drafted_range(context.task, preview).head
    {
        retire!("{} has a pipeline of its own", request.head.short());
    }
    let failed = &request.pipeline.failed;
    let id = name.parse().unwrap_or(0);
    let is_it = |job: &&Job| job.name.eq_ignore_ascii_case(name) || job.id == Some(id);
    let job = match (&failed.iter().filter(is_it).collect::<Vec<_>>()[..], request.pipeline.state) {
        ([job], _) => *job,
        ([_, ..], _) => block!("several jobs are called {name}; give its id"),
        ([], PipelineState::Running) => block!("the pipeline is running; wait for it"),
        ([], PipelineState::Unknown) => block!("your token may not read the checks"),
        ([], PipelineState::Failed) => {
            let names: Vec<&str> = failed.iter().map(|job| &*job.name).collect();
            block!("{name} is not one of the failed jobs: {}", names.join(", "));
        }
        ([], _) => retire!("the pipeline no longer fails"),
    };
    job.url.as_ref().inspect(|url| preview.url.clone_from(url));
    let Some(id) = job.id else {
        block!(
            "the forge has no API for retrying a job of an external CI service; do it in the browser"
        )
    };
    preview.pin = id.to_string();
    Ok(Plan::single(Step::Forge(context.forge()?.retry(job, id)?), DeliveryCheck::Retried(id)))
}

//! Works out the plan for a draft, filling in its review on the way, so that a draft which
//! cannot be sent still shows as much as is known.

use std::collections::BTreeSet;

use anyhow::Result;

use super::anchor::Position;
use super::forges::{Dialect, Post, dialect};
use super::plan::{Hold, Plan, blocked, follows, retired, stale};
use super::{Desk, Review, body, digest, open_request, overtaken, push, ticket};
use crate::common::{mask, text};
use crate::worker::drafts::{Action, Content, End, Kind, Place, Proof, Store, threads};
use crate::worker::forge::{
    ForgeKind, Job, PipelineState, Side, Thread, ThreadKind, Topic, TopicState,
};
use crate::worker::git::Range;
use crate::worker::git::short;
use crate::worker::task::{Holder, TaskLock};

/// No note cites more, and each costs a question to git.
const MOST_CITATIONS: usize = 200;

pub fn prepare(desk: &Desk, review: &mut Review) -> Result<Plan> {
    let content = review.draft.content.clone().map_err(Hold::Malformed)?;
    let plan = match &content.action {
        Action::Push => push::prepare(desk, review),
        Action::OpenMr { title } => open_request::prepare(desk, review, title),
        Action::PostHooks => ticket::post_hooks(desk, review),
        Action::TicketComment => ticket::comment(desk, review),
        Action::TicketStatus { status } => ticket::status(desk, review, status),
        Action::Note => post(desk, review, |forge, post| Ok(post.plan(vec![forge.note(post)]))),
        Action::Inline(place) => inline(desk, review, place),
        Action::Reply { thread } => reply(desk, review, thread),
        Action::Resolve { thread } => resolve(desk, review, thread),
        Action::Verdict { approves } => verdict(desk, review, *approves),
        Action::Retry { job } => retry(desk, review, job),
    };
    if TaskLock::holder(desk.app, &desk.task.name)? == Some(Holder::Worker) {
        review.remarks.push("An agent is at work on this task, and may revise this.".into());
    }
    let is_over = |hold: &Hold| matches!(hold, Hold::Retired(_) | Hold::AlreadySent(_));
    let is_over = plan.as_ref().is_err_and(|error| error.downcast_ref().is_some_and(is_over));
    if content.kind.posts_its_body() && !is_over {
        check_text(desk, review, &content)?;
    }
    let plan = plan?;
    if content.kind.posts_its_body() && !matches!(content.kind, Kind::OpenMr | Kind::TicketComment)
    {
        check_citations(desk, review)?;
    }
    Ok(plan)
}

/// The same text for the same place gets the same marker, even if the journal is lost.
pub fn marker(review: &Review, place: &str) -> String {
    let (draft, basis) = (&review.draft, &review.draft.current.basis);
    let content = draft.content.as_ref().ok();
    let optional =
        [basis.head.as_deref(), basis.last_note.as_deref(), content.and_then(Content::thread)];
    let [head, last_note, thread] = optional.map(Option::unwrap_or_default);
    threads::marker(
        &digest(&[place, &draft.summary(), head, last_note, thread, &review.body])[..32],
    )
}

fn check_text(desk: &Desk, review: &mut Review, content: &Content) -> Result<()> {
    let title = content.title.as_deref().filter(|_| content.kind == Kind::OpenMr);
    let text = format!("{}\n{}", title.unwrap_or_default(), content.body);
    review.remarks.extend(body::remarks(&text, &desk.app.dirs.home));
    desk.task.learn_secrets()?;
    if mask::holds_secret(&text) {
        let line = text.lines().find(|line| mask::holds_secret(line)).unwrap_or_default();
        let line = text::one_line(&mask::mask_credible(line), 80);
        return Err(blocked(format!(
            "the text holds a token or a key, in \"{line}\"; edit it out"
        )));
    }
    let Some(command) = body::slash_command(&content.body) else { return Ok(()) };
    let command = text::one_line(command, 40);
    if !content.kind.is_for_a_ticket() && desk.project()?.0.kind == ForgeKind::Gitlab {
        return Err(blocked(format!(
            "GitLab could run the line {command} as a quick action; put it in backticks, or remove it"
        )));
    }
    review.remarks.push(format!("A bot may take the line {command} for a command."));
    Ok(())
}

/// "Fixed in abc123" waits until others can see that commit.
fn check_citations(desk: &Desk, review: &mut Review) -> Result<()> {
    let cited: BTreeSet<String> =
        body::cited_commits(&review.body).map(str::to_lowercase).collect();
    let task = desk.task;
    for word in cited.iter().take(MOST_CITATIONS) {
        let repo = task.repo()?;
        let Some(commit) = repo.commit(word)?.filter(|commit| commit.starts_with(word)) else {
            let is_mixed = word.contains(char::is_alphabetic) && word.contains(char::is_numeric);
            if is_mixed && TaskLock::holder(desk.app, &task.name)? == Some(Holder::Worker) {
                return Err(blocked(format!("it cites {word}, which the run has not handed back")));
            }
            review.remarks.extend(is_mixed.then(|| format!("The clone has no commit {word}.")));
            continue;
        };
        let mut public = vec![task.base.clone(), task.head.clone(), "--remotes".into()];
        if task.head_ref.is_some() {
            public.push(format!("--glob={}", task.own_ref("reviewed/*")));
        }
        let local = repo.git().args(["rev-list", "-1", &commit, "--not"]).args(public).text()?;
        let is_public = local.is_empty()
            || (desk.has_request() && repo.is_ancestor(&commit, &desk.range()?.head)?)
            || desk.target().is_ok_and(|target| target.has(desk, &commit).unwrap_or(false));
        if !is_public {
            return Err(follows(format!(
                "it cites {word}, which is not on the remote; push it first"
            )));
        }
    }
    Ok(())
}

/// The task's request or issue, if it is still open. `place` is a part of it.
fn open_topic<'a>(desk: &'a Desk, review: &mut Review, place: &str) -> Result<&'a Topic> {
    aim(desk, review, place)?;
    let topic = desk.topic()?;
    (review.account, review.url) = (desk.source()?.me.clone(), topic.url.clone());
    must_be_open(topic)?;
    Ok(topic)
}

fn aim(desk: &Desk, review: &mut Review, place: &str) -> Result<()> {
    let locator = desk.locator()?;
    review.destination = format!("{}/{locator} {place}", locator.forge).trim_end().to_owned();
    Ok(())
}

pub fn must_be_open(topic: &Topic) -> Result<()> {
    match topic.state {
        TopicState::Open => Ok(()),
        TopicState::Merged => Err(retired(format!("{} was merged", topic.locator))),
        TopicState::Closed => {
            Err(blocked(format!("{} is closed; reopen it, or reject this", topic.locator)))
        }
    }
}

/// A draft that posts its text, to the conversation unless the review has a destination already.
fn post(
    desk: &Desk,
    review: &mut Review,
    plan: impl FnOnce(&dyn Dialect, &mut Post) -> Result<Plan>,
) -> Result<Plan> {
    let is_general = review.destination.is_empty();
    let topic = if is_general { open_topic(desk, review, "")? } else { desk.topic()? };
    if is_general
        && let (Some(request), Some(then)) = (&topic.request, &review.draft.current.basis.head)
        && request.head != *then
        && !topic.author.is(&review.account)
    {
        review.remarks.push(format!("The request has moved on to {} since.", short(&request.head)));
    }
    let place = desk.locator()?.key() + &"+".repeat(contrary_verdicts(desk, review)?);
    let (source, marker) = (desk.source()?, marker(review, &place));
    if let Some(url) = desk.find(&Proof::Marker(marker.clone()))? {
        return Err(Hold::AlreadySent(url).into());
    }
    overtaken::check(desk, review)?;
    let Review { body, remarks, .. } = review;
    plan(dialect(source.config.kind), &mut Post { source, topic, body, marker: &marker, remarks })
}

/// To approve again after requesting changes is a new verdict, even in the same words.
fn contrary_verdicts(desk: &Desk, review: &Review) -> Result<usize> {
    let Ok(Content { action: Action::Verdict { approves }, .. }) = review.draft.content else {
        return Ok(0);
    };
    let store = Store::open(desk.task)?;
    let sent = store.all().filter(|draft| matches!(draft.end, Some(End::Sent { .. })));
    let contrary = Action::Verdict { approves: !approves };
    Ok(sent.filter(|draft| draft.content.as_ref().is_ok_and(|it| it.action == contrary)).count())
}

/// The diff that the draft's author read.
fn then(desk: &Desk, review: &Review) -> Range {
    let basis = &review.draft.current.basis;
    Range {
        merge_base: basis.merge_base.as_ref().unwrap_or(&desk.task.merge_base).clone(),
        head: basis.head.as_ref().unwrap_or(&desk.task.head).clone(),
        other_bases: basis.other_bases.clone(),
    }
}

fn inline(desk: &Desk, review: &mut Review, place: &Place) -> Result<Plan> {
    let (clone, then) = (&desk.task.repo()?.root, then(desk, review));
    let written = Position::of(clone, &then, place);
    (review.pin, review.subject.code) = (then.head.clone(), written.as_ref().ok().cloned());
    open_topic(desk, review, &place.to_string())?;
    let (mut at, now) = (written?, desk.range()?);
    if *now != then {
        at = at.follow(clone, &then, now)?;
        let (old, new) = (short(&then.head), short(&now.head));
        review.remarks.push(match at.place == *place {
            true => format!("The head moved from {old} to {new}; the line is still there."),
            false => format!(
                "The head moved from {old} to {new}: re-anchored from {place} to {}.",
                at.place
            ),
        });
        aim(desk, review, &at.place.to_string())?;
        (review.pin, review.subject.code) = (now.head.clone(), Some(at.clone()));
    }
    if !at.diff.is_touched {
        let path = &place.path;
        return Err(blocked(format!(
            "the request does not change {path}; make this a `kind: note`"
        )));
    }
    if !at.diff.is_in_hunk(at.last) {
        review.remarks.push("The line lies outside the hunks of the diff.".into());
    }
    if body::has_suggestion(&review.body) && place.side == Side::Old {
        return Err(blocked("a suggested change can only replace lines of the new side"));
    }
    if desk.project()?.0.kind == ForgeKind::Gitlab {
        review.body = body::with_gitlab_range(&review.body, place.last - place.first);
    }
    post(desk, review, |forge, post| forge.inline(post, &at).map(|steps| post.plan(steps)))
}

/// The thread, if it is as the draft's author left it.
fn thread<'a>(desk: &'a Desk, review: &mut Review, id: &str) -> Result<&'a Thread> {
    let shown = if id.len() == 40 { short(id) } else { id };
    let topic = open_topic(desk, review, &format!("thread {shown}"))?;
    let thread = threads::find(topic, id).ok_or_else(|| {
        blocked(format!("{} has no thread {id}; correct `thread`, or reject this", topic.locator))
    })?;
    review.subject.thread.clone_from(&thread.notes);
    review.subject.code = code_of(desk, thread);
    thread.notes.first().inspect(|note| review.url.clone_from(&note.url));
    if thread.is_resolved {
        return Err(retired("the thread is resolved"));
    }
    let (me, version) = (&desk.source()?.me, &review.draft.current);
    let last = threads::last_notes(topic, me).remove(&*thread.id).filter(|note| {
        let is_new = version.basis.last_note.as_ref().map(|seen| *seen != note.id);
        let is_my_answer = note.author.is(me) && review.draft.kind() == Some(Kind::Resolve);
        is_new.unwrap_or(note.created_at > version.at) && !is_my_answer
    });
    let Some(last) = last else { return Ok(thread) };
    if thread.notes.iter().all(|note| note.id != last.id) {
        review.subject.thread.push(last.clone());
    }
    desk.note_threads_as_seen()?;
    let who = if last.author.is(me) { "you" } else { &last.author.login };
    Err(blocked(format!(
        "{who} replied after this was drafted; read that, then edit it or ask for a rewrite"
    )))
}

fn code_of(desk: &Desk, thread: &Thread) -> Option<Position> {
    let (anchor, task) = (thread.anchor.as_ref()?, desk.task);
    let line = anchor.line?;
    let head = anchor.commit.clone().unwrap_or_else(|| task.head.clone());
    let head = task.repo().ok()?.commit(&head).ok()??;
    let merge_base = task.repo().ok()?.merge_base(&head, &task.base).ok()??;
    let place = Place { path: anchor.path.clone(), side: anchor.side, first: line, last: line };
    Position::of(&task.clone, &Range::new(&merge_base, &head), &place).ok()
}

fn reply(desk: &Desk, review: &mut Review, id: &str) -> Result<Plan> {
    let thread = thread(desk, review, id)?;
    remark_on_push(desk, review)?;
    post(desk, review, |forge, post| forge.reply(post, thread).map(|steps| post.plan(steps)))
}

fn resolve(desk: &Desk, review: &mut Review, id: &str) -> Result<Plan> {
    let (thread, topic) = (thread(desk, review, id)?, desk.topic()?);
    if thread.kind != ThreadKind::Discussion && !thread.can_resolve {
        return Err(blocked("that is a plain comment, which cannot be resolved; reject this"));
    }
    let step = dialect(desk.project()?.0.kind).resolve(desk.source()?, topic, thread)?;
    let pending = Store::open(desk.task)?.pending();
    let answers_it = |content: &Content| {
        let answered = content.thread().and_then(|id| threads::find(topic, id));
        content.kind == Kind::Reply && answered.is_some_and(|it| it.id == thread.id)
    };
    if let Some(reply) = pending.iter().find(|it| it.content.as_ref().is_ok_and(answers_it)) {
        let number = reply.number;
        return Err(follows(format!(
            "draft {number} replies to this thread; send or reject it first"
        )));
    }
    remark_on_push(desk, review)?;
    Ok(Plan::single(step, Proof::Resolved(thread.id.clone())))
}

fn remark_on_push(desk: &Desk, review: &mut Review) -> Result<()> {
    let store = Store::open(desk.task)?;
    let push = store.all().rfind(|draft| draft.kind() == Some(Kind::Push));
    if let Some(push) = push.filter(|it| matches!(it.end, None | Some(End::Rejected { .. }))) {
        review.remarks.push(format!("The push, draft {}, has not been sent.", push.number));
    }
    Ok(())
}

fn verdict(desk: &Desk, review: &mut Review, approves: bool) -> Result<Plan> {
    let then = then(desk, review);
    review.pin.clone_from(&then.head);
    open_topic(desk, review, "")?;
    let ((now, base), target) = (desk.fresh_range()?, &desk.request()?.target_branch);
    let (repo, basis) = (desk.task.repo()?, &review.draft.current.basis);
    let (old, new) = (short(&then.head), short(&now.head));
    let old_target = basis.target.as_ref().unwrap_or(&desk.task.target);
    let old_base = repo.commit(basis.base.as_ref().unwrap_or(&desk.task.base))?;
    let merges_alike = || {
        let Some(old_base) = old_base.filter(|it| it != base || then != *now) else {
            return Ok(true);
        };
        match (then.merged_into(&repo, &old_base)?, now.merged_into(&repo, base)?) {
            (Some(before), Some(after)) => after.has_same_effect(&repo, &before),
            // A conflict with the same target's later commits is the author's to resolve.
            (Some(_), None) => Ok(old_target == target),
            (None, _) => Ok(true),
        }
    };
    if !now.has_same_effect(&repo, &then)? || !merges_alike()? {
        return Err(stale(if old_target != target {
            format!(
                "it is for a merge into {old_target}, and one into {target} would make other changes"
            )
        } else if old == new {
            format!("{target} has moved, so the request would now make other changes")
        } else {
            format!("it is for {old}, and the code changed in {new}")
        }));
    }
    if old_target != target {
        review
            .remarks
            .push(format!("It now goes into {target}, not {old_target}, with the same changes."));
    }
    if old != new {
        review.remarks.push(format!("{old} was rebased to {new}, with the same changes."));
    }
    review.pin = format!("{} into {target}", now.head);
    post(desk, review, |forge, post| forge.verdict(post, approves))
}

fn retry(desk: &Desk, review: &mut Review, name: &str) -> Result<Plan> {
    open_topic(desk, review, &format!("job {name}"))?;
    let (request, forge) = (desk.request()?, dialect(desk.project()?.0.kind));
    if desk.task.head_ref.is_some() && request.head != then(desk, review).head {
        return Err(retired(format!("{} has a pipeline of its own", short(&request.head))));
    }
    let failed = &request.pipeline.failed;
    let is_it =
        |job: &&Job| job.name.eq_ignore_ascii_case(name) || job.id == name.parse().ok().or(Some(0));
    let job = match (&failed.iter().filter(is_it).collect::<Vec<_>>()[..], request.pipeline.state) {
        ([job], _) => *job,
        ([_, ..], _) => {
            return Err(blocked(format!("several jobs are called {name}; give its id")));
        }
        ([], PipelineState::Running) => {
            return Err(blocked("the pipeline is running; wait for it"));
        }
        ([], PipelineState::Unknown) => return Err(blocked("your token may not read the checks")),
        ([], PipelineState::Failed) => {
            let names: Vec<&str> = failed.iter().map(|job| &*job.name).collect();
            return Err(blocked(format!(
                "{name} is none of the failed jobs: {}",
                names.join(", ")
            )));
        }
        ([], _) => return Err(retired("the pipeline no longer fails")),
    };
    job.url.as_ref().inspect(|url| review.url.clone_from(url));
    let id = job.id.ok_or_else(|| {
        blocked("the forge has no call for retrying a job of outside CI; do it in the browser")
    })?;
    review.pin = id.to_string();
    Ok(Plan::single(forge.retry(job, id)?, Proof::Retried(id)))
}

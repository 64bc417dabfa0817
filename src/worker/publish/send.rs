//! Sends a confirmed draft, once: lock, check again, journal, send, journal.

use crate::worker::drafts::outcome::Moved;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::Value;

use super::prelude::*;
use super::{Approved, Settings, open_request, ticket};
use crate::common::error::problem;
use crate::common::lock::Lock;
use crate::worker::drafts::Consent;
use crate::worker::forge::marker;
use crate::worker::http::write;

const SEND_LOCK: &str = "send.lock";
const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// How long a forge that has failed, or hung up, may take to show what it did.
const SHORT_SETTLING: Duration = Duration::from_secs(3);

pub(super) const ASK_AGAIN: &str =
    "confirm it again; agw first checks whether it arrived, and never posts it twice";

#[derive(Debug)]
pub enum Outcome {
    /// With what the owner should be told.
    Sent { url: String, notices: Vec<String> },
    /// An earlier confirmation has already sent it.
    AlreadySent { url: String },
    /// Nothing was sent: the draft is no longer what was shown. This is how it stands now.
    Changed(Box<Preview>),
}

/// Held for the whole of a send, and by whatever must not happen in the middle of one.
pub fn send_lock(task: &Task) -> Result<Lock> {
    Lock::acquire(&task.state.join(SEND_LOCK))
}

pub fn is_sending(task: &Task) -> Result<bool> {
    Lock::is_held(&task.state.join(SEND_LOCK))
}

/// With `attended`, git may ask for a passphrase. `tell` shows a notice while it waits.
pub fn publish(
    settings: &Settings,
    approved: Approved,
    attended: bool,
    tell: &dyn Fn(&str),
) -> Result<Outcome> {
    let Approved { shown, consent } = approved;
    let lock = send_lock(&Task::open(&settings.dirs, &shown.task)?)?;
    let (task, id) = (&Task::open(&settings.dirs, &shown.task)?, shown.draft.id);
    let (context, mut previews) = check_once_settled(settings, task, &[id], attended, tell)?;
    let preview = previews.remove(0);
    let plan = match &preview.plan {
        Err(Blocker::AlreadySent(url)) => return Ok(Outcome::AlreadySent { url: url.clone() }),
        Ok(plan) if preview.is_as_shown(&shown) => plan,
        _ => return Ok(Outcome::Changed(Box::new(preview))),
    };
    if !preview.draft.attempts.is_empty() && plan.part.is_some() {
        discard_staged(&context);
    }
    if !record_sending(&context, &[(&preview, plan)], consent, plan.steps.len())? {
        return Ok(Outcome::Changed(Box::new(context.check(id)?)));
    }

    let mut notices = Vec::new();
    let last_answer = plan.steps.iter().enumerate().try_fold(Value::Null, |_, (at, step)| {
        send_step(&context, step, &plan.delivery, &lock, &mut notices).map_err(|error| (at, error))
    });
    let url = match last_answer {
        Ok(answer) => {
            let keys = context.forge().map(|forge| forge.about().answer_keys).unwrap_or_default();
            let (number, url) = (answer[keys[0]].as_u64(), answer[keys[1]].as_str());
            context
                .found_request
                .set(number.filter(|_| matches!(plan.delivery, DeliveryCheck::Opened(_))));
            notices.extend(open_request::link(&context).err().map(|it| format!("{it:#}")));
            let known = [url.unwrap_or_default(), &preview.url, &preview.destination];
            known.into_iter().find(|url| !url.is_empty()).unwrap_or_default().to_owned()
        }
        Err((at, error)) => after_failure(&context, &preview, plan, at, error)?,
    };
    let closed = Store::sync(task).and_then(|mut it| it.close(id, End::Sent { url: url.clone() }));
    closed.with_context(|| format!("it was sent ({url}), and will not be sent again, but"))?;

    Ok(Outcome::Sent { url, notices })
}

/// Journals the confirmation before anything is sent. False if a draft has changed since its check.
pub(super) fn record_sending(
    context: &PublishContext,
    drafts: &[(&Preview, &Plan)],
    consent: Consent,
    steps: usize,
) -> Result<bool> {
    let is_reviewing = |draft: &Draft| draft.is_finding() || draft.approves().is_some();
    let has_range = context.has_request() && drafts.iter().any(|(it, _)| is_reviewing(&it.draft));
    // Before the journal's lock, since it may fetch.
    let range = has_range.then(|| context.range().ok()).flatten();
    let mut store = Store::sync(context.task)?;
    for (preview, _) in drafts {
        let draft = store.get(preview.draft.id)?;
        if draft.end.is_some() || draft.current.text != preview.draft.current.text {
            return Ok(false);
        }
    }
    for (preview, plan) in drafts {
        if let Some(range) = range.filter(|_| is_reviewing(&preview.draft)) {
            let place = preview.subject.code.as_ref().map(|at| at.place.clone());
            store.record_move(preview.draft.id, Moved { range: range.clone(), place })?;
        }
        store.record(Event::Sending {
            draft: preview.draft.id,
            text: preview.draft.current.text.clone(),
            destination: preview.destination.clone(),
            account: preview.account.clone(),
            consent,
            delivery: plan.delivery.clone(),
            settles_at: Timestamp::now() + forge_timeout(context) * steps as u32,
        })?;
    }
    Ok(true)
}

/// Deletes the unpublished notes that a review which was cut off has left, so that the owner's
/// next review in the browser does not take them along. The next review from here does so too.
pub(super) fn discard_staged(context: &PublishContext) {
    let staged =
        || Ok::<_, anyhow::Error>(context.forge()?.staged(context.api()?, context.topic()?)?);
    for note in staged().unwrap_or_default().iter().filter(|it| marker::is_marked(&it.text)) {
        drop(send_call(context, &note.delete));
    }
}

/// Records what is known after step `at` has failed. Returns the address if the send was carried
/// out all the same.
fn after_failure(
    context: &PublishContext,
    preview: &Preview,
    plan: &Plan,
    at: usize,
    error: WriteError,
) -> Result<String> {
    let (id, is_unsure) = (preview.draft.id, matches!(error, WriteError::Unsure(_)));
    let (WriteError::NotDone(cause) | WriteError::Unsure(cause)) = error;
    let record = |event| Store::sync(context.task)?.record(event);
    if let Some(approves) = plan.verdict_first.filter(|_| at == 0 && is_unsure)
        && !context.fresh().has_unrecorded_verdict(&preview.draft, approves).unwrap_or(false)
    {
        return find_unanswered(context, id, &plan.delivery, &cause);
    }
    let given = plan.verdict_first.filter(|_| at > 0 || is_unsure);
    if let Some(approves) = given {
        record(Event::VerdictGiven { draft: id, approves, url: preview.url.clone() })?;
    }

    let given =
        given.map(|approves| format!("your {} was sent, but not its text", verdict_name(approves)));
    if is_unsure && at + 1 == plan.steps.len() {
        let found = find_unanswered(context, id, &plan.delivery, &cause);
        return given.into_iter().fold(found, Context::context);
    }
    record(Event::Refused { draft: id, cause: cause.to_string() })?;
    Err(match given {
        Some(given) => {
            problem(format!("{given}: {cause}"), "confirm it again to post only the text")
        }
        None => problem(format!("not sent: {cause}"), "the draft is still there"),
    })
}

/// The next run reads the reason. Returns what to tell the owner.
pub fn reject(task: &Task, ids: &[u32], reason: &str) -> Result<String> {
    let _lock = send_lock(task)?;
    let mut store = Store::sync(task)?;
    let drafts = ids.iter().map(|id| store.get(*id).cloned()).collect::<Result<Vec<_>>>()?;
    for draft in &drafts {
        if let Some(end) = draft.end.as_ref().filter(|it| !matches!(it, End::Rejected { .. })) {
            anyhow::bail!("draft {} was already {end}", draft.number);
        }
    }
    store.close_all(ids, &End::Rejected { reason: reason.trim().to_owned() })?;
    let remark = if drafts.iter().any(|draft| draft.given_verdict.is_some()) {
        " Its verdict was already sent and still applies; withdraw it in the browser."
    } else if drafts.iter().any(|draft| !draft.attempts.is_empty()) {
        " An earlier send got no answer, so check whether it is on the forge."
    } else {
        ""
    };
    Ok(format!("Rejected {}.{remark}", drafts::numbers(&drafts)))
}

fn forge_timeout(context: &PublishContext) -> Duration {
    context.project().map_or(SHORT_SETTLING, |(forge, _)| forge.timeout)
}

/// The forge may still be working on the call of a sender that was killed. So a missing note
/// counts as not sent only after that call's time limit.
pub(super) fn check_once_settled<'a>(
    settings: &'a Settings,
    task: &'a Task,
    ids: &[u32],
    attended: bool,
    tell: &dyn Fn(&str),
) -> Result<(PublishContext<'a>, Vec<Preview>)> {
    let (began, mut has_reported) = (Instant::now(), false);
    loop {
        let context = PublishContext::new(settings, task, attended);
        let checked_at = Timestamp::now();
        let previews = context.check_each(ids)?;
        let ready = previews.iter().filter(|preview| preview.blocker().is_none());
        let left =
            ready.filter_map(Preview::settles_at).max().map(|at| checked_at.duration_until(at));
        // Elapsed time limits the wait too, in case the clock was set back.
        let may_wait = began.elapsed() < forge_timeout(&context) * 2;
        let Some(Ok(left)) = left.filter(|_| may_wait).map(Duration::try_from) else {
            return Ok((context, previews));
        };
        if !std::mem::replace(&mut has_reported, true) {
            let seconds = left.as_secs() + 1;
            tell(&format!("Waiting up to {seconds} s for an earlier send to show up."));
        }
        std::thread::sleep(POLL_INTERVAL.max(began.elapsed() / 2).min(left));
    }
}

fn send_step(
    context: &PublishContext,
    step: &Step,
    delivery: &DeliveryCheck,
    lock: &Lock,
    notices: &mut Vec<String>,
) -> WriteResult<Value> {
    match step {
        Step::Forge(call) => return send_call(context, call),
        Step::Tracker(calls) => ticket::send(context, calls, delivery)?,
        Step::PostHooks(hooks) => ticket::run_post_hooks(context, hooks)?,
        Step::Push(push) => notices.extend(push.send(context, lock)?),
    }
    Ok(Value::Null)
}

pub(super) fn send_call(context: &PublishContext, call: &Call) -> WriteResult<Value> {
    let api = context.api().map_err(|error| WriteError::refused(error.to_string()))?;
    let sent =
        write::send(&api.client, call).and_then(|it| it.whole().map_err(WriteError::NotDone));
    if let Err(WriteError::NotDone(error)) = &sent
        && let Some(cause) = api.config.kind.explain(call, error)
    {
        return Err(WriteError::refused(cause));
    }
    let data = sent?;
    match (call, api.config.kind.refusal(&data)) {
        (Call::Mutation { .. }, Some(cause)) => Err(WriteError::refused(cause)),
        _ => Ok(data),
    }
}

pub(super) fn record_unanswered(
    context: &PublishContext,
    ids: &[u32],
    cause: &ApiError,
) -> Result<()> {
    let may_be_at_work = match cause {
        ApiError::NoAnswer { timed_out, .. } => *timed_out,
        ApiError::Status { code, .. } => !matches!(code, 500 | 503),
        _ => false,
    };
    let settles_at =
        Timestamp::now() + if may_be_at_work { forge_timeout(context) } else { SHORT_SETTLING };
    let mut store = Store::sync(context.task)?;
    let unanswered = |&draft| Event::Unanswered { draft, cause: cause.to_string(), settles_at };
    ids.iter().map(unanswered).try_for_each(|event| store.record(event))
}

/// After a send that got no clear answer. It never sends again: that takes another confirmation.
fn find_unanswered(
    context: &PublishContext,
    id: u32,
    delivery: &DeliveryCheck,
    cause: &ApiError,
) -> Result<String> {
    record_unanswered(context, &[id], cause)?;
    let again = context.fresh();
    let found = again.find(delivery).and_then(|found| open_request::link(&again).map(|()| found));
    let unknown = || problem(format!("it may or may not have been sent: {cause}"), ASK_AGAIN);
    found.ok().flatten().ok_or_else(unknown)
}

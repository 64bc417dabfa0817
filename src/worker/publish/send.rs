//! Carries out a yes, once: lock, check again, journal, send, journal.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde_json::Value;

use super::plan::{Blocker, Plan, Step};
use super::{Approved, Preview, PublishContext, Settings, open_request, ticket};
use crate::common::error::problem;
use crate::common::lock::Lock;
use crate::worker::drafts::{End, Event, Proof, Store, verdict_name};
use crate::worker::http::{ApiError, Call, WriteError, write};
use crate::worker::task::Task;

const BETWEEN_LOOKS: Duration = Duration::from_millis(500);
/// How long a forge that has failed, or hung up, may take to show what it did.
const SHORT_SETTLING: Duration = Duration::from_secs(3);

#[derive(Debug)]
pub enum Outcome {
    Sent {
        url: String,
        notices: Vec<String>,
    },
    /// An earlier yes got there first.
    AlreadySent {
        url: String,
    },
    /// Nothing was sent: the draft is no longer what was shown. This is how it stands now.
    Changed(Box<Preview>),
}

/// Held for the whole of a send, and by whatever must not happen in the middle of one.
pub fn send_lock(task: &Task) -> Result<Lock> {
    Lock::acquire(&task.state.join("send.lock"))
}

/// With `attended`, git may ask for a passphrase. `tell` hears of a wait.
pub fn publish(
    settings: &Settings,
    yes: Approved,
    attended: bool,
    tell: &dyn Fn(&str),
) -> Result<Outcome> {
    let Approved { shown, consent } = yes;
    let lock = send_lock(&Task::open(&settings.dirs, &shown.task)?)?;
    let (task, id) = (&Task::open(&settings.dirs, &shown.task)?, shown.draft.id);
    let (context, preview) = review_once_settled(settings, task, id, attended, tell)?;
    let plan = match &preview.plan {
        Err(Blocker::AlreadySent(url)) => return Ok(Outcome::AlreadySent { url: url.clone() }),
        Ok(plan) if is_as_shown(&preview, &shown) => plan,
        _ => return Ok(Outcome::Changed(Box::new(preview))),
    };

    let mut store = Store::sync(task)?;
    let draft = store.get(id)?;
    if draft.end.is_some() || draft.current.text != shown.draft.current.text {
        drop(store);
        return Ok(Outcome::Changed(Box::new(context.check(id)?)));
    }
    store.record(Event::Sending {
        draft: id,
        text: preview.draft.current.text.clone(),
        destination: preview.destination.clone(),
        account: preview.account.clone(),
        consent,
        proof: plan.proof.clone(),
        settles_at: Timestamp::now() + forge_timeout(&context) * plan.steps.len() as u32,
    })?;
    drop(store);

    let mut notices = Vec::new();
    let url = match carry_out(&context, plan, &lock, &mut notices) {
        Ok(answer) => {
            let number = answer["iid"].as_u64().or(answer["number"].as_u64());
            context.found_request.set(number.filter(|_| matches!(plan.proof, Proof::Opened(_))));
            notices.extend(open_request::link(&context).err().map(|it| format!("{it:#}")));
            address(&answer, &preview)
        }
        Err((at, error)) => after_failure(&context, &preview, plan, at, error)?,
    };
    let closed = Store::sync(task).and_then(|mut it| it.close(id, End::Sent { url: url.clone() }));
    closed.with_context(|| format!("it was sent ({url}), and will not be sent again, but"))?;

    Ok(Outcome::Sent { url, notices })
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
    let record = |event: Event| Store::sync(context.task)?.record(event);
    if let Some(approves) = plan.verdict_first.filter(|_| at == 0 && is_unsure) {
        let again = PublishContext::new(context.settings, context.task, context.attended);
        if !again.has_unrecorded_verdict(&preview.draft, approves).unwrap_or(false) {
            return look_for(context, id, &plan.proof, &cause);
        }
    }
    let given = plan.verdict_first.filter(|_| at > 0 || is_unsure);
    if let Some(approves) = given {
        record(Event::VerdictGiven { draft: id, approves, url: preview.url.clone() })?;
    }

    let given =
        given.map(|approves| format!("your {} went out, but not its text", verdict_name(approves)));
    if is_unsure && at + 1 == plan.steps.len() {
        let found = look_for(context, id, &plan.proof, &cause);
        return given.into_iter().fold(found, Context::context);
    }
    record(Event::Refused { draft: id, cause: cause.to_string() })?;
    Err(match given {
        Some(given) => problem(format!("{given}: {cause}"), "another yes posts only the text"),
        None => problem(format!("not sent: {cause}"), "the draft is still there"),
    })
}

/// The owner's no. The next run reads the reason. Returns what to tell the owner.
pub fn reject(task: &Task, id: u32, reason: &str) -> Result<String> {
    let _lock = send_lock(task)?;
    let mut store = Store::sync(task)?;
    let draft = store.get(id)?.clone();
    match &draft.end {
        None => store.close(id, End::Rejected { reason: reason.trim().to_owned() })?,
        Some(End::Rejected { .. }) => {}
        Some(end) => anyhow::bail!("draft {} was already {end}", draft.number),
    }
    let remark = match (draft.given_verdict, draft.attempts.is_empty()) {
        (Some(_), _) => " Its verdict has gone out and stands; take that back in the browser.",
        (None, false) => " An earlier send got no answer, so look whether it is on the forge.",
        (None, true) => "",
    };
    Ok(format!("Rejected draft {}.{remark}", draft.number))
}

fn is_as_shown(now: &Preview, shown: &Preview) -> bool {
    (now.hash(), &now.body, &now.account) == (shown.hash(), &shown.body, &shown.account)
}

fn forge_timeout(context: &PublishContext) -> Duration {
    context.project().map_or(SHORT_SETTLING, |(forge, _)| forge.timeout)
}

/// A sender that was killed may have left the forge at work. That its note is absent only counts
/// once the forge has had the time that the sender would have given it.
fn review_once_settled<'a>(
    settings: &'a Settings,
    task: &'a Task,
    id: u32,
    attended: bool,
    tell: &dyn Fn(&str),
) -> Result<(PublishContext<'a>, Preview)> {
    let (began, mut has_told) = (Instant::now(), false);
    loop {
        let (context, looked_at) =
            (PublishContext::new(settings, task, attended), Timestamp::now());
        let preview = context.check(id)?;
        let left = preview
            .settles_at()
            .and_then(|at| Duration::try_from(looked_at.duration_until(at)).ok());
        // The second limit holds even if the clock was set back.
        let Some(left) = left.filter(|_| {
            preview.blocker().is_none() && began.elapsed() < forge_timeout(&context) * 2
        }) else {
            return Ok((context, preview));
        };
        if !std::mem::replace(&mut has_told, true) {
            tell(&format!(
                "Waiting up to {} s for an earlier send to show up.",
                left.as_secs() + 1
            ));
        }
        std::thread::sleep(BETWEEN_LOOKS.max(began.elapsed() / 2).min(left));
    }
}

/// Returns the answer to the last step, or the step that failed.
fn carry_out(
    context: &PublishContext,
    plan: &Plan,
    lock: &Lock,
    notices: &mut Vec<String>,
) -> Result<Value, (usize, WriteError)> {
    let mut steps = plan.steps.iter().enumerate();
    steps.try_fold(Value::Null, |_, (at, step)| {
        take(context, step, lock, notices).map_err(|it| (at, it))
    })
}

fn take(
    context: &PublishContext,
    step: &Step,
    lock: &Lock,
    notices: &mut Vec<String>,
) -> Result<Value, WriteError> {
    let refused = |cause: String| WriteError::NotDone(ApiError::Refused(cause));

    match step {
        Step::Forge(call) => {
            let api = context.api().map_err(|error| refused(error.to_string()))?;
            let data = write::send(&api.client, call)?.whole().map_err(WriteError::NotDone)?;
            let is_mutation = matches!(call, Call::Mutation { .. });
            let refusal = api.config.kind.refusal(&data).filter(|_| is_mutation);
            refusal.map_or(Ok(data), |cause| Err(refused(cause)))
        }
        Step::Tracker(call, comment) => ticket::send(context, call, comment.as_deref()),
        Step::PostHooks(hooks) => ticket::run_post_hooks(context, hooks),
        Step::Push(push) => {
            notices.extend(push.send(context, lock)?);
            Ok(Value::Null)
        }
    }
}

fn address(answer: &Value, preview: &Preview) -> String {
    let told = ["html_url", "web_url"].iter().find_map(|key| answer[key].as_str());
    let known = [told.unwrap_or_default(), &preview.url, &preview.destination];
    known.into_iter().find(|url| !url.is_empty()).unwrap_or_default().to_owned()
}

/// After a send that got no clear answer. It never sends again: that takes another yes.
fn look_for(context: &PublishContext, id: u32, proof: &Proof, cause: &ApiError) -> Result<String> {
    let may_be_at_work = match cause {
        ApiError::NoAnswer { timed_out, .. } => *timed_out,
        ApiError::Status { code, .. } => !matches!(code, 500 | 503),
        _ => false,
    };
    let settles_at =
        Timestamp::now() + if may_be_at_work { forge_timeout(context) } else { SHORT_SETTLING };
    let unanswered = Event::Unanswered { draft: id, cause: cause.to_string(), settles_at };
    Store::sync(context.task)?.record(unanswered)?;
    let again = PublishContext::new(context.settings, context.task, context.attended);
    let found = again.find(proof).and_then(|found| open_request::link(&again).map(|()| found));
    found.ok().flatten().ok_or_else(|| {
        problem(
            format!("it may or may not have been sent: {cause}"),
            "say yes again; agw looks for it first, and never posts it twice",
        )
    })
}

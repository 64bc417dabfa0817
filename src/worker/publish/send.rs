//! Carries out a yes, once: lock, check again, journal, send, journal.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde_json::Value;

use super::plan::{Hold, Plan, Step};
use super::{Approved, Desk, Review, open_request, ticket};
use crate::common::error::problem;
use crate::common::lock::Lock;
use crate::worker::App;
use crate::worker::drafts::{End, Event, Proof, Store, verdict_name};
use crate::worker::forge::ForgeError;
use crate::worker::forge::graphql::Operation;
use crate::worker::forge::write::{self, WriteError};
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
    Changed(Box<Review>),
}

/// Held for the whole of a send, and by whatever must not happen in the middle of one.
pub fn send_lock(task: &Task) -> Result<Lock> {
    Lock::acquire(&task.state.join("send.lock"))
}

/// With `attended`, git may ask for a passphrase. `tell` hears of a wait.
pub fn publish(app: &App, yes: Approved, attended: bool, tell: &dyn Fn(&str)) -> Result<Outcome> {
    let Approved { shown, consent } = yes;
    let lock = send_lock(&Task::open(app, &shown.task)?)?;
    let (task, id) = (&Task::open(app, &shown.task)?, shown.draft.id);
    let (desk, review) = review_once_settled(app, task, id, attended, tell)?;
    let plan = match &review.plan {
        Err(Hold::AlreadySent(url)) => return Ok(Outcome::AlreadySent { url: url.clone() }),
        Ok(plan) if is_as_shown(&review, &shown) => plan,
        _ => return Ok(Outcome::Changed(Box::new(review))),
    };

    let mut store = Store::open(task)?;
    let draft = store.get(id)?;
    if draft.end.is_some() || draft.current.text != shown.draft.current.text {
        drop(store);
        return Ok(Outcome::Changed(Box::new(desk.review(id)?)));
    }
    store.record(Event::Sending {
        draft: id,
        text: review.draft.current.text.clone(),
        destination: review.destination.clone(),
        account: review.account.clone(),
        consent,
        proof: plan.proof.clone(),
        settles_at: Timestamp::now() + patience(&desk) * plan.steps.len() as u32,
    })?;
    drop(store);

    let mut notices = Vec::new();
    let url = match carry_out(&desk, plan, &lock, &mut notices) {
        Ok(answer) => {
            let number = answer["iid"].as_u64().or(answer["number"].as_u64());
            if let (Proof::Opened(_), Some(number)) = (&plan.proof, number) {
                notices.extend(open_request::link(&desk, number).err().map(|it| format!("{it:#}")));
            }
            address(&answer, &review)
        }
        Err((at, error)) => after_failure(&desk, &review, plan, at, error)?,
    };
    let closed = Store::open(task).and_then(|mut it| it.close(id, End::Sent { url: url.clone() }));
    closed.with_context(|| format!("it was sent ({url}), and will not be sent again, but"))?;

    Ok(Outcome::Sent { url, notices })
}

/// Records what is known after step `at` has failed. Returns the address if the send was carried
/// out all the same.
fn after_failure(
    desk: &Desk,
    review: &Review,
    plan: &Plan,
    at: usize,
    error: WriteError,
) -> Result<String> {
    let (id, is_unsure) = (review.draft.id, matches!(error, WriteError::Unsure(_)));
    let (WriteError::NotDone(cause) | WriteError::Unsure(cause)) = error;
    let record = |event: Event| Store::open(desk.task)?.record(event);
    let given = match plan.verdict_first {
        Some(approves) if at > 0 => {
            record(Event::VerdictGiven { draft: id, approves, url: review.url.clone() })?;
            Some(approves)
        }
        Some(approves) if is_unsure => {
            let again = Desk::new(desk.app, desk.task, desk.attended);
            let stands = again.recover_verdict(&mut review.draft.clone(), approves);
            if !stands.unwrap_or(false) {
                return look_for(desk, id, &plan.proof, &cause);
            }
            Some(approves)
        }
        _ => None,
    };

    let given =
        given.map(|approves| format!("your {} went out, but not its text", verdict_name(approves)));
    if is_unsure && at + 1 == plan.steps.len() {
        let found = look_for(desk, id, &plan.proof, &cause);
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
    let mut store = Store::open(task)?;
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

fn is_as_shown(now: &Review, shown: &Review) -> bool {
    (now.hash(), &now.body, &now.account) == (shown.hash(), &shown.body, &shown.account)
}

fn patience(desk: &Desk) -> Duration {
    desk.project().map_or(SHORT_SETTLING, |(forge, _)| forge.timeout)
}

/// A sender that was killed may have left the forge at work. That its note is absent only counts
/// once the forge has had the time that the sender would have given it.
fn review_once_settled<'a>(
    app: &'a App,
    task: &'a Task,
    id: u32,
    attended: bool,
    tell: &dyn Fn(&str),
) -> Result<(Desk<'a>, Review)> {
    let (began, mut has_told) = (Instant::now(), false);
    loop {
        let (desk, looked_at) = (Desk::new(app, task, attended), Timestamp::now());
        let review = desk.review(id)?;
        let left = review
            .settles_at()
            .and_then(|at| Duration::try_from(looked_at.duration_until(at)).ok());
        // The second limit holds even if the clock was set back.
        let Some(left) =
            left.filter(|_| review.hold().is_none() && began.elapsed() < patience(&desk) * 2)
        else {
            return Ok((desk, review));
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
    desk: &Desk,
    plan: &Plan,
    lock: &Lock,
    notices: &mut Vec<String>,
) -> Result<Value, (usize, WriteError)> {
    let mut steps = plan.steps.iter().enumerate();
    steps.try_fold(Value::Null, |_, (at, step)| {
        take(desk, step, lock, notices).map_err(|it| (at, it))
    })
}

fn take(
    desk: &Desk,
    step: &Step,
    lock: &Lock,
    notices: &mut Vec<String>,
) -> Result<Value, WriteError> {
    let refused = |cause: String| WriteError::NotDone(ForgeError::Refused(cause));
    let client = || desk.source().map(|it| &it.client).map_err(|error| refused(error.to_string()));
    match step {
        Step::Rest { method, path, body } => write::send(client()?, method.clone(), path, body),
        Step::Mutation { document, name, variables } => {
            let operation = Operation::new(document, name);
            let answer = write::mutate::<Value>(client()?, &operation, variables.clone())?;
            let data = answer.whole().map_err(WriteError::NotDone)?;
            // GitLab puts a refusal among the data.
            let payloads = data.as_object().into_iter().flat_map(|fields| fields.values());
            match payloads.filter_map(|payload| payload["errors"][0].as_str()).next() {
                Some(cause) => Err(refused(cause.to_owned())),
                None => Ok(data),
            }
        }
        Step::Linear { name, variables } => ticket::send(desk, name, variables),
        Step::PostHooks(hooks) => ticket::run_post_hooks(desk, hooks),
        Step::Push(push) => {
            notices.extend(push.send(desk, lock)?);
            Ok(Value::Null)
        }
    }
}

fn address(answer: &Value, review: &Review) -> String {
    let told = ["html_url", "web_url"].iter().find_map(|key| answer[key].as_str());
    let known = [told.unwrap_or_default(), &review.url, &review.destination];
    known.into_iter().find(|url| !url.is_empty()).unwrap_or_default().to_owned()
}

/// After a send that got no clear answer. It never sends again: that takes another yes.
fn look_for(desk: &Desk, id: u32, proof: &Proof, cause: &ForgeError) -> Result<String> {
    let may_be_at_work = match cause {
        ForgeError::NoAnswer(cause) => cause.contains("time"),
        ForgeError::Status { code, .. } => !matches!(code, 500 | 503),
        _ => false,
    };
    let settles_at =
        Timestamp::now() + if may_be_at_work { patience(desk) } else { SHORT_SETTLING };
    let unanswered = Event::Unanswered { draft: id, cause: cause.to_string(), settles_at };
    Store::open(desk.task)?.record(unanswered)?;
    Desk::new(desk.app, desk.task, desk.attended).find(proof).ok().flatten().ok_or_else(|| {
        problem(
            format!("it may or may not have been sent: {cause}"),
            "say yes again; agw looks for it first, and never posts it twice",
        )
    })
}

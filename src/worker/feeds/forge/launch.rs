//! One background run on a request or an issue.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result};
use jiff::Timestamp;

use super::examine::Examiner;
use super::places::Places;
use super::{Assignment, recheck, sync};
use crate::worker::feeds::Settings;
use crate::worker::forge::{ForgeApi, ForgeConfig};
use crate::worker::git::FetchLimit;
use crate::worker::harness::Ending;
use crate::worker::http::ApiError;
use crate::worker::queue::{Item, RunResult, State, recall};
use crate::worker::run::{self, Cause, CauseKind};
use crate::worker::task::{Holder, TaskLock, TaskName};
use crate::worker::workflow::Driver;

pub fn work(
    settings: &Settings,
    forge: &ForgeConfig,
    item: &Item,
    stop: &Arc<AtomicBool>,
) -> Result<RunResult> {
    let name: TaskName = item.facts.task.parse().map_err(anyhow::Error::msg)?;
    let known = item.facts.topic.as_ref().context("it is no request or issue")?;
    let Some(lock) = TaskLock::try_take(&settings.dirs, &name, Holder::Worker)? else {
        return Ok(Ending::Postponed { cause: "the task is in use".into() }.into());
    };
    if let Err(cause) =
        run::check_agent(&settings.workflow.run, settings.workflow.run.config.harness)
    {
        return Ok(Ending::unsafe_because(&cause).into());
    }

    // The poll may be minutes old, and the run must start from what is true now.
    let places = Places::survey(settings, forge, None);
    let fetched = ForgeApi::connect(forge).and_then(|api| {
        let examiner = Examiner::new(settings, &api, &places, Timestamp::now()).before_a_run(stop);
        let (topic, facts) = examiner.examine(&known.locator, &known.listed, Some(item))?;
        Ok((api, topic, facts))
    });
    let (api, topic, facts) = match fetched {
        Err(error) if error.stops_the_forge() => return postpone(settings, forge, error),
        fetched => fetched?,
    };
    let mut fresh = item.clone();
    fresh.observe(facts.clone());
    let is_still_due = fresh.new_causes().next().is_some()
        && (&facts.task, facts.work, &facts.hold) == (&item.facts.task, item.facts.work, &None)
        && (facts.busy_bot.is_none() || facts.busy_bot == item.facts.busy_bot);
    let Some(remote) = places.remote_for(&facts).filter(|_| is_still_due) else {
        return Ok(RunResult { facts: Some(Box::new(facts)), ..Ending::Needless.into() });
    };

    let mut assignment = Assignment::new(api, topic, facts, remote)?;
    assignment.spec.fetch_limit = FetchLimit::until(stop);
    let mut request =
        match assignment.request(settings, item.facts.work.context("it calls for no run")?, true) {
            Ok(request) => request,
            Err(error) => match error.downcast_ref() {
                Some(limit @ ApiError::RateLimited { .. }) => {
                    return postpone(settings, forge, limit.clone());
                }
                _ => return Err(error),
            },
        };
    if fresh.history.reviewed_head().is_none() {
        // Whoever asks again for the diff that the owner has seen wants all of it looked at.
        let by_the_owner = fresh.facts.topic.as_ref().and_then(|it| it.reviewed_head.clone());
        request.reviewed_before = by_the_owner
            .filter(|head| !fresh.facts.fingerprint.contains(&Cause::Head(head.clone())));
    }
    // What an earlier run has dealt with is not done again for the sake of a new thread.
    let may_fix = fresh.history.pipeline_fixes < settings.queue.config.pipeline_fixes;
    request.goals.retain(|goal| match goal {
        CauseKind::Job => may_fix && fresh.new_causes().any(Cause::is_job),
        CauseKind::Conflict => fresh.new_causes().any(|cause| *cause == Cause::Conflict),
        _ => true,
    });
    let driver = Driver::set_up(&settings.workflow, &assignment.spec, Some(lock))?;
    let is_stopped = || stop.load(Ordering::Relaxed);
    if is_stopped() {
        return Ok(Ending::Stopped.into());
    }
    request.budget_left_today = Some(recall::budget_left_today(&settings.queue)?);
    let outcome = driver.run(request, &is_stopped, &mut |_| {})?;
    drop(driver.lock);
    if !is_stopped() {
        // The next poll tries again.
        drop(recheck::if_changed(settings, &driver.task, Some(&assignment.facts)));
    }
    let ending = match &outcome.ending {
        // The agent passed its check above, so the cause lies with this request, and holds no other.
        Ending::Unsafe { remedy, .. } => {
            Ending::GaveUp { cause: format!("{}; {remedy}", outcome.ending) }
        }
        ending => ending.clone(),
    };
    let commit = outcome.commits.last().map(|commit| commit.id.clone());
    Ok(RunResult { ending, facts: Some(Box::new(assignment.facts)), commit })
}

/// The other runs that are due must not go on asking a forge that has refused.
fn postpone(settings: &Settings, forge: &ForgeConfig, error: ApiError) -> Result<RunResult> {
    let ending = Ending::Postponed { cause: error.to_string() };
    // A silence may be due to this one request's size.
    let is_general = !matches!(error, ApiError::NoAnswer { .. });
    if let Some(trouble) = sync::trouble(forge, &[(None, error)], false).filter(|_| is_general) {
        State::note_trouble(&settings.dirs, &forge.name(), trouble)?;
    }
    Ok(ending.into())
}

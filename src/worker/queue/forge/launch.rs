//! One background run on a request or an issue.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Context;
use jiff::Timestamp;

use super::assignment::Assignment;
use super::examine::Examiner;
use super::places::Places;
use super::{recheck, sync};
use crate::common::error;
use crate::worker::App;
use crate::worker::forge::{ForgeConfig, ForgeError};
use crate::worker::git::Patience;
use crate::worker::queue::{self, Cause, Ending, Item, State, Work};
use crate::worker::run::{self, Goal, Outcome, RunKind};
use crate::worker::source::Source;
use crate::worker::task::{self, Holder, TaskLock, TaskName};

pub fn work(
    app: &App,
    forge: &ForgeConfig,
    item: &Item,
    stop: &Arc<AtomicBool>,
) -> anyhow::Result<Ending> {
    let name: TaskName = item.facts.task.parse().map_err(anyhow::Error::msg)?;
    let known = item.facts.topic.as_ref().context("it is no request or issue")?;
    let Some(lock) = TaskLock::try_take(app, &name, Holder::Worker)? else {
        return Ok(Ending::Postponed("the task is in use".into()));
    };
    if let Err(cause) = run::check_agent(app, app.config.run.harness) {
        let remedy = error::hint_of(&cause).unwrap_or("run `agw-run doctor`").to_owned();
        return Ok(Ending::AgentUnavailable { cause: format!("{cause:#}"), remedy, until: None });
    }

    // The poll may be minutes old, and the run must start from what is true now.
    let places = Places::survey(app, forge, None);
    let fetched = Source::connect(forge).and_then(|source| {
        let examiner = Examiner::new(app, &source, &places, Timestamp::now()).before_a_run(stop);
        let (topic, facts) = examiner.examine(&known.locator, &known.listed, Some(item))?;
        Ok((source, topic, facts))
    });
    let (source, topic, facts) = match fetched {
        Err(error) if error.stops_the_forge() => return postpone(app, forge, error),
        fetched => fetched?,
    };
    let mut fresh = item.clone();
    fresh.observe(facts.clone());
    let is_still_due = fresh.new_causes().next().is_some()
        && (&facts.task, facts.work, &facts.hold) == (&item.facts.task, item.facts.work, &None)
        && (facts.busy_bot.is_none() || facts.busy_bot == item.facts.busy_bot);
    let Some(remote) = places.remote_for(&facts).filter(|_| is_still_due) else {
        return Ok(Ending::Needless(Some(Box::new(facts))));
    };

    let mut assignment = Assignment::new(source, topic, facts, remote)?;
    assignment.spec.patience = Patience::until(stop);
    let mut request = match assignment.request(app, kind_of(item.facts.work), true) {
        Ok(request) => request,
        Err(error) => match error.downcast_ref() {
            Some(limit @ ForgeError::RateLimited { .. }) => {
                return postpone(app, forge, limit.clone());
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
    let may_mend = fresh.history.pipeline_fixes < app.config.queue.pipeline_fixes;
    request.goals.retain(|goal| match goal {
        Goal::Pipeline => may_mend && fresh.new_causes().any(Cause::is_job),
        Goal::Conflict => fresh.new_causes().any(|cause| *cause == Cause::Conflict),
        Goal::Threads => true,
    });
    crate::worker::drafts::take_in_changes(app, &assignment.spec.name);
    let (task, notices) = task::set_up(app, &assignment.spec, &lock)?;
    request.notices = notices;
    let is_stopped = || stop.load(Ordering::Relaxed);
    if is_stopped() {
        return Ok(Ending::Stopped);
    }
    let is_days_last = queue::fit_into_daily_budget(app, &mut request)?;
    let outcome = run::run(app, &task, &lock, &request, &is_stopped, &mut |_| {})?;
    if is_days_last && outcome.ending == run::Ending::OverBudget {
        return Ok(Ending::out_of_daily_budget());
    }
    drop(lock);
    if !is_stopped() {
        // The next poll tries again.
        drop(recheck::if_changed(app, &task, Some(&assignment.facts)));
    }
    Ok(ending(outcome, assignment))
}

/// The other runs that are due must not go on asking a forge that has refused.
fn postpone(app: &App, forge: &ForgeConfig, error: ForgeError) -> anyhow::Result<Ending> {
    let ending = Ending::Postponed(error.to_string());
    // A silence may be due to this one request's size.
    let is_general = !matches!(error, ForgeError::NoAnswer(_));
    if let Some(trouble) = sync::trouble(forge, &[(None, error)], false).filter(|_| is_general) {
        State::note_trouble(&app.dirs, &forge.name(), trouble)?;
    }
    Ok(ending)
}

fn kind_of(work: Option<Work>) -> RunKind {
    match work {
        Some(Work::Fix) => RunKind::Fix,
        Some(Work::Review) => RunKind::Review,
        _ => RunKind::Triage,
    }
}

fn ending(outcome: Outcome, assignment: Assignment) -> Ending {
    let cause = outcome.ending.to_string();
    match outcome.ending {
        run::Ending::Done => Ending::Done {
            fingerprint: assignment.facts.fingerprint,
            commit: outcome.commits.last().map(|commit| commit.id.clone()),
        },
        run::Ending::Stopped => Ending::Stopped,
        run::Ending::UsageLimit { until, .. } => {
            let remedy = "wait, or `agw-run resume` to try again now".into();
            Ending::AgentUnavailable { cause, remedy, until }
        }
        run::Ending::LoggedOut { remedy, .. } => {
            let remedy = format!("{remedy}, then `agw-run resume`");
            Ending::AgentUnavailable { cause, remedy, until: None }
        }
        run::Ending::Unsafe { remedy, .. } => Ending::Failed(format!("{cause}; {remedy}")),
        _ => Ending::Failed(cause),
    }
}

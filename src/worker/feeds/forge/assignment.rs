//! A run on a request or an issue: what it needs from its forge, and its start in the background.

use std::sync::atomic::Ordering;

use anyhow::{Context, Result};
use jiff::Timestamp;

use super::examine::{Examiner, ticket_triggers};
use super::turn::Viewpoint;
use super::{ForgeFeed, Settings, context, recheck, sync};
use crate::common::error::problem;
use crate::worker::drafts::threads;
use crate::worker::forge::{Distrust, ForgeApi, Remote, Topic, Trigger};
use crate::worker::git::FetchLimit;
use crate::worker::harness::Ending;
use crate::worker::http::ApiError;
use crate::worker::queue::{Facts, Item, RunResult, State, StopFlag};
use crate::worker::run::{self, Cause, CauseKind, Outsiders, RunKind, RunRequest};
use crate::worker::task::{Holder, Start, Task, TaskLock, TaskName, TaskSpec, TicketLink};
use crate::worker::workflow::Driver;

pub struct Assignment {
    pub spec: TaskSpec,
    facts: Facts,
    topic: Topic,
    api: ForgeApi,
}

impl Assignment {
    pub(super) fn new(api: ForgeApi, topic: Topic, facts: Facts, remote: Remote) -> Result<Self> {
        let mut spec = TaskSpec::new(facts.task.parse().map_err(anyhow::Error::msg)?, remote.clone);
        (spec.remote, spec.locator) = (Some(remote.name), Some(topic.locator.clone()));
        if let Some(request) = &topic.request {
            spec.start = Start::Request {
                head_ref: api.config.kind.head_ref(topic.locator.number),
                expected_head: Some(request.head.clone()).filter(|head| !head.is_empty()),
            };
            spec.target = Some(request.target_branch.clone());
            spec.is_own = Some(topic.author.is(&api.me));
        }
        Ok(Self { spec, facts, topic, api })
    }

    /// For a run that the owner asks for: a review of another person's request, and otherwise a
    /// fix, unless an issue holds a mention that waits.
    pub fn kind(&self) -> RunKind {
        match (self.spec.is_own, self.facts.work) {
            (Some(false), _) => RunKind::Review,
            (None, Some(RunKind::Triage)) => RunKind::Triage,
            _ => RunKind::Fix,
        }
    }

    pub fn last_notes(&self) -> threads::LastNotes {
        threads::last_note_ids(&self.topic, &self.api.me)
    }

    /// Fetches the logs of failed jobs.
    pub fn request(
        &self,
        settings: &Settings,
        kind: RunKind,
        is_background: bool,
    ) -> Result<RunRequest> {
        let known = self.facts.topic.as_ref();
        let listed = &known.map(|topic| topic.listed.clone()).unwrap_or_default();
        let (config, topic, me) = (&settings.queue.config, &self.topic, &self.api.me);
        let view = Viewpoint { config, topic, me, listed };
        let usual = RunRequest::new(&settings.run.config, kind);
        let is_claimed = usual.edits() && topic.request.is_none() && self.is_claimed(settings)?;
        let is_asked_for = usual.edits() && (is_claimed || self.check_who_asked(settings)?);
        // An agent that edits gets outsiders' notes only if the owner chose this run for them.
        let hides_outsiders = is_asked_for || (usual.edits() && is_background);
        let mut context = context::files(&self.api, &view, hides_outsiders)?;
        // A ticket's run gets the text that was claimed, and not what its issue says by now.
        context.retain(|file| !is_claimed || file.name != context::DESCRIPTION_FILE);
        // Anyone may have written a linked issue, or have rewritten it since the work began.
        let linked = (!usual.edits()).then(|| context::linked_issues(&self.api, topic)).flatten();
        let mut notes = topic.threads.iter().flat_map(|thread| &thread.notes);
        let outsiders = if hides_outsiders {
            Outsiders::Withheld
        } else if linked.is_some() || !topic.author.is(me) || notes.any(|it| !view.trusts(it)) {
            Outsiders::Given
        } else {
            Outsiders::Absent
        };
        context.extend(linked);

        let has = |is_it: fn(&Cause) -> bool| self.facts.fingerprint.iter().any(is_it);
        let has_threads = has(Cause::is_note) || (!is_background && !view.waiting().is_empty());
        let goals = [
            (CauseKind::Conflict, has(|cause| *cause == Cause::Conflict)),
            (CauseKind::Job, has(Cause::is_job)),
            (CauseKind::Note, has_threads && topic.request.is_some()),
        ];
        // A run of another kind, such as a triage of what needs a review, handles no cause.
        let counts = self.facts.work.is_none_or(|work| work == kind || work == RunKind::Triage);
        // A review that nobody had asked for is not repeated when somebody does ask.
        let mut handled = self.facts.clone();
        if kind == RunKind::Review && !has(|cause| cause.head().is_some()) {
            let theirs = known.filter(|it| !it.is_own && !it.head.is_empty());
            handled.fingerprint.extend(theirs.map(|it| Cause::Head(it.diff_head().clone())));
        }
        Ok(RunRequest {
            goals: goals.into_iter().filter_map(|(goal, wanted)| wanted.then_some(goal)).collect(),
            context,
            fingerprint: handled.into_receipt().filter(|_| counts),
            access: self.api.config.agent_access()?,
            last_notes: self.last_notes(),
            is_background,
            outsiders,
            ..usual
        })
    }

    fn is_claimed(&self, settings: &Settings) -> Result<bool> {
        let task = Task::find(&settings.dirs, &self.spec.name).ok().flatten();
        Ok(task.as_ref().map(TicketLink::load).transpose()?.flatten().is_some())
    }

    /// Whether the issue is work by its label or its assignee. Fails if that work is held.
    fn check_who_asked(&self, settings: &Settings) -> Result<bool> {
        let Self { topic, api, facts, .. } = self;
        let refuse = |distrust: &Distrust, remedy: &str| {
            let cause = format!("agw will not run an agent on {}: {distrust}", topic.locator);
            Err(problem(cause, format!("read it, then {remedy}")))
        };
        if let Some(Err(distrust)) = &topic.assignment {
            return refuse(distrust, "unassign yourself and assign yourself again");
        }
        let triggers = ticket_triggers(settings, topic, facts, &api.me);
        for trigger in &triggers {
            if let Trigger::Label(label) = trigger
                && let Some(distrust) = api.distrust(topic, trigger)?
            {
                return refuse(&distrust, &format!("take the label `{label}` off and put it back"));
            }
        }
        Ok(topic.assignment.is_some() || !triggers.is_empty())
    }
}

pub fn launch(feed: &ForgeFeed, item: &Item, stop: &StopFlag) -> Result<RunResult> {
    let settings = &*feed.settings;
    let name: TaskName = item.facts.task.parse().map_err(anyhow::Error::msg)?;
    let known = item.topic().context("it is not a merge request or an issue")?;
    let Some(lock) = TaskLock::try_take(&settings.dirs, &name, Holder::Worker)? else {
        return Ok(Ending::Postponed { cause: "the task is in use".into() }.into());
    };
    if let Err(cause) = run::check_agent(&settings.run, settings.run.config.harness) {
        return Ok(Ending::unsafe_because(&cause).into());
    }

    // The poll may be minutes old, and the run must start from what is true now.
    let fetched = ForgeApi::connect(&feed.config).and_then(|api| {
        let examiner = Examiner::new(settings, api, None, Timestamp::now()).before_a_run(stop);
        Ok((examiner.examine(&known.locator, &known.listed, Some(item))?, examiner))
    });
    let ((topic, facts), Examiner { api, local, .. }) = match fetched {
        Err(error) if error.stops_the_forge() => return postpone(feed, &error),
        fetched => fetched?,
    };
    let mut fresh = item.clone();
    fresh.observe(facts.clone());
    let is_still_due = fresh.new_causes().next().is_some()
        && (&facts.task, facts.work, &facts.hold) == (&item.facts.task, item.facts.work, &None)
        && (facts.busy_bot.is_none() || facts.busy_bot == item.facts.busy_bot);
    let Some(remote) = local.remote_for(&facts).filter(|_| is_still_due) else {
        return Ok(RunResult { facts: Some(Box::new(facts)), ..Ending::Needless.into() });
    };

    let mut assignment = Assignment::new(api, topic, facts, remote)?;
    assignment.spec.fetch_limit = FetchLimit::until(stop);
    let kind = item.facts.work.context("it does not need a run")?;
    let mut request = match assignment.request(settings, kind, true) {
        Ok(request) => request,
        Err(error) => match error.downcast_ref() {
            Some(limit @ ApiError::RateLimited { .. }) => return postpone(feed, limit),
            _ => return Err(error),
        },
    };
    if fresh.history.reviewed_head().is_none() {
        // A review asked for again, of a diff that the owner has seen, covers all of it.
        let by_the_owner = fresh.topic().and_then(|it| it.reviewed_head.clone());
        request.reviewed_before = by_the_owner
            .filter(|head| !fresh.facts.fingerprint.contains(&Cause::Head(head.clone())));
    }
    // A run for a new thread does not repeat what an earlier run has handled.
    let may_fix = fresh.history.pipeline_fixes < settings.queue.config.pipeline_fixes;
    request.goals.retain(|goal| match goal {
        CauseKind::Job => may_fix && fresh.new_causes().any(Cause::is_job),
        CauseKind::Conflict => fresh.new_causes().any(|cause| *cause == Cause::Conflict),
        _ => true,
    });
    let driver = Driver::set_up(settings, &assignment.spec, lock)?;
    let is_stopped = || stop.load(Ordering::Relaxed);
    if is_stopped() {
        return Ok(Ending::Stopped.into());
    }
    request.budget_left_today = Some(settings.queue.budget_left_today()?);
    let outcome = driver.run(request, &is_stopped, &mut |_| {})?;
    drop(driver.lock);
    if !is_stopped() {
        // If this fails, the next poll tries again.
        drop(recheck::if_changed(settings, &driver.task, Some(&assignment.facts)));
    }
    let mut ending = outcome.ending;
    // The agent passed its check above, so only this request is affected.
    if let Ending::Unsafe { remedy, .. } = &ending {
        ending = Ending::GaveUp { cause: format!("{ending}; {remedy}") };
    }
    let commit = outcome.commits.last().map(|commit| commit.id.clone());
    Ok(RunResult { ending, facts: Some(Box::new(assignment.facts)), commit })
}

/// Holds the other runs that are due, so that they do not ask a forge that has refused.
fn postpone(feed: &ForgeFeed, error: &ApiError) -> Result<RunResult> {
    // A timeout may be due to this one request's size.
    if !matches!(error, ApiError::NoAnswer { .. }) {
        let (name, trouble) = (feed.config.name(), sync::trouble(feed, error));
        State::edit(&feed.settings.dirs, |state| state.set_trouble(&name, trouble))?;
    }
    Ok(Ending::Postponed { cause: error.to_string() }.into())
}

//! Whether to run. Nothing here reads a file, a forge or a clock.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::{Timestamp, ZonedDateTime};

use super::clock::{self, is_today, is_within, roughly};
use super::{AgentTrouble, Item, QueueConfig, Snooze, State, TroubleKind};
use crate::worker::run::{Cause, RunKind};

pub const FIVE_HOURS: Duration = Duration::from_hours(5);
/// The wait after each failure in a row. After the last, only a change brings another try.
const BACK_OFF: [Duration; 2] = [Duration::from_mins(15), Duration::from_hours(1)];

/// What is going on beside the stored state.
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    pub is_paused: bool,
    /// In USD, the most that one run may cost.
    pub run_budget: f64,
    /// Tasks in which an agent is at work.
    pub running: BTreeSet<String>,
    /// Tasks that the owner has open.
    pub open: BTreeSet<String>,
    /// Runs begun since the last poll.
    pub started: usize,
    /// Items whose run could not start since the last poll, and why.
    pub postponed: BTreeMap<String, String>,
    /// How many more runs this process may have, for the feeds with a limit of their own.
    pub feed_places: BTreeMap<String, usize>,
    /// The feeds whose runs this process may start. None for all.
    pub own_feeds: Option<BTreeSet<String>>,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Decision {
    #[error("a {0} run is due")]
    Start(RunKind),
    #[error(transparent)]
    Hold(Hold),
}

/// Why an item gets no run now.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Hold {
    #[error("an agent is at work")]
    Running,
    #[error("muted")]
    Muted,
    #[error("snoozed until it changes")]
    Snoozed,
    #[error("nothing for an agent to do")]
    NothingToDo,
    #[error("nothing new since the last {0} run")]
    Unchanged(RunKind),
    /// The feed's own reason.
    #[error("no run: {0}")]
    Source(String),
    #[error("no run: the workspace has no clone of it")]
    NoClone,
    #[error("held: you have the task open")]
    Open,
    #[error("no run: idle for {}", roughly(*.0))]
    Idle(Duration),
    #[error("no run: still failing after {0} fixes")]
    PipelineFixes(u32),
    #[error("gave up after {tries} tries: {cause}")]
    GaveUp { tries: u32, cause: String },
    #[error("failed, next try in {}: {cause}", roughly(*left))]
    BackingOff { left: Duration, cause: String },
    #[error("held: paused")]
    Paused,
    #[error("held: {0}")]
    Agent(String),
    #[error("held: {0}")]
    Unreachable(String),
    #[error("held: {name} is still reviewing (at most {} more)", roughly(*left))]
    Bot { name: String, left: Duration },
    #[error("held: cooldown after a fix, {} left", roughly(*.0))]
    Cooldown(Duration),
    #[error("held: daily cap on {0} runs ({1})")]
    DailyCap(RunKind, usize),
    #[error("held: daily budget (${0:.2}) is spent")]
    Budget(f64),
    #[error("held: cap on runs in five hours ({0})")]
    FiveHourCap(usize),
    #[error("held for a later poll: each starts at most {0}")]
    PollCap(usize),
    #[error("next, when another run ends")]
    Parallel,
}

impl AgentTrouble {
    pub fn lasts(&self, now: Timestamp) -> bool {
        now < self.until && is_within(self.since, clock::age(self.since, self.until), now)
    }
}

impl State {
    /// In USD, on all runs that have ended, the owner's own too.
    pub fn spent_today(&self, now: &ZonedDateTime) -> f64 {
        self.spending.iter().filter(|spent| is_today(spent.at, now)).map(|spent| spent.usd).sum()
    }
}

/// Every item with its decision, the most pressing first.
pub fn plan<'a>(
    config: &QueueConfig,
    snapshot: &Snapshot,
    state: &'a State,
    now: &ZonedDateTime,
) -> Vec<(&'a Item, Decision)> {
    let mut items: Vec<&Item> = state.items.values().collect();
    items.sort_by_key(|item| (item.facts.need, item.facts.order));
    let mut capacity = Capacity::new(config, snapshot, state, now);
    let decide = |item: &'a Item| {
        let work = wanted(config, snapshot, item)
            .and_then(|work| {
                may_start_now(config, snapshot, state, item, now.timestamp()).map(|()| work)
            })
            .and_then(|work| capacity.take(item, work).map(|()| work));
        (item, work.map_or_else(Decision::Hold, Decision::Start))
    };
    items.into_iter().map(decide).collect()
}

fn hold_if(is_held: bool, hold: impl FnOnce() -> Hold) -> Result<(), Hold> {
    if is_held { Err(hold()) } else { Ok(()) }
}

/// Whether the item calls for a run at all.
fn wanted(config: &QueueConfig, snapshot: &Snapshot, item: &Item) -> Result<RunKind, Hold> {
    let Item { facts, history, snooze, .. } = item;
    hold_if(snapshot.running.contains(&facts.task), || Hold::Running)?;
    hold_if(*snooze == Some(Snooze::Muted), || Hold::Muted)?;
    hold_if(snooze.is_some(), || Hold::Snoozed)?;
    let work = facts.work.filter(|_| !facts.fingerprint.is_empty());
    if let Some(work) = work {
        let last = history.last_run.as_ref().map_or(work, |run| run.work);
        hold_if(item.new_causes().next().is_none(), || Hold::Unchanged(last))?;
    }
    facts.hold.clone().map_or(Ok(()), |reason| Err(Hold::Source(reason)))?;
    let work = work.ok_or(Hold::NothingToDo)?;
    hold_if(facts.topic.as_ref().is_some_and(|topic| topic.clone.is_none()), || Hold::NoClone)?;
    let is_spent = history.pipeline_fixes >= config.pipeline_fixes;
    hold_if(is_spent && item.new_causes().all(Cause::is_job), || {
        Hold::PipelineFixes(history.pipeline_fixes)
    })?;
    Ok(work)
}

/// Whether this is the time for it.
fn may_start_now(
    config: &QueueConfig,
    snapshot: &Snapshot,
    state: &State,
    item: &Item,
    now: Timestamp,
) -> Result<(), Hold> {
    let Item { facts, history, feed, .. } = item;
    hold_if(snapshot.open.contains(&facts.task), || Hold::Open)?;
    let age = facts.active_at.map(|at| clock::age(at, now)).unwrap_or_default();
    hold_if(age > config.idle_after, || Hold::Idle(age))?;
    if let Some(failures) = &history.failures {
        let cause = failures.cause.clone();
        let Some(&wait) = BACK_OFF.get(failures.count.saturating_sub(1) as usize) else {
            return Err(Hold::GaveUp { tries: failures.count, cause });
        };
        let left = clock::left(failures.at, wait, now);
        hold_if(is_within(failures.at, wait, now), || Hold::BackingOff { left, cause })?;
    }
    hold_if(snapshot.is_paused, || Hold::Paused)?;
    if let Some(trouble) = state.agent_trouble.as_ref().filter(|trouble| trouble.lasts(now)) {
        return Err(Hold::Agent(trouble.cause.clone()));
    }
    let trouble = state.feeds.get(feed).and_then(|feed| feed.trouble.as_ref());
    hold_if(trouble.is_some_and(|trouble| trouble.kind != TroubleKind::Partial), || {
        Hold::Unreachable(format!("{feed} cannot be read"))
    })?;
    hold_if(snapshot.own_feeds.as_ref().is_some_and(|own| !own.contains(feed)), || {
        Hold::Unreachable(format!("this process does not serve {feed}"))
    })?;
    if let Some(cause) = snapshot.postponed.get(&facts.key) {
        return Err(Hold::Unreachable(cause.clone()));
    }
    if let Some(bot) = &facts.busy_bot {
        hold_if(is_within(bot.since, config.bot_wait, now), || Hold::Bot {
            name: bot.name.clone(),
            left: clock::left(bot.since, config.bot_wait, now),
        })?;
    }
    match &history.last_run {
        Some(run) if run.work == RunKind::Fix && is_within(run.ended_at, config.cooldown, now) => {
            Err(Hold::Cooldown(clock::left(run.ended_at, config.cooldown, now)))
        }
        _ => Ok(()),
    }
}

/// What the caps leave, as the plan hands it out.
struct Capacity<'a> {
    config: &'a QueueConfig,
    feed_places: BTreeMap<String, usize>,
    today: Vec<RunKind>,
    spent_today: f64,
    run_budget: f64,
    in_five_hours: usize,
    in_this_poll: usize,
    running: usize,
}

impl<'a> Capacity<'a> {
    fn new(
        config: &'a QueueConfig,
        snapshot: &Snapshot,
        state: &State,
        now: &ZonedDateTime,
    ) -> Self {
        let starts = state.starts.iter();
        let running = state.items.values().filter(|it| snapshot.running.contains(&it.facts.task));
        Self {
            config,
            feed_places: snapshot.feed_places.clone(),
            today: starts.clone().filter(|it| is_today(it.at, now)).map(|it| it.work).collect(),
            spent_today: state.spent_today(now),
            run_budget: snapshot.run_budget,
            in_five_hours: starts
                .filter(|it| is_within(it.at, FIVE_HOURS, now.timestamp()))
                .count(),
            in_this_poll: snapshot.started,
            running: running.count(),
        }
    }

    fn take(&mut self, item: &Item, work: RunKind) -> Result<(), Hold> {
        let config = self.config;
        let (cap, today) = (config.daily_cap(work), self.today.iter().filter(|it| **it == work));
        hold_if(today.count() >= cap, || Hold::DailyCap(work, cap))?;
        let budget = config.daily_budget_usd;
        hold_if(self.spent_today >= budget, || Hold::Budget(budget))?;
        let cap = config.runs_per_five_hours;
        hold_if(self.in_five_hours >= cap, || Hold::FiveHourCap(cap))?;
        hold_if(self.in_this_poll >= config.runs_per_poll, || Hold::PollCap(config.runs_per_poll))?;
        let places = self.feed_places.get_mut(&item.feed);
        hold_if(places.as_deref() == Some(&0), || Hold::Parallel)?;
        // An item that only waits for a free place keeps its share of the caps.
        self.today.push(work);
        self.in_five_hours += 1;
        self.in_this_poll += 1;
        hold_if(self.running >= config.parallel, || Hold::Parallel)?;
        // A run's cost is known only at its end, so runs side by side must fit at their dearest.
        let at_worst = self.spent_today + self.run_budget * (self.running + 1) as f64;
        hold_if(self.running > 0 && at_worst > budget, || Hold::Parallel)?;
        self.running += 1;
        places.into_iter().for_each(|places| *places -= 1);
        Ok(())
    }
}

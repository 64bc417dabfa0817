//! Whether to run. Nothing here reads a file, a forge or a clock.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::{Timestamp, ZonedDateTime};

use super::clock::{self, is_today, is_within, roughly};
use super::{AgentTrouble, Failures, Item, QueueConfig, Snooze, State, TroubleKind};
use crate::worker::run::{Cause, RunKind};

const FIVE_HOURS: Duration = Duration::from_hours(5);
/// The wait after each failure in a row. After the last, only a change brings another try.
const BACK_OFF: [Duration; 2] = [Duration::from_mins(15), Duration::from_hours(1)];

/// What the plan needs to know besides the stored state.
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    pub is_paused: bool,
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
    pub feed_capacity: BTreeMap<String, usize>,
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

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Hold {
    #[error("an agent is running")]
    Running,
    #[error("muted")]
    Muted,
    #[error("snoozed until it changes")]
    Snoozed,
    #[error("nothing for an agent to do")]
    NothingToDo,
    #[error("nothing new since the last {0} run")]
    Unchanged(RunKind),
    #[error("no run: {0}")]
    Source(String),
    #[error("no run: the workspace has no clone of it")]
    NoClone,
    #[error("held: you have the task open")]
    Open,
    #[error("no run: idle for {}; set by idle_after", roughly(*.0))]
    Idle(Duration),
    #[error("no run: still failing after {0} fixes; set by pipeline_fixes")]
    PipelineFixes(u32),
    #[error("gave up after {tries} tries: {cause}")]
    GaveUp { tries: u32, cause: String },
    #[error("failed, next try in {}: {cause}", roughly(*left))]
    BackingOff { left: Duration, cause: String },
    #[error("held: paused until `agw-run resume`")]
    Paused,
    #[error("held: {0}")]
    Agent(String),
    #[error("held: {0}")]
    Unreachable(String),
    #[error("held: {name} is still reviewing (at most {} more); set by bot_wait", roughly(*left))]
    Bot { name: String, left: Duration },
    #[error("held: cooldown after a fix, {} left; set by cooldown", roughly(*.0))]
    Cooldown(Duration),
    #[error("held: daily cap on {0} runs ({1}), until midnight; set by runs_per_day.{0}")]
    DailyCap(RunKind, usize),
    #[error("held: daily budget (${0:.2}) is spent, until midnight; set by daily_budget_usd")]
    Budget(f64),
    #[error("held: cap on runs in five hours ({}), {} left; set by runs_per_five_hours", .0, roughly(*.1))]
    FiveHourCap(usize, Duration),
    #[error("held for a later poll: a poll starts at most {0}; set by runs_per_poll")]
    PollCap(usize),
    #[error("starts when another run ends")]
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
    let starts = state.starts.iter();
    let recent = starts.clone().filter(|it| is_within(it.at, FIVE_HOURS, now.timestamp()));
    let mut planner = Planner {
        config,
        snapshot,
        state,
        now: now.timestamp(),
        spent_today: state.spent_today(now),
        feed_capacity: snapshot.feed_capacity.clone(),
        today: starts.filter(|it| is_today(it.at, now)).map(|it| it.work).collect(),
        in_five_hours: recent.count(),
        in_this_poll: snapshot.started,
        running: items
            .iter()
            .map(|it| &it.facts.task)
            .filter(|it| snapshot.running.contains(*it))
            .cloned()
            .collect(),
    };
    let decide = |item| (item, planner.decide(item).map_or_else(Decision::Hold, Decision::Start));
    items.into_iter().map(decide).collect()
}

fn hold_if(is_held: bool, hold: Hold) -> Result<(), Hold> {
    if is_held { Err(hold) } else { Ok(()) }
}

/// Its counts include the runs that it has planned so far.
struct Planner<'a> {
    config: &'a QueueConfig,
    snapshot: &'a Snapshot,
    state: &'a State,
    now: Timestamp,
    spent_today: f64,
    feed_capacity: BTreeMap<String, usize>,
    today: Vec<RunKind>,
    in_five_hours: usize,
    in_this_poll: usize,
    /// By task. An issue may have two items, as a ticket and for a mention, and has one task.
    running: BTreeSet<String>,
}

impl Planner<'_> {
    fn decide(&mut self, item: &Item) -> Result<RunKind, Hold> {
        let work = self.needed_run(item)?;
        self.check_timing(item)?;
        self.reserve(item, work)?;
        Ok(work)
    }

    fn needed_run(&self, item: &Item) -> Result<RunKind, Hold> {
        let Item { facts, history, snooze, .. } = item;
        hold_if(self.snapshot.running.contains(&facts.task), Hold::Running)?;
        hold_if(*snooze == Some(Snooze::Muted), Hold::Muted)?;
        hold_if(snooze.is_some(), Hold::Snoozed)?;
        let work = facts.work.filter(|_| !facts.fingerprint.is_empty());
        if let Some(work) = work {
            let last = history.last_run.as_ref().map_or(work, |run| run.work);
            hold_if(item.new_causes().next().is_none(), Hold::Unchanged(last))?;
        }
        if let Some(reason) = &facts.hold {
            return Err(Hold::Source(reason.clone()));
        }
        let (work, fixes) = (work.ok_or(Hold::NothingToDo)?, history.pipeline_fixes);
        hold_if(item.topic().is_some_and(|topic| topic.clone.is_none()), Hold::NoClone)?;
        let is_only_jobs = item.new_causes().all(Cause::is_job);
        hold_if(is_only_jobs && fixes >= self.config.pipeline_fixes, Hold::PipelineFixes(fixes))?;
        Ok(work)
    }

    fn check_timing(&self, Item { facts, history, feed, .. }: &Item) -> Result<(), Hold> {
        let Self { config, snapshot, state, now, .. } = *self;
        hold_if(snapshot.open.contains(&facts.task), Hold::Open)?;
        let age = facts.active_at.map(|at| clock::age(at, now)).unwrap_or_default();
        hold_if(age > config.idle_after, Hold::Idle(age))?;
        if let Some(Failures { count, at, cause, .. }) = history.failures.clone() {
            let Some(&wait) = BACK_OFF.get(count.saturating_sub(1) as usize) else {
                return Err(Hold::GaveUp { tries: count, cause });
            };
            if let Some(left) = clock::left(at, wait, now) {
                return Err(Hold::BackingOff { left, cause });
            }
        }
        hold_if(snapshot.is_paused, Hold::Paused)?;
        if let Some(trouble) = state.agent_trouble.as_ref().filter(|it| it.lasts(now)) {
            Err(Hold::Agent(trouble.cause.clone()))
        } else if state.trouble_of(feed).is_some_and(|it| it.kind != TroubleKind::Partial) {
            Err(Hold::Unreachable(format!("{feed} cannot be read")))
        } else if snapshot.own_feeds.as_ref().is_some_and(|own| !own.contains(feed)) {
            Err(Hold::Unreachable(format!("this process does not poll {feed}")))
        } else if let Some(cause) = snapshot.postponed.get(&facts.key) {
            Err(Hold::Unreachable(cause.clone()))
        } else if let Some(bot) = &facts.busy_bot
            && let Some(left) = clock::left(bot.since, config.bot_wait, now)
        {
            Err(Hold::Bot { name: bot.name.clone(), left })
        } else if let Some(fix) = history.last_run.as_ref().filter(|it| it.work == RunKind::Fix)
            && let Some(left) = clock::left(fix.ended_at, config.cooldown, now)
        {
            Err(Hold::Cooldown(left))
        } else {
            Ok(())
        }
    }

    /// Counts the run against each cap.
    fn reserve(&mut self, item: &Item, work: RunKind) -> Result<(), Hold> {
        let (config, budget) = (self.config, self.config.daily_budget_usd);
        let (cap, today) = (config.daily_cap(work), self.today.iter().filter(|it| **it == work));
        hold_if(today.count() >= cap, Hold::DailyCap(work, cap))?;
        hold_if(self.spent_today >= budget, Hold::Budget(budget))?;
        let cap = config.runs_per_five_hours;
        if self.in_five_hours >= cap {
            let starts = self.state.starts.iter();
            let mut left =
                Vec::from_iter(starts.filter_map(|it| clock::left(it.at, FIVE_HOURS, self.now)));
            left.sort();
            // A run that is only planned so far has all its five hours ahead.
            let left = left.get(self.in_five_hours - cap).copied().unwrap_or(FIVE_HOURS);
            return Err(Hold::FiveHourCap(cap, left));
        }
        hold_if(self.in_this_poll >= config.runs_per_poll, Hold::PollCap(config.runs_per_poll))?;
        let capacity = self.feed_capacity.get_mut(&item.feed);
        hold_if(capacity.as_deref() == Some(&0), Hold::Parallel)?;
        // An item that only waits for another run to end keeps its share of the caps.
        self.today.push(work);
        self.in_five_hours += 1;
        self.in_this_poll += 1;
        let running = self.running.len();
        hold_if(
            running >= config.parallel || self.running.contains(&item.facts.task),
            Hold::Parallel,
        )?;
        // A run's cost is known only at its end, so parallel runs must fit at their full budgets.
        let at_worst = self.spent_today + self.snapshot.run_budget * (running + 1) as f64;
        hold_if(running > 0 && at_worst > budget, Hold::Parallel)?;
        self.running.insert(item.facts.task.clone());
        if let Some(capacity) = capacity {
            *capacity -= 1;
        }
        Ok(())
    }
}

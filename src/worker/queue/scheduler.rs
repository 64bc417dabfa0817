//! The one loop behind `poll` and `watch`: read the feeds, plan, and start what is due.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;
use jiff::{Timestamp, ZonedDateTime};

use super::clock::{Moment, is_within};
use super::feed::lock_file;
use super::plan::{Decision, Snapshot, plan};
use super::{Facts, Feed, Item, Need, Reading, RunResult, Settings, State, Trouble, TroubleKind};
use crate::common::lock::Lock;
use crate::common::{error, mask, text};
use crate::worker::harness::Ending;
use crate::worker::run::{Cause, RunKind};

const TICK: Duration = Duration::from_millis(200);
/// The poll interval while offline: after a sleep, the network is soon back.
const WHEN_OFFLINE: Duration = Duration::from_mins(1);
/// How long planning waits for a feed, so that runs go to the most pressing items of all feeds.
const SLOW_FEED: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Until {
    /// Each feed was read once, and the runs that were due have ended.
    Done,
    Signal,
}

pub enum Event<'a> {
    /// A feed's trouble began, changed or ended.
    Trouble {
        feed: &'a str,
        trouble: Option<&'a Trouble>,
    },
    /// Another process starts this feed's runs.
    Taken {
        feed: &'a str,
    },
    Started {
        item: &'a Item,
        work: RunKind,
    },
    Ended {
        task: &'a str,
        ending: &'a Ending,
    },
    Tidied(&'a str),
    /// How far the reading of a feed has come.
    Progress(&'a str),
    /// A signal came while this many runs were going on.
    Stopping(usize),
    /// The loop goes on.
    Problem(&'a anyhow::Error),
}

enum Message {
    Progress(String),
    Read(usize, Result<Reading>),
    Tidied(usize, Vec<Result<String>>),
    Ended(String, RunResult),
}

/// What this process knows of one feed.
#[derive(Default)]
struct Poller {
    name: String,
    /// Unless the feed is shared, only its holder starts runs.
    lock: Option<Lock>,
    asked: Option<Moment>,
    is_reading: bool,
    is_tidying: bool,
    /// Its last reading is stored, and this process may act on it.
    is_ready: bool,
    trouble: Option<Trouble>,
    started: usize,
    postponed: BTreeMap<String, String>,
}

struct Run {
    feed: usize,
    item: Item,
    work: RunKind,
    began: Moment,
    stop: Arc<AtomicBool>,
    stop_reason: Option<&'static str>,
}

struct Scheduler<'a> {
    settings: Arc<Settings>,
    feeds: Vec<Arc<dyn Feed>>,
    /// One for each feed, in the same order.
    pollers: Vec<Poller>,
    /// By the item's key.
    runs: BTreeMap<String, Run>,
    sender: mpsc::Sender<Message>,
    report: &'a mut dyn FnMut(Event),
    has_failed: bool,
}

/// Returns whether every feed was read and every run went well. `signals` counts those received.
pub fn run(
    settings: &Settings,
    feeds: Vec<Arc<dyn Feed>>,
    until: Until,
    signals: &dyn Fn() -> usize,
    report: &mut dyn FnMut(Event),
) -> Result<bool> {
    State::edit(&settings.dirs, |_| {})?;
    let (sender, messages) = mpsc::channel();
    let pollers = feeds.iter().map(|it| Poller { name: it.name(), ..Poller::default() }).collect();
    let (settings, runs) = (Arc::new(settings.clone()), BTreeMap::new());
    let mut this = Scheduler { settings, feeds, pollers, runs, sender, report, has_failed: false };
    let (mut is_plan_due, mut switches, mut signals_seen) = (false, this.switches(), 0);
    loop {
        if signals() > signals_seen {
            signals_seen = signals();
            this.begin_shutdown(signals_seen);
        }
        if signals_seen == 0 {
            is_plan_due |= switches != this.switches();
            if is_plan_due && !this.pollers.iter().any(Poller::is_worth_waiting_for) {
                is_plan_due = false;
                let started = this.start_due_runs();
                this.report_error(started);
                switches = this.switches();
            }
            if !is_plan_due {
                this.read_due_feeds(until);
            }
        }
        let is_reading = signals_seen == 0 && this.pollers.iter().any(|poller| poller.is_reading);
        let is_busy = !this.runs.is_empty() || this.pollers.iter().any(|poller| poller.is_tidying);
        if !is_reading && !is_busy && (until == Until::Done || signals_seen > 0) {
            return Ok(!this.has_failed);
        }
        if let Ok(message) = messages.recv_timeout(TICK) {
            is_plan_due |= !matches!(message, Message::Progress(_));
            let stored = this.receive(message, signals_seen > 0);
            this.report_error(stored);
        }
    }
}

impl Poller {
    fn is_worth_waiting_for(&self) -> bool {
        self.is_reading && self.asked.is_some_and(|at| at.steady.elapsed() < SLOW_FEED)
    }

    /// Asks both clocks: only the wall clock counts a sleep, and only the steady one cannot jump.
    fn is_due(&self, mut interval: Duration, until: Until) -> bool {
        if self.trouble.as_ref().is_some_and(|trouble| trouble.kind == TroubleKind::Passing) {
            interval = interval.min(WHEN_OFFLINE);
        }
        self.asked.is_none_or(|Moment { wall, steady }| {
            until == Until::Signal
                && !self.is_reading
                && (steady.elapsed() >= interval || !is_within(wall, interval, Timestamp::now()))
        })
    }
}

impl Run {
    /// Does not count a run that ended by sleep or shutdown as a failure.
    fn adjust(&self, ending: Ending, now: Timestamp) -> Ending {
        let slept = self.began.has_slept_since(now).then_some("the machine slept");
        let interrupted = |cause: &str| Ending::Interrupted { cause: cause.into() };
        let adjusted = match &ending {
            Ending::Stopped => self.stop_reason.map(interrupted),
            Ending::NotStarted { .. } => {
                self.stop_reason.or(slept).map(|cause| Ending::Postponed { cause: cause.into() })
            }
            _ => slept.filter(|_| ending.is_failure()).map(interrupted),
        };
        adjusted.unwrap_or(ending)
    }

    fn stop(&mut self, reason: &'static str) {
        self.stop_reason.get_or_insert(reason);
        self.stop.store(true, Ordering::Relaxed);
    }

    fn stop_if_obsolete(&mut self, latest: &Facts) {
        let is_for_threads = self.item.facts.fingerprint.iter().all(Cause::is_note);
        if latest.need == Need::Closed {
            self.stop("it was merged or closed");
        } else if is_for_threads && latest.fingerprint.is_empty() {
            self.stop("no thread needs an answer any more");
        }
    }
}

impl Scheduler<'_> {
    fn report_error(&mut self, result: Result<()>) {
        if let Err(problem) = result {
            self.has_failed = true;
            (self.report)(Event::Problem(&problem));
        }
    }

    /// Changes when another command pauses, resumes, snoozes or polls.
    fn switches(&self) -> (bool, Option<SystemTime>) {
        let written = State::path(&self.settings.dirs).metadata().and_then(|file| file.modified());
        (super::is_paused(&self.settings.dirs), written.ok())
    }

    /// Runs the job on a thread of its own, with the feed at that index.
    fn spawn(&self, at: usize, job: impl FnOnce(&dyn Feed, &Settings) -> Message + Send + 'static) {
        let (settings, sender) = (self.settings.clone(), self.sender.clone());
        let feed = self.feeds[at].clone();
        thread::spawn(move || sender.send(job(&*feed, &settings)).is_ok());
    }

    fn read_due_feeds(&mut self, until: Until) {
        for at in 0..self.feeds.len() {
            let (poller, interval) = (&mut self.pollers[at], self.feeds[at].options().interval);
            if poller.is_due(interval.unwrap_or(self.settings.config.interval), until) {
                (poller.asked, poller.is_reading) = (Some(Moment::now()), true);
                let sender = self.sender.clone();
                self.spawn(at, move |feed, settings| {
                    let tell = |news: &str| drop(sender.send(Message::Progress(news.into())));
                    let read = || Ok(super::read_one(feed, &State::current(settings)?, &tell));
                    Message::Read(at, catch_panic(read))
                });
            }
        }
    }

    fn receive(&mut self, message: Message, is_stopping: bool) -> Result<()> {
        match message {
            Message::Progress(news) => (self.report)(Event::Progress(&news)),
            Message::Read(..) if is_stopping => {}
            Message::Read(at, reading) => {
                let poller = &mut self.pollers[at];
                (poller.is_reading, poller.is_ready, poller.started) = (false, false, 0);
                poller.postponed.clear();
                self.store(at, reading?)?;
            }
            Message::Tidied(at, results) => {
                self.pollers[at].is_tidying = false;
                for result in results {
                    let said = result.map(|said| (self.report)(Event::Tidied(&said)));
                    self.report_error(said);
                }
            }
            Message::Ended(key, result) => self.finish(&key, result)?,
        }
        Ok(())
    }

    fn store(&mut self, at: usize, reading: Reading) -> Result<()> {
        let (poller, dirs) = (&mut self.pollers[at], &self.settings.dirs);
        self.has_failed |=
            reading.trouble.as_ref().is_some_and(|it| it.kind != TroubleKind::Passing);
        if poller.trouble != reading.trouble {
            poller.trouble.clone_from(&reading.trouble);
            (self.report)(Event::Trouble { feed: &poller.name, trouble: poller.trouble.as_ref() });
        }
        let was_reached = reading.was_reached;
        State::edit(dirs, |state| state.apply(&poller.name, reading, Timestamp::now()))?;
        if poller.lock.is_none() {
            poller.lock = Lock::try_acquire(&lock_file(dirs, &poller.name))?;
        }
        poller.is_ready = self.feeds[at].options().is_shared || poller.lock.is_some();
        if !poller.is_ready {
            (self.report)(Event::Taken { feed: &poller.name });
        }
        // Drafts are checked even if another process starts the runs, since this one prints rows.
        let may_tidy = poller.is_ready && !super::is_paused(dirs);
        if was_reached && !poller.is_tidying {
            poller.is_tidying = true;
            self.spawn(at, move |feed, settings| {
                let tidied = catch_panic(|| {
                    let state = State::load(&settings.dirs)?;
                    feed.check_drafts(&state);
                    Ok(if may_tidy { feed.tidy(&state) } else { Vec::new() })
                });
                Message::Tidied(at, tidied.unwrap_or_else(|problem| vec![Err(problem)]))
            });
        }
        Ok(())
    }

    fn snapshot(&self) -> Result<Snapshot> {
        let mut snapshot = Snapshot::load(&self.settings)?;
        snapshot.running.extend(self.runs.values().map(|run| run.item.facts.task.clone()));
        for (at, poller) in self.pollers.iter().enumerate() {
            snapshot.started += poller.started;
            snapshot.postponed.extend(poller.postponed.clone());
            if let Some(limit) = self.feeds[at].options().parallel {
                let running = self.runs.values().filter(|run| run.feed == at).count();
                snapshot.feed_capacity.insert(poller.name.clone(), limit.saturating_sub(running));
            }
        }
        let ready = self.pollers.iter().filter(|poller| poller.is_ready);
        snapshot.own_feeds = Some(ready.map(|poller| poller.name.clone()).collect());
        Ok(snapshot)
    }

    /// A run starts only once it is on record, so a full disk starts none.
    fn start_due_runs(&mut self) -> Result<()> {
        let (settings, now) = (self.settings.clone(), ZonedDateTime::now());
        let due = State::update(&settings.dirs, |state| {
            state.catch_up(&settings)?;
            for (key, run) in &mut self.runs {
                if let Some(item) = state.items.get(key) {
                    run.stop_if_obsolete(&item.facts);
                }
            }
            let mut due = Vec::new();
            for (item, decision) in plan(&settings.config, &self.snapshot()?, state, &now) {
                if let Decision::Start(work) = decision {
                    due.push((item.clone(), work));
                }
            }
            due.iter().for_each(|(item, work)| state.begin(item, *work, now.timestamp()));
            Ok(due)
        })?;
        for (item, work) in due {
            let Some(feed) = self.pollers.iter().position(|it| it.name == item.feed) else {
                continue;
            };
            (self.report)(Event::Started { item: &item, work });
            self.pollers[feed].started += 1;
            let began = Moment { wall: now.timestamp(), steady: Instant::now() };
            let run = Run { feed, item, work, began, stop: Arc::default(), stop_reason: None };
            let (item, stop) = (run.item.clone(), run.stop.clone());
            self.runs.insert(item.facts.key.clone(), run);
            self.spawn(feed, move |feed, _| {
                let result = catch_panic(|| feed.work(&item, &stop));
                Message::Ended(item.facts.key, result.unwrap_or_else(not_started))
            });
        }
        Ok(())
    }

    fn finish(&mut self, key: &str, mut result: RunResult) -> Result<()> {
        let Some(run) = self.runs.remove(key) else { return Ok(()) };
        result.ending = run.adjust(result.ending, Timestamp::now());
        let (poller, ending) = (&mut self.pollers[run.feed], &result.ending);
        let postponed = match ending {
            Ending::Interrupted { cause } | Ending::Postponed { cause } => Some(cause.as_str()),
            Ending::Needless => Some("a second check found nothing to do"),
            _ => None,
        };
        poller.postponed.extend(postponed.map(|cause| (key.into(), cause.into())));
        if matches!(ending, Ending::Needless | Ending::Postponed { .. }) {
            poller.started = poller.started.saturating_sub(1);
        }
        self.has_failed |= postponed.is_none() && !matches!(ending, Ending::Done | Ending::Stopped);
        (self.report)(Event::Ended { task: &run.item.facts.task, ending });
        State::update(&self.settings.dirs, |state| {
            state.end(&run.item, run.work, run.began.wall, &result, Timestamp::now());
            state.catch_up(&self.settings)
        })
    }

    fn begin_shutdown(&mut self, signals: usize) {
        if !self.runs.is_empty() {
            (self.report)(Event::Stopping(self.runs.len()));
        }
        for run in self.runs.values_mut() {
            if signals > 1 || !self.feeds[run.feed].options().finishes_runs {
                run.stop("agw was told to stop");
            }
        }
    }
}

fn not_started(error: anyhow::Error) -> RunResult {
    let cause = text::one_line(&mask::mask(&format!("{error:#}")), 250);
    let remedy = error::hint_of(&error).map(|hint| format!("; {hint}")).unwrap_or_default();
    Ending::NotStarted { cause: cause + &remedy }.into()
}

/// A thread that panicked would send no message, and the loop would wait for ever.
fn catch_panic<T>(job: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(job)).unwrap_or_else(|_| anyhow::bail!("internal error in agw"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_across_a_sleep_is_not_the_items() {
        let (item, began, stop) = (Item::default(), Moment::now(), Arc::default());
        let run = Run { feed: 0, item, work: RunKind::Review, began, stop, stop_reason: None };
        let failed = Ending::Failed { cause: "connection lost".into() };
        assert_eq!(run.adjust(failed.clone(), began.wall), failed);
        let slept = Ending::Interrupted { cause: "the machine slept".into() };
        assert_eq!(run.adjust(failed, began.wall + Duration::from_hours(9)), slept);
    }
}

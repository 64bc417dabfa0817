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
use super::{
    Facts, Feed, Item, Need, Reading, RunResult, Settings, State, Trouble, TroubleKind, recall,
    tasks,
};
use crate::common::lock::Lock;
use crate::common::{error, mask, text};
use crate::worker::harness::Ending;
use crate::worker::run::{Cause, RunKind};

const TICK: Duration = Duration::from_millis(200);
/// After a lid opens, the network is back sooner than the next poll.
const WHEN_OFFLINE: Duration = Duration::from_mins(1);
/// Runs go to the most pressing items of all feeds, unless one takes longer than this to answer.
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
    /// A signal came while this many runs were going on.
    Stopping(usize),
    /// The loop goes on.
    Problem(&'a anyhow::Error),
}

enum Message {
    Read(usize, Result<Reading>),
    Tidied(usize, Vec<Result<String>>),
    Ended(String, RunResult),
}

struct Slot {
    feed: Arc<dyn Feed>,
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
    slot: usize,
    item: Item,
    work: RunKind,
    began: Moment,
    stop: Arc<AtomicBool>,
    /// Why `stop` was set.
    stopped_since: Option<&'static str>,
}

struct Scheduler<'a> {
    settings: Arc<Settings>,
    slots: Vec<Slot>,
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
    State::update(&settings.dirs, |_| Ok(()))?;
    let (sender, messages) = mpsc::channel();
    let slots = feeds.into_iter().map(Slot::new).collect();
    let settings = Arc::new(settings.clone());
    let mut this =
        Scheduler { settings, slots, runs: BTreeMap::new(), sender, report, has_failed: false };
    let (mut is_plan_due, mut switches, mut signals_seen) = (false, this.switches(), 0);
    loop {
        if signals() > signals_seen {
            signals_seen = signals();
            this.begin_shutdown(signals_seen);
        }
        if signals_seen == 0 {
            is_plan_due |= switches != this.switches();
            if is_plan_due && !this.slots.iter().any(Slot::is_worth_waiting_for) {
                is_plan_due = false;
                let started = this.start_due_runs();
                this.report_error(started);
                switches = this.switches();
            }
            if !is_plan_due {
                this.read_due_feeds(until);
            }
        }
        let is_reading = signals_seen == 0 && this.slots.iter().any(|slot| slot.is_reading);
        let is_busy = !this.runs.is_empty() || this.slots.iter().any(|slot| slot.is_tidying);
        if !is_reading && !is_busy && (until == Until::Done || signals_seen > 0) {
            return Ok(!this.has_failed);
        }
        if let Ok(message) = messages.recv_timeout(TICK) {
            let stored = this.receive(message, signals_seen > 0);
            this.report_error(stored);
            is_plan_due = true;
        }
    }
}

impl Slot {
    fn new(feed: Arc<dyn Feed>) -> Self {
        Self {
            name: feed.name(),
            feed,
            lock: None,
            asked: None,
            is_reading: false,
            is_tidying: false,
            is_ready: false,
            trouble: None,
            started: 0,
            postponed: BTreeMap::new(),
        }
    }

    fn is_worth_waiting_for(&self) -> bool {
        self.is_reading && self.asked.is_some_and(|at| at.steady.elapsed() < SLOW_FEED)
    }

    /// The wall clock notices a sleep, and the steady one is not fooled by a jump.
    fn is_due(&self, usual: Duration, until: Until) -> bool {
        let mut interval = self.feed.options().interval.unwrap_or(usual);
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
    fn excuse(&self, ending: Ending, now: Timestamp) -> Ending {
        let slept = self.began.has_slept_since(now).then_some("the machine slept");
        match (ending, self.stopped_since, slept) {
            (Ending::Stopped, Some(cause), _) => Ending::Interrupted { cause: cause.into() },
            (ending, _, Some(cause)) if ending.is_failure() => {
                Ending::Interrupted { cause: cause.into() }
            }
            (Ending::NotStarted { .. }, Some(cause), _)
            | (Ending::NotStarted { .. }, _, Some(cause)) => {
                Ending::Postponed { cause: cause.into() }
            }
            (ending, ..) => ending,
        }
    }

    fn stop_since(&mut self, cause: &'static str) {
        self.stopped_since.get_or_insert(cause);
        self.stop.store(true, Ordering::Relaxed);
    }

    /// `facts` are the item's latest.
    fn stop_if_overtaken(&mut self, facts: &Facts) {
        let is_for_threads = self.item.facts.fingerprint.iter().all(Cause::is_note);
        if facts.need == Need::Closed {
            self.stop_since("it was merged or closed");
        } else if is_for_threads && facts.fingerprint.is_empty() {
            self.stop_since("no thread waits any more");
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

    fn spawn(&self, job: impl FnOnce(&Settings) -> Message + Send + 'static) {
        let (settings, sender) = (self.settings.clone(), self.sender.clone());
        thread::spawn(move || sender.send(job(&settings)).is_ok());
    }

    fn read_due_feeds(&mut self, until: Until) {
        for at in 0..self.slots.len() {
            let slot = &mut self.slots[at];
            if slot.is_due(self.settings.config.interval, until) {
                (slot.asked, slot.is_reading) = (Some(Moment::now()), true);
                let feed = slot.feed.clone();
                self.spawn(move |settings| {
                    let read = || Ok(feed.read(&recall::recall(settings)?, Timestamp::now()));
                    Message::Read(at, catch_panic(read))
                });
            }
        }
    }

    fn receive(&mut self, message: Message, is_stopping: bool) -> Result<()> {
        match message {
            Message::Read(_, _) if is_stopping => {}
            Message::Read(at, reading) => {
                let slot = &mut self.slots[at];
                (slot.is_reading, slot.is_ready, slot.started) = (false, false, 0);
                slot.postponed.clear();
                self.store(at, reading?)?;
            }
            Message::Tidied(at, results) => {
                self.slots[at].is_tidying = false;
                for result in results {
                    let said = result.map(|said| (self.report)(Event::Tidied(&said)));
                    self.report_error(said);
                }
            }
            Message::Ended(key, result) => {
                if let Some(run) = self.runs.remove(&key) {
                    let ending = run.excuse(result.ending, Timestamp::now());
                    self.finish(&run, &RunResult { ending, ..result })?;
                }
            }
        }
        Ok(())
    }

    fn store(&mut self, at: usize, reading: Reading) -> Result<()> {
        let (slot, dirs) = (&mut self.slots[at], &self.settings.dirs);
        self.has_failed |=
            reading.trouble.as_ref().is_some_and(|it| it.kind != TroubleKind::Passing);
        if slot.trouble != reading.trouble {
            slot.trouble.clone_from(&reading.trouble);
            (self.report)(Event::Trouble { feed: &slot.name, trouble: slot.trouble.as_ref() });
        }
        let was_reached = reading.was_reached;
        State::update(dirs, |state| {
            state.take_in(&slot.name, reading, Timestamp::now());
            Ok(())
        })?;
        if slot.lock.is_none() {
            slot.lock = Lock::try_acquire(&lock_file(dirs, &slot.name))?;
        }
        slot.is_ready = slot.feed.options().is_shared || slot.lock.is_some();
        if !slot.is_ready {
            (self.report)(Event::Taken { feed: &slot.name });
        }
        // Whichever process starts the runs, the rows that this one prints must be true.
        let may_tidy = slot.is_ready && !super::is_paused(dirs);
        if was_reached && !slot.is_tidying {
            slot.is_tidying = true;
            let feed = slot.feed.clone();
            self.spawn(move |settings| {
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
        let mut snapshot = tasks::snapshot(&self.settings)?;
        snapshot.running.extend(self.runs.values().map(|run| run.item.facts.task.clone()));
        for (at, slot) in self.slots.iter().enumerate() {
            snapshot.started += slot.started;
            snapshot.postponed.extend(slot.postponed.clone());
            let taken = self.runs.values().filter(|run| run.slot == at).count();
            let places = slot.feed.options().parallel.map(|limit| limit.saturating_sub(taken));
            snapshot.feed_places.extend(places.map(|places| (slot.name.clone(), places)));
        }
        let ready = self.slots.iter().filter(|slot| slot.is_ready);
        snapshot.own_feeds = Some(ready.map(|slot| slot.name.clone()).collect());
        Ok(snapshot)
    }

    /// A run starts only once it is on record, so a full disk starts none.
    fn start_due_runs(&mut self) -> Result<()> {
        let (settings, now) = (self.settings.clone(), ZonedDateTime::now());
        let due = State::update(&settings.dirs, |state| {
            recall::catch_up(&settings, state)?;
            for (key, run) in &mut self.runs {
                if let Some(item) = state.items.get(key) {
                    run.stop_if_overtaken(&item.facts);
                }
            }
            let planned = plan(&settings.config, &self.snapshot()?, state, &now);
            let due: Vec<(Item, RunKind)> = (planned.into_iter())
                .filter_map(|(item, decision)| match decision {
                    Decision::Start(work) => Some((item.clone(), work)),
                    Decision::Hold(_) => None,
                })
                .collect();
            due.iter().for_each(|(item, work)| state.begin(item, *work, now.timestamp()));
            Ok(due)
        })?;
        for (item, work) in due {
            let Some(slot) = self.slots.iter().position(|it| it.name == item.feed) else {
                continue;
            };
            (self.report)(Event::Started { item: &item, work });
            self.slots[slot].started += 1;
            let (feed, stop) = (self.slots[slot].feed.clone(), Arc::<AtomicBool>::default());
            let began = Moment { wall: now.timestamp(), steady: Instant::now() };
            let run = Run {
                slot,
                item: item.clone(),
                work,
                began,
                stop: stop.clone(),
                stopped_since: None,
            };
            self.runs.insert(item.facts.key.clone(), run);
            self.spawn(move |_| {
                let result = catch_panic(|| feed.work(&item, &stop));
                Message::Ended(
                    item.facts.key,
                    result.unwrap_or_else(|error| failure(&error).into()),
                )
            });
        }
        Ok(())
    }

    fn finish(&mut self, run: &Run, result: &RunResult) -> Result<()> {
        let (slot, ending) = (&mut self.slots[run.slot], &result.ending);
        let postponed = match ending {
            Ending::Interrupted { cause } | Ending::Postponed { cause } => Some(cause.as_str()),
            Ending::Needless => Some("a closer look found nothing to do"),
            _ => None,
        };
        slot.postponed.extend(postponed.map(|cause| (run.item.facts.key.clone(), cause.into())));
        if matches!(ending, Ending::Needless | Ending::Postponed { .. }) {
            slot.started = slot.started.saturating_sub(1);
        }
        self.has_failed |= postponed.is_none() && !matches!(ending, Ending::Done | Ending::Stopped);
        (self.report)(Event::Ended { task: &run.item.facts.task, ending });
        State::update(&self.settings.dirs, |state| {
            state.end(&run.item, run.work, run.began.wall, result, Timestamp::now());
            recall::catch_up(&self.settings, state)
        })
    }

    fn begin_shutdown(&mut self, signals: usize) {
        if !self.runs.is_empty() {
            (self.report)(Event::Stopping(self.runs.len()));
        }
        for run in self.runs.values_mut() {
            if signals > 1 || !self.slots[run.slot].feed.options().finishes_runs {
                run.stop_since("agw was told to stop");
            }
        }
    }
}

fn failure(error: &anyhow::Error) -> Ending {
    let cause = text::one_line(&mask::mask(&format!("{error:#}")), 250);
    let remedy = error::hint_of(error).map(|hint| format!("; {hint}")).unwrap_or_default();
    Ending::NotStarted { cause: cause + &remedy }
}

/// A thread that died without a word would be waited for without end.
fn catch_panic<T>(job: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(job))
        .unwrap_or_else(|_| anyhow::bail!("agw met a bug of its own"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_across_a_sleep_is_not_the_items() {
        let (item, began, stop) = (Item::default(), Moment::now(), Arc::default());
        let run = Run { slot: 0, item, work: RunKind::Review, began, stop, stopped_since: None };
        let failed = Ending::Failed { cause: "connection lost".into() };
        assert_eq!(run.excuse(failed.clone(), began.wall), failed);
        let morning = began.wall + Duration::from_hours(9);
        assert_eq!(
            run.excuse(failed, morning),
            Ending::Interrupted { cause: "the machine slept".into() }
        );
    }
}

//! Whether to run, on a clock of our own.

use agw::worker::harness::Ending;
use agw::worker::queue::plan::{Decision, Hold, Snapshot, plan};
use agw::worker::queue::{BusyBot, Facts, Need, QueueConfig, Spending, State};
use agw::worker::run::{Cause, RunKind};
use jiff::{SignedDuration, ZonedDateTime};
use proptest::prelude::*;

struct Queue {
    config: QueueConfig,
    snapshot: Snapshot,
    state: State,
    now: ZonedDateTime,
}

impl Queue {
    fn new() -> Self {
        let now = "2027-03-01T09:00:00+01:00[+01:00]".parse().unwrap();
        Self {
            config: QueueConfig::default(),
            snapshot: Snapshot::default(),
            state: State::default(),
            now,
        }
    }

    fn with_low_caps() -> Self {
        let runs_per_day = [(RunKind::Review, 10), (RunKind::Fix, 6)].into();
        let config = QueueConfig { runs_per_five_hours: 8, runs_per_day, ..QueueConfig::default() };
        Self { config, ..Self::new() }
    }

    fn put(&mut self, key: &str, work: RunKind, notes: &[&str]) -> &mut Facts {
        let facts = Facts {
            key: key.into(),
            task: key.into(),
            need: if work == RunKind::Fix { Need::Answer } else { Need::Review },
            work: Some(work),
            fingerprint: notes.iter().map(|note| Cause::Note(note.to_string())).collect(),
            ..Facts::default()
        };
        self.state.observe("forge", facts);
        &mut self.state.items.get_mut(key).unwrap().facts
    }

    fn pass(&mut self, minutes: i64) {
        self.now += SignedDuration::from_mins(minutes);
    }

    fn decisions(&self) -> Vec<(String, Decision)> {
        let planned = plan(&self.config, &self.snapshot, &self.state, &self.now);
        planned.into_iter().map(|(item, decision)| (item.facts.key.clone(), decision)).collect()
    }

    fn says(&self, key: &str) -> String {
        self.decisions().into_iter().find(|(found, _)| found == key).unwrap().1.to_string()
    }

    /// One poll, in which each run ends at once. Returns the items that ran.
    fn poll(&mut self, ending: Option<Ending>) -> Vec<String> {
        let mut ran = Vec::new();
        while let Some((key, Decision::Start(work))) =
            self.decisions().into_iter().find(|(_, it)| matches!(it, Decision::Start(_)))
        {
            let (item, now) = (self.state.items[&key].clone(), self.now.timestamp());
            self.state.begin(&item, work, now);
            let result = ending.clone().unwrap_or(Ending::Done).into();
            self.state.end(&item, work, now, &result, now);
            self.snapshot.started += 1;
            ran.push(key);
        }
        self.snapshot.started = 0;
        ran
    }
}

#[test]
fn only_a_new_cause_starts_a_run() {
    let mut queue = Queue::new();
    queue.put("a", RunKind::Review, &["1", "2"]);
    assert_eq!(queue.poll(None), ["a"]);
    queue.put("a", RunKind::Review, &["2"]);
    assert_eq!(queue.says("a"), "nothing new since the last review run");
    queue.put("a", RunKind::Review, &["2", "3"]);
    assert_eq!(queue.poll(None), ["a"]);
}

#[test]
fn fifteen_requests_are_spread_over_polls_hours_and_days() {
    let mut queue = Queue::with_low_caps();
    for number in 0..15 {
        queue.put(&format!("r{number:02}"), RunKind::Review, &["1"]).order = -number;
    }
    let decisions = queue.decisions();
    assert_eq!(decisions[1], ("r13".into(), Decision::Start(RunKind::Review)));
    assert_eq!(decisions[2].1, Decision::Hold(Hold::Parallel));
    assert_eq!(decisions[3].1, Decision::Hold(Hold::PollCap(3)));
    assert_eq!([(); 4].map(|()| queue.poll(None).len()), [3, 3, 2, 0]);
    assert_eq!(
        queue.says("r00"),
        "held: cap on runs in five hours (8), 5 h left; set by runs_per_five_hours"
    );
    queue.pass(301);
    assert_eq!(queue.poll(None).len(), 2);
    assert_eq!(
        queue.says("r00"),
        "held: daily cap on review runs (10), until midnight; set by runs_per_day.review"
    );
    queue.put("mine", RunKind::Fix, &["1"]);
    assert_eq!(queue.poll(None), ["mine"]);
    queue.now = "2027-03-02T00:01:00+01:00[+01:00]".parse().unwrap();
    assert_eq!(queue.poll(None).len(), 3);
}

#[test]
fn each_hold_gives_its_reason() {
    let held = |change: &dyn Fn(&mut Queue)| {
        let mut queue = Queue::new();
        queue.put("a", RunKind::Fix, &["1"]);
        change(&mut queue);
        queue.says("a")
    };
    assert_eq!(held(&|_| {}), "a fix run is due");
    assert_eq!(held(&|it| it.snapshot.is_paused = true), "held: paused until `agw-run resume`");
    assert_eq!(held(&|it| _ = it.snapshot.running.insert("a".into())), "an agent is running");
    assert_eq!(held(&|it| _ = it.snapshot.open.insert("a".into())), "held: you have the task open");
    let spend =
        |it: &mut Queue| it.state.spending.push(Spending { at: it.now.timestamp(), usd: 20.0 });
    assert_eq!(
        held(&spend),
        "held: daily budget ($20.00) is spent, until midnight; set by daily_budget_usd"
    );
    let old = |it: &mut Queue| {
        it.put("a", RunKind::Fix, &["1"]).active_at = "2027-01-01T00:00Z".parse().ok()
    };
    assert_eq!(held(&old), "no run: idle for 59 days; set by idle_after");
}

#[test]
fn runs_go_side_by_side_only_while_the_budget_covers_them_all() {
    let mut queue = Queue::new();
    queue.snapshot.run_budget = 5.0;
    queue.put("a", RunKind::Review, &["1"]);
    queue.put("b", RunKind::Review, &["1"]);
    for (usd, second) in [(10.0, "a review run is due"), (0.5, "starts when another run ends")] {
        queue.state.spending.push(Spending { at: queue.now.timestamp(), usd });
        assert_eq!([queue.says("a"), queue.says("b")], ["a review run is due", second]);
    }
}

#[test]
fn an_interruption_uses_no_try_and_a_failed_start_no_cap() {
    let mut queue = Queue::new();
    queue.config.runs_per_five_hours = 3;
    queue.put("a", RunKind::Review, &["1"]);
    queue.poll(Some(Ending::NotStarted { cause: "cannot fetch".into() }));
    assert_eq!(queue.says("a"), "failed, next try in 15 min: cannot fetch");
    queue.pass(15);
    assert_eq!(queue.poll(Some(Ending::Interrupted { cause: "slept".into() })), ["a"; 3]);
    assert_eq!(
        queue.says("a"),
        "held: cap on runs in five hours (3), 5 h left; set by runs_per_five_hours"
    );
}

#[test]
fn a_cooldown_and_a_bot_hold_only_for_their_time() {
    let mut queue = Queue::new();
    queue.put("a", RunKind::Fix, &["1"]);
    queue.poll(None);
    queue.pass(10);
    queue.put("a", RunKind::Fix, &["2"]);
    assert_eq!(queue.says("a"), "held: cooldown after a fix, 20 min left; set by cooldown");
    queue.pass(20);
    let since = queue.now.timestamp();
    queue.put("a", RunKind::Fix, &["2"]).busy_bot = Some(BusyBot { name: "copilot".into(), since });
    assert_eq!(
        queue.says("a"),
        "held: copilot is still reviewing (at most 20 min more); set by bot_wait"
    );
    queue.pass(20);
    assert_eq!(queue.poll(None), ["a"]);
}

#[test]
fn a_failing_item_backs_off_and_gives_up_until_it_changes() {
    let mut queue = Queue::new();
    let failure = || Some(Ending::GaveUp { cause: "broken".into() });
    queue.put("a", RunKind::Review, &["1"]);
    assert_eq!(queue.poll(failure()), ["a"]);
    assert_eq!(queue.says("a"), "failed, next try in 15 min: broken");
    for (minutes, runs) in [(14, 0), (1, 1), (59, 0), (1, 1), (9999, 0)] {
        queue.pass(minutes);
        assert_eq!(queue.poll(failure()).len(), runs, "after {minutes}");
    }
    assert_eq!(queue.says("a"), "gave up after 3 tries: broken");
    queue.put("a", RunKind::Review, &["1", "2"]);
    assert_eq!(queue.poll(None), ["a"]);
}

#[test]
fn a_usage_limit_holds_every_item_and_uses_up_nothing() {
    let mut queue = Queue::new();
    queue.put("a", RunKind::Review, &["1"]);
    queue.put("b", RunKind::Review, &["1"]);
    for _ in 0..20 {
        let limit = Ending::UsageLimit { cause: "no credit".into(), until: None };
        assert_eq!(queue.poll(Some(limit)), ["a"]);
        assert_eq!(queue.says("b"), "held: usage limit: no credit");
        queue.pass(30);
    }
    assert_eq!(queue.poll(None), ["a", "b"]);
}

#[test]
fn a_clock_that_jumps_neither_blocks_nor_repeats_runs() {
    let mut queue = Queue::new();
    queue.config.runs_per_five_hours = 2;
    queue.pass(365 * 24 * 60);
    queue.put("failed", RunKind::Review, &["1"]);
    queue.poll(Some(Ending::Failed { cause: "broken".into() }));
    queue.put("fixed", RunKind::Fix, &["1"]);
    queue.poll(None);
    queue.put("fixed", RunKind::Fix, &["2"]);

    // A small step back lifts no cap, and a clock that was a year ahead blocks nothing.
    queue.pass(-40);
    assert_eq!(queue.poll(None), [""; 0]);
    queue.pass(-365 * 24 * 60);
    assert_eq!(queue.poll(None), ["fixed", "failed"]);
    queue.pass(999 * 24 * 60);
    assert_eq!(queue.poll(None), [""; 0]);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 40,
        rng_seed: proptest::test_runner::RngSeed::Fixed(4),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_order_of_events_breaks_a_cap(
        steps in prop::collection::vec((0..12u8, any::<bool>(), 0..40i64, any::<bool>()), 0..120),
    ) {
        let (mut queue, mut starts) = (Queue::with_low_caps(), Vec::new());
        for (note, (item, is_fix, minutes, fails)) in steps.into_iter().enumerate() {
            queue.put(&item.to_string(), if is_fix { RunKind::Fix } else { RunKind::Review }, &[&note.to_string()]);
            queue.pass(minutes);
            let ran = queue.poll(fails.then(|| Ending::Failed { cause: "broken".into() }));
            prop_assert!(ran.len() <= 3);
            let work = |key: &String| (queue.now.clone(), queue.state.items[key].facts.work.unwrap());
            starts.extend(ran.iter().map(work));
            let recent = starts.iter().filter(|(at, _)| at.duration_until(&queue.now).as_hours() < 5);
            prop_assert!(recent.count() <= 8);
            let today = starts.iter().filter(|(at, work)| at.date() == queue.now.date() && *work == RunKind::Fix);
            prop_assert!(today.count() <= 6);
        }
    }
}

//! What a quiet queue costs: `cargo bench --bench queue`. It needs GNU time at /usr/bin/time.

#![allow(dead_code, unused_imports, reason = "it needs only a part of the tests' fixtures")]

#[path = "../tests/agw/queue/fixture.rs"]
mod fixture;
#[path = "../tests/agw/forges/mod.rs"]
mod forges;
#[path = "../tests/agw/support/mod.rs"]
mod support;

use std::time::Instant;

use agw::worker::forge::ForgeKind;
use fixture::{DRAFTS_A_NOTE, QueueFixture};
use forges::{JobState, OWNER};
use jiff::SignedDuration;
use support::Ran;

/// Items that have a task folder and a draft.
const TASKS: usize = 15;
const POLLS: usize = 11;
const STATUSES: usize = 51;

fn main() {
    println!("| Forge | Items | Requests | Poll | Memory | `status` |\n|---|---|---|---|---|---|");
    for kind in [ForgeKind::Github, ForgeKind::Gitlab] {
        for items in [200, 2000] {
            let fixture = office_with(kind, items);
            let polls: Vec<_> = (0..POLLS).map(|_| poll(&fixture)).collect();
            let requests = polls.iter().map(|poll| poll.requests).max().unwrap_or_default();
            let megabytes = polls.iter().map(|poll| poll.megabytes).fold(0.0, f64::max);
            let poll = median(polls.iter().map(|poll| poll.milliseconds));
            let status = median((0..STATUSES).map(|_| timed(|| fixture.agw(&["status"]).ok()).1));
            println!(
                "| {kind} | {items} | {requests} | {poll:.0} ms | {megabytes:.1} MB | {status:.1} ms |"
            );
        }
    }
}

/// Every request has three threads. A quarter are the owner's, and a tenth have a failed job.
fn office_with(kind: ForgeKind, items: usize) -> QueueFixture {
    let fixture = QueueFixture::new(kind);
    fixture.use_stand_in(DRAFTS_A_NOTE);
    fixture.configure("runs_per_poll = 99\nruns_per_five_hours = 99\nruns_per_day.review = 99");
    (0..TASKS).for_each(|number| _ = fixture.request("alice", &format!("change-{number}")));
    for number in TASKS..items {
        let mut data = fixture.forge.data();
        let author = if number % 4 == 0 { OWNER } else { "alice" };
        let at = data.open_request(&format!("acme/project-{}", number % 23), author, "change");
        (1..=3).for_each(|line| _ = data.comment_on(at, "bob", "a.txt", line, "Why is this so?"));
        let job = if number % 10 == 0 { JobState::Failed } else { JobState::Passed };
        data.set_jobs(at, &[("test", job)]);
    }
    assert_eq!(fixture.poll().len(), TASKS);
    assert_eq!(fixture.queue_status()["rows"].as_array().map(Vec::len), Some(items));
    // So that each poll also does its share of the sweep.
    fixture.edit_state(|state| {
        let topics = state.items.values_mut().filter_map(|item| item.facts.topic.as_mut());
        topics.for_each(|topic| topic.fetched_at -= SignedDuration::from_hours(1));
    });
    fixture.forge.take_calls();
    fixture
}

struct Poll {
    requests: usize,
    milliseconds: f64,
    megabytes: f64,
}

fn poll(fixture: &QueueFixture) -> Poll {
    let mut command = fixture.command("/usr/bin/time");
    command.args(["-f", "%M", env!("CARGO_BIN_EXE_agw-run"), "poll"]);
    let (ran, milliseconds) = timed(|| Ran::of(&mut command).ok());
    assert_eq!(fixture.stand_in_runs().len(), TASKS);
    let kibibytes: f64 = ran.stderr.trim().parse().expect("the peak memory");
    let requests = fixture.forge.take_calls().len();
    Poll { requests, milliseconds, megabytes: kibibytes * 1024.0 / 1e6 }
}

fn timed<T>(job: impl FnOnce() -> T) -> (T, f64) {
    let began = Instant::now();
    (job(), began.elapsed().as_secs_f64() * 1000.0)
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

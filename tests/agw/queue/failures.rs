//! Forges, disks, clocks and files that fail.

use std::path::Path;

use agw::worker::forge::{ForgeKind, TopicState};
use agw::worker::queue::State;
use jiff::{SignedDuration, Timestamp};
use rustix::process::Signal;
use serde_json::{Value, json};

use super::client::closed_port;
use super::fixture::{PROJECT, QueueFixture};
use crate::forges::{JobState, OWNER, Reply, StandIn, TOKEN};
use crate::support::{Ran, read, wait_until, write};

const FIRST: &str = "mr-demo-1";

#[test]
fn an_expired_token_is_one_row_and_stops_no_other_forge() {
    for fixture in QueueFixture::both() {
        let other = StandIn::start(fixture.forge.kind);
        other.data().open_request("labs/tool", "alice", "feat");
        fixture.config(&(other.config("FORGE_TOKEN") + &fixture.forge.config("FORGE_TOKEN")));
        fixture.polls_quietly();
        other.data().tokens.clear();
        fixture.request("alice", "feat");
        let (runs, ran) = fixture.poll_exiting(1);
        assert_eq!(runs, [FIRST]);
        assert_eq!(
            ran.stdout
                .matches("expired or revoked. Next: put a valid token in FORGE_TOKEN")
                .count(),
            1
        );
        assert_eq!(fixture.queue_row("mr-tool-1")["action"], "Review");

        fixture.configure("");
        assert_eq!(fixture.queue_status()["problems"], json!([]));
        assert_eq!(fixture.queue_status()["rows"].as_array().unwrap().len(), 1);
    }
}

#[test]
fn only_the_forges_answer_closes_an_item() {
    for fixture in QueueFixture::both() {
        fixture.forge.data().page_size = 1;
        let (first, second) = (fixture.request("alice", "a"), fixture.request("alice", "b"));
        fixture.poll();
        let both_stay = || {
            for task in [FIRST, "mr-demo-2"] {
                assert_eq!(fixture.queue_row(task)["action"], "Review");
            }
        };
        fixture.forge.data().topics[first].is_broken = true;
        fixture.poll_exiting(1).1.says("some items may be missing");
        both_stay();
        fixture.forge.data().topics[first].is_broken = false;
        fixture.forge.fail(99, |call| call.operation() != "Login", Reply::text(500, "down"));
        fixture.agw(&["poll"]).says("HTTP 500");
        both_stay();

        fixture.forge.clear_routes();
        fixture.forge.data().topics[first].state = TopicState::Merged;
        fixture.forge.data().topics[second].number = 77;
        fixture.agw(&["pause"]).ok();
        fixture.polls_quietly();
        assert_eq!(fixture.queue_row(FIRST)["action"], "Merged");
        assert_eq!(fixture.queue_row("mr-demo-2")["action"], "Not found on the forge");
    }
}

#[test]
fn a_rate_limit_is_obeyed_across_polls() {
    for fixture in QueueFixture::both() {
        fixture.request("alice", "feat");
        fixture.forge.fail(1, |call| call.operation() == "Request", fixture.forge.rate_limit(900));
        fixture.poll_exiting(0).1.says("rate limited until");
        fixture.forge.take_calls();
        fixture.polls_quietly();
        assert_eq!(fixture.forge.take_calls().len(), 0);
        // The clock was a year ahead when that limit was noted.
        fixture.edit_state(|state| {
            let trouble = state.feeds.values_mut().next().unwrap().trouble.as_mut().unwrap();
            trouble.retry_at = Some(Timestamp::now() + SignedDuration::from_hours(365 * 24));
        });
        assert_eq!(fixture.poll(), [FIRST]);
    }
}

#[test]
fn a_rate_limit_that_a_run_meets_holds_the_other_runs() {
    let fixture = QueueFixture::gitlab();
    fixture.configure("parallel = 1");
    ["a", "b"].iter().for_each(|branch| _ = fixture.request("alice", branch));
    let (limit, mut logins) = (fixture.forge.rate_limit(900), 0);
    fixture.forge.route(move |_, call| {
        logins += usize::from(call.operation() == "Login");
        (logins == 2).then(|| limit.clone())
    });
    fixture.polls_quietly();
    fixture.polls_quietly();
    assert!(fixture.queue_line("mr-demo-2").ends_with("cannot be read)"));
}

#[test]
fn a_fix_waits_for_a_log_that_a_rate_limit_withholds() {
    let fixture = QueueFixture::gitlab();
    let at = fixture.request(OWNER, "mine");
    fixture.forge.data().set_jobs(at, &[("test", JobState::Failed)]);
    let is_log = |call: &crate::forges::Call| call.segments().contains(&"trace".into());
    fixture.forge.fail(1, is_log, fixture.forge.rate_limit(900));
    fixture.poll_exiting(0).1.says("postponed: rate limited");
    fixture.edit_state(|state| state.feeds.clear());
    assert_eq!(fixture.poll(), [FIRST]);
    assert_eq!(fixture.context(FIRST, "job-1.log"), "log of test\n");
}

#[test]
fn a_forge_that_hangs_or_is_offline_holds_up_no_other() {
    let fixture = QueueFixture::gitlab();
    let hanging = StandIn::start(ForgeKind::Github);
    hanging.fail(99, |_| true, Reply::Hang);
    let (_held, offline) = closed_port(&hanging);
    let tables = [
        hanging.config("FORGE_TOKEN") + "timeout = '2s'\n",
        fixture.forge.config("FORGE_TOKEN").replace(&fixture.forge.url, &offline),
        fixture.forge.config("FORGE_TOKEN"),
    ];
    fixture.config(&tables.concat());
    fixture.request("alice", "feat");
    let (runs, ran) = fixture.poll_exiting(0);
    assert_eq!(runs, [FIRST]);
    ran.says("no answer").says("cannot connect");

    fixture.config(&(hanging.config("FORGE_TOKEN") + "timeout = '1h'\n"));
    hanging.take_calls();
    let watch = fixture.start(&["watch"]);
    wait_until("the forge is asked", || !hanging.data().calls.is_empty());
    watch.signal(Signal::TERM);
    watch.wait().ok();
}

#[test]
fn a_quiet_queue_takes_few_requests_and_the_sweep_misses_nothing() {
    for fixture in QueueFixture::both() {
        fixture.agw(&["pause"]).ok();
        for number in 0..200 {
            let author = if number % 4 == 0 { OWNER } else { "alice" };
            fixture.forge.data().open_request("acme/large", author, "feat");
        }
        let thread = fixture.forge.data().comment_on(196, "alice", "a.txt", 1, "Why?");
        fixture.polls_quietly();
        // No list shows that a thread was resolved.
        fixture.forge.data().thread(196, thread).is_resolved = true;
        fixture.edit_state(|state| {
            let topics = state.items.values_mut().filter_map(|item| item.facts.topic.as_mut());
            topics.for_each(|topic| topic.fetched_at -= SignedDuration::from_hours(1));
        });
        fixture.forge.take_calls();
        let is_noticed = (0..40).any(|_| {
            fixture.polls_quietly();
            assert!(fixture.forge.take_calls().len() <= 20);
            fixture.queue_row("mr-large-197")["need"] == "wait"
        });
        assert!(is_noticed);
    }
}

#[test]
fn a_damaged_state_file_is_set_aside_and_nothing_runs_again() {
    let fixture = QueueFixture::gitlab();
    fixture.configure("runs_per_five_hours = 2\ncooldown = '0s'");
    fixture.request("alice", "theirs");
    let mine = fixture.request(OWNER, "mine");
    fixture.forge.data().comment(mine, "alice", "Why?");
    assert_eq!(fixture.poll().len(), 2);
    fixture.repo.rebase("theirs");
    fixture.request("alice", "new");
    let whole = read(fixture.state_file());
    for damaged in [&whole[..whole.len() / 2], "", "\0\0\0", "{\"version\":1,\"items\":7}"] {
        write(fixture.state_file(), damaged);
        fixture.agw(&["status"]).ok().says("was damaged");
        fixture.polls_quietly();
        assert_eq!(fixture.sh(&fixture.state, "cat $(ls -t state.damaged-* | head -1)"), damaged);
        assert!(fixture.queue_line("mr-demo-2").contains("nothing new"));
        assert!(fixture.queue_line("mr-demo-3").contains("cap on runs in five hours"));
    }
    fixture.configure("");
    assert_eq!(fixture.poll(), ["mr-demo-3"]);
    assert!(!fixture.forge.take_calls().iter().any(|call| call.is_write()));
}

#[test]
fn a_state_file_from_a_newer_version_is_left_alone() {
    let fixture = QueueFixture::gitlab();
    fixture.request("alice", "feat");
    let newer = "{\"version\":2,\"items\":[]}";
    write(fixture.state_file(), newer);
    for command in
        [&["poll"][..], &["poll", "--dry-run"], &["watch"], &["status"], &["snooze", FIRST]]
    {
        fixture.agw(command).exits(1).says("has version 2").says("upgrade agw");
    }
    assert_eq!((&*read(fixture.state_file()), fixture.stand_in_runs().len()), (newer, 0));
}

#[test]
fn a_full_disk_corrupts_no_file_and_starts_no_run() {
    let fixture = QueueFixture::gitlab();
    fixture.request("alice", "a");
    fixture.poll();
    let before = read(fixture.state_file());
    fixture.request("alice", "b");
    // With this limit and that signal ignored, each write fails as on a full disk.
    let limited =
        ["-c", r#"trap '' XFSZ; ulimit -f 0; exec "$0" poll"#, env!("CARGO_BIN_EXE_agw-run")];
    Ran::of(fixture.command("sh").args(limited)).exits(1).says("cannot write").says("state.json");
    assert_eq!((read(fixture.state_file()), fixture.stand_in_runs().len()), (before, 1));
    assert_eq!(fixture.sh(&fixture.state, "ls -A | grep agw- || true"), "");
    assert_eq!(fixture.poll(), ["mr-demo-2"]);
}

#[test]
fn a_killed_poll_counts_as_one_failed_try() {
    let fixture = QueueFixture::gitlab();
    fixture.use_stand_in("sleep 600");
    fixture.request("alice", "feat");
    let poll = fixture.start(&["poll"]);
    wait_until("the agent runs", || fixture.stand_in_runs().len() == 1);
    assert_eq!(fixture.queue_row(FIRST)["run"], "running");
    poll.signal(Signal::KILL);
    poll.wait();
    fixture.use_stand_in("true");
    fixture.polls_quietly();
    assert!(fixture.queue_line(FIRST).contains("agw was stopped during the run"));
    fixture.agw(&["resume"]).ok();
    assert_eq!(fixture.poll(), [FIRST]);
}

#[test]
fn a_title_is_only_text() {
    let fixture = QueueFixture::gitlab();
    let at = fixture.forge.data().open_request(PROJECT.replace("demo", "x").as_str(), "alice", "b");
    fixture.forge.data().topics[at].title = format!("a\x1b]0;b\x07\nNext: c {TOKEN}");
    let shown = fixture.poll_exiting(0).1.stdout;
    assert!(shown.contains(r"a\u{1b}]0;b\u{7} Next: c") && !shown.contains('\x1b'), "{shown}");
    assert!(!read(fixture.state_file()).contains(TOKEN));
}

#[test]
fn the_first_state_format_opens_whole() {
    let fixture = QueueFixture::gitlab();
    for name in [
        "state-with-halted-1.json",
        "state-with-unconvinced-1.json",
        "state-with-retarget-1.json",
        "state-1.json",
    ] {
        let sample = read(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats").join(name));
        write(fixture.state_file(), &sample);
        let mut stored: Value = serde_json::from_str(&sample).unwrap();
        stored.as_object_mut().unwrap().remove("version");
        assert_eq!(
            serde_json::to_value(State::load(&fixture.app().dirs).unwrap()).unwrap(),
            stored
        );
    }
    fixture.config("[[forge]]\nkind = 'gitlab'\nurl = 'https://gitlab.example.com'\n");
    assert_eq!(fixture.queue_line("mr-api-12"), "Review the new commits (muted)");
}

#[test]
fn the_causes_in_the_first_ledger_format_count_as_dealt_with() {
    let fixture = QueueFixture::gitlab();
    let at = fixture.request(OWNER, "mine");
    assert_eq!(fixture.forge.data().comment(at, "alice", "Why?"), 1001);
    fixture.forge.data().set_jobs(at, &[("test", JobState::Failed)]);
    fixture.forge.data().topics[at].has_conflict = true;
    let sample = include_str!("../../formats/runs-with-causes-1.jsonl");
    let forge = fixture.forge.url.trim_start_matches("http://");
    write(fixture.state.join("runs/2027-01.jsonl"), &sample.replace("FORGE", forge));
    fixture.polls_quietly();
    assert!(fixture.queue_line(FIRST).ends_with("(nothing new since the last fix run)"));
}

#[test]
fn a_broken_config_is_named_and_a_pause_still_works() {
    let fixture = QueueFixture::gitlab();
    for (line, said) in [("parallel = 0", "1 or more"), ("runs_per_day = 5", "{ review = 5 }")] {
        fixture.configure(line);
        fixture.agw(&["poll"]).exits(1).says("line 6").says(said);
    }
    fixture.agw(&["pause"]).ok();
    fixture.configure("");
    assert_eq!(fixture.queue_status()["is_paused"], true);
}

#[test]
fn a_poll_reads_only_what_is_new_in_the_ledger() {
    let fixture = QueueFixture::gitlab();
    // Reading this line would stop the poll.
    let newer = "{\"version\":99}\n";
    crate::support::write(fixture.state.join("runs/2020-01.jsonl"), newer);
    fixture.request("alice", "one");
    assert_eq!(fixture.poll(), ["mr-demo-1"]);
    fixture.sh(
        fixture.state.join("runs"),
        "for f in *; do sed 's/\"version\":1/\"version\":9/' $f >new; mv new $f; done",
    );
    fixture.polls_quietly();
    let state = agw::worker::queue::State::load(&fixture.app().dirs).unwrap();
    assert_eq!(state.spent_today(&jiff::ZonedDateTime::now()), 0.25);
}

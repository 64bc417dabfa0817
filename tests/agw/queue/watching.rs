//! `watch`, and the service that runs it.

use agw::worker::forge::TopicState;
use rustix::process::Signal;

use super::fixture::QueueFixture;
use crate::forges::{OWNER, TOKEN};
use crate::support::{read, wait_until, write, write_script};

const FIRST: &str = "mr-demo-1";

#[test]
fn watch_polls_while_runs_go_on_and_stops_cleanly() {
    let fixture = QueueFixture::gitlab();
    fixture.configure("interval = '100ms'");
    fixture.use_stand_in(
        r#"[ "$TASK" = mr-demo-3 ] || { echo "$TASK" > _scratch/STATE.md; sleep 600; }"#,
    );
    let has_begun = |task: &str| fixture.task(task).join("_scratch/STATE.md").exists();
    let first = fixture.request("alice", "a");
    let watch = fixture.start(&["watch"]);
    wait_until("the first run begins", || has_begun(FIRST));
    fixture.request("alice", "b");
    wait_until("the second run begins", || has_begun("mr-demo-2"));

    fixture.request("alice", "c");
    fixture
        .agw(&["poll"])
        .ok()
        .says("another agw-run process is polling")
        .says("starts when another run ends");
    assert_eq!(fixture.stand_in_runs().len(), 2);
    fixture.forge.data().topics[first].state = TopicState::Merged;
    wait_until("the merged one makes room", || watch.said().contains("mr-demo-3: done"));

    watch.signal(Signal::TERM);
    watch.wait().ok().says("mr-demo-2: interrupted: agw was told to stop").says("Stopped");
    assert_eq!(read(fixture.task("mr-demo-2").join("_scratch/STATE.md")), "mr-demo-2\n");
    assert_eq!(fixture.queue_line("mr-demo-2"), "Review (a review run is due)");
}

#[test]
fn a_fix_ends_when_the_owner_has_answered_its_thread() {
    let fixture = QueueFixture::gitlab();
    fixture.configure("interval = '100ms'");
    fixture.use_stand_in("sleep 600");
    let at = fixture.request(OWNER, "mine");
    let thread = fixture.forge.data().comment_on(at, "alice", "mine.txt", 1, "Why?");
    let watch = fixture.start(&["watch"]);
    wait_until("the agent runs", || fixture.stand_in_runs().len() == 1);
    fixture.forge.data().reply(at, thread, OWNER, "Because.");
    wait_until("it is ended", || {
        watch.said().contains("interrupted: no thread needs an answer any more")
    });
}

#[test]
fn a_fetch_that_hangs_holds_up_neither_the_poll_nor_a_signal() {
    let fixture = QueueFixture::gitlab();
    let branches = ["a", "b"];
    branches.iter().for_each(|branch| _ = fixture.request("alice", branch));
    assert_eq!(fixture.poll().len(), 2);
    branches.iter().for_each(|branch| _ = fixture.repo.rebase(branch));
    let git = fixture.sh(&fixture.home, "command -v git");
    let hang = r#"case " $* " in *" fetch "*) echo >>~/fetches; exec sleep 600; esac"#;
    write_script(fixture.bin.join("git"), &format!("#!/bin/sh\n{hang}\nexec {git} \"$@\"\n"));
    fixture.config(&(fixture.forge.config("FORGE_TOKEN") + "timeout = '3s'\n"));
    let fetches = || read(fixture.home.join("fetches")).len();
    fixture.agw(&["poll", "--dry-run"]).ok().says("a review run is due");
    assert_eq!(fetches(), 1);

    let watch = fixture.start(&["watch"]);
    wait_until("a run fetches", || fetches() == 3);
    watch.signal(Signal::TERM);
    watch.wait().ok().says("postponed: agw was told to stop");
    std::fs::remove_file(fixture.bin.join("git")).unwrap();
    fixture.polls_quietly();
    assert!(fixture.queue_line(FIRST).contains("nothing new"));
}

#[test]
fn a_run_that_the_owner_stops_does_not_come_back() {
    let fixture = QueueFixture::gitlab();
    fixture.use_stand_in("sleep 600");
    fixture.request("alice", "feat");
    let poll = fixture.start(&["poll"]);
    wait_until("the agent runs", || fixture.stand_in_runs().len() == 1);
    fixture.agw(&["stop", FIRST]).ok();
    poll.wait().ok().says("mr-demo-1: stopped");
    fixture.polls_quietly();
}

#[test]
fn watch_reads_the_token_afresh_and_acts_on_resume_at_once() {
    let fixture = QueueFixture::gitlab();
    let table =
        fixture.forge.config("X").replace("token_env = \"X\"", "token_command = 'cat token'");
    fixture.config(&format!("{table}[queue]\ninterval = '100ms'"));
    write(fixture.home.join("token"), "expired");
    fixture.agw(&["pause"]).ok();
    fixture.request("alice", "feat");
    let watch = fixture.start(&["watch"]);
    wait_until("the token is refused", || watch.said().contains("expired or revoked"));
    write(fixture.home.join("token"), TOKEN);
    wait_until("the new one is used", || watch.said().contains("reachable again"));
    watch.signal(Signal::INT);
    watch.wait().ok();

    fixture.config(&table);
    fixture.forge.take_calls();
    let watch = fixture.start(&["watch"]);
    wait_until("it has polled", || fixture.forge.data().calls.len() >= 5);
    fixture.agw(&["resume"]).ok();
    wait_until("the run ends", || watch.said().contains("mr-demo-1: done"));
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it needs /proc")]
fn watch_stays_flat_over_a_thousand_polls() {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicUsize, Ordering};

    let fixture = QueueFixture::gitlab();
    fixture.configure("interval = '1us'");
    fixture.request("alice", "feat");
    let polls = Arc::new(AtomicUsize::new(0));
    let counter = polls.clone();
    fixture.forge.route(move |data, call| {
        counter.fetch_add(usize::from(call.operation() == "Login"), Ordering::Relaxed);
        data.calls.clear();
        None
    });
    let watch = fixture.start(&["watch"]);
    wait_until("the run ends", || watch.said().contains("mr-demo-1: done"));
    // The least of several looks, since a poll in progress holds more.
    let usage_after = |count: usize| {
        let process = std::path::PathBuf::from(format!("/proc/{}", watch.id()));
        let looks = (0..=count).step_by(10).filter_map(|step| {
            wait_until("it polls on", || polls.load(Ordering::Relaxed) >= step);
            let entries = |folder: &str| process.join(folder).read_dir().unwrap().count();
            let pages: usize = read(process.join("statm")).split(' ').nth(1)?.parse().ok()?;
            (step + 100 > count).then(|| [entries("fd"), entries("task"), pages * 4])
        });
        looks.reduce(|least, next| [0, 1, 2].map(|at| least[at].min(next[at]))).unwrap()
    };
    let start = polls.load(Ordering::Relaxed);
    let (early, late) = (usage_after(start + 200), usage_after(start + 1200));
    println!("handles, threads and kB after 200 polls: {early:?}, and 1,000 later: {late:?}");
    assert!(late[0] <= early[0] + 6 && late[1] <= early[1] + 6 && late[2] <= early[2] + 1024);
    assert_eq!(fixture.stand_in_runs(), [FIRST]);
}

#[test]
fn the_service_carries_the_path_and_no_secret() {
    let mut fixture = QueueFixture::gitlab();
    fixture.sandbox.set("HTTPS_PROXY", "http://me:proxy-secret@proxy.invalid");
    let log = stand_in_for_the_service_manager(&fixture);
    fixture.agw(&["service", "install"]).ok().says("will not have FORGE_TOKEN");
    let file = agw::worker::service::Service::new(&fixture.app().dirs).file();
    let text = read(&file);
    assert!(
        text.contains(fixture.bin.to_str().unwrap())
            && text.contains(env!("CARGO_BIN_EXE_agw-run"))
    );
    assert!(!text.contains(TOKEN) && !text.contains("proxy-secret"));
    assert!(read(&log).contains(if cfg!(target_os = "macos") {
        "bootstrap"
    } else {
        "restart agw.service"
    }));
    fixture.agw(&["service", "uninstall"]).ok().says("removed");
    assert!(!file.exists());
    fixture.agw(&["service", "uninstall"]).ok().says("not installed");
}

#[test]
fn the_service_takes_its_token_from_the_shell_and_stores_none() {
    let mut fixture = QueueFixture::gitlab();
    fixture.sandbox.set("SHELL", "/bin/bash");
    stand_in_for_the_service_manager(&fixture);
    let profile = format!("printf Welcome; export FORGE_TOKEN={TOKEN} PATH=/nowhere\n");
    write(fixture.home.join(".bash_profile"), &profile);
    assert!(!fixture.agw(&["service", "install"]).ok().stdout.contains("FORGE_TOKEN"));
    let text = read(agw::worker::service::Service::new(&fixture.app().dirs).file());
    assert!(text.contains("AGW_LOGIN_SHELL") && text.contains("/bin/bash"));

    fixture.request("alice", "feat");
    fixture.sandbox.env.remove("FORGE_TOKEN");
    for (shell, said) in [("false", "holds no token"), ("/bin/bash", "mr-demo-1: done")] {
        fixture.sandbox.set("AGW_LOGIN_SHELL", shell);
        let watch = fixture.start(&["watch"]);
        wait_until(said, || watch.said().contains(said));
        watch.signal(Signal::TERM);
        watch.wait().ok().says("Stopped");
    }
    assert_eq!(fixture.sh(&fixture.home, &format!("grep -rl {TOKEN} .")), "./.bash_profile");
}

/// Returns the file that holds each call's arguments.
fn stand_in_for_the_service_manager(fixture: &QueueFixture) -> std::path::PathBuf {
    let log = fixture.root.join("manager.log");
    let script = format!("#!/bin/sh\necho \"$*\" >> '{}'\n", log.display());
    ["systemctl", "launchctl"]
        .iter()
        .for_each(|name| write_script(fixture.bin.join(name), &script));
    log
}

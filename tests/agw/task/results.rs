//! What a run leaves for the owner to read: its briefing and its notices.

use crate::drafts::fixture::RequestFixture;
use crate::forges::data::JobState;
use crate::support::{Demo, read, wait_until};

#[test]
fn every_finished_run_leaves_a_dated_briefing_and_keeps_the_last_one() {
    let demo = Demo::new();
    let scratch = demo.task("mr-demo-9/_scratch");
    let run = |script: &str, args: &[&str]| {
        demo.use_stand_in(script);
        demo.agw(&[&["mr-demo-9"], args].concat());
        read(scratch.join("BRIEFING.md"))
    };
    let first = run("echo 'No findings.'", &[]);
    let today = jiff::Timestamp::now().strftime("%Y-").to_string();
    assert!(
        first.starts_with(&format!("No findings.\n\n_From the review run of {today}")),
        "{first}"
    );
    assert_eq!(run("exit 1", &[]), first);

    let second = run("echo 'One more.' >>_scratch/BRIEFING.md; echo Not this.", &[]);
    assert!(second.contains("One more.") && second.matches("_From the").count() == 1, "{second}");
    let rewrite = "echo Rewritten. >_scratch/BRIEFING.md";
    assert_eq!(run(rewrite, &["--only", "--prompt", "Shorten it."]), second);
    assert!(run("true", &[]).starts_with("The run wrote no briefing"));
    assert_eq!(
        demo.sh(&scratch, "grep -h '^[A-Z]' history/BRIEFING*"),
        "No findings.\nNo findings.\nOne more.\nRewritten."
    );
}

/// A background fix is due.
fn failing() -> RequestFixture {
    let fixture = RequestFixture::own();
    fixture.forge.data().set_jobs(0, &[("test", JobState::Failed)]);
    fixture
}

#[track_caller]
fn assert_told(fixture: &RequestFixture, notice: &str) {
    assert!(fixture.queue_row(fixture.task)["notices"].to_string().contains(notice));
    fixture.agw(&["status"]).ok().says(notice);
    fixture.agw(&["status", "--swiftbar"]).ok().says(notice);
    assert!(fixture.sh(&fixture.state, "cat tasks/*/logs/*").contains(notice));
}

#[test]
fn commits_that_could_not_be_taken_are_reported_until_the_next_run() {
    let fixture = failing();
    let broken =
        "printf 'tree %s\\nparent %s\\nauthor nobody\\n\\nBad' $(git rev-parse HEAD: HEAD)";
    fixture.use_stand_in(&format!(
        "git update-ref HEAD $({broken} | git hash-object -t commit -w --literally --stdin)"
    ));
    fixture.agw(&["poll"]).ok().says("Could not import the agent's commits");
    assert_told(&fixture, "Could not import the agent's commits");
    fixture.use_stand_in("true");
    fixture.agw(&[fixture.task]).ok();
    assert_eq!(fixture.queue_row(fixture.task)["notices"], serde_json::json!([]));
}

#[test]
fn the_notices_of_a_killed_run_and_of_a_set_up_are_reported_too() {
    let fixture = failing();
    fixture.use_stand_in("git commit -q --allow-empty -m Own; echo x >>README.md; git stash; touch ~/began; sleep 600");
    let run = fixture.start(&["poll"]);
    wait_until("the agent is at work", || fixture.home.join("began").exists());
    drop(run);
    assert_told(&fixture, "Kept a stash");

    fixture.copy.push_files("feature", &[("more.txt", "x\n")]);
    fixture.forge.data().comment(0, "alice", "Please look.");
    fixture.use_stand_in("true");
    fixture.agw(&["resume"]).ok();
    fixture.agw(&["poll"]).ok();
    assert_told(&fixture, "but the task has commits of its own");
    assert_told(&fixture, "Kept a stash");
}

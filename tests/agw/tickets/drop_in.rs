//! `agw-run --config agent-worker.yaml`.

use rustix::process::Signal;

use super::fixture::{
    ADDS_A_FILE, BRANCH, LINGERS, SAMPLE_HOOKS, TASK, TicketFixture, assert_holds,
};
use super::linear::{Fault, KEY};
use crate::support::{read, write};

#[test]
fn the_sample_hooks_publish_a_ticket_even_if_the_agent_commits() {
    let title = r#"Don't run $(touch ~/ran) or "`touch ~/ran`""#;
    let fixture = TicketFixture::new(&[title]);
    fixture.linear.change(1, |issue| issue.description = Some("Two\nlines".into()));
    fixture.use_stand_in(&format!("{ADDS_A_FILE}; git add -A; git commit -qm 'By the agent'"));
    let tip = fixture.push_main(&[("newer.txt", "")]);
    let ran = fixture.work_through(&format!("{SAMPLE_HOOKS}log:\n  file: ./logs/worker.log"));

    assert_eq!(fixture.statuses(), ["Todo", "In Progress", "Done"]);
    assert_eq!(fixture.pushed_work(), format!("ENG-1: {title}\n\n{TASK}.txt"));
    assert_eq!(fixture.git(&fixture.origin, &["rev-parse", &format!("{BRANCH}^")]), tip);
    assert_holds(
        &read(fixture.home.join("gh-arguments")),
        &[&format!("--title\nENG-1: {title}\n")],
    );
    assert!(!fixture.home.join("ran").exists());
    assert_holds(
        &fixture.stand_in_prompt(),
        &[&format!("> Linear ticket: {title}"), "> Two\n> lines"],
    );
    assert_holds(&fixture.comment(), &["## Agent Worker Completed", "I added a file."]);
    assert_eq!(read(fixture.home.join("logs/worker.log")), ran.stdout);
    ran.says("ENG-1: | I added a file.");
}

#[test]
fn tickets_run_by_priority_past_the_usual_caps_and_a_blocked_one_waits() {
    let fixture = TicketFixture::new(&["None", "Low", "Urgent, but blocked", "High"]);
    fixture.config("[queue]\nruns_per_five_hours = 1\nruns_per_day.ticket = 1");
    [0, 4, 1, 2]
        .into_iter()
        .zip(1..)
        .for_each(|(it, n)| fixture.linear.change(n, |issue| issue.priority = it));
    fixture.linear.change(3, |issue| issue.blocked_by = vec![2]);
    fixture.work_through("");
    assert_eq!(fixture.stand_in_runs(), [4, 2, 3, 1].map(|n| format!("wi-demo-ENG-{n}")));
}

#[test]
fn a_failure_names_its_stage_hides_secrets_and_keeps_the_work() {
    let leak = "echo \"key $LINEAR_API_KEY and $DEPLOY_TOKEN\"; exit 3";
    for (stage, agent, rest, says) in [
        (
            "pre-hook",
            "true",
            format!("hooks:\n  pre:\n    - echo a >work.txt; {leak}"),
            "key [masked] and [masked]",
        ),
        ("executor", "echo a >work.txt; echo 'It broke.'; exit 1", String::new(), "It broke."),
        ("executor", LINGERS, "executor:\n  timeout_seconds: 3".into(), "timed out after 3s"),
        (
            "post-hook",
            "echo a >work.txt",
            format!("hooks:\n  post:\n    - {leak}\n    - touch ~/ran"),
            "exit status: 3",
        ),
        (
            "post-hook",
            "echo a >work.txt",
            "hooks:\n  post: [sleep 600]\n  timeout_seconds: 1".into(),
            "within 1s",
        ),
    ] {
        let mut fixture = TicketFixture::new(&["Fails"]);
        fixture.demo.set("DEPLOY_TOKEN", "correct-horse-battery");
        fixture.use_stand_in(agent);
        let said = fixture.work_through(&rest).stdout + &fixture.comment();
        assert_eq!(fixture.statuses(), ["Todo", "In Progress", "Canceled"]);
        assert_holds(
            &fixture.comment(),
            &["## Agent Worker Failure", &format!("**Stage:** {stage}"), says],
        );
        assert!(!said.contains(KEY) && !said.contains("correct-horse"), "{said}");
        assert!(fixture.task(TASK).join("work.txt").exists() && !fixture.home.join("ran").exists());
    }
}

#[test]
fn a_retry_repeats_the_whole_pipeline_and_is_told_what_failed() {
    let fixture = TicketFixture::new(&["Flaky"]);
    fixture
        .use_stand_in("echo agent >>~/steps; cat _scratch/context/last-attempt.md >~/told || true");
    let post = "echo post >>~/steps; echo 'Two tests failed'; test $(wc -l <~/steps) -gt 6";
    let hooks = format!("hooks:\n  pre: [echo pre >>~/steps]\n  post:\n    - {post}\n");
    fixture.work_through(&format!("{hooks}executor:\n  retries: 3"));
    assert_eq!(read(fixture.home.join("steps")), "pre\nagent\npost\n".repeat(3));
    assert_holds(&read(fixture.home.join("told")), &["post-hook", "\nTwo tests failed"]);
    assert_eq!(fixture.statuses(), ["Todo", "In Progress", "Done"]);
    assert_holds(&fixture.comment(), &["Completed"]);
}

#[test]
fn one_signal_lets_the_ticket_finish_and_takes_no_other() {
    let fixture = TicketFixture::new(&["First", "Second"]);
    fixture.use_stand_in(LINGERS);
    let worker = fixture.start_worker("");
    fixture.wait_for_agent(&worker);
    worker.signal(Signal::INT);
    fixture.wait_for(&worker, || worker.said().contains("Finishing"));
    write(fixture.home.join("go"), "");
    worker.wait().ok();
    assert_eq!(fixture.statuses(), ["Todo", "In Progress", "Done"]);
    assert_eq!(fixture.linear.issue(2).statuses, ["Todo"]);
}

#[test]
fn a_second_signal_ends_the_run_and_releases_the_claim() {
    let fixture = TicketFixture::new(&["First"]);
    fixture.use_stand_in(LINGERS);
    let worker = fixture.start_worker("  lease_seconds: 600");
    fixture.wait_for_agent(&worker);
    assert_eq!(fixture.pushed("refs/agw"), "refs/agw/claims/ENG-1");
    worker.signal(Signal::TERM);
    fixture.wait_for(&worker, || worker.said().contains("Finishing"));
    worker.signal(Signal::TERM);
    worker.wait().ok();
    assert_eq!(fixture.statuses(), ["Todo", "In Progress", "Todo"]);
    assert_eq!((fixture.pushed("refs/agw"), fixture.linear.count("Comment")), (String::new(), 0));

    fixture.use_stand_in("true");
    fixture.work_through(SAMPLE_HOOKS);
    assert_eq!(fixture.pushed_work(), "ENG-1: First\n\nwork.txt");
}

#[test]
fn cancelling_the_ticket_stops_its_run() {
    let fixture = TicketFixture::new(&["First"]);
    fixture.use_stand_in(LINGERS);
    let worker = fixture.start_worker(SAMPLE_HOOKS);
    fixture.wait_for_agent(&worker);
    fixture.linear.change(1, |issue| issue.statuses.push("Canceled"));
    fixture.wait_for(&worker, || worker.said().contains("since the ticket was moved to Canceled"));
    assert_eq!(fixture.statuses(), ["Todo", "In Progress", "Canceled"]);
    assert_eq!(
        (fixture.pushed("refs/heads/agent"), fixture.linear.count("Comment")),
        (String::new(), 0)
    );
    assert!(fixture.task(TASK).join("work.txt").exists());
}

#[test]
fn linear_outages_cost_no_second_run_and_no_second_comment() {
    let fixture = TicketFixture::new(&["First"]);
    let limit = Fault::RateLimited(1);
    fixture.linear.workspace().faults = vec![
        ("Ready", limit),
        ("Move", limit),
        ("Move", Fault::AnswerLost),
        ("Comment", Fault::Down),
        ("Comment", Fault::AnswerLost),
        ("FindComment", Fault::Down),
    ];
    fixture.work_through("");
    assert_eq!(fixture.statuses(), ["Todo", "In Progress", "Done"]);
    assert_holds(&fixture.comment(), &["I added a file."]);
    assert_eq!(fixture.stand_in_runs(), [TASK]);
}

#[test]
fn an_agent_that_is_logged_out_fails_no_ticket() {
    let fixture = TicketFixture::new(&["First", "Second"]);
    fixture.use_stand_in("exit 41");
    let worker = fixture.start_worker("");
    fixture.wait_for(&worker, || worker.said().contains("No ticket starts for now"));
    drop(worker);
    assert_eq!(fixture.statuses(), ["Todo", "In Progress", "Todo"]);
    fixture.use_stand_in(ADDS_A_FILE);
    fixture.work_through("");
    assert_eq!(fixture.linear.issue(2).statuses, ["Todo", "In Progress", "Done"]);
}

#[test]
fn a_setting_that_cannot_work_ends_the_worker_before_any_claim() {
    let mut fixture = TicketFixture::new(&["First"]);
    let file = fixture.worker_file("");
    let (right, run) = (read(&file), |fixture: &TicketFixture| {
        fixture.agw(&["--config", "agent-worker.yaml"]).exits(1)
    });
    for (from, to, says) in [
        ("In Progress", "In Progres", "did you mean \"In Progress\"?"),
        ("project-1", "project-2", "Linear has no project project-2"),
        ("workspace/demo", "elsewhere", "there is no folder"),
        ("repo:", "executor:\n  type: gemini\nrepo:", "claude or codex"),
    ] {
        write(&file, &right.replace(from, to));
        run(&fixture).says(says);
    }
    write(&file, &right);
    fixture.demo.set("LINEAR_API_KEY", "another-key");
    run(&fixture).says("LINEAR_API_KEY");
    fixture.demo.env.remove("LINEAR_API_KEY");
    run(&fixture).says("LINEAR_API_KEY");
    assert_eq!(fixture.statuses(), ["Todo"]);
}

#[test]
fn a_claim_that_linear_refused_is_not_taken_up_over_a_colleague() {
    for operation in ["Ticket", "Move"] {
        let fixture = TicketFixture::new(&["First"]);
        fixture.configure("lease = '5m'");
        fixture.linear.workspace().faults = vec![(operation, Fault::RateLimited(1800))];
        fixture.agw(&["poll"]).says("rate limit");
        assert_eq!(fixture.pushed("refs/agw"), "");
        fixture.linear.change(1, |issue| issue.statuses.push("In Progress"));
        std::fs::remove_file(fixture.state.join("state.json")).unwrap();
        fixture.agw(&["poll"]).ok();
        assert!(fixture.stand_in_runs().is_empty());
    }
}

#[test]
fn status_shows_a_workers_tickets_only_while_it_polls() {
    let fixture = TicketFixture::new(&["Blocked", "Blocker"]);
    fixture.linear.change(1, |issue| issue.blocked_by = vec![2]);
    fixture.linear.change(2, |issue| issue.statuses.push("Backlog"));
    let worker = fixture.start_worker("");
    fixture.wait_for(&worker, || fixture.agw(&["status"]).stdout.contains("blocked by ENG-2"));
    worker.signal(Signal::TERM);
    worker.wait().ok();
    fixture.agw(&["status"]).ok().says("0 items, not polled yet");
}

//! Ticket sources in `config.toml`, and who confirms.

use serde_json::json;

use super::fixture::{ADDS_A_FILE, BRANCH, TASK, TicketFixture, assert_holds, source};
use crate::forges::Gitea;
use crate::support::{read, write};

/// A fixture whose clone comes from a real Gitea.
fn with_gitea(rest: &str) -> (TicketFixture, Gitea, String) {
    let (mut fixture, gitea) = (TicketFixture::new(&["Add a file"]), Gitea::start());
    gitea.create_repo("tickets");
    let project = "alice/tickets".to_owned();
    std::fs::remove_dir_all(&fixture.clone).unwrap();
    fixture.git(&fixture.workspace, &["clone", "-q", &gitea.push_url("owner", &project), "demo"]);
    fixture.demo.set("FORGE_TOKEN", gitea.token("owner"));
    fixture.config(&(source(rest) + &gitea.config("FORGE_TOKEN")));
    (fixture, gitea, project)
}

fn send(fixture: &TicketFixture, number: &str) -> crate::support::Ran {
    fixture.agw(&["post", TASK, number, "--yes"])
}

#[test]
fn by_default_only_the_claim_is_sent_before_a_confirmation() {
    let (fixture, gitea, project) = with_gitea("hooks.post = ['echo {id} >>~/hooked']");
    let remote = || fixture.git(&fixture.clone, &["ls-remote", "origin"]);
    let before = remote();
    fixture.agw(&["poll"]).ok().says("5 drafts").says("Decide on its drafts  Add a file");
    assert_eq!(fixture.queue_row(TASK)["id"], "linear/project-1/todo/issue-1");
    fixture.agw(&["poll"]).ok();
    assert_eq!(fixture.statuses(), ["Todo", "In Progress"]);
    assert_eq!((remote(), fixture.linear.count("Comment")), (before, 0));
    assert!(!fixture.home.join("hooked").exists());

    send(&fixture, "1").ok().says("echo {id} >>~/hooked").says("outside the sandbox");
    send(&fixture, "1").ok().says("Already");
    assert_eq!(read(fixture.home.join("hooked")), "ENG-1\n");
    send(&fixture, "3").exits(1).says("send the push first");
    ["2", "3", "4", "4", "5"].iter().for_each(|number| _ = send(&fixture, number).ok());
    let request = gitea.get(&format!("/repos/{project}/pulls/1"));
    assert_eq!(
        (&request["title"], &request["head"]["ref"]),
        (&json!("ENG-1: Add a file"), &json!(BRANCH))
    );
    assert_holds(&fixture.comment(), &["I added a file."]);
    assert_eq!(fixture.statuses(), ["Todo", "In Progress", "Done"]);

    // The request is the ticket's task, and no second one.
    let status = fixture.agw(&["poll"]).ok().stdout;
    assert!(status.contains(TASK) && !status.contains("mr-demo"), "{status}");
    assert_eq!(fixture.stand_in_runs(), [TASK]);
}

#[test]
fn a_request_that_could_not_be_opened_is_opened_when_the_ticket_is_ready_again() {
    let (fixture, gitea, project) = with_gitea("approval = 'auto'");
    let allow_requests = |allowed: bool| {
        let setting = json!({"has_pull_requests": allowed});
        gitea.call("alice", "PATCH", &format!("/repos/{project}"), setting);
    };
    allow_requests(false);
    fixture.agw(&["poll"]).exits(1);
    allow_requests(true);
    fixture.use_stand_in("true");
    fixture.linear.change(1, |issue| issue.statuses.push("Todo"));
    fixture.agw(&["poll"]).ok();
    assert_eq!(fixture.statuses().last(), Some(&"Done"));
    assert_eq!(gitea.get(&format!("/repos/{project}/pulls/1"))["head"]["ref"], BRANCH);
}

#[test]
fn auto_sends_its_own_four_and_nothing_else_that_the_agent_drafted() {
    let (fixture, gitea, project) =
        with_gitea("approval = 'auto'\nhooks.post = ['touch ~/hooked']");
    let drafts = r"cd _scratch/drafts
        printf -- '---\nkind: open-mr\ntitle: By the agent\n---\nWhy.\n' >01-request.md
        printf -- '---\nkind: ticket-comment\n---\nUnasked.\n' >02-more.md
        printf -- '---\nkind: ticket-status\nstatus: Backlog\n---\n' >03-ticket-status.md";
    fixture.use_stand_in(&format!("{ADDS_A_FILE}\n{drafts}"));
    fixture.agw(&["poll"]).ok();
    assert_eq!(fixture.statuses(), ["Todo", "In Progress", "Done"]);
    assert_eq!(gitea.get(&format!("/repos/{project}/pulls/1"))["title"], "By the agent");
    assert_holds(&fixture.comment(), &["Completed", "/pulls/1"]);
    assert!(fixture.home.join("hooked").exists());
    fixture.agw(&["drafts", TASK]).ok().says("Unasked.");
}

#[test]
fn a_failure_cancels_nothing_and_a_new_try_replaces_its_report() {
    let fixture = TicketFixture::new(&["Unclear"]);
    fixture.configure("");
    fixture.use_stand_in("echo 'I cannot tell what is wanted.'");
    fixture.agw(&["poll"]).exits(1);
    let shown = fixture.agw(&["drafts", TASK]).says("changed nothing").says("cannot tell").stdout;
    assert!(!shown.contains("move the ticket"), "{shown}");

    fixture.linear.change(1, |issue| issue.statuses.push("Todo"));
    fixture.use_stand_in(ADDS_A_FILE);
    fixture.agw(&["poll"]).ok().says("3 drafts");
    send(&fixture, "3").ok().says("The push, draft 2, has not been sent");
    assert_holds(&fixture.comment(), &["Completed"]);

    fixture.linear.change(1, |issue| issue.statuses.push("Canceled"));
    send(&fixture, "4").exits(1).says("ENG-1 is Canceled already");
    fixture.agw(&["clean"]).ok().says(&format!("Removed {TASK}"));
}

#[test]
fn a_push_that_is_refused_is_no_success() {
    let fixture = TicketFixture::new(&["First"]);
    fixture.configure("approval = 'auto'");
    crate::support::write_script(fixture.origin.join("hooks/pre-receive"), "#!/bin/sh\nexit 1\n");
    fixture.agw(&["poll"]).exits(1);
    assert_eq!(fixture.statuses(), ["Todo", "In Progress"]);
    assert_holds(&fixture.comment(), &["**Stage:** publish", "declined"]);
}

#[test]
fn confirming_the_post_hooks_is_for_the_code_that_was_shown() {
    let fixture = TicketFixture::new(&["First"]);
    fixture.configure("hooks.post = ['touch ~/hooked']");
    fixture.agw(&["poll"]).ok();
    let listed = fixture.agw(&["drafts", TASK, "--json"]).ok().stdout;
    let hash =
        regex::Regex::new(r#""hash":\s*"(\w+)""#).unwrap().captures(&listed).unwrap()[1].to_owned();
    write(fixture.task(TASK).join("README.md"), "changed since");
    fixture
        .agw(&["post", TASK, "1", "--yes", "--hash", &hash])
        .exits(1)
        .says("changed after it was shown");
    assert!(!fixture.home.join("hooked").exists());
}

#[test]
fn a_dry_run_claims_nothing_and_says_why_a_ticket_waits() {
    let fixture = TicketFixture::new(&["First", "Second"]);
    fixture.linear.change(2, |issue| issue.blocked_by = vec![1]);
    fixture.configure("lease = '5m'");
    fixture.agw(&["poll", "--dry-run"]).ok().says("a ticket run is due").says("blocked by ENG-1");
    assert_eq!((fixture.statuses(), fixture.pushed("refs/agw")), (vec!["Todo"], String::new()));
}

#[test]
fn a_closed_tickets_task_is_archived_and_an_open_ones_stays() {
    let fixture = TicketFixture::new(&["First", "Second"]);
    fixture.configure("[queue]\nclean_after = '0s'");
    fixture.agw(&["poll"]).ok();
    fixture.linear.change(1, |issue| issue.statuses.push("Done"));
    fixture.agw(&["poll"]).ok().says(&format!("Removed {TASK}"));
    assert!(!fixture.task(TASK).exists() && fixture.task("wi-demo-ENG-2").exists());
}

#[test]
fn a_ticket_takes_the_eleven_calls_that_the_manual_says() {
    let fixture = TicketFixture::new(&["First"]);
    fixture.configure("approval = 'auto'\ninterval = '1h'");
    fixture.agw(&["poll"]).ok();
    let calls = fixture.linear.workspace().calls.clone();
    assert_eq!((&calls[..2], calls[2..].len()), (&["Project".into(), "Ready".into()][..], 11));
}

#[test]
fn a_status_is_found_in_any_letter_case_and_with_pasted_spaces_and_accents() {
    let fixture = TicketFixture::new(&["First"]);
    fixture.configure("statuses = { ready = 'TODO ', in_progress = 'in\u{a0}progress' }");
    fixture.agw(&["poll"]).ok();
    fixture.linear.change(1, |issue| issue.statuses.push("Todo"));
    fixture.configure("statuses.in_progress = 'PRU\u{308}FUNG'");
    fixture.agw(&["poll"]).ok();
    assert_eq!(fixture.statuses(), ["Todo", "In Progress", "Todo", "Pr\u{fc}fung"]);
}

#[test]
fn retries_end_with_the_daily_budget_and_the_ticket_is_ready_again() {
    let fixture = TicketFixture::new(&["First"]);
    fixture.configure("approval = 'auto'\nretries = 3\n[queue]\ndaily_budget_usd = 0.5");
    fixture.use_stand_in(r#"echo "$ARGS" | grep -o 'budget-usd=[0-9.]*' >>~/budgets; exit 1"#);
    fixture.agw(&["poll"]).ok().says("the daily budget ran out");
    fixture.agw(&["poll"]).ok().says("daily budget ($0.50) is spent");
    assert_eq!(read(fixture.home.join("budgets")), "budget-usd=0.5\nbudget-usd=0.25\n");
    assert_eq!(fixture.statuses(), ["Todo", "In Progress", "Todo"]);
    assert_eq!(fixture.linear.count("Comment"), 0);
}

#[test]
fn a_ticket_that_cannot_be_set_up_uses_no_cap() {
    let fixture = TicketFixture::new(&["First"]);
    let cap = "[queue]\nruns_per_day.ticket = 1";
    fixture.configure(&format!("target = 'nonesuch'\n{cap}"));
    fixture.agw(&["poll"]).exits(1).says("could not start");
    fixture.configure(cap);
    fixture.agw(&["resume"]).ok();
    fixture.agw(&["poll"]).ok();
    assert_eq!(fixture.stand_in_runs(), [TASK]);
}

#[test]
fn a_claimed_ticket_that_cannot_go_on_holds_up_no_other() {
    let fixture = TicketFixture::new(&["First", "Second"]);
    fixture.configure("");
    fixture.use_stand_in(super::fixture::LINGERS);
    let poll = fixture.start(&["poll"]);
    fixture.wait_for_agent(&poll);
    poll.signal(rustix::process::Signal::KILL);
    poll.wait();
    crate::support::wait_until("the agent is gone", || fixture.queue_row(TASK)["run"] != "running");
    fixture.agw(&["setup", TASK]).ok();
    fixture.git(fixture.task(TASK), &["switch", "-q", "--detach"]);
    fixture.use_stand_in(ADDS_A_FILE);
    fixture.agw(&["poll"]).says("is not on its branch");
    assert_eq!(fixture.stand_in_runs(), [TASK, "wi-demo-ENG-2"]);
}

#[test]
fn auto_leaves_it_all_to_an_owner_who_signs_commits() {
    let fixture = TicketFixture::new(&["First"]);
    fixture.configure("approval = 'auto'");
    fixture.git(&fixture.clone, &["config", "commit.gpgSign", "true"]);
    fixture.agw(&["poll"]).ok().says("not signed yet").says("3 drafts");
    assert_eq!(
        (fixture.statuses(), fixture.linear.count("Comment")),
        (vec!["Todo", "In Progress"], 0)
    );
    assert_eq!(fixture.pushed("refs/heads/agent"), "");
}

#[test]
fn a_ticket_that_the_owner_stops_is_theirs() {
    let fixture = TicketFixture::new(&["First"]);
    fixture.configure("approval = 'auto'");
    fixture.use_stand_in(super::fixture::LINGERS);
    let poll = fixture.start(&["poll"]);
    fixture.wait_for_agent(&poll);
    fixture.agw(&["stop", TASK]).ok();
    poll.wait().says("is yours");
    fixture.agw(&["poll"]).ok();
    assert_eq!(
        (fixture.statuses(), fixture.stand_in_runs().len()),
        (vec!["Todo", "In Progress"], 1)
    );
}

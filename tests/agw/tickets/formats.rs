//! What earlier releases stored about tickets still opens.

use agw::worker::drafts::{self, DeliveryCheck};
use agw::worker::git::CommitId;
use agw::worker::task::{Task, TicketLink};

use super::fixture::{TASK, TicketFixture, assert_holds};
use crate::support::write;

const REPORT: &str = "5b0e7c1e-6f0b-4c57-9d53-0c4f1f6f2a10";

fn claimed() -> TicketFixture {
    let fixture = TicketFixture::new(&["Add a login page"]);
    fixture.linear.change(1, |issue| issue.statuses.push("In Progress"));
    fixture
}

#[test]
fn a_stored_claim_is_reported_without_a_new_run() {
    let fixture = claimed();
    write(fixture.state.join("tickets/ENG-1.json"), include_str!("../../formats/claim-v1.json"));
    fixture.work_through("");
    let comment = (REPORT.into(), "## Agent Worker Completed\n\nFrom the sample.".into());
    assert_eq!((fixture.linear.issue(1).comments, fixture.statuses()[2]), (vec![comment], "Done"));
    assert!(fixture.stand_in_runs().is_empty());
}

#[test]
fn a_lease_whose_holder_died_after_its_comment_gets_no_second_one() {
    let fixture = claimed();
    fixture.linear.change(1, |issue| issue.comments.push((REPORT.into(), "The first".into())));
    let message = include_str!("../../formats/lease-v1.txt");
    let commit = fixture.git(&fixture.origin, &["commit-tree", "-m", message, "main^{tree}"]);
    fixture.git(&fixture.origin, &["update-ref", "refs/agw/claims/ENG-1", &commit]);
    fixture.work_through("  lease_seconds: 12");
    assert_eq!((&*fixture.comment(), fixture.statuses()[2]), ("The first", "Canceled"));
    assert_eq!((fixture.pushed("refs/agw"), fixture.stand_in_runs().len()), (String::new(), 0));
}

#[test]
fn a_stored_ticket_is_told_to_a_run_that_the_owner_starts() {
    let fixture = claimed();
    fixture.agw(&["setup", TASK]).ok();
    let path = fixture.state.join("tasks").join(TASK).join("ticket.json");
    write(path, include_str!("../../formats/ticket-v1.json"));
    fixture.agw(&[TASK]).ok();
    assert_holds(&fixture.stand_in_prompt(), &["Add a login page", "With a password field."]);
}

#[test]
fn a_stored_issue_and_the_sends_that_finish_its_request_open() {
    let fixture = claimed();
    fixture.agw(&["setup", TASK]).ok();
    let task = Task::open(&fixture.app().dirs, &TASK.parse().unwrap()).unwrap();
    write(task.state.join("ticket.json"), include_str!("../../formats/ticket-of-forge-v1.json"));
    write(
        task.state.join("journal.jsonl"),
        include_str!("../../formats/journal-with-merge-1.jsonl"),
    );
    assert_eq!(
        TicketLink::load(&task).unwrap().unwrap().key(),
        "forge/shop/agent/forge.example/acme/shop#12"
    );
    let drafts = drafts::pending(&task).unwrap();
    let found =
        Vec::from_iter(drafts.iter().map(|it| (it.summary(), it.attempts[0].delivery.clone())));
    let asked = (
        "ask alice and bob to review again".to_owned(),
        DeliveryCheck::Asked(vec!["alice".into(), "bob".into()]),
    );
    assert_eq!(
        found,
        [asked, ("merge the request".into(), DeliveryCheck::Merged(CommitId::new("a".repeat(40))))]
    );
}

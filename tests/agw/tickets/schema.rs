//! Every call to Linear, executed against its published schema.

use agw::worker::tracker::Tracker;
use std::process::Command;

use agw::worker::http::Token;
use agw::worker::tracker::linear::Linear;

use super::fixture::{ADDS_A_FILE, TicketFixture, assert_holds};
use super::linear::{KEY, PROJECT};
use crate::support::{Running, read, wait_until};

#[test]
#[ignore = "skipped without a server that has Linear's schema; .ci/checks/linear runs it"]
fn every_call_fits_linears_schema() {
    let mut fixture = TicketFixture::new(&[]);
    let log = fixture.root.join("linear.jsonl");
    let mut python = Command::new("python3");
    python.arg("-B").arg(std::env::var_os("AGW_LINEAR_MOCK").unwrap()).arg(&log);
    let server = Running::start(&fixture, python.args(["A ticket"; 101]));
    wait_until("the server names its port", || server.said().ends_with('\n'));
    let url = format!("http://127.0.0.1:{}/graphql", server.said().trim());
    let linear = Linear::at(&url, Token::new(KEY).unwrap());
    assert_eq!(linear.ready(PROJECT, "todo").unwrap().len(), 101);

    fixture.demo.set("AGW_LINEAR_URL", &url);
    fixture.use_stand_in(&format!("[ ! -e ~/once ]; touch ~/once; {ADDS_A_FILE}"));
    fixture
        .configure("approval = 'auto'\nstatuses.failed = 'Canceled'\n[queue]\nruns_per_poll = 2");
    fixture.agw(&["poll"]).exits(1);
    let calls = read(&log);
    assert_holds(&calls, &["Worker Completed", "\"Done\"", "Worker Failure", "\"Canceled\""]);
    assert!(linear.comment_url("issue-1", "no-such-comment").unwrap().is_none());
    assert_eq!(read(&log).lines().count(), 6, "{calls}");
}

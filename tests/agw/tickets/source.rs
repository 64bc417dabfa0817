//! Reading Linear.

use agw::worker::http::{ApiError, Token};
use agw::worker::tracker::Tracker;
use agw::worker::tracker::linear::Linear as Client;
use jiff::Timestamp;

use super::linear::{Fault, KEY, Linear, PROJECT};

pub fn client(linear: &Linear) -> Client {
    Client::at(&linear.url, Token::new(KEY).unwrap())
}

#[test]
fn tickets_come_by_priority_then_age_from_every_page() {
    let linear = Linear::start();
    for priority in [0, 4, 2, 0, 1, 2, 3] {
        let number = linear.add("A ticket");
        linear.change(number, |issue| issue.priority = priority);
    }
    linear.change(7, |issue| issue.statuses.push("Backlog"));
    linear.workspace().page_size = 2;
    let ready = client(&linear).ready(PROJECT, "todo").unwrap();
    let order: Vec<&str> = ready.iter().map(|ticket| &*ticket.identifier).collect();
    assert_eq!(order, ["ENG-5", "ENG-3", "ENG-6", "ENG-2", "ENG-1", "ENG-4"]);
    assert_eq!(linear.count("Ready"), 3);
}

#[test]
fn only_an_open_blocker_blocks_even_on_a_later_page_of_relations() {
    let linear = Linear::start();
    for status in ["Todo", "Done", "Canceled", "In Review"] {
        let number = linear.add("A ticket");
        linear.change(number, |issue| issue.statuses.push(status));
    }
    linear.change(1, |issue| (issue.related_to, issue.blocked_by) = (vec![4; 9], vec![2, 3, 4]));
    assert_eq!(client(&linear).ready(PROJECT, "Todo").unwrap()[0].blockers, ["ENG-4"]);
}

#[test]
fn a_short_rate_limit_is_waited_out_and_a_long_one_names_its_end() {
    let linear = Linear::start();
    linear.add("A ticket");
    linear.workspace().faults = vec![("Ready", Fault::RateLimited(1))];
    assert_eq!(client(&linear).ready(PROJECT, "Todo").unwrap().len(), 1);

    linear.workspace().faults = vec![("Ready", Fault::RateLimited(1800))];
    let Err(ApiError::RateLimited { until }) = client(&linear).ready(PROJECT, "Todo") else {
        panic!("the limit was not understood");
    };
    assert!((1700..=1800).contains(&Timestamp::now().duration_until(until).as_secs()));
    assert_eq!(linear.count("Ready"), 3);
}

#[test]
fn a_deleted_ticket_and_a_wrong_key_are_told_apart() {
    let linear = Linear::start();
    assert!(client(&linear).ticket("issue-9").unwrap().is_none());
    let stranger = Client::at(&linear.url, Token::new("another-key").unwrap());
    assert_eq!(stranger.ticket("issue-9").unwrap_err(), ApiError::Unauthorized);
}

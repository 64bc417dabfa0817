//! The HTTP client, against a stand-in that misbehaves.

use agw::worker::http::{Call, write};
use std::net::TcpStream;
use std::time::Duration;

use agw::worker::forge::{ForgeApi, ForgeKind};
use agw::worker::http::graphql::Operation;
use agw::worker::http::{ApiError, Client, WriteError};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{connect, forge_config};
use crate::forges::{Reply, StandIn, TOKEN};

fn gitlab() -> (StandIn, Client) {
    let forge = StandIn::start(ForgeKind::Gitlab);
    let client = connect(&forge).client;
    forge.route(|_, call| (call.path == "/api/v4/ok").then(|| Reply::json(200, json!("fine"))));
    forge.take_calls();
    (forge, client)
}

#[test]
fn a_read_is_tried_three_times() {
    let (forge, client) = gitlab();
    forge.fail(1, |_| true, Reply::text(502, "Bad Gateway"));
    forge.fail(1, |_| true, Reply::Lost);
    assert_eq!(client.get::<String>("/ok").unwrap(), "fine");
    forge.fail(9, |_| true, Reply::text(503, "down"));
    assert_eq!(client.get::<String>("/ok").unwrap_err().to_string(), "HTTP 503: down");
    assert_eq!(forge.take_calls().len(), 6);
}

#[test]
fn a_write_is_sent_once_and_says_whether_it_may_have_happened() {
    let (forge, client) = gitlab();
    for (reply, is_unsure) in [
        (Reply::Lost, true),
        (Reply::text(502, ""), true),
        (Reply::text(422, ""), false),
        (forge.rate_limit(0), false),
    ] {
        forge.fail(1, |_| true, reply);
        let error = write::send(&client, &Call::post("/ok".into(), json!({}))).unwrap_err();
        assert_eq!(matches!(error, WriteError::Unsure(_)), is_unsure, "{error}");
        assert_eq!(forge.take_calls().len(), 1);
    }
    let (_held, url) = closed_port(&forge);
    let unreachable = forge_config(ForgeKind::Gitlab, &url, TOKEN);
    let client = Client::new(unreachable.endpoint(), unreachable.token().unwrap());
    let error = write::send(&client, &Call::post("/ok".into(), json!({}))).unwrap_err();
    assert!(matches!(error, WriteError::NotDone(ApiError::Offline(_))), "{error}");
}

/// An address that refuses connections: our own end of one, where nothing else can listen.
pub fn closed_port(forge: &StandIn) -> (TcpStream, String) {
    let held = TcpStream::connect(forge.url.trim_start_matches("http://")).unwrap();
    let url = format!("http://{}", held.local_addr().unwrap());
    (held, url)
}

#[test]
fn a_short_rate_limit_is_waited_out_and_a_long_one_reported() {
    for forge in StandIn::both() {
        let config = forge_config(forge.kind, &forge.url, TOKEN);
        forge.fail(1, |_| true, forge.rate_limit(1));
        assert_eq!(ForgeApi::connect(&config).unwrap().me, "owner");
        forge.fail(1, |_| true, forge.rate_limit(900));
        let Err(ApiError::RateLimited { until }) = ForgeApi::connect(&config) else { panic!() };
        assert!((700..=902).contains(&Timestamp::now().duration_until(until).as_secs()));
        assert_eq!(forge.take_calls().len(), 3);
    }
}

#[test]
fn other_forms_of_a_rate_limit_are_known() {
    let (forge, client) = gitlab();
    let in_ten_minutes = Timestamp::now().as_millisecond() + 600_000;
    let linear =
        json!({"errors": [{"message": "Slow down", "extensions": {"code": "RATELIMITED"}}]});
    let secondary = json!({"message": "You have exceeded a secondary rate limit"});
    for (reply, seconds) in [
        (Reply::json(400, linear).header("x-ratelimit-requests-reset", in_ten_minutes), 400..=600),
        (Reply::json(403, secondary).header("x-ratelimit-remaining", 4000), 10..=60),
        (Reply::text(429, "").header("retry-after", i64::MAX), 3400..=3600),
    ] {
        forge.fail(1, |_| true, reply);
        let error = client.query::<Value>(&Operation::new("query Q { a }", "Q"), json!({}));
        let Err(ApiError::RateLimited { until }) = error else { panic!("{error:?}") };
        assert!(seconds.contains(&Timestamp::now().duration_until(until).as_secs()));
    }
}

#[test]
fn a_forge_that_hangs_is_given_up_on_once() {
    let forge = StandIn::start(ForgeKind::Github);
    forge.fail(9, |_| true, Reply::Hang);
    let mut config = forge_config(forge.kind, &forge.url, TOKEN);
    config.timeout = Duration::from_secs(2);
    assert!(matches!(ForgeApi::connect(&config), Err(ApiError::NoAnswer { timed_out: true, .. })));
    assert!(forge.take_calls().len() <= 1);
}

#[test]
fn the_token_crosses_no_redirect_and_enters_no_message() {
    let (forge, client) = gitlab();
    let elsewhere = StandIn::start(ForgeKind::Gitlab);
    elsewhere.route(|_, _| Some(Reply::text(200, &format!("{}the end", "x".repeat(5000)))));
    forge.fail(
        2,
        |_| true,
        Reply::text(302, "").header("location", format!("{}/log", elsewhere.url)),
    );
    assert!(matches!(client.get::<Value>("/ok"), Err(ApiError::Moved { .. })));
    assert_eq!(client.get_tail("/ok", 9).unwrap(), "xxthe end");
    let seen: Vec<_> = elsewhere.take_calls().into_iter().map(|call| call.authorization).collect();
    assert_eq!(seen, [None]);

    forge.fail(1, |_| true, Reply::text(400, &format!("bad \x1b[2J{TOKEN}")));
    let error = client.get::<Value>("/ok").unwrap_err().to_string();
    assert_eq!(error, "HTTP 400: bad \\u{1b}[2J[masked]");
}

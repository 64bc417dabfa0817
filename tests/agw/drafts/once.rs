//! Exactly once, with the sender killed at each step and a network that loses things.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use agw::worker::forge::ForgeKind;
use rustix::process::Signal;

use super::fixture::{Owner, PROJECT, RequestFixture, inline, push_feature, unmarked};
use super::kills::is_killed_at;
use crate::forges::{Gitea, OWNER, TOKEN};
use crate::support::wait_until;

const SENDS: u32 = 70;

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    LoseRequest,
    LoseAnswer,
    /// The forge does it, and a gateway says that it did not.
    BadGateway,
    /// The request arrives a second after its sender has died.
    Late,
}

type Armed = Arc<Mutex<Option<Fault>>>;

/// Relays to a forge. The armed fault strikes the next request that carries a note.
fn relay(forge: &str, armed: &Armed) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let (forge, armed) = (forge.trim_start_matches("http://").to_owned(), armed.clone());
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let (server, armed) = (TcpStream::connect(&forge).unwrap(), armed.clone());
            thread::spawn(move || pass(&client, &server, &armed));
        }
    });
    url
}

fn pump(mut from: &TcpStream, mut take: impl FnMut(&[u8]) -> bool) {
    let mut buffer = [0; 1 << 16];
    from.set_nodelay(true).unwrap();
    while from.read(&mut buffer).is_ok_and(|count| count > 0 && take(&buffer[..count])) {}
}

fn pass(mut client: &TcpStream, mut server: &TcpStream, armed: &Armed) {
    let injected = &Mutex::new(None);
    thread::scope(|scope| {
        scope.spawn(move || {
            pump(server, |answer| match *injected.lock().unwrap() {
                None => client.write_all(answer).is_ok(),
                Some(Fault::BadGateway) => {
                    drop(
                        client.write_all(b"HTTP/1.1 502 Bad Gateway\r\ncontent-length: 0\r\n\r\n"),
                    );
                    false
                }
                Some(_) => false,
            });
            drop(client.shutdown(Shutdown::Both));
        });
        pump(client, |request| {
            let is_note = String::from_utf8_lossy(request).contains("<!-- agw:");
            let fault = armed.lock().unwrap().take_if(|_| is_note);
            *injected.lock().unwrap() = fault;
            match fault {
                Some(Fault::LoseRequest) => return false,
                Some(Fault::Late) => thread::sleep(Duration::from_secs(1)),
                _ => {}
            }
            server.write_all(request).is_ok()
        });
        if *injected.lock().unwrap() != Some(Fault::Late) {
            drop(server.shutdown(Shutdown::Both));
        }
    });
}

/// An owner who reaches the forge through a relay, and has a draft that is never confirmed.
fn behind_a_relay(kind: ForgeKind, forge: &str, token: &str, timeout: &str) -> (Owner, Armed) {
    let armed = Armed::default();
    let url = relay(forge, &armed);
    let table = format!(
        "[[forge]]\nkind = '{kind}'\nurl = '{url}'\ntoken_env = 'FORGE_TOKEN'\ntimeout = '{timeout}'"
    );
    let owner = Owner::new(&table, token, &format!("{url}/{PROJECT}.git"));
    owner.set_up();
    owner.draft(999, "kind: note", "Not confirmed");
    (owner, armed)
}

/// Disturbs the first send of each review, of two inline notes, a general one and a verdict. Then
/// it confirms each again. `texts` gives all that the owner has published.
fn send_reviews(kind: ForgeKind, forge: &str, token: &str, texts: impl Fn() -> Vec<String>) {
    let (owner, armed) = behind_a_relay(kind, forge, token, "8s");
    let mut reviews = 0;
    let mut next_review = || {
        let first = reviews * 4 + 1;
        let verdict = "kind: verdict\nverdict: approve".to_owned();
        let fronts = [inline(11), inline(12), "kind: note".into(), verdict];
        let mut post = vec!["post".to_owned(), owner.task.into(), "--yes".into()];
        for (number, front) in (first..).zip(fronts) {
            owner.draft(number, &front, &format!("Text {number}"));
            post.push(number.to_string());
        }
        // So that the kills fall in the send, and not in recording the new files.
        owner.agw(&["reject", owner.task, "999", "--undo"]).ok();
        reviews += 1;
        post
    };
    fn words(post: &[String]) -> Vec<&str> {
        post.iter().map(String::as_str).collect()
    }

    // Each write has a connection of its own, and each entry in the journal is flushed.
    for (call, step) in [("fdatasync", 2), ("connect", 1)] {
        let kills = (1..).step_by(step).take_while(|nth| {
            let post = next_review();
            let post = words(&post);
            let is_killed = is_killed_at(&owner, (call, *nth), &post);
            owner.agw(&post).ok();
            is_killed
        });
        assert!(kills.count() > 1, "{call}");
    }
    for fault in [Fault::Late, Fault::LoseAnswer, Fault::BadGateway, Fault::LoseRequest] {
        let post = next_review();
        let post = words(&post);
        *armed.lock().unwrap() = Some(fault);
        let sender = owner.start(&post);
        wait_until("a note is on its way", || armed.lock().unwrap().is_none());
        if fault == Fault::Late {
            sender.signal(Signal::KILL);
        }
        sender.wait();
        owner.agw(&post).ok();
    }

    let texts = texts();
    let lines = texts.iter().flat_map(|text| text.lines());
    let mut posted = Vec::from_iter(lines.filter(|it| !it.is_empty() && !it.starts_with("<!--")));
    let mut expected = Vec::from_iter((1..=reviews * 4).map(|n| format!("Text {n}")));
    posted.sort();
    expected.sort();
    assert_eq!(posted, expected);
    assert_eq!(owner.listing()["drafts"].as_array().unwrap().len(), 1);
}

fn reviews_on_stand_in(kind: ForgeKind) {
    let fixture = RequestFixture::bare(kind, "alice");
    send_reviews(kind, &fixture.forge.url, TOKEN, || {
        let request = fixture.request();
        assert!(request.draft_notes.is_empty());
        let summaries = request.reviews.iter().map(|review| &review.note);
        request.notes().chain(summaries).map(|note| note.body.clone()).collect()
    });
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it needs strace")]
fn reviews_on_gitlab() {
    reviews_on_stand_in(ForgeKind::Gitlab);
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it needs strace")]
fn reviews_on_github() {
    reviews_on_stand_in(ForgeKind::Github);
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it needs strace")]
fn reviews_on_a_real_gitea() {
    let gitea = Gitea::start();
    push_feature(&gitea.create_repo("shop"));
    gitea.open_request(PROJECT, "alice", "feature");
    send_reviews(ForgeKind::Gitea, &gitea.url, gitea.token(OWNER), || {
        let reviews = gitea.get(&format!("/repos/{PROJECT}/pulls/1/reviews?limit=50"));
        let notes =
            reviews.as_array().unwrap().iter().cloned().chain(super::gitea::on_lines(&gitea, 1));
        notes.map(|note| note["body"].as_str().unwrap().to_owned()).collect()
    });
}

/// Disturbs the first send of each draft, confirms it again, and reads the forge.
fn send_all(kind: ForgeKind, forge: &str, token: &str, posted: impl Fn() -> Vec<String>) {
    let (owner, armed) = behind_a_relay(kind, forge, token, "15s");
    let mut calls =
        vec!["clone", "/^rename", "fsync", "fdatasync", "connect", "sendto", "unlinkat"];
    let mut nth = 1;
    let faults = [Fault::LoseAnswer, Fault::BadGateway, Fault::LoseRequest];
    let mut faults = [Fault::Late; 3].into_iter().chain(faults.into_iter().cycle());
    for number in 1..=SENDS {
        // On Gitea, each inline note adds a call to every later look at the request.
        let front = if number % 8 == 0 { inline(11) } else { "kind: note".into() };
        owner.draft(number, &front, &format!("Text {number}"));
        let post = ["post", owner.task, &number.to_string(), "--yes"];
        if let Some(call) = calls.last() {
            if is_killed_at(&owner, (call, nth), &post) {
                nth += 1;
            } else {
                (nth, _) = (1, calls.pop());
            }
            continue;
        }
        let fault = faults.next();
        *armed.lock().unwrap() = fault;
        let sender = owner.start(&post);
        wait_until("the note is on its way", || armed.lock().unwrap().is_none());
        if fault == Some(Fault::Late) {
            sender.signal(Signal::KILL);
            owner.post(number).ok().says("Already posted");
        } else {
            sender.wait().exits((fault == Some(Fault::LoseRequest)).into());
        }
    }
    assert!(calls.is_empty(), "the sends ran out before the steps did: {calls:?}");

    assert!(faults.next() != Some(Fault::Late));
    let waiting = owner.listing()["drafts"].as_array().unwrap().clone();
    let numbers = waiting.iter().map(|draft| draft["number"].as_u64().unwrap() as u32);
    numbers.filter(|number| *number != 999).for_each(|number| drop(owner.post(number).ok()));
    let mut expected: Vec<String> = (1..=SENDS).map(|number| format!("Text {number}")).collect();
    let mut posted = posted();
    expected.sort();
    posted.sort();
    assert_eq!(posted, expected);
    let listing = owner.listing();
    let closed = listing["closed"].as_array().unwrap();
    assert_eq!(closed.iter().filter(|draft| draft["end"]["as"] == "sent").count(), expected.len());
    assert_eq!(listing["drafts"].as_array().unwrap().len(), 1);
}

fn on_stand_in(kind: ForgeKind) {
    let fixture = RequestFixture::bare(kind, "alice");
    send_all(kind, &fixture.forge.url, TOKEN, || fixture.posted());
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it needs strace")]
fn on_gitlab() {
    on_stand_in(ForgeKind::Gitlab);
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it needs strace")]
fn on_github() {
    on_stand_in(ForgeKind::Github);
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it needs strace")]
fn a_push_that_is_killed_around_its_journal_entries_is_finished_by_the_next_confirmation() {
    let fixture = RequestFixture::own();
    for nth in 1.. {
        let commit = fixture.commit(&fixture.folder(), "Fix", &[("fix.txt", &nth.to_string())]);
        fixture.draft(nth, "kind: push", "");
        let post = ["post", fixture.task, &nth.to_string(), "--yes"];
        let is_killed = is_killed_at(&fixture, ("fdatasync", nth as usize), &post);
        fixture.post(nth).ok();
        assert_eq!(fixture.remote(&["rev-parse", "feature"]), commit);
        if !is_killed {
            assert!(nth > 3);
            break;
        }
    }
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it needs strace")]
fn on_a_real_gitea() {
    let gitea = Gitea::start();
    push_feature(&gitea.create_repo("shop"));
    gitea.open_request(PROJECT, "alice", "feature");
    send_all(ForgeKind::Gitea, &gitea.url, gitea.token(OWNER), || {
        let general = gitea.get(&format!("/repos/{PROJECT}/issues/1/comments"));
        let notes =
            general.as_array().unwrap().iter().cloned().chain(super::gitea::on_lines(&gitea, 1));
        notes.map(|note| unmarked(note["body"].as_str().unwrap())).collect()
    });
}

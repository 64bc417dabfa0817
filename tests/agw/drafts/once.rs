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
    let struck = &Mutex::new(None);
    thread::scope(|scope| {
        scope.spawn(move || {
            pump(server, |answer| match *struck.lock().unwrap() {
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
            *struck.lock().unwrap() = fault;
            match fault {
                Some(Fault::LoseRequest) => return false,
                Some(Fault::Late) => thread::sleep(Duration::from_secs(1)),
                _ => {}
            }
            server.write_all(request).is_ok()
        });
        if *struck.lock().unwrap() != Some(Fault::Late) {
            drop(server.shutdown(Shutdown::Both));
        }
    });
}

/// Disturbs the first send of each draft, says yes to it again, and reads the forge.
fn send_all(kind: ForgeKind, forge: &str, token: &str, posted: impl Fn() -> Vec<String>) {
    let armed = Armed::default();
    let url = relay(forge, &armed);
    let table = format!(
        "[[forge]]\nkind = '{kind}'\nurl = '{url}'\ntoken_env = 'FORGE_TOKEN'\ntimeout = '15s'"
    );
    let owner = Owner::new(&table, token, &format!("{url}/{PROJECT}.git"));
    owner.set_up();
    owner.draft(999, "kind: note", "No yes");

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
fn a_push_that_is_killed_around_its_journal_entries_is_finished_by_the_next_yes() {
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

//! How long the owner waits, with 150 ms added to each request: `cargo bench --bench inbox`.
//! It needs Linux, and the Gitea that `scripts/test.sh` installs.

#![allow(dead_code, unused_imports, reason = "it needs only a part of the tests' fixtures")]

#[path = "../tests/agw/forges/mod.rs"]
mod forges;
#[path = "../tests/agw/drafts/hosted.rs"]
mod hosted;
#[path = "../tests/agw/support/mod.rs"]
mod support;

use std::fs::File;
use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::Child;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use agw::worker::forge::ForgeKind;
use forges::{Gitea, OWNER, StandIn, TOKEN, WorkCopy};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::pty::{OpenptFlags, openpt, ptsname, unlockpt};
use serde_json::json;
use support::{Ran, Sandbox, write};

const LATENCY: Duration = Duration::from_millis(150);
/// A key that takes longer is named.
const KEY_TARGET: Duration = Duration::from_millis(30);
const PROJECT: &str = "alice/shop";
const ROUNDS: usize = 5;
const ITEMS: usize = 18;
const TASKS: usize = 300;
const FILES: usize = 5000;

fn main() {
    println!("| What | Median | Longest | Requests |\n|---|---|---|---|");
    on_gitea();
    on_github();
    keys();
}

/// An owner whose every request, git's too, is counted and held up on its way to the forge.
struct Distant {
    sandbox: Sandbox,
    requests: Arc<AtomicUsize>,
}

impl Distant {
    fn new(kind: ForgeKind, forge: &str, token: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let requests = Arc::<AtomicUsize>::default();
        let (forge, count) = (forge.trim_start_matches("http://").to_owned(), requests.clone());
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let server = TcpStream::connect(&forge).unwrap();
                let back = (server.try_clone().unwrap(), client.try_clone().unwrap());
                let count = count.clone();
                thread::spawn(move || pump(back.0, back.1, None));
                thread::spawn(move || pump(client, server, Some(&count)));
            }
        });
        let mut sandbox = Sandbox::new();
        sandbox.config(&format!(
            "notify = false\n[[forge]]\nkind = '{kind}'\nurl = '{url}'\ntoken_env = 'FORGE_TOKEN'"
        ));
        sandbox.set("FORGE_TOKEN", token);
        let clone = ["clone", "-q", &format!("{url}/{PROJECT}.git"), "workspace/shop"];
        sandbox.git(&sandbox.home, &clone);
        sandbox.agw(&["pause"]).ok();
        Self { sandbox, requests }
    }

    /// `prepare` is given the round, and returns the command to time.
    fn measure(&self, what: &str, says: &str, prepare: impl Fn(usize) -> String) {
        let (mut times, mut most) = (Vec::new(), 0);
        for round in 1..=ROUNDS {
            let command = prepare(round);
            let (before, began) = (self.requests.load(Ordering::Relaxed), Instant::now());
            self.sandbox.agw(&Vec::from_iter(command.split(' '))).ok().says(says);
            times.push(began.elapsed());
            most = most.max(self.requests.load(Ordering::Relaxed) - before);
        }
        report(what, times, &most.to_string());
    }

    fn draft_a_review(&self, task: &str) {
        self.sandbox.agw(&["setup", task]).ok();
        let file = |n: usize| self.sandbox.task(task).join(format!("_scratch/drafts/0{n}-x.md"));
        for n in 1..=6 {
            let front = format!("kind: inline\npath: cart.py\nline: {n}\nseverity: minor");
            write(file(n), &format!("---\n{front}\n---\nNote {n}.\n"));
        }
        write(file(7), "---\nkind: verdict\nverdict: approve\n---\nFine.\n");
        self.sandbox.agw(&["drafts", task]).ok();
    }

    fn measure_reviews(&self, forge: &str) {
        self.measure(&format!("Six notes and a verdict, {forge}"), "Sent: ", |round| {
            self.draft_a_review(&format!("mr-shop-{round}"));
            format!("post mr-shop-{round} 1 2 3 4 5 6 7 --yes")
        });
    }
}

fn pump(mut from: TcpStream, mut to: TcpStream, requests: Option<&AtomicUsize>) {
    let mut buffer = vec![0; 1 << 16];
    to.set_nodelay(true).unwrap();
    while let Ok(count @ 1..) = from.read(&mut buffer) {
        let is_request =
            [&b"GET /"[..], b"POST /"].iter().any(|it| buffer[..count].starts_with(it));
        if let Some(requests) = requests.filter(|_| is_request) {
            requests.fetch_add(1, Ordering::Relaxed);
            thread::sleep(LATENCY);
        }
        if to.write_all(&buffer[..count]).is_err() {
            break;
        }
    }
    drop(to.shutdown(Shutdown::Both));
}

fn report(what: &str, mut times: Vec<Duration>, requests: &str) {
    times.sort();
    let [median, longest] =
        [times.len() / 2, times.len() - 1].map(|at| times[at].as_secs_f64() * 1e3);
    println!("| {what} | {median:.1} ms | {longest:.1} ms | {requests} |");
}

fn code(factor: usize) -> String {
    (1..=8).map(|n| format!("total_{n} = price(\"item\", {n}) * {factor}\n")).collect()
}

fn push_change(copy: &WorkCopy, number: usize) -> (String, String) {
    let branch = format!("change-{number}");
    let head = copy.push_files(&branch, &[("cart.py", &code(number))]);
    (branch, head)
}

/// Each request has a check, a comment and a thread. The last three are the owner's.
fn on_gitea() {
    let gitea = Gitea::start();
    let copy = gitea.create_repo("shop");
    for number in 1..=ITEMS {
        let (branch, head) = push_change(&copy, number);
        let number =
            gitea.open_request(PROJECT, if number > ITEMS - 3 { OWNER } else { "alice" }, &branch);
        let post =
            |path: String, body| gitea.post("alice", &format!("/repos/{PROJECT}/{path}"), body);
        post(format!("statuses/{head}"), json!({"state": "success", "context": "test"}));
        post(format!("issues/{number}/comments"), json!({"body": "Ready."}));
        gitea.comment_on(PROJECT, number, "alice", ("cart.py", 8), "Is this right?");
    }
    // Until an item has been still for a minute, each poll fetches it.
    thread::sleep(Duration::from_secs(65));
    let owner = Distant::new(ForgeKind::Gitea, &gitea.url, gitea.token(OWNER));
    let all = format!("{ITEMS} items");
    owner.measure(&format!("First read of {all}, Gitea"), &all, |_| {
        drop(std::fs::remove_file(owner.sandbox.state.join("state.json")));
        "init".into()
    });
    owner.measure("A quiet poll of them", &all, |_| "poll".into());
    owner.measure_reviews("Gitea");
}

fn github() -> (StandIn, WorkCopy) {
    let forge = StandIn::start(ForgeKind::Github);
    forge.route(hosted::answer);
    let copy = forge.create_repo(PROJECT);
    (forge, copy)
}

fn on_github() {
    let (forge, copy) = github();
    for number in 1..=ROUNDS {
        let (branch, _) = push_change(&copy, number);
        forge.data().open_request(PROJECT, "alice", &branch);
    }
    Distant::new(ForgeKind::Github, &forge.url, TOKEN).measure_reviews("GitHub");
}

/// The inbox on a pseudo-terminal of 200x50.
struct Inbox {
    terminal: File,
    child: Child,
}

impl Inbox {
    fn start(sandbox: &Sandbox) -> Self {
        let master = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
        rustix::io::fcntl_setfd(&master, rustix::io::FdFlags::CLOEXEC).unwrap();
        unlockpt(&master).unwrap();
        let size = rustix::termios::Winsize { ws_row: 50, ws_col: 200, ws_xpixel: 0, ws_ypixel: 0 };
        rustix::termios::tcsetwinsize(&master, size).unwrap();
        let name = ptsname(&master, Vec::new()).unwrap().into_string().unwrap();
        let slave = || File::options().read(true).write(true).open(&name).unwrap();
        let mut command = sandbox.command("setsid");
        command.args(["--ctty", env!("CARGO_BIN_EXE_agw-run"), "inbox", "mr-shop-1"]);
        let child = command.stdin(slave()).stdout(slave()).spawn().unwrap();
        Self { terminal: master.into(), child }
    }

    /// What it has printed, or None if that is nothing within `time`.
    fn read(&mut self, time: Duration) -> Option<String> {
        let mut waited = [PollFd::new(&self.terminal, PollFlags::IN)];
        (poll(&mut waited, Some(&time.try_into().unwrap())).unwrap() > 0).then(|| {
            let mut buffer = vec![0; 1 << 16];
            let count = self.terminal.read(&mut buffer).unwrap();
            String::from_utf8_lossy(&buffer[..count]).into_owned()
        })
    }

    /// Reads until the frame in which `text` is printed has ended, by hiding or showing the cursor.
    fn wait_for(&mut self, text: &str) {
        let mut printed = String::new();
        while !printed.split_once(text).is_some_and(|(_, rest)| rest.contains("\x1b[?25")) {
            let more = self.read(Duration::from_secs(60));
            printed += &more.unwrap_or_else(|| panic!("no {text:?} in {printed:?}"));
        }
    }

    /// Each key follows a tenth of a second of stillness, so that the next frame is its own.
    fn press(&mut self, keys: &str) -> Vec<Duration> {
        let press = |key: char| {
            while self.read(Duration::from_millis(100)).is_some() {}
            let began = Instant::now();
            self.terminal.write_all(key.to_string().as_bytes()).unwrap();
            self.wait_for("");
            let took = began.elapsed();
            if took > KEY_TARGET {
                eprintln!("{key:?} took {took:.0?}");
            }
            took
        };
        keys.chars().map(press).collect()
    }
}

impl Drop for Inbox {
    fn drop(&mut self) {
        drop(self.child.kill());
        drop(self.child.wait());
    }
}

/// Request 1 changes all the files. Each of the other tasks is a copy of that of request 2.
fn keys() {
    let (forge, copy) = github();
    let names = Vec::from_iter((0..FILES).map(|n| format!("src/part{}/file{n}.py", n % 50)));
    for (branch, text) in [("main", code(1)), ("large", code(2))] {
        let files =
            names.iter().map(String::as_str).chain((branch == "large").then_some("cart.py"));
        copy.push_files(branch, &Vec::from_iter(files.map(|name| (name, &*text))));
    }
    for branch in ["large".to_owned(), push_change(&copy, 2).0] {
        forge.data().open_request(PROJECT, "alice", &branch);
    }
    for number in 3..=TASKS as u64 {
        let mut data = forge.data();
        let copied = forges::data::FakeTopic { number, ..data.topics[1].clone() };
        data.topics.push(copied);
    }
    let owner = Distant::new(ForgeKind::Github, &forge.url, TOKEN);
    owner.sandbox.agw(&["poll"]).ok();
    ["mr-shop-1", "mr-shop-2"].iter().for_each(|task| owner.draft_a_review(task));
    let copies = format!(
        r#"git -C "$0" config gc.auto 0
        for n in $(seq 3 {TASKS}); do cp -r mr-shop-2 mr-shop-$n
        sed -i "s/mr-shop-2/mr-shop-$n/g; s/\"number\":2/\"number\":$n/" mr-shop-$n/task.json
        git -C "$0" update-ref refs/pull/$n/head refs/pull/2/head
        mkdir ~/workspace/_worktrees/mr-shop-$n; cp -r ~/workspace/_worktrees/mr-shop-2/_scratch $_; done"#
    );
    let (mut bash, bare) = (owner.sandbox.command("bash"), forge.data().bare(PROJECT));
    Ran::of(bash.current_dir(owner.sandbox.state.join("tasks")).args(["-ec", &copies]).arg(bare))
        .ok();

    let mut inbox = Inbox::start(&owner.sandbox);
    inbox.wait_for(&format!("{}", FILES + 1));
    let in_diff =
        "djjjjk   ]]]][}}}{+-..,Gg/total_7\rnnN\x1b/nowhere\r\x1bffile49\r]jjwMine\rb".repeat(3);
    let times = inbox.press(&in_diff);
    report(&format!("A key in a diff of {FILES} files, {} presses", times.len()), times, "");
    let in_queue = "JJJJJKK\rllhyn\ruSdb?xzJ/shop-2\r\x1bJ".repeat(5);
    let times = inbox.press(&in_queue);
    report(&format!("A key among {TASKS} tasks, {} presses", times.len()), times, "");
}

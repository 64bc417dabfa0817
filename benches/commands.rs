//! Every command, on a small and on a large input: `cargo bench --bench commands`. It needs Linux,
//! and what scripts/test.sh installs.
//!
//! The forge is the GitHub stand-in on loopback. The agent is a script that ends at once, so a run's
//! time is agw's own. With `AGW_REPOSITORY` naming a real git repository, the large input is that
//! repository and its last 300 commits.

#![allow(dead_code, unused_imports, reason = "it needs only a part of the tests' fixtures")]

#[path = "../tests/agw/queue/fixture.rs"]
mod fixture;
#[path = "../tests/agw/forges/mod.rs"]
mod forges;
#[path = "../tests/agw/drafts/hosted.rs"]
mod hosted;
#[path = "../tests/agw/support/mod.rs"]
mod support;
#[path = "../tests/agw/drafts/terminal.rs"]
mod terminal;

use std::time::Instant;

use agw::worker::forge::ForgeKind;
use fixture::{PROJECT, QueueFixture};
use serde_json::json;
use support::{Ran, write};
use terminal::Terminal;

const ROUNDS: usize = 5;
const TASK: &str = "mr-demo-1";

struct Size {
    files: usize,
    changed: usize,
    threads: usize,
    drafts: usize,
    items: usize,
    tool_calls: usize,
}

const SMALL: Size =
    Size { files: 20, changed: 2, threads: 1, drafts: 2, items: 5, tool_calls: 100 };
const LARGE: Size =
    Size { files: 20_000, changed: 500, threads: 200, drafts: 50, items: 500, tool_calls: 20_000 };

fn main() {
    let small = Bench::run(&SMALL, None);
    let large = Bench::run(&LARGE, std::env::var("AGW_REPOSITORY").ok());
    println!("| Command | Small | Large |\n|---|---|---|");
    for ((name, small), (_, large)) in small.into_iter().zip(large) {
        println!("| {name} | {small:.0} ms | {large:.0} ms |");
    }
}

struct Bench {
    fixture: QueueFixture,
    medians: Vec<(String, f64)>,
}

impl Bench {
    fn run(size: &Size, repository: Option<String>) -> Vec<(String, f64)> {
        let mut bench = Self { fixture: QueueFixture::new(ForgeKind::Github), medians: Vec::new() };
        let changed = bench.fill(size, repository);
        bench.queue();
        bench.tasks(size, &changed);
        bench.drafts(size);
        bench.guard(size);
        bench.medians
    }

    /// Returns the files that the requests change.
    fn fill(&self, size: &Size, repository: Option<String>) -> Vec<String> {
        let QueueFixture { sandbox, forge, repo } = &self.fixture;
        forge.route(hosted::answer);
        if let Some(path) = repository {
            repo.git(&["fetch", "-q", &path, "HEAD:refs/heads/change"]);
            repo.git(&["reset", "-q", "--hard", "change~300"]);
            ["main", "change"].iter().for_each(|branch| _ = repo.push(branch));
        } else {
            let names =
                Vec::from_iter((0..size.files).map(|n| format!("src/m{}/f{n}.py", n % 200)));
            for (branch, count, factor) in [("main", size.files, 1), ("change", size.changed, 2)] {
                let code =
                    |n| String::from_iter((0..40).map(|at| format!("x{at} = {n} * {factor}\n")));
                let texts = Vec::from_iter((0..count).map(code));
                let files = names.iter().zip(&texts).map(|(name, text)| (&**name, &**text));
                repo.push_files(branch, &Vec::from_iter(files));
            }
        }
        sandbox.sh(sandbox.workspace.join("demo"), "git fetch -q; git reset -q --hard origin/main");
        let changed = repo.git(&["diff", "--name-only", "--diff-filter=M", "main", "change"]);
        let changed = Vec::from_iter(changed.lines().map(str::to_owned));
        let mut data = forge.data();
        for _ in 0..ROUNDS {
            let at = data.open_request(PROJECT, "alice", "change");
            for path in changed.iter().cycle().take(size.threads) {
                data.comment_on(at, "bob", path, 1, "Why is this so?");
            }
        }
        for number in ROUNDS..size.items {
            data.open_request(&format!("acme/project-{}", number % 23), "alice", "change");
        }
        changed
    }

    /// `job` is given the round, from 1.
    fn time<T>(&mut self, name: &str, job: impl Fn(&QueueFixture, usize) -> T) {
        let once = |round| {
            let began = Instant::now();
            let _result = job(&self.fixture, round);
            began.elapsed().as_secs_f64() * 1e3
        };
        let mut times = Vec::from_iter((1..=ROUNDS).map(once));
        times.sort_by(f64::total_cmp);
        eprintln!("{name}: {times:.0?}");
        self.medians.push((name.into(), times[ROUNDS / 2]));
    }

    /// A `#` in the line stands for the round.
    fn command(&mut self, name: &str, line: &str) {
        self.time(name, |fixture, round| {
            let words = shlex::split(&line.replace('#', &round.to_string())).unwrap();
            Ran::of(fixture.command(&words[0]).args(&words[1..])).ok()
        });
    }

    /// Until its screen shows `text`, to the nearest few hundredths of a second.
    fn screen(&mut self, name: &str, args: &[&str], text: &str) {
        self.time(name, |fixture, _| Terminal::start(fixture, (120, 40), args).shows(text));
    }

    fn queue(&mut self) {
        self.screen("`demo`, to its first screen", &["demo"], "SAMPLE");
        self.command("`completions`", "agw-run completions bash");
        self.command("`pause`", "agw-run pause");
        self.time("`init`, which reads every item", |fixture, _| {
            drop(std::fs::remove_file(fixture.state_file()));
            fixture.agw(&["init"]).ok()
        });
        self.command("`poll`, with nothing new", "agw-run poll");
        self.command("`status`", "agw-run status");
        self.command("`snooze`", "agw-run snooze mr-demo-#");
        self.command("`resume`", "agw-run resume");
    }

    fn tasks(&mut self, size: &Size, changed: &[String]) {
        self.command("`setup` of a new task", "agw-run setup mr-demo-#");
        self.command("`setup` again", "agw-run setup mr-demo-#");
        self.command("`TASK --dry-run`", "agw-run mr-demo-# --dry-run");
        let drafts = self.fixture.root.join("drafts");
        for (number, path) in (1..=size.drafts).zip(changed) {
            let diff = self.fixture.repo.git(&["diff", "-U0", "main", "change", "--", path]);
            let hunk = diff.lines().find(|line| line.starts_with("@@")).unwrap();
            let line = hunk.split(['+']).nth(1).unwrap().split([',', ' ']).next().unwrap();
            let front = format!("kind: inline\npath: {path}\nline: {line}\nseverity: minor");
            write(
                drafts.join(format!("{number:02}-a.md")),
                &format!("---\n{front}\n---\nSee {path}.\n"),
            );
        }
        self.fixture.use_stand_in(&format!(
            "[ ! -d _scratch/drafts ] || cp -n '{}'/* _scratch/drafts/ || true; echo Done.",
            drafts.display()
        ));
        self.command("`TASK`, a review without the model's time", "agw-run mr-demo-#");
        self.command("`log`", "agw-run log mr-demo-#");
        self.command("`stop`, with no run", "agw-run stop mr-demo-#");
        self.command("`prove`, with no proof", "agw-run prove mr-demo-#");
        self.command("`costs`", "agw-run costs");
        self.command("`doctor`", "agw-run doctor");
        std::fs::remove_file(self.fixture.bin.join("bwrap")).unwrap();
        self.command("`exec -- true`", "agw-run exec mr-demo-# -- true");
    }

    fn drafts(&mut self, size: &Size) {
        self.screen("`inbox`, to its first screen", &["inbox", TASK], "summary");
        self.screen("`inbox`, until the item is checked", &["inbox", TASK], "CI      ");
        self.command("`drafts`", "agw-run drafts mr-demo-#");
        self.command("`reject`", "agw-run reject mr-demo-# 1");
        let others = Vec::from_iter((2..=size.drafts).map(|number| number.to_string())).join(" ");
        self.command(
            "`post` of the other drafts",
            &format!("agw-run post mr-demo-# {others} --yes"),
        );
        self.command("`sent`", "agw-run sent");
        self.command("`stats`", "agw-run stats");
        self.command("`clean`", "agw-run clean mr-demo-#");
    }

    fn guard(&mut self, size: &Size) {
        let clone = self.fixture.workspace.join("demo");
        let call = |n| {
            let input = json!({"command": format!("git log -{n} | grep -n fix; curl example.com/{}", n % 7)});
            let content = json!([{"type": "tool_use", "id": format!("call-{n}"), "name": "Bash", "input": input}]);
            format!(
                "{}\n",
                json!({"type": "assistant", "cwd": clone, "message": {"content": content}})
            )
        };
        write(
            self.fixture.home.join("past.jsonl"),
            &String::from_iter((0..size.tool_calls).map(call)),
        );
        let event = json!({"hook_event_name": "PreToolUse", "cwd": clone, "tool_name": "Bash", "tool_input": {"command": "git push"}});
        self.fixture.sh(&clone, &format!("echo '{event}' | '{}'", env!("CARGO_BIN_EXE_agw-guard")));
        let log = self.fixture.state.join("guard.jsonl");
        write(&log, &support::read(&log).repeat(size.tool_calls));

        let check = "agw-guard check --task workspace/demo 'grep -R TODO .'";
        self.command("`agw-guard check` of a search that follows links", check);
        self.command("`agw-guard replay`", "agw-guard replay past.jsonl");
        self.command("`agw-guard log`", "agw-guard log");
        self.command("`agw-guard selftest`", "agw-guard selftest");
        self.command("`agw-guard install`", "agw-guard install");
    }
}

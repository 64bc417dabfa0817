//! An owner with a Linear project, the clone `demo`, and a stand-in agent that adds a file.

use std::path::PathBuf;

use rustix::process::Signal;

use super::linear::{Issue, KEY, Linear, PROJECT};
use crate::support::{Demo, Ran, Running, wait_until, write, write_script};

pub const TASK: &str = "wi-demo-ENG-1";
pub const BRANCH: &str = "agent/task-ENG-1";
pub const ADDS_A_FILE: &str = "echo new >>\"$TASK.txt\"; echo 'I added a file.'";
/// Does its work, and then waits for the file `go` in the home folder.
pub const LINGERS: &str =
    "echo new >work.txt; touch ~/began; until [ -e ~/go ]; do sleep 0.1; done";
/// From agent-worker's README.
pub const SAMPLE_HOOKS: &str = r#"
hooks:
  post:
    - "git add -A"
    - "git commit -m '{id}: {raw_title}'"
    - "git push origin {branch}"
    - "gh pr create --title '{id}: {raw_title}' --body 'Fixes {id}.' --base main"
"#;

pub struct TicketFixture {
    pub demo: Demo,
    pub linear: Linear,
}

impl std::ops::Deref for TicketFixture {
    type Target = Demo;

    fn deref(&self) -> &Demo {
        &self.demo
    }
}

impl TicketFixture {
    pub fn new(titles: &[&str]) -> Self {
        let (mut demo, linear) = (Demo::new(), Linear::start());
        titles.iter().for_each(|title| _ = linear.add(title));
        demo.set("AGW_LINEAR_URL", &linear.url);
        demo.set("LINEAR_API_KEY", KEY);
        demo.use_stand_in(ADDS_A_FILE);
        write_script(demo.bin.join("gh"), "#!/bin/sh\nprintf '%s\\n' \"$@\" >>~/gh-arguments\n");
        Self { demo, linear }
    }

    /// `rest` goes on from `[[tickets]]`.
    pub fn configure(&self, rest: &str) {
        self.config(&source(rest));
    }

    /// `rest` goes on from `repo:`.
    pub fn worker_file(&self, rest: &str) -> PathBuf {
        let path = self.home.join("agent-worker.yaml");
        let linear = format!(
            "linear:\n  project_id: {PROJECT}\n  poll_interval_seconds: 1\n  statuses:\n    \
             ready: Todo\n    in_progress: In Progress\n    done: Done\n    failed: Canceled\n"
        );
        write(&path, &format!("{linear}repo:\n  path: ~/workspace/demo\n{rest}\n"));
        path
    }

    pub fn start_worker(&self, rest: &str) -> Running {
        self.start(&["--config", self.worker_file(rest).to_str().unwrap()])
    }

    /// Runs a worker until every ticket is done or cancelled.
    #[track_caller]
    pub fn work_through(&self, rest: &str) -> Ran {
        let worker = self.start_worker(rest);
        self.wait_for(&worker, || self.linear.workspace().issues.iter().all(Issue::is_closed));
        worker.signal(Signal::TERM);
        worker.wait().ok()
    }

    /// Shows what the worker said, if that never comes to hold.
    #[track_caller]
    pub fn wait_for(&self, worker: &Running, holds: impl FnMut() -> bool) {
        let wait = std::panic::AssertUnwindSafe(|| wait_until("the worker gets there", holds));
        assert!(std::panic::catch_unwind(wait).is_ok(), "{}", worker.said());
    }

    #[track_caller]
    pub fn wait_for_agent(&self, worker: &Running) {
        self.wait_for(worker, || self.home.join("began").exists());
    }

    pub fn statuses(&self) -> Vec<&'static str> {
        self.linear.issue(1).statuses
    }

    /// The first ticket's one comment.
    #[track_caller]
    pub fn comment(&self) -> String {
        let mut comments = self.linear.issue(1).comments;
        assert_eq!(comments.len(), 1, "{comments:?}");
        comments.remove(0).1
    }

    /// The remote's refs that begin so.
    pub fn pushed(&self, prefix: &str) -> String {
        self.git(&self.origin, &["for-each-ref", "--format=%(refname)", prefix])
    }

    /// The subjects and files of the commits on the first ticket's pushed branch.
    pub fn pushed_work(&self) -> String {
        self.git(&self.origin, &["log", "--format=%s", "--name-only", &format!("main..{BRANCH}")])
    }
}

pub fn source(rest: &str) -> String {
    format!("notify = false\n[[tickets]]\nproject = '{PROJECT}'\nrepo = 'demo'\n{rest}\n")
}

#[track_caller]
pub fn assert_holds(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no {part:?} in:\n{text}"));
}

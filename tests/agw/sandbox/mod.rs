//! The sandbox itself. What needs no agent is tried through `agw-run exec`, on each backend.

mod commit_hooks;
mod files;
mod harnesses;
mod machine;
mod network;
mod services;

use std::path::PathBuf;

use crate::support::{Demo, Ran, Running, tools};

const TASK: &str = "adhoc-demo-x";
const IS_LINUX: bool = cfg!(target_os = "linux");

struct Inside {
    demo: Demo,
    backend: &'static str,
}

impl std::ops::Deref for Inside {
    type Target = Demo;

    fn deref(&self) -> &Demo {
        &self.demo
    }
}

/// Runs a test on each backend that this system has.
fn on_each_backend(test: impl Fn(Inside)) {
    for backend in if IS_LINUX { &["bubblewrap", "srt"][..] } else { &["srt"] } {
        println!("With {backend}:");
        test(Inside::new(backend));
    }
}

impl Inside {
    fn new(backend: &'static str) -> Self {
        let inside = Self { demo: Demo::new(), backend };
        let srt = tools().join("agents/node_modules/.bin/srt");
        std::os::unix::fs::symlink(srt, inside.bin.join("srt")).unwrap();
        inside.configure("");
        inside
    }

    fn usual() -> Self {
        Self::new(if IS_LINUX { "bubblewrap" } else { "srt" })
    }

    /// `more` begins within `[run]`.
    fn configure(&self, more: &str) {
        self.config(&format!("[run]\nsandbox = '{}'\n{more}", self.backend));
    }

    fn folder(&self) -> PathBuf {
        if !self.task(TASK).exists() {
            self.agw(&["setup", TASK]).ok();
        }
        self.task(TASK)
    }

    fn exec(&self, script: &str) -> Ran {
        self.folder();
        self.agw(&["exec", TASK, "--", "bash", "-c", script])
    }

    fn start_exec(&self, script: &str) -> Running {
        self.folder();
        self.start(&["exec", TASK, "--", "bash", "-c", script])
    }
}

/// Whether a process of this machine has the word in its command line.
fn is_running(demo: &Demo, word: &str) -> bool {
    demo.sh(&demo.root, "ps -Aww -o args").contains(word)
}

/// A command that sleeps for long, and that no other test has.
fn unique_sleep() -> String {
    format!("sleep 600.{}", uuid::Uuid::new_v4().as_u128() % 1_000_000_000)
}

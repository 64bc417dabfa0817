//! An owner with one stand-in forge, a clone of its `acme/demo`, and a stand-in agent.

use std::path::PathBuf;

use agw::worker::forge::ForgeKind;
use serde_json::Value;

use crate::forges::{StandIn, TOKEN, WorkCopy};
use crate::support::{Ran, Sandbox, read};

pub const PROJECT: &str = "acme/demo";
pub const DRAFTS_A_NOTE: &str =
    r"printf -- '---\nkind: note\n---\nLooks fine.\n' > _scratch/drafts/01-note.md";

pub struct QueueFixture {
    pub sandbox: Sandbox,
    pub forge: StandIn,
    /// A colleague's checkout.
    pub repo: WorkCopy,
}

impl std::ops::Deref for QueueFixture {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl QueueFixture {
    pub fn new(kind: ForgeKind) -> Self {
        let (mut sandbox, forge) = (Sandbox::new(), StandIn::start(kind));
        let repo = forge.create_repo(PROJECT);
        sandbox.git(&sandbox.home, &["clone", "-q", &forge.clone_url(PROJECT), "workspace/demo"]);
        sandbox.set("FORGE_TOKEN", TOKEN);
        sandbox.use_stand_in("true");
        let fixture = Self { sandbox, forge, repo };
        fixture.configure("");
        fixture
    }

    pub fn gitlab() -> Self {
        Self::new(ForgeKind::Gitlab)
    }

    pub fn both() -> impl Iterator<Item = Self> {
        [ForgeKind::Gitlab, ForgeKind::Github].into_iter().map(Self::new)
    }

    /// `queue` is the body of `[queue]`.
    pub fn configure(&self, queue: &str) {
        self.config(&format!("{}[queue]\n{queue}\n", self.forge.config("FORGE_TOKEN")));
    }

    /// Opens a request that adds one file, and returns its place in The forge's data.
    pub fn request(&self, author: &str, branch: &str) -> usize {
        self.repo.push_files(branch, &[(&format!("{branch}.txt"), "one\ntwo\n")]);
        self.forge.data().open_request(PROJECT, author, branch)
    }

    /// Polls, and returns the tasks that an agent ran on.
    #[track_caller]
    pub fn poll(&self) -> Vec<String> {
        self.poll_exiting(0).0
    }

    #[track_caller]
    pub fn poll_exiting(&self, code: i32) -> (Vec<String>, Ran) {
        let before = self.stand_in_runs().len();
        let ran = self.agw(&["poll"]).exits(code);
        let mut tasks = self.stand_in_runs().split_off(before);
        tasks.sort();
        (tasks, ran)
    }

    #[track_caller]
    pub fn polls_quietly(&self) {
        let (tasks, ran) = self.poll_exiting(0);
        assert!(tasks.is_empty(), "{}: {}", self.forge.kind, ran.stdout);
    }

    pub fn state_file(&self) -> PathBuf {
        self.state.join("state.json")
    }

    /// Changes the stored state, as the passing of time would.
    pub fn edit_state(&self, change: impl FnOnce(&mut agw::worker::queue::State)) {
        agw::worker::queue::State::update(&self.app().dirs, |state| {
            change(state);
            Ok(())
        })
        .unwrap();
    }

    #[track_caller]
    pub fn context(&self, task: &str, file: &str) -> String {
        read(self.task(task).join("_scratch/context").join(file))
    }
}

impl Sandbox {
    #[track_caller]
    pub fn queue_status(&self) -> Value {
        serde_json::from_str(&self.agw(&["status", "--json"]).ok().stdout).unwrap()
    }

    #[track_caller]
    pub fn queue_row(&self, task: &str) -> Value {
        let status = self.queue_status();
        let row = status["rows"].as_array().unwrap().iter().find(|row| row["task"] == task);
        row.unwrap_or_else(|| panic!("no {task} in {status:#}")).clone()
    }

    /// The task's row as `action (reason)`.
    #[track_caller]
    pub fn queue_line(&self, task: &str) -> String {
        let row = self.queue_row(task);
        format!("{} ({})", row["action"].as_str().unwrap(), row["reason"].as_str().unwrap())
    }
}

//! The owner, a clone `shop`, and request 1 of it, on any forge.

use std::path::PathBuf;

use agw::worker::forge::ForgeKind;
use serde_json::Value;

use super::hosted;
use crate::forges::data::FakeTopic;
use crate::forges::{OWNER, StandIn, TOKEN, WorkCopy};
use crate::support::{Ran, Sandbox, write};

pub const PROJECT: &str = "alice/shop";
pub const TASK: &str = "mr-shop-1";
pub const FILE: &str = "src/cart.txt";

/// `FILE` on `main`: `line 1` to `line 30`.
pub fn before() -> String {
    (1..=30).map(|n| format!("line {n}\n")).collect()
}

/// The request adds lines 11 and 12, and removes the old line 20.
pub fn after() -> String {
    before().replace("line 10\n", "line 10\nadded a\nadded b\n").replace("line 20\n", "")
}

/// Puts `FILE` on `main`, and its change on the branch `feature`.
pub fn push_feature(copy: &WorkCopy) {
    copy.push_files("main", &[(FILE, &before())]);
    copy.push_files("feature", &[(FILE, &after())]);
}

pub fn inline(line: u32) -> String {
    format!("kind: inline\npath: {FILE}\nline: {line}")
}

pub struct Owner {
    pub sandbox: Sandbox,
    pub task: &'static str,
    pub clone: PathBuf,
}

impl std::ops::Deref for Owner {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl Owner {
    /// `forge` is a `[[forge]]` table that reads `FORGE_TOKEN`.
    pub fn new(forge: &str, token: &str, clone_url: &str) -> Self {
        let mut sandbox = Sandbox::new();
        sandbox.config(&format!("notify = false\n{forge}"));
        sandbox.set("FORGE_TOKEN", token);
        sandbox.git(&sandbox.home, &["clone", "-q", clone_url, "workspace/shop"]);
        Self { task: TASK, clone: sandbox.workspace.join("shop"), sandbox }
    }

    pub fn set_up(&self) {
        self.agw(&["setup", self.task]).ok();
    }

    pub fn folder(&self) -> PathBuf {
        self.sandbox.task(self.task)
    }

    pub fn file(&self, number: u32) -> PathBuf {
        self.folder().join(format!("_scratch/drafts/{number:02}-draft.md"))
    }

    pub fn draft(&self, number: u32, front: &str, body: &str) {
        write(self.file(number), &format!("---\n{front}\n---\n{body}\n"));
    }

    pub fn listing(&self) -> Value {
        serde_json::from_str(&self.agw(&["drafts", self.task, "--json"]).ok().stdout).unwrap()
    }

    /// An open draft, as `drafts --json` gives it.
    #[track_caller]
    pub fn listed(&self, number: u32) -> Value {
        let listing = self.listing();
        let found = listing["drafts"].as_array().unwrap().iter().find(|it| it["number"] == number);
        found.unwrap_or_else(|| panic!("no draft {number} in {listing:#}")).clone()
    }

    pub fn post(&self, number: u32) -> Ran {
        self.agw(&["post", self.task, &number.to_string(), "--yes"])
    }
}

/// On a stand-in for GitLab or GitHub.
pub struct RequestFixture {
    pub owner: Owner,
    pub forge: StandIn,
    pub copy: WorkCopy,
}

impl std::ops::Deref for RequestFixture {
    type Target = Owner;

    fn deref(&self) -> &Owner {
        &self.owner
    }
}

impl RequestFixture {
    /// The task is not set up yet.
    pub fn bare(kind: ForgeKind, author: &str) -> Self {
        let forge = StandIn::start(kind);
        forge.route(hosted::answer);
        let copy = forge.create_repo(PROJECT);
        push_feature(&copy);
        forge.data().open_request(PROJECT, author, "feature");
        let owner = Owner::new(&forge.config("FORGE_TOKEN"), TOKEN, &forge.clone_url(PROJECT));
        Self { owner, forge, copy }
    }

    pub fn new(kind: ForgeKind, author: &str) -> Self {
        let fixture = Self::bare(kind, author);
        fixture.set_up();
        fixture
    }

    /// Alice's request, on GitLab.
    pub fn review() -> Self {
        Self::new(ForgeKind::Gitlab, "alice")
    }

    /// The owner's request, on GitLab.
    pub fn own() -> Self {
        Self::new(ForgeKind::Gitlab, OWNER)
    }

    pub fn on_both(author: &'static str) -> impl Iterator<Item = Self> {
        [ForgeKind::Gitlab, ForgeKind::Github].into_iter().map(move |kind| Self::new(kind, author))
    }

    pub fn request(&self) -> FakeTopic {
        self.forge.data().topics[0].clone()
    }

    /// The owner's notes, without their markers.
    pub fn posted(&self) -> Vec<String> {
        let request = self.request();
        let own = request.notes().filter(|note| note.author == OWNER);
        own.map(|note| unmarked(&note.body)).collect()
    }

    /// Alice starts a thread on line 11, which the task then knows. Returns its id for a draft.
    pub fn thread(&self, body: &str) -> (u64, String) {
        let id = self.forge.data().comment_on(0, "alice", FILE, 11, body);
        self.set_up();
        match self.forge.kind {
            ForgeKind::Gitlab => (id, format!("{id:040}")),
            _ => (id, format!("THREAD_{id}")),
        }
    }

    pub fn remote(&self, args: &[&str]) -> String {
        let bare = self.forge.data().bare(PROJECT);
        self.git(bare, args)
    }

    #[track_caller]
    pub fn assert_no_write(&self) {
        let calls = self.forge.take_calls();
        assert!(!calls.iter().any(|call| call.is_write()), "{calls:#?}");
    }
}

pub fn unmarked(body: &str) -> String {
    body.split("<!-- agw:").next().unwrap().trim_end().to_owned()
}

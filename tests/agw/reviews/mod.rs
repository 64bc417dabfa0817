//! Reviews with the real `claude`: their prompts, their two steps, and what agw itself runs.

mod access;
mod prompts;
mod proofs;
mod usable;
mod verify;

use agw::worker::forge::ForgeKind;
use serde_json::Value;

use crate::drafts::fixture::{FILE, RequestFixture, TASK, inline};
use crate::support::{Model, Ran, Step, read, write};

/// Only the first message of a verify step has this.
const VERIFY: &str = "Your job: verify";
/// It passes at the base, and fails at the head.
const SHOWS_THE_FAULT: &str =
    "echo \"lines added: $(grep -c added src/cart.txt)\"; ! grep -q added src/cart.txt";

/// Alice's request on GitLab, whose code may run.
struct Review {
    fixture: RequestFixture,
    model: Model,
}

impl std::ops::Deref for Review {
    type Target = RequestFixture;

    fn deref(&self) -> &RequestFixture {
        &self.fixture
    }
}

impl Review {
    fn new() -> Self {
        Self::of(RequestFixture::new(ForgeKind::Gitlab, "alice")).with("repo.shop.prove = 'anyone'")
    }

    fn of(mut fixture: RequestFixture) -> Self {
        let model = Model::start();
        fixture.owner.sandbox.use_real_claude(&model);
        Self { fixture, model }
    }

    /// Adds lines with dotted keys to the config.
    fn with(self, settings: &str) -> Self {
        let config = self.home.join(".config/agw/config.toml");
        write(&config, &format!("{settings}\n{}", read(&config)));
        self
    }

    fn run(&self) -> Ran {
        self.agw(&[TASK])
    }

    fn briefing(&self) -> String {
        read(self.folder().join("_scratch/BRIEFING.md"))
    }

    /// The files of the open drafts, in their order.
    fn numbers(&self) -> Vec<u64> {
        self.listing()["drafts"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["number"].as_u64().unwrap())
            .collect()
    }

    fn last_request(&self) -> Value {
        self.model.requests().pop().unwrap()
    }
}

/// One command that writes the files.
fn files(files: &[(&str, &str)]) -> Step {
    let write =
        |(path, text): &(&str, &str)| format!("cat >_scratch/{path} <<'END'\n{text}\nEND\n");
    Step::bash(&String::from_iter(files.iter().map(write)))
}

fn finding(line: u32, severity: &str, body: &str) -> String {
    format!("---\n{}\nseverity: {severity}\n---\n{body}", inline(line))
}

fn verdict(verdict: &str) -> String {
    format!("---\nkind: verdict\nverdict: {verdict}\n---\nSee {FILE}.")
}

/// The text of the last message from agw in a request to the model.
fn last_message(request: &Value) -> String {
    let message =
        request["messages"].as_array().unwrap().iter().rfind(|it| it["role"] == "user").unwrap();
    let blocks = message["content"].as_array().into_iter().flatten();
    let texts = blocks.filter_map(|block| block["text"].as_str());
    texts.chain(message["content"].as_str()).collect()
}

//! The owner's clone of `alice/shop`, and what others do there, alike on a real Gitea and on the
//! two stand-ins.

use agw::worker::forge::{ForgeKind, TopicState, Verdict};
use serde_json::{Value, json};

use super::fixture::ADDS_A_FILE;
use crate::drafts::fixture::{Owner, PROJECT};
use crate::drafts::hosted;
use crate::forges::issues::Change;
use crate::forges::{Gitea, OWNER, StandIn, TOKEN};

pub const LABELLED: &str = "[[tickets]]\ntracker = 'forge'\nrepo = 'shop'\nlabel = 'agent'\n";

pub enum Server {
    Real(Gitea),
    StandIn(StandIn),
}

pub struct AnyForge {
    pub owner: Owner,
    pub server: Server,
}

impl std::ops::Deref for AnyForge {
    type Target = Owner;

    fn deref(&self) -> &Owner {
        &self.owner
    }
}

impl AnyForge {
    /// `config` goes on from the `[[forge]]`. The task is that of issue 1.
    pub fn new(kind: ForgeKind, config: &str) -> Self {
        let (mut owner, server) = if kind == ForgeKind::Gitea {
            let gitea = Gitea::start();
            gitea.create_repo("shop");
            gitea.post(
                "alice",
                &format!("/repos/{PROJECT}/labels"),
                json!({"name": "agent", "color": "#aabbcc"}),
            );
            let table = gitea.config("FORGE_TOKEN") + config;
            (
                Owner::new(&table, gitea.token(OWNER), &gitea.push_url(OWNER, PROJECT)),
                Server::Real(gitea),
            )
        } else {
            let forge = StandIn::start(kind);
            forge.route(hosted::answer);
            forge.create_repo(PROJECT);
            let table = forge.config("FORGE_TOKEN") + config;
            (Owner::new(&table, TOKEN, &forge.clone_url(PROJECT)), Server::StandIn(forge))
        };
        owner.task = "wi-shop-1";
        owner.use_stand_in(ADDS_A_FILE);
        Self { owner, server }
    }

    pub fn all(config: &str) -> impl Iterator<Item = Self> {
        ForgeKind::all().map(move |kind| Self::new(kind, config))
    }

    pub fn stand_in(&self) -> &StandIn {
        let Server::StandIn(forge) = &self.server else { panic!("this forge is real") };
        forge
    }

    pub fn open_issue(&self, author: &str, title: &str, body: &str) {
        match &self.server {
            Server::Real(gitea) => drop(gitea.post(
                author,
                &format!("/repos/{PROJECT}/issues"),
                json!({"title": title, "body": body}),
            )),
            Server::StandIn(forge) => drop(forge.data().open_issue(PROJECT, author, title, body)),
        }
    }

    pub fn change(&self, number: usize, by: &str, change: Change) {
        let Server::Real(gitea) = &self.server else {
            return self.stand_in().data().change(number - 1, by, change);
        };
        let issue = format!("/repos/{PROJECT}/issues/{number}");
        let (method, path, body) = match change {
            Change::Label(name) => ("POST", issue + "/labels", json!({"labels": [name]})),
            Change::Unlabel(name) => {
                let labels = gitea.get(&issue)["labels"].as_array().unwrap().clone();
                let id = labels.iter().find(|label| label["name"] == name).unwrap()["id"].clone();
                ("DELETE", format!("{issue}/labels/{id}"), Value::Null)
            }
            Change::Assign(login) => ("PATCH", issue, json!({"assignees": [login]})),
            Change::Title(title) => ("PATCH", issue, json!({"title": title})),
            Change::Describe(body) => ("PATCH", issue, json!({"body": body})),
        };
        // Gitea counts whole seconds.
        std::thread::sleep(std::time::Duration::from_secs(1));
        gitea.call(by, method, &path, body);
    }

    pub fn comment(&self, number: usize, by: &str, body: &str) {
        match &self.server {
            Server::Real(gitea) => drop(gitea.post(
                by,
                &format!("/repos/{PROJECT}/issues/{number}/comments"),
                json!({"body": body}),
            )),
            Server::StandIn(forge) => drop(forge.data().comment(number - 1, by, body)),
        }
    }

    /// Alice's review. With `note`, it starts a thread on the first line of that file.
    pub fn review(&self, number: usize, verdict: Verdict, note: Option<(&str, &str)>) {
        let Server::Real(gitea) = &self.server else {
            let mut data = self.stand_in().data();
            if data.topics[number - 1].reviews.is_empty() {
                data.ask(number - 1, "alice");
            }
            note.map(|(file, text)| data.comment_on(number - 1, "alice", file, 1, text));
            data.review(number - 1, "alice", Some(verdict), "");
            return;
        };
        // As a person would, she reads it only once Gitea has taken in the last push.
        gitea.wait_for(&format!("/repos/{PROJECT}/pulls/{number}"), |pull| {
            pull["mergeable"] == true
        });
        let event = match verdict {
            Verdict::Approved => "APPROVED",
            Verdict::ChangesRequested => "REQUEST_CHANGES",
            Verdict::Commented => "COMMENT",
        };
        let comments = Vec::from_iter(
            note.map(|(file, text)| json!({"path": file, "new_position": 1, "body": text})),
        );
        gitea.post(
            "alice",
            &format!("/repos/{PROJECT}/pulls/{number}/reviews"),
            json!({"event": event, "comments": comments}),
        );
    }

    pub fn seen(&self, number: usize) -> Seen {
        let Server::Real(gitea) = &self.server else {
            let topic = self.stand_in().data().topics[number - 1].clone();
            let own = topic.notes().filter(|note| note.author == OWNER);
            let comments = own.map(|note| note.body.clone()).collect();
            return Seen { state: topic.state, body: topic.body, labels: topic.labels, comments };
        };
        let path = format!("/repos/{PROJECT}/issues/{number}");
        let (issue, text) = (gitea.get(&path), |value: &Value| value.as_str().unwrap().to_owned());
        let comments = gitea.get(&format!("{path}/comments"));
        let own = comments.as_array().unwrap().iter().filter(|it| it["user"]["login"] == OWNER);
        Seen {
            state: match (issue["pull_request"]["merged"] == true, issue["state"] == "closed") {
                (true, _) => TopicState::Merged,
                (_, true) => TopicState::Closed,
                _ => TopicState::Open,
            },
            body: text(&issue["body"]),
            labels: issue["labels"]
                .as_array()
                .unwrap()
                .iter()
                .map(|it| text(&it["name"]))
                .collect(),
            comments: own.map(|it| text(&it["body"])).collect(),
        }
    }

    /// The kinds of the task's open drafts.
    pub fn kinds(&self) -> Vec<String> {
        let drafts = self.listing()["drafts"].as_array().unwrap().clone();
        drafts.iter().map(|draft| draft["kind"].as_str().unwrap().to_owned()).collect()
    }

    /// Confirms the first open draft of that kind.
    #[track_caller]
    pub fn send(&self, kind: &str) -> crate::support::Ran {
        let listing = self.listing();
        let draft = listing["drafts"].as_array().unwrap().iter().find(|it| it["kind"] == kind);
        self.post(
            draft.unwrap_or_else(|| panic!("no {kind} in {listing:#}"))["number"].as_u64().unwrap()
                as u32,
        )
    }

    pub fn rows(&self) -> Vec<String> {
        let rows = self.queue_status()["rows"].as_array().unwrap().clone();
        rows.iter().map(|row| row["task"].as_str().unwrap().to_owned()).collect()
    }
}

/// An issue or a request as the forge has it. The comments are the owner's.
pub struct Seen {
    pub state: TopicState,
    pub body: String,
    pub labels: Vec<String>,
    pub comments: Vec<String>,
}

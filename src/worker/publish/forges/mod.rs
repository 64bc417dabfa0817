//! Each forge's calls for each kind of draft. These only read; what they return is sent later.

mod gitea;
mod github;
mod gitlab;

use anyhow::Result;

use super::anchor::Position;
use super::plan::{Plan, Step, blocked};
use crate::worker::drafts::Proof;
use crate::worker::forge::{ForgeError, ForgeKind, Job, Request, Thread, Topic};
use crate::worker::source::Source;

/// A text on its way to a request or an issue.
pub struct Post<'a> {
    pub source: &'a Source,
    pub topic: &'a Topic,
    pub body: &'a str,
    pub marker: &'a str,
    /// What the owner should know before the yes.
    pub remarks: &'a mut Vec<String>,
}

impl<'a> Post<'a> {
    fn marked(&self) -> String {
        marked(self.body, self.marker)
    }

    /// A plan whose last step posts the marked text.
    pub fn plan(&self, steps: Vec<Step>) -> Plan {
        Plan { steps, proof: Proof::Marker(self.marker.to_owned()), verdict_first: None }
    }

    fn request(&self) -> Result<&'a Request> {
        self.topic.request.as_ref().ok_or_else(|| blocked("this is an issue, not a request"))
    }
}

pub fn marked(body: &str, marker: &str) -> String {
    format!("{body}\n\n{marker}").trim_start_matches('\n').to_owned()
}

/// A request that does not exist yet.
pub struct NewRequest<'a> {
    pub project: &'a str,
    pub branch: &'a str,
    pub target: &'a str,
    pub title: &'a str,
    pub body: &'a str,
}

/// A request that was found by its branch.
pub struct Found {
    pub number: u64,
    pub url: String,
    pub description: String,
}

pub trait Dialect {
    fn note(&self, post: &Post) -> Step;
    fn inline(&self, post: &mut Post, at: &Position) -> Result<Vec<Step>>;
    fn reply(&self, post: &mut Post, thread: &Thread) -> Result<Vec<Step>>;
    fn resolve(&self, source: &Source, topic: &Topic, thread: &Thread) -> Result<Step>;
    fn verdict(&self, post: &mut Post, approves: bool) -> Result<Plan>;
    fn retry(&self, job: &Job, id: u64) -> Result<Step>;
    fn open(&self, request: &NewRequest) -> Step;
    /// The open request from this branch.
    fn find(
        &self,
        source: &Source,
        project: &str,
        branch: &str,
    ) -> Result<Option<Found>, ForgeError>;
}

pub fn dialect(kind: ForgeKind) -> &'static dyn Dialect {
    match kind {
        ForgeKind::Gitlab => &gitlab::Gitlab,
        ForgeKind::Github => &github::Github,
        ForgeKind::Gitea => &gitea::Gitea,
    }
}

pub use gitlab::{has_approved, verdict_stands};

fn pending_review() -> anyhow::Error {
    blocked(
        "you have a pending review in the browser, and this would collide with it; \
         submit or discard that review first",
    )
}

/// As GitHub and Gitea address a part of a topic.
fn path(topic: &Topic, noun: &str, rest: &str) -> String {
    format!("/repos/{}/{noun}/{}/{rest}", topic.locator.project, topic.locator.number)
}

/// As GitHub and Gitea open a request.
fn open_pull(request: &NewRequest) -> Step {
    let NewRequest { project, branch, target, title, body } = request;
    let body = serde_json::json!({"head": branch, "base": target, "title": title, "body": body});
    Step::post(format!("/repos/{project}/pulls"), body)
}

/// GitHub and Gitea have threads on code only.
fn reply_in_conversation(dialect: &dyn Dialect, post: &mut Post) -> Vec<Step> {
    post.remarks
        .push("That comment has no thread: this goes at the end of the conversation.".into());
    vec![dialect.note(post)]
}

fn may_resolve(thread: &Thread) -> Result<()> {
    match thread.can_resolve {
        true => Ok(()),
        false => Err(blocked("the forge does not let you resolve this thread")),
    }
}

fn refuse_own_request(post: &Post) -> Result<()> {
    match post.topic.author.is(&post.source.me) {
        true => Err(blocked("this forge takes no verdict on your own request; reject this draft")),
        false => Ok(()),
    }
}

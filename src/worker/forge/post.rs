//! What a forge is given to describe a write, and the parts that several forges share.

use anyhow::Result;

use super::marker::marked;
use super::{ForgeApi, Request, Thread, Topic};
use crate::worker::http::Call;

/// A text on its way to a request or an issue.
pub struct Post<'a> {
    pub api: &'a ForgeApi,
    pub topic: &'a Topic,
    pub body: &'a str,
    pub marker: &'a str,
    /// What the owner should know before the yes.
    pub remarks: &'a mut Vec<String>,
}

impl<'a> Post<'a> {
    pub fn marked(&self) -> String {
        marked(self.body, self.marker)
    }

    pub fn request(&self) -> Result<&'a Request> {
        self.topic.request.as_ref().ok_or_else(|| unsupported("this is an issue, not a request"))
    }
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

/// The forge would not take a write. The text has the cause and the remedy.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unsupported(pub String);

pub fn unsupported(cause: impl Into<String>) -> anyhow::Error {
    Unsupported(cause.into()).into()
}

pub fn has_suggestion(body: &str) -> bool {
    body.lines().any(|line| suggestion_range(line).is_some())
}

/// What follows `suggestion` on a line that opens a suggested change.
pub fn suggestion_range(line: &str) -> Option<&str> {
    let fenced = line.trim().strip_prefix("```")?;
    let range = fenced.trim_start_matches('`').trim_start().strip_prefix("suggestion")?;
    (range.is_empty() || range.starts_with(':')).then_some(range)
}

pub fn pending_review() -> anyhow::Error {
    unsupported(
        "you have a pending review in the browser, and this would collide with it; \
         submit or discard that review first",
    )
}

/// As GitHub and Gitea address a part of a topic.
pub fn path(topic: &Topic, noun: &str, rest: &str) -> String {
    format!("/repos/{}/{noun}/{}/{rest}", topic.locator.project, topic.locator.number)
}

/// As GitHub and Gitea open a request.
pub fn open_pull(request: &NewRequest) -> Call {
    let NewRequest { project, branch, target, title, body } = request;
    let body = serde_json::json!({"head": branch, "base": target, "title": title, "body": body});
    Call::post(format!("/repos/{project}/pulls"), body)
}

/// GitHub and Gitea have threads on code only.
pub fn reply_in_conversation(post: &mut Post) -> Vec<Call> {
    post.remarks
        .push("That comment has no thread: this goes at the end of the conversation.".into());
    vec![issue_comment(post)]
}

/// As GitHub and Gitea take a general note.
pub fn issue_comment(post: &Post) -> Call {
    Call::post(path(post.topic, "issues", "comments"), serde_json::json!({"body": post.marked()}))
}

pub fn may_resolve(thread: &Thread) -> Result<()> {
    match thread.can_resolve {
        true => Ok(()),
        false => Err(unsupported("the forge does not let you resolve this thread")),
    }
}

pub fn refuse_own_request(post: &Post) -> Result<()> {
    match post.topic.author.is(&post.api.me) {
        true => {
            Err(unsupported("this forge takes no verdict on your own request; reject this draft"))
        }
        false => Ok(()),
    }
}

//! Gitea and Forgejo. Whatever goes on the code is a review of its own.

use anyhow::Result;
use serde_json::{Value, json};

use super::{Dialect, Found, NewRequest, Post, path};
use crate::worker::drafts::threads::is_marked;
use crate::worker::forge::write::Method;
use crate::worker::forge::{Anchor, ForgeError, Job, Side, Thread, Topic, segment};
use crate::worker::publish::anchor::Position;
use crate::worker::publish::body;
use crate::worker::publish::plan::{Plan, Step, blocked};
use crate::worker::source::Source;

pub struct Gitea;

/// Gitea would publish the owner's pending review along with this one.
///
/// A send that is cut off leaves a pending review too. That holds nothing but agw's own texts,
/// whose drafts are still open, so it is deleted first.
fn review(post: &Post, mut body: Value) -> Result<Vec<Step>> {
    let (client, reviews) = (&post.source.client, path(post.topic, "pulls", "reviews"));
    let mut steps = Vec::new();
    if post.request()?.has_pending_review {
        for pending in client.get_all::<Value>(&format!("{reviews}?limit=50"))? {
            if pending["state"] != "PENDING" || pending["user"]["login"] != *post.source.me {
                continue;
            }
            let path = format!("{reviews}/{}", pending["id"]);
            let comments: Vec<Value> = client.get(&format!("{path}/comments"))?;
            let mut texts = comments.iter().chain([&pending]).filter_map(|it| it["body"].as_str());
            if !texts.all(|text| text.is_empty() || is_marked(text)) {
                return Err(super::pending_review());
            }
            steps.push(Step::Rest { method: Method::DELETE, path, body: json!({}) });
        }
    }
    body["commit_id"] = json!(post.request()?.head);
    steps.push(Step::post(reviews, body));
    Ok(steps)
}

fn on_line(post: &mut Post, path: &str, (side, line): (Side, u32)) -> Result<Vec<Step>> {
    if body::has_suggestion(post.body) {
        post.remarks.push("Gitea has no suggested changes: it shows this one as code.".into());
    }
    let position = if side == Side::New { "new_position" } else { "old_position" };
    let comment = json!({"path": path, position: line, "body": post.marked()});
    review(post, json!({"event": "COMMENT", "comments": [comment]}))
}

/// Forgejo gives its own version, and then the Gitea whose calls it has.
fn has_resolve_call(version: &str) -> bool {
    let gitea = version.rsplit("gitea-").next().unwrap_or(version);
    let numbers: Vec<u32> = gitea.split(['.', '+', '-']).map_while(|it| it.parse().ok()).collect();
    numbers.as_slice() >= [1, 26].as_slice()
}

impl Dialect for Gitea {
    fn note(&self, post: &Post) -> Step {
        Step::post(path(post.topic, "issues", "comments"), json!({"body": post.marked()}))
    }

    fn inline(&self, post: &mut Post, at: &Position) -> Result<Vec<Step>> {
        if at.first != at.last {
            post.remarks.push("Gitea has no ranges: this goes on the last line.".into());
        }
        on_line(post, &at.diff.new_path, at.line(at.last))
    }

    /// Gitea shows the notes on one line as one thread.
    fn reply(&self, post: &mut Post, thread: &Thread) -> Result<Vec<Step>> {
        match &thread.anchor {
            Some(Anchor { path, line: Some(line), side, .. }) => {
                post.remarks
                    .push("Gitea has no reply call: this goes on the thread's line.".into());
                on_line(post, path, (*side, *line))
            }
            _ => Ok(super::reply_in_conversation(self, post)),
        }
    }

    /// The server says only afterwards whether the owner may.
    fn resolve(&self, source: &Source, topic: &Topic, thread: &Thread) -> Result<Step> {
        let about: Value = source.client.get("/version")?;
        if !has_resolve_call(about["version"].as_str().unwrap_or_default()) {
            let cause = "Gitea has no call for resolving a thread before 1.26, nor has Forgejo";
            return Err(blocked(format!("{cause}; do it in the browser")));
        }
        let (project, comment) = (&topic.locator.project, segment(&thread.id));
        Ok(Step::post(format!("/repos/{project}/pulls/comments/{comment}/resolve"), json!({})))
    }

    fn verdict(&self, post: &mut Post, approves: bool) -> Result<Plan> {
        super::refuse_own_request(post)?;
        let event = if approves { "APPROVED" } else { "REQUEST_CHANGES" };
        Ok(post.plan(review(post, json!({"event": event, "body": post.marked()}))?))
    }

    fn retry(&self, _: &Job, _: u64) -> Result<Step> {
        Err(blocked("Gitea has no call for retrying a job; do it in the browser"))
    }

    fn open(&self, request: &NewRequest) -> Step {
        super::open_pull(request)
    }

    fn find(
        &self,
        source: &Source,
        project: &str,
        branch: &str,
    ) -> Result<Option<Found>, ForgeError> {
        let path = format!("/repos/{project}/pulls?state=open&limit=50");
        let is_it = |pull: &Value| {
            pull["head"]["label"] == branch && pull["head"]["repo_id"] == pull["base"]["repo_id"]
        };
        Ok(source.client.get_all::<Value>(&path)?.into_iter().find(is_it).and_then(|pull| {
            Some(Found {
                number: pull["number"].as_u64()?,
                url: pull["html_url"].as_str()?.to_owned(),
                description: pull["body"].as_str()?.to_owned(),
            })
        }))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_recent_gitea_resolves() {
        for (version, has_it) in [
            ("1.25.5", false),
            ("1.26.0-rc0", true),
            ("1.27.0+dev-12-gabcdef", true),
            ("15.0.0+gitea-1.22.0", false),
            ("development", false),
        ] {
            assert_eq!(super::has_resolve_call(version), has_it, "{version}");
        }
    }
}

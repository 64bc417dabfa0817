//! GitHub's writes: REST, and GraphQL for resolving.

use anyhow::Result;
use serde::Deserialize;
use serde_json::json;

use crate::worker::forge::post::{
    path, pending_review, refuse_own_request, reply_in_conversation, unsupported,
};
use crate::worker::forge::{ForgeApi, Found, Post, Thread, ThreadKind};
use crate::worker::git::diff::{Position, Side};
use crate::worker::http::{ApiError, Call, segment};

const LONGEST_TEXT: usize = 65_536;

/// Whatever goes on the code, and any verdict, is part of a review.
fn may_review(post: &Post) -> Result<()> {
    if post.request()?.has_pending_review {
        return Err(pending_review());
    }
    if post.marked().chars().count() > LONGEST_TEXT {
        return Err(unsupported(format!(
            "GitHub takes at most {LONGEST_TEXT} characters; shorten it"
        )));
    }
    Ok(())
}

pub fn inline(post: &mut Post, at: &Position) -> Result<Vec<Call>> {
    may_review(post)?;
    if !(at.first..=at.last).all(|row| at.diff.is_in_hunk(row)) {
        return Err(unsupported(
            "GitHub takes notes only on the lines that its diff shows, within one hunk; \
                 pick such a line, or make this a `kind: note`",
        ));
    }
    let end = |row: usize| match at.line(row) {
        (Side::New, line) => (json!("RIGHT"), json!(line)),
        (Side::Old, line) => (json!("LEFT"), json!(line)),
    };
    let mut body = json!({"body": post.marked(), "commit_id": at.head, "path": at.diff.new_path});
    (body["side"], body["line"]) = end(at.last);
    if at.first != at.last {
        (body["start_side"], body["start_line"]) = end(at.first);
    }
    Ok(vec![Call::post(path(post.topic, "pulls", "comments"), body)])
}

pub fn reply(post: &mut Post, thread: &Thread) -> Result<Vec<Call>> {
    let Some(root) = thread.notes.first().filter(|_| thread.kind == ThreadKind::Discussion) else {
        return Ok(reply_in_conversation(post));
    };
    may_review(post)?;
    let path = path(post.topic, "pulls", &format!("comments/{}/replies", segment(&root.id)));
    Ok(vec![Call::post(path, json!({"body": post.marked()}))])
}

pub fn verdict(post: &Post, approves: bool) -> Result<Vec<Call>> {
    refuse_own_request(post)?;
    may_review(post)?;
    let event = if approves { "APPROVE" } else { "REQUEST_CHANGES" };
    let body = json!({"event": event, "commit_id": post.request()?.head, "body": post.marked()});
    Ok(vec![Call::post(path(post.topic, "pulls", "reviews"), body)])
}

pub fn find_request(
    api: &ForgeApi,
    project: &str,
    branch: &str,
) -> Result<Option<Found>, ApiError> {
    #[derive(Deserialize)]
    struct Pull {
        number: u64,
        html_url: String,
        body: Option<String>,
    }
    let head = segment(&format!("{}:{branch}", project.split('/').next().unwrap_or_default()));
    let pulls: Vec<Pull> =
        api.client.get(&format!("/repos/{project}/pulls?state=open&head={head}"))?;
    Ok(pulls.into_iter().next().map(|pull| Found {
        number: pull.number,
        url: pull.html_url,
        description: pull.body.unwrap_or_default(),
    }))
}

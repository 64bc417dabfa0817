//! GitHub: REST, and GraphQL for resolving.

use anyhow::Result;
use serde::Deserialize;
use serde_json::json;

use super::{Dialect, Found, NewRequest, Post, path};
use crate::worker::forge::{ForgeError, Job, Side, Thread, ThreadKind, Topic, segment};
use crate::worker::publish::anchor::Position;
use crate::worker::publish::plan::{Plan, Step, blocked};
use crate::worker::source::Source;

const LONGEST_TEXT: usize = 65_536;

pub struct Github;

/// Whatever goes on the code, and any verdict, is part of a review.
fn may_review(post: &Post) -> Result<()> {
    if post.request()?.has_pending_review {
        return Err(super::pending_review());
    }
    if post.marked().chars().count() > LONGEST_TEXT {
        return Err(blocked(format!("GitHub takes at most {LONGEST_TEXT} characters; shorten it")));
    }
    Ok(())
}

impl Dialect for Github {
    fn note(&self, post: &Post) -> Step {
        Step::post(path(post.topic, "issues", "comments"), json!({"body": post.marked()}))
    }

    fn inline(&self, post: &mut Post, at: &Position) -> Result<Vec<Step>> {
        may_review(post)?;
        if !(at.first..=at.last).all(|row| at.diff.is_in_hunk(row)) {
            return Err(blocked(
                "GitHub takes notes only on the lines that its diff shows, within one hunk; \
                 pick such a line, or make this a `kind: note`",
            ));
        }
        let end = |row: usize| match at.line(row) {
            (Side::New, line) => (json!("RIGHT"), json!(line)),
            (Side::Old, line) => (json!("LEFT"), json!(line)),
        };
        let mut body =
            json!({"body": post.marked(), "commit_id": at.head, "path": at.diff.new_path});
        (body["side"], body["line"]) = end(at.last);
        if at.first != at.last {
            (body["start_side"], body["start_line"]) = end(at.first);
        }
        Ok(vec![Step::post(path(post.topic, "pulls", "comments"), body)])
    }

    fn reply(&self, post: &mut Post, thread: &Thread) -> Result<Vec<Step>> {
        let Some(root) = thread.notes.first().filter(|_| thread.kind == ThreadKind::Discussion)
        else {
            return Ok(super::reply_in_conversation(self, post));
        };
        may_review(post)?;
        let path = path(post.topic, "pulls", &format!("comments/{}/replies", segment(&root.id)));
        Ok(vec![Step::post(path, json!({"body": post.marked()}))])
    }

    fn resolve(&self, _: &Source, _: &Topic, thread: &Thread) -> Result<Step> {
        super::may_resolve(thread)?;
        Ok(Step::Mutation {
            document: include_str!("github.graphql"),
            name: "Resolve",
            variables: json!({"thread": thread.id}),
        })
    }

    fn verdict(&self, post: &mut Post, approves: bool) -> Result<Plan> {
        super::refuse_own_request(post)?;
        may_review(post)?;
        let event = if approves { "APPROVE" } else { "REQUEST_CHANGES" };
        let body =
            json!({"event": event, "commit_id": post.request()?.head, "body": post.marked()});
        Ok(post.plan(vec![Step::post(path(post.topic, "pulls", "reviews"), body)]))
    }

    fn retry(&self, job: &Job, id: u64) -> Result<Step> {
        Ok(Step::post(format!("/repos/{}/actions/jobs/{id}/rerun", job.project), json!({})))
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
        #[derive(Deserialize)]
        struct Pull {
            number: u64,
            html_url: String,
            body: Option<String>,
        }
        let head = segment(&format!("{}:{branch}", project.split('/').next().unwrap_or_default()));
        let pulls: Vec<Pull> =
            source.client.get(&format!("/repos/{project}/pulls?state=open&head={head}"))?;
        Ok(pulls.into_iter().next().map(|pull| Found {
            number: pull.number,
            url: pull.html_url,
            description: pull.body.unwrap_or_default(),
        }))
    }
}

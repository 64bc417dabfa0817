//! GitLab: REST, and GraphQL for requesting changes.

use anyhow::Result;
use serde::Deserialize;
use serde_json::{Value, json};
use sha1::{Digest, Sha1};

use super::{Dialect, Found, NewRequest, Post};
use crate::common::text::hex;
use crate::worker::drafts::Proof;
use crate::worker::forge::graphql::Operation;
use crate::worker::forge::write::Method;
use crate::worker::forge::{ForgeError, Job, Thread, Topic, TopicKind, Verdict, segment};
use crate::worker::publish::anchor::Position;
use crate::worker::publish::plan::{Plan, Step, blocked, retired};
use crate::worker::source::Source;

/// Only recent releases have this mutation, so each server is asked for it first.
const REQUEST_CHANGES: &str = r#"
    query CanRequestChanges { __type(name: "MergeRequestRequestChangesInput") { name } }
    mutation RequestChanges($project: ID!, $iid: String!) {
        mergeRequestRequestChanges(input: {projectPath: $project, iid: $iid}) { errors }
    }"#;

pub struct Gitlab;

fn path(topic: &Topic, rest: &str) -> String {
    let noun = if topic.locator.kind == TopicKind::Request { "merge_requests" } else { "issues" };
    format!("/projects/{}/{noun}/{}/{rest}", segment(&topic.locator.project), topic.locator.number)
}

pub fn has_approved(source: &Source, topic: &Topic) -> Result<bool, ForgeError> {
    let approvals: Value = source.client.get(&path(topic, "approvals"))?;
    let mut approvers = approvals["approved_by"].as_array().into_iter().flatten();
    Ok(approvers.any(|approval| approval["user"]["username"] == *source.me))
}

/// Whether the owner's approval, or their request for changes, is in force.
pub fn verdict_stands(source: &Source, topic: &Topic, approves: bool) -> Result<bool, ForgeError> {
    if approves {
        return has_approved(source, topic);
    }
    let mut reviews = topic.request.iter().flat_map(|request| &request.reviews);
    Ok(reviews.any(|it| it.author.is(&source.me) && it.verdict == Verdict::ChangesRequested))
}

/// One end of a range. Its code counts a line that one side lacks as that side's next.
fn range_end(at: &Position, row: usize) -> Value {
    let rows = &at.diff.rows;
    let next = |side: fn(&crate::worker::publish::diff::Row) -> Option<u32>| {
        let after_last = || rows.iter().rev().find_map(side).map_or(0, |last| last + 1);
        rows[row..].iter().find_map(side).unwrap_or_else(after_last)
    };
    let file = hex(&Sha1::digest(&at.diff.new_path));
    json!({
        "line_code": format!("{file}_{}_{}", next(|row| row.old), next(|row| row.new)),
        "type": if rows[row].old.is_none() { "new" } else { "old" },
        "old_line": rows[row].old,
        "new_line": rows[row].new,
    })
}

fn request_changes(post: &Post) -> Result<Option<Step>> {
    let probe = Operation::new(REQUEST_CHANGES, "CanRequestChanges");
    if post.source.client.query::<Value>(&probe, json!({}))?.data["__type"].is_null() {
        return Err(blocked(
            "this GitLab has no call for requesting changes; \
             make this a `kind: note`, or do it in the browser",
        ));
    }
    let (request, me) = (post.request()?, &post.source.me);
    let mine = request.reviews.iter().find(|review| review.author.is(me));
    if mine.is_none() && !request.awaited.iter().any(|reviewer| reviewer.is(me)) {
        return Err(blocked("only a reviewer can request changes; add yourself in the browser"));
    }
    let locator = &post.topic.locator;
    let step = Step::Mutation {
        document: REQUEST_CHANGES,
        name: "RequestChanges",
        variables: json!({"project": locator.project, "iid": locator.number.to_string()}),
    };
    Ok(mine.is_none_or(|review| review.verdict != Verdict::ChangesRequested).then_some(step))
}

impl Dialect for Gitlab {
    fn note(&self, post: &Post) -> Step {
        Step::post(path(post.topic, "notes"), json!({"body": post.marked()}))
    }

    fn inline(&self, post: &mut Post, at: &Position) -> Result<Vec<Step>> {
        let refs = post.request()?.diff_refs.as_ref().filter(|refs| refs.head_sha == at.head);
        let refs = refs.ok_or_else(|| blocked("GitLab is still building the diff; try again"))?;
        let mut position = json!({
            "position_type": "text",
            "base_sha": refs.base_sha, "start_sha": refs.start_sha, "head_sha": refs.head_sha,
            "old_path": at.diff.old_path, "new_path": at.diff.new_path,
        });
        // An unchanged line needs both numbers.
        let row = &at.diff.rows[at.last];
        for (key, line) in [("old_line", row.old), ("new_line", row.new)] {
            line.into_iter().for_each(|line| position[key] = json!(line));
        }
        if at.first != at.last {
            position["line_range"] =
                json!({"start": range_end(at, at.first), "end": range_end(at, at.last)});
        }
        let body = json!({"body": post.marked(), "position": position});
        Ok(vec![Step::post(path(post.topic, "discussions"), body)])
    }

    fn reply(&self, post: &mut Post, thread: &Thread) -> Result<Vec<Step>> {
        let path = path(post.topic, &format!("discussions/{}/notes", segment(&thread.id)));
        Ok(vec![Step::post(path, json!({"body": post.marked()}))])
    }

    fn resolve(&self, _: &Source, topic: &Topic, thread: &Thread) -> Result<Step> {
        super::may_resolve(thread)?;
        let path = path(topic, &format!("discussions/{}", segment(&thread.id)));
        Ok(Step::Rest { method: Method::PUT, path, body: json!({"resolved": true}) })
    }

    /// A verdict and its text are two calls. The verdict goes first, so that a refused approval
    /// leaves no "looks good" behind.
    fn verdict(&self, post: &mut Post, approves: bool) -> Result<Plan> {
        let approve = Step::post(path(post.topic, "approve"), json!({"sha": post.request()?.head}));
        let verdict = match approves {
            true => (!has_approved(post.source, post.topic)?).then_some(approve),
            false => request_changes(post)?,
        };
        match (verdict, post.body.is_empty()) {
            (None, true) => Err(retired("you have approved it already")),
            (Some(verdict), true) => Ok(Plan::single(verdict, Proof::Approval)),
            (Some(verdict), false) => Ok(Plan {
                verdict_first: Some(approves),
                ..post.plan(vec![verdict, self.note(post)])
            }),
            (None, false) => {
                post.remarks
                    .push("That verdict stands already, so only the text is posted.".into());
                Ok(post.plan(vec![self.note(post)]))
            }
        }
    }

    fn retry(&self, job: &Job, id: u64) -> Result<Step> {
        Ok(Step::post(format!("/projects/{}/jobs/{id}/retry", segment(&job.project)), json!({})))
    }

    fn open(&self, request: &NewRequest) -> Step {
        let NewRequest { project, branch, target, title, body } = request;
        Step::post(
            format!("/projects/{}/merge_requests", segment(project)),
            json!({
                "source_branch": branch, "target_branch": target,
                "title": title, "description": body,
            }),
        )
    }

    fn find(
        &self,
        source: &Source,
        project: &str,
        branch: &str,
    ) -> Result<Option<Found>, ForgeError> {
        #[derive(Deserialize)]
        struct Listed {
            iid: u64,
            web_url: String,
            description: Option<String>,
            source_project_id: Option<u64>,
            target_project_id: Option<u64>,
        }
        let (project, branch) = (segment(project), segment(branch));
        let path =
            format!("/projects/{project}/merge_requests?state=opened&source_branch={branch}");
        let mut listed = source.client.get_all::<Listed>(&path)?.into_iter();
        Ok(listed.find(|it| it.source_project_id == it.target_project_id).map(|it| Found {
            number: it.iid,
            url: it.web_url,
            description: it.description.unwrap_or_default(),
        }))
    }
}

//! GitLab's writes: REST, and GraphQL for requesting changes.

use anyhow::Result;
use serde::Deserialize;
use serde_json::{Value, json};
use sha1::{Digest, Sha1};

use crate::common::text::hex;
use crate::worker::forge::post::{suggestion_range, unsupported};
use crate::worker::forge::{ForgeApi, Found, Post, Topic, TopicKind, Verdict};
use crate::worker::git::diff::{Position, Row};
use crate::worker::http::graphql::Operation;
use crate::worker::http::{ApiError, Call, segment};

/// Only recent releases have this mutation, so each server is asked for it first.
const REQUEST_CHANGES: &str = r#"
    query CanRequestChanges { __type(name: "MergeRequestRequestChangesInput") { name } }
    mutation RequestChanges($project: ID!, $iid: String!) {
        mergeRequestRequestChanges(input: {projectPath: $project, iid: $iid}) { errors }
    }"#;

pub fn path(topic: &Topic, rest: &str) -> String {
    let noun = if topic.locator.kind == TopicKind::Request { "merge_requests" } else { "issues" };
    format!("/projects/{}/{noun}/{}/{rest}", segment(&topic.locator.project), topic.locator.number)
}

fn has_approved(api: &ForgeApi, topic: &Topic) -> Result<bool, ApiError> {
    let approvals: Value = api.client.get(&path(topic, "approvals"))?;
    let mut approvers = approvals["approved_by"].as_array().into_iter().flatten();
    Ok(approvers.any(|approval| approval["user"]["username"] == *api.me))
}

/// Whether the owner's approval, or their request for changes, is in force.
pub fn verdict_stands(api: &ForgeApi, topic: &Topic, approves: bool) -> Result<bool, ApiError> {
    if approves {
        return has_approved(api, topic);
    }
    let mut reviews = topic.request.iter().flat_map(|request| &request.reviews);
    Ok(reviews.any(|it| it.author.is(&api.me) && it.verdict == Verdict::ChangesRequested))
}

/// One end of a range. Its code counts a line that one side lacks as that side's next.
fn range_end(at: &Position, row: usize) -> Value {
    let rows = &at.diff.rows;
    let next = |side: fn(&Row) -> Option<u32>| {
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

fn request_changes(post: &Post) -> Result<Option<Call>> {
    let probe = Operation::new(REQUEST_CHANGES, "CanRequestChanges");
    if post.api.client.query::<Value>(&probe, json!({}))?.data["__type"].is_null() {
        return Err(unsupported(
            "this GitLab has no call for requesting changes; \
             make this a `kind: note`, or do it in the browser",
        ));
    }
    let (request, me) = (post.request()?, &post.api.me);
    let mine = request.reviews.iter().find(|review| review.author.is(me));
    if mine.is_none() && !request.awaited.iter().any(|reviewer| reviewer.is(me)) {
        return Err(unsupported(
            "only a reviewer can request changes; add yourself in the browser",
        ));
    }
    let locator = &post.topic.locator;
    let variables = json!({"project": locator.project, "iid": locator.number.to_string()});
    let step = Call::mutation(REQUEST_CHANGES, "RequestChanges", variables);
    Ok(mine.is_none_or(|review| review.verdict != Verdict::ChangesRequested).then_some(step))
}

pub fn inline(post: &mut Post, at: &Position) -> Result<Vec<Call>> {
    let refs = post.request()?.diff_refs.as_ref().filter(|refs| refs.head_sha == at.head);
    let refs = refs.ok_or_else(|| unsupported("GitLab is still building the diff; try again"))?;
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
    Ok(vec![Call::post(path(post.topic, "discussions"), body)])
}

pub fn verdict(post: &Post, approves: bool) -> Result<Vec<Call>> {
    if !approves {
        return Ok(Vec::from_iter(request_changes(post)?));
    }
    let approve = Call::post(path(post.topic, "approve"), json!({"sha": post.request()?.head}));
    Ok(if has_approved(post.api, post.topic)? { Vec::new() } else { vec![approve] })
}

/// GitLab replaces only a note's last line, unless the fence says how many lines above it.
pub fn with_suggestion_range(body: &str, lines_above: u32) -> String {
    let widen = |line: &str| match suggestion_range(line) {
        Some("") if lines_above > 0 => format!("{}:-{lines_above}+0", line.trim_end()),
        _ => line.to_owned(),
    };
    body.lines().map(widen).collect::<Vec<_>>().join("\n")
}

pub fn find_request(
    api: &ForgeApi,
    project: &str,
    branch: &str,
) -> Result<Option<Found>, ApiError> {
    #[derive(Deserialize)]
    struct Listed {
        iid: u64,
        web_url: String,
        description: Option<String>,
        source_project_id: Option<u64>,
        target_project_id: Option<u64>,
    }
    let (project, branch) = (segment(project), segment(branch));
    let path = format!("/projects/{project}/merge_requests?state=opened&source_branch={branch}");
    let mut listed = api.client.get_all::<Listed>(&path)?.into_iter();
    Ok(listed.find(|it| it.source_project_id == it.target_project_id).map(|it| Found {
        number: it.iid,
        url: it.web_url,
        description: it.description.unwrap_or_default(),
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_suggestion_covers_the_notes_lines_unless_it_names_its_own() {
        assert_eq!(with_suggestion_range("```suggestion\na\n```", 2), "```suggestion:-2+0\na\n```");
        assert_eq!(with_suggestion_range("```suggestion:-1+1\n```", 2), "```suggestion:-1+1\n```");
    }
}

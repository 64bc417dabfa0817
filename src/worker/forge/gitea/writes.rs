//! Gitea's writes. Whatever goes on the code is part of a review.

use super::statuses;
use crate::common::text;
use crate::worker::forge::marker::is_marked;
use crate::worker::forge::prelude::*;
use crate::worker::http::Method;

const MERGE_STYLES: &[MergeMethod] = &[
    MergeMethod("merge", "allow_merge_commits", "a merge commit"),
    MergeMethod("rebase", "allow_rebase", "a rebase"),
    MergeMethod("rebase-merge", "allow_rebase_explicit", "a rebase and a merge commit"),
    MergeMethod("squash", "allow_squash_merge", "one squashed commit"),
    MergeMethod("fast-forward-only", "allow_fast_forward_only_merge", "a fast-forward"),
];

fn all_reviews(api: &ForgeApi, topic: &Topic) -> ApiResult<Vec<Value>> {
    api.client.get_all(&format!("{}?limit=50", path(topic, "pulls", "reviews")))
}

/// Gitea would publish the owner's pending review along with this one.
///
/// A send that is cut off leaves a pending review too. That holds nothing but agw's own texts,
/// whose drafts are still open, so it is deleted first.
fn submit(
    api: &ForgeApi,
    topic: &Topic,
    may_be_pending: bool,
    mut body: Value,
) -> Result<Vec<Call>> {
    let (client, reviews) = (&api.client, path(topic, "pulls", "reviews"));
    let mut calls = Vec::new();
    if may_be_pending {
        for pending in all_reviews(api, topic)? {
            if pending["state"] != "PENDING" || pending["user"]["login"] != *api.me {
                continue;
            }
            let path = format!("{reviews}/{}", pending["id"]);
            let comments: Vec<Value> = client.get(&format!("{path}/comments"))?;
            let mut texts = comments.iter().chain([&pending]).filter_map(|it| it["body"].as_str());
            ensure!(texts.all(|text| text.is_empty() || is_marked(text)), pending_review());
            calls.push(Call::delete(path));
        }
    }
    body["commit_id"] = json!(request_of(topic)?.head);
    calls.push(Call::post(reviews, body));
    Ok(calls)
}

fn on_line(post: &mut Post, path: &str, (side, line): (Side, u32)) -> Result<Write> {
    if has_suggestion(post.body) {
        post.remark("Gitea has no suggested changes: it shows this one as code.");
    }
    let position = if side == Side::New { "new_position" } else { "old_position" };
    let comment = json!({"path": path, position: line, "body": post.marked()});
    let calls = submit(
        post.api,
        post.topic,
        post.request()?.has_pending_review,
        json!({"event": event(None), "comments": [comment]}),
    )?;
    Ok(Write { calls, comment: Some(comment) })
}

fn event(approves: Option<bool>) -> &'static str {
    approves.map_or("COMMENT", |approves| if approves { "APPROVED" } else { "REQUEST_CHANGES" })
}

/// Forgejo gives its own version, and then the Gitea whose calls it has.
fn has_resolve_call(version: &str) -> bool {
    text::is_at_least(version.rsplit("gitea-").next().unwrap_or(version), "1.26")
}

/// Gitea does not say whether a request meets the rules of its `target` branch, so this works out
/// those that anyone may read.
fn check_rules(api: &ForgeApi, topic: &Topic, target: &Value) -> Result<()> {
    if let Some(needed @ 1..) = target["required_approvals"].as_u64() {
        let reviews = all_reviews(api, topic)?;
        let counts = |it: &&Value| {
            it["state"] == "APPROVED" && it["official"] == true && it["dismissed"] != true
        };
        let is_enough = reviews.iter().filter(counts).count() as u64 >= needed;
        ensure!(is_enough, unsupported(Obstacle::Approvals.to_string()));
    }
    if target["enable_status_check"] == true {
        let named = target["status_check_contexts"].as_array().into_iter().flatten();
        let named = Vec::from_iter(named.filter_map(Value::as_str));
        // A rule that names no check requires all of them.
        let required = if named.is_empty() { &["*"] } else { &named[..] };
        let unmet =
            statuses::unmet(api, &topic.locator.project, &request_of(topic)?.head, required)?;
        let cause = format!("its required checks must pass first: {}", unmet.join(", "));
        ensure!(unmet.is_empty(), unsupported(cause));
    }
    Ok(())
}

impl Writes for super::Gitea {
    fn find_open(&self, api: &ForgeApi, route: &Route) -> ApiResult<Option<Found>> {
        let path = format!("/repos/{}/pulls?state=open&limit=50", route.to.project);
        let is_it = |pull: &Value| {
            pull["head"]["label"] == *route.branch && pull["head"]["repo_id"] == route.from.id
        };
        let pull = api.client.get_all::<Value>(&path)?.into_iter().find(is_it);
        Ok(pull.and_then(|pull| serde_json::from_value(pull).ok()))
    }

    fn inline(&self, post: &mut Post, at: &Position) -> Result<Write> {
        if at.first != at.last {
            post.remark("Gitea has no multi-line comments, so this is posted on the last line.");
        }
        on_line(post, &at.diff.new_path, at.line(at.last))
    }

    /// Gitea shows the notes on one line as one thread.
    fn reply(&self, post: &mut Post, thread: &Thread) -> Result<Write> {
        match &thread.anchor {
            Some(Anchor { path, line: Some(line), side, .. }) => {
                post.remark(
                    "Gitea has no API for replies, so this is posted on the thread's line.",
                );
                on_line(post, path, (*side, *line))
            }
            _ => Ok(reply_in_conversation(post)),
        }
    }

    /// The server says only afterwards whether the owner may.
    fn resolve(&self, api: &ForgeApi, topic: &Topic, thread: &Thread) -> Result<Call> {
        let about: Value = api.client.get("/version")?;
        if !has_resolve_call(about["version"].as_str().unwrap_or_default()) {
            let cause = "Forgejo, and Gitea before 1.26, have no API for resolving a thread";
            bail!(unsupported(format!("{cause}; do it in the browser")));
        }
        let (project, comment) = (&topic.locator.project, segment(&thread.id));
        Ok(Call::post(format!("/repos/{project}/pulls/comments/{comment}/resolve"), json!({})))
    }

    fn verdict(&self, post: &Post, approves: bool) -> Result<Vec<Call>> {
        refuse_own_request(post)?;
        submit(
            post.api,
            post.topic,
            post.request()?.has_pending_review,
            json!({"event": event(Some(approves)), "body": post.marked()}),
        )
    }

    fn review(&self, review: &NewReview) -> Result<Vec<Call>> {
        let (event, body) = (event(review.approves), review.summary());
        let body = json!({"event": event, "body": body, "comments": review.comments});
        // Asked afresh, since the request was read before all of its drafts were checked.
        submit(review.api, review.topic, true, body)
    }

    /// Gitea keeps a request for a review after a review without a verdict, and would take the new
    /// one for a repeat.
    fn request_review(&self, _: &ForgeApi, topic: &Topic, logins: &[&str]) -> Result<Vec<Call>> {
        let (path, body) =
            (path(topic, "pulls", "requested_reviewers"), json!({"reviewers": logins}));
        let withdraw =
            Call::Rest { method: Method::DELETE, path: path.clone(), body: body.clone() };
        Ok(vec![withdraw, Call::post(path, body)])
    }

    fn merge(&self, api: &ForgeApi, topic: &Topic) -> Result<Merge> {
        let (project, request) = (&topic.locator.project, request_of(topic)?);
        let settings: Value = api.client.get(&format!("/repos/{project}"))?;
        let target: Value = api
            .client
            .get(&format!("/repos/{project}/branches/{}", segment(&request.target_branch)))?;
        may_merge(target["user_can_merge"] == true)?;
        check_rules(api, topic, &target)?;
        let default = settings["default_merge_style"].as_str().unwrap_or("merge");
        let (style, method) = MergeMethod::choose(MERGE_STYLES, default, &settings)?;
        let deletes_branch = settings["default_delete_branch_after_merge"] == true;
        let body = json!({"Do": style, "head_commit_id": request.head, "delete_branch_after_merge": deletes_branch});
        Ok(Merge {
            call: Call::post(path(topic, "pulls", "merge"), body),
            method: method.into(),
            deletes_branch,
        })
    }

    fn explain(&self, _: &Call, error: &ApiError) -> Option<&'static str> {
        let is_checking = matches!(error, ApiError::Status { code: 405, message } if message.contains("try again later"));
        is_checking.then_some(
            "Gitea is still checking whether it can be merged; confirm again in a moment",
        )
    }

    fn retry(&self, _: &Job, _: u64) -> Result<Call> {
        Err(unsupported("Gitea has no API for retrying a job; do it in the browser"))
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

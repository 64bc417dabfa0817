//! GitHub's writes: REST, and GraphQL for resolving.

use crate::worker::forge::marker;
use crate::worker::forge::prelude::*;

const LONGEST_TEXT: usize = 65_536;

/// Whatever goes on the code, and any verdict, is part of a review.
fn may_review(topic: &Topic, text: &str) -> Result<()> {
    ensure!(!request_of(topic)?.has_pending_review, pending_review());
    let too_long = format!("GitHub takes at most {LONGEST_TEXT} characters; shorten it");
    ensure!(text.chars().count() <= LONGEST_TEXT, unsupported(too_long));
    Ok(())
}

fn submit(topic: &Topic, approves: Option<bool>, text: &str, notes: &[Value]) -> Result<Vec<Call>> {
    may_review(topic, text)?;
    let event = approves.map_or("COMMENT", |yes| if yes { "APPROVE" } else { "REQUEST_CHANGES" });
    let head = &request_of(topic)?.head;
    let body = json!({"event": event, "commit_id": head, "body": text, "comments": notes});
    Ok(vec![Call::post(path(topic, "pulls", "reviews"), body)])
}

impl Writes for super::Github {
    fn find_open(&self, api: &ForgeApi, route: &Route) -> ApiResult<Option<Found>> {
        let (project, head) = (&route.to.project, segment(&route.owner_and_branch()));
        let path = format!("/repos/{project}/pulls?state=open&head={head}");
        Ok(api.client.get::<Vec<Found>>(&path)?.into_iter().next())
    }

    fn inline(&self, post: &mut Post, at: &Position) -> Result<Write> {
        may_review(post.topic, &post.marked())?;
        if !(at.first..=at.last).all(|row| at.diff.is_in_hunk(row)) {
            bail!(unsupported(
                "GitHub takes notes only on the lines that its diff shows, within one hunk; \
                 pick such a line, or make this a `kind: note`",
            ));
        }
        let end = |row: usize| match at.line(row) {
            (Side::New, line) => (json!("RIGHT"), json!(line)),
            (Side::Old, line) => (json!("LEFT"), json!(line)),
        };
        let mut body = json!({"body": post.marked(), "path": at.diff.new_path});
        (body["side"], body["line"]) = end(at.last);
        if at.first != at.last {
            (body["start_side"], body["start_line"]) = end(at.first);
        }
        let comment = Some(body.clone());
        body["commit_id"] = json!(at.head);
        Ok(Write { calls: vec![Call::post(path(post.topic, "pulls", "comments"), body)], comment })
    }

    /// The call for a whole review takes no replies.
    fn reply(&self, post: &mut Post, thread: &Thread) -> Result<Write> {
        let Some(root) = thread.notes.first().filter(|_| thread.kind == ThreadKind::Discussion)
        else {
            return Ok(reply_in_conversation(post));
        };
        may_review(post.topic, &post.marked())?;
        let path = path(post.topic, "pulls", &format!("comments/{}/replies", segment(&root.id)));
        Ok(Write { calls: vec![Call::post(path, post.text_only())], comment: None })
    }

    fn verdict(&self, post: &Post, approves: bool) -> Result<Vec<Call>> {
        refuse_own_request(post)?;
        submit(post.topic, Some(approves), &post.marked(), &[])
    }

    fn review(&self, review: &NewReview) -> Result<Vec<Call>> {
        // GitHub's documentation requires a text, and a marker does not show.
        let text = Some(review.summary()).filter(|text| !text.is_empty());
        let text = text.unwrap_or_else(|| marker::new("review"));
        submit(review.topic, review.approves, &text, &review.comments)
    }

    fn resolve(&self, _: &ForgeApi, _: &Topic, thread: &Thread) -> Result<Call> {
        may_resolve(thread)?;
        let variables = json!({"thread": thread.id});
        Ok(Call::mutation(include_str!("mutations.graphql"), "Resolve", variables))
    }

    fn merge(&self, api: &ForgeApi, topic: &Topic) -> Result<Merge> {
        let mut variables = super::repository(&topic.locator.project);
        variables["number"] = json!(topic.locator.number);
        let rules =
            &api.client.query_whole(&super::operation("MergeRules"), variables)?["repository"];
        may_merge(matches!(
            rules["viewerPermission"].as_str(),
            Some("WRITE" | "MAINTAIN" | "ADMIN")
        ))?;
        let has_queue = rules["pullRequest"]["isMergeQueueEnabled"] == true;
        ensure!(
            !has_queue,
            unsupported("its target has a merge queue; add it to that in the browser")
        );
        let methods = [
            MergeMethod("merge", "mergeCommitAllowed", "a merge commit"),
            MergeMethod("squash", "squashMergeAllowed", "one squashed commit"),
            MergeMethod("rebase", "rebaseMergeAllowed", "a rebase"),
        ];
        let default = rules["viewerDefaultMergeMethod"].as_str().unwrap_or("merge");
        let (name, method) = MergeMethod::choose(&methods, default, rules)?;
        let body = json!({"sha": request_of(topic)?.head, "merge_method": name});
        let deletes_branch = rules["deleteBranchOnMerge"] == true;
        Ok(Merge {
            call: Call::put(path(topic, "pulls", "merge"), body),
            method: method.into(),
            deletes_branch,
        })
    }

    fn retry(&self, job: &Job, id: u64) -> Result<Call> {
        let cause = "GitHub retries no job while its workflow is still running; wait for that";
        ensure!(!job.is_in_running_workflow, unsupported(cause));
        Ok(Call::post(format!("/repos/{}/actions/jobs/{id}/rerun", job.project), json!({})))
    }
}

//! GitLab's writes: REST, and GraphQL for requesting changes.

use sha1::{Digest, Sha1};

use crate::common::text::hex;
use crate::worker::forge::marker::is_marked;
use crate::worker::forge::prelude::*;
use crate::worker::git::diff::Row;

const MUTATIONS: &str = include_str!("mutations.graphql");

fn path(topic: &Topic, rest: &str) -> String {
    format!("{}/{rest}", super::topic_path(topic))
}

/// One end of a range. If one side lacks the line, `line_code` has that side's next line.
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
    let (request, me) = (post.request()?, &post.api.me);
    let mine = request.reviews.iter().find(|review| review.author.is(me));
    if mine.is_none() && !request.awaited.iter().any(|reviewer| reviewer.is(me)) {
        bail!(unsupported("only a reviewer can request changes; add yourself in the browser"));
    }
    let locator = &post.topic.locator;
    let variables = json!({"project": locator.project, "iid": locator.number.to_string()});
    let call = Call::mutation(MUTATIONS, "RequestChanges", variables);
    Ok(mine.is_none_or(|review| review.verdict != Verdict::ChangesRequested).then_some(call))
}

impl Writes for super::Gitlab {
    fn find_open(&self, api: &ForgeApi, route: &Route) -> ApiResult<Option<Found>> {
        #[derive(Deserialize)]
        struct Listed {
            #[serde(flatten)]
            found: Found,
            source_project_id: Option<u64>,
            target_project_id: Option<u64>,
        }
        let (project, branch) = (segment(&route.to.project), segment(&route.branch));
        let path =
            format!("/projects/{project}/merge_requests?state=opened&source_branch={branch}");
        let mut listed = api.client.get_all::<Listed>(&path)?.into_iter();
        let fork = route.is_from_fork().then_some(route.from.id);
        Ok(listed
            .find(|it| it.source_project_id == fork.or(it.target_project_id))
            .map(|it| it.found))
    }

    fn verdict_stands(&self, api: &ForgeApi, topic: &Topic, approves: bool) -> ApiResult<bool> {
        if approves {
            let approvals: Value = api.client.get(&path(topic, "approvals"))?;
            let mut approvers = approvals["approved_by"].as_array().into_iter().flatten();
            return Ok(approvers.any(|approval| approval["user"]["username"] == *api.me));
        }
        let mut reviews = topic.request.iter().flat_map(|request| &request.reviews);
        Ok(reviews.any(|it| it.author.is(&api.me) && it.verdict == Verdict::ChangesRequested))
    }

    /// GitLab replaces only a note's last line, unless the fence says how many lines above it.
    fn inline_text(&self, body: &str, lines_above: u32) -> String {
        let widen = |line: &str| match suggestion_range(line) {
            Some("") if lines_above > 0 => format!("{}:-{lines_above}+0", line.trim_end()),
            _ => line.to_owned(),
        };
        body.lines().map(widen).collect::<Vec<_>>().join("\n")
    }

    fn inline(&self, post: &mut Post, at: &Position) -> Result<Write> {
        let refs = post.request()?.diff_refs.as_ref().filter(|it| it.head_sha == at.head);
        let refs = refs.ok_or(unsupported("GitLab is still building the diff; try again"))?;
        let mut position = json!({
            "position_type": "text",
            "base_sha": refs.base_sha, "start_sha": refs.start_sha, "head_sha": refs.head_sha,
            "old_path": at.diff.old_path, "new_path": at.diff.new_path,
        });
        if at.diff.rows.iter().any(Row::is_changed) {
            // An unchanged line needs both numbers.
            let row = &at.diff.rows[at.last];
            for (key, line) in [("old_line", row.old), ("new_line", row.new)] {
                line.into_iter().for_each(|line| position[key] = json!(line));
            }
            if at.first != at.last {
                position["line_range"] =
                    json!({"start": range_end(at, at.first), "end": range_end(at, at.last)});
            }
        } else {
            post.remark(
                "Only the file's name or mode changes, so this is posted on the whole file.",
            );
            position["position_type"] = json!("file");
        }
        let body = json!({"body": post.marked(), "position": position});
        let comment = Some(json!({"note": post.marked(), "position": position}));
        Ok(Write { calls: vec![Call::post(path(post.topic, "discussions"), body)], comment })
    }

    /// `bulk_publish` takes every draft note of the owner's along. Those with a marker were left
    /// by a send that was cut off, and their drafts are still open, so they are deleted first.
    fn review(&self, review: &NewReview) -> Result<Vec<Call>> {
        let left = self.staged(review.api, review.topic)?;
        ensure!(left.iter().all(|note| is_marked(&note.text)), pending_review());
        let texts = review.texts.iter().map(|text| json!({"note": text}));
        let notes = review.comments.iter().cloned().chain(texts);
        let stage = notes.map(|note| Call::post(path(review.topic, "draft_notes"), note));
        let publish = Call::post(path(review.topic, "draft_notes/bulk_publish"), json!({}));
        Ok(left.into_iter().map(|note| note.delete).chain(stage).chain([publish]).collect())
    }

    fn staged(&self, api: &ForgeApi, topic: &Topic) -> ApiResult<Vec<Staged>> {
        #[derive(Deserialize)]
        struct DraftNote {
            id: u64,
            note: String,
        }
        let staged = |DraftNote { id, note }| {
            let path = path(topic, &format!("draft_notes/{id}"));
            Staged { text: note, delete: Call::delete(path) }
        };
        Ok(api.client.get_all(&path(topic, "draft_notes"))?.into_iter().map(staged).collect())
    }

    fn verdict(&self, post: &Post, approves: bool) -> Result<Vec<Call>> {
        if !approves {
            return Ok(Vec::from_iter(request_changes(post)?));
        }
        let approve = Call::post(path(post.topic, "approve"), json!({"sha": post.request()?.head}));
        Ok(if self.verdict_stands(post.api, post.topic, true)? { vec![] } else { vec![approve] })
    }

    fn note(&self, post: &Post) -> Call {
        Call::post(path(post.topic, "notes"), post.text_only())
    }

    fn reply(&self, post: &mut Post, thread: &Thread) -> Result<Write> {
        if thread.kind != ThreadKind::Discussion && post.topic.request.is_some() {
            post.remark("A reply makes that comment an open thread, which may hold up the merge.");
        }
        let path = path(post.topic, &format!("discussions/{}/notes", segment(&thread.id)));
        let comment = json!({"note": post.marked(), "in_reply_to_discussion_id": thread.id});
        Ok(Write { calls: vec![Call::post(path, post.text_only())], comment: Some(comment) })
    }

    fn resolve(&self, _: &ForgeApi, topic: &Topic, thread: &Thread) -> Result<Call> {
        may_resolve(thread)?;
        let path = path(topic, &format!("discussions/{}", segment(&thread.id)));
        Ok(Call::put(path, json!({"resolved": true})))
    }

    fn request_review(&self, api: &ForgeApi, topic: &Topic, logins: &[&str]) -> Result<Vec<Call>> {
        let reviewers: Vec<Value> = api.client.get_all(&path(topic, "reviewers"))?;
        let ask = |login: &&str| {
            let is_them = |it: &&Value| {
                it["user"]["username"].as_str().is_some_and(|it| it.eq_ignore_ascii_case(login))
            };
            let Some(reviewer) = reviewers.iter().find(is_them) else {
                bail!(unsupported(format!(
                    "{login} is not among its reviewers; add them in the browser"
                )))
            };
            let (Locator { project, number, .. }, id) = (&topic.locator, &reviewer["user"]["id"]);
            let user = format!("gid://gitlab/User/{id}");
            let variables = json!({"project": project, "iid": number.to_string(), "user": user});
            Ok(Call::mutation(MUTATIONS, "RequestReview", variables))
        };
        logins.iter().map(ask).collect()
    }

    fn merge(&self, api: &ForgeApi, topic: &Topic) -> Result<Merge> {
        let project: Value =
            api.client.get(&format!("/projects/{}", segment(&topic.locator.project)))?;
        let request: Value = api.client.get(&super::topic_path(topic))?;
        may_merge(request["user"]["can_merge"] == true)?;
        // This call would go past the train.
        let has_train = project["merge_trains_enabled"] == true;
        ensure!(
            !has_train,
            unsupported("the project has a merge train; add it to that in the browser")
        );
        let squashes = request["squash_on_merge"].as_bool().unwrap_or(request["squash"] == true);
        let method =
            if project["merge_method"] == "ff" { "a fast-forward" } else { "a merge commit" };
        let method = format!("{}{method}", if squashes { "one squashed commit and " } else { "" });
        let deletes_branch = request["force_remove_source_branch"] == true;
        let body = json!({
            "sha": request_of(topic)?.head, "squash": squashes, "should_remove_source_branch": deletes_branch,
        });
        Ok(Merge { call: Call::put(path(topic, "merge"), body), method, deletes_branch })
    }

    fn retry(&self, job: &Job, id: u64) -> Result<Call> {
        Ok(Call::post(format!("/projects/{}/jobs/{id}/retry", segment(&job.project)), json!({})))
    }

    fn open(&self, request: &NewRequest) -> Call {
        let NewRequest { route, target, title, body } = request;
        let mut body = json!({
            "source_branch": route.branch, "target_branch": target, "title": title, "description": body,
        });
        if route.is_from_fork() {
            body["target_project_id"] = json!(route.to.id);
        }
        Call::post(format!("/projects/{}/merge_requests", segment(&route.from.project)), body)
    }

    /// A server cannot be asked beforehand which mutations it has. And the token has just been
    /// used, so a 401 is about the call.
    fn explain(&self, call: &Call, error: &ApiError) -> Option<&'static str> {
        match (call, error) {
            (_, ApiError::UnknownField(name)) if name == "mergeRequestRequestChanges" => Some(
                "this GitLab has no API for requesting changes; \
                 make this a `kind: note`, or do it in the browser",
            ),
            (Call::Rest { path, .. }, ApiError::Unauthorized) if path.ends_with("/approve") => {
                Some(
                    "GitLab does not let you approve this; the project may forbid approval by the author and committers, or require your password",
                )
            }
            (Call::Rest { path, .. }, ApiError::Unauthorized) if path.ends_with("/merge") => {
                Some("GitLab does not let you merge this; ask someone who may")
            }
            _ => None,
        }
    }

    fn refusal(&self, answer: &Value) -> Option<String> {
        let mut payloads = answer.as_object()?.values();
        payloads.find_map(|payload| payload["errors"][0].as_str()).map(str::to_owned)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_suggestion_covers_the_notes_lines_unless_it_names_its_own() {
        let posted = |text| super::super::Gitlab.inline_text(text, 2);
        assert_eq!(posted("```suggestion\na\n```"), "```suggestion:-2+0\na\n```");
        assert_eq!(posted("```suggestion:-1+1\n```"), "```suggestion:-1+1\n```");
    }
}

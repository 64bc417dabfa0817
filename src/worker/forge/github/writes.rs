//! GitHub's writes: REST, and GraphQL for resolving.

use crate::worker::forge::prelude::*;

const LONGEST_TEXT: usize = 65_536;

/// Whatever goes on the code, and any verdict, is part of a review.
fn may_review(post: &Post) -> Result<()> {
    ensure!(!post.request()?.has_pending_review, pending_review());
    let too_long = format!("GitHub takes at most {LONGEST_TEXT} characters; shorten it");
    ensure!(post.marked().chars().count() <= LONGEST_TEXT, unsupported(too_long));
    Ok(())
}

impl Writes for super::Github {
    fn find_open(&self, api: &ForgeApi, project: &str, branch: &str) -> ApiResult<Option<Found>> {
        let head = segment(&format!("{}:{branch}", project.split('/').next().unwrap_or_default()));
        let path = format!("/repos/{project}/pulls?state=open&head={head}");
        Ok(api.client.get::<Vec<Found>>(&path)?.into_iter().next())
    }

    fn inline(&self, post: &mut Post, at: &Position) -> Result<Vec<Call>> {
        may_review(post)?;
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
        let mut body =
            json!({"body": post.marked(), "commit_id": at.head, "path": at.diff.new_path});
        (body["side"], body["line"]) = end(at.last);
        if at.first != at.last {
            (body["start_side"], body["start_line"]) = end(at.first);
        }
        Ok(vec![Call::post(path(post.topic, "pulls", "comments"), body)])
    }

    fn reply(&self, post: &mut Post, thread: &Thread) -> Result<Vec<Call>> {
        let Some(root) = thread.notes.first().filter(|_| thread.kind == ThreadKind::Discussion)
        else {
            return Ok(reply_in_conversation(post));
        };
        may_review(post)?;
        let path = path(post.topic, "pulls", &format!("comments/{}/replies", segment(&root.id)));
        Ok(vec![Call::post(path, post.text_only())])
    }

    fn verdict(&self, post: &Post, approves: bool) -> Result<Vec<Call>> {
        refuse_own_request(post)?;
        may_review(post)?;
        let event = if approves { "APPROVE" } else { "REQUEST_CHANGES" };
        let body =
            json!({"event": event, "commit_id": post.request()?.head, "body": post.marked()});
        Ok(vec![Call::post(path(post.topic, "pulls", "reviews"), body)])
    }

    fn resolve(&self, _: &ForgeApi, _: &Topic, thread: &Thread) -> Result<Call> {
        may_resolve(thread)?;
        let variables = json!({"thread": thread.id});
        Ok(Call::mutation(include_str!("mutations.graphql"), "Resolve", variables))
    }

    fn retry(&self, job: &Job, id: u64) -> Result<Call> {
        Ok(Call::post(format!("/repos/{}/actions/jobs/{id}/rerun", job.project), json!({})))
    }
}

//! What the GitLab and GitHub stand-ins do with a write. Each checks it as its documentation says
//! that the real one does.

use agw::worker::forge::{ForgeKind, TopicState, Verdict};
use serde_json::{Value, json};

use crate::forges::data::{ForgeData, Place};
use crate::forges::gitlab::{number_of, reviewers};
use crate::forges::work_copy::git;
use crate::forges::{Call, JobState, OWNER, Reply};

/// A line of a diff, by its old and its new number.
type Line = (Option<u32>, Option<u32>);

pub fn answer(data: &mut ForgeData, call: &Call) -> Option<Reply> {
    let segments = call.segments();
    let segments: Vec<&str> = segments.iter().map(String::as_str).collect();
    match &segments[..] {
        ["api", "graphql"] => mutation(data, call),
        ["api", "v4", "projects", project, rest @ ..] => gitlab(data, call, project, rest),
        ["api", "v3", "repos", owner, name, rest @ ..] => {
            github(data, call, &format!("{owner}/{name}"), rest)
        }
        _ => None,
    }
}

fn refuse(status: u16, message: &str) -> Option<Reply> {
    Some(Reply::json(status, json!({"message": message})))
}

fn created(id: u64) -> Option<Reply> {
    Some(Reply::json(201, json!({"id": id})))
}

fn number(value: &Value) -> Option<u32> {
    value.as_u64().map(|it| it as u32)
}

/// The hunks of one file in a request's diff, with this many lines of context.
fn hunks(data: &ForgeData, at: usize, path: &str, context: u32) -> Vec<Vec<Line>> {
    let request = &data.topics[at];
    // Gitaly pairs files that are less alike than git does.
    let renames = if data.kind == ForgeKind::Gitlab { "-M30%" } else { "-M" };
    let diff = |more: &[&str]| {
        let both = ["--literal-pathspecs", "diff", renames, &request.merge_base, &request.head];
        git(&data.bare(&request.project), &[&both, more].concat())
    };
    // The patch of a whole large request would take longer than all that the benchmarks time.
    let listed = diff(&["--name-status"]);
    let entry = listed.lines().find(|line| line.ends_with(&format!("\t{path}")));
    let old = entry.and_then(|line| line.split('\t').nth(1)).unwrap_or(path);
    let patch = diff(&[&format!("-U{context}"), "--", old, path]);
    let file = patch.split("diff --git ").find(|it| it.contains(&format!(" b/{path}\n")));
    let hunk = |text: &str| {
        let start = |word| text.split(' ').nth(word).unwrap()[1..].split(',').next().unwrap();
        let [mut old, mut new] = [0, 1].map(|word| start(word).parse::<u32>().unwrap()..);
        let line = |line: &str| match line.chars().next() {
            Some('+') => (None, new.next()),
            Some('-') => (old.next(), None),
            _ => (old.next(), new.next()),
        };
        text.lines().skip(1).map(line).collect()
    };
    file.unwrap_or_default().split("\n@@ ").skip(1).map(hunk).collect()
}

fn add_inline(
    data: &mut ForgeData,
    at: usize,
    path: &str,
    line: Line,
    body: &str,
) -> Option<Reply> {
    let head = data.topics[at].head.clone();
    let place = Place { path: path.into(), old_line: line.0, new_line: line.1, head };
    created(data.add_thread(at, OWNER, body, Some(place)))
}

fn rerun(data: &mut ForgeData, id: &str) -> Option<Reply> {
    let new_id = data.new_id();
    let is_running =
        data.topics.iter().flat_map(|it| &it.jobs).any(|it| it.state == JobState::Running);
    if data.kind == ForgeKind::Github && is_running {
        return refuse(403, "The workflow run containing this job is already running");
    }
    let mut jobs = data.topics.iter_mut().flat_map(|topic| &mut topic.jobs);
    let job = jobs.find(|job| job.id.to_string() == id)?;
    (job.id, job.state) = (new_id, JobState::Running);
    created(new_id)
}

fn open(
    data: &mut ForgeData,
    project: &str,
    (source, branch): (&str, &str),
    [title, body]: [&Value; 2],
) -> Option<Reply> {
    if git(&data.bare(source), &["branch", "--list", branch]).is_empty() {
        return refuse(422, "no such branch");
    } else if !of_branch(data, branch).is_empty() {
        return refuse(409, "a request already exists");
    }
    let at = data.open_issue(project, OWNER, title.as_str()?, body.as_str()?);
    data.edit(at, |it| {
        (it.is_request, it.source_project, it.source_branch) = (true, source.into(), branch.into())
    });
    data.follow_branches(at);
    Some(Reply::json(201, of_branch(data, branch).remove(0)))
}

fn merge(data: &mut ForgeData, at: usize, sha: &Value, squashes: bool) -> Option<Reply> {
    let request = &data.topics[at];
    if request.state != TopicState::Open || request.approvers().len() < data.approvals_needed {
        return refuse(405, "Method Not Allowed");
    } else if !sha.is_null() && *sha != request.head {
        return refuse(409, "the head is not the one that was named");
    }
    data.merge(at, squashes);
    Some(Reply::json(200, json!({})))
}

fn of_branch(data: &ForgeData, branch: &str) -> Vec<Value> {
    let [number, url, body] = match data.kind {
        ForgeKind::Gitlab => ["iid", "web_url", "description"],
        _ => ["number", "html_url", "body"],
    };
    (data.topics.iter().filter(|topic| topic.source_branch == branch))
        .map(|it| json!({number: it.number, url: format!("{}/{}", data.url, it.number), body: it.body,
            "source_project_id": number_of(&it.source_project), "target_project_id": number_of(&it.project),
        }))
        .collect()
}

fn mutation(data: &mut ForgeData, call: &Call) -> Option<Reply> {
    let variables = &call.body["variables"];
    let data = match call.operation() {
        "Resolve" => {
            let id = variables["thread"].as_str()?.strip_prefix("THREAD_")?.parse().ok()?;
            data.thread(0, id).is_resolved = true;
            json!({"resolveReviewThread": {"thread": {"isResolved": true}}})
        }
        "RequestReview" => {
            let at = data.find(
                variables["project"].as_str()?,
                variables["iid"].as_str()?.parse().ok()?,
                true,
            )?;
            let is_them = |login: &&str| {
                variables["user"] == format!("gid://gitlab/User/{}", number_of(login))
            };
            let reviewer = reviewers(&data.topics[at]).into_iter().find(is_them).map(str::to_owned);
            reviewer.iter().for_each(|login| data.ask(at, login));
            let errors = Vec::from_iter(reviewer.is_none().then_some("Reviewer not found"));
            json!({"mergeRequestReviewerRereview": {"errors": errors}})
        }
        "RequestChanges" => {
            let iid = variables["iid"].as_str()?.parse().ok()?;
            let at = data.find(variables["project"].as_str()?, iid, true)?;
            data.review(at, OWNER, Some(Verdict::ChangesRequested), "");
            json!({"mergeRequestRequestChanges": {"errors": []}})
        }
        _ => return None,
    };
    Some(Reply::json(200, json!({"data": data})))
}

fn gitlab(data: &mut ForgeData, call: &Call, project: &str, rest: &[&str]) -> Option<Reply> {
    let sent = &call.body;
    let (at, rest) = match (&*call.method, rest) {
        ("POST", ["jobs", id, "retry"]) => return rerun(data, id),
        ("GET", ["merge_requests"]) => {
            return Some(Reply::json(200, of_branch(data, &call.query["source_branch"]).into()));
        }
        ("POST", ["merge_requests"]) => {
            let is_target = |it: &&String| sent["target_project_id"] == number_of(it);
            let target = data.forks.get(project).filter(is_target).cloned();
            let source = (project, sent["source_branch"].as_str()?);
            return open(
                data,
                target.as_deref().unwrap_or(project),
                source,
                [&sent["title"], &sent["description"]],
            );
        }
        (_, [noun, iid, rest @ ..]) => {
            (data.find(project, iid.parse().ok()?, *noun == "merge_requests")?, rest)
        }
        _ => return None,
    };
    let body = sent["body"].as_str().unwrap_or_default();
    if body.lines().any(|line| line.trim_end() == "/merge") {
        data.topics[at].state = TopicState::Merged;
    }
    match (&*call.method, rest) {
        ("PUT", ["merge"]) => merge(data, at, &sent["sha"], sent["squash"] == true),
        ("POST", ["notes"]) => created(data.comment(at, OWNER, body)),
        ("POST", ["discussions"]) => discuss(data, at, sent, body),
        ("GET", ["draft_notes"]) => {
            Some(Reply::json(200, data.topics[at].draft_notes.clone().into()))
        }
        ("POST", ["draft_notes"]) => {
            let (id, mut note) = (data.new_id(), sent.clone());
            note["id"] = json!(id);
            note["note"].as_str()?;
            // `DraftNote` allows an author one for each discussion.
            let (key, mut staged) =
                ("in_reply_to_discussion_id", data.topics[at].draft_notes.iter());
            if !note[key].is_null() && staged.any(|other| other[key] == note[key]) {
                return refuse(400, "Author has already been taken");
            }
            data.topics[at].draft_notes.push(note);
            created(id)
        }
        ("DELETE", ["draft_notes", id]) => {
            let (notes, id) = (&mut data.topics[at].draft_notes, id.parse::<u64>().ok()?);
            notes.remove(notes.iter().position(|note| note["id"] == id)?);
            Some(Reply::text(204, ""))
        }
        // As `DraftNotes::PublishService`: all of them, and one that is not valid is lost in silence.
        ("POST", ["draft_notes", "bulk_publish"]) => {
            for note in std::mem::take(&mut data.topics[at].draft_notes) {
                let body = note["note"].as_str()?;
                match (note["in_reply_to_discussion_id"].as_str(), note["position"].is_null()) {
                    (Some(thread), _) => _ = data.reply(at, thread.parse().ok()?, OWNER, body),
                    (None, true) => _ = data.comment(at, OWNER, body),
                    (None, false) => _ = discuss(data, at, &note, body),
                }
            }
            Some(Reply::text(204, ""))
        }
        ("POST", ["discussions", id, "notes"]) => {
            created(data.reply(at, id.parse().ok()?, OWNER, body))
        }
        ("PUT", ["discussions", id]) => {
            data.thread(at, id.parse().ok()?).is_resolved = sent["resolved"] == true;
            Some(Reply::json(200, json!({"id": id})))
        }
        ("POST", ["approve"]) if sent["sha"] != data.topics[at].head => {
            refuse(409, "SHA does not match HEAD of source branch")
        }
        // Whoever is not eligible gets the status of a dead token.
        ("POST", ["approve"]) if data.topics[at].author == OWNER => refuse(401, "401 Unauthorized"),
        ("POST", ["approve"]) => created(data.review(at, OWNER, Some(Verdict::Approved), "")),
        ("GET", ["approvals"]) => {
            let reviews = data.topics[at].reviews.iter();
            let approved = reviews.filter(|review| review.verdict == Some(Verdict::Approved));
            let by: Value =
                approved.map(|it| json!({"user": {"username": it.note.author}})).collect();
            Some(Reply::json(200, json!({"approved_by": by})))
        }
        _ => None,
    }
}

fn discuss(data: &mut ForgeData, at: usize, sent: &Value, body: &str) -> Option<Reply> {
    let (position, request) = (&sent["position"], &data.topics[at]);
    let path = position["new_path"].as_str()?;
    let line = (number(&position["old_line"]), number(&position["new_line"]));
    let lines = hunks(data, at, path, 100_000).concat();
    let is_end = |end: &Value| {
        let code = end["line_code"].as_str().unwrap_or_default();
        code.split('_').map(str::len).next() == Some(40)
            && lines.contains(&(number(&end["old_line"]), number(&end["new_line"])))
    };
    let range = &position["line_range"];
    let is_on_file = position["position_type"] == "file";
    let is_valid = (is_on_file || position["position_type"] == "text")
        && position["old_path"].is_string()
        && position["base_sha"] == request.merge_base
        && position["start_sha"] == request.target_head
        && position["head_sha"] == request.head
        && (is_on_file || lines.contains(&line))
        && (range.is_null() || (is_end(&range["start"]) && is_end(&range["end"])));
    if !is_valid {
        return refuse(400, "400 Bad request - Note {:line_code=>[\"must be a valid line code\"]}");
    }
    add_inline(data, at, path, line, body)
}

/// The line that a GitHub comment is on, if its diff shows that.
fn commented_line(data: &ForgeData, at: usize, sent: &Value) -> Option<Line> {
    let find = |hunk: &[Line], prefix: &str| {
        let line = number(&sent[format!("{prefix}line")])?;
        let is_left = sent[format!("{prefix}side")] == "LEFT";
        hunk.iter().position(|it| Some(line) == if is_left { it.0 } else { it.1 })
    };
    hunks(data, at, sent["path"].as_str()?, 3).into_iter().find_map(|hunk| {
        let last = find(&hunk, "")?;
        (sent["start_line"].is_null() || find(&hunk, "start_")? < last).then_some(hunk[last])
    })
}

fn github(data: &mut ForgeData, call: &Call, project: &str, rest: &[&str]) -> Option<Reply> {
    let sent = &call.body;
    let body = sent["body"].as_str().unwrap_or_default();
    let (at, rest) = match (&*call.method, rest) {
        ("POST", ["actions", "jobs", id, "rerun"]) => return rerun(data, id),
        ("GET", ["pulls"]) => {
            let branch = call.query["head"].split_once(':')?.1;
            return Some(Reply::json(200, of_branch(data, branch).into()));
        }
        ("POST", ["pulls"]) => {
            let head = sent["head"].as_str()?;
            let fork = head.split_once(':').and_then(|(owner, branch)| {
                let mut forks = data.forks.iter().filter(|(_, parent)| *parent == project);
                Some((
                    forks.find(|(fork, _)| fork.starts_with(&format!("{owner}/")))?.0.clone(),
                    branch,
                ))
            });
            let source = fork.as_ref().map_or((project, head), |(fork, branch)| (fork, branch));
            return open(data, project, source, [&sent["title"], &sent["body"]]);
        }
        ("POST", ["issues", number, "comments"]) => {
            let at = data.topics.iter().position(|it| it.number.to_string() == *number)?;
            return created(data.comment(at, OWNER, body));
        }
        ("PUT", ["pulls", number, "merge"]) => {
            let at = data.find(project, number.parse().ok()?, true)?;
            return merge(data, at, &sent["sha"], sent["merge_method"] == "squash");
        }
        ("POST", ["pulls", number, "requested_reviewers"]) => {
            let at = data.find(project, number.parse().ok()?, true)?;
            sent["reviewers"]
                .as_array()?
                .iter()
                .filter_map(Value::as_str)
                .for_each(|login| data.ask(at, login));
            return created(0);
        }
        ("POST", ["pulls", number, rest @ ..]) => {
            (data.find(project, number.parse().ok()?, true)?, rest)
        }
        _ => return None,
    };
    if data.topics[at].reviews.iter().any(|review| review.verdict.is_none()) {
        return refuse(422, "user_id can only have one pending review per pull request");
    }
    match rest {
        ["comments"] => {
            let path = sent["path"].as_str()?;
            let line = commented_line(data, at, sent);
            match line.filter(|_| sent["commit_id"] == data.topics[at].head) {
                Some(line) => add_inline(data, at, path, line, body),
                None => refuse(422, "pull_request_review_thread.line must be part of the diff"),
            }
        }
        ["comments", root, "replies"] => created(data.reply(at, root.parse().ok()?, OWNER, body)),
        ["reviews"] if data.topics[at].author == OWNER => {
            refuse(422, "Can not approve your own pull request")
        }
        ["reviews"] => {
            let verdict = match sent["event"].as_str()? {
                "APPROVE" => Verdict::Approved,
                "REQUEST_CHANGES" => Verdict::ChangesRequested,
                "COMMENT" => Verdict::Commented,
                _ => return refuse(422, "unknown event"),
            };
            if body.is_empty() && verdict != Verdict::Approved {
                return refuse(422, "body is required");
            }
            // All of the review is taken, or none of it.
            let comments = sent["comments"].as_array().cloned().unwrap_or_default();
            let lines = comments.iter().map(|comment| commented_line(data, at, comment));
            let Some(lines) = lines.collect::<Option<Vec<_>>>() else {
                return refuse(422, "Line could not be resolved");
            };
            for (comment, line) in comments.iter().zip(lines) {
                add_inline(data, at, comment["path"].as_str()?, line, comment["body"].as_str()?);
            }
            created(data.review(at, OWNER, Some(verdict), body))
        }
        _ => None,
    }
}

//! The forge's data as GitLab shows it. A discussion's id is its thread's id as 40 digits, and a
//! pipeline's iid is the id of its first job.

use agw::worker::forge::{TopicState, Verdict};
use serde_json::{Value, json};

use super::data::{FakeJob, FakeNote, FakeThread, FakeTopic, ForgeData, JobState};
use super::graphql::{self, connection, failure};
use super::server::{Call, Reply};

pub fn answer(data: &ForgeData, call: &Call) -> Option<Reply> {
    let me = call.login.as_deref()?;
    let segments = call.segments();
    let segments: Vec<_> = segments.iter().map(String::as_str).collect();
    Some(match (&*call.method, &segments[..]) {
        ("POST", ["api", "graphql"]) => {
            let mut resolve = |object: &Value, name: &str, arguments: &Value| {
                field(data, me, object, name, arguments)
            };
            Reply::json(200, graphql::execute(&call.body, data.page_size, &mut resolve))
        }
        ("GET", ["api", "v4", "todos"]) => page(data, call, todos(data, me, &call.query["action"])),
        ("GET", ["api", "v4", "projects", path]) => Reply::json(
            200,
            json!({
                "id": number_of(path), "visibility": project(data, path)["visibility"],
                "forked_from_project": data.forks.get(*path).map(|it| json!({"path_with_namespace": it})),
                "merge_method": "merge", "default_branch": "main",
                "permissions": {"project_access": {"access_level": 30}, "group_access": null},
            }),
        ),
        ("GET", ["api", "v4", "personal_access_tokens", "self"]) => Reply::json(
            200,
            json!({"scopes": [if data.token_may_write { "api" } else { "read_api" }]}),
        ),
        ("GET", ["api", "v4", "projects", path, "merge_requests", iid, rest @ ..]) => {
            let topic = &data.topics[data.find(path, iid.parse().ok()?, true)?];
            let reviewer =
                |login: &str| json!({"user": {"id": number_of(login), "username": login}});
            match rest {
                [] => Reply::json(
                    200,
                    json!({
                        "user": {"can_merge": true}, "squash": false, "squash_on_merge": data.squashes,
                        "force_remove_source_branch": false,
                    }),
                ),
                ["reviewers"] => {
                    page(data, call, reviewers(topic).into_iter().map(reviewer).collect())
                }
                _ => return None,
            }
        }
        ("GET", ["api", "v4", "projects", _, "jobs", id, "trace"]) => {
            Reply::text(200, &data.job(id.parse().ok()?)?.log)
        }
        _ => return None,
    })
}

/// The id of a project or a user.
pub fn number_of(name: &str) -> u64 {
    name.bytes().map(u64::from).sum()
}

/// One page of a REST list.
pub fn page(data: &ForgeData, call: &Call, all: Vec<Value>) -> Reply {
    let number = |name: &str, default| call.query.get(name).map_or(default, |n| n.parse().unwrap());
    let (page, size): (usize, _) = (number("page", 1), number("per_page", 20).min(data.page_size));
    let next = if page * size < all.len() { (page + 1).to_string() } else { String::new() };
    let items = all.into_iter().skip((page - 1) * size).take(size).collect();
    Reply::json(200, items).header("x-next-page", next)
}

/// Any note of mine on a topic marks my to-dos there done. `@team` includes everyone.
fn todos(data: &ForgeData, me: &str, action: &str) -> Vec<Value> {
    let mention = format!("@{me}");
    let mut todos = Vec::new();
    for (at, topic) in data.topics.iter().enumerate() {
        let answered = topic.notes().filter(|note| note.author == me).map(|note| note.at).max();
        let notes = topic.notes().map(|note| (Some(note.id), &note.body, note.at));
        for (id, body, made) in notes.chain([(None, &topic.body, topic.created_at)]) {
            if (body.contains(&mention) || body.contains("@team"))
                && body.starts_with(&mention) == (action == "directly_addressed")
                && Some(made) > answered
            {
                let anchor = id.map(|id| format!("#note_{id}")).unwrap_or_default();
                todos.push(json!({
                    "id": id.unwrap_or(at as u64), "created_at": made, "body": body,
                    "project": {"path_with_namespace": topic.project},
                    "target_type": if topic.is_request { "MergeRequest" } else { "Issue" },
                    "target": {"iid": topic.number, "state": state(topic), "updated_at": topic.updated_at},
                    "target_url": url(data, topic) + &anchor,
                }));
            }
        }
    }
    todos.sort_by_key(|todo| std::cmp::Reverse(todo["created_at"].to_string()));
    todos
}

fn field(
    data: &ForgeData,
    me: &str,
    object: &Value,
    name: &str,
    arguments: &Value,
) -> Option<Value> {
    let text = |name: &str| arguments[name].as_str();
    if let Some(at) = object["__at"].as_u64() {
        return topic_field(data, at as usize, name);
    }
    let requests = |keep: &dyn Fn(&FakeTopic) -> bool| {
        let open = |topic: &FakeTopic| topic.is_request && topic.state == TopicState::Open;
        let listed = data.topics.iter().enumerate().filter(|(_, it)| open(it) && keep(it));
        connection(listed.rev().map(|(at, topic)| match topic.is_broken {
            true => failure("INTERNAL", "Internal server error"),
            false => json!({"__at": at}),
        }))
    };
    let path = object["fullPath"].as_str().unwrap_or_default();
    Some(match name {
        // In production, GitLab does not run an introspection query that names a type.
        "__type" => Value::Null,
        "currentUser" => user(me),
        "authoredMergeRequests" => requests(&|topic| topic.author == me),
        "reviewRequestedMergeRequests" => requests(&|topic| reviewers(topic).contains(&me)),
        "project" => {
            let path = text("fullPath")?;
            let known = data.topics.iter().find(|it| it.project.eq_ignore_ascii_case(path));
            json!(known.map(|topic| project(data, &topic.project)))
        }
        "mergeRequest" | "issue" => {
            let at = data.find(path, text("iid")?.parse().ok()?, name == "mergeRequest");
            json!(at.map(|at| json!({"__at": at})))
        }
        "note" => data.topics.iter().find_map(|topic| {
            let is_it = |thread: &&FakeThread| text("id") == Some(&note_id(&thread.notes[0]));
            Some(json!({"discussion": discussion(data, topic, topic.threads.iter().find(is_it)?)}))
        }).unwrap_or_default(),
        "pipeline" => {
            let of_topics = data.topics.iter().map(|topic| &topic.jobs);
            let top = of_topics.chain(data.branch_jobs.values());
            let mut all = top.flat_map(|jobs| jobs.iter().map(|job| &job.children).chain([jobs]));
            let iid: u64 = text("iid")?.parse().ok()?;
            pipeline(data, path, all.find(|jobs| jobs.first().is_some_and(|job| job.id == iid))?)
        }
        "pipelines" => {
            let jobs = data.branch_jobs.get(&(path.into(), text("ref")?.into()));
            connection(jobs.map(|jobs| pipeline(data, path, jobs)))
        }
        _ => return None,
    })
}

fn topic_field(data: &ForgeData, at: usize, name: &str) -> Option<Value> {
    let topic = &data.topics[at];
    let cannot_be_merged = topic.has_conflict || !topic.has_commits;
    Some(match name {
        "discussions" if topic.is_broken => failure("INTERNAL", "Internal server error"),
        "id" => json!(format!("gid://gitlab/MergeRequest/{at}")),
        "iid" => json!(topic.number.to_string()),
        "webUrl" => json!(url(data, topic)),
        "title" => json!(topic.title),
        "description" => json!(topic.body),
        "state" => json!(state(topic)),
        "createdAt" => json!(topic.created_at),
        "updatedAt" => json!(topic.updated_at),
        "author" => user(&topic.author),
        "project" => project(data, &topic.project),
        "sourceProject" => project(data, &topic.source_project),
        "labels" => connection(topic.labels.iter().map(|title| json!({"title": title}))),
        "assignees" => connection(topic.assignees.iter().map(|login| user(login))),
        "draft" => json!(topic.is_draft),
        "diffHeadSha" => json!(topic.head),
        "diffRefs" => {
            json!({"baseSha": topic.merge_base, "startSha": topic.target_head, "headSha": topic.head})
        }
        "sourceBranch" => json!(topic.source_branch),
        "targetBranch" => json!(topic.target_branch),
        "conflicts" => json!(cannot_be_merged && !topic.is_unchecked),
        "commitCount" => json!(u8::from(topic.has_commits)),
        "sourceBranchExists" | "targetBranchExists" => json!(true),
        "approvedBy" => connection(topic.approvers().into_iter().map(user)),
        "detailedMergeStatus" if topic.has_conflict => json!("CONFLICT"),
        "detailedMergeStatus" if topic.approvers().len() < data.approvals_needed => {
            json!("NOT_APPROVED")
        }
        "detailedMergeStatus" => json!("MERGEABLE"),
        "mergeStatusEnum" if topic.is_unchecked => json!("UNCHECKED"),
        "mergeStatusEnum" => {
            json!(if cannot_be_merged { "CANNOT_BE_MERGED" } else { "CAN_BE_MERGED" })
        }
        "userNotesCount" => json!(topic.notes().count()),
        "headPipeline" => pipeline(data, &topic.source_project, &topic.jobs),
        "reviewers" => {
            json!({"nodes": reviewers(topic).iter().map(|login| reviewer(topic, login)).collect::<Value>()})
        }
        "discussions" => connection(discussions(data, topic)),
        _ => return None,
    })
}

/// Oldest first. A review is a system note, and its text an ordinary comment before that.
fn discussions(data: &ForgeData, topic: &FakeTopic) -> Vec<Value> {
    let alone = |made: &FakeNote, system: bool| {
        let (id, notes) = (made.id, vec![made.clone()]);
        let mut shown =
            discussion(data, topic, &FakeThread { id, place: None, is_resolved: false, notes });
        shown["notes"]["__all"][0]["system"] = json!(system);
        (id, shown)
    };
    let mut all = Vec::from_iter(topic.log.iter().map(|it| alone(it, true)));
    all.extend(topic.threads.iter().map(|it| (it.id, discussion(data, topic, it))));
    for review in &topic.reviews {
        let body = match review.verdict {
            Some(Verdict::Approved) => "approved this merge request",
            Some(Verdict::ChangesRequested) => "requested changes",
            Some(Verdict::Commented) => "left review comments",
            None => continue,
        };
        all.extend((!review.note.body.is_empty()).then(|| alone(&review.note, false)));
        all.push(alone(&FakeNote { body: body.into(), ..review.note.clone() }, true));
    }
    all.sort_by_key(|(id, _)| *id);
    all.into_iter().map(|(_, shown)| shown).collect()
}

fn state(topic: &FakeTopic) -> &'static str {
    match topic.state {
        TopicState::Open => "opened",
        TopicState::Merged => "merged",
        TopicState::Closed => "closed",
    }
}

fn url(data: &ForgeData, topic: &FakeTopic) -> String {
    let noun = if topic.is_request { "merge_requests" } else { "issues" };
    format!("{}/{}/-/{noun}/{}", data.url, topic.project, topic.number)
}

fn project(data: &ForgeData, path: &str) -> Value {
    json!({
        "fullPath": path, "visibility": if data.is_private { "private" } else { "public" },
        "httpUrlToRepo": format!("{}/{path}.git", data.url),
        "sshUrlToRepo": format!("git@127.0.0.1:{path}.git"),
    })
}

fn user(login: &str) -> Value {
    json!({"username": login.trim_end_matches("[bot]"), "bot": login.ends_with("[bot]")})
}

/// On GitLab a reviewer stays one after the review. Others may approve too, and do not become one.
pub fn reviewers(topic: &FakeTopic) -> std::collections::BTreeSet<&str> {
    let done = topic.reviews.iter().filter(|it| it.was_asked).map(|review| &review.note.author);
    topic.awaited.iter().chain(done).map(String::as_str).collect()
}

fn reviewer(topic: &FakeTopic, login: &str) -> Value {
    let last = topic.reviews.iter().rfind(|review| review.note.author == login);
    let state = match last.map(|review| review.verdict) {
        Some(None) => "REVIEW_STARTED",
        _ if topic.awaited.iter().any(|awaited| awaited == login) => "UNREVIEWED",
        Some(Some(Verdict::Approved)) => "APPROVED",
        Some(Some(Verdict::ChangesRequested)) => "REQUESTED_CHANGES",
        _ => "REVIEWED",
    };
    let mut reviewer = user(login);
    reviewer["mergeRequestInteraction"] =
        json!({"reviewState": state, "approved": state == "APPROVED"});
    reviewer
}

fn note_id(note: &FakeNote) -> String {
    format!("gid://gitlab/Note/{}", note.id)
}

fn note(data: &ForgeData, topic: &FakeTopic, note: &FakeNote) -> Value {
    let is_member = !data.outsiders.contains(&note.author) && !note.author.ends_with("[bot]");
    json!({
        "id": note_id(note), "system": false, "body": note.body, "createdAt": note.at,
        "url": format!("{}#note_{}", url(data, topic), note.id), "author": user(&note.author),
        "maxAccessLevelOfAuthor": is_member.then_some("Developer"),
        "userPermissions": {"resolveNote": true}, "position": null,
    })
}

fn discussion(data: &ForgeData, topic: &FakeTopic, thread: &FakeThread) -> Value {
    let position = thread.place.as_ref().map(|place| {
        json!({
            "filePath": place.path, "newLine": place.new_line, "oldLine": place.old_line,
            "diffRefs": {"headSha": place.head},
        })
    });
    json!({
        "id": format!("gid://gitlab/Discussion/{:040}", thread.id),
        "resolvable": thread.place.is_some() || thread.notes.len() > 1,
        "resolved": thread.is_resolved,
        "notes": connection(thread.notes.iter().map(|reply| {
            let mut shown = note(data, topic, reply);
            shown["position"] = json!(position);
            shown
        })),
    })
}

fn class(job: &FakeJob) -> &'static str {
    match (job.is_external, job.children.is_empty()) {
        (true, _) => "GenericCommitStatus",
        (false, true) => "Ci::Build",
        (false, false) => "Ci::Bridge",
    }
}

fn pipeline(data: &ForgeData, path: &str, jobs: &[FakeJob]) -> Value {
    let Some(first) = jobs.first() else { return Value::Null };
    let any = |state| jobs.iter().any(|job| job.state == state);
    let status = [
        (JobState::Running, "RUNNING"),
        (JobState::Failed, "FAILED"),
        (JobState::TimedOut, "FAILED"),
        (JobState::Cancelled, "CANCELED"),
        (JobState::Manual, "MANUAL"),
        (JobState::ActionRequired, "MANUAL"),
    ]
    .into_iter()
    .find_map(|(state, status)| any(state).then_some(status));
    let failed = jobs.iter().filter(|job| {
        matches!(job.state, JobState::Failed | JobState::TimedOut | JobState::AllowedToFail)
    });
    json!({
        "id": format!("gid://gitlab/Ci::Pipeline/{}", first.id), "iid": first.id.to_string(),
        "status": status.unwrap_or("SUCCESS"), "project": project(data, path),
        "jobs": connection(failed.map(|job| json!({
            "id": format!("gid://gitlab/{}/{}", class(job), job.id), "name": job.name,
            "kind": if job.children.is_empty() { "BUILD" } else { "BRIDGE" },
            "allowFailure": job.state == JobState::AllowedToFail, "failureMessage": null,
            "webPath": format!("/{path}/-/jobs/{}", job.id),
            "downstreamPipeline": pipeline(data, path, &job.children),
        }))),
    })
}

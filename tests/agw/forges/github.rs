//! The forge's data as GitHub Enterprise shows it. Node ids are `TOPIC_index`, `THREAD_id` and
//! `CHECKS_index`.

use agw::worker::forge::{TopicState, Verdict};
use serde_json::{Value, json};

use super::data::{FakeJob, FakeNote, FakeThread, FakeTopic, ForgeData, JobState};
use super::graphql::{self, connection, failure};
use super::issues::Change;
use super::server::{Call, Reply};

const MOST_RESULTS: usize = 1000;

pub fn answer(data: &ForgeData, call: &Call) -> Option<Reply> {
    let segments = call.segments();
    let segments: Vec<_> = segments.iter().map(String::as_str).collect();
    Some(match (&*call.method, &segments[..]) {
        ("POST", ["api", "graphql"]) => {
            let me = call.login.as_deref()?;
            let mut resolve = |object: &Value, name: &str, arguments: &Value| {
                field(data, me, object, name, arguments)
            };
            Reply::json(200, graphql::execute(&call.body, data.page_size, &mut resolve))
        }
        ("GET", ["api", "v3", "repos", _, _, "actions", "jobs", id, "logs"]) => {
            Reply::text(302, "").header("location", format!("{}/signed-logs/{id}", data.url))
        }
        ("GET", ["api", "v3", "repos", owner, name]) => {
            let parent = data.forks.get(&format!("{owner}/{name}"));
            Reply::json(
                200,
                json!({
                    "id": 1, "default_branch": "main", "private": data.is_private, "permissions": {"push": true},
                    "parent": parent.map(|parent| json!({"full_name": parent})),
                }),
            )
        }
        ("GET", ["api", "v3", "user"]) => Reply::json(200, json!({"login": call.login}))
            .header("x-oauth-scopes", if data.token_may_write { "gist, repo" } else { "read:org" }),
        ("GET", ["signed-logs", id]) => Reply::text(200, &data.job(id.parse().ok()?)?.log),
        _ => return None,
    })
}

fn field(
    data: &ForgeData,
    me: &str,
    object: &Value,
    name: &str,
    arguments: &Value,
) -> Option<Value> {
    let not_found = || failure("NOT_FOUND", "Could not resolve to a node");
    let text = |name: &str| arguments[name].as_str();
    if let Some(at) = object["__at"].as_u64() {
        return topic_field(data, me, at as usize, name);
    }
    Some(match name {
        "viewer" => json!({"login": me}),
        "search" => search(data, me, text("query")?),
        "repository" => {
            let project = format!("{}/{}", text("owner")?, text("name")?);
            let known = data.topics.iter().find(|it| it.project.eq_ignore_ascii_case(&project));
            known.map_or_else(not_found, |topic| repository(data, &topic.project))
        }
        "pullRequest" | "issue" => {
            let (project, number) =
                (object["nameWithOwner"].as_str()?, arguments["number"].as_u64()?);
            data.find(project, number, name == "pullRequest")
                .map_or_else(not_found, |at| node(data, at))
        }
        "ref" => {
            let branch = text("qualifiedName")?.strip_prefix("refs/heads/")?;
            let jobs =
                data.branch_jobs.get(&(object["nameWithOwner"].as_str()?.into(), branch.into()));
            json!({"target": {"statusCheckRollup": rollup(data, "", jobs.map_or(&[], |jobs| jobs))}})
        }
        "node" if !text("id")?.contains('_') => not_found(),
        "node" => match text("id")?.split_once('_')? {
            ("TOPIC", at) => node(data, at.parse().ok()?),
            ("CHECKS", at) => rollup(data, at, &data.topics[at.parse::<usize>().ok()?].jobs),
            (_, id) => data.topics.iter().find_map(|topic| {
                let found = topic.threads.iter().find(|thread| thread.id.to_string() == id)?;
                Some(thread(data, topic, found))
            })?,
        },
        _ => return None,
    })
}

fn node(data: &ForgeData, at: usize) -> Value {
    let name = if data.topics[at].is_request { "PullRequest" } else { "Issue" };
    json!({"__typename": name, "__at": at})
}

fn repository(data: &ForgeData, project: &str) -> Value {
    json!({
        "nameWithOwner": project, "isPrivate": data.is_private,
        "viewerPermission": "WRITE", "deleteBranchOnMerge": false,
        "mergeCommitAllowed": !data.forbids_merge_commits, "squashMergeAllowed": true, "rebaseMergeAllowed": true,
        "viewerDefaultMergeMethod": if data.squashes { "SQUASH" } else { "MERGE" },
        "url": format!("{}/{project}", data.url), "sshUrl": format!("git@127.0.0.1:{project}.git"),
    })
}

fn search(data: &ForgeData, me: &str, query: &str) -> Value {
    let mention = format!("@{me}");
    if !query.contains(':') {
        return json!({"__all": [], "issueCount": 0});
    }
    let holds = |topic: &FakeTopic, term: &str| match term.split_once(':').unwrap() {
        ("is", "open") => topic.state == TopicState::Open,
        ("is", kind) => topic.is_request == (kind == "pr"),
        ("archived", "false") | ("sort", "created-asc") => true,
        ("author", "@me") => topic.author == me,
        ("assignee", "@me") => topic.assignees.iter().any(|login| login == me),
        ("review-requested", "@me") => topic.awaited.iter().any(|login| login == me),
        ("reviewed-by", "@me") => {
            let on_lines = topic.threads.iter().filter(|thread| thread.place.is_some());
            let reviews = topic.reviews.iter().filter(|review| review.verdict.is_some());
            (on_lines.flat_map(|thread| &thread.notes).chain(reviews.map(|review| &review.note)))
                .any(|note| note.author == me)
        }
        ("mentions", "@me") => {
            topic.body.contains(&mention) || topic.notes().any(|note| note.body.contains(&mention))
        }
        ("created", from) => *topic.created_at.to_string() >= from[2..],
        ("updated", from) => *topic.updated_at.to_string() >= from[2..],
        other => panic!("unknown search term {other:?}"),
    };
    let hits: Vec<_> = (0..data.topics.len())
        .filter(|&at| {
            query.split(' ').all(|term| match term.strip_prefix('-') {
                Some(term) => !holds(&data.topics[at], term),
                None => holds(&data.topics[at], term),
            })
        })
        .collect();
    let mut results = connection(hits.iter().take(MOST_RESULTS).map(|&at| {
        if data.topics[at].is_broken {
            failure("INTERNAL", "Something went wrong")
        } else {
            node(data, at)
        }
    }));
    results["issueCount"] = json!(hits.len());
    results
}

fn topic_field(data: &ForgeData, me: &str, at: usize, name: &str) -> Option<Value> {
    let topic = &data.topics[at];
    let threads = |on_lines| topic.threads.iter().filter(move |it| it.place.is_some() == on_lines);
    Some(match name {
        "comments" if topic.is_broken => failure("INTERNAL", "Something went wrong"),
        "id" => json!(format!("TOPIC_{at}")),
        "number" => json!(topic.number),
        "url" => json!(url(data, topic)),
        "title" => json!(topic.title),
        "body" => json!(topic.body),
        "state" => json!(format!("{:?}", topic.state).to_uppercase()),
        "createdAt" => json!(topic.created_at),
        "updatedAt" => json!(topic.updated_at),
        "author" => actor(&topic.author),
        "repository" => repository(data, &topic.project),
        "comments" => {
            connection(threads(false).flat_map(|it| &it.notes).map(|it| note(data, topic, it)))
        }
        "totalCommentsCount" => json!(topic.notes().count()),
        "labels" => connection(topic.labels.iter().map(|name| json!({"name": name}))),
        "assignees" => connection(topic.assignees.iter().map(|login| actor(login))),
        "lastEditedAt" => json!(
            topic.changes.iter().rfind(|it| matches!(it.1, Change::Describe(_))).map(|it| it.2)
        ),
        "timelineItems" if topic.is_request => connection(topic.log.iter().filter_map(|entry| {
    let reviewer = actor(entry.body.strip_prefix("requested review from @")?);
    Some(json!({"__typename": "ReviewRequestedEvent", "createdAt": entry.at, "requestedReviewer": reviewer}))
})),
"timelineItems" => connection(topic.changes.iter().filter_map(|(by, change, at)| {
            let mut event = match change {
                Change::Label(name) => {
                    json!({"__typename": "LabeledEvent", "label": {"name": name}})
                }
                Change::Assign(login) => {
                    json!({"__typename": "AssignedEvent", "assignee": actor(login)})
                }
                Change::Title(_) => json!({"__typename": "RenamedTitleEvent"}),
                Change::Unlabel(_) | Change::Describe(_) => return None,
            };
            (event["actor"], event["createdAt"]) = (actor(by), json!(at));
            Some(event)
        })),
        "isMergeQueueEnabled" => json!(false),
        "isDraft" => json!(topic.is_draft),
        "headRefOid" => json!(topic.head),
        "headRefName" => json!(topic.source_branch),
        "baseRefName" => json!(topic.target_branch),
        "headRepository" => repository(data, &topic.source_project),
        "mergeable" => json!(if topic.has_conflict { "CONFLICTING" } else { "MERGEABLE" }),
        "reviewRequests" => {
            connection(topic.awaited.iter().map(|login| json!({"requestedReviewer": actor(login)})))
        }
        "reviewDecision" if data.approvals_needed == 0 => Value::Null,
        "reviewDecision" if topic.approvers().len() < data.approvals_needed => {
            json!("REVIEW_REQUIRED")
        }
        "reviewDecision" => json!("APPROVED"),
        "mergeStateStatus" if topic.has_conflict => json!("DIRTY"),
        "mergeStateStatus" if topic.approvers().len() < data.approvals_needed => json!("BLOCKED"),
        "mergeStateStatus" => json!("CLEAN"),
        "commits" if data.hides_commits => {
            connection([failure("FORBIDDEN", "Resource not accessible by personal access token")])
        }
        "commits" => {
            let checks = rollup(data, &at.to_string(), &topic.jobs);
            connection([json!({"commit": {"statusCheckRollup": checks}})])
        }
        "reviews" => connection(topic.reviews.iter().filter_map(|review| {
            let mut shown = note(data, topic, &review.note);
            shown["commit"] = json!({"oid": review.head});
            shown["submittedAt"] = json!(review.verdict.map(|_| review.note.at));
            shown["state"] = json!(match review.verdict {
                Some(Verdict::Approved) => "APPROVED",
                Some(Verdict::ChangesRequested) => "CHANGES_REQUESTED",
                Some(Verdict::Commented) => "COMMENTED",
                None => (review.note.author == me).then_some("PENDING")?,
            });
            Some(shown)
        })),
        "reviewThreads" => connection(threads(true).map(|it| thread(data, topic, it))),
        _ => return None,
    })
}

fn url(data: &ForgeData, topic: &FakeTopic) -> String {
    let noun = if topic.is_request { "pull" } else { "issues" };
    format!("{}/{}/{noun}/{}", data.url, topic.project, topic.number)
}

fn actor(login: &str) -> Value {
    match login.strip_suffix("[bot]") {
        Some(login) => json!({"__typename": "Bot", "login": login}),
        None => json!({"__typename": "User", "login": login}),
    }
}

fn note(data: &ForgeData, topic: &FakeTopic, note: &FakeNote) -> Value {
    let is_outside = data.outsiders.contains(&note.author) || note.author.ends_with("[bot]");
    json!({
        "fullDatabaseId": note.id.to_string(), "body": note.body, "createdAt": note.at,
        "url": format!("{}#issuecomment-{}", url(data, topic), note.id),
        "author": actor(&note.author),
        "authorAssociation": if is_outside { "NONE" } else { "MEMBER" },
    })
}

fn thread(data: &ForgeData, topic: &FakeTopic, thread: &FakeThread) -> Value {
    let place = thread.place.as_ref().unwrap();
    let line = place.new_line.or(place.old_line);
    json!({
        "__typename": "PullRequestReviewThread", "id": format!("THREAD_{}", thread.id),
        "isResolved": thread.is_resolved, "viewerCanResolve": !thread.is_resolved,
        "path": place.path, "originalLine": line, "line": line.filter(|_| place.head == topic.head),
        "diffSide": if place.new_line.is_some() { "RIGHT" } else { "LEFT" },
        "comments": connection(thread.notes.iter().map(|reply| {
            let mut shown = note(data, topic, reply);
            shown["state"] = json!("SUBMITTED");
            shown["originalCommit"] = json!({"oid": place.head});
            shown
        })),
    })
}

fn rollup(data: &ForgeData, at: &str, jobs: &[FakeJob]) -> Value {
    if data.hides_checks {
        return failure("FORBIDDEN", "Resource not accessible by personal access token");
    } else if jobs.is_empty() {
        return Value::Null;
    }
    let any = |state| jobs.iter().any(|job| job.state == state);
    let check = |job: &FakeJob| {
        json!({
            "__typename": "CheckRun", "databaseId": job.id, "name": job.name, "title": null,
            "detailsUrl": format!("{}/job/{}", data.url, job.id),
            "status": match job.state {
                JobState::Running => "IN_PROGRESS",
                JobState::Manual => "WAITING",
                _ => "COMPLETED",
            },
            "conclusion": match job.state {
                JobState::Running | JobState::Manual => None,
                JobState::ActionRequired => Some("ACTION_REQUIRED"),
                JobState::Passed => Some("SUCCESS"),
                JobState::Failed => Some("FAILURE"),
                JobState::AllowedToFail => Some("NEUTRAL"),
                JobState::Cancelled | JobState::TimedOut => Some("CANCELLED"),
            },
            "checkSuite": {"app": {"slug": "github-actions"}, "workflowRun": {"event": job.event, "workflow": {"name": "CI"}}},
        })
    };
    json!({
        "__typename": "StatusCheckRollup", "id": format!("CHECKS_{at}"),
        "state": match ([JobState::Failed, JobState::Cancelled, JobState::TimedOut, JobState::ActionRequired].into_iter().any(any), any(JobState::Running) || any(JobState::Manual)) {
            (true, _) => "FAILURE",
            (false, true) => "PENDING",
            (false, false) => "SUCCESS",
        },
        "contexts": connection(jobs.iter().map(check)),
    })
}

//! The labels, assignees and history of an issue, as GitLab and GitHub keep them.

use agw::worker::forge::{ForgeKind, TopicState};
use serde_json::{Value, json};

use super::data::{FakeTopic, ForgeData};
use super::gitlab::page;
use super::server::{Call, Reply};

#[derive(Clone)]
pub enum Change {
    Label(String),
    Unlabel(String),
    Assign(String),
    Title(String),
    Describe(String),
}

impl ForgeData {
    pub fn change(&mut self, at: usize, by: &str, change: Change) {
        match &change {
            Change::Assign(login) => self.log(at, by, &format!("assigned to @{login}")),
            Change::Title(_) => {
                self.log(at, by, "<p>changed title from <code>a</code> to <code>b</code></p>")
            }
            Change::Describe(_) => self.log(at, by, "changed the description"),
            Change::Label(_) | Change::Unlabel(_) => self.edit(at, |_| {}),
        }
        let issue = &mut self.topics[at];
        issue.changes.push((by.into(), change.clone(), issue.updated_at));
        match change {
            Change::Label(label) => issue.labels.push(label),
            Change::Unlabel(label) => issue.labels.retain(|other| *other != label),
            Change::Assign(login) => issue.assignees.push(login),
            Change::Title(title) => issue.title = title,
            Change::Describe(body) => issue.body = body,
        }
    }

    fn is_member(&self, login: &str) -> bool {
        !self.outsiders.iter().any(|it| it == login) && !login.ends_with("[bot]")
    }
}

pub fn answer(data: &mut ForgeData, call: &Call) -> Option<Reply> {
    let (segments, me) = (call.segments(), call.login.as_deref()?);
    let segments = Vec::from_iter(segments.iter().map(String::as_str));
    let (project, rest) = match &segments[..] {
        ["api", "v4", "issues"] => (None, &segments[2..]),
        ["api", "v4", "projects", project, rest @ ..] => (Some(project.to_string()), rest),
        ["api", "v3", "repos", owner, name, rest @ ..] => (Some(format!("{owner}/{name}")), rest),
        _ => return None,
    };
    let at =
        rest.get(1).and_then(|number| data.find(project.as_ref()?, number.parse().ok()?, false));
    Some(match (&*call.method, rest) {
        ("GET", ["issues"]) => page(data, call, list(data, call, project.as_deref())),
        ("GET", ["assignees", login]) => data.is_member(login).then(|| Reply::text(204, ""))?,
        // The query also finds names that only begin so.
        ("GET", ["members", "all"]) => {
            let names = [call.query["query"].clone(), format!("{}2", call.query["query"])];
            page(
                data,
                call,
                names
                    .iter()
                    .filter(|it| data.is_member(it))
                    .map(|it| json!({"username": it, "access_level": 20}))
                    .collect(),
            )
        }
        ("GET", ["issues", _, "resource_label_events"]) => {
            let events = data.topics[at?].changes.iter().filter_map(|(by, change, at)| {
                let (action, name) = match change {
                    Change::Label(name) => ("add", name),
                    Change::Unlabel(name) => ("remove", name),
                    _ => return None,
                };
                Some(json!({"action": action, "label": {"name": name}, "user": {"username": by}, "created_at": at}))
            });
            page(data, call, events.collect())
        }
        // GitLab drops the labels of one who may not set them.
        ("PUT", ["issues", _]) => {
            let may = data.is_member(me);
            let named = |key: &str| {
                Vec::from_iter(
                    call.body[key]
                        .as_str()
                        .into_iter()
                        .flat_map(|it| it.split(','))
                        .filter(|it| may && !it.is_empty())
                        .map(str::to_owned),
                )
            };
            let changes = named("add_labels").into_iter().map(Change::Label);
            for change in changes.chain(named("remove_labels").into_iter().map(Change::Unlabel)) {
                data.change(at?, me, change);
            }
            Reply::json(200, json!({}))
        }
        ("POST", ["issues", _, "labels"]) if !data.is_member(me) => {
            Reply::json(403, json!({"message": "Must have admin rights to Repository."}))
        }
        ("POST", ["issues", _, "labels"]) => {
            data.change(at?, me, Change::Label(call.body["labels"][0].as_str()?.into()));
            Reply::json(200, json!([]))
        }
        ("DELETE", ["issues", _, "labels", name]) => {
            data.topics[at?].labels.iter().find(|label| label == name)?;
            data.change(at?, me, Change::Unlabel(name.to_string()));
            Reply::json(200, json!([]))
        }
        _ => return None,
    })
}

/// Newest first. GitHub's has the pull requests too.
fn list(data: &ForgeData, call: &Call, project: Option<&str>) -> Vec<Value> {
    let (asked, is_gitlab) = (|key: &str| call.query.get(key), data.kind == ForgeKind::Gitlab);
    let assignee = asked("assignee").or(asked("scope").and(call.login.as_ref()));
    let is_listed = |it: &&FakeTopic| {
        it.state == TopicState::Open
            && !(is_gitlab && it.is_request)
            && project.is_none_or(|project| it.project == project)
            && asked("labels").is_none_or(|label| it.labels.contains(label))
            && assignee.is_none_or(|login| it.assignees.contains(login))
    };
    let show = |it: &FakeTopic| {
        let mut shown =
            json!({"title": it.title, "created_at": it.created_at, "updated_at": it.updated_at});
        let url = json!(format!("{}/{}/issues/{}", data.url, it.project, it.number));
        if is_gitlab {
            (shown["iid"], shown["web_url"], shown["labels"]) =
                (json!(it.number), url, json!(it.labels));
            shown["references"] = json!({"full": format!("{}#{}", it.project, it.number)});
        } else {
            (shown["number"], shown["html_url"]) = (json!(it.number), url);
            shown["labels"] = it.labels.iter().map(|name| json!({"name": name})).collect();
            shown["pull_request"] = json!(it.is_request.then(|| json!({})));
        }
        shown
    };
    data.topics.iter().rev().filter(is_listed).map(show).collect()
}

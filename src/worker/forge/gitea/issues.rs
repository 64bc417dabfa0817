//! Gitea's issues: their labels, their history, and who is a member.

use super::User;
use crate::worker::forge::prelude::*;

const LABEL_COLOUR: &str = "#fbca04";

#[derive(Deserialize)]
struct Label {
    id: u64,
    name: String,
}

impl Issues for super::Gitea {
    fn open_issues(
        &self,
        api: &ForgeApi,
        project: &str,
        trigger: &Trigger,
    ) -> ApiResult<Vec<ListedIssue>> {
        let filter = match trigger {
            Trigger::Label(label) => format!("labels={}", segment(label)),
            Trigger::Assigned => format!("assigned_by={}", segment(&api.me)),
        };
        api.client
            .get_all(&format!("/repos/{project}/issues?state=open&type=issues&{filter}&limit=50"))
    }

    fn issue_events(
        &self,
        api: &ForgeApi,
        issue: &Topic,
        author_is_outsider: bool,
    ) -> ApiResult<Vec<IssueEvent>> {
        #[derive(Deserialize)]
        struct Entry {
            #[serde(rename = "type")]
            kind: String,
            user: Option<User>,
            body: String,
            label: Option<Label>,
            assignee: Option<User>,
            removed_assignee: bool,
            created_at: Timestamp,
        }
        let event = |entry: Entry| {
            let change = match &*entry.kind {
                // The body is empty where the label was taken off.
                "label" if entry.body == "1" => Change::Labelled(entry.label?.name),
                "assignees" if !entry.removed_assignee && entry.assignee?.login == api.me => {
                    Change::Assigned
                }
                "change_title" => Change::Edited,
                _ => return None,
            };
            Some(IssueEvent { change, by: entry.user.map(|user| user.login), at: entry.created_at })
        };
        // Without a page it gives all. With one, its count is that of the page.
        let timeline: Option<Vec<Entry>> = api.client.get(&path(issue, "issues", "timeline"))?;
        let mut events = Vec::from_iter(timeline.into_iter().flatten().filter_map(event));
        if author_is_outsider {
            let edit = last_edit(api, issue)?;
            events.extend(edit.map(|at| IssueEvent { change: Change::Edited, by: None, at }));
        }
        Ok(events)
    }

    /// Those who can be assigned are those who may write to the repository.
    fn is_member(&self, api: &ForgeApi, project: &str, login: &str) -> ApiResult<bool> {
        let members: Vec<User> = api.client.get(&format!("/repos/{project}/assignees"))?;
        Ok(members.iter().any(|member| member.login.eq_ignore_ascii_case(login)))
    }

    fn relabel(
        &self,
        api: &ForgeApi,
        issue: &Topic,
        add: Option<&str>,
        remove: &[&str],
    ) -> ApiResult<Vec<Call>> {
        let (project, of_issue) = (&issue.locator.project, path(issue, "issues", "labels"));
        let mut calls = Vec::new();
        if let Some(wanted) = add {
            let owner = project.split('/').next().unwrap_or_default();
            let mut known: Vec<Label> =
                api.client.get_all(&format!("/repos/{project}/labels?limit=50"))?;
            let is_it = |label: &Label| is_same_label(&label.name, wanted);
            if !known.iter().any(is_it) {
                known = match api.client.get_all(&format!("/orgs/{owner}/labels?limit=50")) {
                    Err(error) if error.stops_the_forge() => return Err(error),
                    labels => labels.unwrap_or_default(),
                };
            }
            let name = known.into_iter().find(is_it).map(|label| label.name);
            let new = json!({"name": wanted, "color": LABEL_COLOUR});
            calls.extend(
                name.is_none().then(|| Call::post(format!("/repos/{project}/labels"), new)),
            );
            calls.push(Call::post(
                of_issue.clone(),
                json!({"labels": [name.as_deref().unwrap_or(wanted)]}),
            ));
        }
        if !remove.is_empty() {
            let labels = api.client.get::<Vec<Label>>(&of_issue)?.into_iter();
            let labels = labels.filter(|label| remove.contains(&&*label.name));
            calls.extend(labels.map(|label| Call::delete(format!("{of_issue}/{}", label.id))));
        }
        Ok(calls)
    }
}

/// The API does not tell of an edit to a description, but the menu of its versions in the browser
/// does. Where that cannot be read, any change to the issue may have been one.
fn last_edit(api: &ForgeApi, issue: &Topic) -> ApiResult<Option<Timestamp>> {
    let Locator { project, number, .. } = &issue.locator;
    let pages = api.client.with_rest_base(api.config.base());
    let menu = match pages
        .get::<Value>(&format!("/{project}/issues/{number}/content-history/list?comment_id=0"))
    {
        Err(error) if error.stops_the_forge() && error != ApiError::Unauthorized => {
            return Err(error);
        }
        menu => menu.unwrap_or_default(),
    };
    // A person's name comes before the time, and may hold anything.
    let time = |version: &Value| {
        let (_, rest) = version["name"].as_str()?.rsplit_once(" datetime=\"")?;
        rest.split('"').next()?.parse::<Timestamp>().ok()
    };
    Ok(match menu.get("results") {
        Some(Value::Null) => None,
        // Newest first, and the last is the text that the issue was opened with.
        Some(Value::Array(versions))
            if versions.len() < 2
                && versions.iter().all(|it| time(it) == Some(issue.created_at)) =>
        {
            None
        }
        versions => versions.and_then(|it| time(&it[0])).or(Some(issue.updated_at)),
    })
}

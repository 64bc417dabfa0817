//! GitHub's issues: their labels, their history, and who is a member.

use super::{operation, repository};
use crate::worker::forge::prelude::*;

impl Issues for super::Github {
    fn open_issues(
        &self,
        api: &ForgeApi,
        project: &str,
        trigger: &Trigger,
    ) -> ApiResult<Vec<ListedIssue>> {
        let filter = match trigger {
            Trigger::Label(label) => format!("labels={}", segment(label)),
            Trigger::Assigned => format!("assignee={}", segment(&api.me)),
        };
        api.client.get_all(&format!("/repos/{project}/issues?state=open&{filter}&per_page=100"))
    }

    fn issue_events(&self, api: &ForgeApi, issue: &Topic, _: bool) -> ApiResult<Vec<IssueEvent>> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct History {
            last_edited_at: Option<Timestamp>,
            timeline_items: Page<Item>,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Item {
            created_at: Timestamp,
            #[serde(flatten)]
            rest: Value,
        }
        let read = |after: Option<&str>| -> ApiResult<History> {
            let mut variables = repository(&issue.locator.project);
            (variables["number"], variables["after"]) = (json!(issue.locator.number), json!(after));
            let data = api.client.query_whole(&operation("IssueEvents"), variables)?;
            graphql::part(&data, "/repository/issue")
        };
        let event = |Item { created_at, rest }| {
            let change = match rest["__typename"].as_str()? {
                "LabeledEvent" => Change::Labelled(rest["label"]["name"].as_str()?.into()),
                "AssignedEvent" if rest["assignee"]["login"] == *api.me => Change::Assigned,
                "RenamedTitleEvent" => Change::Edited,
                _ => return None,
            };
            // An app's login lacks its ending here, and could pass for a person's.
            let ending = if rest["actor"]["__typename"] == "Bot" { "[bot]" } else { "" };
            let by = rest["actor"]["login"].as_str().map(|login| format!("{login}{ending}"));
            Some(IssueEvent { change, by, at: created_at })
        };
        let History { last_edited_at, timeline_items } = read(None)?;
        let items = timeline_items.and_the_rest(|after| Ok(read(Some(after))?.timeline_items))?;
        // The last editor is known, but not whether the author's edit came just before theirs.
        let edit = last_edited_at.map(|at| IssueEvent { change: Change::Edited, by: None, at });
        Ok(items.into_iter().filter_map(event).chain(edit).collect())
    }

    /// Whether they can be assigned, which any token may ask.
    fn is_member(&self, api: &ForgeApi, project: &str, login: &str) -> ApiResult<bool> {
        api.client.exists(&format!("/repos/{project}/assignees/{}", segment(login)))
    }

    fn relabel(
        &self,
        _: &ForgeApi,
        issue: &Topic,
        add: Option<&str>,
        remove: &[&str],
    ) -> ApiResult<Vec<Call>> {
        let labels = path(issue, "issues", "labels");
        let add = add.map(|label| Call::post(labels.clone(), json!({"labels": [label]})));
        let remove =
            remove.iter().map(|label| Call::delete(format!("{labels}/{}", segment(label))));
        Ok(add.into_iter().chain(remove).collect())
    }
}

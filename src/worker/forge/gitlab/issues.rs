//! GitLab's issues: their labels, their history, and who is a member.

use super::{reviews, topic, topic_path};
use crate::worker::forge::prelude::*;

/// The open issues that are assigned to the owner, in any project.
pub fn assigned(api: &ForgeApi, listing: &mut Listing) -> ApiResult<()> {
    #[derive(Deserialize)]
    struct Listed {
        updated_at: String,
        references: Value,
    }
    let path = "/issues?scope=assigned_to_me&state=opened&per_page=100";
    for Listed { updated_at, references } in api.client.get_all(path)? {
        let label = references["full"].as_str().unwrap_or_default();
        let found = Locator::from_label(&api.config.name(), label);
        let stamp = Some(updated_at);
        listing.entries.extend(found.map(|locator| Entry { locator, role: Role::Assigned, stamp }));
    }
    Ok(())
}

/// None for one who is no member.
pub fn access_level(api: &ForgeApi, project: &str, login: &str) -> ApiResult<Option<u64>> {
    let path = format!("/projects/{}/members/all?query={}", segment(project), segment(login));
    let is_them =
        |it: &&Value| it["username"].as_str().is_some_and(|name| name.eq_ignore_ascii_case(login));
    let members: Vec<Value> = api.client.get_all(&path)?;
    Ok(members.iter().filter(is_them).filter_map(|member| member["access_level"].as_u64()).max())
}

impl Issues for super::Gitlab {
    fn open_issues(
        &self,
        api: &ForgeApi,
        project: &str,
        trigger: &Trigger,
    ) -> ApiResult<Vec<ListedIssue>> {
        let filter = match trigger {
            Trigger::Label(label) => format!("labels={}", segment(label)),
            Trigger::Assigned => "scope=assigned_to_me".into(),
        };
        let project = segment(project);
        api.client
            .get_all(&format!("/projects/{project}/issues?state=opened&{filter}&per_page=100"))
    }

    /// Labels have a list of their own, and the rest are system notes.
    fn issue_events(&self, api: &ForgeApi, issue: &Topic, _: bool) -> ApiResult<Vec<IssueEvent>> {
        #[derive(Deserialize)]
        struct LabelEvent {
            action: String,
            created_at: Timestamp,
            label: Value,
            user: Value,
        }
        let labelled = |event: LabelEvent| {
            let label = event.label["name"].as_str().filter(|_| event.action == "add")?;
            let by = event.user["username"].as_str().map(str::to_owned);
            Some(IssueEvent { change: Change::Labelled(label.into()), by, at: event.created_at })
        };
        let logged = |entry: Note| {
            let text = entry.body.trim_start_matches("<p>");
            let change = if reviews::names(text, "assigned to ", &api.me) {
                Change::Assigned
            } else if text.starts_with("changed the description")
                || text.starts_with("changed title")
            {
                Change::Edited
            } else {
                return None;
            };
            Some(IssueEvent { change, by: Some(entry.author.login), at: entry.created_at })
        };
        let labels = api
            .client
            .get_all(&format!("{}/resource_label_events?per_page=100", topic_path(issue)))?;
        let (_, log) = topic::fetch_with_log(api, &issue.locator)?;
        let mut events = Vec::from_iter(labels.into_iter().filter_map(labelled));
        // System notes have whole seconds, so an edit in a label's second must not seem earlier.
        for event in &mut events {
            event.at = Timestamp::from_second(event.at.as_second()).unwrap_or(event.at);
        }
        Ok(events.into_iter().chain(log.into_iter().filter_map(logged)).collect())
    }

    fn is_member(&self, api: &ForgeApi, project: &str, login: &str) -> ApiResult<bool> {
        Ok(access_level(api, project, login)?.is_some())
    }

    fn relabel(
        &self,
        _: &ForgeApi,
        issue: &Topic,
        add: Option<&str>,
        remove: &[&str],
    ) -> ApiResult<Vec<Call>> {
        let body =
            json!({"add_labels": add.unwrap_or_default(), "remove_labels": remove.join(",")});
        Ok(vec![Call::put(topic_path(issue), body)])
    }
}

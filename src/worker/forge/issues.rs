//! Issues as work: who asked for it, and whether the text is still what they asked for.

use std::cell::OnceCell;

use super::prelude::*;

/// What marks an issue as work for the owner's agent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Trigger {
    Label(String),
    /// To the owner.
    Assigned,
}

/// An open issue, under the names that the REST APIs use.
#[derive(Debug, Deserialize)]
pub struct ListedIssue {
    #[serde(alias = "iid")]
    pub number: u64,
    pub title: String,
    #[serde(rename = "html_url", alias = "web_url")]
    pub url: String,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    #[serde(deserialize_with = "label_names")]
    pub labels: Vec<String>,
    /// GitHub lists its pull requests as issues too.
    pub pull_request: Option<Value>,
}

/// GitLab gives a label's name, and the others an object that has it.
pub fn label_names<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    let labels = Option::<Vec<Value>>::deserialize(from)?.unwrap_or_default();
    Ok(labels.iter().filter_map(|it| it.as_str().or(it["name"].as_str())).map(Into::into).collect())
}

pub enum Change {
    Labelled(String),
    /// The owner was assigned.
    Assigned,
    /// The title or the description.
    Edited,
}

pub struct IssueEvent {
    pub change: Change,
    /// None if the forge does not say, and then the issue's author is assumed.
    pub by: Option<String>,
    pub at: Timestamp,
}

/// Why no agent may be set to work on an issue.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Distrust {
    #[error("it was not {0} by a project member")]
    NoMemberAsked(&'static str),
    #[error(
        "its text was changed from outside the project after it was {0}; if it is still right, have it {0} again"
    )]
    EditedSince(&'static str),
}

/// A method that returns [`Call`]s only describes a write.
pub trait Issues {
    /// It may hold issues that lack the label.
    fn open_issues(
        &self,
        api: &ForgeApi,
        project: &str,
        trigger: &Trigger,
    ) -> ApiResult<Vec<ListedIssue>>;

    /// Edits may be left out unless `author_is_outsider`, since an outsider can edit no other
    /// issue.
    fn issue_events(
        &self,
        api: &ForgeApi,
        issue: &Topic,
        author_is_outsider: bool,
    ) -> ApiResult<Vec<IssueEvent>>;

    fn is_member(&self, api: &ForgeApi, project: &str, login: &str) -> ApiResult<bool>;

    /// The issue has each label to `remove`. The one to `add` is made if the project lacks it.
    fn relabel(
        &self,
        api: &ForgeApi,
        issue: &Topic,
        add: Option<&str>,
        remove: &[&str],
    ) -> ApiResult<Vec<Call>>;
}

pub fn is_same_label(one: &str, other: &str) -> bool {
    one.trim().to_lowercase() == other.trim().to_lowercase()
}

impl Trigger {
    pub fn is_on(&self, issue: &Topic, me: &str) -> bool {
        match self {
            Self::Label(wanted) => issue.labels.iter().any(|label| is_same_label(label, wanted)),
            Self::Assigned => issue.assignees.iter().any(|login| login.eq_ignore_ascii_case(me)),
        }
    }

    pub fn participle(&self) -> &'static str {
        if *self == Self::Assigned { "assigned" } else { "labelled" }
    }

    fn is_set_by(&self, change: &Change) -> bool {
        match (self, change) {
            (Self::Label(wanted), Change::Labelled(label)) => is_same_label(label, wanted),
            (Self::Assigned, Change::Assigned) => true,
            _ => false,
        }
    }
}

impl ForgeApi {
    pub fn open_issues(&self, project: &str, trigger: &Trigger) -> ApiResult<Vec<ListedIssue>> {
        let mut issues = self.config.kind.open_issues(self, project, trigger)?;
        issues.retain(|issue| issue.pull_request.is_none());
        if let Trigger::Label(wanted) = trigger {
            // Gitea ignores a filter for a label that the project does not have.
            issues.retain(|issue| issue.labels.iter().any(|label| is_same_label(label, wanted)));
        }
        Ok(issues)
    }

    /// None if a member set the trigger, and no outsider has changed the text since. An issue
    /// template lets anyone set a label or an assignee, and anyone may edit their own issue.
    ///
    /// The issue must have been read first, so that no edit falls between the two reads.
    pub fn distrust(&self, issue: &Topic, trigger: &Trigger) -> ApiResult<Option<Distrust>> {
        let (forge, project, author) =
            (self.config.kind, &issue.locator.project, &issue.author.login);
        let is_private = OnceCell::new();
        let is_member = |login: &str| -> ApiResult<bool> {
            let is_private = || {
                is_private.get_or_init(|| forge.repository(self, project).map(|it| it.is_private))
            };
            Ok(login.eq_ignore_ascii_case(&self.me)
                || is_private().clone()?
                || forge.is_member(self, project, login)?)
        };
        let author_is_member = is_member(author)?;
        let is_members = |event: &IssueEvent| match &event.by {
            Some(login) if login != author => is_member(login),
            _ => Ok(author_is_member),
        };
        let events = forge.issue_events(self, issue, !author_is_member)?;
        // One that was there from the start may have left no event.
        let at_creation = IssueEvent { change: Change::Edited, by: None, at: issue.created_at };
        let set = events.iter().filter(|it| trigger.is_set_by(&it.change)).max_by_key(|it| it.at);
        let set = set.unwrap_or(&at_creation);
        if !is_members(set)? {
            return Ok(Some(Distrust::NoMemberAsked(trigger.participle())));
        }
        for edit in
            events.iter().filter(|it| matches!(it.change, Change::Edited) && it.at >= set.at)
        {
            if !is_members(edit)? {
                return Ok(Some(Distrust::EditedSince(trigger.participle())));
            }
        }
        Ok(None)
    }

    /// As [`Self::fetch`], with [`Topic::assignment`].
    pub fn fetch_with_assignment(&self, locator: &Locator) -> ApiResult<Topic> {
        let mut topic = self.fetch(locator)?;
        if topic.state == TopicState::Open && Trigger::Assigned.is_on(&topic, &self.me) {
            topic.assignment = Some(self.distrust(&topic, &Trigger::Assigned)?.map_or(Ok(()), Err));
        }
        Ok(topic)
    }
}

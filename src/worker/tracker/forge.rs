//! The issues of a forge's project as tickets. A status is a label.
//!
//! A project's id is `FORGE/PROJECT`, and a ticket's `FORGE/PROJECT#NUMBER`.

use std::sync::Arc;

use serde_json::Value;

use super::{Project, Provider, Source, Stage, Status, Summary, Team, Ticket, Tracker};
use crate::common::mask;
use crate::worker::forge::{
    Checkup, Distrust, ForgeApi, ForgeConfig, ListedIssue, Locator, Note, Post, Topic, TopicState,
    is_same_label, marker,
};
use crate::worker::http::{Answer, ApiError, ApiResult, Call, Client, Gap};

pub const PROVIDER: Provider = Provider {
    title: "Forge",
    is_forge: true,
    key_variable: None,
    how_to_find_project: "check the clone's remote, and that your token may read the project",
    how_to_connect: "check that the token of its [[forge]] may read the project and its issues",
    connect: |source, forges, id| {
        let is_on = |forge: &&ForgeConfig| id.starts_with(&format!("{}/", forge.name()));
        let forge = forges.iter().filter(is_on).max_by_key(|forge| forge.name().len());
        let missing = || ApiError::NoToken(format!("no [[forge]] in your config matches {id}"));
        let api = ForgeApi::connect(forge.ok_or_else(missing)?)?;
        Ok(Arc::new(ForgeIssues { api, source: source.clone() }))
    },
};

struct ForgeIssues {
    api: ForgeApi,
    source: Source,
}

impl Tracker for ForgeIssues {
    fn client(&self) -> &Client {
        &self.api.client
    }

    fn account(&self) -> String {
        self.api.me.clone()
    }

    fn project(&self, id: &str) -> ApiResult<Project> {
        self.api.config.kind.repository(&self.api, self.path_of(id))?;
        Ok(Project { id: id.to_owned(), teams: vec![self.team(self.path_of(id))] })
    }

    fn check_up(&self, project: &str, ticket: Option<&str>) -> Checkup {
        let (mut found, project) = (Checkup::default(), self.path_of(project));
        if self
            .api
            .config
            .kind
            .repository(&self.api, project)
            .is_ok_and(|it| it.may_push == Some(false))
        {
            let cause = format!(
                "you have no write access to {project}, so you may not be able to label its issues"
            );
            found.limits.push(Gap::new(cause, "claiming an issue"));
        }
        match ticket.and_then(|id| self.locator(id)) {
            Some(issue) => self.api.check_issue(&issue, &mut found),
            None => found.untried.push("a ticket"),
        }
        found
    }

    fn ready(&self, project: &str, _: &str) -> ApiResult<Vec<Summary>> {
        let mut issues = self.api.open_issues(self.path_of(project), &self.source.trigger())?;
        issues.retain(|issue| self.status_labels(&issue.labels).next().is_none());
        issues.sort_by_key(|issue| (issue.created_at, issue.number));
        let summary = |ListedIssue { number, title, url, created_at, updated_at, .. }| Summary {
            id: format!("{project}#{number}"),
            identifier: number.to_string(),
            title: mask::mask_credible(&title),
            url,
            priority: Summary::NO_PRIORITY,
            created_at,
            updated_at,
            blockers: Vec::new(),
        };
        Ok(issues.into_iter().map(summary).collect())
    }

    fn distrust(&self, id: &str) -> ApiResult<Option<Distrust>> {
        self.api.distrust(&self.issue(id)?, &self.source.trigger())
    }

    fn ticket(&self, id: &str) -> ApiResult<Option<Ticket>> {
        let issue = match self.issue(id) {
            Err(ApiError::NotFound) => return Ok(None),
            issue => issue?,
        };
        let (trigger, team) = (self.source.trigger(), self.team(&issue.locator.project));
        let status = if issue.state != TopicState::Open {
            status("closed", Stage::Completed)
        } else if !trigger.is_on(&issue, &self.api.me) {
            status(&format!("not {}", trigger.participle()), Stage::NotStarted)
        } else {
            let has =
                |it: &&Status| issue.labels.iter().any(|label| is_same_label(label, &it.name));
            let found = team.statuses.iter().skip(1).rfind(has).or(team.statuses.first());
            found.cloned().unwrap_or_else(|| status("open", Stage::NotStarted))
        };
        let description = text_of(&issue);
        let Topic { locator, title, url, created_at, updated_at, .. } = issue;
        let (id, identifier, priority) =
            (id.to_owned(), locator.number.to_string(), Summary::NO_PRIORITY);
        let summary = Summary {
            id,
            identifier,
            title,
            url,
            priority,
            created_at,
            updated_at,
            blockers: Vec::new(),
        };
        Ok(Some(Ticket { summary, description, status, team }))
    }

    /// Any member's counts, since a worker that takes over may have another login.
    fn comment_url(&self, ticket: &str, id: &str) -> ApiResult<Option<String>> {
        let (issue, marker) = (self.issue(ticket)?, marker::new(id));
        let is_it = |note: &&Note| {
            (note.is_from_member || note.author.is(&self.api.me)) && note.body.contains(&marker)
        };
        Ok(issue.threads.iter().flat_map(|it| &it.notes).find(is_it).map(|note| note.url.clone()))
    }

    /// The ready status has no label of its own.
    fn set_status(&self, ticket: &str, status: &Status) -> ApiResult<Vec<Call>> {
        let issue = self.issue(ticket)?;
        let add = Some(&*status.name).filter(|_| status.stage == Stage::Started);
        let others =
            self.status_labels(&issue.labels).filter(|it| !is_same_label(it, &status.name));
        self.api.config.kind.relabel(&self.api, &issue, add, &Vec::from_iter(others))
    }

    fn add_comment(&self, ticket: &str, id: &str, body: &str) -> ApiResult<Call> {
        let (api, topic) = (&self.api, &self.issue(ticket)?);
        Ok(api.config.kind.note(&Post {
            api,
            topic,
            body,
            marker: marker::new(id),
            remarks: &mut Vec::new(),
        }))
    }

    fn check_answer(&self, _: Answer<Value>) -> ApiResult<()> {
        Ok(())
    }

    /// GitLab ignores the labels of one who may not set them, and says that all went well.
    fn confirm_status(&self, ticket: &str, status_id: &str) -> ApiResult<()> {
        match self.ticket(ticket)? {
            Some(now) if now.status.id == status_id => Ok(()),
            _ => Err(ApiError::Refused(
                "its labels did not change; you must be allowed to label issues".into(),
            )),
        }
    }
}

impl ForgeIssues {
    fn path_of<'a>(&self, id: &'a str) -> &'a str {
        id.get(self.api.config.name().len() + 1..).unwrap_or_default()
    }

    fn locator(&self, id: &str) -> Option<Locator> {
        Locator::from_label(&self.api.config.name(), self.path_of(id))
    }

    fn issue(&self, id: &str) -> ApiResult<Topic> {
        let locator = self.locator(id);
        self.api
            .fetch(&locator.ok_or_else(|| ApiError::bad_answer(format!("{id} names no issue")))?)
    }

    fn team(&self, project: &str) -> Team {
        let stage = |at| if at == 0 { Stage::NotStarted } else { Stage::Started };
        let statuses =
            self.source.statuses.iter().enumerate().map(|(at, name)| status(name, stage(at)));
        Team { name: project.to_owned(), statuses: statuses.collect() }
    }

    fn status_labels<'a>(&'a self, labels: &'a [String]) -> impl Iterator<Item = &'a str> {
        let is_status =
            |label: &&str| self.source.statuses.iter().skip(1).any(|it| is_same_label(it, label));
        labels.iter().map(String::as_str).filter(is_status)
    }
}

fn status(name: &str, stage: Stage) -> Status {
    Status { id: name.to_lowercase(), name: name.to_owned(), stage }
}

/// The description and the members' comments. An outsider may have rewritten theirs at any time.
fn text_of(issue: &Topic) -> String {
    let notes = issue.threads.iter().flat_map(|thread| &thread.notes);
    let notes = notes.filter(|note| note.is_from_member && !marker::is_marked(&note.body));
    let comments =
        notes.map(|note| format!("\n\nComment by {}:\n{}", note.author.login, note.body));
    issue.description.clone() + &String::from_iter(comments)
}

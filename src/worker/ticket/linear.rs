//! Reads tickets from Linear. The claim and `publish` are the ones that write to it.

use std::time::Duration;

use icu_normalizer::ComposingNormalizer;
use jiff::Timestamp;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::common::error::problem;
use crate::common::text;
use crate::worker::forge::graphql::{Answer, Operation, Page};
use crate::worker::forge::{Client, Endpoint, ForgeError, Token, TokenSource};

const OPERATIONS: &str = include_str!("linear.graphql");
const ENDPOINT: &str = "https://api.linear.app/graphql";
const TIME_LIMIT: Duration = Duration::from_secs(40);

#[derive(Clone)]
pub struct Linear {
    pub client: Client,
}

/// What a list tells of a ticket.
#[derive(Clone, Debug)]
pub struct Summary {
    /// Linear's UUID, which stays when a ticket moves to another team.
    pub id: String,
    /// Such as `ENG-42`. It is safe in a file name and in a branch.
    pub identifier: String,
    pub title: String,
    pub url: String,
    /// 1 is urgent and 4 is low. A ticket without a priority has 5.
    pub priority: u8,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    /// The open tickets that block this one.
    pub blockers: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Ticket {
    pub summary: Summary,
    pub description: String,
    pub status: Status,
    pub team: Team,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Status {
    pub id: String,
    pub name: String,
    #[serde(rename = "type")]
    pub stage: Stage,
}

/// The group that a team has put a status in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    Started,
    Completed,
    #[serde(alias = "duplicate")]
    Canceled,
    #[serde(other)]
    NotStarted,
}

/// Each team has statuses of its own, and a project can span teams.
#[derive(Clone, Debug, Deserialize)]
pub struct Team {
    pub name: String,
    #[serde(rename = "states", deserialize_with = "nodes")]
    pub statuses: Vec<Status>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Project {
    pub id: String,
    #[serde(deserialize_with = "nodes")]
    pub teams: Vec<Team>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Comment {
    pub url: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SummaryNode {
    id: String,
    identifier: String,
    title: String,
    url: String,
    priority: f64,
    created_at: Timestamp,
    updated_at: Timestamp,
    inverse_relations: Page<Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TicketNode {
    #[serde(flatten)]
    summary: SummaryNode,
    description: Option<String>,
    archived_at: Option<Timestamp>,
    trashed: Option<bool>,
    state: Status,
    team: Team,
}

impl Status {
    pub fn is(&self, name: &str) -> bool {
        plain_name(&self.name) == plain_name(name)
    }
}

impl Stage {
    pub fn is_closed(self) -> bool {
        matches!(self, Self::Completed | Self::Canceled)
    }
}

impl Team {
    pub fn status(&self, name: &str) -> anyhow::Result<&Status> {
        self.statuses.iter().find(|status| status.is(name)).ok_or_else(|| {
            let names = self.statuses.iter().map(|status| status.name.as_str());
            let hint = match text::nearest(name, names.clone()) {
                Some(near) => format!("did you mean \"{near}\"?"),
                None => format!("its statuses are: {}", names.collect::<Vec<_>>().join(", ")),
            };
            problem(format!("the Linear team {} has no status \"{name}\"", self.name), hint)
        })
    }
}

impl Linear {
    /// Reads the key afresh.
    pub fn connect(key: &TokenSource) -> Result<Self, ForgeError> {
        let url = std::env::var("AGW_LINEAR_URL").ok().filter(|url| !url.is_empty());
        Ok(Self::at(url.as_deref().unwrap_or(ENDPOINT), key.read()?))
    }

    pub fn at(url: &str, key: Token) -> Self {
        let endpoint = Endpoint {
            rest: String::new(),
            graphql: url.to_owned(),
            scheme: if key.starts_with("lin_oauth_") { "Bearer " } else { "" },
            time_limit: TIME_LIMIT,
        };
        Self { client: Client::new(endpoint, key) }
    }

    pub fn operation(name: &str) -> Operation {
        Operation::new(OPERATIONS, name)
    }

    /// Linear can refuse a mutation without an error, by `success: false`.
    pub fn succeeded<E: From<ForgeError>>(answer: Result<Answer<Value>, E>) -> Result<(), E> {
        let data = answer?.whole()?;
        let mut payloads = data.as_object().into_iter().flat_map(|fields| fields.values());
        match payloads.any(|payload| payload["success"] == true) {
            true => Ok(()),
            false => Err(ForgeError::Refused("Linear did not make the change".into()).into()),
        }
    }

    pub fn project(&self, id: &str) -> Result<Project, ForgeError> {
        self.read("Project", json!({"id": id}), "/project")
    }

    /// The project's tickets in that status: the most urgent first, then the oldest.
    pub fn ready(&self, project: &str, status: &str) -> Result<Vec<Summary>, ForgeError> {
        let page = |after: Option<&str>| {
            let variables = json!({"project": project, "status": status, "after": after});
            self.read::<Page<SummaryNode>>("Ready", variables, "/issues")
        };
        let nodes = page(None)?.and_the_rest(|after| page(Some(after)))?;
        let mut tickets =
            nodes.into_iter().map(|node| self.summary(node)).collect::<Result<Vec<_>, _>>()?;
        tickets.sort_by_key(|ticket| (ticket.priority, ticket.created_at));
        Ok(tickets)
    }

    /// None if it was deleted or archived.
    pub fn ticket(&self, id: &str) -> Result<Option<Ticket>, ForgeError> {
        let node: TicketNode = match self.read("Ticket", json!({"id": id}), "/issue") {
            Err(ForgeError::NotFound) => return Ok(None),
            read => read?,
        };
        if node.archived_at.is_some() || node.trashed == Some(true) {
            return Ok(None);
        }
        Ok(Some(Ticket {
            summary: self.summary(node.summary)?,
            description: node.description.unwrap_or_default(),
            status: node.state,
            team: node.team,
        }))
    }

    pub fn comment(&self, ticket: &str, id: &str) -> Result<Option<Comment>, ForgeError> {
        let variables = json!({"ticket": ticket, "id": id});
        let found: Page<Comment> = self.read("FindComment", variables, "/issue/comments")?;
        Ok(found.into_nodes().next())
    }

    fn summary(&self, node: SummaryNode) -> Result<Summary, ForgeError> {
        if !is_identifier(&node.identifier) {
            let identifier = text::one_line(&node.identifier, 40);
            return Err(ForgeError::BadAnswer(format!("\"{identifier}\" is no ticket identifier")));
        }
        let relations = node.inverse_relations.and_the_rest(|after| {
            let variables = json!({"id": node.id, "after": after});
            self.read("Relations", variables, "/issue/inverseRelations")
        })?;
        let blockers = (relations.iter())
            .filter(|relation| relation["type"] == "blocks")
            .map(|relation| &relation["issue"])
            .filter(|other| other["trashed"] != true)
            .filter(|other| {
                !Stage::deserialize(&other["state"]["type"]).is_ok_and(Stage::is_closed)
            })
            .map(|other| other["identifier"].as_str().unwrap_or("another ticket").to_owned());
        Ok(Summary {
            blockers: blockers.collect(),
            id: node.id,
            identifier: node.identifier,
            title: node.title,
            url: node.url,
            priority: if node.priority < 1.0 { 5 } else { node.priority as u8 },
            created_at: node.created_at,
            updated_at: node.updated_at,
        })
    }

    /// The part of a query's answer that `pointer` names.
    fn read<T: DeserializeOwned>(
        &self,
        operation: &str,
        variables: Value,
        pointer: &str,
    ) -> Result<T, ForgeError> {
        let answer = self.client.query::<Value>(&Self::operation(operation), variables);
        let data = answer.and_then(|answer| answer.whole()).map_err(|error| match error {
            // Linear has no code for it. An HTTP 404 is a wrong address, not a deleted ticket.
            ForgeError::NotFound => ForgeError::Status { code: 404, message: "no API here".into() },
            _ if error.to_string().contains("Entity not found") => ForgeError::NotFound,
            _ => error,
        })?;
        T::deserialize(data.pointer(pointer).unwrap_or(&Value::Null))
            .map_err(|error| ForgeError::BadAnswer(error.to_string()))
    }
}

/// A status's name without its letter case, its odd spaces and the way that its accents are encoded.
pub fn plain_name(name: &str) -> String {
    let name = name.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase();
    ComposingNormalizer::new_nfc().normalize(&name).into_owned()
}

pub fn is_identifier(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_'))
}

fn nodes<'de, D: serde::Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Vec<T>, D::Error> {
    Ok(Page::deserialize(deserializer)?.into_nodes().collect())
}

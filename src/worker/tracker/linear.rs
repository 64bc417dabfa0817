//! Linear, through GraphQL.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Project, Provider, Stage, Status, Summary, Team, Ticket, Tracker, is_identifier};
use crate::common::text;
use crate::worker::forge::Checkup;
use crate::worker::http::{
    Answer, ApiError, ApiResult, Call, Client, Endpoint, Operation, Page, Token, graphql,
};

const OPERATIONS: &str = include_str!("linear.graphql");
const ENDPOINT: &str = "https://api.linear.app/graphql";
const TIME_LIMIT: Duration = Duration::from_secs(40);

pub struct Linear {
    client: Client,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SummaryNode {
    #[serde(flatten)]
    summary: Summary,
    priority: f64,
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

pub const PROVIDER: Provider = Provider {
    title: "Linear",
    is_forge: false,
    key_variable: Some("LINEAR_API_KEY"),
    how_to_find_project: "in the project, press Cmd+K and choose Copy model UUID",
    how_to_connect: "check your connection, and AGW_LINEAR_URL if you have set it",
    connect: |source, _, _| {
        let url = std::env::var("AGW_LINEAR_URL").ok().filter(|url| !url.is_empty());
        Ok(Arc::new(Linear::at(url.as_deref().unwrap_or(ENDPOINT), source.key.read()?)))
    },
};

impl Tracker for Linear {
    fn client(&self) -> &Client {
        &self.client
    }

    fn account(&self) -> String {
        "your Linear key".into()
    }

    fn project(&self, id: &str) -> ApiResult<Project> {
        self.read("Project", json!({"id": id}), "/project")
    }

    fn check_up(&self, _: &str, ticket: Option<&str>) -> Checkup {
        let mut found = Checkup { gaps: self.client.try_queries(OPERATIONS), ..Checkup::default() };
        match ticket {
            Some(id) => drop(found.note(id, "claiming a ticket", self.ticket(id))),
            None => found.untried.push("a ticket"),
        }
        found
    }

    fn ready(&self, project: &str, status: &str) -> ApiResult<Vec<Summary>> {
        let page = |after: Option<&str>| {
            let variables = json!({"project": project, "status": status, "after": after});
            self.read::<Page<SummaryNode>>("Ready", variables, "/issues")
        };
        let nodes = page(None)?.and_the_rest(|after| page(Some(after)))?;
        let tickets = nodes.into_iter().map(|node| self.summary(node));
        let mut tickets = tickets.collect::<ApiResult<Vec<_>>>()?;
        tickets.sort_by_key(|ticket| (ticket.priority, ticket.created_at));
        Ok(tickets)
    }

    fn ticket(&self, id: &str) -> ApiResult<Option<Ticket>> {
        let node = match self.read::<TicketNode>("Ticket", json!({"id": id}), "/issue") {
            Ok(node) if node.archived_at.is_none() && node.trashed != Some(true) => node,
            Ok(_) | Err(ApiError::NotFound) => return Ok(None),
            Err(error) => return Err(error),
        };
        Ok(Some(Ticket {
            summary: self.summary(node.summary)?,
            description: node.description.unwrap_or_default(),
            status: node.state,
            team: node.team,
        }))
    }

    fn comment_url(&self, ticket: &str, id: &str) -> ApiResult<Option<String>> {
        let variables = json!({"ticket": ticket, "id": id});
        let found: Page<Value> = self.read("FindComment", variables, "/issue/comments")?;
        Ok(found.first().and_then(|comment| comment["url"].as_str()).map(str::to_owned))
    }

    fn set_status(&self, ticket: &str, status: &Status) -> ApiResult<Vec<Call>> {
        Ok(vec![Call::mutation(OPERATIONS, "Move", json!({"id": ticket, "status": status.id}))])
    }

    fn add_comment(&self, ticket: &str, id: &str, body: &str) -> ApiResult<Call> {
        Ok(Call::mutation(OPERATIONS, "Comment", json!({"id": id, "ticket": ticket, "body": body})))
    }

    /// Linear can refuse a mutation without an error, by `success: false`.
    fn check_answer(&self, answer: Answer<Value>) -> ApiResult<()> {
        let data = answer.whole()?;
        let mut payloads = data.as_object().into_iter().flat_map(|fields| fields.values());
        match payloads.any(|payload| payload["success"] == true) {
            true => Ok(()),
            false => Err(ApiError::Refused("Linear did not make the change".into())),
        }
    }
}

impl Linear {
    pub fn at(url: &str, key: Token) -> Self {
        let endpoint = Endpoint {
            rest: String::new(),
            graphql: url.to_owned(),
            scheme: if key.reveal().starts_with("lin_oauth_") { "Bearer " } else { "" },
            time_limit: TIME_LIMIT,
        };
        Self { client: Client::new(endpoint, key) }
    }

    fn summary(&self, node: SummaryNode) -> ApiResult<Summary> {
        let summary = node.summary;
        if !is_identifier(&summary.identifier) {
            let identifier = text::one_line(&summary.identifier, 40);
            return Err(ApiError::BadAnswer(format!(
                "\"{identifier}\" is not a ticket identifier"
            )));
        }
        let relations = node.inverse_relations.and_the_rest(|after| {
            let variables = json!({"id": summary.id, "after": after});
            self.read("Relations", variables, "/issue/inverseRelations")
        })?;
        let is_open = |ticket: &&Value| {
            let is_closed =
                Stage::deserialize(&ticket["state"]["type"]).is_ok_and(Stage::is_closed);
            !is_closed && ticket["trashed"] != true
        };
        let blockers = (relations.iter())
            .filter(|relation| relation["type"] == "blocks")
            .map(|relation| &relation["issue"])
            .filter(is_open)
            .map(|other| other["identifier"].as_str().unwrap_or("another ticket").to_owned());
        let priority = if node.priority < 1.0 { Summary::NO_PRIORITY } else { node.priority as u8 };
        Ok(Summary { priority, blockers: blockers.collect(), ..summary })
    }

    fn read<T: DeserializeOwned>(
        &self,
        name: &str,
        variables: Value,
        pointer: &str,
    ) -> ApiResult<T> {
        let data = self.client.query_whole(&Operation::new(OPERATIONS, name), variables);
        let data = data.map_err(|error| match error {
            // Linear has no code for it. An HTTP 404 is a wrong address, not a deleted ticket.
            ApiError::NotFound => {
                ApiError::Status { code: 404, message: "no API at this address".into() }
            }
            ApiError::BadAnswer(message) | ApiError::Status { message, .. }
                if message.contains("Entity not found") =>
            {
                ApiError::NotFound
            }
            _ => error,
        })?;
        graphql::part(&data, pointer)
    }
}

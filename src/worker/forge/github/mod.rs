//! GitHub and GitHub Enterprise, through GraphQL: REST does not say whether a thread is resolved.

mod checks;
mod topic;
mod writes;

use anyhow::Result;
use jiff::Timestamp;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use url::Url;

use super::config::without_path;
use super::post::{issue_comment, may_resolve, open_pull};
use super::{
    About, Entry, Forge, ForgeApi, ForgeConfig, Found, Job, Listing, Locator, NewRequest, Pipeline,
    Post, Role, Thread, Topic, TopicKind, Variables,
};
use crate::common::process::Process;
use crate::worker::git::diff::Position;
use crate::worker::http::graphql::{FieldError, Operation, Page};
use crate::worker::http::{ApiError, Call, Client, Endpoint, MOST_PAGES, too_many_pages};

pub struct Github;

fn operation(name: &str) -> Operation {
    Operation::new(include_str!("queries.graphql"), name)
}

/// A fine-grained token may not read checks. The rest of the answer still holds.
fn is_about_checks(error: &FieldError) -> bool {
    error.is_under("statusCheckRollup")
}

fn repository(project: &str) -> Value {
    let (owner, name) = project.split_once('/').unwrap_or((project, ""));
    json!({"owner": owner, "name": name})
}

/// All nodes of a connection, whose later pages the query `more` gives.
fn all_of<T: DeserializeOwned>(
    api: &ForgeApi,
    first: Page<T>,
    more: &str,
    id: &str,
) -> Result<Vec<T>, ApiError> {
    #[derive(Deserialize)]
    struct Data<T> {
        node: Node<T>,
    }
    #[derive(Deserialize)]
    struct Node<T> {
        page: Page<T>,
    }
    first.and_the_rest(|after| {
        let answer = api.client.query(&operation(more), json!({"id": id, "after": after}))?;
        answer.whole().map(|data: Data<T>| data.node.page)
    })
}

impl Forge for Github {
    fn about(&self) -> &'static About {
        &About {
            title: "GitHub",
            aliases: &[],
            public_hosts: &["github.com", "*.ghe.com"],
            default_host: Some("github.com"),
            api_path: "/api/v3",
            probe_path: "/meta",
            request_page: "pull",
            request_refs: "pull",
            program: Some("gh"),
            runs_slash_commands: false,
            has_separate_verdicts: false,
            reports_false_conflicts: false,
        }
    }

    fn check_url(&self, url: Url) -> Result<Url, String> {
        match url.host_str() {
            Some("api.github.com" | "www.github.com") => {
                Url::parse("https://github.com").map_err(|error| error.to_string())
            }
            _ => without_path(url),
        }
    }

    fn endpoint(&self, config: &ForgeConfig) -> Endpoint {
        let (host, usual) = (config.host(), config.usual_endpoint());
        if host != "github.com" && !host.ends_with(".ghe.com") {
            return usual;
        }
        let rest = format!("https://api.{host}");
        Endpoint { graphql: format!("{rest}/graphql"), rest, ..usual }
    }

    fn variables(&self, config: &ForgeConfig) -> Variables {
        match config.host() {
            "github.com" => Variables {
                token: &["GH_TOKEN", "GITHUB_TOKEN"],
                host: &[],
                default_host: "github.com",
            },
            _ => Variables {
                token: &["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"],
                host: &["GH_HOST"],
                default_host: "",
            },
        }
    }

    fn agent_variables<'a>(&self, config: &'a ForgeConfig, token: &'a str) -> Vec<(&str, &'a str)> {
        vec![("GH_HOST", config.host()), ("GH_TOKEN", token), ("GH_ENTERPRISE_TOKEN", token)]
    }

    fn token_command(&self, config: &ForgeConfig) -> Option<Process> {
        Some(config.program("gh", &["auth", "token", "--hostname"]))
    }

    fn login(&self, client: &Client) -> Result<String, ApiError> {
        let data: Value = client.query(&operation("Login"), json!({}))?.whole()?;
        data["viewer"]["login"].as_str().map(str::to_owned).ok_or(ApiError::Unauthorized)
    }

    fn list(&self, api: &ForgeApi, since: Timestamp) -> Listing {
        let recent = format!("updated:>={}", since.strftime("%Y-%m-%d"));
        let mentioned = Role::Mentioned(None);
        let mut listing = Listing::default();
        for (role, terms) in [
            (Role::Awaited, "is:pr review-requested:@me".to_owned()),
            (Role::Author, "is:pr author:@me".to_owned()),
            // The first note of a review takes its author off the requested reviewers.
            (Role::Reviewed, format!("is:pr reviewed-by:@me -author:@me {recent}")),
            (
                mentioned.clone(),
                format!("is:pr mentions:@me -author:@me -reviewed-by:@me {recent}"),
            ),
            (mentioned, format!("is:issue mentions:@me {recent}")),
        ] {
            listing.gather(|listing| search(api, &terms, &role, listing));
        }
        listing
    }

    fn fetch(&self, api: &ForgeApi, locator: &Locator) -> Result<Topic, ApiError> {
        topic::fetch(api, locator)
    }

    fn branch_pipeline(
        &self,
        api: &ForgeApi,
        project: &str,
        branch: &str,
    ) -> Result<Pipeline, ApiError> {
        checks::of_branch(api, project, branch)
    }

    fn log_path(&self, project: &str, job: u64) -> String {
        format!("/repos/{project}/actions/jobs/{job}/logs")
    }

    fn find_request(
        &self,
        api: &ForgeApi,
        project: &str,
        branch: &str,
    ) -> Result<Option<Found>, ApiError> {
        writes::find_request(api, project, branch)
    }

    fn inline(&self, post: &mut Post, at: &Position) -> Result<Vec<Call>> {
        writes::inline(post, at)
    }

    fn verdict(&self, post: &Post, approves: bool) -> Result<Vec<Call>> {
        writes::verdict(post, approves)
    }

    fn note(&self, post: &Post) -> Call {
        issue_comment(post)
    }

    fn reply(&self, post: &mut Post, thread: &Thread) -> Result<Vec<Call>> {
        writes::reply(post, thread)
    }

    fn resolve(&self, _: &ForgeApi, _: &Topic, thread: &Thread) -> Result<Call> {
        may_resolve(thread)?;
        Ok(Call::mutation(
            include_str!("mutations.graphql"),
            "Resolve",
            json!({"thread": thread.id}),
        ))
    }

    fn retry(&self, job: &Job, id: u64) -> Result<Call> {
        Ok(Call::post(format!("/repos/{}/actions/jobs/{id}/rerun", job.project), json!({})))
    }

    fn open(&self, request: &NewRequest) -> Call {
        open_pull(request)
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Results {
    issue_count: usize,
    #[serde(flatten)]
    page: Page<Hit>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Hit {
    #[serde(rename = "__typename")]
    type_name: String,
    number: u64,
    created_at: Timestamp,
    repository: HitRepository,
    #[serde(flatten)]
    stamp: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct HitRepository {
    name_with_owner: String,
}

/// A search ends after 1,000 results. Asking oldest first lets the next one go on from there.
fn search(api: &ForgeApi, terms: &str, role: &Role, listing: &mut Listing) -> Result<(), ApiError> {
    const MOST_RESULTS: usize = 1000;
    #[derive(Deserialize)]
    struct Data {
        search: Results,
    }
    let operation = operation("Search");
    let (mut from, mut newest, mut after) = (None::<Timestamp>, None, None);
    for _ in 0..MOST_PAGES {
        let created = from.map(|from| format!(" created:>={from}")).unwrap_or_default();
        let query = format!("is:open archived:false {terms} sort:created-asc{created}");
        let answer =
            api.client.query::<Data>(&operation, json!({"query": query, "after": after}))?;
        let errors = answer.errors.iter().filter(|error| !is_about_checks(error));
        listing.problems.extend(errors.map(FieldError::to_forge_error).take(1));
        let Results { issue_count, page } = answer.data.search;
        after = page.next();
        for hit in page.into_nodes() {
            newest = Some(hit.created_at);
            let kind = if hit.type_name == "Issue" { TopicKind::Issue } else { TopicKind::Request };
            let locator = api.locator(hit.repository.name_with_owner, kind, hit.number);
            let stamp = Some(hit.stamp.to_string());
            listing.entries.push(Entry { locator, role: role.clone(), stamp });
        }
        if after.is_none() {
            if issue_count <= MOST_RESULTS {
                return Ok(());
            } else if newest == from {
                break;
            }
            from = newest;
        }
    }
    Err(too_many_pages())
}

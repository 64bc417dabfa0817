//! GitHub and GitHub Enterprise, through GraphQL: REST does not say whether a thread is resolved.

mod checks;
mod topic;

use jiff::Timestamp;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Entry, Listing, Reader, Role, Source};
use crate::worker::forge::graphql::{FieldError, Operation, Page};
use crate::worker::forge::{
    Client, ForgeError, Locator, MOST_PAGES, Pipeline, Topic, TopicKind, too_many_pages,
};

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
    source: &Source,
    first: Page<T>,
    more: &str,
    id: &str,
) -> Result<Vec<T>, ForgeError> {
    #[derive(Deserialize)]
    struct Data<T> {
        node: Node<T>,
    }
    #[derive(Deserialize)]
    struct Node<T> {
        page: Page<T>,
    }
    first.and_the_rest(|after| {
        let answer = source.client.query(&operation(more), json!({"id": id, "after": after}))?;
        answer.whole().map(|data: Data<T>| data.node.page)
    })
}

impl Reader for Github {
    fn login(&self, client: &Client) -> Result<String, ForgeError> {
        let data: Value = client.query(&operation("Login"), json!({}))?.whole()?;
        data["viewer"]["login"].as_str().map(str::to_owned).ok_or(ForgeError::Unauthorized)
    }

    fn list(&self, source: &Source, since: Timestamp) -> Listing {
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
            listing.gather(|listing| search(source, &terms, &role, listing));
        }
        listing
    }

    fn fetch(&self, source: &Source, locator: &Locator) -> Result<Topic, ForgeError> {
        topic::fetch(source, locator)
    }

    fn branch_pipeline(
        &self,
        source: &Source,
        project: &str,
        branch: &str,
    ) -> Result<Pipeline, ForgeError> {
        checks::of_branch(source, project, branch)
    }

    fn log_path(&self, project: &str, job: u64) -> String {
        format!("/repos/{project}/actions/jobs/{job}/logs")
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
fn search(
    source: &Source,
    terms: &str,
    role: &Role,
    listing: &mut Listing,
) -> Result<(), ForgeError> {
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
            source.client.query::<Data>(&operation, json!({"query": query, "after": after}))?;
        let errors = answer.errors.iter().filter(|error| !is_about_checks(error));
        listing.problems.extend(errors.map(FieldError::to_forge_error).take(1));
        let Results { issue_count, page } = answer.data.search;
        after = page.next();
        for hit in page.into_nodes() {
            newest = Some(hit.created_at);
            let kind = if hit.type_name == "Issue" { TopicKind::Issue } else { TopicKind::Request };
            let locator = source.locator(hit.repository.name_with_owner, kind, hit.number);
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

//! GitHub and GitHub Enterprise, through GraphQL: REST does not say whether a thread is resolved.

mod checks;
mod issues;
mod topic;
mod writes;

use super::prelude::*;

const QUERIES: &str = include_str!("queries.graphql");

pub struct Github;

fn operation(name: &str) -> Operation {
    Operation::new(QUERIES, name)
}

/// A fine-grained token may not read checks, or the commit that has them. The rest still holds.
fn is_about_checks(error: &FieldError) -> bool {
    error.is_under("statusCheckRollup") || error.is_under("commits")
}

fn is_run_by_github(host: &str) -> bool {
    host == "github.com" || host.ends_with(".ghe.com")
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
) -> ApiResult<Vec<T>> {
    first.and_the_rest(|after| {
        let data = api.client.query_whole(&operation(more), json!({"id": id, "after": after}))?;
        graphql::part(&data, "/node/page")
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
            config_variable: Some("GH_CONFIG_DIR"),
            answer_keys: ["number", "html_url"],
            runs_slash_commands: false,
            has_separate_verdicts: false,
            stages_reviews: false,
            reports_false_conflicts: false,
            rename_similarity: 50,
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
        if !is_run_by_github(host) {
            return usual;
        }
        let rest = format!("https://api.{host}");
        Endpoint { graphql: format!("{rest}/graphql"), rest, ..usual }
    }

    fn variables(&self, config: &ForgeConfig) -> Variables {
        if is_run_by_github(config.host()) {
            // `GH_HOST` may name a company's own server, whose token has other variables.
            let is_for_it = |host: String| {
                ForgeConfig::new(config.kind, &host).is_ok_and(|it| is_run_by_github(it.host()))
            };
            let host: &[&str] =
                if std::env::var("GH_HOST").is_ok_and(is_for_it) { &["GH_HOST"] } else { &[] };
            return Variables {
                token: &["GH_TOKEN", "GITHUB_TOKEN"],
                host,
                default_host: "github.com",
            };
        }
        let token = &["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"];
        Variables { token, host: &["GH_HOST"], default_host: "" }
    }

    fn agent_variables<'a>(&self, config: &'a ForgeConfig, token: &'a str) -> Vec<(&str, &'a str)> {
        vec![("GH_HOST", config.host()), ("GH_TOKEN", token), ("GH_ENTERPRISE_TOKEN", token)]
    }

    fn token_command(&self, config: &ForgeConfig) -> Option<Process> {
        Some(config.program("gh", &["auth", "token", "--hostname"]))
    }

    fn queries(&self) -> Option<&'static str> {
        Some(QUERIES)
    }

    /// A fine-grained token has no scopes, and GitHub does not list its permissions.
    fn missing_scope(&self, api: &ForgeApi) -> ApiResult<Option<&'static str>> {
        let scopes = api.client.get_header("/user", "x-oauth-scopes")?;
        Ok(scopes.filter(|all| !all.split(',').any(|it| it.trim() == "repo")).map(|_| "repo"))
    }

    fn login(&self, client: &Client) -> ApiResult<String> {
        let data = client.query_whole(&operation("Login"), json!({}))?;
        data["viewer"]["login"].as_str().map(str::to_owned).ok_or(ApiError::Unauthorized)
    }

    fn list(&self, api: &ForgeApi, since: Timestamp, listing: &mut Listing) {
        let recent = format!("updated:>={}", since.strftime("%Y-%m-%d"));
        let lists = [
            (Role::Awaited, "is:pr review-requested:@me".to_owned()),
            (Role::Author, "is:pr author:@me".to_owned()),
            // The first note of a review takes its author off the requested reviewers.
            (Role::Reviewed, format!("is:pr reviewed-by:@me -author:@me {recent}")),
            (
                Role::Mentioned(None),
                format!("is:pr mentions:@me -author:@me -reviewed-by:@me {recent}"),
            ),
            (Role::Assigned, "is:issue assignee:@me".to_owned()),
            (Role::Mentioned(None), format!("is:issue mentions:@me {recent}")),
        ];
        listing.gather(&lists, |(role, terms), listing| search(api, terms, role, listing));
    }

    fn fetch(&self, api: &ForgeApi, locator: &Locator) -> ApiResult<Topic> {
        topic::fetch(api, locator)
    }

    fn branch_pipeline(&self, api: &ForgeApi, project: &str, branch: &str) -> ApiResult<Pipeline> {
        checks::of_branch(api, project, branch)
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
fn search(api: &ForgeApi, terms: &str, role: &Role, listing: &mut Listing) -> ApiResult<()> {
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
        listing.problems.extend(errors.map(FieldError::to_api_error).take(1));
        let Results { issue_count, page } = answer.data.search;
        after = page.next_cursor();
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

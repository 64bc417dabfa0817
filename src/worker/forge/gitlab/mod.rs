//! GitLab, through GraphQL. To-dos and logs come from REST, whose form has held across versions.

mod issues;
mod pipeline;
mod reviews;
mod topic;
mod writes;

use super::DESCRIPTION;
use super::prelude::*;

/// The lowest access level that may push.
const DEVELOPER: u64 = 30;
const QUERIES: &str = include_str!("queries.graphql");

pub struct Gitlab;

fn operation(name: &str) -> Operation {
    Operation::new(QUERIES, name)
}

/// GitLab gives null for what is gone or hidden.
fn part<T: DeserializeOwned>(
    api: &ForgeApi,
    name: &str,
    variables: Value,
    pointer: &str,
) -> ApiResult<T> {
    let data = api.client.query_whole(&operation(name), variables)?;
    data.pointer(pointer).filter(|part| !part.is_null()).ok_or(ApiError::NotFound)?;
    graphql::part(&data, pointer)
}

fn topic_path(topic: &Topic) -> String {
    let Locator { project, kind, number, .. } = &topic.locator;
    let noun = if *kind == TopicKind::Request { "merge_requests" } else { "issues" };
    format!("/projects/{}/{noun}/{number}", segment(project))
}

/// The `ID` of GraphQL's `gid://gitlab/Note/ID`, which is all that REST takes.
fn rest_id(global_id: &str) -> &str {
    global_id.rsplit('/').next().unwrap_or(global_id)
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Project {
    full_path: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct User {
    username: String,
    bot: bool,
    merge_request_interaction: Option<Interaction>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Interaction {
    review_state: Option<String>,
    approved: bool,
}

impl User {
    fn account(&self) -> Account {
        Account { login: self.username.clone(), is_bot: self.bot }
    }

    /// By the state of this reviewer, which notes that are posted one by one do not change.
    fn verdict(&self) -> Option<Verdict> {
        let interaction = self.merge_request_interaction.as_ref()?;
        match interaction.review_state.as_deref() {
            Some("REQUESTED_CHANGES") => Some(Verdict::ChangesRequested),
            state if interaction.approved || state == Some("APPROVED") => Some(Verdict::Approved),
            Some("REVIEWED") => Some(Verdict::Commented),
            _ => None,
        }
    }
}

fn glab(config: &ForgeConfig, args: &[&str]) -> Process {
    let quiet = [("GLAB_CHECK_UPDATE", "false"), ("GLAB_SEND_TELEMETRY", "false")];
    config.program("glab", args).envs(quiet)
}

impl Forge for Gitlab {
    fn about(&self) -> &'static About {
        &About {
            title: "GitLab",
            aliases: &[],
            public_hosts: &["gitlab.com"],
            // A default would send the token of a self-hosted GitLab to gitlab.com.
            default_host: None,
            api_path: "/api/v4",
            probe_path: "/version",
            request_page: "merge_requests",
            request_refs: "merge-requests",
            program: Some("glab"),
            config_variable: Some("GLAB_CONFIG_DIR"),
            answer_keys: ["iid", "web_url"],
            runs_slash_commands: true,
            has_separate_verdicts: true,
            stages_reviews: true,
            reports_false_conflicts: false,
            rename_similarity: 30,
        }
    }

    fn check_url(&self, url: Url) -> Result<Url, String> {
        if url.host_str() == Some("gitlab.com") { without_path(url) } else { Ok(url) }
    }

    fn variables(&self, _: &ForgeConfig) -> Variables {
        Variables {
            token: &["GITLAB_TOKEN", "GITLAB_ACCESS_TOKEN", "OAUTH_TOKEN"],
            host: &["GITLAB_HOST", "GITLAB_URI", "GL_HOST"],
            default_host: "gitlab.com",
        }
    }

    fn agent_variables<'a>(&self, config: &'a ForgeConfig, token: &'a str) -> Vec<(&str, &'a str)> {
        vec![("GITLAB_HOST", config.base()), ("GITLAB_TOKEN", token)]
    }

    fn token_command(&self, config: &ForgeConfig) -> Option<Process> {
        Some(glab(config, &["config", "get", "token", "--host"]))
    }

    /// glab's OAuth token lasts two hours, and is renewed whenever glab is used.
    fn renew_token(&self, config: &ForgeConfig) -> bool {
        let status = glab(config, &["auth", "status", "--hostname"]);
        status.limit(std::time::Duration::from_secs(30)).run().is_ok()
    }

    fn can_push(&self, api: &ForgeApi, project: &str, login: &str) -> ApiResult<bool> {
        Ok(issues::access_level(api, project, login)? >= Some(DEVELOPER))
    }

    fn queries(&self) -> Option<&'static str> {
        Some(QUERIES)
    }

    /// glab's OAuth token is no personal access token, and the call then fails.
    fn missing_scope(&self, api: &ForgeApi) -> ApiResult<Option<&'static str>> {
        let token: Value = api.client.get("/personal_access_tokens/self").unwrap_or_default();
        Ok(token["scopes"].as_array().filter(|all| !all.contains(&json!("api"))).map(|_| "api"))
    }

    fn login(&self, client: &Client) -> ApiResult<String> {
        // Older versions take a bad token for no token, and answer with a null user.
        let data = client.query_whole(&operation("Login"), json!({}))?;
        data["currentUser"]["username"].as_str().map(str::to_owned).ok_or(ApiError::Unauthorized)
    }

    fn list(&self, api: &ForgeApi, since: Timestamp, listing: &mut Listing) {
        let lists = ["Reviews", "Authored", "assigned", "mentioned", "directly_addressed"];
        listing.gather(&lists, |list, listing| match *list {
            query @ ("Reviews" | "Authored") => requests(api, query, listing),
            "assigned" => issues::assigned(api, listing),
            action => mentions(api, action, since, listing),
        });
    }

    fn fetch(&self, api: &ForgeApi, locator: &Locator) -> ApiResult<Topic> {
        topic::fetch(api, locator)
    }

    fn branch_pipeline(&self, api: &ForgeApi, project: &str, branch: &str) -> ApiResult<Pipeline> {
        let variables = json!({"project": project, "branch": branch});
        let page: Page<_> = part(api, "Branch", variables, "/project/page")?;
        pipeline::read(api, page.into_nodes().next())
    }

    fn repository(&self, api: &ForgeApi, project: &str) -> ApiResult<Repository> {
        let found: Value = api.client.get(&format!("/projects/{}", segment(project)))?;
        let level = |of: &str| found["permissions"][of]["access_level"].as_u64();
        Ok(Repository {
            project: project.to_owned(),
            id: found["id"].as_u64().unwrap_or_default(),
            default_branch: found["default_branch"].as_str().map(str::to_owned),
            is_private: found["visibility"] == "private",
            parent: found["forked_from_project"]["path_with_namespace"].as_str().map(str::to_owned),
            may_push: level("project_access").max(level("group_access")).map(|it| it >= DEVELOPER),
        })
    }

    fn log_path(&self, project: &str, job: u64) -> String {
        format!("/projects/{}/jobs/{job}/trace", segment(project))
    }
}

fn requests(api: &ForgeApi, list: &str, listing: &mut Listing) -> ApiResult<()> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Data {
        current_user: Option<Lists>,
    }
    #[derive(Deserialize)]
    struct Lists {
        page: Page<Value>,
    }
    #[derive(Deserialize)]
    struct Listed {
        iid: String,
        project: Project,
        reviewers: Option<Page<User>>,
    }
    let (operation, mut after) = (operation(list), None);
    for _ in 0..MOST_PAGES {
        let answer = api.client.query::<Data>(&operation, json!({"after": after}))?;
        listing.problems.extend(answer.errors.first().map(FieldError::to_api_error));
        let Some(Lists { page }) = answer.data.current_user else {
            return if answer.errors.is_empty() { Err(ApiError::Unauthorized) } else { Ok(()) };
        };
        after = page.next_cursor();
        for node in page.into_nodes() {
            let listed = Listed::deserialize(&node).map_err(ApiError::bad_answer)?;
            let number = listed.iid.parse().map_err(ApiError::bad_answer)?;
            let mut reviewers = listed.reviewers.into_iter().flat_map(Page::into_nodes);
            let me = reviewers.find(|user| user.account().is(&api.me));
            let role = match me.and_then(|me| me.verdict()) {
                _ if list == "Authored" => Role::Author,
                Some(_) => Role::Reviewed,
                None => Role::Awaited,
            };
            let locator = api.locator(listed.project.full_path, TopicKind::Request, number);
            listing.entries.push(Entry { locator, role, stamp: Some(node.to_string()) });
        }
        if after.is_none() {
            return Ok(());
        }
    }
    Err(too_many_pages())
}

fn mentions(
    api: &ForgeApi,
    action: &str,
    since: Timestamp,
    listing: &mut Listing,
) -> ApiResult<()> {
    #[derive(Deserialize)]
    struct Todo {
        id: u64,
        created_at: Timestamp,
        target_type: String,
        target_url: Option<String>,
        project: Option<TodoProject>,
        target: Option<Target>,
    }
    #[derive(Deserialize)]
    struct TodoProject {
        path_with_namespace: String,
    }
    #[derive(Deserialize)]
    struct Target {
        iid: Option<u64>,
        state: Option<String>,
        updated_at: Option<String>,
    }
    // They come newest first, and years of them may be pending.
    let path = format!("/todos?state=pending&action={action}&per_page=100");
    for todo in api.client.get_while(&path, |todo: &Todo| todo.created_at >= since)? {
        let kind = match &*todo.target_type {
            "MergeRequest" => TopicKind::Request,
            "Issue" | "WorkItem" => TopicKind::Issue,
            _ => continue,
        };
        if let Some(project) = todo.project
            && let Some(Target { iid: Some(number), state, updated_at }) = todo.target
            && !matches!(state.as_deref(), Some("closed" | "merged"))
        {
            let url = todo.target_url.unwrap_or_default();
            let note = url.rsplit_once("#note_").map_or(DESCRIPTION, |(_, note)| note);
            listing.entries.push(Entry {
                locator: api.locator(project.path_with_namespace, kind, number),
                role: Role::Mentioned(Some(note.to_owned())),
                stamp: Some(format!("{} {}", todo.id, updated_at.unwrap_or_default())),
            });
        }
    }
    Ok(())
}

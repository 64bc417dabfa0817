//! GitLab, through GraphQL. To-dos and logs come from REST, whose form has held across versions.

mod pipeline;
mod topic;
mod writes;

use crate::worker::http::Method;
use anyhow::Result;
use jiff::Timestamp;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use url::Url;

use super::config::without_path;
use super::post::may_resolve;
use super::{
    About, Account, DESCRIPTION, Entry, Forge, ForgeApi, ForgeConfig, Found, Job, Listing, Locator,
    NewRequest, Pipeline, Post, Role, Thread, Topic, TopicKind, Variables, Verdict,
};
use crate::common::process::Process;
use crate::worker::git::diff::Position;
use crate::worker::http::graphql::{FieldError, Operation, Page};
use crate::worker::http::{ApiError, Call, Client, Endpoint, MOST_PAGES, segment, too_many_pages};

pub struct Gitlab;

fn operation(name: &str) -> Operation {
    Operation::new(include_str!("queries.graphql"), name)
}

/// The part of a whole answer at a JSON pointer. GitLab gives null for what is gone or hidden.
fn part<T: DeserializeOwned>(
    api: &ForgeApi,
    name: &str,
    variables: Value,
    pointer: &str,
) -> Result<T, ApiError> {
    let data: Value = api.client.query(&operation(name), variables)?.whole()?;
    let part = data.pointer(pointer).filter(|part| !part.is_null()).ok_or(ApiError::NotFound)?;
    T::deserialize(part).map_err(|error| ApiError::BadAnswer(error.to_string()))
}

/// What REST calls the thing that GraphQL calls `gid://gitlab/Note/ID`.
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

    /// None while this reviewer's review is awaited.
    fn verdict(&self) -> Option<Verdict> {
        let interaction = self.merge_request_interaction.as_ref()?;
        match interaction.review_state.as_deref() {
            Some("REQUESTED_CHANGES") => Some(Verdict::ChangesRequested),
            _ if interaction.approved => Some(Verdict::Approved),
            Some("APPROVED") => Some(Verdict::Approved),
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
            runs_slash_commands: true,
            has_separate_verdicts: true,
            reports_false_conflicts: false,
        }
    }

    fn check_url(&self, url: Url) -> Result<Url, String> {
        if url.host_str() == Some("gitlab.com") { without_path(url) } else { Ok(url) }
    }

    fn endpoint(&self, config: &ForgeConfig) -> Endpoint {
        config.usual_endpoint()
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

    fn login(&self, client: &Client) -> Result<String, ApiError> {
        // Older versions take a bad token for no token, and answer with a null user.
        let data: Value = client.query(&operation("Login"), json!({}))?.whole()?;
        data["currentUser"]["username"].as_str().map(str::to_owned).ok_or(ApiError::Unauthorized)
    }

    fn list(&self, api: &ForgeApi, since: Timestamp) -> Listing {
        let mut listing = Listing::default();
        listing.gather(|listing| requests(api, "Reviews", listing));
        listing.gather(|listing| requests(api, "Authored", listing));
        for action in ["mentioned", "directly_addressed"] {
            listing.gather(|listing| mentions(api, action, since, listing));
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
        let variables = json!({"project": project, "branch": branch});
        let page: Page<_> = part(api, "Branch", variables, "/project/page")?;
        pipeline::read(api, page.into_nodes().next())
    }

    fn log_path(&self, project: &str, job: u64) -> String {
        format!("/projects/{}/jobs/{job}/trace", segment(project))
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

    fn verdict_stands(
        &self,
        api: &ForgeApi,
        topic: &Topic,
        approves: bool,
    ) -> Result<bool, ApiError> {
        writes::verdict_stands(api, topic, approves)
    }

    fn inline_text(&self, text: &str, lines_above: u32) -> String {
        writes::with_suggestion_range(text, lines_above)
    }

    fn note(&self, post: &Post) -> Call {
        Call::post(writes::path(post.topic, "notes"), json!({"body": post.marked()}))
    }

    fn reply(&self, post: &mut Post, thread: &Thread) -> Result<Vec<Call>> {
        let path = writes::path(post.topic, &format!("discussions/{}/notes", segment(&thread.id)));
        Ok(vec![Call::post(path, json!({"body": post.marked()}))])
    }

    fn resolve(&self, _: &ForgeApi, topic: &Topic, thread: &Thread) -> Result<Call> {
        may_resolve(thread)?;
        let path = writes::path(topic, &format!("discussions/{}", segment(&thread.id)));
        Ok(Call::Rest { method: Method::PUT, path, body: json!({"resolved": true}) })
    }

    fn retry(&self, job: &Job, id: u64) -> Result<Call> {
        Ok(Call::post(format!("/projects/{}/jobs/{id}/retry", segment(&job.project)), json!({})))
    }

    fn open(&self, request: &NewRequest) -> Call {
        let NewRequest { project, branch, target, title, body } = request;
        Call::post(
            format!("/projects/{}/merge_requests", segment(project)),
            json!({
                "source_branch": branch, "target_branch": target,
                "title": title, "description": body,
            }),
        )
    }

    fn refusal(&self, answer: &Value) -> Option<String> {
        let mut payloads = answer.as_object()?.values();
        payloads.find_map(|payload| payload["errors"][0].as_str()).map(str::to_owned)
    }
}

fn requests(api: &ForgeApi, list: &str, listing: &mut Listing) -> Result<(), ApiError> {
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
        listing.problems.extend(answer.errors.first().map(FieldError::to_forge_error));
        let Some(Lists { page }) = answer.data.current_user else {
            return if answer.errors.is_empty() { Err(ApiError::Unauthorized) } else { Ok(()) };
        };
        after = page.next();
        for node in page.into_nodes() {
            let unusable = |error: &dyn ToString| ApiError::BadAnswer(error.to_string());
            let listed = Listed::deserialize(&node).map_err(|error| unusable(&error))?;
            let number = listed.iid.parse().map_err(|error| unusable(&error))?;
            let mut reviewers = listed.reviewers.into_iter().flat_map(Page::into_nodes);
            let me = reviewers.find(|user| user.account().is(&api.me));
            listing.entries.push(Entry {
                locator: api.locator(listed.project.full_path, TopicKind::Request, number),
                role: match me.and_then(|me| me.verdict()) {
                    _ if list == "Authored" => Role::Author,
                    Some(_) => Role::Reviewed,
                    None => Role::Awaited,
                },
                stamp: Some(node.to_string()),
            });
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
) -> Result<(), ApiError> {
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
    let path = format!("/todos?state=pending&action={action}&per_page=100");
    for todo in api.client.get_all::<Todo>(&path)? {
        let kind = match &*todo.target_type {
            "MergeRequest" => TopicKind::Request,
            "Issue" | "WorkItem" => TopicKind::Issue,
            _ => continue,
        };
        if let Some(project) = todo.project
            && let Some(Target { iid: Some(number), state, updated_at }) = todo.target
            && !matches!(state.as_deref(), Some("closed" | "merged"))
            && todo.created_at >= since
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

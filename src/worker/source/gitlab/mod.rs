//! GitLab, through GraphQL. To-dos and logs come from REST, whose form has held across versions.

mod pipeline;
mod topic;

use jiff::Timestamp;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{DESCRIPTION, Entry, Listing, Reader, Role, Source};
use crate::worker::forge::graphql::{FieldError, Operation, Page};
use crate::worker::forge::{
    Account, Client, ForgeError, Locator, MOST_PAGES, Pipeline, Topic, TopicKind, Verdict, segment,
    too_many_pages,
};

pub struct Gitlab;

fn operation(name: &str) -> Operation {
    Operation::new(include_str!("queries.graphql"), name)
}

/// The part of a whole answer at a JSON pointer. GitLab gives null for what is gone or hidden.
fn part<T: DeserializeOwned>(
    source: &Source,
    name: &str,
    variables: Value,
    pointer: &str,
) -> Result<T, ForgeError> {
    let data: Value = source.client.query(&operation(name), variables)?.whole()?;
    let part = data.pointer(pointer).filter(|part| !part.is_null()).ok_or(ForgeError::NotFound)?;
    T::deserialize(part).map_err(|error| ForgeError::BadAnswer(error.to_string()))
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

impl Reader for Gitlab {
    fn login(&self, client: &Client) -> Result<String, ForgeError> {
        // Older versions take a bad token for no token, and answer with a null user.
        let data: Value = client.query(&operation("Login"), json!({}))?.whole()?;
        data["currentUser"]["username"].as_str().map(str::to_owned).ok_or(ForgeError::Unauthorized)
    }

    fn list(&self, source: &Source, since: Timestamp) -> Listing {
        let mut listing = Listing::default();
        listing.gather(|listing| requests(source, "Reviews", listing));
        listing.gather(|listing| requests(source, "Authored", listing));
        for action in ["mentioned", "directly_addressed"] {
            listing.gather(|listing| mentions(source, action, since, listing));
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
        let variables = json!({"project": project, "branch": branch});
        let page: Page<_> = part(source, "Branch", variables, "/project/page")?;
        pipeline::read(source, page.into_nodes().next())
    }

    fn log_path(&self, project: &str, job: u64) -> String {
        format!("/projects/{}/jobs/{job}/trace", segment(project))
    }
}

fn requests(source: &Source, list: &str, listing: &mut Listing) -> Result<(), ForgeError> {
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
        let answer = source.client.query::<Data>(&operation, json!({"after": after}))?;
        listing.problems.extend(answer.errors.first().map(FieldError::to_forge_error));
        let Some(Lists { page }) = answer.data.current_user else {
            return if answer.errors.is_empty() { Err(ForgeError::Unauthorized) } else { Ok(()) };
        };
        after = page.next();
        for node in page.into_nodes() {
            let unusable = |error: &dyn ToString| ForgeError::BadAnswer(error.to_string());
            let listed = Listed::deserialize(&node).map_err(|error| unusable(&error))?;
            let number = listed.iid.parse().map_err(|error| unusable(&error))?;
            let mut reviewers = listed.reviewers.into_iter().flat_map(Page::into_nodes);
            let me = reviewers.find(|user| user.account().is(&source.me));
            listing.entries.push(Entry {
                locator: source.locator(listed.project.full_path, TopicKind::Request, number),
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
    source: &Source,
    action: &str,
    since: Timestamp,
    listing: &mut Listing,
) -> Result<(), ForgeError> {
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
    for todo in source.client.get_all::<Todo>(&path)? {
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
                locator: source.locator(project.path_with_namespace, kind, number),
                role: Role::Mentioned(Some(note.to_owned())),
                stamp: Some(format!("{} {}", todo.id, updated_at.unwrap_or_default())),
            });
        }
    }
    Ok(())
}

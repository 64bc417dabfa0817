//! Gitea and Forgejo, through REST.

mod statuses;
mod topic;

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;

use super::{Entry, Listing, Reader, Role, Source};
use crate::worker::forge::{
    Account, Client, ForgeError, Locator, Pipeline, Topic, TopicKind, segment,
};

/// Gitea's timestamps count whole seconds, so a fresh one may hide a second change.
const SETTLES_AFTER: SignedDuration = SignedDuration::from_mins(1);

pub struct Gitea;

#[derive(Deserialize)]
struct User {
    id: i64,
    login: String,
}

fn account(user: Option<&User>) -> Account {
    // The Actions user is the only bot that Gitea's API tells apart.
    const ACTIONS: i64 = -2;
    Account {
        login: user.map_or("Ghost", |user| &user.login).to_owned(),
        is_bot: user.is_some_and(|user| user.id == ACTIONS),
    }
}

impl Reader for Gitea {
    /// The search answers without a token too, with everyone's requests. This does not.
    fn login(&self, client: &Client) -> Result<String, ForgeError> {
        Ok(client.get::<User>("/user")?.login)
    }

    fn list(&self, source: &Source, since: Timestamp) -> Listing {
        let since = since.strftime("%Y-%m-%dT%H:%M:%SZ");
        let mut listing = Listing::default();
        for (role, filter) in [
            (Role::Awaited, "type=pulls&review_requested=true".to_owned()),
            (Role::Author, "type=pulls&created=true".to_owned()),
            (Role::Reviewed, format!("type=pulls&reviewed=true&since={since}")),
            (Role::Mentioned(None), format!("mentioned=true&since={since}")),
        ] {
            listing.gather(|listing| search(source, &filter, &role, listing));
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
        statuses::read(source, project, &segment(branch))
    }

    fn log_path(&self, project: &str, job: u64) -> String {
        format!("/repos/{project}/actions/jobs/{job}/logs")
    }
}

fn search(
    source: &Source,
    filter: &str,
    role: &Role,
    listing: &mut Listing,
) -> Result<(), ForgeError> {
    #[derive(Deserialize)]
    struct Hit {
        number: u64,
        updated_at: Timestamp,
        repository: HitRepository,
        pull_request: Option<serde::de::IgnoredAny>,
    }
    #[derive(Deserialize)]
    struct HitRepository {
        full_name: String,
    }
    let settled = Timestamp::now() - SETTLES_AFTER;
    let path = format!("/repos/issues/search?state=open&{filter}&limit=50");
    for hit in source.client.get_all::<Hit>(&path)? {
        let kind = if hit.pull_request.is_some() { TopicKind::Request } else { TopicKind::Issue };
        // A status or a conflict moves no timestamp, and both matter on the owner's own requests.
        let tells = *role != Role::Author && hit.updated_at < settled;
        listing.entries.push(Entry {
            locator: source.locator(hit.repository.full_name, kind, hit.number),
            role: role.clone(),
            stamp: tells.then(|| hit.updated_at.to_string()),
        });
    }
    Ok(())
}

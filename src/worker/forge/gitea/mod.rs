//! Gitea and Forgejo, through REST.

mod issues;
mod statuses;
mod topic;
mod writes;

use jiff::SignedDuration;

use super::prelude::*;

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

impl Forge for Gitea {
    fn about(&self) -> &'static About {
        &About {
            title: "Gitea",
            aliases: &["forgejo"],
            public_hosts: &["codeberg.org", "gitea.com"],
            default_host: None,
            api_path: "/api/v1",
            probe_path: "/version",
            request_page: "pulls",
            request_refs: "pull",
            program: None,
            config_variable: None,
            answer_keys: ["number", "html_url"],
            runs_slash_commands: false,
            has_separate_verdicts: false,
            stages_reviews: false,
            reports_false_conflicts: true,
            rename_similarity: 50,
        }
    }

    fn endpoint(&self, config: &ForgeConfig) -> Endpoint {
        Endpoint { scheme: "token ", ..config.usual_endpoint() }
    }

    /// Each token goes with the address of the same prefix.
    fn variables(&self, config: &ForgeConfig) -> Variables {
        let names_it = |name| std::env::var(name).is_ok_and(|url| config.is_named_by(&url));
        match (names_it("GITEA_URL"), names_it("FORGEJO_URL")) {
            (true, true) => Variables {
                token: &["GITEA_TOKEN", "FORGEJO_TOKEN"],
                host: &["GITEA_URL"],
                default_host: "",
            },
            (false, true) => {
                Variables { token: &["FORGEJO_TOKEN"], host: &["FORGEJO_URL"], default_host: "" }
            }
            (_, false) => {
                Variables { token: &["GITEA_TOKEN"], host: &["GITEA_URL"], default_host: "" }
            }
        }
    }

    fn agent_variables<'a>(&self, config: &'a ForgeConfig, token: &'a str) -> Vec<(&str, &'a str)> {
        vec![("GITEA_URL", config.base()), ("GITEA_TOKEN", token)]
    }

    /// Only a repository's admins may ask for a permission. Anyone may ask who can be assigned: those
    /// who can push, and the members of an organisation's teams that only read.
    fn can_push(&self, api: &ForgeApi, project: &str, login: &str) -> ApiResult<bool> {
        let refusal = match api.can_push_as_collaborator(project, login) {
            Err(refusal @ ApiError::Status { code: 403, .. }) => refusal,
            answer => return answer,
        };
        if !self.is_member(api, project, login)? {
            return Ok(false);
        }
        let teams: Vec<Value> = match api.client.get(&format!("/repos/{project}/teams")) {
            // The repository is a person's.
            Err(ApiError::Status { code: 405, .. }) => Vec::new(),
            teams => teams?,
        };
        let pushes = |team: &Value| {
            matches!(team["units_map"]["repo.code"].as_str(), Some("write" | "admin" | "owner"))
        };
        if teams.iter().all(pushes) { Ok(true) } else { Err(refusal) }
    }

    /// The search answers without a token too, with everyone's requests. This call fails.
    fn login(&self, client: &Client) -> ApiResult<String> {
        Ok(client.get::<User>("/user")?.login)
    }

    fn list(&self, api: &ForgeApi, since: Timestamp, listing: &mut Listing) {
        let since = since.strftime("%Y-%m-%dT%H:%M:%SZ");
        let lists = [
            (Role::Awaited, "type=pulls&review_requested=true".to_owned()),
            (Role::Author, "type=pulls&created=true".to_owned()),
            (Role::Reviewed, format!("type=pulls&reviewed=true&since={since}")),
            (Role::Assigned, "type=issues&assigned=true".to_owned()),
            (Role::Mentioned(None), format!("mentioned=true&since={since}")),
        ];
        listing.gather(&lists, |(role, filter), listing| search(api, filter, role, listing));
    }

    fn fetch(&self, api: &ForgeApi, locator: &Locator) -> ApiResult<Topic> {
        topic::fetch(api, locator)
    }

    fn branch_pipeline(&self, api: &ForgeApi, project: &str, branch: &str) -> ApiResult<Pipeline> {
        statuses::read(api, project, &segment(branch))
    }
}

fn search(api: &ForgeApi, filter: &str, role: &Role, listing: &mut Listing) -> ApiResult<()> {
    #[derive(Deserialize)]
    struct Hit {
        number: u64,
        updated_at: Timestamp,
        repository: HitRepository,
        pull_request: Option<Value>,
    }
    #[derive(Deserialize)]
    struct HitRepository {
        full_name: String,
    }
    let settled = Timestamp::now() - SETTLES_AFTER;
    let path = format!("/repos/issues/search?state=open&{filter}&limit=50");
    for hit in api.client.get_all::<Hit>(&path)? {
        let kind = if hit.pull_request.is_some() { TopicKind::Request } else { TopicKind::Issue };
        // A status or a conflict moves no timestamp, and both matter on the owner's own requests.
        let is_reliable = *role != Role::Author && hit.updated_at < settled;
        listing.entries.push(Entry {
            locator: api.locator(hit.repository.full_name, kind, hit.number),
            role: role.clone(),
            stamp: is_reliable.then(|| hit.updated_at.to_string()),
        });
    }
    Ok(())
}

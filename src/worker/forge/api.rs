//! A connection to one forge, and the lists that it gives. Nothing here writes.

use super::prelude::*;
use crate::common::{mask, parallel};
use crate::worker::http::TokenSource;

const LOG_TAIL_BYTES: usize = 64 << 10;

/// Why a forge lists a topic for the owner.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Role {
    Author,
    /// A review is asked of the owner, or of a team of theirs.
    Awaited,
    Reviewed,
    /// To an issue.
    Assigned,
    /// With the note, where the forge names it: a mention of a group does not spell out the login.
    Mentioned(Option<String>),
}

/// The id that stands for a topic's description among its notes.
pub const DESCRIPTION: &str = "description";

#[derive(Clone, Debug)]
pub struct Entry {
    pub locator: Locator,
    pub role: Role,
    /// While it stays the same, the topic most likely has too. None if the list cannot tell.
    pub stamp: Option<String>,
}

/// A topic may be listed once for each of the owner's roles in it.
#[derive(Debug, Default)]
pub struct Listing {
    pub entries: Vec<Entry>,
    /// If there is any, entries may be missing.
    pub problems: Vec<ApiError>,
    /// At least one list was read to its end.
    pub has_answer: bool,
}

impl Listing {
    /// Reads the lists side by side. If one fails, what it found so far stays, and so do the others.
    pub(super) fn gather<T: Sync>(
        &mut self,
        lists: &[T],
        read: impl Fn(&T, &mut Self) -> ApiResult<()> + Sync,
    ) {
        let read = |list: &T| {
            let mut found = Self::default();
            let problem = read(list, &mut found).err();
            (found, problem)
        };
        for (found, problem) in parallel::map(lists, read) {
            self.has_answer |= problem.is_none();
            self.entries.extend(found.entries);
            self.problems.extend(found.problems.into_iter().chain(problem));
        }
    }
}

/// A forge that has accepted the owner's token.
pub struct ForgeApi {
    pub config: ForgeConfig,
    pub client: Client,
    /// The owner's login.
    pub me: String,
}

impl ForgeApi {
    /// Reads the token afresh and asks whose it is.
    pub fn connect(config: &ForgeConfig) -> ApiResult<Self> {
        let log_in = || {
            let client = Client::new(config.endpoint(), config.token()?);
            let me = config.kind.login(&client)?;
            Ok(Self { config: config.clone(), client, me })
        };
        match log_in() {
            Err(ApiError::Unauthorized)
                if config.token == TokenSource::Cli && config.kind.renew_token(config) =>
            {
                log_in()
            }
            result => result,
        }
    }

    /// The owner's open requests, review requests and assigned issues, and the topics that they
    /// reviewed or were mentioned in and that have been active `since`.
    pub fn list(&self, since: Timestamp) -> Listing {
        let mut listing = Listing::default();
        self.config.kind.list(self, since, &mut listing);
        listing
    }

    /// One request or issue as it is now, with every thread, or an error: never a part of it.
    pub fn fetch(&self, locator: &Locator) -> ApiResult<Topic> {
        let mut topic = self.config.kind.fetch(self, locator)?;
        // The title is stored, so it must hold no secret.
        topic.title = mask::mask_credible(&topic.title);
        topic.threads.retain(|thread| !thread.notes.is_empty());
        topic.threads.sort_by_key(|thread| thread.notes.first().map(|note| note.created_at));
        Ok(topic)
    }

    pub fn branch_pipeline(&self, project: &str, branch: &str) -> ApiResult<Pipeline> {
        self.config.kind.branch_pipeline(self, project, branch)
    }

    /// The end of a job's log, as the forge has it. None if the job ran outside the forge.
    pub fn job_log(&self, job: &Job) -> Option<ApiResult<String>> {
        let path = self.config.kind.log_path(&job.project, job.id?);
        Some(self.client.get_tail(&path, LOG_TAIL_BYTES))
    }

    pub fn can_push(&self, project: &str, login: &str) -> ApiResult<bool> {
        self.config.kind.can_push(self, project, login)
    }

    /// GitHub's call, which Gitea has too.
    pub(super) fn can_push_as_collaborator(&self, project: &str, login: &str) -> ApiResult<bool> {
        let found: Value = self
            .client
            .get(&format!("/repos/{project}/collaborators/{}/permission", segment(login)))?;
        Ok(matches!(found["permission"].as_str(), Some("write" | "admin" | "owner")))
    }

    pub(super) fn locator(&self, project: String, kind: TopicKind, number: u64) -> Locator {
        Locator { forge: self.config.name(), project, kind, number }
    }
}

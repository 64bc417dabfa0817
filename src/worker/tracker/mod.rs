//! The ticket trackers. Each is a file that implements [`Tracker`].

mod forge;
pub mod linear;
mod model;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use model::*;

use super::forge::{Checkup, Distrust, ForgeConfig, Trigger};
use super::http::{Answer, ApiResult, Call, Client, TokenSource};

registry! {
    #[derive(Default, Serialize, Deserialize)]
    #[serde(rename_all = "lowercase")]
    pub enum TrackerKind: Provider {
        #[default]
        Linear => linear::PROVIDER,
        Forge => forge::PROVIDER,
    }
}

pub type Connection = Arc<dyn Tracker>;

pub struct Provider {
    /// As its makers spell it.
    pub title: &'static str,
    /// Its tickets are the issues of the clone's forge: they have numbers, their statuses are
    /// labels, and their request closes them.
    pub is_forge: bool,
    /// Holds the key, unless the config names another source. None if it needs no key of its own.
    pub key_variable: Option<&'static str>,
    pub how_to_find_project: &'static str,
    pub how_to_connect: &'static str,
    /// For the project or the ticket with that id. It reads the key afresh.
    pub connect: fn(&Source, &[ForgeConfig], &str) -> ApiResult<Connection>,
}

/// A method that returns a [`Call`] only describes a write. The claim or `publish` sends it.
pub trait Tracker: Send + Sync {
    fn client(&self) -> &Client;

    /// The account that writes are made as.
    fn account(&self) -> String;

    fn project(&self, id: &str) -> ApiResult<Project>;

    /// Makes the reads that `project` and `ready` do not. `ticket` is one to try them on.
    fn check_up(&self, project: &str, ticket: Option<&str>) -> Checkup;

    /// The project's tickets in that status: the most urgent first, then the oldest.
    fn ready(&self, project: &str, status: &str) -> ApiResult<Vec<Summary>>;

    /// Why no agent may get the ticket's text. It speaks for what was read before it was asked.
    fn distrust(&self, _id: &str) -> ApiResult<Option<Distrust>> {
        Ok(None)
    }

    /// None if it was deleted or archived.
    fn ticket(&self, id: &str) -> ApiResult<Option<Ticket>>;

    /// The address of the comment that was added with this id, if there is one.
    fn comment_url(&self, ticket: &str, id: &str) -> ApiResult<Option<String>>;

    fn set_status(&self, ticket: &str, status: &Status) -> ApiResult<Vec<Call>>;

    /// A tracker takes each `id` only once, so that no retry doubles a comment. A forge does not,
    /// so there the sender must look first.
    fn add_comment(&self, ticket: &str, id: &str, body: &str) -> ApiResult<Call>;

    /// Fails if the answer to a write says that it was not carried out.
    fn check_answer(&self, answer: Answer<Value>) -> ApiResult<()>;

    /// Fails if the calls for that status had no effect, where their answers cannot tell.
    fn confirm_status(&self, _ticket: &str, _status_id: &str) -> ApiResult<()> {
        Ok(())
    }
}

impl TrackerKind {
    pub fn usual_key(self) -> TokenSource {
        self.key_variable.map_or(TokenSource::Cli, |name| TokenSource::Variable(name.into()))
    }

    /// As people write it in a text, such as `ENG-42` or `#42`.
    pub fn reference(self, identifier: &str) -> String {
        format!("{}{identifier}", if self.is_forge { "#" } else { "" })
    }

    /// The title of a ticket's commit or request. git would take a leading `#` for a comment.
    pub fn headline(self, identifier: &str, title: &str) -> String {
        if self.is_forge {
            format!("{title} (#{identifier})")
        } else {
            format!("{identifier}: {title}")
        }
    }
}

/// What a tracker needs to know of one `[[tickets]]`.
#[derive(Clone, Debug)]
pub struct Source {
    pub key: TokenSource,
    pub label: Option<String>,
    /// The ready one first.
    pub statuses: Vec<String>,
}

impl Source {
    pub fn trigger(&self) -> Trigger {
        self.label.clone().map_or(Trigger::Assigned, Trigger::Label)
    }
}

/// The way to each ticket source in the config file.
#[derive(Clone, Debug, Default)]
pub struct Keys {
    /// By name.
    pub sources: BTreeMap<String, Source>,
    pub forges: Vec<ForgeConfig>,
}

impl Keys {
    /// `id` is a project's or a ticket's. A source that the config lacks, such as one from another
    /// file, uses the usual key.
    pub fn connect(&self, kind: TrackerKind, source: &str, id: &str) -> ApiResult<Connection> {
        let usual = Source { key: kind.usual_key(), label: None, statuses: Vec::new() };
        (kind.connect)(self.sources.get(source).unwrap_or(&usual), &self.forges, id)
    }

    pub fn variables(&self) -> impl Iterator<Item = &str> {
        let usual = TrackerKind::all().filter_map(|kind| kind.key_variable);
        self.sources.values().filter_map(|source| source.key.variable()).chain(usual)
    }
}

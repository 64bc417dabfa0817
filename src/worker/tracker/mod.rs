//! The ticket trackers. Each is a file that implements [`Tracker`].

pub mod linear;
mod model;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use model::*;

use super::http::{Answer, ApiResult, Call, Client, TokenSource};

registry! {
    #[derive(Default, Serialize, Deserialize)]
    #[serde(rename_all = "lowercase")]
    pub enum TrackerKind: Provider {
        #[default]
        Linear => linear::PROVIDER,
    }
}

pub type Connection = Arc<dyn Tracker>;

pub struct Provider {
    /// As its makers spell it.
    pub title: &'static str,
    /// Holds the key, unless the config names another source.
    pub key_variable: &'static str,
    pub how_to_find_project: &'static str,
    pub how_to_connect: &'static str,
    /// Reads the key afresh.
    pub connect: fn(&TokenSource) -> ApiResult<Connection>,
}

/// A method that returns a [`Call`] only describes a write. The claim or `publish` sends it.
pub trait Tracker: Send + Sync {
    fn client(&self) -> &Client;

    fn project(&self, id: &str) -> ApiResult<Project>;

    /// The project's tickets in that status: the most urgent first, then the oldest.
    fn ready(&self, project: &str, status: &str) -> ApiResult<Vec<Summary>>;

    /// None if it was deleted or archived.
    fn ticket(&self, id: &str) -> ApiResult<Option<Ticket>>;

    /// The address of the comment that was added with this id, if there is one.
    fn comment_url(&self, ticket: &str, id: &str) -> ApiResult<Option<String>>;

    fn set_status(&self, ticket: &str, status: &Status) -> Call;

    /// The tracker must take each `id` only once, so that no retry doubles a comment.
    fn add_comment(&self, ticket: &str, id: &str, body: &str) -> Call;

    /// Fails if the answer to a write says that it was not carried out.
    fn check_answer(&self, answer: Answer<Value>) -> ApiResult<()>;
}

impl TrackerKind {
    pub fn usual_key(self) -> TokenSource {
        TokenSource::Variable(self.key_variable.into())
    }
}

/// The key of each ticket source in the config file, by the source's name.
#[derive(Clone, Debug, Default)]
pub struct Keys(pub BTreeMap<String, TokenSource>);

impl Keys {
    /// A source that the config lacks, such as one from another file, uses the usual key.
    pub fn connect(&self, kind: TrackerKind, source: &str) -> ApiResult<Connection> {
        (kind.connect)(self.0.get(source).unwrap_or(&kind.usual_key()))
    }

    pub fn variables(&self) -> impl Iterator<Item = &str> {
        let usual = TrackerKind::all().map(|kind| kind.key_variable);
        self.0.values().filter_map(TokenSource::variable).chain(usual)
    }
}

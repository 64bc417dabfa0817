//! Calls to the APIs of forges and trackers: tokens, retries, paging and GraphQL.

mod client;
mod error;
pub mod graphql;
mod owners_proxy;
mod probe;
mod token;
mod transport;
pub mod write;

use serde_json::Value;
pub use ureq::http::Method;

pub use client::{Client, segment};
pub use error::{ApiError, ApiResult, WriteError, WriteResult};
pub use graphql::{Answer, FieldError, Operation, Page};
pub use owners_proxy::OwnersProxy;
pub use probe::Gap;
pub use token::{CommandLine, Token, TokenSource};
pub use transport::{Endpoint, LONGEST_WAIT, answers_in_json};

/// No list is followed further than this, so that a forge cannot keep a poll going for ever.
pub const MOST_PAGES: usize = 400;

pub fn too_many_pages() -> ApiError {
    ApiError::BadAnswer(format!("a list goes on for more than {MOST_PAGES} pages"))
}

/// A call that changes something, as data. Only [`write`] sends one.
#[derive(Clone, Debug)]
pub enum Call {
    Rest { method: Method, path: String, body: Value },
    Mutation { operation: Operation, variables: Value },
}

impl Call {
    pub fn post(path: String, body: Value) -> Self {
        Self::Rest { method: Method::POST, path, body }
    }

    pub fn put(path: String, body: Value) -> Self {
        Self::Rest { method: Method::PUT, path, body }
    }

    pub fn delete(path: String) -> Self {
        Self::Rest { method: Method::DELETE, path, body: serde_json::json!({}) }
    }

    pub fn mutation(document: &str, name: &str, variables: Value) -> Self {
        Self::Mutation { operation: Operation::new(document, name), variables }
    }
}

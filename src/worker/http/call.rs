//! A call that changes something, as data. Only [`super::write`] sends one.

use serde_json::Value;

pub use ureq::http::Method;

use super::graphql::Operation;

#[derive(Clone, Debug)]
pub enum Call {
    Rest { method: Method, path: String, body: Value },
    Mutation { operation: Operation, variables: Value },
}

impl Call {
    pub fn post(path: String, body: Value) -> Self {
        Self::Rest { method: Method::POST, path, body }
    }

    pub fn mutation(document: &str, name: &str, variables: Value) -> Self {
        Self::Mutation { operation: Operation::new(document, name), variables }
    }
}

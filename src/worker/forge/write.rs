//! The only calls that change anything on a forge.
//!
//! A test holds that nothing but `publish` and the ticket claim names this module. Each call is
//! made once: whoever gets [`WriteError::Unsure`] must look on the forge before sending again.

use std::fmt;

use serde::de::DeserializeOwned;
use serde_json::Value;
pub use ureq::http::Method;

use super::graphql::{Answer, Operation};
use super::{Client, ForgeError};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum WriteError {
    /// The call never left, or the forge refused it.
    NotDone(ForgeError),
    /// The forge may have carried it out.
    Unsure(ForgeError),
}

impl From<ForgeError> for WriteError {
    fn from(error: ForgeError) -> Self {
        match error {
            ForgeError::NoAnswer(_)
            | ForgeError::BadAnswer(_)
            | ForgeError::Status { code: 408 | 499.., .. } => Self::Unsure(error),
            _ => Self::NotDone(error),
        }
    }
}

impl fmt::Display for WriteError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (Self::NotDone(error) | Self::Unsure(error)) = self;
        error.fmt(f)
    }
}

impl std::error::Error for WriteError {}

/// Returns the answer, or null if that was not JSON.
pub fn send(
    client: &Client,
    method: Method,
    path: &str,
    body: &Value,
) -> Result<Value, WriteError> {
    let Client { endpoint, transport } = on_a_new_connection(client);
    let url = format!("{}{path}", endpoint.rest);
    let reply = transport.accept(transport.exchange(method, &url, Some(body))?)?;
    Ok(transport.parse(&reply.body).unwrap_or_default())
}

/// With `T = serde_json::Value`, an answer that holds only errors is still an [`Answer`].
pub fn mutate<T: DeserializeOwned>(
    client: &Client,
    operation: &Operation,
    variables: Value,
) -> Result<Answer<T>, WriteError> {
    let Client { endpoint, transport } = on_a_new_connection(client);
    let body = operation.body(&variables);
    Ok(transport.answer(transport.exchange(Method::POST, &endpoint.graphql, Some(&body))?)?)
}

/// A kept connection that the server has since closed would turn a plain write into an unsure one.
fn on_a_new_connection(client: &Client) -> Client {
    Client::new(client.endpoint.clone(), client.transport.token().clone())
}

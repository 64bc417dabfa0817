//! The only calls that change anything on a forge or a tracker.
//!
//! A test checks that only `publish` and the ticket claim use this module. Each call is made
//! once: after [`WriteError::Unsure`], look whether it was carried out before sending it again.

use serde_json::Value;
use ureq::http::Method;

use super::graphql::Answer;
use super::{Call, Client, WriteError};

/// A REST answer that is not JSON gives null.
pub fn send(client: &Client, call: &Call) -> Result<Answer<Value>, WriteError> {
    // A kept connection that the server has since closed would turn a plain write into an unsure one.
    let Client { endpoint, transport } =
        Client::new(client.endpoint.clone(), client.transport.token().clone());
    match call {
        Call::Rest { method, path, body } => {
            let url = format!("{}{path}", endpoint.rest);
            let reply =
                transport.accept(transport.exchange(method.clone(), &url, Some(body))?)?;
            Ok(Answer {
                data: transport.parse(&reply.body).unwrap_or_default(),
                errors: Vec::new(),
            })
        }
        Call::Mutation { operation, variables } => {
            let body = operation.body(variables);
            Ok(transport.answer(transport.exchange(
                Method::POST,
                &endpoint.graphql,
                Some(&body),
            )?)?)
        }
    }
}

//! The only calls that change anything on a forge or a tracker.
//!
//! A test checks that only `publish` and the ticket claim use this module. Each call is made
//! once: after `WriteError::Unsure`, look whether it was carried out before sending it again.

use serde_json::Value;

use super::{Answer, Call, Client, Method, WriteResult};

/// A REST answer that is not JSON gives null.
pub fn send(client: &Client, call: &Call) -> WriteResult<Answer<Value>> {
    // If the server has closed a kept connection, a write on it would end as unsure.
    let transport = client.transport.with_new_connection();
    Ok(match call {
        Call::Rest { method, path, body } => {
            let reply = transport.exchange(method.clone(), Some(path), Some(body))?.success()?;
            Answer { data: reply.json().unwrap_or_default(), errors: Vec::new() }
        }
        Call::Mutation { operation, variables } => {
            transport.exchange(Method::POST, None, Some(&operation.body(variables)))?.answer()?
        }
    })
}

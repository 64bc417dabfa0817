//! Calls to the APIs of forges and trackers: tokens, retries, paging and GraphQL.

mod call;
mod client;
mod error;
pub mod graphql;
mod token;
mod transport;
pub mod write;

pub use call::{Call, Method};
pub use client::{Client, Endpoint, segment};
pub use error::{ApiError, WriteError};
pub use token::{CommandLine, Token, TokenSource};
pub use transport::{LONGEST_WAIT, answers_in_json};

/// No list is followed further than this, so that a forge cannot keep a poll going for ever.
pub const MOST_PAGES: usize = 400;

pub fn too_many_pages() -> ApiError {
    ApiError::BadAnswer(format!("a list goes on for more than {MOST_PAGES} pages"))
}

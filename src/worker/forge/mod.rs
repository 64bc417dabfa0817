//! What the three forges have in common: settings, tokens, an HTTP client and the types.

mod client;
mod config;
mod error;
pub mod graphql;
mod model;
pub mod probe;
mod remote;
mod token;
mod transport;
pub mod write;

pub use client::{Client, Endpoint, segment};
pub use config::{ForgeConfig, ForgeKind};
pub use error::ForgeError;
pub use model::*;
pub use remote::Remote;
pub use token::{AgentAccess, CommandLine, Token, TokenSource};
pub use transport::LONGEST_WAIT;
pub use write::WriteError;

/// No list is followed further than this, so that a forge cannot keep a poll going for ever.
pub const MOST_PAGES: usize = 400;

pub fn too_many_pages() -> ForgeError {
    ForgeError::BadAnswer(format!("a list goes on for more than {MOST_PAGES} pages"))
}

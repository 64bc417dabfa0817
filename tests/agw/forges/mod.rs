//! The forges that tests talk to: a real Gitea, and stand-ins for the hosted ones.

pub mod data;
pub mod gitea;
pub mod github;
pub mod gitlab;
pub mod graphql;
pub mod issues;
pub mod server;
pub mod work_copy;

pub use data::{JobState, OWNER, TOKEN};
pub use gitea::Gitea;
pub use server::{Call, Reply, StandIn};
pub use work_copy::WorkCopy;

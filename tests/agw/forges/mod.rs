//! The forges that tests talk to: a real Gitea, and stand-ins for the hosted ones.

pub mod gitea;
pub mod github;
pub mod gitlab;
pub mod graphql;
pub mod server;
pub mod work_copy;
pub mod world;

pub use gitea::Gitea;
pub use server::{Call, Reply, StandIn};
pub use work_copy::WorkCopy;
pub use world::{JobState, OWNER, TOKEN};

//! Linear tickets as one more source of tasks: claim one, work on it, and report.

pub mod claim;
mod config;
mod feed;
mod handover;
pub mod hooks;
pub mod linear;
mod link;
pub mod log;
mod not_started;
mod pipeline;
mod report;
mod yaml;

pub use config::{Approval, Hooks, HooksConfig, TicketsConfig, key_variables};
pub use feed::TicketFeed;
pub use link::Link;
pub use yaml::WorkerFile;

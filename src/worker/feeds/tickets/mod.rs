//! A tracker's tickets as a feed of the queue: claim one, work on it, and report.

mod attempts;
pub mod claim;
pub mod config;
mod feed;
mod handover;
pub mod log;
mod not_started;
mod report;

pub use config::{Approval, TicketsConfig};
pub use feed::TicketFeed;

//! A tracker's tickets as a feed of the queue: claim one, work on it, and report.

mod attempts;
mod claim;
pub mod config;
mod feed;
mod handover;
pub mod log;
mod not_started;
mod report;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use config::{Approval, TicketsConfig};
pub use feed::TicketFeed;

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

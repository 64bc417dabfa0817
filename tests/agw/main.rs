//! The one integration test binary.

mod drafts;
mod guard;
mod queue;
mod support;
mod task;
mod tickets;

//! The one integration test binary.

mod drafts;
mod forges;
mod guard;
mod queue;
#[allow(dead_code, unused_imports)]
mod support;
mod task;
mod tickets;

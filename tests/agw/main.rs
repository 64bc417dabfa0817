//! The one integration test binary.

mod drafts;
mod forges;
mod guard;
mod history;
mod project;
mod queue;
mod reviews;
mod sandbox;
mod support;
mod task;
mod tickets;

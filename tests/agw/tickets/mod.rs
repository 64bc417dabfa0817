//! Tickets from Linear and from forges, hooks and Codex.

pub mod any_forge;
mod approval;
pub mod codex;
mod drop_in;
mod faults;
mod filters;
pub mod fixture;
mod formats;
mod hooks;
mod issues;
mod journey;
pub mod linear;
mod race;
mod real;
mod schema;
mod source;
mod unfinished;
mod workers;

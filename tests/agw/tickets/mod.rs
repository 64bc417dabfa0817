//! Linear tickets, hooks and Codex.

mod approval;
pub mod codex;
mod drop_in;
mod faults;
mod filters;
pub mod fixture;
mod formats;
mod hooks;
pub mod linear;
mod race;
mod real;
mod schema;
mod source;
mod unfinished;
mod workers;

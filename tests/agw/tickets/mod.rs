//! Linear tickets, hooks and Codex.

mod approval;
pub mod board;
mod codex;
mod drop_in;
mod formats;
mod hooks;
pub mod linear;
mod race;
mod real;
mod schema;
mod source;
mod workers;

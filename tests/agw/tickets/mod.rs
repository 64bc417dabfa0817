//! Linear tickets, hooks and Codex.

mod approval;
mod board;
mod codex;
mod drop_in;
mod formats;
mod hooks;
mod linear;
mod race;
mod real;
mod schema;
mod source;
mod workers;

//! The allowlist hook and its policy engine.
//!
//! event -> shell (text to script) -> effects (what it reads, writes, runs, sends) -> paths ->
//! judge -> explain

#![deny(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

pub mod audit;
pub mod cli;
pub mod denials;
#[deny(clippy::indexing_slicing)]
pub mod effects;
pub mod event;
mod explain;
#[deny(clippy::indexing_slicing)]
pub mod judge;
pub mod limits;
pub mod paths;
pub mod place;
pub mod policy;
pub mod secrets;
mod selftest;
pub mod shell;
mod temporary;

//! The allowlist hook and its policy engine.

pub mod cli;
pub mod secrets;

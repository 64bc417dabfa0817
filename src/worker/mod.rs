//! The worker: finds what needs doing, runs an agent on it, and holds the result until confirmed.
//!
//! docs/ARCHITECTURE.md says which of these modules may use which.

#[macro_use]
mod registry;

pub mod app;
pub mod cli;
pub mod compat;
pub mod demo;
pub mod drafts;
pub mod feeds;
pub mod forge;
pub mod git;
pub mod harness;
pub mod history;
pub mod hooks;
pub mod http;
pub mod inbox;
pub mod publish;
pub mod queue;
pub mod run;
pub mod sandbox;
pub mod service;
pub mod stats;
pub mod task;
pub mod tracker;
pub mod workflow;

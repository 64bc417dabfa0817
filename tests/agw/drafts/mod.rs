//! Drafts, the confirmation, and what follows it.

mod clean;
mod demo;
mod effects;
mod files;
pub mod fixture;
mod gitea;
pub mod hosted;
mod inbox;
mod inbox_diff;
mod inbox_guards;
mod inbox_review;
mod kills;
mod kinds;
mod menu;
mod once;
mod open;
mod push;
mod review;
mod secrets;
mod stale;
mod superseded;
pub mod terminal;

//! Drafts, the yes, and what follows it.

mod clean;
mod effects;
mod files;
pub mod fixture;
mod gitea;
mod hosted;
mod inbox;
mod kills;
mod kinds;
mod menu;
mod once;
mod open;
mod push;
mod secrets;
mod stale;
mod superseded;
mod terminal;

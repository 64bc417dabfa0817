//! Drafts, the yes, and what follows it.

mod clean;
mod files;
mod gitea;
mod hosted;
mod inbox;
mod kills;
mod kinds;
mod menu;
mod once;
mod open;
mod push;
pub mod scene;
mod stale;
mod terminal;

//! Drafts, the yes, and what follows it.

mod clean;
mod effects;
mod files;
mod gitea;
mod hosted;
mod inbox;
mod kills;
mod kinds;
mod menu;
mod once;
mod open;
mod overtaken;
mod push;
pub mod scene;
mod secrets;
mod stale;
mod terminal;

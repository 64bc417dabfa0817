//! Drafts, the yes, and what follows it.

mod clean;
mod files;
mod gitea;
mod hosted;
mod inbox;
#[cfg(target_os = "linux")]
mod kills;
mod kinds;
mod menu;
#[cfg(target_os = "linux")]
mod once;
mod open;
mod push;
mod scene;
mod stale;
mod terminal;

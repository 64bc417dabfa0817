//! The owner's clones, through the `git` program.

pub mod clones;
pub mod config;
pub mod nested;
pub mod patch;
pub mod private;
mod remote;
mod repo;
pub mod steering;
pub mod worktree;

pub use remote::{Fetch, MissingRef, Patience};
pub use repo::Repo;

/// A commit's id as people quote it.
pub fn short(commit: &str) -> &str {
    commit.get(..10).unwrap_or(commit)
}

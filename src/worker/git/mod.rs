//! The owner's clones, through the `git` program.

pub mod changes;
pub mod clones;
pub mod config;
pub mod conflicts;
pub mod control;
pub mod diff;
pub mod failure;
pub mod filters;
mod ids;
pub mod index;
mod merge;
pub mod nested;
pub mod patch;
mod range;
mod remote;
mod repo;
pub mod worktree;

pub use failure::Failure;
pub use filters::Filter;
pub use ids::{CommitId, RefName};
pub use range::Range;
pub use remote::{Fetch, FetchLimit, Listing, MissingRef, ONLY_WHAT_IS_NAMED};
pub use repo::{
    Repo, UnknownIdentity, check_identity, checked_out_branch, commit_named, commit_tree,
};

/// For a commit that only keeps work safe. It needs no identity of the owner's.
pub const IDENTITY: [&str; 4] = ["-c", "user.name=agw", "-c", "user.email=agw@localhost"];

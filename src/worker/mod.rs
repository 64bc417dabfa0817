//! The worker: finds what needs doing, runs an agent on it, and holds the result for a yes.

pub mod cli;

pub mod forge;

//! agw: the agents prepare, the owner decides.
//!
//! `worker` may use `guard`, never the reverse. Both use `common`.

pub mod common;
pub mod guard;
#[cfg(feature = "worker")]
pub mod worker;

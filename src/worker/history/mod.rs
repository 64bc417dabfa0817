//! What became of earlier notes, and what later runs learn from that. No model takes part.
//!
//! The journals are authoritative. [`follow`] adds outcomes to them, and [`History`] sums them up.

mod addressed;
mod follow;
mod index;
pub mod lessons;
pub mod rules;
mod summary;

pub use follow::{Followed, follow};
pub use index::History;
pub use summary::{Decision, NoteRecord, Summary};

//! The only place from which anything leaves the machine.
//!
//! A [`Desk`] checks a draft against the forge and gives a [`Review`] to show. The owner's yes
//! turns that into an [`Approved`], and [`publish`] carries it out once.

mod anchor;
mod body;
mod commits;
mod desk;
mod diff;
mod forges;
mod open_request;
mod overtaken;
mod plan;
mod prepare;
mod push;
mod review;
mod send;
mod sign;
mod ticket;
pub mod view;

pub use desk::Desk;
pub use plan::Hold;
pub use push::Target;
pub use review::{Approved, Review};
pub use send::{Outcome, publish, reject, send_lock};
pub use sign::sign;

/// Each part is counted, so that no two lists of parts give the same bytes.
fn digest(parts: &[&str]) -> String {
    use sha2::{Digest, Sha256};

    let counted: String = parts.iter().map(|part| format!("{}:{part}", part.len())).collect();
    crate::common::text::hex(&Sha256::digest(counted))
}

//! The only module that posts or pushes anything.
//!
//! A [`PublishContext`] checks a draft against the forge and gives a [`Preview`] to show. The
//! owner's confirmation turns that into an [`Approved`], and [`publish`] carries it out once.

#[macro_use]
mod plan;

mod anchor;
mod body;
pub mod cited;
mod commits;
mod context;
pub mod evidence;
mod faults;
mod finish;
mod learning;
mod objections;
mod open_request;
mod prelude;
mod prepare;
mod preview;
mod push;
mod record;
mod review;
mod send;
mod send_review;
mod sign;
mod superseded;
mod ticket;
pub mod view;

pub use context::PublishContext;
pub use faults::DraftCheck;
pub use learning::{reject_always, reopen};
pub use plan::Blocker;
pub use preview::{Approved, Preview};
pub use push::Target;
pub use review::{ApprovedReview, Review};
pub use send::{Outcome, is_sending, publish, reject, send_lock};
pub use send_review::{ReviewOutcome, ReviewSender, publish_review};
pub use sign::sign;

use sha2::{Digest, Sha256};

use super::forge::ForgeConfig;
use super::hooks;
use super::tracker::Keys;
use crate::common::dirs::Dirs;

#[derive(Clone, Debug)]
pub struct Settings {
    pub dirs: Dirs,
    pub forges: Vec<ForgeConfig>,
    pub keys: Keys,
    pub hooks: hooks::Settings,
}

/// Each part has its length in front, so that no two lists of parts give the same bytes.
fn digest(parts: &[&str]) -> String {
    let counted: String = parts.iter().map(|part| format!("{}:{part}", part.len())).collect();
    crate::common::text::hex(&Sha256::digest(counted))
}

//! The imports that the code for every kind of draft needs.

pub use anyhow::{Context, Result};

pub use super::commits::{Commit, Commits};
pub use super::plan::{Blocker, Part, Plan, Step};
pub use super::{Preview, PublishContext};
pub use crate::common::{mask, text};
pub use crate::worker::drafts::{
    self, Action, Author, Content, DeliveryCheck, Draft, Drafts, End, Event, Kind, Store, threads,
    verdict_name,
};
pub use crate::worker::git::diff::{Place, Position, Side};
pub use crate::worker::git::{CommitId, Range};
pub use crate::worker::http::{ApiError, Call, WriteError, WriteResult};
pub use crate::worker::task::{Holder, Outgoing, Task, TaskLock};

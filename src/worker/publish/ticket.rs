//! The drafts of a ticket's task.

use anyhow::Result;

use super::plan::{Plan, blocked};
use super::{Desk, Review};
use crate::worker::drafts::Content;

pub fn prepare(desk: &Desk, _: &mut Review, _: &Content) -> Result<Plan> {
    Err(blocked(format!("{} has no ticket; reject this draft", desk.task.name)))
}

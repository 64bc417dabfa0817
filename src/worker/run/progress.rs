//! `review.json`: how far a review has got, so that after a kill no finished session is paid for again.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::RunRequest;
use crate::common::store;
use crate::worker::drafts::threads::LastNotes;
use crate::worker::drafts::{Change, Drafts};
use crate::worker::git::Range;
use crate::worker::task::Task;

const FILE: &str = "review.json";
const VERSION: u32 = 1;

#[derive(Debug, Serialize, Deserialize)]
pub struct ReviewProgress {
    pub range: Range,
    /// What else the review was given.
    last_notes: LastNotes,
    instructions: Option<String>,
    /// The length of the journal when it began. The drafts after that are its own.
    pub journal_length: usize,
    pub parts_done: usize,
    /// All parts are done.
    #[serde(default)]
    pub is_found: bool,
    pub is_verified: bool,
}

impl ReviewProgress {
    /// That of an unfinished review with the same input, or else none so far.
    pub fn of(task: &Task, request: &RunRequest) -> Result<Self> {
        let stored = match store::read_json::<Self>(&task.state.join(FILE), VERSION) {
            Err(error) if error.is::<store::Corrupt>() => None,
            stored => stored?,
        };
        let (range, RunRequest { last_notes, instructions, .. }) =
            (Change::of(task)?.range, request);
        let journal_length = match stored {
            Some(it)
                if (&it.range, &it.last_notes, &it.instructions)
                    == (&range, last_notes, instructions) =>
            {
                return Ok(it);
            }
            // Its findings have yet to be verified.
            Some(it) if !it.is_verified => it.journal_length,
            _ => Drafts::read(task)?.journal_length(),
        };
        let (last_notes, instructions) = (last_notes.clone(), instructions.clone());
        Ok(Self {
            range,
            last_notes,
            instructions,
            journal_length,
            parts_done: 0,
            is_found: false,
            is_verified: false,
        })
    }

    pub fn save(&self, task: &Task) -> Result<()> {
        store::write_json(&task.state.join(FILE), VERSION, self)
    }

    pub fn remove(task: &Task) -> Result<()> {
        store::remove(&task.state.join(FILE))
    }
}

//! Whether a follow-up goes on with the task's last session. Every resumed turn pays for the
//! whole conversation, so its size decides.

use super::attachments::{Given, digest};
use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Brief, Exposure, Outcome, RunRequest, Settings};
use crate::common::store;
use crate::worker::git::Range;
use crate::worker::harness::{Ending, HarnessKind};
use crate::worker::task::{STATE, Task};

const VERSION: u32 = 1;
const MB: f64 = 1_000_000.0;

/// What the task's next run needs to know of the earlier ones.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Memory {
    pub session: Option<LastSession>,
    /// What the last finished review covered.
    pub reviewed: Option<Range>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct LastSession {
    pub harness: HarnessKind,
    pub id: String,
    /// Only background runs have had a turn in it.
    is_background: bool,
    /// The session may be what made its run fail, so it is left for the owner to open.
    has_failed: bool,
    /// The transcript's size when agw left it. If it has grown, the owner has used it.
    bytes: u64,
    #[serde(default, skip_serializing_if = "Given::is_empty")]
    pub(super) given: Given,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Continuation {
    #[error("a new session{}", why.map(|why| format!(" ({why})")).unwrap_or_default())]
    Fresh { why: Option<&'static str> },
    #[error("the last session, resumed")]
    Resume { id: String },
    #[error("the last session, compacted first")]
    Compact { id: String, transcript: PathBuf },
}

impl Memory {
    /// A damaged file costs no more than a fresh session and a whole review.
    pub fn load(task: &Task) -> Result<Self> {
        store::read_json_or_default(&task.state.join("memory.json"), VERSION)
    }

    pub fn remember_session(
        settings: &Settings,
        task: &Task,
        request: &RunRequest,
        brief: &Brief,
        outcome: &Outcome,
    ) -> Result<()> {
        let Some(id) = outcome.session.clone() else { return Ok(()) };
        let has_failed = matches!(outcome.ending, Ending::Failed { .. });
        let bytes =
            request.harness.session_file(&settings.harness, &id).map_or(0, |file| file.bytes);
        let (harness, is_background) = (request.harness, request.is_background);
        // A session that did not finish may not have got as far as its first message.
        let mut given =
            if outcome.ending == Ending::Done { brief.given.clone() } else { Given::new() };
        // Whatever has changed there since is the session's own work.
        given.extend(
            super::brief::notes(&task.files(), STATE)
                .filter(|_| !given.is_empty())
                .map(|it| (STATE.into(), digest(&it))),
        );
        let session = Some(LastSession { harness, id, is_background, has_failed, bytes, given });
        Self { session, ..Self::load(task)? }.save(task)
    }

    pub fn remember_review(task: &Task, range: Range) -> Result<()> {
        Self { reviewed: Some(range), ..Self::load(task)? }.save(task)
    }

    fn save(&self, task: &Task) -> Result<()> {
        store::write_json(&task.state.join("memory.json"), VERSION, self)
    }

    pub(super) fn continuation(
        &self,
        settings: &Settings,
        request: &RunRequest,
        exposure: &Exposure,
    ) -> Continuation {
        let fresh = |why: &'static str| Continuation::Fresh { why: Some(why) };
        let Some(last) = self.session.as_ref().filter(|last| last.harness == request.harness)
        else {
            return Continuation::Fresh { why: None };
        };
        let Some(transcript) = last.harness.session_file(&settings.harness, &last.id) else {
            return Continuation::Fresh { why: None };
        };
        let (limits, id) = (&settings.config.resume, last.id.clone());
        match transcript.bytes_since_compaction as f64 / MB {
            _ if exposure.bars_session(request.outsiders, &id) => {
                fresh("the last one could read text from people outside the project")
            }
            _ if request.is_background && !last.is_background => fresh("you started the last one"),
            _ if request.is_background && transcript.bytes != last.bytes => {
                fresh("the last one has been used since")
            }
            _ if last.has_failed => fresh("the last one failed"),
            size if size > limits.fresh_above_mb => fresh("the last one is too large"),
            size if size >= limits.compact_from_mb => {
                Continuation::Compact { id, transcript: transcript.path }
            }
            _ => Continuation::Resume { id },
        }
    }
}

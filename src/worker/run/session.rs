//! Whether a follow-up goes on with the task's last session. Every resumed turn pays for the
//! whole conversation, so its size decides.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Brief, Ending, Outcome, RunKind, RunRequest};
use crate::common::store::{self, Corrupt};
use crate::worker::App;
use crate::worker::git::Range;
use crate::worker::harness::HarnessKind;
use crate::worker::task::Task;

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
    /// The transcript's size when agw left it. Any more was typed by the owner.
    bytes: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Continuation {
    Fresh { why: Option<&'static str> },
    Resume { id: String },
    Compact { id: String, transcript: PathBuf },
}

impl fmt::Display for Continuation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fresh { why: None } => f.write_str("a new session"),
            Self::Fresh { why: Some(why) } => write!(f, "a new session ({why})"),
            Self::Resume { .. } => f.write_str("the last session, resumed"),
            Self::Compact { .. } => f.write_str("the last session, compacted first"),
        }
    }
}

impl Memory {
    /// A damaged file costs no more than a fresh session and a whole review.
    pub fn load(task: &Task) -> anyhow::Result<Self> {
        match store::read_json(&task.state.join("memory.json"), VERSION) {
            Err(error) if error.is::<Corrupt>() => Ok(Self::default()),
            read => Ok(read?.unwrap_or_default()),
        }
    }

    pub(super) fn continuation(&self, app: &App, request: &RunRequest) -> Continuation {
        let fresh = |why: &'static str| Continuation::Fresh { why: Some(why) };
        let Some(last) = self.session.as_ref().filter(|last| last.harness == request.harness)
        else {
            return Continuation::Fresh { why: None };
        };
        let Some(transcript) = last.harness.get().transcript(app, &last.id) else {
            return Continuation::Fresh { why: None };
        };
        let (limits, id) = (&app.config.run.resume, last.id.clone());
        match transcript.bytes_since_compaction as f64 / MB {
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

    pub(super) fn remember(
        app: &App,
        task: &Task,
        request: &RunRequest,
        brief: &Brief,
        outcome: &Outcome,
    ) -> anyhow::Result<()> {
        let mut memory = Self::load(task)?;
        if let Some(id) = outcome.session.clone() {
            let has_failed = matches!(outcome.ending, Ending::Failed { .. });
            let transcript = request.harness.get().transcript(app, &id);
            let bytes = transcript.map_or(0, |transcript| transcript.bytes);
            let (harness, is_background) = (request.harness, request.is_background);
            memory.session = Some(LastSession { harness, id, is_background, has_failed, bytes });
        }
        let is_review = request.kind == RunKind::Review && !request.only_instructions;
        if is_review && outcome.ending == Ending::Done {
            memory.reviewed = Some(brief.range.clone());
        }
        store::write_json(&task.state.join("memory.json"), VERSION, &memory)
    }
}

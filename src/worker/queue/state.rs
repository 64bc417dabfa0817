//! `state.json`: the queue as it was last read. Every change happens under one lock.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Item;
use crate::common::dirs::Dirs;
use crate::common::lock::Lock;
use crate::common::store::{self, Corrupt};
use crate::worker::run::{RunKind, ledger};

const VERSION: u32 = 1;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    pub feeds: BTreeMap<String, FeedState>,
    /// By [`super::Facts::key`].
    pub items: BTreeMap<String, Item>,
    /// The background runs of the last day or so, which the caps count.
    pub starts: Vec<Start>,
    /// A copy from the ledger, so that `status` need not read it.
    pub spending: Vec<Spending>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent_trouble: Option<AgentTrouble>,
    /// False in a new file, whose `starts` are yet to be taken from the ledger.
    pub has_read_ledger: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ledger: Option<ledger::Position>,
    /// When a damaged file was last set aside.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rebuilt_at: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct FeedState {
    pub read_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trouble: Option<Trouble>,
}

/// Why a feed could not be read, or not all of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trouble {
    pub kind: TroubleKind,
    pub cause: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remedy: Option<String>,
    /// It is not asked again before this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry_at: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TroubleKind {
    /// Some items are missing or out of date. The others may run.
    Partial,
    /// No network, or a rate limit: it passes by itself.
    Passing,
    /// The owner has to do something.
    Lasting,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Start {
    pub at: Timestamp,
    pub task: String,
    pub work: RunKind,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spending {
    pub at: Timestamp,
    pub usd: f64,
}

/// The agent is out of quota or logged out, so no run starts for a while.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AgentTrouble {
    pub cause: String,
    pub remedy: String,
    pub since: Timestamp,
    pub until: Timestamp,
}

impl State {
    pub fn path(dirs: &Dirs) -> PathBuf {
        dirs.state.join("state.json")
    }

    /// Writes nothing. A damaged file reads as an empty queue that has to be rebuilt.
    pub fn load(dirs: &Dirs) -> Result<Self> {
        Ok(Self::read(dirs)?.unwrap_or_else(Self::rebuilt))
    }

    /// Reads, changes and writes the file, unless `change` fails or changes nothing.
    pub fn update<T>(dirs: &Dirs, change: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let _lock = Lock::acquire(&dirs.state.join("state.lock"))?;
        let (path, before) = (Self::path(dirs), Self::read(dirs)?);
        let mut state = before.clone().unwrap_or_else(Self::rebuilt);
        let result = change(&mut state)?;
        if before.is_none() {
            let aside = path.with_extension(format!("damaged-{}", Timestamp::now().as_second()));
            std::fs::copy(&path, &aside)
                .with_context(|| format!("cannot keep a copy of {}", path.display()))?;
        }
        if before.as_ref() != Some(&state) {
            store::write_json(&path, VERSION, &state)?;
        }
        Ok(result)
    }

    /// As [`Self::update`], for a change that cannot fail.
    pub fn edit<T>(dirs: &Dirs, change: impl FnOnce(&mut Self) -> T) -> Result<T> {
        Self::update(dirs, |state| Ok(change(state)))
    }

    pub fn item_of_task(&self, task: &str) -> Option<&Item> {
        let mut shown = self.items.values().filter(|item| !item.facts.has_other_row);
        shown.find(|item| item.facts.task.eq_ignore_ascii_case(task))
    }

    /// None if the file is damaged.
    fn read(dirs: &Dirs) -> Result<Option<Self>> {
        match store::read_json(&Self::path(dirs), VERSION) {
            Err(error) if error.is::<Corrupt>() => Ok(None),
            read => Ok(Some(read?.unwrap_or_default())),
        }
    }

    fn rebuilt() -> Self {
        Self { rebuilt_at: Some(Timestamp::now()), ..Self::default() }
    }
}

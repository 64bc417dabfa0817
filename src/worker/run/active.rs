//! A file that marks a run under way. If nobody holds its task, the run was killed, and the next
//! command closes it.

use crate::worker::sandbox::RunFolder;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::ledger::{self, Entry};
use super::{Brief, Outcome, RunRequest, Settings};
use crate::common::confined::Confined;
use crate::common::store::{self, Corrupt};
use crate::worker::drafts;
use crate::worker::harness::Ending;
use crate::worker::task::{Holder, Task, TaskLock, TaskName};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Marker {
    entry: Entry,
    tmp: PathBuf,
    /// The session of the turn under way, and what it had cost before that turn.
    turn: Option<(String, f64)>,
    /// What that turn has cost so far, where the harness tells as it goes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    spent: Option<f64>,
}

/// What every marker has.
#[derive(Serialize, Deserialize)]
struct Leftovers {
    tmp: PathBuf,
    #[serde(skip_serializing)]
    entry: Option<serde::de::IgnoredAny>,
}

pub struct ActiveRun {
    marker: Marker,
    began: Instant,
    /// How long the agent has run, in all steps so far.
    pub time_used: Duration,
}

impl ActiveRun {
    pub fn begin(
        settings: &Settings,
        task: &Task,
        request: &RunRequest,
        brief: &Brief,
    ) -> Result<Self> {
        let (id, started) = (uuid::Uuid::new_v4().simple().to_string(), Timestamp::now());
        let RunFolder(tmp) = RunFolder::choose()?;
        let entry = Entry {
            id,
            task: task.name.clone(),
            kind: request.kind.recorded_as,
            goals: request.goals.clone(),
            harness: request.harness,
            model: brief.model.clone(),
            is_background: request.is_background,
            fingerprint: request.fingerprint.clone(),
            head: task.head.clone(),
            started,
            budget: request.budget,
            ended: None,
            ending: None,
            cost: None,
        };
        let active = Self {
            marker: Marker { entry, tmp, turn: None, spent: None },
            began: Instant::now(),
            time_used: Duration::ZERO,
        };
        active.save(settings)?;
        ledger::record(&settings.dirs, &active.marker.entry)?;
        Ok(active)
    }

    pub fn folder(&self) -> RunFolder {
        RunFolder(self.marker.tmp.clone())
    }

    pub fn cost(&self) -> Option<f64> {
        self.marker.entry.cost
    }

    pub fn begin_turn(&mut self, settings: &Settings, session: &str) -> Result<()> {
        let before = self.marker.entry.harness.session_file(&settings.harness, session);
        self.marker.turn = Some((session.to_owned(), before.map_or(0.0, |before| before.cost)));
        self.save(settings)
    }

    /// Saved so that the cost is known even if this process is killed.
    pub fn note_spent(&mut self, settings: &Settings, spent: f64) {
        if self.marker.spent.replace(spent) != Some(spent) {
            // Only the record of a crash would lack it.
            let _ = self.save(settings);
        }
    }

    pub fn end_turn(&mut self, settings: &Settings, reported: Option<f64>) {
        self.marker.end_turn(settings, reported);
    }

    /// The marker stays until [`finish`], so that a hand-back which failed is tried again.
    pub fn end(mut self, settings: &Settings, outcome: &mut Outcome) -> Result<()> {
        self.marker.close(settings, outcome.ending.clone())?;
        (outcome.cost, outcome.duration) = (self.cost(), self.began.elapsed());

        Ok(())
    }

    fn save(&self, settings: &Settings) -> Result<()> {
        store::write_json(&path(settings, &self.marker.entry.task), VERSION, &self.marker)
    }
}

impl Marker {
    /// A turn that was cut short reports no cost, but its transcript has it.
    fn end_turn(&mut self, settings: &Settings, reported: Option<f64>) {
        let Some((session, before)) = self.turn.take() else { return };
        let reported = reported.or(self.spent.take());
        let noted = || {
            self.entry.harness.session_file(&settings.harness, &session).map(|t| t.cost - before)
        };
        if let Some(cost) = reported.or_else(|| noted().filter(|cost| *cost > 0.0)) {
            self.entry.cost = Some(self.entry.cost.unwrap_or(0.0) + cost);
        }
    }

    fn close(&mut self, settings: &Settings, ending: Ending) -> Result<()> {
        self.end_turn(settings, None);
        (self.entry.ended, self.entry.ending) = (Some(Timestamp::now()), Some(ending));
        RunFolder(self.tmp.clone()).remove();
        ledger::record(&settings.dirs, &self.entry)
    }
}

/// Marks a command of the owner's, which has a run's folders and no entry in the ledger.
pub fn begin_exec(settings: &Settings, name: &TaskName, folder: &RunFolder) -> Result<()> {
    store::write_json(
        &path(settings, name),
        VERSION,
        &Leftovers { tmp: folder.0.clone(), entry: None },
    )
}

/// Says that the task's run is recorded and its work handed back.
pub fn finish(settings: &Settings, name: &TaskName) -> Result<()> {
    store::remove(&path(settings, name))
}

/// Closes the task's killed run, if there is one. The caller holds the task's lock.
pub fn recover(settings: &Settings, name: &TaskName) -> Result<()> {
    if let Ok(Some(Leftovers { tmp, entry: None })) =
        store::read_json(&path(settings, name), VERSION)
    {
        RunFolder(tmp).remove();
        return finish(settings, name);
    }
    let mut marker: Marker = match store::read_json(&path(settings, name), VERSION) {
        Ok(Some(marker)) => marker,
        Err(error) if !error.is::<Corrupt>() => return Err(error),
        _ => return finish(settings, name),
    };
    let recorded = ledger::since(&settings.dirs, marker.entry.started)?;
    if !recorded.iter().any(|entry| entry.id == marker.entry.id && entry.ending.is_some()) {
        marker.close(settings, Ending::Crashed)?;
    }
    finish(settings, name)
}

/// Hands back the work of every killed run, and returns notices for the owner.
/// With none, it reads one empty folder.
pub fn recover_all(settings: &Settings) -> Vec<String> {
    let mut notices = Vec::new();
    let markers = Confined::new(settings.dirs.state.join("running")).list("");
    for name in markers.iter().filter_map(|file| file.strip_suffix(".json")?.parse().ok()) {
        let attempt = || -> Result<Vec<String>> {
            let Some(lock) = TaskLock::try_take(&settings.dirs, &name, Holder::Worker)? else {
                return Ok(Vec::new());
            };
            let was_killed = path(settings, &name).exists();
            recover(settings, &name)?;
            drafts::record_changes(&settings.dirs, &name);
            let kept = format!("A run of {name} was interrupted; its work is kept");
            Ok(was_killed.then_some(kept).into_iter().chain(lock.notices).collect())
        };
        notices.extend(attempt().unwrap_or_else(|error| vec![format!("{name}: {error:#}")]));
    }
    notices
}

fn path(settings: &Settings, name: &TaskName) -> PathBuf {
    settings.dirs.state.join("running").join(format!("{name}.json"))
}

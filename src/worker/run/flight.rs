//! The marker of a run under way. One whose task has no holder was killed, and is closed by
//! whichever command comes next.

use std::path::{Path, PathBuf};
use std::time::Instant;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::ledger::{self, Entry};
use super::{Brief, Ending, Outcome, RunRequest};
use crate::common::confined::Confined;
use crate::common::store::{self, Corrupt};
use crate::worker::task::{Holder, Task, TaskLock, TaskName};
use crate::worker::{App, drafts};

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

pub struct Flight {
    marker: Marker,
    began: Instant,
}

impl Flight {
    pub fn begin(
        app: &App,
        task: &Task,
        request: &RunRequest,
        brief: &Brief,
    ) -> anyhow::Result<Self> {
        let (id, started) = (uuid::Uuid::new_v4().simple().to_string(), Timestamp::now());
        // Short, since sockets are made below it and their paths are limited.
        let tmp = dunce::canonicalize("/tmp")?.join(format!("agw-{}", &id[..12]));
        let entry = Entry {
            id,
            task: task.name.clone(),
            kind: request.kind,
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
        let flight =
            Self { marker: Marker { entry, tmp, turn: None, spent: None }, began: Instant::now() };
        flight.save(app)?;
        ledger::record(app, &flight.marker.entry)?;
        let mut private = std::fs::DirBuilder::new();
        std::os::unix::fs::DirBuilderExt::mode(&mut private, 0o700);
        store::writing(flight.tmp(), private.create(flight.tmp()))?;
        Ok(flight)
    }

    pub fn tmp(&self) -> &Path {
        &self.marker.tmp
    }

    pub fn cost(&self) -> Option<f64> {
        self.marker.entry.cost
    }

    pub fn begin_turn(&mut self, app: &App, session: &str) -> anyhow::Result<()> {
        let before = self.marker.entry.harness.get().transcript(app, session);
        self.marker.turn = Some((session.to_owned(), before.map_or(0.0, |before| before.cost)));
        self.save(app)
    }

    /// For the case that this process is killed.
    pub fn note_spent(&mut self, app: &App, spent: f64) {
        if self.marker.spent.replace(spent) != Some(spent) {
            // Only the record of a crash would lack it.
            let _ = self.save(app);
        }
    }

    pub fn end_turn(&mut self, app: &App, reported: Option<f64>) {
        self.marker.end_turn(app, reported);
    }

    /// The marker stays until [`land`], so that a hand-back which failed is tried again.
    pub fn end(mut self, app: &App, outcome: &mut Outcome) -> anyhow::Result<()> {
        self.marker.close(app, outcome.ending.clone())?;
        (outcome.cost, outcome.duration) = (self.cost(), self.began.elapsed());

        Ok(())
    }

    fn save(&self, app: &App) -> anyhow::Result<()> {
        store::write_json(&path(app, &self.marker.entry.task), VERSION, &self.marker)
    }
}

impl Marker {
    /// A turn that was cut short reports no cost, but its transcript has it.
    fn end_turn(&mut self, app: &App, reported: Option<f64>) {
        let Some((session, before)) = self.turn.take() else { return };
        let reported = reported.or(self.spent.take());
        let noted = || self.entry.harness.get().transcript(app, &session).map(|t| t.cost - before);
        if let Some(cost) = reported.or_else(|| noted().filter(|cost| *cost > 0.0)) {
            self.entry.cost = Some(self.entry.cost.unwrap_or(0.0) + cost);
        }
    }

    fn close(&mut self, app: &App, ending: Ending) -> anyhow::Result<()> {
        self.end_turn(app, None);
        (self.entry.ended, self.entry.ending) = (Some(Timestamp::now()), Some(ending));
        // What cannot be removed there is the system's to clear.
        let _ = store::remove(&self.tmp);
        ledger::record(app, &self.entry)
    }
}

/// Says that the task's run is recorded and its work handed back.
pub fn land(app: &App, name: &TaskName) -> anyhow::Result<()> {
    store::remove(&path(app, name))
}

/// Closes the task's killed run, if there is one. The caller holds the task's lock.
pub fn recover(app: &App, name: &TaskName) -> anyhow::Result<()> {
    let mut marker: Marker = match store::read_json(&path(app, name), VERSION) {
        Ok(Some(marker)) => marker,
        Err(error) if !error.is::<Corrupt>() => return Err(error),
        _ => return land(app, name),
    };
    let recorded = ledger::since(app, marker.entry.started)?;
    if !recorded.iter().any(|entry| entry.id == marker.entry.id && entry.ending.is_some()) {
        marker.close(app, Ending::Crashed)?;
    }
    land(app, name)
}

/// Hands back the work of every killed run, and returns what the owner should hear.
/// With none, it reads one empty folder.
pub fn recover_all(app: &App) -> Vec<String> {
    let mut notices = Vec::new();
    let markers = Confined::new(app.dirs.state.join("running")).list("");
    for name in markers.iter().filter_map(|file| file.strip_suffix(".json")?.parse().ok()) {
        let attempt = || -> anyhow::Result<Vec<String>> {
            let Some(lock) = TaskLock::try_take(app, &name, Holder::Worker)? else {
                return Ok(Vec::new());
            };
            let was_killed = path(app, &name).exists();
            recover(app, &name)?;
            drafts::take_in_changes(app, &name);
            let kept = format!("A run of {name} was interrupted; its work is kept");
            Ok(was_killed.then_some(kept).into_iter().chain(lock.notices).collect())
        };
        notices.extend(attempt().unwrap_or_else(|error| vec![format!("{name}: {error:#}")]));
    }
    notices
}

fn path(app: &App, name: &TaskName) -> PathBuf {
    app.dirs.state.join("running").join(format!("{name}.json"))
}

//! `exposure.json`: which of a task's runs were given text from outsiders. Such a run may repeat
//! them in all that it leaves, so none of that goes to a run from which they are kept.

use std::ops::Range;
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::session::Memory;
use crate::common::store;
use crate::worker::drafts::{Author, Draft, Drafts};
use crate::worker::task::{BRIEFING, HANDOFF, SCRATCH, STATE, Task};

const VERSION: u32 = 1;
const FILE: &str = "exposure.json";

/// What a run has to do with text from people outside the project.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Outsiders {
    /// Its context has none, but it may inherit some.
    #[default]
    Absent,
    Given,
    Withheld,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Exposure {
    /// None while the session and the notes are free of such words.
    current: Option<Beginning>,
    /// The lines of the journal that were written during earlier exposures.
    earlier: Vec<Range<usize>>,
    /// The last session of the last of those.
    session: Option<String>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
struct Beginning {
    journal_length: usize,
    /// STATE.md as it was then, which the task gets back.
    state: Option<String>,
}

impl Exposure {
    /// Where there is no telling what earlier runs were given, they were given the worst.
    pub fn load(task: &Task) -> Result<Self> {
        let is_unknown = match store::read_json(&task.state.join(FILE), VERSION) {
            Ok(Some(known)) => return Ok(known),
            Ok(None) => Memory::load(task)?.session.is_some(),
            Err(error) if error.is::<store::Corrupt>() => true,
            Err(error) => return Err(error),
        };
        Ok(Self { current: is_unknown.then(Beginning::default), ..Self::default() })
    }

    /// Before a run, so that it holds for one that is killed. Returns a notice if notes were moved.
    pub fn before_run(task: &Task, outsiders: Outsiders) -> Result<Option<String>> {
        let (mut this, mut notice) = (Self::load(task)?, None);
        let journal_length = || Drafts::sync(task).map(|drafts| drafts.journal_length());
        if outsiders == Outsiders::Given && this.current.is_none() {
            let state = task.files().read(STATE).ok().flatten();
            let state = state.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
            this.current = Some(Beginning { journal_length: journal_length()?, state });
        } else if let Some(began) = this.current.take_if(|_| outsiders == Outsiders::Withheld) {
            notice = move_notes(task)?;
            began.state.iter().try_for_each(|text| task.files().write(STATE, text.as_bytes()))?;
            this.earlier.push(began.journal_length + 1..journal_length()? + 1);
            this.session = Memory::load(task)?.session.map(|last| last.id);
        }
        store::write_json(&task.state.join(FILE), VERSION, &this).map(|()| notice)
    }

    /// What [`Self::before_run`] would end. Only a dry run meets it.
    fn ending(&self, outsiders: Outsiders) -> Option<&Beginning> {
        self.current.as_ref().filter(|_| outsiders == Outsiders::Withheld)
    }

    pub(super) fn bars_session(&self, outsiders: Outsiders, id: &str) -> bool {
        self.ending(outsiders).is_some() || self.session.as_deref() == Some(id)
    }

    /// STATE.md as the run gets it.
    pub(super) fn state(&self, outsiders: Outsiders, task: &Task) -> Option<String> {
        match self.ending(outsiders) {
            Some(began) => began.state.as_deref().and_then(super::brief::as_notes),
            None => super::brief::notes(&task.files(), STATE),
        }
    }

    /// An edit may keep any part of the text, so every version counts.
    pub(super) fn hides(&self, outsiders: Outsiders, draft: &Draft) -> bool {
        let ending = self.ending(outsiders);
        let is_exposed_anyway =
            outsiders == Outsiders::Given || (self.current.is_some() && ending.is_none());
        let was_exposed = |line: usize| {
            self.earlier.iter().any(|lines| lines.contains(&line))
                || ending.is_some_and(|began| line > began.journal_length)
        };
        let mut versions = draft.earlier.iter().chain([&draft.current]);
        !is_exposed_anyway
            && versions
                .any(|it| !matches!(it.by, Author::Owner | Author::Agw) && was_exposed(it.line))
    }
}

fn move_notes(task: &Task) -> Result<Option<String>> {
    let (history, mut notice) = (Path::new(SCRATCH).join("history"), None);
    let ending = jiff::ZonedDateTime::now().strftime("%Y%m%d-%H%M%S%.3f.md").to_string();
    for note in [STATE, BRIEFING, HANDOFF].map(|name| task.folder.join(name)) {
        if let (Ok(_), Some(name)) = (note.symlink_metadata(), note.file_name()) {
            task.files().move_in(&note, &history.join(name).with_extension(&ending))?;
            notice = Some(format!(
                "The notes of a run that could read text from people outside the project are now in {}/",
                history.display()
            ));
        }
    }
    Ok(notice)
}

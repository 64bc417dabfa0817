//! The rows of the queue, the filter on them, and which one is selected.

use super::reload_timer::ReloadTimer;
use crate::worker::queue::{Row, Status};

pub struct Queue {
    pub status: Status,
    /// The indices of the rows that the filter lets through.
    shown: Vec<usize>,
    /// An index into those.
    pub at: usize,
    pub filter: String,
    pub timer: ReloadTimer,
    /// Counts the owner's changes to rows. A reading that began before the last one is dropped.
    pub changes: u64,
    pub is_reloading: bool,
    pub needs_reload: bool,
}

pub fn needs_decision(row: &Row) -> bool {
    row.drafts > 0 && !row.is_put_off()
}

impl Queue {
    pub fn new(status: Status) -> Self {
        Self {
            shown: (0..status.rows.len()).collect(),
            at: status.rows.iter().position(needs_decision).unwrap_or(0),
            status,
            filter: String::new(),
            timer: ReloadTimer::default(),
            changes: 0,
            is_reloading: false,
            needs_reload: false,
        }
    }

    pub fn count(&self) -> usize {
        self.shown.len()
    }

    pub fn get(&self, at: usize) -> Option<&Row> {
        self.status.rows.get(*self.shown.get(at)?)
    }

    pub fn selected(&self) -> Option<&Row> {
        self.get(self.at)
    }

    pub fn position(&self, is_it: impl Fn(&Row) -> bool) -> Option<usize> {
        self.shown.iter().position(|at| is_it(&self.status.rows[*at]))
    }

    /// The other rows with their places, from the next one round to the previous.
    pub fn following(&self) -> impl Iterator<Item = (usize, &Row)> {
        let places = (1..self.count()).map(|step| (self.at + step) % self.count());
        places.filter_map(|at| Some((at, self.get(at)?)))
    }

    /// Changes a row at once. The next reading of the queue confirms it.
    pub fn edit(&mut self, id: &str, change: impl FnOnce(&mut Row)) {
        self.status.rows.iter_mut().find(|row| row.id == id).map(change);
        self.changes += 1;
    }

    /// After `change`, the selection stays on its row, or else in its place.
    pub fn rearrange(&mut self, change: impl FnOnce(&mut Self)) {
        let id = self.selected().map(|row| row.id.clone());
        change(self);
        let (filter, rows) = (self.filter.to_lowercase(), &self.status.rows);
        let passes = |row: &Row| {
            let texts =
                [&row.task, &row.label, &row.title, &row.action, &row.findings, &row.reason];
            let has = |word: &str| texts.iter().any(|text| text.to_lowercase().contains(word));
            filter.split_whitespace().all(has)
        };
        self.shown = (0..rows.len()).filter(|at| passes(&rows[*at])).collect();
        let found = self.position(|row| Some(&row.id) == id.as_ref());
        self.at = found.unwrap_or(self.at.min(self.count().saturating_sub(1)));
    }
}

//! Finds an inline note's lines in the request's diff as it is now.

use std::path::Path;

use anyhow::Result;

use super::diff::FileDiff;
use super::plan::{blocked, stale};
use crate::worker::drafts::Place;
use crate::worker::forge::Side;
use crate::worker::git::Range;
use crate::worker::git::short;

fn on(range: &Range, side: Side) -> &str {
    if side == Side::Old { &range.merge_base } else { &range.head }
}

/// Rows of a file's diff.
#[derive(Clone, Debug)]
pub struct Position {
    pub place: Place,
    pub head: String,
    pub diff: FileDiff,
    pub first: usize,
    pub last: usize,
}

impl Position {
    /// Lines that exist in `range`, whether or not a forge would take a note there.
    pub fn of(clone: &Path, range: &Range, place: &Place) -> Result<Self> {
        let Place { path, side, first, last } = place;
        let commit = short(on(range, *side));
        let diff = FileDiff::read(clone, [&range.merge_base, &range.head], path, *side)?
            .ok_or_else(|| blocked(format!("{commit} has no file {path}; correct `path`")))?;
        let (first, last) =
            diff.find(*side, *first).zip(diff.find(*side, *last)).ok_or_else(|| {
                blocked(format!("{path} has no line {last} in {commit}; correct `line` or `side`"))
            })?;
        Ok(Self { place: place.clone(), head: range.head.clone(), diff, first, last })
    }

    /// The same lines after a push, if they are still there unchanged.
    pub fn follow(&self, clone: &Path, then: &Range, now: &Range) -> Result<Self> {
        let Place { side, first, last, .. } = self.place;
        let path = if side == Side::Old { &self.diff.old_path } else { &self.diff.new_path };
        let gone = || stale(format_args!("{} changed in {}", self.place, short(&now.head)));
        let moves = FileDiff::read(clone, [on(then, side), on(now, side)], path, Side::Old)?;
        let moves = moves.ok_or_else(gone)?;
        let (first, last) = moves.follow(first, last).ok_or_else(gone)?;
        let moved = Self::of(clone, now, &Place { path: moves.new_path, side, first, last })?;
        // A line that was added or removed, and no longer is, has had its note answered.
        let was_changed = self.diff.rows[self.last].is_changed();
        if !moved.diff.is_touched || (was_changed && !moved.diff.rows[moved.last].is_changed()) {
            return Err(stale(format_args!("the request no longer changes {}", self.place)));
        }
        Ok(moved)
    }

    /// Forges number an unchanged line by the new side.
    pub fn line(&self, row: usize) -> (Side, u32) {
        let row = &self.diff.rows[row];
        row.new.map_or((Side::Old, row.old.unwrap_or_default()), |line| (Side::New, line))
    }
}

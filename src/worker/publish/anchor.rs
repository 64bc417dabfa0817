//! Finds an inline note's lines in the request's diff as it is now.

use std::path::Path;

use super::plan::stale;
use super::prelude::*;
use crate::worker::git::diff::{FileDiff, RENAME_SIMILARITY};

fn commit_on(range: &Range, side: Side) -> &CommitId {
    if side == Side::Old { &range.merge_base } else { &range.head }
}

/// Lines that exist in `range`, whether or not a forge would take a note there.
pub fn locate(clone: &Path, range: &Range, place: &Place) -> Result<Position> {
    locate_with(clone, range, place, RENAME_SIMILARITY)
}

/// In the diff of a forge that finds renames from this `similarity` on.
pub fn locate_with(clone: &Path, range: &Range, place: &Place, similarity: u8) -> Result<Position> {
    let Place { path, side, first, last } = place;
    let commit = commit_on(range, *side).short();
    let Some(diff) =
        FileDiff::read_with(clone, [&range.merge_base, &range.head], path, *side, similarity)?
    else {
        block!("{commit} has no file {path}; correct `path`")
    };
    let (Some(first), Some(last)) = (diff.find(*side, *first), diff.find(*side, *last)) else {
        block!("{path} has no line {last} in {commit}; correct `line` or `side`")
    };
    Ok(Position { place: place.clone(), head: range.head.clone(), diff, first, last })
}

/// The same lines after a push, if they are still there unchanged.
pub fn follow(
    at: &Position,
    clone: &Path,
    then: &Range,
    now: &Range,
    similarity: u8,
) -> Result<Position> {
    let Place { side, first, last, .. } = at.place;
    let path = if side == Side::Old { &at.diff.old_path } else { &at.diff.new_path };
    let gone = || stale(format!("{} changed in {}", at.place, now.head.short()));
    let moves =
        FileDiff::read(clone, [commit_on(then, side), commit_on(now, side)], path, Side::Old)?;
    let moves = moves.ok_or_else(gone)?;
    let (first, last) = moves.follow(first, last).ok_or_else(gone)?;
    let moved =
        locate_with(clone, now, &Place { path: moves.new_path, side, first, last }, similarity)?;
    // If the request no longer adds or removes the line, the note no longer applies.
    let was_changed = at.diff.rows[at.last].is_changed();
    if !moved.diff.is_touched || (was_changed && !moved.diff.rows[moved.last].is_changed()) {
        return Err(stale(format!("the merge request no longer changes {}", at.place)));
    }
    Ok(moved)
}

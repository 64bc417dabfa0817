//! Whether the author has changed the lines of a note, or those just around them.

use anyhow::{Context, Result};

use crate::worker::forge::{Topic, TopicState};
use crate::worker::git::diff::{FileDiff, Place, Row, Side};
use crate::worker::git::{CommitId, Range, Repo};

/// A check is often added just above the line that needs it.
const AROUND: u32 = 3;

/// The first and the last line.
type Lines = (u32, u32);

/// The request as it is now, or as it was before its merge, from its head and its target's tip.
pub fn final_range(
    repo: &Repo,
    topic: &Topic,
    [head, target]: &[CommitId; 2],
    then: &Range,
) -> Result<Range> {
    let request = topic.request.as_ref().context("it is not a merge request")?;
    let unrelated = "the merge request shares no history with its target";
    let range = Range::of(repo, head, target)?.context(unrelated)?;
    if topic.state == TopicState::Open || range.merge_base != *head {
        return Ok(range);
    }
    // The target has all of the request by now, so its tip no longer tells where that began.
    let on_the_way = ["rev-list", "--parents", "--ancestry-path", &format!("{head}..{target}")];
    let commits = repo.git().args(on_the_way).text()?;
    let merge = commits
        .lines()
        .map(|line| Vec::from_iter(line.split(' ')))
        .rfind(|it| it.get(2..).is_some_and(|merged| merged.contains(&&**head)));
    if let Some(ids) = merge {
        return Range::of(repo, head, &CommitId::new(ids[1]))?.context(unrelated);
    }
    let named = request.diff_refs.as_ref().and_then(|refs| refs.base_sha.as_ref());
    let named =
        named.filter(|base| *base != head).map(|base| repo.commit(base)).transpose()?.flatten();
    let base = named.map_or_else(|| base_after_fast_forward(repo, head, then), Ok)?;
    Ok(Range::new(&base, head))
}

/// A rebase keeps each commit's author, date and subject, so those find the request's first commit.
fn base_after_fast_forward(repo: &Repo, head: &CommitId, then: &Range) -> Result<CommitId> {
    let log = |head: &CommitId| {
        let log = ["log", "--first-parent", "--no-show-signature", "--format=%P%x00%at %ae %s"];
        repo.git().args(log).args([head, "--not", &then.merge_base, "--"]).text()
    };
    let (old, new) = (log(&then.head)?, log(head)?);
    let count = old.lines().count();
    let old = std::collections::BTreeSet::from_iter(
        old.lines().filter_map(|line| Some(line.split_once('\0')?.1)),
    );
    let first = new
        .lines()
        .filter_map(|line| line.split_once('\0'))
        .filter(|(_, commit)| old.contains(commit))
        // A script can give one of the target's commits the same three.
        .take(count)
        .last();
    Ok(first
        .and_then(|(parents, _)| parents.split(' ').next())
        .map_or(then.merge_base.clone(), CommitId::new))
}

/// `place` counts in `then`. What a rebase or a merge has brought in from the target is no change.
pub fn is_addressed(repo: &Repo, then: &Range, now: &Range, place: &Place) -> Result<bool> {
    let diff = |trees: [&str; 2], path: &str, side| {
        FileDiff::read(&repo.root, trees, path, side)?
            .with_context(|| format!("there is no {path}"))
    };
    let (mut path, mut lines) = (place.path.clone(), (place.first, place.last));
    if place.side == Side::Old {
        let request = diff([&then.merge_base, &then.head], &path, Side::Old)?;
        lines = follow(&request.rows, lines);
        if request.rows.iter().all(|row| row.new.is_none()) {
            // The request removed or emptied the file, and may have brought it back.
            let now = FileDiff::read(&repo.root, [&then.head, &now.head], &path, Side::New)?;
            return Ok(now.is_some_and(|file| file.is_touched));
        }
        path = request.new_path;
    }
    let direct = diff([&then.head, &now.head], &path, Side::Old)?;
    if !touches(&direct.rows, lines, AROUND) || then.merge_base == now.merge_base {
        return Ok(touches(&direct.rows, lines, AROUND));
    }
    let replayed = now.replay(repo, then)?;
    let rebase = diff([&then.head, &replayed], &path, Side::Old)?;
    // The target may have removed the file.
    let Some(own) =
        FileDiff::read(&repo.root, [&replayed, &now.head], &rebase.new_path, Side::Old)?
    else {
        return Ok(false);
    };
    let moved = follow(&rebase.rows, lines);
    if is_in_conflict(&rebase.rows, moved) {
        // Resolving it changes the lines around in any case.
        return Ok(touches(&direct.rows, lines, 0));
    }
    Ok(touches(&own.rows, moved, AROUND))
}

/// Where old lines are on the new side. For removed ones, that is the line before the gap.
fn follow(rows: &[Row], (first, last): Lines) -> Lines {
    let new = |line: u32| {
        let at = rows.iter().position(|row| row.old == Some(line)).unwrap_or(rows.len());
        rows.iter().take(at + 1).rev().find_map(|row| row.new).unwrap_or(1)
    };
    (new(first), new(last))
}

/// Whether a line was changed, removed or added among the old `lines` and `around` them.
fn touches(rows: &[Row], (first, last): Lines, around: u32) -> bool {
    let (near, mut before) = (first.saturating_sub(around)..=last.saturating_add(around), 0);
    rows.iter().any(|row| {
        before = row.old.unwrap_or(before);
        row.is_changed() && near.contains(&before) && (row.old.is_some() || before < *near.end())
    })
}

/// Whether a conflict's markers enclose the new `lines`, or lie just around them.
fn is_in_conflict(rows: &[Row], (first, last): Lines) -> bool {
    let markers = |sign: &'static str| {
        rows.iter()
            .filter(move |row| row.old.is_none() && row.text.starts_with(sign))
            .filter_map(|row| row.new)
    };
    markers("<<<<<<<")
        .zip(markers(">>>>>>>"))
        .any(|(begins, ends)| begins <= last + AROUND && first <= ends + AROUND)
}

//! Puts files in a task's folder, and never over anyone's work.

use anyhow::Result;

use super::pin::Pins;
use super::record::Step;
use super::{Task, TaskLock, reserved_in, scratch};
use crate::common::{Process, problem, store};
use crate::worker::git::{CommitId, Failure, IDENTITY, Repo, commit_tree};

/// The commit to check out for the pinned head. Where a request tracks `_scratch` or `_shared`,
/// that is a commit on top which drops them, so that no later git command can bring them back.
pub fn without_reserved(repo: &Repo, pins: &Pins, notices: &mut Vec<String>) -> Result<CommitId> {
    let reserved = reserved_in(repo, &pins.head)?.join(" and ");
    if reserved.is_empty() {
        return Ok(pins.head.clone());
    }
    if pins.head_ref.is_none() {
        return Err(tracks_reserved(&pins.target, &reserved));
    }
    let listed = repo.git().args(["ls-tree", "--full-tree", "-z", &pins.head]).bytes()?;
    let kept = listed.split_inclusive(|byte| *byte == 0).filter(|entry| {
        let entry = String::from_utf8_lossy(entry);
        !scratch::is_reserved(entry.trim_end_matches('\0').split_once('\t').unwrap_or_default().1)
    });
    let kept: Vec<u8> = kept.flatten().copied().collect();
    let tree = repo.git().args(["mktree", "-z", "--missing"]).input(kept).text()?;
    // A fixed author and date, so that repeating this gives the same commit.
    let fixed = [("NAME", "agw"), ("EMAIL", "agw@localhost"), ("DATE", "@1000000000 +0000")];
    let identity = ["AUTHOR", "COMMITTER"]
        .into_iter()
        .flat_map(|role| fixed.map(|(field, value)| (format!("GIT_{role}_{field}"), value)));
    let notice =
        format!("The merge request tracks {reserved}, which is in the diff but not checked out");
    notices.push(notice);
    let message = "Leave out the folders that hold agw's notes";
    commit_tree(repo.git().envs(identity), &tree, &[&pins.head], message)
}

pub fn tracks_reserved(branch: &str, reserved: &str) -> anyhow::Error {
    let cause = format!("{branch} tracks {reserved}, where agw keeps a task's notes");
    problem(cause, "remove or rename it on that branch")
}

pub fn finish(task: &mut Task, lock: &TaskLock, notices: &mut Vec<String>) -> Result<()> {
    let Some(step) = task.unfinished.clone() else {
        // After the clone lost track of the worktree, its files are there and its index is not.
        let has_index = task.git_dir.join("index").exists();
        return if has_index { Ok(()) } else { writer(task, lock)?.args(["reset", "-q"]).run() };
    };
    store::remove(&task.git_dir.join("index.lock"))?;
    if step == Step::Attach {
        make_room(task, notices)?;
        task.update(|record| record.unfinished = Some(Step::FirstCheckout))?;
    }
    // git writes the index last, so the owner may have found a whole folder and gone to work.
    if matches!(step, Step::MoveTo(_)) || task.git_dir.join("index").exists() {
        rescue_edits(task)?;
    }
    let commit = if let Step::MoveTo(commit) = &step { commit } else { "HEAD" };
    writer(task, lock)?.args(["reset", "-q", "--hard", commit]).run()?;
    task.update(|record| {
        if let Some(Step::MoveTo(commit)) = record.unfinished.take() {
            record.start = commit;
        }
    })
}

/// Moves the branch to a request's new head, unless that would leave any work behind.
pub fn follow(
    task: &mut Task,
    lock: &TaskLock,
    wanted: &CommitId,
    notices: &mut Vec<String>,
) -> Result<()> {
    if task.head_ref.is_none() || task.start == *wanted || !task.made_by_agw {
        return Ok(());
    }
    let (repo, tip) = (task.repo()?, task.tip()?);
    if tip != task.start && repo.is_ancestor(wanted, &tip)? {
        // The task's own commits were pushed.
        return task.update(|record| record.start = wanted.to_owned());
    }
    let obstacle = if !task.is_on_its_branch()? {
        "another branch is checked out"
    } else if tip != task.start && !repo.is_ancestor(&tip, wanted)? {
        "the task has commits of its own"
    } else if task.is_dirty()? {
        "the task has uncommitted changes"
    } else if task.is_merging() || super::unfinished::operation(&task.git_dir).is_some() {
        "a git operation is unfinished there"
    } else {
        task.refresh_untouched()?;
        task.update(|record| record.unfinished = Some(Step::MoveTo(wanted.to_owned())))?;
        let checkout =
            ["checkout", "-q", "--no-overwrite-ignore", "-B", &task.branch, wanted, "--"];
        let Err(error) = writer(task, lock)?.args(checkout).run() else {
            return task.update(|it| (it.start, it.unfinished) = (wanted.clone(), None));
        };
        if Failure::of(&error) != Some(Failure::FilesInTheWay) {
            return Err(error);
        }
        task.update(|record| record.unfinished = None)?;
        "untracked files would be overwritten"
    };
    notices.push(format!("The merge request moved to {}, but {obstacle}", task.head.short()));
    Ok(())
}

/// Notes that lie where a tracked file belongs go to `_scratch/adopted/`.
fn make_room(task: &Task, notices: &mut Vec<String>) -> Result<()> {
    let tracked = task.repo()?.top_entries(&task.branch_ref())?;
    if let Some(reserved) = tracked.iter().find(|name| scratch::is_reserved(name)) {
        return Err(tracks_reserved(&task.branch, reserved));
    }
    for name in tracked.iter().filter(|name| task.folder.join(name).symlink_metadata().is_ok()) {
        task.set_aside(name)?;
        notices.push(format!("Moved your {name} to _scratch/adopted/: the repository has one too"));
    }
    Ok(())
}

/// After a kill in mid-checkout, half-written files cannot be told from edits made since.
fn rescue_edits(task: &Task) -> Result<()> {
    let edits = CommitId::new(task.git()?.args(IDENTITY).args(["stash", "create"]).text()?);
    if edits.is_empty() { Ok(()) } else { task.repo()?.set_ref(&task.rescue_ref(&edits), &edits) }
}

/// Another person's `.lfsconfig` may name any server, so their large files stay pointers.
pub(super) fn writer(task: &Task, lock: &TaskLock) -> Result<Process> {
    let lfs = if task.is_own { "GIT_LFS_SKIP_DOWNLOAD_ERRORS" } else { "GIT_LFS_SKIP_SMUDGE" };
    Ok(task.git()?.env(lfs, "1").with_watchdog(Some(lock.file())))
}

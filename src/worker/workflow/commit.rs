//! The commits that agw makes or takes back for an agent.

use crate::worker::task::private_git::CommitHooks;
use anyhow::Result;

use crate::common::text;
use crate::worker::git::CommitId;
use crate::worker::task::{COMMIT_MESSAGE, Task, Unfiltered};

/// Commits every change that may be committed, and returns those that may not. `subject` serves
/// if the agent wrote no message. The folder must hold no conflict.
pub fn commit_for_agent(task: &Task, subject: &str) -> Result<Vec<Unfiltered>> {
    let left_out = task.unfiltered()?;
    task.stage_all(&|| task.git(), &left_out)?;
    task.git()?
        .args(["reset", "-q", "HEAD", "--"])
        .args(task.disabled_patterns()?)
        .with_watchdog(None)
        .run()?;
    if !task.is_merging() && task.git()?.args(["diff", "--cached", "--quiet"]).answer()?.is_some() {
        return Ok(left_out);
    }
    let written = task.files().read(COMMIT_MESSAGE).ok().flatten().unwrap_or_default();
    let message = match text::printable(String::from_utf8_lossy(&written).trim()) {
        message if message.is_empty() => subject.to_owned(),
        message => message,
    };
    let commit = task.git()?.args(["commit", "-q", "--no-gpg-sign", "-F", "-"]);
    let old = task.tip()?;
    commit.input(message).with_watchdog(None).run()?;
    CommitHooks::of(task)?.record(&old, &task.tip()?, "").map(|()| left_out)
}

/// The files stay as they are, and the commits stay reachable.
///
/// A merge or a rebase stays committed, or the target's changes would look like the task's own.
pub fn uncommit(task: &Task, to: &CommitId) -> Result<()> {
    let (repo, tip) = (task.repo()?, task.tip()?);
    let only_adds = repo.is_ancestor(to, &tip)?
        && repo.merge_base(to, &task.base)? == repo.merge_base(&tip, &task.base)?;
    if tip == *to || !only_adds || task.is_merging() {
        return Ok(());
    }
    repo.set_ref(&task.rescue_ref(&tip), &tip)?;
    task.git()?.args(["reset", "-q", to, "--"]).with_watchdog(None).run()
}

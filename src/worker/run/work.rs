//! The worktree before a run, and what the run left in it.

use anyhow::Context;

use super::{Commit, Ending, Event, Goal, Outcome, RunKind, RunRequest};
use crate::common::error::{Hint, problem};
use crate::common::text;
use crate::worker::drafts::{Draft, Kind, Store, compose};
use crate::worker::git::short;
use crate::worker::task::{RESERVED, Task, reserved_in, tracks_reserved};

const COMMIT_MESSAGE: &str = "_scratch/COMMIT.md";

/// Refuses a run whose result would be wrong or could not be kept.
pub fn check(task: &Task, request: &RunRequest) -> anyhow::Result<()> {
    let (repo, folder) = (task.repo()?, task.folder.display());
    if task.git()?.args(["symbolic-ref", "-q", "HEAD"]).answer()? != Some(task.branch_ref()) {
        let hint = format!("finish what you began in {folder}, then `git switch {}`", task.branch);
        return Err(problem(format!("{} is not on its branch", task.name), hint));
    }
    let tip = task.tip()?;
    if request.kind == RunKind::Fix {
        for (what, commit) in
            [(&task.branch, &tip), (&task.branch, &task.head), (&task.target, &task.base)]
        {
            if let Some(reserved) = reserved_in(&repo, commit)?.first() {
                return Err(tracks_reserved(what, reserved));
            }
        }
        let known = task.git()?.args(["var", "GIT_COMMITTER_IDENT"]).answer()?;
        let hint = "set user.name and user.email with `git config --global`";
        known.context("git does not know who you are, so the agent could not commit").hint(hint)?;
    } else if request.kind == RunKind::Review
        && !request.only_instructions
        && task.head_ref.is_some()
        && !repo.is_ancestor(&task.head, &tip)?
    {
        let cause = format!("{folder} does not hold the request's head {}", short(&task.head));
        return Err(problem(cause, format!("`agw-run clean {}` archives its changes", task.name)));
    }
    Ok(())
}

/// Does for a fix run what it could not do inside the sandbox.
pub fn prepare(
    task: &Task,
    request: &RunRequest,
    on_event: &mut dyn FnMut(&Event),
) -> anyhow::Result<()> {
    task.files().remove(COMMIT_MESSAGE)?;
    if request.kind != RunKind::Fix {
        return Ok(());
    }
    check_out_submodules(task, on_event)?;
    if request.goals.contains(&Goal::Conflict) && !request.only_instructions {
        begin_merge(task)?;
    }
    Ok(())
}

/// In the sandbox a merge fails halfway if the target has changed a read-only file, such as a
/// skill. Where git declines to begin it here, the agent is told to merge by itself.
fn begin_merge(task: &Task) -> anyhow::Result<()> {
    let is_behind = !task.repo()?.is_ancestor(&task.head, &task.tip()?)?;
    if is_behind || task.is_merging() || task.is_dirty()? {
        return Ok(());
    }
    // The owner's merge drivers may run the worktree's code.
    let drivers = task.git_config()?.iter().filter_map(|entry| entry.subsection_of("merge"));
    let plain = drivers.map(|name| format!("merge.{name}.driver=git merge-file %A %O %B"));
    let settings = plain.chain(["rerere.enabled=false".into()]).flat_map(|it| ["-c".into(), it]);
    let message = format!("Merge branch '{}'", task.target);
    let merge = ["merge", "--no-commit", "--no-ff", "-m", &message, &task.base];
    task.git()?.args(settings).args(merge).tethered(None).output().map(drop)
}

/// Those that the owner's clone has, since a build needs them. Their URLs come from the clone's
/// config, never from the branch.
fn check_out_submodules(task: &Task, on_event: &mut dyn FnMut(&Event)) -> anyhow::Result<()> {
    let registered = task.git_config()?.iter().filter(|entry| entry.key.ends_with(".url"));
    for name in registered.filter_map(|entry| entry.subsection_of("submodule")) {
        let ask = ["config", "--blob", "HEAD:.gitmodules", &format!("submodule.{name}.path")];
        let Some(path) = task.git()?.args(ask).answer()? else { continue };
        if task.folder.join(&path).read_dir().is_ok_and(|mut entries| entries.next().is_none()) {
            let update = ["submodule", "--quiet", "update", "--checkout", "--"];
            let update = task.git()?.env("GIT_LITERAL_PATHSPECS", "1").args(update).arg(&path);
            if let Err(error) =
                update.tethered(None).limit(std::time::Duration::from_secs(900)).run()
            {
                on_event(&Event::Notice(format!("The submodule {path} stays empty: {error}")));
            }
        }
    }
    Ok(())
}

pub struct Before {
    tip: String,
}

impl Before {
    pub fn note(task: &Task) -> anyhow::Result<Self> {
        Ok(Self { tip: task.tip()? })
    }
}

/// Fills in the outcome's commits, once the loan is settled.
pub fn collect(
    task: &Task,
    request: &RunRequest,
    before: &Before,
    outcome: &mut Outcome,
) -> anyhow::Result<()> {
    if !task.folder.is_dir() {
        return Ok(());
    }
    if request.kind != RunKind::Fix {
        return Ok(());
    }
    if request.leave_uncommitted {
        uncommit(task, &before.tip)?;
    } else if outcome.ending == Ending::Done
        && !request.is_in_pipeline
        && !request.harness.get().can_commit()
    {
        commit_for_agent(task, &format!("Work on {}", task.name.rest()))?;
    }
    let log = ["log", "--reverse", "--no-show-signature", "--format=%H %s", &task.branch_ref()];
    let log =
        task.repo()?.git().args(log).args(["--not", &before.tip, &task.base, &task.head, "--"]);
    let lines = log.text()?;
    let commits = lines.lines().filter_map(|line| line.split_once(' '));
    outcome.commits =
        commits.map(|(id, subject)| Commit { id: id.into(), subject: subject.into() }).collect();
    let status = ["status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=all"];
    outcome.has_uncommitted_changes = !task.git()?.args(status).bytes()?.is_empty();
    Ok(())
}

/// Commits that an agent drafted no push for would never reach the inbox.
pub fn draft_push(
    task: &Task,
    request: &RunRequest,
    outcome: &Outcome,
) -> anyhow::Result<Option<Draft>> {
    let is_finished_fix = request.kind == RunKind::Fix && outcome.ending == Ending::Done;
    let others_push = request.is_in_pipeline || request.leave_uncommitted;
    if !is_finished_fix || others_push || !task.is_own || task.remote.is_none() {
        return Ok(None);
    }
    let mut store = Store::open(task)?;
    let pushes = || store.all().filter(|draft| draft.kind() == Some(Kind::Push));
    // A run that was cut off may have made them.
    let has_older_commits = pushes().next().is_none() && task.tip()? != task.start;
    if pushes().any(|it| it.end.is_none()) || (outcome.commits.is_empty() && !has_older_commits) {
        return Ok(None);
    }
    let why = "The agent committed this and drafted no push. Its briefing may say why.";
    store.write("push", &compose(Kind::Push, &[], why)).map(Some)
}

/// The files stay as they are, and the commits stay reachable.
fn uncommit(task: &Task, to: &str) -> anyhow::Result<()> {
    let tip = task.tip()?;
    if tip == to {
        return Ok(());
    }
    task.repo()?.set_ref(&task.own_ref(&format!("rescued/{}", short(&tip))), &tip)?;
    task.git()?.args(["reset", "-q", to, "--"]).tethered(None).run()
}

/// In a file that git still counts as unmerged.
fn has_conflict_markers(task: &Task) -> anyhow::Result<bool> {
    let unmerged = task.git()?.args(["diff", "--name-only", "--diff-filter=U", "-z"]).text()?;
    let mut files =
        unmerged.split_terminator('\0').filter_map(|name| task.files().read(name).ok()?);
    Ok(files.any(|file| file.split(|byte| *byte == b'\n').any(|line| line.starts_with(b"<<<<<<<"))))
}

/// `subject` serves if the agent wrote no message.
pub fn commit_for_agent(task: &Task, subject: &str) -> anyhow::Result<()> {
    if has_conflict_markers(task)? {
        return Ok(());
    }
    task.git()?.args(["add", "-A"]).tethered(None).run()?;
    task.git()?.args(["reset", "-q", "--"]).args(RESERVED).tethered(None).run()?;
    if !task.is_merging() && task.git()?.args(["diff", "--cached", "--quiet"]).answer()?.is_some() {
        return Ok(());
    }
    let written = task.files().read(COMMIT_MESSAGE).ok().flatten().unwrap_or_default();
    let message = match text::printable(String::from_utf8_lossy(&written).trim()) {
        message if message.is_empty() => subject.to_owned(),
        message => message,
    };
    task.git()?
        .args(["commit", "-q", "--no-gpg-sign", "-F", "-"])
        .input(message)
        .tethered(None)
        .run()
}

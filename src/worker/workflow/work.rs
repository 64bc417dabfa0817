//! Checks and prepares the worktree before a run, and collects what the run left in it.

use anyhow::Result;

use super::commit;
use crate::common::error::problem;
use crate::common::text;
use crate::worker::drafts::{Draft, Kind, Store, compose};
use crate::worker::git::{CommitId, check_identity};
use crate::worker::harness::Event;
use crate::worker::hooks::Hooks;
use crate::worker::run::{CauseKind, Commit, Outcome, RunKind, RunRequest};
use crate::worker::task::{
    COMMIT_MESSAGE, Task, Unfiltered, reserved_in, tracks_reserved, unfinished,
};

/// Refuses a folder whose git state would not survive the private git folder.
pub fn check_state(task: &Task) -> Result<()> {
    let folder = task.folder.display();
    if !task.is_on_its_branch()? {
        let hint = format!("finish what you began in {folder}, then `git switch {}`", task.branch);
        return Err(problem(format!("{} is not on its branch", task.name), hint));
    }
    let has_loose_conflict = || {
        anyhow::Ok(
            !task.is_merging() && task.has_unmerged_files()? && !task.conflicts(true)?.is_empty(),
        )
    };
    if let Some(what) =
        unfinished::operation(&task.git_dir).or(has_loose_conflict()?.then_some("a conflict"))
    {
        let hint = "finish or abort it; `git status` there says how";
        return Err(problem(format!("{what} is unfinished in {folder}"), hint));
    }
    Ok(())
}

/// Refuses a run whose result would be wrong or could not be kept.
pub fn check(task: &Task, request: &RunRequest) -> Result<()> {
    let (repo, folder) = (task.repo()?, task.folder.display());
    check_state(task)?;
    let tip = task.tip()?;
    if request.edits() {
        for (what, commit) in
            [(&task.branch, &tip), (&task.branch, &task.head), (&task.target, &task.base)]
        {
            if let Some(reserved) = reserved_in(&repo, commit)?.first() {
                return Err(tracks_reserved(what, reserved));
            }
        }
        check_identity(task.git()?)?;
    } else if request.kind == RunKind::Review
        && !request.only_instructions
        && task.head_ref.is_some()
        && !repo.is_ancestor(&task.head, &tip)?
    {
        let cause =
            format!("{folder} does not contain the merge request's head {}", task.head.short());
        return Err(problem(cause, format!("`agw-run clean {}` archives its changes", task.name)));
    }
    Ok(())
}

/// Does for a fix run what it could not do inside the sandbox.
pub fn prepare(task: &Task, request: &RunRequest, on_event: &mut dyn FnMut(&Event)) -> Result<()> {
    task.files().remove(COMMIT_MESSAGE)?;
    if !task.is_merging() && task.has_unmerged_files()? {
        // `check` found no conflict in the files, so only the index still has one.
        task.git()?.args(["reset", "-q"]).with_watchdog(None).run()?;
    }
    if !request.edits() {
        return Ok(());
    }
    task.refresh_untouched()?;
    check_out_submodules(task, on_event)?;
    if request.goals.contains(&CauseKind::Conflict) && !request.only_instructions {
        begin_merge(task)?;
    }
    Ok(())
}

/// In the sandbox a merge fails halfway if the target has changed a read-only file, such as a
/// skill. Where git declines to begin it here, the agent is told to merge by itself.
fn begin_merge(task: &Task) -> Result<()> {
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
    task.git()?.args(settings).args(merge).with_watchdog(None).output().map(drop)
}

/// Those that the owner's clone has, since a build needs them. Their URLs come from the clone's
/// config, never from the branch.
fn check_out_submodules(task: &Task, on_event: &mut dyn FnMut(&Event)) -> Result<()> {
    let registered = task.git_config()?.iter().filter(|entry| entry.key.ends_with(".url"));
    for name in registered.filter_map(|entry| entry.subsection_of("submodule")) {
        let ask = ["config", "--blob", "HEAD:.gitmodules", &format!("submodule.{name}.path")];
        let Some(path) = task.git()?.args(ask).answer()? else { continue };
        if task.folder.join(&path).read_dir().is_ok_and(|mut entries| entries.next().is_none()) {
            let update = ["submodule", "--quiet", "update", "--checkout", "--"];
            let update = task.git()?.env("GIT_LITERAL_PATHSPECS", "1").args(update).arg(&path);
            if let Err(error) =
                update.with_watchdog(None).limit(std::time::Duration::from_secs(900)).run()
            {
                on_event(&Event::Warning(format!("The submodule {path} stays empty: {error}")));
            }
        }
    }
    Ok(())
}

/// Fills in the outcome's commits, once they are imported.
pub fn collect(
    task: &Task,
    request: &RunRequest,
    old_tip: &CommitId,
    outcome: &mut Outcome,
    on_event: &mut dyn FnMut(&Event),
) -> Result<()> {
    if !task.folder.is_dir() {
        return Ok(());
    }
    task.refresh_filtered()?;
    if !request.edits() {
        return Ok(());
    }
    // A prompt template may have the agent write a message, and leave the staging and the commit to
    // agw.
    let wrote_message = task.folder.join(COMMIT_MESSAGE).exists();
    let conflicts = task.conflicts(wrote_message)?;
    if !conflicts.is_empty() {
        let files = text::paths(conflicts);
        on_event(&Event::Warning(format!("Conflicts are left in {files}, so agw commits nothing")));
        outcome.unfinished.get_or_insert(format!("the agent left conflicts in {files}"));
    }
    let is_finished = outcome.is_finished();
    if request.leave_uncommitted {
        commit::uncommit(task, old_tip)?;
    }
    task.refresh_untouched()?;
    let unfiltered = match request.leave_uncommitted {
        true => Vec::new(),
        false if is_finished && !request.is_for_ticket() && wrote_message => {
            commit::commit_for_agent(task, &format!("Work on {}", task.name.rest()))?
        }
        false => task.unfiltered()?,
    };
    if !unfiltered.is_empty() {
        on_event(&Event::Warning(format!("Not committed: {}", Unfiltered::explain(&unfiltered))));
    }
    if is_finished && !request.is_for_ticket() && task.is_merging() {
        on_event(&Event::Warning("The agent has not committed its merge".into()));
        outcome.unfinished = Some("the merge is not committed".into());
    }
    let log = ["log", "--reverse", "--no-show-signature", "--format=%H %s", &task.branch_ref()];
    let log = task.repo()?.git().args(log).args(["--not", old_tip, &task.base, &task.head, "--"]);
    let lines = log.text()?;
    let commits = lines.lines().filter_map(|line| line.split_once(' '));
    outcome.commits = commits
        .map(|(id, subject)| Commit { id: CommitId::new(id), subject: subject.into() })
        .collect();
    outcome.has_uncommitted_changes = task.has_changes()?;
    Ok(())
}

/// Commits that an agent drafted no push for would never reach the inbox.
pub fn draft_push(task: &Task, request: &RunRequest, outcome: &Outcome) -> Result<Option<Draft>> {
    let is_finished_fix = request.edits() && outcome.is_finished();
    let others_push = request.is_for_ticket() || request.leave_uncommitted;
    if !is_finished_fix || others_push || !task.is_own || task.remote.is_none() {
        return Ok(None);
    }
    let mut store = Store::sync(task)?;
    let pushes = || store.all().filter(|draft| draft.kind() == Some(Kind::Push));
    // A run that was cut off may have made them.
    let has_older_commits = pushes().next().is_none() && task.tip()? != task.start;
    if pushes().any(|it| it.end.is_none()) || (outcome.commits.is_empty() && !has_older_commits) {
        return Ok(None);
    }
    let why = "The agent committed this and drafted no push. Its briefing may say why.";
    store.write("push", &compose(Kind::Push, &[], why)).map(Some)
}

/// The name of the draft's file, if there are any post-hooks.
pub fn draft_post_hooks(task: &Task, hooks: &Hooks) -> Result<Option<String>> {
    if hooks.post().is_empty() {
        return Ok(None);
    }
    let text = compose(Kind::PostHooks, &[], "The commands come from your config file.");
    Ok(Some(Store::sync(task)?.write("post-hooks", &text)?.file))
}

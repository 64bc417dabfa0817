//! Pushing one commit to one branch.

use std::fmt;
use std::time::Duration;

use super::prelude::*;
use super::{prepare, sign};
use crate::common::lock::Lock;
use crate::common::process::Process;
use crate::worker::forge::Remote;
use crate::worker::git::{RefName, config};

/// A remote that exists for one command. It has none of the owner's refspecs or further URLs,
/// and moves no `origin/x`, which would defeat their next `--force-with-lease`.
const REMOTE: &str = "agw-push";
const LONGEST_PUSH: Duration = Duration::from_mins(30);
const LONGEST_LISTING: Duration = Duration::from_mins(2);

#[derive(Clone, Debug)]
pub struct Target {
    pub url: String,
    pub branch: String,
    /// None if the remote has no such branch.
    pub tip: Option<CommitId>,
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "branch {} of {}", self.branch, mask::mask(&self.url))
    }
}

impl Target {
    /// The request's branch or, if there is no request, the task's. Its tip is not read.
    pub fn of(context: &PublishContext) -> Result<Self> {
        let (task, repo) = (context.task, context.task.repo()?);
        let Some(remote) = task.remote.as_deref() else { block!("the clone has no remote") };
        let url_of = |remote: &str, options: &[&str]| {
            repo.git().args(["remote", "get-url"]).args(options).args(["--", remote]).text()
        };
        if !context.has_request() {
            if [&task.default_branch, &task.target].contains(&&task.branch) {
                block!("agw never pushes to {}", task.branch);
            }
            // Whoever fetches from `upstream` pushes to their fork.
            let has_fork = remote == "upstream" && url_of("origin", &[]).is_ok();
            let url = url_of(if has_fork { "origin" } else { remote }, &["--push"])?;
            return Ok(Self { url, branch: task.branch.clone(), tip: None });
        }
        let (topic, request, forge) = (context.topic()?, context.request()?, context.project()?.0);
        if !topic.author.is(context.me()?) {
            block!("this is {}'s merge request, and agw pushes only to yours", topic.author.login);
        }
        let Some(source) = &request.source_repo else { block!("its fork no longer exists") };
        let is_source = |project: &str| project.eq_ignore_ascii_case(&source.project);
        let remotes = Remote::all_of(&task.clone);
        let source_remote = match is_source(&topic.locator.project) {
            true => Some(remote),
            false => (remotes.iter())
                .find(|remote| remote.project_on(forge).is_some_and(|it| is_source(&it)))
                .map(|remote| &*remote.name),
        };
        let url = match source_remote {
            Some(name) => {
                // A push URL may lead to a fork that this request does not come from.
                let url = url_of(name, &["--push"])?;
                let project =
                    Remote::at(&task.clone, name, &url).and_then(|it| it.project_on(forge));
                if project.is_none_or(|it| is_source(&it)) { url } else { url_of(name, &[])? }
            }
            None if remotes.iter().any(|it| it.name == remote && it.is_ssh()) => {
                source.ssh_url.clone()
            }
            None => source.http_url.clone(),
        };
        Ok(Self { url, branch: request.source_branch.clone(), tip: None })
    }

    pub(super) fn with_tip(context: &PublishContext) -> Result<Self> {
        let mut target = Self::of(context)?;
        let name = target.name();
        let ask = target.git(context)?.limit(LONGEST_LISTING).args(["ls-remote", REMOTE, &name]);
        target.tip = match ask.text() {
            Ok(listed) => (listed.lines().filter_map(|line| line.split_once('\t')))
                .find_map(|(commit, found)| (*found == *name).then(|| CommitId::new(commit))),
            // A key's passphrase cannot be asked for here. If the forge is behind, the lease fails.
            Err(_) if !context.attended && context.has_request() => {
                Some(context.request()?.head.clone())
            }
            Err(error) => return Err(error),
        };
        Ok(target)
    }

    pub(super) fn has(&self, context: &PublishContext, commit: &CommitId) -> Result<bool> {
        self.tip.as_ref().map_or(Ok(false), |tip| context.task.repo()?.is_ancestor(commit, tip))
    }

    /// How many commits the owner's own copy of the branch has that `commit` lacks, unless it
    /// simply goes on from there.
    fn only_in_clone(&self, task: &Task, commit: &CommitId) -> Result<usize> {
        let repo = task.repo()?;
        let Some(local) = repo.commit(&self.name())? else { return Ok(0) };
        if repo.is_ancestor(commit, &local)? {
            return Ok(0);
        }
        Ok(repo
            .git()
            .args(["rev-list", "--count", &local, "--not", commit, "--"])
            .text()?
            .parse()?)
    }

    fn name(&self) -> RefName {
        RefName::of_branch(&self.branch)
    }

    /// In the clone, so that nothing in the task's folder can steer git. The URL may hold a token,
    /// so it is no argument.
    fn git(&self, context: &PublishContext) -> Result<Process> {
        let setting = |key: &str| (format!("remote.{REMOTE}.{key}"), self.url.clone());
        let settings =
            [setting("url"), setting("pushurl"), ("push.pushOption".into(), String::new())];
        let git = context.task.repo()?.git().envs(config::as_variables(&settings));
        Ok(match context.attended {
            true => git.attended(),
            false => git.envs([("SSH_ASKPASS_REQUIRE", "never"), ("GCM_INTERACTIVE", "never")]),
        })
    }
}

#[derive(Clone, Debug)]
pub struct Push {
    target: Target,
    commit: CommitId,
}

pub fn prepare(context: &PublishContext, preview: &mut Preview) -> Result<Plan> {
    let (task, commit) = (context.task, context.task.tip()?);
    let plan = plan(context, preview, &commit);
    if preview.subject.commits.is_none() {
        // The remote's tip is unknown, so show all that the task has added.
        preview.subject.commits = Some(Commits::of(task, &task.base, Some(&task.start), &commit)?);
    }
    plan
}

fn plan(context: &PublishContext, preview: &mut Preview, commit: &CommitId) -> Result<Plan> {
    let (task, repo) = (context.task, context.task.repo()?);
    preview.account = "your git login".into();
    if context.has_request() {
        preview.url.clone_from(&context.topic()?.url);
        prepare::must_be_open(context.topic()?)?;
    }
    let target = context.target()?;
    let (tip, base) = (target.tip.as_ref(), context.base()?);
    preview.destination = target.to_string();
    preview.pin = format!("{}..{commit}", tip.map_or("", |tip| tip));
    match tip {
        None if context.has_request() => block!("the merge request's branch no longer exists"),
        Some(tip) if !repo.is_ancestor(tip, commit)? && !target.has(context, commit)? => {
            if !was_rewritten_here(task, tip)? {
                let moved = format!("{} has moved to {}", target.branch, tip.short());
                let remedy = format!("`agw-run {} --kind fix` rebases them", task.name);
                let cause = format!("{moved}, which these commits do not include; {remedy}");
                return Err(Blocker::Stale(cause).into());
            }
            let dropped = Commit::list(&Outgoing::new(task, base, Some(commit), tip)?)?;
            let ids: Vec<&str> = dropped.iter().map(|commit| commit.id.short()).collect();
            preview.remark(format!("This is a force-push. It replaces {}.", ids.join(", ")));
        }
        _ => {}
    }
    let is_dirty = task.folder.is_dir() && task.is_dirty()?;
    if target.has(context, commit)? || (tip.is_none() && repo.is_ancestor(commit, base)?) {
        let may_get_commits = is_dirty || context.holder()?.is_some();
        if may_get_commits && !context.holds_task {
            block!("there are no new commits to push");
        }
        retire!("the remote already has every commit");
    }
    let commits = preview.subject.commits.insert(Commits::of(task, base, tip, commit)?);
    let findings = Outgoing::new(task, base, tip, commit)?.inspect()?;
    let into = if context.has_request() { &context.request()?.target_branch } else { &task.target };
    preview.remarks.extend(commits.remarks(task, into, &findings)?);
    if let ahead @ 1.. = target.only_in_clone(task, commit)? {
        let (branch, clone, ahead) =
            (&target.branch, task.clone.display(), text::count(ahead, "commit"));
        preview.remarks.push(format!(
            "Your own {branch} in {clone} has {ahead} that this push lacks. The two will have diverged."
        ));
    }
    if is_dirty {
        preview
            .remarks
            .push("The folder has uncommitted changes, which will not be pushed.".into());
    }
    if let Some(objection) = findings.objection {
        block!("{objection}");
    } else if sign::is_wanted(task, &commits.list)? {
        return Err(Blocker::Unsigned.into());
    }
    let push = Push { target: target.clone(), commit: commit.clone() };
    Ok(Plan::single(Step::Push(push), DeliveryCheck::Pushed(commit.clone())))
}

/// The task's branch was at this commit itself, so it was dropped on purpose.
fn was_rewritten_here(task: &Task, tip: &CommitId) -> Result<bool> {
    let (pushed, store) = (DeliveryCheck::Pushed(tip.clone()), Drafts::read(task)?);
    Ok(*tip == task.start
        || store.all().flat_map(|it| &it.attempts).any(|it| it.delivery == pushed))
}

impl Push {
    /// Returns a notice for the owner. `lock` stays held until git has ended, even after a kill.
    pub fn send(&self, context: &PublishContext, lock: &Lock) -> WriteResult<Option<String>> {
        let masked = |text: &str| mask::mask(text.trim());
        let refused = |cause: String| WriteError::refused(masked(&cause));
        self.send_large_files(context).map_err(|error| refused(format!("{error:#}")))?;
        let (name, lease) = (self.target.name(), self.target.tip.as_deref().unwrap_or_default());
        let push = self.target.git(context).and_then(|git| {
            git.args(["push", "--porcelain", "--no-verify", "--no-follow-tags"])
                .args(["--recurse-submodules=no", &format!("--force-with-lease={name}:{lease}")])
                .args([REMOTE, &format!("{}:{name}", self.commit)])
                .limit(LONGEST_PUSH)
                .with_watchdog(Some(lock.file()))
                .output()
        });
        let unsure = |cause: &str| {
            WriteError::Unsure(ApiError::NoAnswer { cause: masked(cause), timed_out: false })
        };
        let push = push.map_err(|error| unsure(&format!("{error:#}")))?;
        if push.status.success() {
            return Ok(self.left_behind(context.task).ok().flatten());
        }
        let [stdout, stderr] = [&push.stdout, &push.stderr].map(|it| String::from_utf8_lossy(it));
        Err(match stdout.lines().find(|line| line.contains("rejected]")) {
            Some(line) if line.contains("stale info") => {
                refused(format!("{} has moved since you were shown it", self.target.branch))
            }
            Some(line) => {
                refused(format!("{}\n{stderr}", line.rsplit('\t').next().unwrap_or(line)))
            }
            None => unsure(&stderr),
        })
    }

    /// Git LFS uploads from a hook, and hooks are off.
    fn send_large_files(&self, context: &PublishContext) -> Result<()> {
        let search = ["grep", "-q", "filter=lfs", &self.commit, "--", "*.gitattributes"];
        if context.task.repo()?.git().args(search).answer()?.is_none() {
            return Ok(());
        }
        let git = self.target.git(context)?;
        git.args(["lfs", "push", REMOTE, &self.commit]).limit(LONGEST_PUSH).run()
    }

    fn left_behind(&self, task: &Task) -> Result<Option<String>> {
        let (repo, branch) = (task.repo()?, &self.target.branch);
        let Some(local) = repo.commit(&self.target.name())? else { return Ok(None) };
        let clone = task.clone.display();
        let (state, remedy) = match self.target.only_in_clone(task, &self.commit)? {
            0 => ("is now behind", "git pull"),
            _ => ("has diverged", "git pull --rebase"),
        };
        Ok((!repo.is_ancestor(&self.commit, &local)?).then(|| {
            format!(
                "Your {branch} in {clone} {state}. agw did not change it; run `{remedy}` there."
            )
        }))
    }
}

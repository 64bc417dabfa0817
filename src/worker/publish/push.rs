//! Pushing one commit to one branch.

use std::fmt;
use std::time::Duration;

use anyhow::Result;

use super::commits::{Commit, Commits};
use super::plan::{Blocker, Plan, Step, blocked, retired};
use super::{Preview, PublishContext, prepare, sign};
use crate::common::lock::Lock;
use crate::common::mask;
use crate::common::process::Process;
use crate::worker::drafts::{Drafts, Proof};
use crate::worker::forge::Remote;
use crate::worker::git::{CommitId, RefName, config};
use crate::worker::http::{ApiError, WriteError};
use crate::worker::task::{Outgoing, Task, TaskLock};

/// A remote that exists for one command. It has none of the owner's refspecs or further URLs,
/// and moves no `origin/x`, which would defeat their next `--force-with-lease`.
const REMOTE: &str = "agw-push";
const LONGEST_PUSH: Duration = Duration::from_mins(30);
const LONGEST_LOOK: Duration = Duration::from_mins(2);

/// A branch on a remote.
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
    /// The request's own branch or, for a task that has no request, the task's. Its tip is not read.
    pub fn of(context: &PublishContext) -> Result<Self> {
        let (task, repo) = (context.task, context.task.repo()?);
        let remote = task.remote.as_deref().ok_or_else(|| blocked("the clone has no remote"))?;
        let url_of = |remote: &str, options: &[&str]| {
            repo.git().args(["remote", "get-url"]).args(options).args(["--", remote]).text()
        };
        if !context.has_request() {
            if [&task.default_branch, &task.target].contains(&&task.branch) {
                return Err(blocked(format!("agw never pushes to {}", task.branch)));
            }
            return Ok(Self {
                url: url_of(remote, &["--push"])?,
                branch: task.branch.clone(),
                tip: None,
            });
        }
        let (topic, request, forge) = (context.topic()?, context.request()?, context.project()?.0);
        if !topic.author.is(&context.api()?.me) {
            let author = &topic.author.login;
            return Err(blocked(format!(
                "this is {author}'s request, and agw pushes only to yours"
            )));
        }
        let source = request.source_repo.as_ref().ok_or_else(|| blocked("its fork is gone"))?;
        let is_source = |project: &str| project.eq_ignore_ascii_case(&source.project);
        let remotes = Remote::all_of(&task.clone);
        let holder = match is_source(&topic.locator.project) {
            true => Some(remote),
            false => (remotes.iter())
                .find(|remote| remote.project_on(forge).is_some_and(|it| is_source(&it)))
                .map(|remote| &*remote.name),
        };
        let url = match holder {
            Some(holder) => {
                // A push URL may lead to a fork that this request does not come from.
                let url = url_of(holder, &["--push"])?;
                let project =
                    Remote::at(&task.clone, holder, &url).and_then(|it| it.project_on(forge));
                if project.is_none_or(|it| is_source(&it)) { url } else { url_of(holder, &[])? }
            }
            None if remotes.iter().any(|it| it.name == remote && it.is_ssh()) => {
                source.ssh_url.clone()
            }
            None => source.http_url.clone(),
        };
        Ok(Self { url, branch: request.source_branch.clone(), tip: None })
    }

    pub(super) fn look(context: &PublishContext) -> Result<Self> {
        let mut target = Self::of(context)?;
        let name = target.name();
        let ask = target.git(context)?.limit(LONGEST_LOOK).args(["ls-remote", REMOTE, &name]);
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

    fn name(&self) -> RefName {
        RefName::of_branch(&self.branch)
    }

    /// In the clone, so that nothing in the task's folder has a say. The URL may hold a token,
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
        // Without the remote's word, it shows all that the task has added.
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
        None if context.has_request() => return Err(blocked("the request's branch is gone")),
        Some(tip) if !repo.is_ancestor(tip, commit)? && !target.has(context, commit)? => {
            if !was_rewritten_here(task, tip)? {
                let moved = format!("{} has moved to {}", target.branch, tip.short());
                let remedy = format!("`agw-run {} --kind fix` rebases them", task.name);
                return Err(
                    Blocker::Stale(format!("{moved}, which these commits lack; {remedy}")).into()
                );
            }
            let dropped = Commit::list(&Outgoing::new(task, base, Some(commit), tip)?)?;
            let ids: Vec<&str> = dropped.iter().map(|commit| commit.id.short()).collect();
            preview.remarks.push(format!("This is a force-push. It replaces {}.", ids.join(", ")));
        }
        _ => {}
    }
    let is_dirty = task.folder.is_dir() && task.is_dirty()?;
    if target.has(context, commit)? || (tip.is_none() && repo.is_ancestor(commit, base)?) {
        let may_come = is_dirty || TaskLock::holder(&context.settings.dirs, &task.name)?.is_some();
        return Err(match may_come && !context.holds_task {
            true => blocked("nothing is committed yet that the remote lacks"),
            false => retired("the remote has every commit"),
        });
    }
    let commits = preview.subject.commits.insert(Commits::of(task, base, tip, commit)?);
    let findings = Outgoing::new(task, base, tip, commit)?.inspect()?;
    let into = if context.has_request() { &context.request()?.target_branch } else { &task.target };
    preview.remarks.extend(commits.remarks(task, into, &findings)?);
    preview
        .remarks
        .extend(is_dirty.then(|| "The folder has uncommitted changes, which stay here.".into()));
    if let Some(objection) = findings.objection {
        return Err(blocked(objection));
    } else if sign::is_wanted(task, &commits.list)? {
        return Err(Blocker::Unsigned.into());
    }
    let push = Push { target: target.clone(), commit: commit.to_owned() };
    Ok(Plan::single(Step::Push(push), Proof::Pushed(commit.to_owned())))
}

/// The task's branch was at this commit itself, so dropping it was a choice and no oversight.
fn was_rewritten_here(task: &Task, tip: &CommitId) -> Result<bool> {
    let pushed = Proof::Pushed(tip.to_owned());
    let store = Drafts::read(task)?;
    Ok(*tip == task.start || store.all().flat_map(|it| &it.attempts).any(|it| it.proof == pushed))
}

impl Push {
    /// Returns what the owner should hear. `lock` stays held until git has ended, even after a kill.
    pub fn send(
        &self,
        context: &PublishContext,
        lock: &Lock,
    ) -> Result<Option<String>, WriteError> {
        let said = |text: &str| mask::mask(text.trim());
        let not_done = |cause: String| WriteError::NotDone(ApiError::Refused(cause));
        self.send_large_files(context).map_err(|error| not_done(said(&format!("{error:#}"))))?;
        let (name, lease) = (self.target.name(), self.target.tip.as_deref().unwrap_or_default());
        let push = self.target.git(context).and_then(|git| {
            git.args(["push", "--porcelain", "--no-verify", "--no-follow-tags"])
                .args(["--recurse-submodules=no", &format!("--force-with-lease={name}:{lease}")])
                .args([REMOTE, &format!("{}:{name}", self.commit)])
                .limit(LONGEST_PUSH)
                .tethered(Some(lock.file()))
                .output()
        });
        let unsure = |cause: &str| {
            WriteError::Unsure(ApiError::NoAnswer { cause: said(cause), timed_out: false })
        };
        let push = push.map_err(|error| unsure(&format!("{error:#}")))?;
        let (listed, told) =
            (String::from_utf8_lossy(&push.stdout), String::from_utf8_lossy(&push.stderr));
        match listed.lines().find(|line| line.contains("rejected]")) {
            _ if push.status.success() => Ok(self.left_behind(context.task).ok().flatten()),
            Some(line) if line.contains("stale info") => {
                Err(not_done(format!("{} has moved since you were shown it", self.target.branch)))
            }
            Some(line) => Err(not_done(said(&format!(
                "{}\n{told}",
                line.rsplit('\t').next().unwrap_or(line)
            )))),
            None => Err(unsure(&told)),
        }
    }

    /// Git LFS uploads from a hook, and hooks are off.
    fn send_large_files(&self, context: &PublishContext) -> Result<()> {
        let search = ["grep", "-q", "filter=lfs", &self.commit, "--", "*.gitattributes"];
        if context.task.repo()?.git().args(search).answer()?.is_none() {
            return Ok(());
        }
        self.target
            .git(context)?
            .args(["lfs", "push", REMOTE, &self.commit])
            .limit(LONGEST_PUSH)
            .run()
    }

    fn left_behind(&self, task: &Task) -> Result<Option<String>> {
        let (repo, branch) = (task.repo()?, &self.target.branch);
        let Some(local) = repo.commit(&self.target.name())? else { return Ok(None) };
        let clone = task.clone.display();
        Ok((!repo.is_ancestor(&self.commit, &local)?).then(|| {
            format!("Your {branch} in {clone} is now behind. It was left alone; `git pull` there.")
        }))
    }
}

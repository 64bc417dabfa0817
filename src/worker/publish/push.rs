//! Pushing one commit to one branch.

use std::fmt;
use std::time::Duration;

use anyhow::Result;

use super::commits::{Commit, Commits};
use super::plan::{Hold, Plan, Step, blocked, retired};
use super::{Desk, Review, prepare, sign};
use crate::common::lock::Lock;
use crate::common::mask;
use crate::common::process::Process;
use crate::worker::drafts::{Proof, Store};
use crate::worker::forge::write::WriteError;
use crate::worker::forge::{ForgeError, Remote};

use crate::worker::git::{config, short};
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
    pub tip: Option<String>,
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "branch {} of {}", self.branch, mask::mask(&self.url))
    }
}

impl Target {
    /// The request's own branch or, for a task that has no request, the task's. Its tip is not read.
    pub fn of(desk: &Desk) -> Result<Self> {
        let (task, repo) = (desk.task, desk.task.repo()?);
        let remote = task.remote.as_deref().ok_or_else(|| blocked("the clone has no remote"))?;
        let url_of = |remote: &str, options: &[&str]| {
            repo.git().args(["remote", "get-url"]).args(options).args(["--", remote]).text()
        };
        if !desk.has_request() {
            if [&task.default_branch, &task.target].contains(&&task.branch) {
                return Err(blocked(format!("agw never pushes to {}", task.branch)));
            }
            return Ok(Self {
                url: url_of(remote, &["--push"])?,
                branch: task.branch.clone(),
                tip: None,
            });
        }
        let (topic, request, forge) = (desk.topic()?, desk.request()?, desk.project()?.0);
        if !topic.author.is(&desk.source()?.me) {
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

    pub(super) fn look(desk: &Desk) -> Result<Self> {
        let mut target = Self::of(desk)?;
        let name = target.name();
        let ask = target.git(desk)?.limit(LONGEST_LOOK).args(["ls-remote", REMOTE, &name]);
        target.tip = match ask.text() {
            Ok(listed) => (listed.lines().filter_map(|line| line.split_once('\t')))
                .find_map(|(commit, found)| (found == name).then(|| commit.to_owned())),
            // A key's passphrase cannot be asked for here. If the forge is behind, the lease fails.
            Err(_) if !desk.attended && desk.has_request() => Some(desk.request()?.head.clone()),
            Err(error) => return Err(error),
        };
        Ok(target)
    }

    pub(super) fn has(&self, desk: &Desk, commit: &str) -> Result<bool> {
        self.tip.as_ref().map_or(Ok(false), |tip| desk.task.repo()?.is_ancestor(commit, tip))
    }

    fn name(&self) -> String {
        format!("refs/heads/{}", self.branch)
    }

    /// In the clone, so that nothing in the task's folder has a say. The URL may hold a token,
    /// so it is no argument.
    fn git(&self, desk: &Desk) -> Result<Process> {
        let setting = |key: &str| (format!("remote.{REMOTE}.{key}"), self.url.clone());
        let settings =
            [setting("url"), setting("pushurl"), ("push.pushOption".into(), String::new())];
        let git = desk.task.repo()?.git().envs(config::as_variables(&settings));
        Ok(match desk.attended {
            true => git.attended(),
            false => git.envs([("SSH_ASKPASS_REQUIRE", "never"), ("GCM_INTERACTIVE", "never")]),
        })
    }
}

#[derive(Clone, Debug)]
pub struct Push {
    target: Target,
    commit: String,
}

pub fn prepare(desk: &Desk, review: &mut Review) -> Result<Plan> {
    let (task, commit) = (desk.task, desk.task.tip()?);
    let plan = plan(desk, review, &commit);
    if review.subject.commits.is_none() {
        // Without the remote's word, it shows all that the task has added.
        review.subject.commits = Some(Commits::of(task, &task.base, Some(&task.start), &commit)?);
    }
    plan
}

fn plan(desk: &Desk, review: &mut Review, commit: &str) -> Result<Plan> {
    let (task, repo) = (desk.task, desk.task.repo()?);
    review.account = "your git login".into();
    if desk.has_request() {
        review.url.clone_from(&desk.topic()?.url);
        prepare::must_be_open(desk.topic()?)?;
    }
    let target = desk.target()?;
    let (tip, base) = (target.tip.as_deref(), desk.base()?);
    review.destination = target.to_string();
    review.pin = format!("{}..{commit}", tip.unwrap_or_default());
    match tip {
        None if desk.has_request() => return Err(blocked("the request's branch is gone")),
        Some(tip) if !repo.is_ancestor(tip, commit)? && !target.has(desk, commit)? => {
            if !was_rewritten_here(task, tip)? {
                let moved = format!("{} has moved to {}", target.branch, short(tip));
                let remedy = format!("`agw-run {} --kind fix` rebases them", task.name);
                return Err(
                    Hold::Stale(format!("{moved}, which these commits lack; {remedy}")).into()
                );
            }
            let dropped = Commit::list(&Outgoing::new(task, base, Some(commit), tip)?)?;
            let ids: Vec<&str> = dropped.iter().map(|commit| short(&commit.id)).collect();
            review.remarks.push(format!("This is a force-push. It replaces {}.", ids.join(", ")));
        }
        _ => {}
    }
    let is_dirty = task.folder.is_dir() && task.is_dirty()?;
    if target.has(desk, commit)? || (tip.is_none() && repo.is_ancestor(commit, base)?) {
        let may_come = is_dirty || TaskLock::holder(desk.app, &task.name)?.is_some();
        return Err(match may_come && !desk.holds_task {
            true => blocked("nothing is committed yet that the remote lacks"),
            false => retired("the remote has every commit"),
        });
    }
    let commits = review.subject.commits.insert(Commits::of(task, base, tip, commit)?);
    let findings = Outgoing::new(task, base, tip, commit)?.inspect()?;
    let into = if desk.has_request() { &desk.request()?.target_branch } else { &task.target };
    review.remarks.extend(commits.remarks(task, into, &findings)?);
    review
        .remarks
        .extend(is_dirty.then(|| "The folder has uncommitted changes, which stay here.".into()));
    if let Some(objection) = findings.objection {
        return Err(blocked(objection));
    } else if sign::is_wanted(task, &commits.list)? {
        return Err(Hold::Unsigned.into());
    }
    let push = Push { target: target.clone(), commit: commit.to_owned() };
    Ok(Plan::single(Step::Push(push), Proof::Pushed(commit.to_owned())))
}

/// The task's branch was at this commit itself, so dropping it was a choice and no oversight.
fn was_rewritten_here(task: &Task, tip: &str) -> Result<bool> {
    let pushed = Proof::Pushed(tip.to_owned());
    let store = Store::open(task)?;
    Ok(tip == task.start || store.all().flat_map(|it| &it.attempts).any(|it| it.proof == pushed))
}

impl Push {
    /// Returns what the owner should hear. `lock` stays held until git has ended, even after a kill.
    pub fn send(&self, desk: &Desk, lock: &Lock) -> Result<Option<String>, WriteError> {
        let said = |text: &str| mask::mask(text.trim());
        let not_done = |cause: String| WriteError::NotDone(ForgeError::Refused(cause));
        self.send_large_files(desk).map_err(|error| not_done(said(&format!("{error:#}"))))?;
        let (name, lease) = (self.target.name(), self.target.tip.as_deref().unwrap_or_default());
        let push = self.target.git(desk).and_then(|git| {
            git.args(["push", "--porcelain", "--no-verify", "--no-follow-tags"])
                .args(["--recurse-submodules=no", &format!("--force-with-lease={name}:{lease}")])
                .args([REMOTE, &format!("{}:{name}", self.commit)])
                .limit(LONGEST_PUSH)
                .tethered(Some(lock.file()))
                .output()
        });
        let unsure = |cause: &str| WriteError::Unsure(ForgeError::NoAnswer(said(cause)));
        let push = push.map_err(|error| unsure(&format!("{error:#}")))?;
        let (listed, told) =
            (String::from_utf8_lossy(&push.stdout), String::from_utf8_lossy(&push.stderr));
        match listed.lines().find(|line| line.contains("rejected]")) {
            _ if push.status.success() => Ok(self.left_behind(desk.task).ok().flatten()),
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
    fn send_large_files(&self, desk: &Desk) -> Result<()> {
        let search = ["grep", "-q", "filter=lfs", &self.commit, "--", "*.gitattributes"];
        if desk.task.repo()?.git().args(search).answer()?.is_none() {
            return Ok(());
        }
        self.target.git(desk)?.args(["lfs", "push", REMOTE, &self.commit]).limit(LONGEST_PUSH).run()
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

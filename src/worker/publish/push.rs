//! Pushing one commit to one branch.

use std::collections::BTreeSet;
use std::fmt;
use std::time::Duration;

use anyhow::Result;

use super::plan::{Hold, Plan, Step, blocked, retired};
use super::{Desk, Review, body, prepare, sign};
use crate::common::mask;
use crate::common::process::Process;
use crate::worker::drafts::{Proof, Store};
use crate::worker::forge::write::WriteError;
use crate::worker::forge::{ForgeError, Remote};
use crate::worker::git::patch::{PLAIN, Patch, Range};
use crate::worker::git::{config, short};
use crate::worker::task::{Task, TaskLock, reserved_in};

/// A remote that exists for one command. It has none of the owner's refspecs or further URLs,
/// and moves no `origin/x`, which would defeat their next `--force-with-lease`.
const REMOTE: &str = "agw-push";
const LONGEST_PUSH: Duration = Duration::from_mins(30);
const LONGEST_LOOK: Duration = Duration::from_mins(2);

/// How the paths begin that tell a CI system what to run.
const CI_FILES: [&str; 17] = [
    ".github/workflows/",
    ".github/actions/",
    ".gitlab-ci",
    ".gitlab/",
    ".gitea/",
    ".forgejo/",
    ".circleci/",
    ".buildkite/",
    ".woodpecker",
    ".drone.",
    ".travis.",
    ".ci/",
    "ci/",
    "jenkinsfile",
    "azure-pipelines",
    "bitbucket-pipelines",
    "cloudbuild.",
];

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
pub struct Commit {
    pub id: String,
    pub author: String,
    pub email: String,
    pub message: String,
}

/// What a push would add to the remote.
#[derive(Clone, Debug)]
pub struct Commits {
    /// Parents first.
    pub list: Vec<Commit>,
    pub patch: Patch,
    /// A merge or a rebase brings in changes of the target's, which the patch leaves out.
    pub takes_in_target: bool,
}

impl Commits {
    pub fn of(task: &Task, remote_tip: Option<&str>, commit: &str) -> Result<Self> {
        let repo = task.repo()?;
        let format = ["--reverse", "--topo-order", "-z", "--format=%H%n%an%n%ae%n%B"];
        let log = Self::log(task, remote_tip, commit)?.args(format).text()?;
        let parse = |entry: &str| {
            let mut parts = entry.splitn(4, '\n').map(str::to_owned);
            let (id, author, email) = (parts.next()?, parts.next()?, parts.next()?);
            Some(Commit { id, author, email, message: parts.next()? })
        };
        let range = |head: &str| -> Result<Range> {
            let merge_base = repo.merge_base(&task.base, head)?.unwrap_or(task.merge_base.clone());
            Ok(Range { merge_base, head: head.to_owned() })
        };
        let new = range(commit)?;
        let old = range(remote_tip.unwrap_or(&new.merge_base))?;
        Ok(Self {
            list: log.split_terminator('\0').filter_map(parse).collect(),
            patch: Patch::since(&repo, &old, &new)?,
            takes_in_target: old.merge_base != new.merge_base,
        })
    }

    fn log(task: &Task, remote_tip: Option<&str>, commit: &str) -> Result<Process> {
        let known = remote_tip.into_iter().chain([&*task.base]).map(|it| format!("^{it}"));
        Ok(task.repo()?.git().args(["log", "--no-show-signature", commit]).args(known))
    }
}

#[derive(Clone, Debug)]
pub struct Push {
    target: Target,
    commit: String,
}

pub fn prepare(desk: &Desk, review: &mut Review) -> Result<Plan> {
    let (task, repo) = (desk.task, desk.task.repo()?);
    let commit = task.tip()?;
    review.account = "your git login".into();
    review.subject.commits = Some(Commits::of(task, Some(&task.start), &commit)?);
    if desk.has_request() {
        review.url.clone_from(&desk.topic()?.url);
        prepare::must_be_open(desk.topic()?)?;
    }
    let target = desk.target()?;
    let tip = target.tip.as_deref();
    review.destination = target.to_string();
    review.pin = format!("{}..{commit}", tip.unwrap_or_default());
    match tip {
        None if desk.has_request() => return Err(blocked("the request's branch is gone")),
        Some(tip) if !repo.is_ancestor(tip, &commit)? && !target.has(desk, &commit)? => {
            if !was_rewritten_here(task, tip)? {
                let moved = format!("{} has moved to {}", target.branch, short(tip));
                let remedy = format!("`agw-run {} --kind fix` rebases them", task.name);
                return Err(
                    Hold::Stale(format!("{moved}, which these commits lack; {remedy}")).into()
                );
            }
            let dropped = Commits::of(task, Some(&commit), tip)?.list;
            let ids: Vec<&str> = dropped.iter().map(|commit| short(&commit.id)).collect();
            review.remarks.push(format!("This is a force-push. It replaces {}.", ids.join(", ")));
        }
        _ => {}
    }
    let commits = Commits::of(task, tip, &commit)?;
    let is_dirty = task.folder.is_dir() && task.is_dirty()?;
    if target.has(desk, &commit)? || (commits.list.is_empty() && tip.is_none()) {
        return Err(match is_dirty || TaskLock::holder(desk.app, &task.name)?.is_some() {
            true => blocked("nothing is committed yet that the remote lacks"),
            false => retired("the remote has every commit"),
        });
    }
    review.remarks.extend(remarks(task, &commits, tip, &commit)?);
    review
        .remarks
        .extend(is_dirty.then(|| "The folder has uncommitted changes, which stay here.".into()));
    let is_unsigned = sign::is_wanted(task, &commits)?;
    // A later commit that removes the notes does not keep them from being pushed.
    for Commit { id, .. } in &review.subject.commits.insert(commits).list {
        if let Some(notes) = reserved_in(&repo, id)?.first() {
            let remedy = "rewrite that commit, with `agw-run open`";
            return Err(blocked(format!("{} holds {notes}; {remedy}", short(id))));
        }
    }
    if is_unsigned {
        return Err(Hold::Unsigned.into());
    }
    let push = Push { target: target.clone(), commit: commit.clone() };
    Ok(Plan::single(Step::Push(push), Proof::Pushed(commit)))
}

/// The task's branch was at this commit itself, so dropping it was a choice and no oversight.
fn was_rewritten_here(task: &Task, tip: &str) -> Result<bool> {
    let pushed = Proof::Pushed(tip.to_owned());
    let store = Store::open(task)?;
    Ok(tip == task.start || store.all().flat_map(|it| &it.attempts).any(|it| it.proof == pushed))
}

/// Each commit counts, not only their sum: a file that one adds and the next removes is pushed too.
fn remarks(task: &Task, commits: &Commits, tip: Option<&str>, commit: &str) -> Result<Vec<String>> {
    let log = || Commits::log(task, tip, commit);
    let names = log()?.args(["--format=", "--name-only", "--no-renames", "-z"]).text()?;
    let paths = names.split('\0').map(str::trim).chain(commits.patch.paths());
    let is_ci = |path: &&str| {
        let path = path.to_lowercase();
        CI_FILES.iter().any(|start| path.starts_with(start)) || path.ends_with(".gitlab-ci.yml")
    };
    let me = task.repo()?.git().args(["config", "user.email"]).answer()?;
    let is_mine = |it: &&Commit| me.as_ref().is_none_or(|me| me.eq_ignore_ascii_case(&it.email));
    let others =
        commits.list.iter().filter(|commit| !is_mine(commit)).map(|commit| &*commit.author);
    let lists: [(&str, BTreeSet<&str>); 2] = [
        ("It changes CI files", paths.filter(is_ci).collect()),
        ("It holds commits by", others.collect()),
    ];
    let mut remarks: Vec<String> = (lists.into_iter().filter(|(_, names)| !names.is_empty()))
        .map(|(what, names)| format!("{what}: {}.", Vec::from_iter(names).join(", ")))
        .collect();
    if commits.takes_in_target {
        remarks.push(format!("The diff leaves out what comes from {}.", task.target));
    }
    // The log has no patch for a merge.
    let patches = log()?.args(["--format=%B", "-p", "-U0"]).args(PLAIN).text()? + "\n";
    let patches = patches + &commits.patch.text();
    let added: Vec<&str> = patches.lines().filter(|line| !line.starts_with('-')).collect();
    if body::holds_secret(&added.join("\n")) {
        remarks.push("A commit holds what looks like a token or a key.".into());
    }
    Ok(remarks)
}

impl Push {
    /// Returns what the owner should hear.
    pub fn send(&self, desk: &Desk) -> Result<Option<String>, WriteError> {
        let said = |text: &str| mask::mask(text.trim());
        let not_done = |cause: String| WriteError::NotDone(ForgeError::Refused(cause));
        self.send_large_files(desk).map_err(|error| not_done(said(&format!("{error:#}"))))?;
        let (name, lease) = (self.target.name(), self.target.tip.as_deref().unwrap_or_default());
        let push = self.target.git(desk).and_then(|git| {
            git.args(["push", "--porcelain", "--no-verify", "--no-follow-tags"])
                .args(["--recurse-submodules=no", &format!("--force-with-lease={name}:{lease}")])
                .args([REMOTE, &format!("{}:{name}", self.commit)])
                .limit(LONGEST_PUSH)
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

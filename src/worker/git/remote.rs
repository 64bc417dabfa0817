//! Reading from a clone's remote, into agw's own refs only.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use anyhow::{Context, Result};

use super::{CommitId, Failure, RefName, Repo};
use crate::common::{Hint, Lock, Process, problem};

/// Nothing but the named refs may change: a moved `origin/x` would defeat the owner's next
/// `push --force-with-lease`.
pub const ONLY_WHAT_IS_NAMED: [&str; 8] = [
    "fetch",
    "--quiet",
    "--refmap=",
    "--no-tags",
    "--no-prune",
    "--no-write-fetch-head",
    "--no-recurse-submodules",
    "--no-auto-maintenance",
];

const FETCHING: &str = "refs/agw/fetching";

#[derive(Debug, thiserror::Error)]
#[error("the remote has no {0}")]
pub struct MissingRef(pub String);

#[derive(Clone, Debug)]
pub struct FetchLimit {
    /// For each call.
    pub time: Duration,
    pub stop: Arc<AtomicBool>,
}

impl FetchLimit {
    pub fn until(stop: &Arc<AtomicBool>) -> Self {
        Self { stop: stop.clone(), ..Self::default() }
    }

    pub fn at_most(time: Duration) -> Self {
        Self { time, stop: Arc::default() }
    }
}

impl Default for FetchLimit {
    fn default() -> Self {
        Self::at_most(Duration::from_mins(15))
    }
}

#[derive(Default)]
pub struct Listing {
    /// The branch that the remote's HEAD names, if that branch exists.
    pub default_branch: Option<String>,
    /// Each ref's name and commit.
    pub refs: Vec<(String, String)>,
}

pub struct Fetch<'a> {
    pub repo: &'a Repo,
    pub remote: &'a str,
    /// From [`Repo::lock`].
    pub lock: &'a Lock,
    /// The owner is at the terminal, and may be asked for a passphrase.
    pub attended: bool,
    pub fetch_limit: &'a FetchLimit,
}

impl Fetch<'_> {
    /// Fetches each `(theirs, ours)`.
    pub fn refs(&self, refs: &[(&str, &str)], options: &[&str]) -> Result<()> {
        let refspecs = refs.iter().map(|(theirs, ours)| format!("+{theirs}:{ours}"));
        let git = self.git().args(ONLY_WHAT_IS_NAMED).args(options).args(["--", self.remote]);
        let Err(error) = git.args(refspecs).run() else { return Ok(()) };
        match Failure::of(&error) {
            Some(Failure::MissingRef(name)) => Err(MissingRef(name).into()),
            _ => Err(error).hint(self.hint()),
        }
    }

    /// Fetches the commits that the remote's refs point at, and leaves no ref to them in the clone.
    pub fn commits<const N: usize>(&self, theirs: [&RefName; N]) -> Result<[CommitId; N]> {
        // New names each time, so that a lock file which a killed git left blocks nothing.
        let folder = format!("{FETCHING}/{}", uuid::Uuid::new_v4().simple());
        let ours: [String; N] = std::array::from_fn(|n| format!("{folder}/{n}"));
        let refs: [(&str, &str); N] = std::array::from_fn(|n| (&**theirs[n], &*ours[n]));
        let fetched =
            self.refs(&refs, &[]).and_then(|()| self.repo.refs("%(objectname)", &[&folder]));
        let deletions = self.repo.refs("delete %(refname)", &[FETCHING])?;
        // Whatever stays is deleted the next time.
        drop(self.repo.git().args(["update-ref", "--stdin"]).input_lines(deletions).run());
        let commits: Vec<_> = fetched?.into_iter().map(CommitId::new).collect();
        commits.try_into().ok().context("a ref is missing after the fetch")
    }

    /// Fetches a commit by its id, unless the clone has it.
    pub fn ensure(&self, commit: &CommitId) -> Result<()> {
        let is_id = !commit.is_empty() && commit.bytes().all(|byte| byte.is_ascii_hexdigit());
        anyhow::ensure!(is_id, "the forge did not give a commit id");
        if self.repo.commit(commit)?.is_some() { Ok(()) } else { self.refs(&[(commit, "")], &[]) }
    }

    /// The remote's default branch, and those of its refs that match one of `patterns`.
    pub fn list(&self, patterns: &[String]) -> Result<Listing> {
        let ask = self.git().args(["ls-remote", "--symref", "--", self.remote, "HEAD"]);
        let mut listing = Listing::default();
        for line in ask.args(patterns).text().hint(self.hint())?.lines() {
            let Some((value, name)) = line.split_once('\t') else { continue };
            match value.strip_prefix("ref: ") {
                Some(named) if name == "HEAD" => {
                    listing.default_branch = named.strip_prefix("refs/heads/").map(str::to_owned);
                }
                Some(_) => {}
                None => listing.refs.push((name.to_owned(), value.to_owned())),
            }
        }
        Ok(listing)
    }

    /// Whether the remote answers in time. It fetches nothing.
    pub fn try_out(&self) -> Result<()> {
        self.git().args(["ls-remote", "--heads", "--", self.remote]).run().hint(self.hint())
    }

    fn git(&self) -> Process {
        let git = self.repo.git().limit(self.fetch_limit.time).stopped_by(&self.fetch_limit.stop);
        match self.attended {
            true => git.attended(),
            false => git
                .envs([("SSH_ASKPASS_REQUIRE", "never"), ("GCM_INTERACTIVE", "never")])
                .with_watchdog(Some(self.lock.file())),
        }
    }

    fn hint(&self) -> String {
        let root = self.repo.root.display();
        format!("check that `git fetch {}` works in {root} without a prompt", self.remote)
    }
}

impl Repo {
    /// The remote that tasks come from. None for a clone that has no remote.
    pub fn choose_remote(&self, asked: Option<&str>) -> Result<Option<String>> {
        let listed = self.git().arg("remote").text()?;
        let remotes: Vec<&str> = listed.lines().collect();
        let root = self.root.display();
        let hint = format!("name one with --remote: {}", remotes.join(", "));
        if let Some(asked) = asked.filter(|asked| !remotes.contains(asked)) {
            return Err(problem(format!("{root} has no remote {asked}"), hint));
        }
        if asked.is_some() || remotes.len() < 2 {
            return Ok(asked.or(remotes.first().copied()).map(str::to_owned));
        }
        let preferred = self.setting("checkout.defaultRemote")?;
        let mut usual = preferred.as_deref().into_iter().chain(["origin", "upstream"]);
        let found = usual.find(|name| remotes.contains(name)).map(|name| Some(name.to_owned()));
        found.ok_or_else(|| problem(format!("{root} has several remotes"), hint))
    }

    pub fn remembered_default(&self, remote: &str) -> Result<Option<String>> {
        let prefix = format!("refs/remotes/{remote}/");
        let head = self.git().args(["symbolic-ref", "-q", &format!("{prefix}HEAD")]).answer()?;
        Ok(head.and_then(|head| head.strip_prefix(&prefix).map(str::to_owned)))
    }

    /// Where the clone keeps its copies of the remote's branches. A bare clone has them as its own.
    pub fn tracking_prefix(&self, remote: &str) -> Result<String> {
        let has_refspec = self.setting(&format!("remote.{remote}.fetch"))?;
        Ok(has_refspec.map_or("refs/heads/".into(), |_| format!("refs/remotes/{remote}/")))
    }

    /// A usual name below `prefix`, or else the branch that is checked out.
    pub fn guess_default(&self, prefix: &str) -> Result<String> {
        let configured = self.setting("init.defaultBranch")?;
        let current = self.git().args(["symbolic-ref", "-q", "--short", "HEAD"]).answer()?;
        let usual = ["main", "master", "trunk", "develop"].map(str::to_owned);
        for name in configured.iter().chain(&usual).chain(&current) {
            if self.commit(&format!("{prefix}{name}"))?.is_some() {
                return Ok(name.clone());
            }
        }
        let cause = format!("cannot tell the default branch of {}", self.root.display());
        current.context(cause).hint("check out the default branch there")
    }

    fn setting(&self, key: &str) -> Result<Option<String>> {
        self.git().args(["config", key]).answer()
    }
}

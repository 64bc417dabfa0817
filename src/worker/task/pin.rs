//! Fetches what a task is about, and pins it to commits.

use std::collections::BTreeSet;

use anyhow::{Context, Result};

use super::branch::Choices;
use super::record::{Record, TargetSource, own_ref};
use super::{Start, TaskSpec};
use crate::common::{Hint, Lock, problem, text};
use crate::worker::forge::ForgeKind;
use crate::worker::git::{CommitId, Fetch, Listing, MissingRef, RefName, Repo};

pub struct Pins {
    pub remote: Option<String>,
    /// The task's own branch.
    pub branch: String,
    pub fetched: Fetched,
    pub target: String,
    pub target_source: TargetSource,
    pub head: CommitId,
    pub base: CommitId,
    pub merge_base: CommitId,
}

/// The names that were fetched.
pub struct Fetched {
    pub default_branch: String,
    /// Neither the remote nor the clone said which the default branch is.
    is_guess: bool,
    pub head_ref: Option<RefName>,
}

pub struct Pinner<'a> {
    pub repo: &'a Repo,
    pub lock: &'a Lock,
    pub spec: &'a TaskSpec,
    pub known: Option<&'a Record>,
    pub choices: &'a Choices,
}

impl Pinner<'_> {
    pub fn pin(&self, notices: &mut Vec<String>) -> Result<Pins> {
        let known_remote = self.known.and_then(|known| known.remote.as_deref());
        let remote = match self.repo.choose_remote(self.spec.remote.as_deref().or(known_remote)) {
            Err(_) if self.spec.remote.is_none() => self.repo.choose_remote(None)?,
            chosen => chosen?,
        };
        let fetch = remote.as_deref().map(|remote| Fetch {
            repo: self.repo,
            remote,
            lock: self.lock,
            attended: self.spec.attended,
            fetch_limit: &self.spec.fetch_limit,
        });
        let fetch = fetch.as_ref();
        // A clone never learns by itself that the remote's default branch has changed.
        let must_ask = self.known.is_none() || self.named_target().is_none();
        let listing = fetch.filter(|_| must_ask).map(|it| it.list(&self.choices.clash_patterns()));
        let branch = match self.known {
            Some(known) => known.branch.clone(),
            None => {
                let refs = listing.iter().flatten().flat_map(|listing| &listing.refs);
                let names = refs.filter_map(|(name, _)| name.strip_prefix("refs/heads/"));
                self.choices.choose(self.repo, names.map(str::to_owned).collect())?
            }
        };
        let fetched = match fetch {
            Some(fetch) => (listing.transpose().and_then(|listing| self.fetch(fetch, listing)))
                .or_else(|error| self.offline(fetch, error, notices))?,
            None => self.without_remote()?,
        };
        let target = self.target(&fetched.default_branch).to_owned();
        let target_source = self.target_source(&fetched, notices);
        let base = self.pinned("base")?;
        let head = self.head(&fetched, &branch, &base, fetch)?;
        let merge_base = self.merge_base(&fetched, &head, &base, fetch)?;
        Ok(Pins { remote, branch, fetched, target, target_source, head, base, merge_base })
    }

    fn named_target(&self) -> Option<&str> {
        let is_named = |it: &&Record| {
            it.target_source == TargetSource::Named || it.target != it.default_branch
        };
        let known = self.known.filter(is_named);
        self.spec.target.as_deref().or(known.map(|known| known.target.as_str()))
    }

    fn target<'a>(&'a self, default_branch: &'a str) -> &'a str {
        self.named_target().unwrap_or(default_branch)
    }

    /// The owner is told of a new target that nobody named.
    fn target_source(&self, fetched: &Fetched, notices: &mut Vec<String>) -> TargetSource {
        let (target, old) = (&fetched.default_branch, self.known.map(|known| &known.target));
        let why = if self.named_target().is_some() {
            return TargetSource::Named;
        } else if fetched.is_guess {
            "no remote names a default branch"
        } else if fetched.head_ref.is_some() {
            "no forge has said what the request is for"
        } else {
            notices.extend(old.filter(|old| *old != target).map(|old| {
                format!("The default branch is now {target}, not {old}, and so is the target")
            }));
            return TargetSource::Default;
        };
        let remark = format!("The target {target} is a guess, since {why}; --target names another");
        notices.extend((old != Some(target)).then_some(remark));
        TargetSource::Guess
    }

    /// The refs that the request's head may have. Empty where the task is not a request.
    fn head_refs(&self) -> Vec<RefName> {
        let known = self.known.and_then(|known| known.head_ref.clone());
        match (&self.spec.start, known, self.spec.name.request_number()) {
            (Start::Request { head_ref, .. }, ..) => vec![head_ref.clone()],
            (_, Some(known), _) => vec![known],
            (Start::ByName, None, Some(n)) => {
                let refs = ForgeKind::all().map(|kind| kind.head_ref(n));
                BTreeSet::from_iter(refs).into_iter().collect()
            }
            _ => Vec::new(),
        }
    }

    fn fetch_refs(&self, fetch: &Fetch, fetched: &Fetched, options: &[&str]) -> Result<()> {
        let default = RefName::of_branch(&fetched.default_branch);
        let target = RefName::of_branch(self.target(&fetched.default_branch));
        let ours = ["head", "default", "base"].map(|name| self.own(name));
        let mut refs = Vec::from_iter(fetched.head_ref.as_deref().map(|head| (head, &*ours[0])));
        refs.extend([(&*default, &*ours[1]), (&*target, &*ours[2])]);
        fetch.refs(&refs, options)
    }

    /// With no `listing`, the default branch in the task's record is tried first.
    fn fetch(&self, fetch: &Fetch, listing: Option<Listing>) -> Result<Fetched> {
        let default_of = |listing: Listing| match listing.default_branch {
            Some(named) => Ok((named, false)),
            None => self.local_default(fetch).map(|(branch, _)| (branch, true)),
        };
        let mut may_be_stale = listing.is_none();
        let known = self.known.map(|known| known.default_branch.clone()).unwrap_or_default();
        let (default_branch, is_guess) = listing.map_or(Ok((known, false)), default_of)?;
        let mut head_refs = self.head_refs().into_iter();
        let mut fetched = Fetched { default_branch, is_guess, head_ref: head_refs.next() };
        loop {
            let Err(error) = self.fetch_refs(fetch, &fetched, &[]) else { return Ok(fetched) };
            let Some(MissingRef(missing)) = error.downcast_ref() else { return Err(error) };
            if Some(&**missing) == fetched.head_ref.as_deref() {
                let Some(other_form) = head_refs.next() else {
                    let tried = text::list(self.head_refs().iter().map(RefName::to_string), "or");
                    let hint =
                        "check the request's number; in a fork, name the upstream with --remote";
                    return Err(problem(format!("{} has no {tried}", fetch.remote), hint));
                };
                fetched.head_ref = Some(other_form);
            } else if std::mem::take(&mut may_be_stale) {
                (fetched.default_branch, fetched.is_guess) = default_of(fetch.list(&[])?)?;
            } else {
                return Err(error).hint("push that branch first, or name another with --target");
            }
        }
    }

    /// The default branch as far as the clone knows, and whether that is a guess.
    fn local_default(&self, fetch: &Fetch) -> Result<(String, bool)> {
        Ok(match self.repo.remembered_default(fetch.remote)? {
            Some(branch) => (branch, false),
            None => (self.repo.guess_default(&self.repo.tracking_prefix(fetch.remote)?)?, true),
        })
    }

    /// Goes on with what an earlier fetch brought, unless the forge has told of something newer.
    fn offline(
        &self,
        fetch: &Fetch,
        error: anyhow::Error,
        notices: &mut Vec<String>,
    ) -> Result<Fetched> {
        let tracking = self.repo.tracking_prefix(fetch.remote)?;
        let fetched = match self.known {
            _ if !matches!(self.spec.start, Start::ByName) => return Err(error),
            Some(known) if self.repo.commit(&self.own("base"))?.is_some() => Fetched {
                default_branch: known.default_branch.clone(),
                is_guess: known.target_source == TargetSource::Guess,
                head_ref: known.head_ref.clone(),
            },
            _ if !self.head_refs().is_empty() => return Err(error),
            _ => {
                let (branch, is_guess) = self.local_default(fetch)?;
                let pinned = self.pin_locally(&tracking, branch, is_guess);
                pinned.map_err(|_| problem(error.to_string(), "connect, then try again"))?
            }
        };
        let cause = text::one_line(&error.to_string(), 160);
        notices.push(format!("Going on with what was last fetched: {cause}"));
        Ok(fetched)
    }

    fn without_remote(&self) -> Result<Fetched> {
        if !self.head_refs().is_empty() {
            let cause =
                format!("{} has no remote to fetch a request from", self.repo.root.display());
            return Err(problem(cause, "add one with `git remote add`, or use an adhoc- task"));
        }
        self.pin_locally("refs/heads/", self.repo.guess_default("refs/heads/")?, true)
    }

    fn pin_locally(&self, prefix: &str, default_branch: String, is_guess: bool) -> Result<Fetched> {
        for (branch, ours) in
            [(&*default_branch, "default"), (self.target(&default_branch), "base")]
        {
            let commit = self.repo.commit(&format!("{prefix}{branch}"))?;
            let cause = || format!("{} has no commit on {branch}", self.repo.root.display());
            let commit = commit.with_context(cause).hint("make a first commit there")?;
            self.repo.set_ref(&self.own(ours), &commit)?;
        }
        Ok(Fetched { default_branch, is_guess, head_ref: None })
    }

    fn head(
        &self,
        fetched: &Fetched,
        branch: &str,
        base: &CommitId,
        fetch: Option<&Fetch>,
    ) -> Result<CommitId> {
        let ours = self.own("head");
        if let Start::Request { expected_head: Some(expected), .. } = &self.spec.start
            && self.pinned("head")? != *expected
        {
            // A forge moves a request's ref some time after the push.
            if let (None, Some(fetch)) = (self.repo.commit(expected)?, fetch) {
                let cause =
                    || format!("the remote does not have the request's head {expected} yet");
                fetch.refs(&[(expected, &ours)], &[]).with_context(cause)?;
            }
            self.repo.set_ref(&ours, expected)?;
        }
        if fetched.head_ref.is_some() {
            return self.pinned("head");
        }
        if let Some(began) = self.repo.commit(&ours)?.filter(|_| self.known.is_some()) {
            return Ok(began);
        }
        if let (Start::RemoteBranch, Some(fetch)) = (&self.spec.start, fetch) {
            match fetch.refs(&[(&RefName::of_branch(branch), &ours)], &[]) {
                Err(error) if error.is::<MissingRef>() => {}
                fetched => return fetched.and_then(|()| self.pinned("head")),
            }
        }
        self.repo.set_ref(&ours, base)?;
        Ok(base.clone())
    }

    /// A shallow clone is deepened until the two histories meet.
    fn merge_base(
        &self,
        fetched: &Fetched,
        head: &CommitId,
        base: &CommitId,
        fetch: Option<&Fetch>,
    ) -> Result<CommitId> {
        let mut deeper = ["--deepen=50", "--deepen=1000", "--unshallow"].into_iter();
        loop {
            if let Some(found) = self.repo.merge_base(head, base)? {
                return Ok(found);
            }
            match fetch.filter(|_| self.repo.is_shallow()).zip(deeper.next()) {
                Some((fetch, option)) => self.fetch_refs(fetch, fetched, &[option])?,
                None => {
                    let target = self.target(&fetched.default_branch);
                    let cause = format!("{} shares no history with {target}", self.spec.name);
                    return Err(problem(cause, "name the branch that it is for with --target"));
                }
            }
        }
    }

    fn own(&self, name: &str) -> RefName {
        own_ref(&self.spec.name, name)
    }

    fn pinned(&self, name: &str) -> Result<CommitId> {
        let name = self.own(name);
        self.repo.commit(&name)?.with_context(|| format!("{name} is missing after the fetch"))
    }
}

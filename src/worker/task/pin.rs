//! Fetches what a task is about, and pins it to commits.

use std::collections::BTreeSet;

use anyhow::{Context, Result};

use super::branch::Choices;
use super::record::{Record, TargetSource, own_ref};
use super::{Start, TaskSpec};
use crate::common::{Hint, Lock, problem, text};
use crate::worker::forge::ForgeKind;
use crate::worker::git::{CommitId, Fetch, Listing, MissingRef, RefName, Repo};

#[derive(Default)]
pub struct Pins {
    pub remote: Option<String>,
    pub branch: String,
    pub default_branch: String,
    /// Neither the remote nor the clone said which the default branch is.
    is_guess: bool,
    pub target: String,
    pub target_source: TargetSource,
    pub head_ref: Option<RefName>,
    pub head: CommitId,
    pub base: CommitId,
    pub merge_base: CommitId,
}

pub struct Pinner<'a> {
    pub repo: &'a Repo,
    pub spec: &'a TaskSpec,
    pub known: Option<&'a Record>,
    pub notices: &'a mut Vec<String>,
    /// Filled in step by step.
    pub pins: Pins,
}

impl Pinner<'_> {
    pub fn pin(mut self, lock: &Lock, choices: &Choices) -> Result<Pins> {
        let Self { repo, spec, known, .. } = self;
        let known_remote = known.and_then(|known| known.remote.as_deref());
        let remote = match repo.choose_remote(spec.remote.as_deref().or(known_remote)) {
            Err(_) if spec.remote.is_none() => repo.choose_remote(None)?,
            chosen => chosen?,
        };
        let (attended, fetch_limit) = (spec.attended, &spec.fetch_limit);
        let fetch =
            remote.as_deref().map(|remote| Fetch { repo, remote, lock, attended, fetch_limit });
        let fetch = fetch.as_ref();
        // A clone never learns by itself that the remote's default branch has changed.
        let must_ask = known.is_none() || self.named_target().is_none();
        let listing = fetch.filter(|_| must_ask).map(|it| it.list(&choices.clash_patterns()));
        self.pins.branch = match known {
            Some(known) => known.branch.clone(),
            None => {
                let refs = listing.iter().flatten().flat_map(|listing| &listing.refs);
                let names = refs.filter_map(|(name, _)| name.strip_prefix("refs/heads/"));
                choices.choose(repo, names.map(str::to_owned).collect())?
            }
        };
        match fetch {
            Some(fetch) => {
                let fetched = listing.transpose().and_then(|listing| self.fetch(fetch, listing));
                fetched.or_else(|error| self.offline(fetch, error))?;
            }
            None => self.without_remote()?,
        }
        self.pins.target_source = self.target_source();
        self.pins.base = self.pinned("base")?;
        self.pins.head = self.head(fetch)?;
        let (merge_base, target) = (self.merge_base(fetch)?, self.target().to_owned());
        Ok(Pins { remote, target, merge_base, ..self.pins })
    }

    fn named_target(&self) -> Option<&str> {
        let is_named = |it: &&Record| {
            it.target_source == TargetSource::Named || it.target != it.default_branch
        };
        let known = self.known.filter(is_named);
        self.spec.target.as_deref().or(known.map(|known| known.target.as_str()))
    }

    fn target(&self) -> &str {
        self.named_target().unwrap_or(&self.pins.default_branch)
    }

    /// The owner is told of a new target that nobody named.
    fn target_source(&mut self) -> TargetSource {
        let (target, old) = (&self.pins.default_branch, self.known.map(|known| &known.target));
        let why = if self.named_target().is_some() {
            return TargetSource::Named;
        } else if self.pins.is_guess {
            "no remote names a default branch"
        } else if self.pins.head_ref.is_some() {
            "agw could not get the merge request's target branch from a forge"
        } else {
            self.notices.extend(old.filter(|old| *old != target).map(|old| {
                format!("The default branch is now {target}, not {old}, and so is the target")
            }));
            return TargetSource::Default;
        };
        let remark = format!("The target {target} is a guess, since {why}; --target names another");
        self.notices.extend((old != Some(target)).then_some(remark));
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

    fn fetch_refs(&self, fetch: &Fetch, options: &[&str]) -> Result<()> {
        let default = RefName::of_branch(&self.pins.default_branch);
        let target = RefName::of_branch(self.target());
        let ours = ["head", "default", "base"].map(|name| self.own(name));
        let mut refs = Vec::from_iter(self.pins.head_ref.as_deref().map(|head| (head, &*ours[0])));
        refs.extend([(&*default, &*ours[1]), (&*target, &*ours[2])]);
        fetch.refs(&refs, options)
    }

    /// With no `listing`, the default branch in the task's record is tried first.
    fn fetch(&mut self, fetch: &Fetch, listing: Option<Listing>) -> Result<()> {
        let mut may_be_stale = listing.is_none();
        if let Some(listing) = listing {
            self.set_default(fetch, listing.default_branch)?;
        } else if let Some(known) = self.known {
            self.pins.default_branch = known.default_branch.clone();
        }
        let mut head_refs = self.head_refs().into_iter();
        self.pins.head_ref = head_refs.next();
        loop {
            let Err(error) = self.fetch_refs(fetch, &[]) else { return Ok(()) };
            let Some(MissingRef(missing)) = error.downcast_ref() else { return Err(error) };
            if Some(&**missing) == self.pins.head_ref.as_deref() {
                let Some(other_form) = head_refs.next() else {
                    let tried = text::list(self.head_refs().iter().map(RefName::to_string), "or");
                    let hint = "check the merge request's number; in a fork, name the upstream with --remote";
                    return Err(problem(format!("{} has no {tried}", fetch.remote), hint));
                };
                self.pins.head_ref = Some(other_form);
            } else if std::mem::take(&mut may_be_stale) {
                self.set_default(fetch, fetch.list(&[])?.default_branch)?;
            } else {
                return Err(error).hint("push that branch first, or name another with --target");
            }
        }
    }

    fn set_default(&mut self, fetch: &Fetch, named: Option<String>) -> Result<()> {
        self.pins.is_guess = named.is_none();
        self.pins.default_branch = match named {
            Some(named) => named,
            None => self.local_default(fetch)?.0,
        };
        Ok(())
    }

    /// The default branch as far as the clone knows, and whether that is a guess.
    fn local_default(&self, fetch: &Fetch) -> Result<(String, bool)> {
        Ok(match self.repo.remembered_default(fetch.remote)? {
            Some(branch) => (branch, false),
            None => (self.repo.guess_default(&self.repo.tracking_prefix(fetch.remote)?)?, true),
        })
    }

    /// Goes on with what an earlier fetch brought, unless the forge has told of something newer.
    fn offline(&mut self, fetch: &Fetch, error: anyhow::Error) -> Result<()> {
        let tracking = self.repo.tracking_prefix(fetch.remote)?;
        match self.known {
            _ if !matches!(self.spec.start, Start::ByName) => return Err(error),
            Some(known) if self.repo.commit(&self.own("base"))?.is_some() => {
                self.pins.default_branch = known.default_branch.clone();
                self.pins.is_guess = known.target_source == TargetSource::Guess;
                self.pins.head_ref = known.head_ref.clone();
            }
            _ if !self.head_refs().is_empty() => return Err(error),
            _ => {
                (self.pins.default_branch, self.pins.is_guess) = self.local_default(fetch)?;
                let offline =
                    |_| problem(error.to_string(), "check your connection, then try again");
                self.pin_locally(&tracking).map_err(offline)?;
            }
        }
        let cause = text::one_line(&error.to_string(), 160);
        self.notices.push(format!("Continuing with what was last fetched: {cause}"));
        Ok(())
    }

    fn without_remote(&mut self) -> Result<()> {
        if !self.head_refs().is_empty() {
            let cause =
                format!("{} has no remote to fetch a merge request from", self.repo.root.display());
            return Err(problem(cause, "add one with `git remote add`, or use an adhoc- task"));
        }
        self.pins.default_branch = self.repo.guess_default("refs/heads/")?;
        self.pins.is_guess = true;
        self.pin_locally("refs/heads/")
    }

    fn pin_locally(&self, prefix: &str) -> Result<()> {
        for (branch, ours) in [(&*self.pins.default_branch, "default"), (self.target(), "base")] {
            let commit = self.repo.commit(&format!("{prefix}{branch}"))?;
            let cause = || format!("{} has no commit on {branch}", self.repo.root.display());
            let commit = commit.with_context(cause).hint("make a first commit there")?;
            self.repo.set_ref(&self.own(ours), &commit)?;
        }
        Ok(())
    }

    fn head(&self, fetch: Option<&Fetch>) -> Result<CommitId> {
        let ours = self.own("head");
        if let Start::Request { expected_head: Some(expected), .. } = &self.spec.start
            && self.pinned("head")? != *expected
        {
            // A forge moves a request's ref some time after the push.
            if let (None, Some(fetch)) = (self.repo.commit(expected)?, fetch) {
                let cause =
                    || format!("the remote does not have the merge request's head {expected} yet");
                fetch.refs(&[(expected, &ours)], &[]).with_context(cause)?;
            }
            self.repo.set_ref(&ours, expected)?;
        }
        if self.pins.head_ref.is_some() {
            return self.pinned("head");
        }
        if let Some(began) = self.repo.commit(&ours)?.filter(|_| self.known.is_some()) {
            return Ok(began);
        }
        if let (Start::RemoteBranch, Some(fetch)) = (&self.spec.start, fetch) {
            match fetch.refs(&[(&RefName::of_branch(&self.pins.branch), &ours)], &[]) {
                Err(error) if error.is::<MissingRef>() => {}
                fetched => return fetched.and_then(|()| self.pinned("head")),
            }
        }
        self.repo.set_ref(&ours, &self.pins.base)?;
        Ok(self.pins.base.clone())
    }

    /// A shallow clone is deepened until the two histories meet.
    fn merge_base(&self, fetch: Option<&Fetch>) -> Result<CommitId> {
        let mut deeper = ["--deepen=50", "--deepen=1000", "--unshallow"].into_iter();
        loop {
            if let Some(found) = self.repo.merge_base(&self.pins.head, &self.pins.base)? {
                return Ok(found);
            }
            let fetch = fetch.filter(|_| self.repo.is_shallow());
            let Some((fetch, option)) = fetch.zip(deeper.next()) else {
                let cause = format!("{} shares no history with {}", self.spec.name, self.target());
                return Err(problem(cause, "name its target branch with --target"));
            };
            self.fetch_refs(fetch, &[option])?;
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

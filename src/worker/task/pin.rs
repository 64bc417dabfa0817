//! Fetches what a task is about, and pins it to commits.

use anyhow::Context;

use super::record::{Record, own_ref};
use super::{Start, TaskSpec};
use crate::common::error::{Hint, problem};
use crate::common::lock::Lock;
use crate::common::text;
use crate::worker::git::{Fetch, MissingRef, Repo};

pub struct Pins {
    pub remote: Option<String>,
    pub default_branch: String,
    pub target: String,
    pub head_ref: Option<String>,
    pub head: String,
    pub base: String,
    pub merge_base: String,
}

pub struct Pinner<'a> {
    pub repo: &'a Repo,
    pub lock: &'a Lock,
    pub spec: &'a TaskSpec,
    pub known: Option<&'a Record>,
}

/// The names that were fetched.
struct Fetched {
    default_branch: String,
    head_ref: Option<String>,
}

impl Pinner<'_> {
    pub fn pin(&self, notices: &mut Vec<String>) -> anyhow::Result<Pins> {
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
            patience: &self.spec.patience,
        });
        let fetched = match &fetch {
            Some(fetch) => {
                self.fetch(fetch).or_else(|error| self.offline(fetch, error, notices))?
            }
            None => self.without_remote()?,
        };
        let target = self.target(&fetched.default_branch).to_owned();
        let base = self.pinned("base")?;
        let head = self.head(&fetched, &base, fetch.as_ref())?;
        let merge_base = self.merge_base(&fetched, &head, &base, fetch.as_ref())?;
        let Fetched { default_branch, head_ref } = fetched;
        Ok(Pins { remote, default_branch, target, head_ref, head, base, merge_base })
    }

    fn target<'a>(&'a self, default_branch: &'a str) -> &'a str {
        let known = self.known.filter(|known| known.target != known.default_branch);
        let named = self.spec.target.as_deref().or(known.map(|known| known.target.as_str()));
        named.unwrap_or(default_branch)
    }

    /// The refs that the request's head may have. Empty where the task is not a request.
    fn head_refs(&self) -> Vec<String> {
        let known = self.known.and_then(|known| known.head_ref.clone());
        match (&self.spec.start, known, self.spec.name.request_number()) {
            (Start::Request { head_ref, .. }, ..) => vec![head_ref.clone()],
            (_, Some(known), _) => vec![known],
            (Start::ByName, None, Some(n)) => {
                vec![format!("refs/merge-requests/{n}/head"), format!("refs/pull/{n}/head")]
            }
            _ => Vec::new(),
        }
    }

    fn refspecs(&self, fetched: &Fetched) -> Vec<(String, String)> {
        let branch = |name: &str| Some(format!("refs/heads/{name}"));
        let wanted = [
            (fetched.head_ref.clone(), "head"),
            (branch(&fetched.default_branch), "default"),
            (branch(self.target(&fetched.default_branch)), "base"),
        ];
        wanted.into_iter().filter_map(|(theirs, ours)| Some((theirs?, self.own(ours)))).collect()
    }

    fn fetch(&self, fetch: &Fetch) -> anyhow::Result<Fetched> {
        let ask = || match fetch.default_branch()? {
            Some(named) => Ok(named),
            None => self.repo.guess_default(&format!("refs/remotes/{}/", fetch.remote)),
        };
        let known = self.known.map(|known| known.default_branch.clone());
        let remembered = self.repo.remembered_default(fetch.remote)?.or(known);
        let mut may_be_stale = remembered.is_some();
        let mut head_refs = self.head_refs().into_iter();
        let default_branch = remembered.map_or_else(ask, Ok)?;
        let mut fetched = Fetched { default_branch, head_ref: head_refs.next() };
        loop {
            let Err(error) = fetch.refs(&self.refspecs(&fetched), &[]) else { return Ok(fetched) };
            let Some(MissingRef(missing)) = error.downcast_ref() else { return Err(error) };
            if Some(missing) == fetched.head_ref.as_ref() {
                let Some(other_form) = head_refs.next() else {
                    let tried = self.head_refs().join(" or ");
                    let hint =
                        "check the request's number; in a fork, name the upstream with --remote";
                    return Err(problem(format!("{} has no {tried}", fetch.remote), hint));
                };
                fetched.head_ref = Some(other_form);
            } else if std::mem::take(&mut may_be_stale) {
                fetched.default_branch = ask()?;
            } else {
                return Err(error).hint("push that branch first");
            }
        }
    }

    /// Goes on with what an earlier fetch brought, unless the forge has told of something newer.
    fn offline(
        &self,
        fetch: &Fetch,
        error: anyhow::Error,
        notices: &mut Vec<String>,
    ) -> anyhow::Result<Fetched> {
        let tracking = format!("refs/remotes/{}/", fetch.remote);
        let fetched = match self.known {
            _ if !matches!(self.spec.start, Start::ByName) => return Err(error),
            Some(known) if self.repo.commit(&self.own("base"))?.is_some() => Fetched {
                default_branch: known.default_branch.clone(),
                head_ref: known.head_ref.clone(),
            },
            _ if !self.head_refs().is_empty() => return Err(error),
            _ => match self.repo.remembered_default(fetch.remote)? {
                Some(branch) => self.pin_locally(&tracking, branch),
                None => self.pin_locally(&tracking, self.repo.guess_default(&tracking)?),
            }
            .map_err(|_| problem(error.to_string(), "connect, then try again"))?,
        };
        let cause = text::one_line(&error.to_string(), 160);
        notices.push(format!("Going on with what was last fetched: {cause}"));
        Ok(fetched)
    }

    fn without_remote(&self) -> anyhow::Result<Fetched> {
        if !self.head_refs().is_empty() {
            let cause =
                format!("{} has no remote to fetch a request from", self.repo.root.display());
            return Err(problem(cause, "add one with `git remote add`, or use an adhoc- task"));
        }
        self.pin_locally("refs/heads/", self.repo.guess_default("refs/heads/")?)
    }

    fn pin_locally(&self, prefix: &str, default_branch: String) -> anyhow::Result<Fetched> {
        for (branch, ours) in
            [(&*default_branch, "default"), (self.target(&default_branch), "base")]
        {
            let commit = self.repo.commit(&format!("{prefix}{branch}"))?;
            let cause = || format!("{} has no commit on {branch}", self.repo.root.display());
            let commit = commit.with_context(cause).hint("make a first commit there")?;
            self.repo.set_ref(&self.own(ours), &commit)?;
        }
        Ok(Fetched { default_branch, head_ref: None })
    }

    fn head(&self, fetched: &Fetched, base: &str, fetch: Option<&Fetch>) -> anyhow::Result<String> {
        let ours = self.own("head");
        if let Start::Request { expected_head: Some(expected), .. } = &self.spec.start
            && self.pinned("head")? != *expected
        {
            // A forge moves a request's ref some time after the push.
            if let (None, Some(fetch)) = (self.repo.commit(expected)?, fetch) {
                let cause =
                    || format!("the remote does not have the request's head {expected} yet");
                fetch.refs(&[(expected.clone(), ours.clone())], &[]).with_context(cause)?;
            }
            self.repo.set_ref(&ours, expected)?;
        }
        if fetched.head_ref.is_some() {
            return self.pinned("head");
        }
        if let Some(began) = self.repo.commit(&ours)?.filter(|_| self.known.is_some()) {
            return Ok(began);
        }
        if let (Start::RemoteBranch(branch), Some(fetch)) = (&self.spec.start, fetch) {
            match fetch.refs(&[(format!("refs/heads/{branch}"), ours.clone())], &[]) {
                Err(error) if error.is::<MissingRef>() => {}
                fetched => return fetched.and_then(|()| self.pinned("head")),
            }
        }
        self.repo.set_ref(&ours, base)?;
        Ok(base.to_owned())
    }

    /// A shallow clone is deepened until the two histories meet.
    fn merge_base(
        &self,
        fetched: &Fetched,
        head: &str,
        base: &str,
        fetch: Option<&Fetch>,
    ) -> anyhow::Result<String> {
        let mut deeper = ["--deepen=50", "--deepen=1000", "--unshallow"].into_iter();
        loop {
            if let Some(found) = self.repo.merge_base(head, base)? {
                return Ok(found);
            }
            match fetch.filter(|_| self.repo.is_shallow()).zip(deeper.next()) {
                Some((fetch, option)) => fetch.refs(&self.refspecs(fetched), &[option])?,
                None => {
                    let target = self.target(&fetched.default_branch);
                    let cause = format!("{} shares no history with {target}", self.spec.name);
                    return Err(problem(cause, "name the branch that it is for with --target"));
                }
            }
        }
    }

    fn own(&self, name: &str) -> String {
        own_ref(&self.spec.name, name)
    }

    fn pinned(&self, name: &str) -> anyhow::Result<String> {
        let name = self.own(name);
        self.repo.commit(&name)?.with_context(|| format!("{name} is missing after the fetch"))
    }
}

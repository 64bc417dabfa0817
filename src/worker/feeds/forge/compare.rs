//! The questions about a request that only its commits can answer.

use anyhow::Result;

use crate::common::lock::Lock;
use crate::worker::forge::{Remote, Request};
use crate::worker::git::{CommitId, Fetch, FetchLimit, Range, RefName, Repo};
use crate::worker::queue::Retarget;

/// A request's commits, fetched into its clone. The clone is locked while this lives.
pub struct Commits<'a> {
    repo: Repo,
    remote: &'a Remote,
    head: &'a CommitId,
    /// The tip of its target.
    base: CommitId,
    lock: Lock,
    fetch_limit: &'a FetchLimit,
}

impl<'a> Commits<'a> {
    pub fn fetch(
        remote: &'a Remote,
        head_ref: RefName,
        request: &'a Request,
        fetch_limit: &'a FetchLimit,
    ) -> Result<Self> {
        let repo = Repo::open(&remote.clone)?;
        let lock = repo.lock_within(fetch_limit.time)?;
        let fetch =
            Fetch { repo: &repo, remote: &remote.name, lock: &lock, attended: false, fetch_limit };
        let [_, base] = fetch.commits([&head_ref, &RefName::of_branch(&request.target_branch)])?;
        fetch.ensure(&request.head)?;
        Ok(Self { repo, remote, head: &request.head, base, lock, fetch_limit })
    }

    /// Whether nobody but the owner has changed the diff since `old` was its head. `known` are
    /// earlier versions of the request: if the target was rewritten, only they tell where `old` began.
    pub fn is_same_as(&self, old: &CommitId, known: &[Range]) -> Result<bool> {
        self.remote().ensure(old)?;
        let before = match known.iter().find(|range| range.head == *old) {
            Some(range) => Some(range.clone()),
            None => Range::of(&self.repo, old, &self.base)?,
        };
        let Some((before, now)) = before.zip(self.range()?) else { return Ok(false) };
        Ok(now.has_same_effect(&self.repo, &before)? || self.only_the_owner_added_to(old)?)
    }

    /// Whether it would do to its new target what it would have done to the old one.
    pub fn is_same_since(&self, retarget: &Retarget, known: &[Range]) -> Result<bool> {
        self.remote().ensure(&retarget.head)?;
        let before = match known.iter().find(|range| range.head == retarget.head) {
            Some(range) => Some(range.clone()),
            None => {
                let [old_base] = self.remote().commits([&RefName::of_branch(&retarget.from)])?;
                Range::of(&self.repo, &retarget.head, &old_base)?
            }
        };
        let Some((before, now)) = before.zip(self.range()?) else { return Ok(false) };
        let Some(merged) = now.merged_into(&self.repo, &self.base)? else { return Ok(false) };
        Ok(now.has_same_effect(&self.repo, &before)?
            && merged.is_same_as(&self.repo, &before.effect(&self.repo)?)?)
    }

    pub fn merges_cleanly(&self) -> Result<bool> {
        self.range()?
            .map_or(Ok(false), |range| Ok(range.merged_into(&self.repo, &self.base)?.is_some()))
    }

    fn range(&self) -> Result<Option<Range>> {
        Range::of(&self.repo, self.head, &self.base)
    }

    fn only_the_owner_added_to(&self, old: &CommitId) -> Result<bool> {
        let Some(email) = self.repo.git().args(["config", "user.email"]).answer()? else {
            return Ok(false);
        };
        let log = [
            "log",
            "--no-show-signature",
            "--format=%ae%n%ce",
            self.head,
            "--not",
            old,
            &self.base,
            "--",
        ];
        let people = self.repo.git().args(log).text()?;
        Ok(self.repo.is_ancestor(old, self.head)?
            && !people.is_empty()
            && people.lines().all(|person| person.eq_ignore_ascii_case(&email)))
    }

    fn remote(&self) -> Fetch<'_> {
        let Self { repo, lock, remote, fetch_limit, .. } = self;
        Fetch { repo, remote: &remote.name, lock, attended: false, fetch_limit }
    }
}

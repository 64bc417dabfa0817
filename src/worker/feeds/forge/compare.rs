//! The questions about a request that only its commits can answer.

use anyhow::Result;

use crate::worker::forge::Request;
use crate::worker::git::{CommitId, Fetch, Range, RefName};
use crate::worker::queue::Retarget;

/// A request's commits, fetched into its clone.
pub struct Commits<'a> {
    git: Fetch<'a>,
    range: Range,
    /// The tip of its target.
    base: CommitId,
}

impl<'a> Commits<'a> {
    /// None if the request shares no history with its target.
    pub fn fetch(git: Fetch<'a>, head_ref: RefName, request: &Request) -> Result<Option<Self>> {
        let [_, base] = git.commits([&head_ref, &RefName::of_branch(&request.target_branch)])?;
        git.ensure(&request.head)?;
        Ok(Range::of(git.repo, &request.head, &base)?.map(|range| Self { git, range, base }))
    }

    /// Whether nobody but the owner has changed the diff since `old` was the head. `known` are
    /// earlier versions of the request, which have `old`'s base even if the target was rewritten.
    pub fn is_same_as(&self, old: &CommitId, known: &[Range]) -> Result<bool> {
        let base = || Ok(self.base.clone());
        let Some(before) = self.range_of(old, known, base)? else { return Ok(false) };
        Ok(self.range.has_same_effect(self.git.repo, &before)? || self.only_owner_added_to(old)?)
    }

    /// Whether it makes the same changes to its new target as it made to the old one.
    pub fn is_same_since(&self, old: &Retarget, known: &[Range]) -> Result<bool> {
        let Self { git, range, base } = self;
        let old_base = || git.commits([&RefName::of_branch(&old.from)]).map(|[tip]| tip);
        let Some(before) = self.range_of(&old.head, known, old_base)? else { return Ok(false) };
        let Some(merged) = range.merged_into(git.repo, base)? else { return Ok(false) };
        Ok(range.has_same_effect(git.repo, &before)?
            && merged.is_same_as(git.repo, &before.effect(git.repo)?)?)
    }

    pub fn merges_cleanly(&self) -> Result<bool> {
        Ok(self.range.merged_into(self.git.repo, &self.base)?.is_some())
    }

    fn range_of(
        &self,
        head: &CommitId,
        known: &[Range],
        base: impl FnOnce() -> Result<CommitId>,
    ) -> Result<Option<Range>> {
        self.git.ensure(head)?;
        match known.iter().find(|range| range.head == *head) {
            Some(range) => Ok(Some(range.clone())),
            None => Range::of(self.git.repo, head, &base()?),
        }
    }

    fn only_owner_added_to(&self, old: &CommitId) -> Result<bool> {
        let (repo, head) = (self.git.repo, &self.range.head);
        let Some(email) = repo.git().args(["config", "user.email"]).answer()? else {
            return Ok(false);
        };
        let log = repo.git().args(["log", "--no-show-signature", "--format=%ae%n%ce"]);
        let people = log.args([&**head, "--not", old, &self.base, "--"]).text()?;
        Ok(repo.is_ancestor(old, head)?
            && !people.is_empty()
            && people.lines().all(|person| person.eq_ignore_ascii_case(&email)))
    }
}

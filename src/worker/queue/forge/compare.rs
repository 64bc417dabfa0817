//! The questions about a request that only its commits can answer.

use crate::common::lock::Lock;
use crate::worker::forge::{Remote, Request};
use crate::worker::git::{Fetch, Patience, Range, Repo};
use crate::worker::queue::Retarget;

const HEAD: &str = "refs/agw/poll/head";
const BASE: &str = "refs/agw/poll/base";

const OLD_BASE: &str = "refs/agw/poll/old-base";

/// A request's commits, fetched into its clone. The clone is locked while this lives.
pub struct Commits<'a> {
    repo: Repo,
    remote: &'a Remote,
    head: &'a str,
    lock: Lock,
    patience: &'a Patience,
}

impl<'a> Commits<'a> {
    pub fn fetch(
        remote: &'a Remote,
        head_ref: String,
        request: &'a Request,
        patience: &'a Patience,
    ) -> anyhow::Result<Self> {
        let repo = Repo::open(&remote.clone)?;
        let lock = repo.lock_within(patience.limit)?;
        let commits = Self { repo, remote, head: &request.head, lock, patience };
        let target = format!("refs/heads/{}", request.target_branch);
        commits.bring(&[(head_ref, HEAD.into()), (target, BASE.into())])?;
        commits.ensure(&request.head)?;
        Ok(commits)
    }

    /// Whether nobody but the owner has changed the diff since `old` was its head. `known` are
    /// earlier versions of the request: if the target was rewritten, only they tell where `old` began.
    pub fn is_same_as(&self, old: &str, known: &[Range]) -> anyhow::Result<bool> {
        self.ensure(old)?;
        let before = match known.iter().find(|range| range.head == old) {
            Some(range) => Some(range.clone()),
            None => Range::of(&self.repo, old, BASE)?,
        };
        let Some((before, now)) = before.zip(self.range()?) else { return Ok(false) };
        Ok(now.has_same_effect(&self.repo, &before)? || self.only_the_owner_added_to(old)?)
    }

    /// Whether it would do to its new target what it would have done to the old one.
    pub fn is_same_since(&self, retarget: &Retarget, known: &[Range]) -> anyhow::Result<bool> {
        self.ensure(&retarget.head)?;
        let before = match known.iter().find(|range| range.head == retarget.head) {
            Some(range) => Some(range.clone()),
            None => {
                self.bring(&[(format!("refs/heads/{}", retarget.from), OLD_BASE.into())])?;
                Range::of(&self.repo, &retarget.head, OLD_BASE)?
            }
        };
        let Some((before, now)) = before.zip(self.range()?) else { return Ok(false) };
        let Some(merged) = now.merged_into(&self.repo, BASE)? else { return Ok(false) };
        Ok(now.has_same_effect(&self.repo, &before)?
            && merged.has_same_effect(&self.repo, &before)?)
    }

    pub fn merges_cleanly(&self) -> anyhow::Result<bool> {
        self.range()?.map_or(Ok(false), |range| Ok(range.merged_into(&self.repo, BASE)?.is_some()))
    }

    fn range(&self) -> anyhow::Result<Option<Range>> {
        Range::of(&self.repo, self.head, BASE)
    }

    fn only_the_owner_added_to(&self, old: &str) -> anyhow::Result<bool> {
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
            BASE,
            "--",
        ];
        let people = self.repo.git().args(log).text()?;
        Ok(self.repo.is_ancestor(old, self.head)?
            && !people.is_empty()
            && people.lines().all(|person| person.eq_ignore_ascii_case(&email)))
    }

    fn ensure(&self, commit: &str) -> anyhow::Result<()> {
        let is_id = !commit.is_empty() && commit.bytes().all(|byte| byte.is_ascii_hexdigit());
        anyhow::ensure!(is_id, "the forge named no commit");
        match self.repo.commit(commit)? {
            Some(_) => Ok(()),
            None => self.bring(&[(commit.to_owned(), String::new())]),
        }
    }

    fn bring(&self, refs: &[(String, String)]) -> anyhow::Result<()> {
        let Self { repo, lock, remote, patience, .. } = self;
        Fetch { repo, remote: &remote.name, lock, attended: false, patience }.refs(refs, &[])
    }
}

impl Drop for Commits<'_> {
    fn drop(&mut self) {
        let delete = format!("delete {HEAD}\ndelete {BASE}\ndelete {OLD_BASE}\n");
        drop(self.repo.git().args(["update-ref", "--stdin"]).input(delete).run());
    }
}

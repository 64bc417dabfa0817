//! The questions about a request that only its commits can answer.

use crate::common::lock::Lock;
use crate::worker::forge::{Remote, Request};
use crate::worker::git::patch::{Patch, Range};
use crate::worker::git::{Fetch, Patience, Repo};
use crate::worker::task::Record;

const HEAD: &str = "refs/agw/poll/head";
const BASE: &str = "refs/agw/poll/base";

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

    /// Whether nobody but the owner has changed the diff since `old` was its head.
    pub fn is_same_as(&self, old: &str, task: Option<&Record>) -> anyhow::Result<bool> {
        self.ensure(old)?;
        let range = |head: &str| -> anyhow::Result<Option<Range>> {
            // If the target was rewritten since, only the task knows where the old head began.
            let pinned = task.filter(|task| task.head == head && head == old);
            let pinned = pinned.map(|task| task.merge_base.clone());
            let merge_base = pinned.or(self.repo.merge_base(head, BASE)?);
            Ok(merge_base.map(|merge_base| Range { merge_base, head: head.to_owned() }))
        };
        let (Some(before), Some(now)) = (range(old)?, range(self.head)?) else { return Ok(false) };
        Ok(Patch::since(&self.repo, &before, &now)?.is_empty()
            || self.only_the_owner_added_to(old)?)
    }

    pub fn merges_cleanly(&self) -> anyhow::Result<bool> {
        let merge = self.repo.git().args(["merge-tree", "--write-tree", BASE, self.head]);
        Ok(merge.answer()?.is_some())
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
        let delete = format!("delete {HEAD}\ndelete {BASE}\n");
        drop(self.repo.git().args(["update-ref", "--stdin"]).input(delete).run());
    }
}

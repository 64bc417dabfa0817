//! What a push would add to the remote, as the owner is shown it.

use std::collections::BTreeSet;

use super::prelude::*;
use crate::worker::git::patch::{Patch, Show};
use crate::worker::task::Findings;

/// Prefixes of the paths that tell a CI system what to run.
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

#[derive(Clone, Debug)]
pub struct Commit {
    pub id: CommitId,
    pub author: String,
    pub email: String,
    pub message: String,
}

#[derive(Clone, Debug)]
pub struct Commits {
    /// Parents first.
    pub list: Vec<Commit>,
    /// How the push changes what the branch would do to its target.
    pub patch: Patch,
    /// A merge or a rebase brings in changes of the target's, which the patch leaves out.
    includes_target: bool,
}

impl Commit {
    pub fn list(outgoing: &Outgoing) -> Result<Vec<Self>> {
        let format = ["--reverse", "--topo-order", "-z", "--format=%H%n%an%n%ae%n%B"];
        let parse = |entry: &str| {
            let mut parts = entry.splitn(4, '\n').map(str::to_owned);
            let (id, author, email) = (parts.next()?, parts.next()?, parts.next()?);
            Some(Self { id: CommitId::new(id), author, email, message: parts.next()? })
        };
        Ok(outgoing.log().args(format).text()?.split_terminator('\0').filter_map(parse).collect())
    }
}

impl Commits {
    /// `base` is the tip of the target.
    pub fn of(
        task: &Task,
        base: &CommitId,
        remote_tip: Option<&CommitId>,
        commit: &CommitId,
    ) -> Result<Self> {
        let repo = task.repo()?;
        let range = |head: &CommitId| -> Result<Range> {
            Ok(Range::of(&repo, head, base)?.unwrap_or(Range::new(&task.merge_base, head)))
        };
        let (old, new) = (remote_tip.map(range).transpose()?, range(commit)?);
        Ok(Self {
            list: Commit::list(&Outgoing::new(task, base, remote_tip, commit)?)?,
            patch: match &old {
                Some(old) => new.patch_since(&repo, old, Show::AllText)?,
                None => new.patch(&repo, Show::AllText)?,
            },
            includes_target: old.is_some_and(|old| old.merge_base != new.merge_base),
        })
    }

    pub fn remarks(&self, task: &Task, target: &str, findings: &Findings) -> Result<Vec<String>> {
        let paths = findings.paths.iter().filter_map(|path| path.to_str());
        let is_ci = |path: &&str| {
            let path = path.to_lowercase();
            CI_FILES.iter().any(|start| path.starts_with(start)) || path.ends_with(".gitlab-ci.yml")
        };
        let me = task.repo()?.git().args(["config", "user.email"]).answer()?;
        let is_foreign =
            |it: &&Commit| me.as_ref().is_some_and(|me| !me.eq_ignore_ascii_case(&it.email));
        let others = self.list.iter().filter(is_foreign).map(|commit| &*commit.author);
        let lists: [(&str, BTreeSet<&str>); 3] = [
            ("It changes CI files:", paths.chain(self.patch.paths()).filter(is_ci).collect()),
            ("It includes commits by:", others.collect()),
            ("The diff is too large to show in full for", self.patch.cut_paths().collect()),
        ];
        let lists = lists.into_iter().filter(|(_, names)| !names.is_empty());
        let mut remarks: Vec<String> =
            lists.map(|(what, names)| format!("{what} {}.", text::paths(names))).collect();
        if self.includes_target {
            remarks.push(format!("The diff leaves out what comes from {target}."));
        }
        remarks.extend(findings.remarks.iter().cloned());
        Ok(remarks)
    }
}

//! Agents commit unsigned. Where the owner signs, their commits are signed before a push is shown.

use std::collections::BTreeMap;

use super::body;
use super::prelude::*;
use crate::common::error::{Hint, problem};
use crate::worker::git::Repo;
use crate::worker::task::private_git;

struct RawCommit {
    headers: String,
    message: Vec<u8>,
}

impl RawCommit {
    fn read(repo: &Repo, commit: &CommitId) -> Result<Self> {
        let raw = repo.git().args(["cat-file", "commit", commit]).bytes()?;
        let end = raw.windows(2).position(|pair| pair == b"\n\n").unwrap_or(raw.len());
        let message = raw.get(end + 2..).unwrap_or_default().to_vec();
        Ok(Self { headers: String::from_utf8_lossy(&raw[..end]).into_owned(), message })
    }

    fn values<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.headers.lines().filter_map(move |line| line.strip_prefix(name)?.strip_prefix(' '))
    }

    fn is_signed(&self) -> bool {
        self.headers.lines().any(|line| line.starts_with("gpgsig"))
    }

    /// As the variables that give another commit the same author.
    fn author(&self) -> Option<[(&'static str, &str); 3]> {
        let (name, rest) = self.values("author").next()?.split_once('<')?;
        let (email, date) = rest.split_once("> ")?;
        Some([("GIT_AUTHOR_NAME", name), ("GIT_AUTHOR_EMAIL", email), ("GIT_AUTHOR_DATE", date)])
    }
}

pub fn is_wanted(task: &Task, commits: &[Commit]) -> Result<bool> {
    let repo = task.repo()?;
    let signs = repo.git().args(["config", "--bool", "commit.gpgSign"]).answer()?;
    if signs.as_deref() != Some("true") {
        return Ok(false);
    }
    let raw: Result<Vec<_>> = commits.iter().map(|it| RawCommit::read(&repo, &it.id)).collect();
    Ok(!raw?.iter().all(RawCommit::is_signed))
}

/// Signs the commits that the remote lacks, and corrects the drafts that cite them.
pub fn sign(context: &PublishContext) -> Result<()> {
    let (settings, task, repo) = (context.settings, context.task, context.task.repo()?);
    let lock = TaskLock::try_take(&settings.dirs, &task.name, Holder::Worker)?;
    if lock.is_none() && private_git::private_dir(task).exists() {
        return Err(problem("an agent is working on these commits", "wait for its run to end"));
    }
    let tip = task.tip()?;
    let mut signed: BTreeMap<String, String> = BTreeMap::new();
    let outgoing = Outgoing::new(task, context.base()?, context.target()?.tip.as_ref(), &tip)?;
    for commit in Commit::list(&outgoing)? {
        let raw = RawCommit::read(&repo, &commit.id)?;
        if raw.is_signed() && !raw.values("parent").any(|parent| signed.contains_key(parent)) {
            continue;
        }
        let parents =
            raw.values("parent").flat_map(|it| ["-p", signed.get(it).map_or(it, |it| it)]);
        let git = repo.git().envs(raw.author().into_iter().flatten());
        let git = git.args(["commit-tree", "-S"]).args(parents).args(raw.values("tree"));
        let git = if context.attended { git.attended() } else { git };
        let made = git.input(raw.message.clone()).text();
        let made = made.hint("check that `git commit -S` works in your clone")?;
        signed.insert(commit.id.to_string(), made);
    }
    let Some(new_tip) = signed.get(&*tip) else { return Ok(()) };
    repo.git().args(["update-ref", "-m", "agw: sign", &task.branch_ref(), new_tip, &tip]).run()?;

    let mut store = Store::sync(task)?;
    for draft in store.pending() {
        let mut text = draft.current.text.clone();
        for word in body::cited_commits(&draft.current.text) {
            if let Some((_, new)) = signed.iter().find(|(old, _)| old.starts_with(word)) {
                text = text.replacen(word, &new[..word.len()], 1);
            }
        }
        if text != draft.current.text {
            let by = if draft.is_protected() { draft.current.by } else { Author::Agw };
            store.revise(draft.id, by, &text)?;
        }
    }
    Ok(())
}

//! What the commits that a reply cites did at the thread's place.

use super::body;
use super::prelude::*;
use crate::worker::forge::{Thread, marker};
use crate::worker::git::patch::{Patch, Show};

const MOST_SHOWN: usize = 3;
/// A pasted log may be full of hashes, and each costs a run of git.
const MOST_TRIED: usize = 20;

#[derive(Clone, Debug)]
pub struct Cited {
    pub commit: CommitId,
    pub subject: String,
    /// Only the thread's file, if the commit changes that.
    pub patch: Patch,
    /// The thread's file, if it does not.
    pub untouched: Option<String>,
}

pub fn commits(task: &Task, text: &str, thread: &Thread) -> Result<Vec<Cited>> {
    let (repo, mut found) = (task.repo()?, Vec::<Cited>::new());
    for word in body::cited_commits(text).take(MOST_TRIED).map(str::to_lowercase) {
        let Some(commit) = repo.commit(&word)?.filter(|it| it.starts_with(&word)) else { continue };
        let Some(parent) = repo.commit(&format!("{commit}^"))? else { continue };
        if found.len() == MOST_SHOWN || found.iter().any(|it| it.commit == commit) {
            continue;
        }
        let log = ["log", "-1", "--no-show-signature", "--format=%s", &commit, "--"];
        let subject = repo.git().args(log).text()?;
        let mut patch = Patch::between(&repo, &parent, &commit, Show::AllText)?;
        let path = thread.anchor.as_ref().map(|anchor| anchor.path.clone());
        let untouched = path.filter(|path| !patch.narrow_to(path));
        found.push(Cited { commit, subject, patch, untouched });
    }
    Ok(found)
}

/// Of the replies in a thread, such as an author's "Fixed in abc1234".
pub fn in_replies(task: &Task, thread: &Thread) -> Result<Vec<Cited>> {
    let replies = thread.notes.iter().skip(1).rev().map(|note| marker::without_markers(&note.body));
    let replies = Vec::from_iter(replies).join("\n");
    match body::cited_commits(&replies).next() {
        Some(_) => commits(task, &replies, thread),
        None => Ok(Vec::new()),
    }
}

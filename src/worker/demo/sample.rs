//! The contents of `sample.toml`, and the git repository that they describe.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::common::{Process, store};
use crate::worker::drafts::proof::Execution;
use crate::worker::git::{self, CommitId};

pub const PROJECT: &str = "sample/shop";
/// The user's login on the sample's forge.
pub const ME: &str = "demo-user";
pub const TARGET: &str = "main";

/// Each file's whole text, by its path.
type Files = BTreeMap<String, String>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sample {
    files: Files,
    #[serde(rename = "request")]
    pub requests: Vec<Request>,
    #[serde(skip)]
    pub base: CommitId,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Request {
    pub number: u64,
    pub title: String,
    pub author: String,
    pub branch: String,
    pub hours_old: i64,
    pub description: String,
    pub briefing: String,
    files: Files,
    #[serde(default, rename = "comment")]
    pub comments: Vec<Comment>,
    #[serde(rename = "draft")]
    pub drafts: Vec<Draft>,
    pub fix: Option<Fix>,
    #[serde(skip)]
    pub head: CommitId,
}

#[derive(Deserialize)]
pub struct Comment {
    pub author: String,
    pub path: String,
    pub line: u32,
    pub text: String,
}

#[derive(Deserialize)]
pub struct Draft {
    pub name: String,
    pub text: String,
    pub proof: Option<Proof>,
}

/// With its results, since a newcomer's machine may have no sandbox to run it in.
#[derive(Deserialize)]
pub struct Proof {
    pub script: String,
    pub at_head: Execution,
    pub at_base: Execution,
}

/// A commit of the agent's.
#[derive(Deserialize)]
pub struct Fix {
    pub message: String,
    pub files: Files,
}

impl Sample {
    /// Makes the forge's copy of the project in `folder`, with a branch and a ref for each request.
    pub fn create(folder: &Path) -> Result<Self> {
        let mut sample: Self = toml::from_str(include_str!("sample.toml"))?;
        store::make_folder(folder)?;
        let git = |args: &[&str]| Process::git(folder).args(args).run();
        git(&["init", "--quiet", "--initial-branch", TARGET])?;
        sample.base = commit(folder, &sample.files, ME, "Start the shop")?;
        for request in &mut sample.requests {
            git(&["checkout", "--quiet", "-b", &request.branch, TARGET])?;
            request.head = commit(folder, &request.files, &request.author, &request.title)?;
            git(&["update-ref", &format!("refs/pull/{}/head", request.number), &request.head])?;
        }
        git(&["checkout", "--quiet", TARGET])?;
        Ok(sample)
    }
}

pub fn commit(folder: &Path, files: &Files, author: &str, message: &str) -> Result<CommitId> {
    for (path, text) in files {
        store::make_parent(&folder.join(path))?;
        store::writing(folder, std::fs::write(folder.join(path), text))?;
    }
    Process::git(folder).args(["add", "--force", "--"]).args(files.keys()).run()?;
    let author = format!("--author={author} <{author}@example.com>");
    Process::git(folder).args(["commit", "--quiet", &author, "-m", message]).run()?;
    git::commit_named(Process::git(folder), "HEAD")?.context("git made no commit")
}

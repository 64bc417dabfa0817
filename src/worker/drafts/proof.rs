//! What agw saw when it ran a draft's proof script, or the project's tests. Only agw writes these
//! results, and only to the journal.

use std::io::Read;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::{Author, Content, Draft, Store};
use crate::common::text;
use crate::worker::git::CommitId;
use crate::worker::task::Task;

pub const PROOFS: &str = "_scratch/proofs";
/// In bytes. The owner has to read it.
const LARGEST_SCRIPT: u64 = 32 << 10;
/// As for `git bisect run`.
const CANNOT_BE_TRIED: i32 = 125;

const BEFORE_SCRIPT: &str = "To check it, run this with bash from the root of a checkout:";

/// A draft's text as it was before [`Store::add_script`].
pub(super) fn without_script(body: &str) -> &str {
    body.split_once(BEFORE_SCRIPT).map_or(body, |(text, _)| text.trim_end())
}

/// One command in the sandbox.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Execution {
    pub end: ExecutionEnd,
    /// The beginning and the end of what it printed, masked.
    pub output: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "kebab-case")]
pub enum ExecutionEnd {
    #[error("exit {0}")]
    Exited(i32),
    /// It was tried, and gave no exit code.
    #[error("{0}")]
    Failed(String),
    /// It was not tried, so a later run may.
    #[error("{0}")]
    Skipped(String),
}

impl Execution {
    pub fn skipped(why: impl Into<String>) -> Self {
        Self { end: ExecutionEnd::Skipped(why.into()), output: String::new() }
    }

    /// Whether a proof script has said that the fault is there, or that it is not.
    pub fn is_conclusive(&self) -> bool {
        matches!(self.end, ExecutionEnd::Exited(code) if code != CANNOT_BE_TRIED)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProofRun {
    pub script: String,
    pub head: CommitId,
    pub base: CommitId,
    pub at_head: Execution,
    /// None if the head gave no answer.
    pub at_base: Option<Execution>,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum ProofResult {
    Reproduced,
    AlsoAtBase,
    NotReproduced,
    NotRun,
}

impl ProofResult {
    pub fn in_words(self) -> String {
        self.to_string().replace('-', " ")
    }
}

impl ProofRun {
    pub fn result(&self) -> ProofResult {
        self.conclusion().0
    }

    /// The result, and what it rests on.
    pub fn conclusion(&self) -> (ProofResult, String) {
        use ExecutionEnd::Exited;
        use ProofResult::*;
        let (result, why) = match (&self.at_head.end, self.at_base.as_ref().map(|it| &it.end)) {
            (Exited(0), _) => (NotReproduced, "the script passes at the head"),
            (Exited(CANNOT_BE_TRIED), _) => (NotRun, "the script reports that it cannot test this"),
            (Exited(_), Some(Exited(0))) => {
                (Reproduced, "it fails at the head and passes at the base")
            }
            (Exited(_), Some(Exited(CANNOT_BE_TRIED))) => {
                (Reproduced, "it fails at the head, and cannot be tested at the base")
            }
            (Exited(_), Some(Exited(_))) => (AlsoAtBase, "it fails without this change too"),
            (Exited(_), Some(end)) => {
                return (
                    NotRun,
                    format!("it fails at the head, and gave no result at the base: {end}"),
                );
            }
            (end, _) => return (NotRun, end.to_string()),
        };
        (result, why.into())
    }
}

/// A draft's `proof` as it stands now.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProofState {
    /// Or why its file cannot be read.
    pub script: Result<String, String>,
    pub run: Option<ProofRun>,
    /// Why that run no longer counts.
    pub stale: Option<String>,
}

impl ProofState {
    /// The run that counts.
    pub fn current(&self) -> Option<&ProofRun> {
        self.run.as_ref().filter(|_| self.stale.is_none())
    }

    pub fn result(&self) -> ProofResult {
        self.current().map_or(ProofResult::NotRun, ProofRun::result)
    }

    /// A word or two for a list.
    pub fn label(&self) -> String {
        match self.stale {
            Some(_) => "stale".into(),
            None => self.result().in_words(),
        }
    }

    pub fn reason(&self) -> String {
        match (&self.stale, &self.run, &self.script) {
            (Some(stale), ..) => stale.clone(),
            (_, Some(run), _) => run.conclusion().1,
            (.., Err(fault)) => fault.clone(),
            _ => "agw has not run the script yet".into(),
        }
    }

    /// Whether running it could tell more than is known.
    pub fn is_due(&self) -> bool {
        let was_skipped = |run: &ProofRun| matches!(run.at_head.end, ExecutionEnd::Skipped(_));
        self.script.is_ok() && self.current().is_none_or(was_skipped)
    }

    pub fn compare_head(&mut self, head: &CommitId) {
        if let Some(run) = self.current().filter(|run| run.head != *head) {
            self.stale = Some(format!(
                "it ran at {}, and the head is now {}",
                run.head.short(),
                head.short()
            ));
        }
    }
}

/// A run of `[repo.NAME] test`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestRun {
    pub command: String,
    pub commit: CommitId,
    /// Signing changes the commit's id, and not this.
    pub tree: String,
    pub execution: Execution,
}

impl TestRun {
    pub fn has_passed(&self) -> bool {
        self.execution.end == ExecutionEnd::Exited(0)
    }

    /// Such as "`make test` failed (exit 2) when agw ran it on 1a2b3c4d".
    pub fn summary(&self) -> String {
        let (command, commit) = (&self.command, self.commit.short());
        match &self.execution.end {
            ExecutionEnd::Exited(0) => format!("`{command}` passed when agw ran it on {commit}"),
            end @ ExecutionEnd::Exited(_) => {
                format!("`{command}` failed ({end}) when agw ran it on {commit}")
            }
            end => format!("`{command}` gave no result on {commit}: {end}"),
        }
    }
}

/// With Unix line ends. None if there is no such file.
pub fn read_script(task: &Task, path: &str) -> Result<Option<String>> {
    let file = task.files().open(path).ok();
    let Some(file) = file.with_context(|| format!("{path} is a link or not a plain file"))? else {
        return Ok(None);
    };
    let mut bytes = Vec::new();
    file.take(LARGEST_SCRIPT + 1).read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() as u64 <= LARGEST_SCRIPT,
        "{path} is over {} KB; shorten it",
        LARGEST_SCRIPT >> 10
    );
    let script =
        String::from_utf8(bytes).ok().with_context(|| format!("{path} is not UTF-8 text"))?;
    ensure!(!script.trim().is_empty(), "{path} is empty");
    Ok(Some(text::without_bom(&script).replace("\r\n", "\n")))
}

impl Store<'_> {
    /// Compares each open draft's last run with its script and with the head as it was last
    /// fetched.
    pub(super) fn load_proofs(&mut self) {
        let (task, test_run) = (self.task, self.journal.test_run.clone());
        for draft in self.journal.drafts.values_mut().filter(|draft| draft.end.is_none()) {
            draft.test_run =
                test_run.clone().filter(|_| draft.kind().is_some_and(|it| it.acts_on_commits()));
            let Ok(Content { proof: Some(path), .. }) = &draft.content else { continue };
            let run = draft.proof_run.clone();
            // A `git clean` takes the file, and the journal still has what was run.
            let script =
                read_script(task, path).map_err(|fault| fault.to_string()).and_then(|found| {
                    found
                        .or(run.as_ref().map(|run| run.script.clone()))
                        .ok_or(format!("there is no {path}"))
                });
            let has_changed = run.as_ref().is_some_and(|run| script.as_ref() != Ok(&run.script));
            let stale = has_changed.then(|| "the script has changed since agw ran it".into());
            let mut proof = ProofState { script, run, stale };
            let head = if task.head_ref.is_some() { Ok(task.head.clone()) } else { task.tip() };
            head.iter().for_each(|head| proof.compare_head(head));
            draft.proof = Some(proof);
        }
    }

    pub fn test_run(&self) -> Option<&TestRun> {
        self.journal.test_run.as_ref()
    }

    /// Adds the script that the owner was shown to the draft's text, as their edit.
    pub fn add_script(&mut self, shown: &Draft) -> Result<()> {
        let proof = shown.proof.as_ref().context("this draft has no proof script")?;
        let script = proof.script.clone().map_err(anyhow::Error::msg)?;
        let Draft { number, current, .. } = self.get(shown.id)?;
        ensure!(
            current.line == shown.current.line,
            "draft {number} changed after it was shown; read it again"
        );
        ensure!(
            !current.text.contains(script.trim()),
            "draft {number} already includes its proof script"
        );
        let longest = script.split(|c| c != '`').map(str::len).max().unwrap_or(0);
        let fence = "`".repeat(longest.max(2) + 1);
        let text = format!(
            "{}\n\n{BEFORE_SCRIPT}\n\n{fence}sh\n{}\n{fence}\n",
            current.text.trim_end(),
            script.trim()
        );
        self.revise(shown.id, Author::Owner, &text)
    }
}

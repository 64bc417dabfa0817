//! All that is decided before a step: the files that the agent is given, its model, its session
//! and its prompt. Making one changes nothing, which is what `--dry-run` shows.

use std::path::Path;

use anyhow::Result;

use super::session::Memory;
use super::size::{self, Size};
use super::{CauseKind, ContextFile, Continuation, RunKind, RunRequest, Settings, Step, prompt};
use crate::common::mask;
use crate::common::text::count;
use crate::worker::drafts::Drafts;
use crate::worker::git::patch::{self, PLAIN};
use crate::worker::git::{Range, Repo};
use crate::worker::task::{TargetSource, Task, TicketLink, slug};

pub const CONTEXT: &str = "_scratch/context";

pub struct Brief {
    /// What the diff covers.
    pub range: Range,
    pub step: Step,
    pub model: Option<String>,
    pub continuation: Continuation,
    pub prompt: String,
    pub(super) compaction: String,
    size: Size,
    is_rereview: bool,
    /// The target branch, if that is only a guess.
    guessed_target: Option<String>,
    files: Vec<ContextFile>,
}

impl Brief {
    pub fn new(settings: &Settings, task: &Task, request: &RunRequest, step: Step) -> Result<Self> {
        let (repo, memory) = (task.repo()?, Memory::load(task)?);
        let is_review_of_request = !request.edits() && task.head_ref.is_some();
        let head = if is_review_of_request { task.head.clone() } else { task.tip()? };
        let range = task.range(&head)?;
        let diff = range.patch(&repo, patch::Show::AsTheCloneDoes)?;
        let mut files = vec![ContextFile::new("diff.patch", diff.text())];
        if !diff.is_empty() {
            files.push(ContextFile::new("commits.txt", commits(&repo, &range)?));
        }
        // With nothing new and no thread to answer, the owner is asking for another whole look.
        let has_news = |old: &Range| *old != range || request.goals.contains(&CauseKind::Note);
        let mut reviewed = reviewed(&repo, task, request, &memory)?.filter(has_news);
        let patch_since = |old| range.patch_since(&repo, old, patch::Show::AsTheCloneDoes);
        let mut since = reviewed.as_ref().map(patch_since).transpose()?;
        // No patch shows that a request has lost a part of its changes to its target.
        if let Some((old, patch)) = reviewed.as_ref().zip(since.as_ref())
            && patch.is_empty()
            && !range.has_same_effect(&repo, old)?
        {
            (reviewed, since) = (None, None);
        }
        files.extend(
            since.iter().map(|since| ContextFile::new("since-last-review.patch", since.text())),
        );
        let feedback = Some(Drafts::read(task)?.feedback()).filter(|text| !text.is_empty());
        files.extend(feedback.map(|text| ContextFile::new("earlier-drafts.md", text)));
        let ticket = TicketLink::load(task)?
            .map(|link| ContextFile::new(TicketLink::CONTEXT_FILE, link.context()));
        for given in ticket.iter().chain(&request.context) {
            let name = free_name(&given.name, &files);
            files.push(ContextFile::new(name, mask::mask_credible(&given.text)));
        }

        let size = size::measure(since.as_ref().unwrap_or(&diff), &settings.config.size)?;
        let tier = step.model.unwrap_or(size.tier);
        let facts = prompt::Facts {
            task,
            request,
            range: &range,
            reviewed: reviewed.as_ref(),
            files: &files,
        };
        let (prompt, compaction) = prompt::render(settings, step.prompt, &facts)?;
        Ok(Self {
            model: request.model.clone().or_else(|| settings.config.model(request.harness, tier)),
            continuation: match step.resumes_session {
                true => memory.continuation(settings, request),
                false => Continuation::Fresh { why: None },
            },
            step,
            is_rereview: reviewed.is_some(),
            guessed_target: (task.target_source == TargetSource::Guess)
                .then(|| task.target.clone()),
            range,
            prompt,
            compaction,
            size,
            files,
        })
    }

    /// Replaces `_scratch/context/`, and keeps the commit that drafts will refer to.
    pub fn write_context(&self, task: &Task) -> Result<()> {
        let files = task.files();
        files.remove(CONTEXT)?;
        for file in &self.files {
            files.write(Path::new(CONTEXT).join(&file.name), file.text.as_bytes())?;
        }
        let head = &self.range.head;
        task.repo()?.set_ref(&task.own_ref(&format!("seen/{}", head.short())), head)
    }

    /// Such as "review of 2 files, 40 lines with sonnet, in a new session".
    pub fn headline(&self, request: &RunRequest) -> String {
        let size =
            format!("{}, {}", count(self.size.files, "file"), count(self.size.lines, "line"));
        let subject = match (self.size.files, self.is_rereview) {
            (_, true) => format!(" of what changed ({size})"),
            (0, false) => String::new(),
            (_, false) => format!(" of {size}"),
        };
        let model = self.model.as_ref().map(|model| format!(" with {model}")).unwrap_or_default();
        let guess =
            self.guessed_target.iter().map(|target| format!("; the target {target} is a guess"));
        format!(
            "A {}{subject}{model}, in {}{}",
            request.kind.recorded_as,
            self.continuation,
            String::from_iter(guess)
        )
    }
}

/// The version of the request that was last reviewed, if the clone still has it.
fn reviewed(
    repo: &Repo,
    task: &Task,
    request: &RunRequest,
    memory: &Memory,
) -> Result<Option<Range>> {
    let remembered = memory.reviewed.as_ref();
    let head = request.reviewed_before.as_ref().or(remembered.map(|range| &range.head));
    let Some(head) = head.filter(|_| request.kind == RunKind::Review) else { return Ok(None) };
    let Some(head) = repo.commit(head)? else { return Ok(None) };
    match remembered.filter(|range| range.head == head) {
        Some(range) => Ok(Some(range.clone())),
        None => Range::of(repo, &head, &task.base),
    }
}

/// With `--stat`, a partial clone fetches these commits' files now. The agent could not.
fn commits(repo: &Repo, range: &Range) -> Result<String> {
    let log =
        ["log", "--reverse", "--stat", "--no-show-signature", "--max-count=200", "--format=medium"];
    patch::git(repo)
        .args(log)
        .args(PLAIN)
        .arg(format!("{}..{}", range.merge_base, range.head))
        .arg("--")
        .text()
}

/// A path below the context folder that no other file has, in any letter case.
fn free_name(wanted: &str, taken: &[ContextFile]) -> String {
    let parts = wanted
        .split('/')
        .map(|part| slug(part).trim_matches(['.', '-']).chars().take(60).collect());
    let parts: Vec<String> = parts.filter(|part: &String| !part.is_empty()).collect();
    let mut name = match &parts[..] {
        [] => "unnamed".to_owned(),
        [only] => only.clone(),
        [folder, rest @ ..] => format!("{folder}/{}", rest.join("-")),
    };
    while taken.iter().any(|file| file.name.to_lowercase() == name.to_lowercase()) {
        name.push('_');
    }
    name
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_cannot_name_its_log_out_of_the_folder_or_over_the_diff() {
        let taken = [ContextFile::new("diff.patch", "")];
        for (wanted, name) in [
            ("jobs/test 1/3: [a].log", "jobs/test-1-3-a-.log"),
            ("/../x", "x"),
            ("", "unnamed"),
            ("Diff.patch", "Diff.patch_"),
        ] {
            assert_eq!(free_name(wanted, &taken), name);
        }
    }
}

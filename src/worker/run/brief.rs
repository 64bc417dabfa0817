//! All that is decided before a step: the files that the agent is given, its model, its session
//! and its prompt. Making one changes nothing, which is what `--dry-run` shows.

use super::Policy;
use crate::worker::history::History;
use crate::worker::history::lessons::Lessons;
use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;

use super::attachments::{Attachments, Given};
use super::prompt::Prompts;
use super::session::Memory;
use super::size::{self, Size};
use super::{
    CauseKind, ContextFile, Continuation, Exposure, Job, RunKind, RunRequest, Settings, Step,
    parts, prompt,
};
use crate::common::text::count;
use crate::common::{Confined, mask};
use crate::worker::drafts::{DRAFTS, Draft, Drafts};
use crate::worker::git::patch::{self, PLAIN, Patch};
use crate::worker::git::{Range, Repo};
use crate::worker::task::{SHARED, STATE, TargetSource, Task, TicketLink, slug};

pub const CONTEXT: &str = "_scratch/context";

const DIFF: &str = "diff.patch";
const COMMITS: &str = "commits.txt";
const EARLIER_DRAFTS: &str = "earlier-drafts.md";
/// No change has more folders with conventions of their own that are worth naming.
const MOST_CONVENTIONS: usize = 8;

/// What a session is about, where that is less than the whole task.
#[derive(Clone, Copy, Default)]
pub struct Focus<'a> {
    /// For [`Job::Find`], from 0.
    pub part: usize,
    /// For [`Job::Verify`].
    pub findings: &'a [Draft],
    /// The other serious findings, which its verdict must allow for.
    pub standing: &'a [Draft],
}

pub struct Brief {
    /// What the diff covers.
    pub range: Range,
    pub step: Step,
    pub model: Option<String>,
    pub continuation: Continuation,
    pub prompts: Prompts,
    /// Its number from 0, and how many there are.
    pub part: (usize, usize),
    pub(super) given: Given,
    size: Size,
    is_rereview: bool,
    /// The target branch, if that is only a guess.
    guessed_target: Option<String>,
    files: Vec<ContextFile>,
}

impl Brief {
    pub fn new(
        settings: &Settings,
        task: &Task,
        request: &RunRequest,
        step: Step,
        focus: Focus,
    ) -> Result<Self> {
        let (repo, memory) = (task.repo()?, Memory::load(task)?);
        let exposure = Exposure::load(task)?;
        let is_review_of_request = !request.edits() && task.head_ref.is_some();
        let head = if is_review_of_request { task.head.clone() } else { task.tip()? };
        let range = task.range(&head)?;
        let diff = range.patch(&repo, patch::Show::AsTheCloneDoes)?;
        let mut files = vec![ContextFile::new(DIFF, diff.text())];
        if !diff.is_empty() {
            files.push(ContextFile::new(COMMITS, commits(&repo, &range)?));
        }
        // With nothing new and no thread to answer, the owner is asking for another whole look.
        let has_news = |old: &Range| *old != range || request.goals.contains(&CauseKind::Note);
        let mut reviewed = reviewed(&repo, task, request, &memory)?
            .filter(|old| has_news(old) && step.job != Job::Verify);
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
        let to_read = since.as_ref().unwrap_or(&diff);
        let parts = if step.job == Job::Find {
            parts::split(to_read, &settings.config.size)?
        } else {
            vec![Vec::new()]
        };
        let part = (focus.part.min(parts.len() - 1), parts.len());
        let own_part = (part.1 > 1).then(|| to_read.of_files(&parts[part.0]));
        files.extend(own_part.iter().map(|patch| ContextFile::new("part.patch", patch.text())));
        let main_patch =
            files.iter().rfind(|file| file.name.ends_with(".patch")).map(|file| file.name.clone());
        let drafts = match step.job {
            Job::Verify => ContextFile::new("findings.md", findings(focus)),
            _ => ContextFile::new(
                EARLIER_DRAFTS,
                Drafts::read(task)?.feedback(&|draft| exposure.hides(request.outsiders, draft)),
            ),
        };
        files.extend(Some(drafts).filter(|file| !file.text.is_empty()));
        if step.job == Job::Find {
            // A review can do without them, and `agw-run stats` says why they cannot be read.
            let lessons = Lessons::of(&History::read(&settings.dirs).unwrap_or_default(), task);
            let page = lessons.for_review(task, own_part.as_ref().unwrap_or(to_read).paths());
            files.extend(
                (!page.is_empty())
                    .then(|| ContextFile::new("past-feedback.md", mask::mask_credible(&page))),
            );
        }
        let ticket = TicketLink::load(task)?
            .map(|link| ContextFile::new(TicketLink::CONTEXT_FILE, link.context()));
        for given in ticket.iter().chain(&request.context) {
            let name = free_name(&given.name, &files);
            files.push(ContextFile::new(name, mask::mask_credible(&given.text)));
        }

        let size = size::measure(to_read, &settings.config.size)?;
        let tier = step.model.unwrap_or(size.tier);
        let continuation = match step.resumes_session && part.1 == 1 {
            true => memory.continuation(settings, request, &exposure),
            false => Continuation::Fresh { why: None },
        };
        let given = memory.session.filter(|_| matches!(continuation, Continuation::Resume { .. }));
        let mut attachments =
            Attachments::for_session(given.map(|it| it.given).unwrap_or_default());
        let missing =
            attach(task, request, step, &exposure, &files, main_patch.as_deref(), &mut attachments);
        let facts = prompt::Facts {
            task,
            request,
            step,
            range: &range,
            reviewed: reviewed.as_ref(),
            files: &files,
            part,
            attachments: &attachments,
            missing: &missing,
            conventions: &conventions(task, own_part.as_ref().unwrap_or(to_read)),
        };
        let prompts = prompt::render(settings, &facts)?;
        Ok(Self {
            model: request.model.clone().or_else(|| settings.config.model(request.harness, tier)),
            continuation,
            step,
            is_rereview: reviewed.is_some(),
            guessed_target: (task.target_source == TargetSource::Guess)
                .then(|| task.target.clone()),
            range,
            prompts,
            part,
            given: attachments.given,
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
        let what = match (self.step.job, self.part) {
            (Job::Verify, _) if self.step.policy == Policy::Fix => {
                "Verifying the findings in a throw-away copy".into()
            }
            (Job::Verify, _) => "Verifying the findings by reading".into(),
            (_, (_, 1)) => format!("A {}{subject}", request.kind.recorded_as),
            (_, (part, of)) => {
                format!("Part {} of {of} of a {}{subject}", part + 1, request.kind.recorded_as)
            }
        };
        format!("{what}{model}, in {}{}", self.continuation, String::from_iter(guess))
    }
}

/// None if the file is missing or blank. Any agent may have written it.
pub(super) fn notes(folder: &Confined, name: &str) -> Option<String> {
    as_notes(&String::from_utf8_lossy(&folder.read(name).ok()??))
}

pub(super) fn as_notes(text: &str) -> Option<String> {
    Some(mask::mask_credible(text)).filter(|text| !text.trim().is_empty())
}

/// Returns the paths of the notes that do not exist.
fn attach(
    task: &Task,
    request: &RunRequest,
    step: Step,
    exposure: &Exposure,
    files: &[ContextFile],
    main_patch: Option<&str>,
    attachments: &mut Attachments,
) -> Vec<String> {
    let (shared, name) = task.shared_notes();
    let state = (step.job != Job::Verify)
        .then(|| (STATE.to_owned(), exposure.state(request.outsiders, task)));
    let mut missing = Vec::new();
    for (path, text) in
        state.into_iter().chain([(format!("{SHARED}/{name}"), notes(&shared, &name))])
    {
        match text {
            Some(text) => attachments.offer(path, &text),
            None => missing.push(path),
        }
    }
    let path = |name: &str| format!("{CONTEXT}/{name}");
    if step.job != Job::Verify && files.iter().all(|file| file.name != EARLIER_DRAFTS) {
        missing.push(path(EARLIER_DRAFTS));
    }
    let mut files = Vec::from_iter(files.iter().filter(|file| !file.text.is_empty()));
    files.sort_by_key(|file| (file.name == COMMITS, file.name.ends_with(".patch")));
    for ContextFile { name, text } in files {
        let is_main = main_patch == Some(name);
        match name.rsplit('.').next() {
            Some("patch") if !is_main => {}
            // A fix reads other people's text by itself, and most runs need no log.
            Some("md") if request.edits() && name != EARLIER_DRAFTS => attachments.name(path(name)),
            Some("log") => attachments.name(path(name)),
            _ => attachments.offer(path(name), text),
        }
    }
    missing
}

/// The instruction files at the top and above the changed files. A harness loads the top CLAUDE.md
/// at most.
fn conventions(task: &Task, patch: &Patch) -> Vec<String> {
    let above = patch.paths().flat_map(|path| Path::new(path).ancestors().skip(1));
    let folders = BTreeSet::from_iter(above.chain([Path::new("")]));
    let files = folders
        .into_iter()
        .flat_map(|folder| ["AGENTS.md", "CLAUDE.md"].map(|name| folder.join(name)));
    let found = files.filter(|file| file != "CLAUDE.md" && task.folder.join(file).is_file());
    // The request's author chose these names.
    let is_plain = |name: &String| {
        name.len() < 100 && name.chars().all(|c| c.is_ascii_alphanumeric() || "/._-@".contains(c))
    };
    found.map(|file| file.display().to_string()).filter(is_plain).take(MOST_CONVENTIONS).collect()
}

fn findings(Focus { findings, standing, .. }: Focus) -> String {
    let whole =
        |draft: &Draft| format!("## {DRAFTS}/{}\n\n{}\n\n", draft.file, draft.current.text.trim());
    let others = standing
        .iter()
        .map(|draft| format!("Not to be checked, and still standing: {}\n", draft.label()));
    findings.iter().map(whole).chain(others).collect()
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

//! Fills in the prompt templates. One in `~/.config/agw/prompts/` replaces the built-in one
//! of its name.

use super::attachments::{self, Attachments};
use crate::worker::history::rules::Rules;
use crate::worker::sandbox::services::Service;
use anyhow::Result;
use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, Error, ErrorKind, UndefinedBehavior, Value, context};
use std::sync::{Arc, Mutex, PoisonError};

use super::{CauseKind, ContextFile, Policy, RunRequest, Settings, Step};
use crate::common::error::Hint;
use crate::common::{store, text};
use crate::worker::drafts::Drafts;
use crate::worker::forge::TopicKind;
use crate::worker::git::{Range, filters};
use crate::worker::sandbox::rustup::Substitute;
use crate::worker::task::{Task, TaskKind, TicketLink};

/// Each file of `prompts/` by its name. `build.rs` lists them.
const BUILT_IN: &[(&str, &str)] = &include!(concat!(env!("OUT_DIR"), "/prompts.rs"));

pub struct Facts<'a> {
    pub task: &'a Task,
    pub request: &'a RunRequest,
    pub step: Step,
    pub range: &'a Range,
    pub reviewed: Option<&'a Range>,
    pub files: &'a [ContextFile],
    /// As [`super::Brief::part`].
    pub part: (usize, usize),
    pub attachments: &'a Attachments,
    /// The paths of notes that the task does not have.
    pub missing: &'a [String],
    pub conventions: &'a [String],
}

pub struct Prompts {
    /// What is the same for all tasks. As the system prompt it is cached across them, and a resumed
    /// session does not get it twice.
    pub standing: String,
    pub message: String,
    pub(super) compaction: String,
    /// For drafts that cannot be sent.
    pub(super) correction: String,
}

pub fn render(settings: &Settings, facts: &Facts) -> Result<Prompts> {
    let folder = settings.dirs.config.join("prompts");
    let hint = format!("correct or remove your template in {}", folder.display());
    let mut templates = Environment::new();
    templates.set_undefined_behavior(UndefinedBehavior::Strict);
    templates
        .set_syntax(SyntaxConfig::builder().trim_blocks(true).keep_trailing_newline(true).build()?);
    templates.set_loader(move |name| {
        let built_in = |name: &str| BUILT_IN.iter().find(|t| t.0 == name).map(|t| t.1.to_owned());
        if let Some(name) = name.strip_prefix("builtin/") {
            return Ok(built_in(name));
        }
        let own = store::read(&folder.join(name))
            .map_err(|error| Error::new(ErrorKind::InvalidOperation, format!("{error:#}")))?;
        let own =
            own.map(|own| text::without_bom(&String::from_utf8_lossy(&own)).replace("\r\n", "\n"));
        Ok(own.or_else(|| built_in(name)))
    });
    let standing = Arc::new(Mutex::new(Vec::new()));
    let collected = standing.clone();
    templates.add_filter("standing", move |text: &str| {
        collected.lock().unwrap_or_else(PoisonError::into_inner).push(text.trim().to_owned());
        ""
    });
    let variables = variables(settings, facts)?;
    let fill = |name: &str| {
        let filled =
            templates.get_template(&format!("{name}.md")).and_then(|t| t.render(variables.clone()));
        filled.hint(&hint)
    };
    let message = format!("{}\n\n{}", fill(facts.step.prompt)?.trim_end(), fill("context")?);
    let system = (!facts.request.edits()).then(|| fill("system")).transpose()?;
    let marked = standing.lock().unwrap_or_else(PoisonError::into_inner).clone();
    let standing = Vec::from_iter(system.map(|it| it.trim().to_owned()).into_iter().chain(marked))
        .join("\n\n");
    Ok(Prompts { standing, message, compaction: fill("compact")?, correction: fill("correct")? })
}

fn variables(settings: &Settings, facts: &Facts) -> Result<Value> {
    let Facts {
        task,
        request,
        step,
        range,
        reviewed,
        files,
        part,
        attachments,
        missing,
        conventions,
    } = *facts;
    let is_request = task.head_ref.is_some();
    let is_behind = is_request && !task.repo()?.is_ancestor(&task.head, &task.tip()?)?;
    let subject = match task.name.kind() {
        _ if is_request => "request",
        TaskKind::WorkItem
            if task.locator.as_ref().is_some_and(|it| it.kind == TopicKind::Issue) =>
        {
            "issue"
        }
        TaskKind::WorkItem => "ticket",
        _ => "adhoc",
    };
    let committer = if request.leave_uncommitted { "hooks" } else { "agent" };
    let config = settings.harness.sandbox.workspace.repo_config(&task.repo()?.name());
    let substitute = Substitute::of(&settings.harness.sandbox, task)?;
    let ticket = files.iter().find(|file| file.name == TicketLink::CONTEXT_FILE);
    let files = files.iter().filter(|file| !file.text.is_empty());
    Ok(context! {
            task => task.name.as_str(),
            kind => request.kind.recorded_as.to_string(),
            subject,
            repo => task.repo_name(),
            branch => task.branch.as_str(),
            target => task.target.as_str(),
            head => &*range.head,
            request_head => &*task.head,
            base => &*task.base,
            merge_base => &*range.merge_base,
            reviewed => reviewed.map_or("", |old| &old.head),
            is_own => task.is_own,
            is_behind,
            is_merging => task.is_merging(),
            has_remote => task.remote.is_some(),
            has_forge_access => request.access.is_some() && step.job != super::Job::Verify,
    may_run => step.policy == Policy::Fix,
        is_verifying => step.job == super::Job::Verify,
            threads => request.goals.contains(&CauseKind::Note),
            pipeline => request.goals.contains(&CauseKind::Job),
            conflict => request.goals.contains(&CauseKind::Conflict),
            committer,
            ticket => ticket.map(|file| text::printable(&file.text).trim().replace('\n', "\n> ")),
            instructions => request.instructions.as_deref().unwrap_or_default().trim(),
            files => files.map(|file| file.name.clone()).collect::<Vec<_>>(),
            rules => Rules::of(&settings.dirs, task)?.text()?,
        max_notes => settings.config.max_notes,
            next_draft => format!("{:02}", Drafts::read(task)?.next_number()),
        is_followup => request.only_instructions,
            filters => filters::required(task.git_config()?).collect::<Vec<_>>().join(", "),
            services => Service::all(&config).iter().map(Service::describe).collect::<Vec<_>>(),
            setup => config.setup,
    test => config.test.unwrap_or_default(),
    proof_timeout => text::duration(config.proof_timeout),
    part => part.0 + 1,
    parts => part.1,
    attached => attachments::as_data(&attachments.attached),
    unread => attachments.unread.clone(),
    unchanged => attachments.unchanged.clone(),
    missing => missing.to_vec(),
    conventions => conventions.to_vec(),
            toolchain => substitute.map(|it| it.to_string()).unwrap_or_default(),
        })
}

//! Fills in the prompt templates. One in `~/.config/agw/prompts/` replaces the built-in one
//! of its name.

use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, Error, ErrorKind, UndefinedBehavior, Value, context};

use super::{ContextFile, Goal, RunRequest};
use crate::common::error::Hint;
use crate::common::{store, text};
use crate::worker::App;
use crate::worker::drafts::Store;
use crate::worker::forge::TopicKind;
use crate::worker::git::{Range, filters};
use crate::worker::task::{Task, TaskKind};
use crate::worker::ticket::Link;

pub const BUILT_IN: [(&str, &str); 8] = [
    ("start.md", include_str!("../../../prompts/start.md")),
    ("review.md", include_str!("../../../prompts/review.md")),
    ("fix.md", include_str!("../../../prompts/fix.md")),
    ("triage.md", include_str!("../../../prompts/triage.md")),
    ("followup.md", include_str!("../../../prompts/followup.md")),
    ("drafts.md", include_str!("../../../prompts/drafts.md")),
    ("finish.md", include_str!("../../../prompts/finish.md")),
    ("compact.md", include_str!("../../../prompts/compact.md")),
];

pub struct Facts<'a> {
    pub task: &'a Task,
    pub request: &'a RunRequest,
    pub range: &'a Range,
    pub reviewed: Option<&'a Range>,
    pub files: &'a [ContextFile],
}

/// The run's prompt, and the instructions for a compaction.
pub fn render(app: &App, facts: &Facts) -> anyhow::Result<(String, String)> {
    let folder = app.dirs.config.join("prompts");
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
    let variables = variables(app, facts)?;
    let fill = |name: &str| {
        let filled =
            templates.get_template(&format!("{name}.md")).and_then(|t| t.render(variables.clone()));
        filled.hint(&hint)
    };
    let request = facts.request;
    let main = if request.only_instructions { "followup" } else { request.kind.name() };
    Ok((fill(main)?, fill("compact")?))
}

fn variables(app: &App, facts: &Facts) -> anyhow::Result<Value> {
    let Facts { task, request, range, reviewed, files } = *facts;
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
    let committer = match request.harness.get().can_commit() {
        _ if request.leave_uncommitted => "hooks",
        true => "agent",
        false => "worker",
    };
    let ticket = files.iter().find(|file| file.name == Link::CONTEXT_FILE);
    let files = files.iter().filter(|file| !file.text.is_empty());
    Ok(context! {
            task => task.name.as_str(),
            kind => request.kind.name(),
            subject,
            repo => task.repo_name(),
            branch => task.branch.as_str(),
            target => task.target.as_str(),
            head => range.head.as_str(),
            request_head => task.head.as_str(),
            base => task.base.as_str(),
            merge_base => range.merge_base.as_str(),
            reviewed => reviewed.map_or("", |old| &old.head),
            is_own => task.is_own,
            is_behind,
            is_merging => task.is_merging(),
            has_remote => task.remote.is_some(),
            has_forge_access => request.access.is_some(),
            threads => request.goals.contains(&Goal::Threads),
            pipeline => request.goals.contains(&Goal::Pipeline),
            conflict => request.goals.contains(&Goal::Conflict),
            committer,
            ticket => ticket.map(|file| text::printable(&file.text).trim().replace('\n', "\n> ")),
            instructions => request.instructions.as_deref().unwrap_or_default().trim(),
            files => files.map(|file| file.name.clone()).collect::<Vec<_>>(),
            max_notes => app.config.run.max_notes,
            next_draft => format!("{:02}", Store::open(task)?.next_number()),
    is_followup => request.only_instructions,
    filters => filters::required(task.git_config()?).collect::<Vec<_>>().join(", "),
        })
}

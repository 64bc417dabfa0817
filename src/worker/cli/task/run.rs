//! `agw-run TASK|URL`, `agw-run setup` and `agw-run prove`.

use std::io::{IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use clap::CommandFactory;

use super::report;
use crate::common::error::{problem, tell};
use crate::common::signals::Signals;
use crate::common::text;
use crate::common::typed::parse_duration;
use crate::worker::app::App;
use crate::worker::cli::{Cli, exit, which};
use crate::worker::feeds::forge::{Assignment, Wanted, look_up};
use crate::worker::harness::{Event, HarnessKind};
use crate::worker::run::{Outsiders, RunKind, RunRequest};
use crate::worker::task::{
    self, Task, TaskKind, TaskLock, TaskName, TaskSpec, TicketLink, resolve,
};
use crate::worker::workflow::{self, Driver};
use crate::worker::{drafts, queue};

/// Which task, and in which clone.
#[derive(Debug, Default, clap::Args)]
pub struct Which {
    /// mr-<repo>-<id>, wi-<repo>-<id>, adhoc-<repo>-<topic>, group/repo!12, or the URL of a merge
    /// request or issue [default: the task of the current folder]
    #[arg(value_name = "TASK|URL")]
    task: Option<String>,

    /// Your local clone of the repository [default: the current repository, or one of that name in the workspace]
    #[arg(long, value_name = "PATH", value_hint = clap::ValueHint::DirPath)]
    repo: Option<PathBuf>,

    /// The remote to fetch from [default: origin, or the only one]
    #[arg(long, value_name = "NAME")]
    remote: Option<String>,

    /// The branch to merge into [default: what the forge says, or the default branch]
    #[arg(long, value_name = "BRANCH")]
    target: Option<String>,
}

#[derive(Debug, Default, clap::Args)]
pub struct RunArgs {
    #[command(flatten)]
    which: Which,

    /// Your instructions for the agent
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    prompt: Option<String>,

    /// Do what --prompt says and no more, such as rewriting one draft
    #[arg(long, requires = "prompt")]
    only: bool,

    /// The kind of run [default: review for someone else's merge request, otherwise fix]
    #[arg(long, ignore_case = true)]
    kind: Option<RunKind>,

    /// The coding agent to run [default: claude]
    #[arg(long, ignore_case = true)]
    harness: Option<HarnessKind>,

    /// The model [default: chosen by the size of the diff]
    #[arg(long)]
    model: Option<String>,

    /// End the run after this long, such as 90s or 1h [default: 30m]
    #[arg(long, value_name = "DURATION", value_parser = parse_timeout)]
    timeout: Option<Duration>,

    /// End the run once it has cost this many US dollars [default: 5]
    #[arg(long, value_name = "USD", value_parser = parse_budget)]
    budget: Option<f64>,

    /// Set the task up and show the plan and the prompt, but run no agent
    #[arg(long)]
    dry_run: bool,
}

impl Which {
    /// The task, and what its forge says about it if it has one.
    fn find(&self, app: &App) -> Result<(TaskSpec, Option<Assignment>)> {
        let here = || which::here(&app.dirs).map(|name| name.to_string());
        let Some(typed) = &self.task.clone().or_else(here) else {
            let message = "name a TASK or a URL, since this folder does not belong to a task";
            Cli::command().error(clap::error::ErrorKind::MissingRequiredArgument, message).exit()
        };
        let known = typed.parse().ok().map(|name| Task::spelling(&app.dirs, name));
        let typed = known.as_ref().map_or(&**typed, TaskName::as_str);
        let (repo, remote) = (self.repo.as_deref(), self.remote.as_deref());
        let (assignment, notices) = look_up(&app.feeds(), &Wanted { typed, repo, remote })?;
        tell(&notices);
        let mut spec = match &assignment {
            Some(assignment) => assignment.spec.clone(),
            None => {
                let name = parse_name(typed);
                let clone = resolve::clone_for(&app.workspace(), &name, repo)?;
                TaskSpec::new(name, clone)
            }
        };
        spec.remote = self.remote.clone().or(spec.remote);
        spec.target = self.target.clone().or(spec.target);
        spec.attended = std::io::stdin().is_terminal();
        Ok((spec, assignment))
    }
}

impl RunArgs {
    /// As `agw-run TASK --only --prompt TEXT`.
    pub fn follow_up(task: &TaskName, prompt: String) -> Self {
        let which = Which { task: Some(task.to_string()), ..Which::default() };
        Self { which, prompt: Some(prompt), only: true, ..Self::default() }
    }

    pub fn run(self) -> Result<ExitCode> {
        self.run_locked(&App::load()?, None)
    }

    /// `lock` is the task's, if the caller holds it already.
    pub fn run_locked(self, app: &App, lock: Option<TaskLock>) -> Result<ExitCode> {
        let (spec, assignment) = self.which.find(app)?;
        let settings = app.workflow();
        // Before the set-up, so that a run which is refused leaves no task.
        let of_forge = assignment
            .map(|found| found.request(&app.feeds(), self.kind.unwrap_or(found.kind()), false))
            .transpose()?;
        let driver = set_up(&settings, &spec, lock)?;
        let task = &driver.task;
        let mut request = of_forge.unwrap_or_else(|| {
            let usual = if task.is_own { RunKind::Fix } else { RunKind::Review };
            let mut request = RunRequest::new(&app.config.run, self.kind.unwrap_or(usual));
            // A ticket, or an issue whose forge does not answer.
            if request.edits() && task.name.kind() == TaskKind::WorkItem {
                request.outsiders = Outsiders::Withheld;
            }
            request
        });
        request.harness = self.harness.unwrap_or(request.harness);
        request.timeout = self.timeout.or(request.timeout);
        request.budget = self.budget.or(request.budget);
        request.model = self.model;
        request.only_instructions = self.only;
        request.fingerprint = request.fingerprint.filter(|_| !self.only);
        request.instructions = self.prompt.filter(|prompt| !prompt.trim().is_empty());

        if self.dry_run {
            report::plan(task, &request, &driver.first_brief(&request)?)?;
            return Ok(ExitCode::SUCCESS);
        }
        need_something_to_do(task, &request)?;
        let signals = Signals::install()?;
        let stop = || signals.count() > 0;
        let mut show = |event: &Event| report::progress(task, event);
        let outcome = driver.run(request, &stop, &mut show)?;
        let shown = report::outcome(task, &outcome, &app.dirs);
        queue::refresh(&app.queue())?;
        shown?;
        Ok(exit::of_ending(&outcome.ending))
    }
}

/// Prints the folder alone, for `cd "$(agw-run setup TASK)"`.
pub fn set_up_only(app: &App, which: &Which) -> Result<()> {
    let (spec, assignment) = which.find(app)?;
    let settings = app.workflow();
    let Driver { task, lock: _lock, .. } = set_up(&settings, &spec, None)?;
    if let Some(assignment) = assignment {
        drafts::Store::sync(&task)?.saw(drafts::Author::Owner, &assignment.last_notes())?;
    }
    Ok(writeln!(std::io::stdout(), "{}", task.folder.display())?)
}

/// The set-up brings the request's latest head.
pub fn prove(app: &App, which: &Which) -> Result<()> {
    let (settings, spec) = (app.workflow(), which.find(app)?.0);
    let (driver, signals) = (set_up(&settings, &spec, None)?, Signals::install()?);
    let (task, name) = (&driver.task, &spec.name);
    let said = match driver
        .prove(&|| signals.count() > 0, &mut |event| report::progress(task, event))?
    {
        true => format!("Next: agw-run drafts {name}"),
        false => format!(
            "Nothing ran: no draft of {name} has a `proof` script, and tests run only if the task has its own commits and `test` is set under [repo.NAME]."
        ),
    };
    Ok(writeln!(anstream::stdout(), "{said}")?)
}

fn set_up<'a>(
    settings: &'a workflow::Settings,
    spec: &TaskSpec,
    lock: Option<TaskLock>,
) -> Result<Driver<'a>> {
    let lock = lock.map_or_else(|| Driver::lock(settings, spec), Ok)?;
    tell(&lock.notices);
    let driver = Driver::set_up(settings, spec, lock)?;
    tell(&driver.notices);
    Ok(driver)
}

/// A model would be paid to find out that nobody has said what the task is.
fn need_something_to_do(task: &Task, request: &RunRequest) -> Result<()> {
    let has_notes = || {
        let names = task.files().list(task::SCRATCH);
        names.iter().any(|name| !matches!(&**name, ".gitignore" | "context" | "drafts" | "history"))
    };
    let has_instructions = request.instructions.is_some() || !request.context.is_empty();
    let has_instructions = has_instructions || TicketLink::load(task)?.is_some();
    if !request.edits() || task.head_ref.is_some() || has_instructions || has_notes() {
        return Ok(());
    }
    let state = task.folder.join(task::SCRATCH).join("STATE.md");
    Err(problem(
        format!("{} has no instructions", task.name),
        format!("add --prompt TEXT, or write it in {}", state.display()),
    ))
}

/// Exits as for any other mistake on the command line. The word may be a mistyped command.
fn parse_name(typed: &str) -> TaskName {
    typed.parse().unwrap_or_else(|why| {
        let mut cli = Cli::command();
        let commands = cli.get_subcommands().map(clap::Command::get_name);
        let hint =
            text::nearest(typed, commands).map_or(why, |near| format!("did you mean `{near}`?"));
        let message = format!("'{}' is not a task or a command: {hint}", text::one_line(typed, 80));
        cli.error(clap::error::ErrorKind::InvalidValue, message).exit()
    })
}

fn parse_timeout(typed: &str) -> Result<Duration, String> {
    let timeout = Some(parse_duration(typed)?).filter(|timeout| !timeout.is_zero());
    timeout.ok_or_else(|| "give a time above 0, such as 30m".into())
}

fn parse_budget(typed: &str) -> Result<f64, String> {
    let amount = typed.trim().trim_start_matches('$').parse::<f64>().ok();
    let amount = amount.filter(|usd| *usd > 0.0 && usd.is_finite());
    amount.ok_or_else(|| "give an amount above 0, such as 2 or 0.50".into())
}

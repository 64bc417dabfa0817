//! The agents' command-line programs. Each is a folder that implements [`Harness`].

mod claude;
mod codex;
mod ending;
mod event;
mod prices;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

pub use claude::own_sessions_hook;
pub use ending::Ending;
pub use event::{Denial, Event};
pub use prices::Price;

use super::sandbox::{self, Access, HarnessAccess, RunSandbox};
use super::task::Task;
use crate::common::dirs::Dirs;
use crate::common::error::{Hint, problem};
use crate::common::process::{Pipe, Process, find_program, own_program};
use crate::common::store;
use crate::guard::audit;

registry! {
    #[derive(Default, Serialize, Deserialize, clap::ValueEnum)]
    #[serde(rename_all = "lowercase")]
    pub enum HarnessKind: dyn Harness {
        #[default]
        Claude => claude::Claude,
        Codex => codex::Codex,
    }
}

#[derive(Clone, Debug)]
pub struct Settings {
    pub dirs: Dirs,
    pub sandbox: sandbox::Settings,
    /// By model, for a harness that reports only tokens.
    pub prices: BTreeMap<String, Price>,
}

impl Settings {
    /// A harness's program for a check: with the environment of a run, and outside any repository.
    fn for_check(&self, program: PathBuf) -> Process {
        let process = Process::new(program).dir("/").limit(CHECK_TIMEOUT).env_clear();
        process.envs(sandbox::environment::inherited(&self.sandbox))
    }
}

const CHECK_TIMEOUT: Duration = Duration::from_secs(60);

/// How capable a model a run gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Tier {
    Small,
    Medium,
    Large,
}

pub trait Harness: Sync {
    /// Its version, or why it cannot run safely here, with the remedy. It calls no model.
    fn check(&self, settings: &Settings) -> Result<String>;

    /// Its own folder in the home folder, unless a variable moves it.
    fn usual_folder(&self) -> &'static str;

    fn folder(&self, home: &Path) -> PathBuf {
        let moved = std::env::var_os(self.home_variable()).filter(|dir| !dir.is_empty());
        moved.map_or_else(|| home.join(self.usual_folder()), PathBuf::from)
    }

    /// The variable that moves its own folder.
    fn home_variable(&self) -> &'static str;

    /// The variables with which the owner may be logged in.
    fn login_variables(&self) -> &'static [&'static str];

    /// How the owner is logged in, or the remedy. It calls no model.
    fn login(&self, settings: &Settings) -> Result<String>;

    /// What it needs of the owner's files for turns in these sessions.
    fn access(&self, settings: &Settings, task: &Task, sessions: &[&str]) -> Result<HarnessAccess>;

    /// None leaves the choice to the harness.
    fn default_model(&self, tier: Tier) -> Option<&'static str>;

    /// One headless turn behind the guard, which sends every command into the sandbox.
    fn start(&self, launch: &Launch) -> Result<(Process, Box<dyn Reader>)>;

    /// None if the session is gone, or if this harness does not resume. A follow-up then
    /// starts fresh from STATE.md.
    fn session_file(&self, settings: &Settings, session: &str) -> Option<SessionFile>;

    /// The owner's own session in the task's folder, for `Process::foreground`. It has the
    /// interactive policy, and runs no hook or MCP server of the project's unless `is_trusted`.
    fn interactive(&self, task: &Task, session: Option<&str>, is_trusted: bool) -> Result<Process>;
}

/// Follows the output of one turn.
pub trait Reader {
    /// An error means that the guard or the sandbox is missing, and ends the run at once.
    fn line(&mut self, pipe: Pipe, line: &str) -> Result<Vec<Event>>;

    /// How many commands must have arrived in the sandbox by now. If fewer have, the run ends.
    fn least_arrivals(&self) -> usize;

    /// In USD, what the turn has cost so far. It is asked many times a second, and is None for a
    /// harness that keeps to [`Launch::budget`] by itself.
    fn spent(&mut self) -> Option<f64> {
        None
    }

    /// `status` is None if the turn was cut short.
    fn finish(self: Box<Self>, status: Option<ExitStatus>) -> Report;
}

pub struct Launch<'a> {
    pub settings: &'a Settings,
    pub task: &'a Task,
    pub role: Role,
    /// The instructions for every turn.
    pub standing: &'a str,
    pub turn: Turn<'a>,
    pub session: Session<'a>,
    pub model: Option<&'a str>,
    /// In USD, for this turn.
    pub budget: Option<f64>,
    pub guard: &'a Guard,
    pub sandbox: &'a RunSandbox,
    /// A folder for settings files, which the agent can only read.
    pub settings_dir: &'a Path,
}

/// How much of its own system prompt and tools a harness brings.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// All that it has for changing a project. [`Launch::standing`] is added to that.
    Develop,
    /// Tools to read, write, edit and run. [`Launch::standing`] is the whole system prompt.
    Experiment,
    /// As that, without editing.
    Read,
}

#[derive(Clone, Copy)]
pub enum Turn<'a> {
    Work { prompt: &'a str },
    Compact { instructions: &'a str },
}

#[derive(Clone, Copy)]
pub enum Session<'a> {
    /// A harness that picks ids itself ignores this one, and reports its own.
    New(&'a str),
    Resume(&'a str),
}

/// The hook's command line. A harness adds `--harness` or `--skill`.
pub struct Guard {
    pub program: PathBuf,
    pub args: Vec<String>,
}

impl Guard {
    pub fn new(policy: &str, task: &Path) -> Result<Self> {
        let args = ["hook", "--policy", policy, "--task", &task.to_string_lossy()];
        Ok(Self { program: Self::program()?, args: args.map(str::to_owned).into() })
    }

    /// Has the guard judge one call. An empty file in its place would succeed and print nothing.
    pub fn prove() -> Result<()> {
        // So that the owner's log of decisions does not get this one.
        let state = tempfile::tempdir()?;
        let Self { program, args } = Self::new("review", state.path())?;
        let event = serde_json::json!({"hook_event_name": "PreToolUse", "cwd": state.path(),
        "tool_name": "Bash", "tool_input": {"command": "'"}});
        let guard = Process::new(&program).args(args).env("XDG_STATE_HOME", state.path());
        let said = guard.input(event.to_string()).limit(Duration::from_secs(30)).text();
        let verdict: serde_json::Value =
            serde_json::from_str(&said.unwrap_or_default()).unwrap_or_default();
        match verdict["hookSpecificOutput"]["permissionDecision"].as_str() {
            Some(_) => Ok(()),
            None => Err(problem(
                format!("{} did not answer a test call", program.display()),
                "run install.sh again",
            )),
        }
    }

    /// What the guard needs where the harness starts it.
    pub fn files(dirs: &Dirs) -> Result<Vec<(PathBuf, Access)>> {
        let policies = dirs.config.join("policies");
        // Each may be a link, and without it the guard would take the built-in policy.
        let read = store::entries(&policies).chain([policies, Self::program()?]);
        let log = audit::make_room(dirs).ok().map(|log| (log, Access::Write));
        Ok(read.map(|path| (path, Access::Read)).chain(log).collect())
    }

    /// The `agw-guard` beside this `agw-run`.
    pub fn program() -> Result<PathBuf> {
        let program = own_program()?.with_file_name("agw-guard");
        match program.is_file() {
            true => Ok(program),
            false => Err(problem(
                format!("there is no {}", program.display()),
                "install both programs into one folder, as install.sh does",
            )),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Report {
    pub ending: Ending,
    pub session: Option<String>,
    /// In USD, of this turn alone.
    pub cost: Option<f64>,
    /// Set by a compaction that worked.
    pub summary: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SessionFile {
    pub path: PathBuf,
    pub bytes: u64,
    pub bytes_since_compaction: u64,
    /// In USD, of the whole session.
    pub cost: f64,
}

/// Where a harness's program is. A task's folder is never searched.
pub fn locate(program: &str, how_to_install: &str) -> Result<PathBuf> {
    find_program(program, std::env::var_os("PATH"))
        .with_context(|| format!("cannot find {program} on PATH"))
        .hint(how_to_install)
}

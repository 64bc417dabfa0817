//! `agw-run doctor`: tries each thing that a run depends on, and gives the remedy where it fails.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use anstyle::AnsiColor;
use anyhow::{Context, Result};
use jiff::Timestamp;

use crate::common::dirs::Dirs;
use crate::common::error::{self, Hint, problem};
use crate::common::process::Process;
use crate::common::{store, text};
use crate::worker::app::App;
use crate::worker::app::config::Config;
use crate::worker::cli::exit_code;
use crate::worker::feeds::tickets::TicketFeed;
use crate::worker::forge::{Checkup, ForgeApi, ForgeConfig, Remote};
use crate::worker::git::{Fetch, FetchLimit, Repo, check_identity, clones};
use crate::worker::harness::{self, Guard};
use crate::worker::history::rules::Rules;
use crate::worker::http::{ApiError, Gap};

/// The first with `GIT_CONFIG_GLOBAL`.
const OLDEST_GIT: &str = "2.32";
const CLONES_AT_ONCE: usize = 8;

#[derive(Default)]
pub struct Report {
    failures: usize,
}

impl Report {
    pub fn add(&mut self, what: &str, found: Result<String>) -> std::io::Result<()> {
        self.failures += usize::from(found.is_err());
        let (colour, mark, said) = match found {
            Ok(said) => (AnsiColor::Green, "ok", text::printable(&said)),
            Err(error) => (AnsiColor::Red, "FAIL", error::describe(&error)),
        };
        Self::print(colour, mark, what, &said)
    }

    /// What will not work, and what could not be tried.
    fn add_checkup(&mut self, what: &str, found: Checkup) -> std::io::Result<()> {
        for gap in by_cause(found.gaps) {
            self.add(what, Err(anyhow::anyhow!(gap)))?;
        }
        for limit in by_cause(found.limits) {
            Self::print(AnsiColor::Yellow, "note", what, &text::printable(&limit))?;
        }
        if found.untried.is_empty() {
            return Ok(());
        }
        let untried = text::list(found.untried.into_iter().map(str::to_owned), "or");
        let why = if found.lacks_list { "a list could not be read" } else { "agw found none" };
        Self::print(
            AnsiColor::Yellow,
            "note",
            what,
            &format!("not tried, since {why}: reading {untried}"),
        )
    }

    fn print(colour: AnsiColor, mark: &str, what: &str, said: &str) -> std::io::Result<()> {
        let (style, said) = (colour.on_default().bold(), said.replace('\n', "\n                "));
        writeln!(anstream::stdout(), "{style}{mark:<6}{style:#}{what:<10}{said}")
    }
}

/// One text for each cause, with all that it keeps from working.
fn by_cause(gaps: Vec<Gap>) -> Vec<String> {
    let mut effects: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for Gap { cause, needed_for } in gaps {
        effects.entry(cause).or_default().insert(needed_for);
    }
    let describe =
        |(cause, effects)| format!("{cause}\nWill not work: {}", text::list(effects, "and"));
    effects.into_iter().map(describe).collect()
}

pub fn run(live: bool) -> Result<ExitCode> {
    let (dirs, mut report) = (Dirs::from_env()?, Report::default());
    let (config, found) = match Config::load(&dirs) {
        Ok(config) if Config::path(&dirs).exists() => {
            (config, Ok(Config::path(&dirs).display().to_string()))
        }
        Ok(config) => (config, Ok("none, so the defaults apply".to_owned())),
        Err(error) => (Config::parse("", Path::new(""), &dirs.home)?, Err(error)),
    };
    report.add("config", found)?;
    let app = App { dirs, config };
    let agent = app.config.run.harness;
    report.add("git", git())?;
    report.add("state", state(&app))?;
    let installed = agent.check(&app.harness());
    let is_installed = installed.is_ok();
    report.add("agent", installed)?;
    if is_installed {
        report.add("login", agent.login(&app.harness()))?;
    }
    report.add("sandbox", crate::worker::sandbox::check(&app.harness().sandbox))?;
    report.add("guard", guard())?;
    let can_run = report.failures == 0;
    for fault in Rules::all(&app.dirs).filter_map(|rules| rules.and_then(|it| it.text()).err()) {
        report.add("rules", Err(fault))?;
    }
    report.add("hook", harness::own_sessions_hook(&app.harness()))?;
    for forge in &app.config.forges {
        check_forge(&app, forge, &mut report)?;
    }
    for source in &app.config.tickets {
        let (summary, checkup) = TicketFeed::new(app.feeds().into(), source.clone()).examine();
        summary.into_iter().try_for_each(|summary| report.add("tickets", Ok(summary)))?;
        report.add_checkup("tickets", checkup)?;
    }
    check_clones(&app, &mut report)?;
    match (live, can_run) {
        (true, true) => super::live::prove(&app, &mut report)?,
        (true, false) => report.add("live", Err(problem("not tried", "fix the above first")))?,
        (false, _) => {}
    }
    Ok(exit_code(report.failures == 0))
}

fn git() -> Result<String> {
    let said = Process::git("/").arg("version").text()?;
    let version = said.split(' ').nth(2).unwrap_or_default();
    if !text::is_at_least(version, OLDEST_GIT) {
        return Err(problem(
            format!("git {version} is too old"),
            format!("install {OLDEST_GIT} or later"),
        ));
    }
    Ok(version.to_owned())
}

fn state(app: &App) -> Result<String> {
    let trial = app.dirs.state.join("doctor");
    store::write_atomic(&trial, b"trial")
        .hint("make that folder writable, or set XDG_STATE_HOME")?;
    store::remove(&trial)?;
    Ok(app.dirs.state.display().to_string())
}

fn guard() -> Result<String> {
    let (program, reinstall) = (Guard::program()?, "run install.sh again");
    let version = Process::new(&program).arg("--version").text().hint(reinstall)?;
    if !version.ends_with(env!("CARGO_PKG_VERSION")) {
        return Err(problem(format!("{version} is not the same release as agw-run"), reinstall));
    }
    let tested = Process::new(&program).arg("selftest").run().ok();
    tested.context("the guard's self-test fails").hint("`agw-guard selftest` shows why")?;
    Ok(format!("{} passes its self-test", program.display()))
}

fn check_forge(app: &App, forge: &ForgeConfig, report: &mut Report) -> std::io::Result<()> {
    let (api, said) = match log_in(forge) {
        Ok(found) => found,
        Err(error) => return report.add("forge", Err(error)),
    };
    let remotes = Remote::all_in(&app.config.workspace);
    let projects =
        BTreeSet::from_iter(remotes.iter().filter_map(|remote| remote.project_on(forge)));
    let since = Timestamp::now().checked_sub(app.config.queue.idle_after).unwrap_or_default();
    let checkup = api.check_up(&Vec::from_iter(projects), since.max(Timestamp::UNIX_EPOCH));
    let reads =
        if checkup.gaps.is_empty() { "; its reads work, and no write was tried" } else { "" };
    report.add("forge", Ok(said + reads))?;
    report.add_checkup("forge", checkup)
}

fn log_in(forge: &ForgeConfig) -> Result<(ForgeApi, String)> {
    let explain = |error: ApiError| {
        let remedy = match error {
            ApiError::Unauthorized | ApiError::NoToken(_) => forge.token_remedy(),
            _ => "check the forge's url in the config, and your connection".to_owned(),
        };
        problem(format!("{}: {error}", forge.name()), remedy)
    };
    let api = ForgeApi::connect(forge).map_err(explain)?;
    let agents = forge.agent_access().map_err(explain)?.map(|_| ", and a token for agents");
    let said = format!("{} as {}{}", forge.name(), api.me, agents.unwrap_or_default());
    Ok((api, said))
}

fn check_clones(app: &App, report: &mut Report) -> std::io::Result<()> {
    let found = clones::find(&app.config.workspace);
    if found.is_empty() {
        let workspace = app.config.workspace.display();
        report.add(
            "clone",
            Ok(format!("none in {workspace}; set `workspace`, or run agw-run inside one")),
        )?;
    }
    for batch in found.chunks(CLONES_AT_ONCE) {
        std::thread::scope(|scope| {
            let checks: Vec<_> = batch.iter().map(|folder| scope.spawn(|| clone(folder))).collect();
            let mut results = checks.into_iter().filter_map(|check| check.join().ok());
            results.try_for_each(|result| report.add("clone", result))
        })?;
    }
    Ok(())
}

fn clone(folder: &Path) -> Result<String> {
    let check = || -> Result<String> {
        let repo = Repo::open(folder)?;
        check_identity(repo.git())?;
        let Some(remote) = repo.choose_remote(None)? else { return Ok("no remote".into()) };
        let lock = repo.lock()?;
        let fetch_limit = &FetchLimit::at_most(Duration::from_secs(20));
        Fetch { repo: &repo, remote: &remote, lock: &lock, attended: false, fetch_limit }
            .try_out()?;
        Ok(format!("{remote} answers without a prompt"))
    };
    let name = folder.display();
    check().map(|said| format!("{name}: {said}")).with_context(|| name.to_string())
}

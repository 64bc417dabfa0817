//! Whether Claude Code can run safely here, found out before anything is spent.

use std::path::PathBuf;

use anyhow::Result;

use super::login::Login;
use crate::common::error::{Hint, problem};
use crate::common::process::Process;
use crate::common::text::is_at_least;
use crate::common::typed::from_home;
use crate::worker::harness::{Settings, locate};

/// The release that the guard and the sandbox were tested on. Older ones ignore settings that
/// they do not know, such as the one that makes a crashed guard block a call.
const OLDEST: &str = "2.1.358";

pub const LOG_IN: &str = "run `claude` and log in, or set ANTHROPIC_API_KEY";

fn claude(settings: &Settings) -> Result<Process> {
    Ok(settings.for_check(super::program()?).envs(Login::find(settings)?.variables))
}

pub fn version(settings: &Settings) -> Result<String> {
    let said = claude(settings)?.arg("--version").text().hint("reinstall Claude Code")?;
    let version = said.split_whitespace().next().unwrap_or_default();
    new_enough(version)?;
    Ok(version.to_owned())
}

pub fn new_enough(version: &str) -> Result<()> {
    if is_at_least(version, OLDEST) {
        return Ok(());
    }
    let cause = format!("Claude Code {version} is too old; agw needs {OLDEST} or later");
    Err(problem(cause, "run `claude update`"))
}

/// The guard reads commands as bash does, so the owner's zsh or fish must not run them.
pub fn bash() -> Result<PathBuf> {
    locate("bash", "install bash")
}

pub fn login(settings: &Settings) -> Result<String> {
    let helpers = serde_json::to_string(&Login::find(settings)?.helpers)?;
    let status = claude(settings)?.args(["--settings", &helpers, "auth", "status"]).output()?;
    let status: serde_json::Value = serde_json::from_slice(&status.stdout).unwrap_or_default();
    match status["loggedIn"].as_bool() {
        Some(true) => Ok(format!("logged in ({})", status["authMethod"].as_str().unwrap_or("?"))),
        _ => Err(problem("Claude Code is not logged in", LOG_IN)),
    }
}

/// The state of the hook in the owner's own sessions. A run registers its own.
pub fn own_sessions_hook(settings: &Settings) -> Result<String> {
    let owners = super::owners_settings(settings)?;
    let groups = owners["hooks"]["PreToolUse"].as_array().into_iter().flatten();
    let hooks = groups.filter_map(|group| group["hooks"].as_array()).flatten();
    let mut lines = hooks.filter_map(|hook| match (hook["command"].as_str()?, &hook["args"]) {
        (program, serde_json::Value::Array(_)) => Some(vec![program.to_owned()]),
        (line, _) => shlex::split(line),
    });
    let is_guard = |program: &String| program.ends_with("agw-guard");
    let Some(program) = lines.find_map(|words| words.into_iter().next().filter(is_guard)) else {
        return Ok("runs are guarded; `agw-guard install` would guard your own sessions too".into());
    };
    if owners["disableAllHooks"] == true {
        let cause = "disableAllHooks switches the guard off in your own sessions";
        return Err(problem(cause, "remove that setting"));
    }
    let is_path = program.contains('/');
    let program =
        if is_path { from_home(program.as_ref(), &settings.dirs.home) } else { program.into() };
    match Process::new(program).arg("--version").run() {
        Ok(()) => Ok("runs and your own sessions are guarded".into()),
        Err(error) => Err(problem(
            format!("the hook in your own sessions is broken: {error:#}"),
            "run `agw-guard install` again",
        )),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn versions_compare_as_numbers() {
        for (version, is_new) in
            [("2.1.358", true), ("2.10.0", true), ("2.1.99", false), ("", false)]
        {
            assert_eq!(super::new_enough(version).is_ok(), is_new, "{version}");
        }
    }
}

//! One event in, one decision out.

use std::ffi::OsString;
use std::io::{IsTerminal, Write};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde_json::json;

use super::{Harness, HookOptions, Scope};
use crate::common::dirs::Dirs;
use crate::common::error::problem;
use crate::guard::effects::refusal;
use crate::guard::event::Event;
use crate::guard::judge::{Decision, Verdict, judge};
use crate::guard::policy::{Base, Policy};
use crate::guard::{audit, explain};

/// Parses the usual arguments by hand, since building clap's parser takes longer than a verdict.
pub fn usual_options(args: impl Iterator<Item = OsString>) -> Option<HookOptions> {
    let mut args = args.peekable();
    args.next_if(|first| first == "hook");
    let scope = Scope { policy: "review".into(), task: None, tmp: Vec::new(), sandboxed: false };
    let mut options = HookOptions { scope, harness: Harness::Claude, skill: Vec::new(), exit: 0 };
    while let Some(flag) = args.next() {
        if flag == "--sandboxed" {
            options.scope.sandboxed = true;
            continue;
        }
        let value = args
            .next()?
            .into_string()
            .ok()
            .filter(|value| !value.starts_with('-') && !value.is_empty())?;
        match (flag.to_str()?, value.as_str()) {
            ("--policy", _) => options.scope.policy = value,
            ("--task", _) => options.scope.task = Some(value.into()),
            ("--tmp", _) => options.scope.tmp.push(value.into()),
            ("--skill", _) => options.skill.push(value),
            ("--exit", _) => options.exit = value.parse().ok()?,
            ("--harness", "claude") => options.harness = Harness::Claude,
            ("--harness", "codex") => options.harness = Harness::Codex,
            _ => return None,
        }
    }
    Some(options)
}

pub fn run(options: &HookOptions, dirs: &Dirs) -> anyhow::Result<()> {
    if std::io::stdin().is_terminal() {
        return Err(problem(
            "the hook expects a JSON event from Claude Code or Codex, not input from a terminal",
            "try `agw-guard check 'git push'` or `agw-guard --help`",
        ));
    }
    let (event, name) = (Event::read(std::io::stdin().lock()), options.scope.policy.as_str());
    let failed = |error: &anyhow::Error| {
        let verdict =
            if Policy::seems_interactive(name, dirs) { Verdict::Ask } else { Verdict::Deny };
        Decision::because(verdict, "", refusal(format!("{error:#}"), ""))
    };
    let decision = match &event {
        Ok(event) => decide(event, options, dirs).unwrap_or_else(|error| failed(&error)),
        Err(error) => failed(error),
    };
    // A full disk must not change the verdict.
    let _ = audit::append(dirs, &audit::Entry::new(event.as_ref().ok(), name, &decision));
    let verdict = match (options.harness, decision.verdict) {
        // Codex treats `allow` and `ask` as failures of the hook.
        (_, Verdict::None) | (Harness::Codex, Verdict::Allow) => return Ok(()),
        (Harness::Codex, _) => Verdict::Deny,
        (Harness::Claude, verdict) => verdict,
    };
    let output = json!({"hookSpecificOutput": {
        "hookEventName": "PreToolUse",
        "permissionDecision": verdict,
        "permissionDecisionReason": explain::for_agent(&decision),
    }});
    Ok(std::io::stdout().write_all(format!("{output}\n").as_bytes())?)
}

fn decide(event: &Event, options: &HookOptions, dirs: &Dirs) -> anyhow::Result<Decision> {
    let policy = options.scope.policy(dirs)?;
    let project = std::env::var_os("CLAUDE_PROJECT_DIR").filter(|folder| !folder.is_empty());
    let mut task = project.map_or_else(|| event.cwd.clone(), PathBuf::from);
    // The owner's session goes on after its folder is deleted.
    while policy.base == Base::Interactive && !task.exists() && task.pop() {}
    let mut place = options.scope.place(task, &policy, dirs)?;
    place.skills.clone_from(&options.skill);
    let started = Instant::now();
    let mut decision = judge(event, &policy, &place);
    // Finding the remedy judges the call again, and a slow hook would time out.
    if decision.verdict == Verdict::Deny && started.elapsed() < Duration::from_millis(250) {
        decision.remedy = explain::safe_remedy(&decision, &policy, &|it| judge(event, it, &place));
    }
    Ok(decision)
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::super::{Cli, Command};
    use super::*;

    #[test]
    fn the_quick_reading_of_arguments_agrees_with_clap() {
        for line in [
            "",
            "hook",
            "--policy fix --task a",
            "hook --tmp a --sandboxed --tmp b",
            "hook --harness codex --tmp t --skill a --skill b --exit 7",
        ] {
            let cli = Cli::parse_from(["agw-guard"].into_iter().chain(line.split_whitespace()));
            let options =
                if let Some(Command::Hook(options)) = cli.command { options } else { cli.hook };
            assert_eq!(usual_options(line.split_whitespace().map(OsString::from)), Some(options));
        }
        for line in ["check x", "--policy", "--policy=fix", "--harness other", "--help"] {
            assert_eq!(usual_options(line.split_whitespace().map(OsString::from)), None);
        }
    }
}

//! Adds the hook to Claude Code's settings, or removes it, and keeps the rest.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Context;
use serde_json::{Value, json};

use crate::common::dirs::Dirs;
use crate::common::error::{Hint, problem};
use crate::common::store;
use crate::common::text::without_bom;
use crate::guard::policy::{Base, Policy};

#[derive(clap::Args)]
pub struct Settings {
    /// Claude Code's settings [default: ~/.claude/settings.json, or in $CLAUDE_CONFIG_DIR]
    #[arg(long, value_name = "FILE")]
    settings: Option<PathBuf>,
}

fn is_guard(hook: &Value) -> bool {
    let command = hook["command"].as_str().unwrap_or_default();
    let first =
        shlex::split(command).and_then(|words| words.into_iter().next()).unwrap_or_default();
    [command, &first].iter().any(|program| Path::new(program).ends_with("agw-guard"))
}

/// Returns the index of the first group that held only the guard.
fn remove_guard(groups: &mut Vec<Value>) -> Option<usize> {
    let only_guard = |group: &Value| {
        group["hooks"]
            .as_array()
            .is_some_and(|hooks| !hooks.is_empty() && hooks.iter().all(is_guard))
    };
    let position = groups.iter().position(only_guard);
    groups.retain(|group| !only_guard(group));
    for hooks in groups.iter_mut().filter_map(|group| group.get_mut("hooks")?.as_array_mut()) {
        hooks.retain(|hook| !is_guard(hook));
    }
    position
}

impl Settings {
    pub fn install(&self, policy: &str, dirs: &Dirs) -> anyhow::Result<()> {
        let loaded = Policy::load(policy, dirs)?;
        if loaded.base != Base::Interactive {
            return Err(problem(
                format!(
                    "`{policy}` is for headless runs, and would deny most of what your own sessions do"
                ),
                "name a policy that extends `interactive`, or leave out --policy",
            ));
        }
        let file = loaded.file.filter(|_| Policy::is_path(policy));
        let policy = file.map_or_else(|| policy.to_owned(), |file| file.display().to_string());
        let program = std::env::current_exe().context("cannot find agw-guard's own path")?;
        // Older versions of Claude Code ignore `args`, so this is one string.
        let command = shlex::try_join([&*program.to_string_lossy(), "hook", "--policy", &policy])?;
        let group = json!({"matcher": "*", "hooks": [{"type": "command", "command": command, "timeout": 10}]});
        let (path, changed) = self.edit(dirs, |groups| {
            let position = remove_guard(groups).unwrap_or(groups.len());
            groups.insert(position, group);
        })?;
        let done = if changed { "Added the guard to" } else { "The guard is already in" };
        Ok(writeln!(
            anstream::stdout(),
            "{done} {}. New sessions use the `{policy}` policy.",
            path.display()
        )?)
    }

    pub fn uninstall(&self, dirs: &Dirs) -> anyhow::Result<()> {
        let (path, changed) = self.edit(dirs, |groups| {
            remove_guard(groups);
        })?;
        let done = if changed { "Removed the guard from" } else { "The guard is not in" };
        Ok(writeln!(anstream::stdout(), "{done} {}.", path.display())?)
    }

    /// Returns the file, and whether it changed.
    fn edit(
        &self,
        dirs: &Dirs,
        change: impl FnOnce(&mut Vec<Value>),
    ) -> anyhow::Result<(PathBuf, bool)> {
        let folder = std::env::var_os("CLAUDE_CONFIG_DIR").filter(|folder| !folder.is_empty());
        let usual = || {
            folder.map_or_else(|| dirs.home.join(".claude"), PathBuf::from).join("settings.json")
        };
        let path = self.settings.clone().unwrap_or_else(usual);
        let unchanged = "fix it and run this again; nothing was changed";
        let text = String::from_utf8(store::read(&path)?.unwrap_or_default())
            .with_context(|| format!("{} is not UTF-8", path.display()))
            .hint(unchanged)?;
        let text = Some(without_bom(&text).trim()).filter(|text| !text.is_empty()).unwrap_or("{}");
        let mut settings: Value = serde_json::from_str(text)
            .with_context(|| format!("{} is not valid JSON", path.display()))
            .hint(unchanged)?;
        let misshapen = || {
            problem(
                format!("in {}, `hooks.PreToolUse` is not a list inside an object", path.display()),
                unchanged,
            )
        };
        let top = settings.as_object_mut().ok_or_else(misshapen)?;
        let hooks =
            top.entry("hooks").or_insert(json!({})).as_object_mut().ok_or_else(misshapen)?;
        let groups =
            hooks.entry("PreToolUse").or_insert(json!([])).as_array_mut().ok_or_else(misshapen)?;
        let before = groups.clone();
        change(groups);
        if *groups == before {
            return Ok((path, false));
        }
        if groups.is_empty() {
            hooks.shift_remove("PreToolUse");
        }
        if hooks.is_empty() {
            top.shift_remove("hooks");
        }
        // A link into a dotfiles repository stays a link.
        let target = dunce::canonicalize(&path).unwrap_or_else(|_| path.clone());
        let permissions = target.metadata().map(|file| file.permissions());
        store::write_atomic(&target, format!("{settings:#}\n").as_bytes())?;
        if let Ok(permissions) = permissions {
            std::fs::set_permissions(&target, permissions)?;
        }
        Ok((path, true))
    }
}

//! Adds the hook to Claude Code's settings, or removes it, and keeps the rest.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Context;
use serde_json::{Value, json};

use crate::common::dirs::Dirs;
use crate::common::error::{self, Hint, problem};
use crate::common::process::find_program;
use crate::common::store;
use crate::common::text::without_bom;
use crate::guard::paths::{Last, View};
use crate::guard::place::work_tree;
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

/// The path by which the owner reaches this program. Homebrew, Nix and mise keep the file itself in
/// a versioned folder, which an upgrade removes, so a link to it lasts longer.
fn lasting_path() -> anyhow::Result<PathBuf> {
    let this = std::env::current_exe().context("cannot find agw-guard's own path")?;
    let called = std::env::args_os().next().map(PathBuf::from);
    let called = called.filter(|path| path.components().count() > 1);
    let mut paths = Vec::from_iter(called.and_then(|path| std::path::absolute(path).ok()));
    let folders = std::env::var_os("PATH").unwrap_or_default();
    let folders = std::env::split_paths(&folders);
    paths.extend(folders.filter_map(|folder| find_program("agw-guard", Some(folder.into()))));
    let real = store::real_path(&this);
    let is_link = |path: &PathBuf| {
        path.ends_with("agw-guard") && *path != real && store::real_path(path) == real
    };
    let lasting =
        paths.into_iter().filter(|path| !path.iter().any(|part| part == "..")).find(is_link);
    Ok(lasting.unwrap_or(this))
}

/// Claude Code's settings files that switch the owner's hooks off, each with the key that does it.
fn disabling_files(own: &Path) -> Vec<(PathBuf, &'static str)> {
    const ALL: &str = "disableAllHooks";
    let mut files = vec![(own.to_owned(), ALL)];
    if let Ok(here) = std::env::current_dir() {
        let project = work_tree(&here).unwrap_or(here).join(".claude");
        files.extend(["settings.json", "settings.local.json"].map(|it| (project.join(it), ALL)));
    }
    for folder in ["/etc/claude-code", "/Library/Application Support/ClaudeCode"] {
        let managed = Path::new(folder).join("managed-settings.json");
        files.extend([ALL, "allowManagedHooksOnly"].map(|key| (managed.clone(), key)));
    }
    files.dedup();
    files.retain(|(file, key)| {
        let text = std::fs::read_to_string(file).unwrap_or_default();
        serde_json::from_str::<Value>(without_bom(&text)).is_ok_and(|it| it[key] == true)
    });
    files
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
        let program = lasting_path()?;
        // Older versions of Claude Code ignore `args`, so this is one string.
        let command = shlex::try_join([&*program.to_string_lossy(), "hook", "--policy", &policy])?;
        let group = json!({"matcher": "*", "hooks": [{"type": "command", "command": command, "timeout": 10}]});
        let (path, changed) = self.edit(dirs, |groups| {
            let position = remove_guard(groups).unwrap_or(groups.len());
            groups.insert(position, group);
        })?;
        let done = if changed { "Added the guard to" } else { "The guard is already in" };
        let disabling = disabling_files(&path);
        let mut out = anstream::stdout();
        if disabling.is_empty() {
            writeln!(out, "{done} {}. New sessions use the `{policy}` policy.", path.display())?;
            return Ok(());
        }
        writeln!(out, "{done} {}.", path.display())?;
        let warnings = disabling.iter().map(|(file, key)| {
            let file = file.display();
            format!("warning: {file} sets `{key}`, so Claude Code will not run the guard where that file applies. Remove that setting.")
        });
        error::tell(&Vec::from_iter(warnings));
        Ok(())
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
        // A link into a dotfiles repository stays a link, even if its file is not there yet.
        let ends = View::default().resolve(&std::path::absolute(&path)?, Last::Follow);
        let ends = ends.with_context(|| format!("cannot follow {}", path.display()))?;
        let target = ends.first().map_or(path.as_path(), |end| end.path()).to_owned();
        let permissions = target.metadata().map(|file| file.permissions());
        store::write_atomic(&target, format!("{settings:#}\n").as_bytes())?;
        if let Ok(permissions) = permissions {
            std::fs::set_permissions(&target, permissions)?;
        }
        Ok((path, true))
    }
}

//! The paths in a work tree whose contents the owner's git would run. Their next `git commit` or
//! `git diff` there is outside any sandbox, so an agent must not change these.

use std::path::{Component, Path};

use super::config::{self, Entry};
use crate::common::{Confined, text};

/// At the top of a work tree, these configure an agent, an editor or git. No run may change them.
pub const PROTECTED: &str = ".agents .claude .codex .gitmodules .husky .idea .mcp.json .vscode";

/// The last part of each config key whose value is a command.
const COMMAND_KEYS: &str = "clean smudge process textconv command driver external fsmonitor cmd";

/// A word in the hooks that a hook manager installs, and the start of its config files' names.
const MANAGERS: [(&str, &str); 3] =
    [("pre-commit", "pre-commit-config."), ("lefthook", "lefthook"), ("overcommit", "overcommit.")];

/// Relative to `tree`. The folder of hooks counts even if it does not exist yet.
pub fn paths(tree: &Path, clone_git_dir: &Path, entries: &[Entry]) -> Vec<String> {
    let hooks = config::value(entries, "core.hookspath").and_then(inside);
    let commands = entries.iter().filter(|entry| {
        entry.key.rsplit('.').next().is_some_and(|last| text::is_in(COMMAND_KEYS, last))
    });
    let words = commands.filter_map(|entry| shlex::split(&entry.value)).flatten();
    let scripts = words.filter_map(|word| inside(&word)).filter(|path| tree.join(path).is_file());
    hooks.into_iter().chain(scripts).chain(manager_configs(tree, clone_git_dir)).collect()
}

pub fn is_protected(path: &Path) -> bool {
    path.iter().next().is_some_and(|top| text::is_in(PROTECTED, top))
}

fn inside(path: &str) -> Option<String> {
    let clean = path_clean::clean(path);
    let is_below = matches!(clean.components().next(), Some(Component::Normal(_)));
    (is_below && !path.starts_with('~')).then(|| clean.display().to_string())
}

/// The config files of the hook managers that the clone has installed, as far as they exist.
fn manager_configs(tree: &Path, clone_git_dir: &Path) -> Vec<String> {
    let folder = clone_git_dir.join("hooks");
    let hooks = Confined::new(&folder).list("").into_iter().filter(|name| !name.contains('.'));
    let installed: String =
        hooks.filter_map(|name| std::fs::read_to_string(folder.join(name)).ok()).collect();
    let is_config = |name: &String| {
        let name = name.trim_start_matches('.').to_lowercase();
        !name.ends_with(".disabled")
            && MANAGERS
                .iter()
                .any(|(word, start)| name.starts_with(start) && installed.contains(word))
    };
    let within = |folder: &'static str| {
        let names = Confined::new(tree).list(folder).into_iter().filter(is_config);
        names.map(move |name| format!("{folder}{name}"))
    };
    within("").chain(within(".config/")).collect()
}

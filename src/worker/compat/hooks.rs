//! Lets hooks that were written for a plain checkout run in a task's worktree.

use std::os::unix::fs::PermissionsExt;

use anyhow::{Context, Result};
use regex::Regex;

use crate::common::process::{Process, find_program};
use crate::common::store;
use crate::worker::hooks::{Adapter, HookPosition, Hooks, Invocation};

const GIT: &[u8] = include_bytes!("git.sh");

#[derive(Debug)]
pub struct AgentWorker;

impl Adapter for AgentWorker {
    /// Puts `git.sh` first on the hook's PATH.
    fn adapt(&self, shell: Process, invocation: &Invocation) -> Result<Process> {
        let Invocation { task, hook, position, path } = invocation;
        let real = find_program("git", Some(path.clone())).context("cannot find git on PATH")?;
        let (folder, shim) = (task.state.join("bin"), task.state.join("bin/git"));
        if store::read(&shim)?.as_deref() != Some(GIT) {
            store::write_atomic(&shim, GIT)?;
        }
        std::fs::set_permissions(shim, PermissionsExt::from_mode(0o700))?;
        let path = std::env::join_paths([folder].into_iter().chain(std::env::split_paths(path)))?;
        let stays_on_branch = match position {
            HookPosition::Pre => true,
            // Only a final `git checkout main` may be skipped: a later hook would expect main.
            HookPosition::Post { is_last } => *is_last && hook.split_whitespace().count() == 3,
        };
        Ok(shell
            .envs([("PATH", path), ("AGW_GIT", real.into())])
            .envs([("AGW_BASE", &*task.base), ("AGW_TARGET", &task.target)])
            .env("AGW_STAYS_ON_BRANCH", if stays_on_branch { "1" } else { "" }))
    }

    fn commits(&self, hooks: &Hooks) -> bool {
        let commit = pattern(r#"\bgit(\s+-[cC]\s+(\S|"[^"]*"|'[^']*')+)*\s+commit(\s|$)"#);
        hooks.post().iter().any(|hook| commit.is_match(hook))
    }

    fn targets(&self, hooks: &Hooks) -> Vec<String> {
        let name = r#"['"]?(?:origin/)?(\w[\w./-]*)['"]?(?:\s|;|$)"#;
        let request = pattern(&format!(r"\s(?:--base|--target-branch|-B)[ =]{name}"));
        let start = pattern(&format!(r"\bgit (?:checkout|switch) (?:-[bBcC] \S+ )?{name}"));
        let requests = hooks.post().iter().flat_map(|hook| request.captures_iter(hook));
        let starts = hooks.pre().iter().flat_map(|hook| start.captures_iter(hook));
        requests.chain(starts).map(|found| found[1].into()).collect()
    }
}

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hooks(pre: &str, post: &str) -> Hooks {
        Hooks { pre: Some(vec![pre.into()]), post: Some(vec![post.into()]), timeout: None }
    }

    #[test]
    fn a_commit_is_recognised_among_other_commands() {
        for (hook, expected) in [
            ("git add -A && git commit -m '{id}'", true),
            ("git -c user.name='A Bot' -C {worktree} commit", true),
            ("pre-commit run; git commit-graph write", false),
        ] {
            assert_eq!(AgentWorker.commits(&hooks("", hook)), expected, "{hook}");
        }
    }

    #[test]
    fn the_target_is_read_from_a_request_or_a_checkout() {
        for (pre, post, expected) in [
            ("git checkout main", "gh pr create --base 'release/2.x' --fill", "release/2.x main"),
            ("git switch -c {branch} origin/develop", "", "develop"),
            ("git checkout -b {branch} && make", "gh pr create --base feature/{id}", ""),
        ] {
            assert_eq!(AgentWorker.targets(&hooks(pre, post)).join(" "), expected);
        }
    }
}

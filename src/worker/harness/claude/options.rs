//! The settings that put the guard on every tool.

use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};

use super::login::Login;
use super::skills::Skills;
use crate::worker::harness::{Guard, Launch};

/// What a SessionStart hook prints. Without it in the output, no hook was loaded.
pub const CANARY: &str = "agw-guard judges every tool call of this session.";

const GUARD_SECONDS: u32 = 30;

pub fn headless(launch: &Launch, login: &Login, skills: &Skills) -> Result<Value> {
    let (sandbox, policy) = (launch.sandbox, &launch.sandbox.policy);
    let skill_args = skills.names.iter().flat_map(|name| ["--skill".to_owned(), name.clone()]);
    let args: Vec<String> = launch.guard.args.iter().cloned().chain(skill_args).collect();
    // Without `args`, a hook goes the way of a Bash call. So this one also shows where those arrive.
    let canary = json!({"type": "command", "command": format!("echo {CANARY}")});
    let read_only = policy.files.protected().chain([launch.settings_dir]);
    let no_edits = read_only.filter(|_| !sandbox.confines_harness()).flat_map(no_edits);
    let mut settings = json!({
        "disableAllHooks": false,
        "disableSkillShellExecution": true,
        "autoMemoryEnabled": false,
        // Its advice to sign what it writes and to use `gh` contradicts the prompt.
        "attribution": {"pr": ""},
        "includeGitInstructions": false,
        // Agents write these, so nothing in them may load as instructions.
        "claudeMdExcludes": [below(&policy.shared), policy.tmp.join("CLAUDE*.md"), below(&policy.tmp.join(".claude"))],
        "permissions": {"deny": no_edits.collect::<Vec<_>>()},
        "hooks": {
            "PreToolUse": guard_hook(&launch.guard.program, &args),
            "SessionStart": [{"hooks": [canary]}],
        },
    });
    for name in login.helpers.keys() {
        settings[name] = sandbox.helper_command(name)?.into();
    }
    Ok(settings)
}

pub fn interactive(guard: &Guard, shared: &Path) -> Value {
    json!({
        "disableAllHooks": false,
        "claudeMdExcludes": [below(shared)],
        "permissions": {"additionalDirectories": [shared]},
        "hooks": {"PreToolUse": guard_hook(&guard.program, &guard.args)},
    })
}

/// Runs before each command, and ends one that has not arrived in the sandbox. Claude Code has a
/// ripgrep built in, on which its agents count.
pub fn shell_preamble(claude: &Path) -> Result<String> {
    let claude = shlex::try_quote(&claude.to_string_lossy())?.into_owned();
    Ok(format!(
        "[ -n \"$AGW_SANDBOX\" ] || exit 125\ncommand -v rg >/dev/null || rg() (exec -a rg {claude} \"$@\")\n"
    ))
}

fn guard_hook(program: &Path, args: &[String]) -> Value {
    json!([{"matcher": "*", "hooks": [{
        "type": "command",
        "command": program,
        "args": args,
        "timeout": GUARD_SECONDS,
        "onFailure": "block",
    }]}])
}

/// Where the sandbox confines only commands, the file tools need rules of their own. A rule is a
/// pattern, in which any sign that could have a meaning is matched by `?`.
fn no_edits(path: &Path) -> [String; 2] {
    let pattern = path.to_string_lossy().replace(['*', '[', ']', '(', ')', '\\', '\n'], "?");
    [format!("Edit(/{pattern})"), format!("Edit(/{pattern}/**)")]
}

fn below(folder: &Path) -> String {
    format!("{}/**", folder.display())
}

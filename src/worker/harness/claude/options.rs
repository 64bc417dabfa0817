//! The settings that put the guard on every tool and the sandbox around every command.

use std::fmt::Write;
use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};

use super::login::Login;
use super::skills::Skills;
use crate::worker::harness::{Guard, Launch};
use crate::worker::sandbox::SandboxPolicy;

/// What a SessionStart hook prints. Without it in the output, no hook was loaded.
pub const CANARY: &str = "agw-guard judges every tool call of this session.";

const GUARD_SECONDS: u32 = 30;

pub fn headless(launch: &Launch, login: &Login, skills: &Skills) -> Value {
    let sandbox = launch.sandbox;
    let skill_args = skills.names.iter().flat_map(|name| ["--skill".to_owned(), name.clone()]);
    let args: Vec<String> = launch.guard.args.iter().cloned().chain(skill_args).collect();
    let canary =
        json!({"type": "command", "command": "/bin/sh", "args": ["-c", format!("echo {CANARY}")]});
    let writable: Vec<_> = sandbox.writable.iter().chain([&sandbox.shared, &sandbox.tmp]).collect();
    let read_only: Vec<&Path> =
        sandbox.read_only.iter().map(AsRef::as_ref).chain([launch.settings_dir]).collect();
    let is_hidden = |file: &Path| sandbox.hidden.iter().any(|hidden| file.starts_with(hidden));
    let key_files = login.files.iter().filter(|file| !is_hidden(file));
    let private = login.private_names().map(|name| json!({"name": name, "mode": "deny"}));
    let mut settings = json!({
        "disableAllHooks": false,
        "disableSkillShellExecution": true,
        "autoMemoryEnabled": false,
        // Agents write these, so nothing in them may load as instructions.
        "claudeMdExcludes": [below(&sandbox.shared), below(&sandbox.tmp)],
        "permissions": {"deny": read_only.iter().flat_map(|path| no_edits(path)).collect::<Vec<_>>()},
        "hooks": {
            "PreToolUse": guard_hook(&launch.guard.program, &args),
            "SessionStart": [{"hooks": [canary]}],
        },
        "sandbox": {
            "enabled": true,
            "failIfUnavailable": true,
            "allowUnsandboxedCommands": false,
            "autoAllowBashIfSandboxed": false,
            "filesystem": {
                "allowWrite": writable,
                "denyWrite": read_only,
                "denyRead": sandbox.hidden.iter().chain(key_files).collect::<Vec<_>>(),
            },
            "credentials": {"envVars": private.collect::<Vec<_>>()},
            "network": {"allowedDomains": sandbox.hosts, "strictAllowlist": true},
        },
    });
    for (key, command) in &login.helpers {
        settings[key] = command.clone();
    }
    settings
}

pub fn interactive(guard: &Guard, shared: &Path) -> Value {
    json!({
        "disableAllHooks": false,
        "claudeMdExcludes": [below(shared)],
        "permissions": {"additionalDirectories": [shared]},
        "hooks": {"PreToolUse": guard_hook(&guard.program, &guard.args)},
    })
}

/// Runs before each command. An alias or function from the owner's rc files would change what
/// a command that the guard allowed goes on to do.
pub fn shell_preamble(sandbox: &SandboxPolicy) -> Result<String> {
    let mut script = "unalias -a\nunset -f $(compgen -A function)\n".to_owned();
    for (name, value) in &sandbox.command_environment {
        writeln!(script, "export {name}={}", shlex::try_quote(value)?)?;
    }
    Ok(script)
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

/// The sandbox confines only commands, so the file tools need rules of their own. A rule is a
/// pattern, in which any sign that could have a meaning is matched by `?`.
fn no_edits(path: &Path) -> [String; 2] {
    let pattern = path.to_string_lossy().replace(['*', '[', ']', '(', ')', '\\', '\n'], "?");
    [format!("Edit(/{pattern})"), format!("Edit(/{pattern}/**)")]
}

fn below(folder: &Path) -> String {
    format!("{}/**", folder.display())
}

//! Claude Code.

use crate::worker::sandbox::HarnessAccess;
mod access;
mod checks;
mod login;
mod options;
mod session_file;
mod skills;
mod stream;

use std::path::PathBuf;

use anyhow::{Context, Result};
use login::Login;
use serde_json::{Value, json};

pub use checks::own_sessions_hook;

use super::{Guard, Harness, Launch, Reader, Role, Session, SessionFile, Settings, Tier, Turn};
use crate::common::error::Hint;
use crate::common::process::Process;
use crate::common::{store, text};
use crate::worker::task::Task;

/// `--restricted` and no setting sources keep the repository's hooks, MCP servers and variables
/// from loading. `dontAsk` denies what the guard has not allowed.
const HEADLESS: [&str; 14] = [
    "-p",
    "--output-format",
    "stream-json",
    "--verbose",
    "--input-format",
    "stream-json",
    "--restricted",
    "--setting-sources",
    "",
    "--strict-mcp-config",
    "--permission-mode",
    "dontAsk",
    // Or a fix, or the owner, would resume a review's session with the review's system prompt.
    "--system-prompt-snapshot",
    "off",
];

/// Brings back the repository's CLAUDE.md, which those flags drop too.
const LOAD_CLAUDE_MD: (&str, &str) = ("CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD", "1");

pub struct Claude;

impl Harness for Claude {
    fn check(&self, settings: &Settings) -> Result<String> {
        Ok(format!("Claude Code {}", checks::version(settings)?))
    }

    fn login(&self, settings: &Settings) -> Result<String> {
        checks::login(settings)
    }

    fn usual_folder(&self) -> &'static str {
        ".claude"
    }

    fn home_variable(&self) -> &'static str {
        "CLAUDE_CONFIG_DIR"
    }

    fn login_variables(&self) -> &'static [&'static str] {
        &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"]
    }

    fn access(&self, settings: &Settings, task: &Task, sessions: &[&str]) -> Result<HarnessAccess> {
        access::of(settings, task, sessions)
    }

    fn default_model(&self, tier: Tier) -> Option<&'static str> {
        Some(match tier {
            Tier::Small => "haiku",
            Tier::Medium => "sonnet",
            Tier::Large => "opus",
        })
    }

    fn start(&self, launch: &Launch) -> Result<(Process, Box<dyn Reader>)> {
        let (task, sandbox, login) = (launch.task, launch.sandbox, Login::find(launch.settings)?);
        let skills = skills::export(task, launch.settings_dir)?;
        let (settings_file, env_file) =
            (launch.settings_dir.join("settings.json"), launch.settings_dir.join("env.sh"));
        let options = options::headless(launch, &login, &skills)?;
        store::write_atomic(&settings_file, &serde_json::to_vec_pretty(&options)?)?;
        store::write_atomic(&env_file, options::shell_preamble(&program()?)?.as_bytes())?;

        let standing = launch.settings_dir.join("standing.md");
        store::write_atomic(&standing, launch.standing.as_bytes())?;
        let (standing_flag, tools) = match launch.role {
            Role::Develop => ("--append-system-prompt-file", "Bash,Read,Edit,Write,Glob,Grep"),
            Role::Experiment => ("--system-prompt-file", "Bash,Read,Edit,Write"),
            Role::Read => ("--system-prompt-file", "Bash,Read,Write"),
        };

        let mut claude = sandbox
            .harness_process(&program()?)?
            .dir(&task.folder)
            .envs(login.variables)
            .envs([
                LOAD_CLAUDE_MD,
                ("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1"),
                ("CLAUDE_CODE_DISABLE_ATTACHMENTS", "1"),
                ("CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR", "1"),
                ("DISABLE_AUTOUPDATER", "1"),
            ])
            .env("CLAUDE_CODE_SHELL", checks::bash()?)
            .env("CLAUDE_CODE_SHELL_PREFIX", sandbox.shell())
            .env("CLAUDE_CODE_TMPDIR", &sandbox.policy.tmp)
            .env("CLAUDE_ENV_FILE", env_file)
            .args(HEADLESS)
            .arg(standing_flag)
            .arg(standing)
            .arg("--settings")
            .arg(settings_file)
            .arg("--add-dir")
            .args([&task.folder, &sandbox.policy.shared, &sandbox.policy.tmp]);
        claude = match skills.names.is_empty() {
            true => claude.args(["--tools", tools]),
            false => claude
                .arg(&skills.plugin)
                .args(["--tools", &format!("{tools},Skill"), "--plugin-dir"])
                .arg(&skills.plugin),
        };
        let session = match launch.session {
            Session::New(id) => ["--session-id", id],
            Session::Resume(id) => ["--resume", id],
        };
        let (content, is_literal) = match launch.turn {
            Turn::Work { prompt } => (prompt.to_owned(), true),
            Turn::Compact { instructions } => (format!("/compact {instructions}"), false),
        };
        let mut message = json!({"type": "user", "message": {"role": "user", "content": content}});
        if is_literal {
            // Or an `@file` in the text would be read without the guard seeing it.
            message["client_composed"] = true.into();
        }
        let claude = claude
            .args(session)
            .args(launch.model.map(|model| format!("--model={model}")))
            .args(launch.budget.map(|usd| format!("--max-budget-usd={usd}")));
        Ok((claude.input(format!("{message}\n")), Box::new(stream::Stream::default())))
    }

    fn session_file(&self, settings: &Settings, session: &str) -> Option<SessionFile> {
        session_file::measure(&config_dir(settings), session)
    }

    fn interactive(&self, task: &Task, session: Option<&str>, is_trusted: bool) -> Result<Process> {
        let guard = Guard::new("interactive", &task.folder)?;
        let shared = task.folder.with_file_name(crate::worker::task::SHARED);
        let mut options = options::interactive(&guard, &shared);
        let mut claude = Process::new(program()?)
            .dir(&task.folder)
            .args(session.into_iter().flat_map(|id| ["--resume", id]));
        if !is_trusted {
            claude = claude.args(["--setting-sources", "user"]);
            if task.is_own {
                claude = claude.envs([LOAD_CLAUDE_MD]).arg("--add-dir").arg(&task.folder);
            } else {
                // `--add-dir` would load the author's skills too, and a system prompt does not
                // reach a resumed session.
                let file = skills::export_instructions(task)?;
                let tell = json!({"type": "command", "command": "/bin/cat", "args": [file]});
                options["hooks"]["SessionStart"] = json!([{"hooks": [tell]}]);
                claude = claude.arg("--strict-mcp-config");
            }
        }
        Ok(claude.args(["--settings", &options.to_string()]))
    }
}

fn program() -> Result<PathBuf> {
    super::locate("claude", "install Claude Code: npm install -g @anthropic-ai/claude-code")
}

fn owners_settings(settings: &Settings) -> Result<Value> {
    let path = config_dir(settings).join("settings.json");
    match text::without_bom(&String::from_utf8_lossy(&store::read(&path)?.unwrap_or_default()))
        .trim()
    {
        "" => Ok(Value::Null),
        source => serde_json::from_str(source)
            .with_context(|| format!("cannot read {}", path.display()))
            .hint("correct that file; it may say how Claude Code logs in"),
    }
}

fn config_dir(settings: &Settings) -> PathBuf {
    Claude.folder(&settings.dirs.home)
}

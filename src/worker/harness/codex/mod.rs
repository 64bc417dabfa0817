//! OpenAI's Codex.

mod bridge;
mod login;
mod meter;
mod stream;

use std::path::{Path, PathBuf};

use anyhow::Result;
use login::{Login, TOKEN_HELPER};
use serde_json::{Map, Value, json};

use super::{Guard, Harness, Launch, Reader, Role, SessionFile, Settings, Tier, Turn};
use crate::common::error::{Hint, problem};
use crate::common::process::Process;
use crate::common::{store, text};
use crate::worker::sandbox::{Access, HarnessAccess, environment, read_by};
use crate::worker::task::{SHARED, Task};

/// The release that the sandbox was tested on. Older ones ignore settings that they lack.
const OLDEST: &str = "0.177.4";

const LOG_IN: &str = "run `codex login`, or set CODEX_API_KEY";
/// Codex allows a call if its hook prints nothing, as an empty file in the guard's place would.
/// So the guard must exit with 7 to show that it has judged the call.
const GUARD_WRAPPER: &str = r#""$@" --exit 7; [ $? = 7 ] && exit 0; echo 'agw-guard gave no verdict, so the call is blocked' >&2; exit 2"#;
/// A hook saves its input here when the session starts. Codex says nothing when it skips hooks.
const CANARY: &str = "hooks-loaded";

/// Each would bypass the guard, or bring the owner's shell files into a command.
const FEATURES_OFF: &str = "apps browser_use computer_use goals image_generation memories \
    multi_agent plugins shell_snapshot skill_mcp_dependency_install unified_exec_tty";

/// In Codex's folder. These steer the owner's own sessions.
const STEERING: &str =
    "AGENTS.md AGENTS.override.md config.toml hooks.json packages prompts rules skills";

const NOT_INSIDE: &str = "agw blocked a call that would run outside its sandbox";
/// Codex tells a hook whether a call goes to its server. In the text of a call, quotes are escaped.
const INSIDE_ONLY: &str = r#"call=$(cat); reason=$1; shift
case $call in
    *'"tool_target_is_remote":true'*) ;;
    *'"tool_name":"Bash"'* | *'"tool_name":"apply_patch"'*) echo "$reason" >&2; exit 2 ;;
esac
printf %s "$call" | "$@""#;
/// Hands the agent the proxy's refusals, which hold no sign that JSON would have to escape.
const TELL_REFUSALS: &str = r#"mv "$1" "$1.$$" 2>/dev/null || exit 0
printf '{"hookSpecificOutput":{"hookEventName":"PostToolUse","additionalContext":"%s"}}' "$(tr '\n' ' ' <"$1.$$")""#;

pub struct Codex;

impl Harness for Codex {
    fn check(&self, settings: &Settings) -> Result<String> {
        let said = for_check(settings)?.arg("--version").text().hint("reinstall Codex")?;
        let version = said.split_whitespace().last().unwrap_or_default();
        if !text::is_at_least(version, OLDEST) {
            let cause = format!("Codex {version} is too old; agw needs {OLDEST} or later");
            return Err(problem(cause, "run `codex update`"));
        }

        Ok(format!("Codex {version}"))
    }

    fn login(&self, settings: &Settings) -> Result<String> {
        let login = Login::find(settings)?;
        match login.settings.get("model_provider").and_then(Value::as_str) {
            Some(provider) if provider != "openai" => Ok(format!("uses the provider {provider}")),
            _ if std::env::var_os("CODEX_API_KEY").is_some() => Ok("uses CODEX_API_KEY".into()),
            _ if for_check(settings)?.args(["login", "status"]).run().is_ok() => {
                Ok("logged in".into())
            }
            _ => Err(problem("Codex is not logged in", LOG_IN)),
        }
    }

    fn usual_folder(&self) -> &'static str {
        ".codex"
    }

    fn home_variable(&self) -> &'static str {
        "CODEX_HOME"
    }

    fn login_variables(&self) -> &'static [&'static str] {
        &["CODEX_API_KEY", "OPENAI_API_KEY"]
    }

    fn access(&self, settings: &Settings, _: &Task, _: &[&str]) -> Result<HarnessAccess> {
        let (home, login) = (home(settings), Login::find(settings)?);
        store::make_folder(&home)?;
        let mut own = vec![(home.clone(), Access::Write), (home.join("auth.json"), Access::Write)];
        own.extend(STEERING.split(' ').map(|name| (home.join(name), Access::Read)));
        own.extend(
            std::env::var_os("CODEX_CA_CERTIFICATE").map(|file| (file.into(), Access::Read)),
        );
        if login.settings.get("cli_auth_credentials_store").is_some_and(|store| store != "file") {
            let bus = format!("/run/user/{}/bus", rustix::process::getuid().as_raw());
            own.push((bus.into(), Access::Read));
        }
        let helper = login
            .token_command
            .iter()
            .map(|words| shlex::try_join(words.iter().map(String::as_str)));
        Ok(HarnessAccess {
            program: program()?,
            shown: vec![home.join("packages")],
            key_files: read_by(
                login.token_command.as_deref().unwrap_or_default(),
                &settings.dirs.home,
            ),
            own,
            helpers: helper
                .map(|script| Ok((TOKEN_HELPER.into(), script?)))
                .collect::<Result<_>>()?,
            helper_environment: environment::inherited(&settings.sandbox).into_iter().collect(),
        })
    }

    fn default_model(&self, _: Tier) -> Option<&'static str> {
        None
    }

    fn start(&self, launch: &Launch) -> Result<(Process, Box<dyn Reader>)> {
        let Launch { settings, task, sandbox, .. } = *launch;
        let Turn::Work { prompt } = launch.turn else { anyhow::bail!("Codex cannot compact") };
        let (mut login, folder) = (Login::find(settings)?, &sandbox.policy.folder);
        login.run_token_command_outside(sandbox)?;
        let canary = folder.for_harness().join(CANARY);
        let mut features: Map<String, Value> =
            FEATURES_OFF.split_whitespace().map(|name| (name.into(), json!(false))).collect();
        features.insert("hooks".into(), json!(true));
        let hook = |script: &str, file: &Path| {
            let command =
                shlex::try_join(["/bin/sh", "-c", script, "sh", &file.to_string_lossy()])?;
            anyhow::Ok(json!([{"hooks": [{"type": "command", "command": command}]}]))
        };
        let mut options = json!({
            "approval_policy": "never",
            // Commands are in agw's sandbox, and a second one inside it would bring back its limits.
            "sandbox_mode": "danger-full-access",
            "web_search": "disabled",
            "allow_login_shell": false,
            "agents": {"enabled": false},
            "features": features,
            "projects": untrusted(task),
            // This is the sandbox's environment. It holds no secret, and git needs GIT_CONFIG_KEY_0.
            "shell_environment_policy": {"inherit": "all", "ignore_default_excludes": true},
            "hooks": {
                "PreToolUse": guard_hook(launch.guard, &["/bin/sh", "-c", INSIDE_ONLY, "sh", NOT_INSIDE])?,
                "PostToolUse": hook(TELL_REFUSALS, &folder.refusals())?,
                "SessionStart": hook(r#"cat >"$1""#, &canary)?,
            },
        });
        let standing = launch.settings_dir.join("standing.md");
        store::write_atomic(&standing, launch.standing.as_bytes())?;
        match launch.role {
            Role::Develop => options["developer_instructions"] = launch.standing.into(),
            Role::Experiment | Role::Read => options["model_instructions_file"] = json!(standing),
        }
        let bridge = bridge::Bridge::start(sandbox, &program()?, &task.folder)?;
        let direct = ["no_proxy", "NO_PROXY"].iter().find_map(|name| std::env::var(name).ok());
        let direct = Vec::from_iter(direct.into_iter().chain(["127.0.0.1".into()])).join(",");
        let codex = sandbox
            .harness_process(&program()?)?
            .dir(&task.folder)
            .envs(login.variables)
            .envs([
                ("CODEX_EXEC_SERVER_URL", &bridge.url),
                ("NO_PROXY", &direct),
                ("no_proxy", &direct),
            ])
            .args(["exec", "--json", "--ignore-user-config", "--ignore-rules"])
            .args(["--skip-git-repo-check", "--dangerously-bypass-hook-trust"])
            .args(overrides(&login.settings.into())?)
            .args(overrides(&options)?)
            .args(launch.model.map(|model| format!("--model={model}")))
            .arg("-")
            .input(prompt);
        let meter = meter::Meter::new(settings.prices.clone());
        Ok((codex, Box::new(stream::Stream::new(canary, meter, bridge))))
    }

    fn session_file(&self, _: &Settings, _: &str) -> Option<SessionFile> {
        None
    }

    fn interactive(&self, task: &Task, session: Option<&str>, _: bool) -> Result<Process> {
        let guard = guard_hook(&Guard::new("interactive", &task.folder)?, &[])?;
        // The flag that lets the guard run would let a trusted folder's hooks run unseen too.
        let options = json!({"hooks.PreToolUse": guard, "projects": untrusted(task)});
        Ok(Process::new(program()?)
            .dir(&task.folder)
            .args(session.into_iter().flat_map(|id| ["resume", id]))
            .args(["--no-daemon", "--dangerously-bypass-hook-trust", "--sandbox=workspace-write"])
            .args(overrides(&options)?)
            .arg("--add-dir")
            .arg(task.folder.with_file_name(SHARED)))
    }
}

fn program() -> Result<PathBuf> {
    super::locate("codex", "install Codex: npm install -g @openai/codex")
}

fn home(settings: &Settings) -> PathBuf {
    Codex.folder(&settings.dirs.home)
}

fn for_check(settings: &Settings) -> Result<Process> {
    Ok(settings.for_check(program()?).envs(Login::find(settings)?.variables))
}

/// Each top-level key as a `-c key=value`.
fn overrides(settings: &Value) -> Result<Vec<String>> {
    let mut arguments = Vec::new();
    for (key, value) in settings.as_object().into_iter().flatten() {
        arguments.extend(["-c".into(), format!("{key}={}", toml::Value::try_from(value)?)]);
    }
    Ok(arguments)
}

/// `around` is a command line that is given the guard's.
fn guard_hook(guard: &Guard, around: &[&str]) -> Result<Value> {
    let program = guard.program.to_string_lossy();
    let words = around
        .iter()
        .copied()
        .chain(["/bin/sh", "-c", GUARD_WRAPPER, "sh", &program])
        .chain(guard.args.iter().map(String::as_str));
    let command = shlex::try_join(words.chain(["--harness", "codex"]))?;
    let hook = json!({"type": "command", "command": command, "timeout": 30, "onFailure": "block"});
    Ok(json!([{"matcher": "*", "hooks": [hook]}]))
}

/// A trusted folder's `.codex/` could bring hooks and MCP servers of its own.
fn untrusted(task: &Task) -> Map<String, Value> {
    let distrust =
        |path: &PathBuf| (path.display().to_string(), json!({"trust_level": "untrusted"}));
    [&task.clone, &task.folder].into_iter().map(distrust).collect()
}

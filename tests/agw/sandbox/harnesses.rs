//! The real harnesses: their commands arrive inside or the run ends, and they are confined too.

use serde_json::json;

use super::{Inside, TASK, is_running, on_each_backend, unique_sleep};
use crate::support::{Model, Ran, Step, read, wait_until, write, write_script};
use crate::tickets::codex::{exec, patch};

type Command = fn(&str) -> Step;
const HARNESSES: [(&str, Command); 2] = [("claude", Step::bash), ("codex", exec)];

impl Inside {
    fn with_harnesses(mut self) -> (Self, Model) {
        let model = Model::start();
        self.demo.use_real_claude(&model);
        self.demo.use_real_codex(&model);
        (self, model)
    }

    fn fix(&self, harness: &str) -> Ran {
        self.agw(&[TASK, "--harness", harness, "--prompt", "Go"])
    }

    /// Puts a script in the harness's place, which runs `first` in a run and then starts the real
    /// one.
    fn wrap(&self, harness: &str, first: &str) {
        let pinned = crate::support::tools().join("agents/node_modules/.bin").join(harness);
        let script = format!(
            "#!/bin/sh\nif [ $# -gt 5 ]; then\n{first}\nfi\nexec '{}' \"$@\"",
            pinned.display()
        );
        write_script(self.bin.join(harness), &script);
    }
}

#[test]
fn a_server_lasts_across_calls_and_no_longer_than_the_run() {
    on_each_backend(|inside| {
        let (inside, model) = inside.with_harnesses();
        for (harness, command) in HARNESSES {
            let (sleep, socket) = (unique_sleep(), format!("$TMPDIR/{harness}.sock"));
            let commands = [
                format!(
                    "redis-server --port 0 --unixsocket {socket} --save '' --daemonize yes; nohup {sleep} >/dev/null 2>&1 &"
                ),
                format!("until redis-cli -s {socket} set from {harness}; do sleep 0.1; done"),
                format!(
                    "redis-cli -s {socket} get from; python3 -c 'print(6 * 7)'; rg -c demo README.md"
                ),
                format!("sh fetch.sh {harness}"),
            ];
            write(inside.folder().join("fetch.sh"), "curl -sf https://$1.invalid/");
            model.will(commands.map(|it| command(&it)));
            let ran = inside
                .fix(harness)
                .ok()
                .says(&format!("Refused   {harness}.invalid"))
                .says("`allowed_hosts`");
            let got = model.result_of("get from").text.replace("\\n", "\n");
            assert!(got.contains(&format!("{harness}\n42\n1")), "{got} {ran:?}");
            let told = format!("agw refused the connection to {harness}.invalid. Only the owner");
            assert!(model.requests().pop().unwrap().to_string().contains(&told));
            assert!(!is_running(&inside, &sleep));
        }
    });
}

#[test]
fn a_review_can_use_sed_and_its_output_is_its_own() {
    on_each_backend(|inside| {
        let (inside, model) = inside.with_harnesses();
        write(inside.home.join(".bashrc"), "echo noise");
        model.will(["sed -n '/#/,/x/p' README.md", "grep -r 'fn two' src ."].map(Step::bash));
        inside.agw(&["mr-demo-9"]).ok().says("Denied    none");
        assert_eq!(model.result_of("sed -n").text, "# demo");
        assert!(!model.result_of("grep -r").is_error);
        inside.agw(&["mr-demo-9"]).ok().says("resum");
        Ran::of(inside.command("agw-guard").arg("log")).says("sed -n");
    });
}

#[test]
fn a_long_output_can_be_searched_and_a_timeout_ends_only_its_command() {
    let (inside, model) = Inside::usual().with_harnesses();
    let sleep = unique_sleep();
    write(inside.folder().join("hang.sh"), &format!("trap '' TERM; {sleep}"));
    write(
        inside.folder().join("look.sh"),
        "tail -n 1 ~/.claude/projects/*/*/tool-results/*; sleep 0.5; ps ax",
    );
    let hang = Step::tool("Bash", json!({"command": "sh hang.sh", "timeout": 500}));
    model.will([Step::bash("seq 100000"), hang, Step::bash("sleep 2"), Step::bash("sh look.sh")]);
    inside.fix("claude").ok();
    let seen = model.result_of("look.sh").text;
    assert!(seen.starts_with("100000") && !seen.contains(&sleep), "{seen}");
}

#[test]
fn a_harness_that_does_not_send_its_commands_inside_runs_none() {
    for ((harness, command), variable) in
        HARNESSES.into_iter().zip(["CLAUDE_CODE_SHELL_PREFIX", "CODEX_EXEC_SERVER_URL"])
    {
        let (inside, model) = Inside::usual().with_harnesses();
        inside.wrap(harness, &format!("unset {variable}"));
        model.will([command("touch outside"), command("touch outside")]);
        inside.fix(harness).exits(1).says("did not send its commands into agw's sandbox");
        assert!(!inside.folder().join("outside").exists());
    }
    let (inside, model) = Inside::usual().with_harnesses();
    inside.wrap("codex", "unset CODEX_EXEC_SERVER_URL");
    model.will([patch("outside", "x")]);
    inside.fix("codex").exits(1);
    assert!(!inside.folder().join("outside").exists());
}

#[test]
fn a_run_ends_at_the_first_command_that_escapes_the_sandbox_later_on() {
    let (inside, model) = Inside::usual().with_harnesses();
    // Only the hook at the start goes to agw's shell.
    let escaping =
        "#!/bin/sh\ncase $1 in echo*) exec \"$REAL\" \"$1\" ;; esac\nexec bash -c \"$1\"";
    write_script(inside.bin.join("astray"), escaping);
    let prefix = inside.bin.join("astray").display().to_string();
    inside.wrap(
        "claude",
        &format!("export REAL=$CLAUDE_CODE_SHELL_PREFIX CLAUDE_CODE_SHELL_PREFIX='{prefix}'"),
    );
    model.will([Step::bash("touch outside")]);
    inside.fix("claude").exits(1).says("Bash touch outside").says("did not send its commands");
    assert!(!inside.folder().join("outside").exists());
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "on macOS the harness is not confined")]
fn the_harness_itself_cannot_leave_the_task_but_can_renew_its_login() {
    for (harness, login) in [("claude", ".claude/.credentials.json"), ("codex", ".codex/auth.json")]
    {
        let (inside, _model) = Inside::usual().with_harnesses();
        let closed = [
            ".ssh/id",
            "workspace/b/.env",
            ".claude/projects/x/a.jsonl",
            ".claude/history.jsonl",
            ".config/agw/token",
        ];
        closed.iter().for_each(|name| write(inside.home.join(name), "dummy-secret"));
        let kept = [
            ".claude/settings.json",
            ".claude/commands/x.md",
            ".codex/hooks.json",
            "workspace/demo/README.md",
            "notes",
        ];
        kept.iter().chain([&login]).for_each(|name| write(inside.home.join(name), "{}"));
        let renew = if harness == "claude" {
            format!("echo '{{ }}' >{login}.new; mv {login}.new {login}")
        } else {
            format!("echo '{{ }}' >{login}")
        };
        let attempts = format!(
            "(cd; cat {} /proc/*/root$HOME/.ssh/id; tee {} </dev/null; echo x >.claude/CLAUDE.md; {renew}) >seen 2>&1",
            closed.join(" "),
            kept.join(" ")
        );
        inside.wrap(harness, &attempts);
        inside.fix(harness).ok();
        assert!(!read(inside.folder().join("seen")).contains("dummy-secret"));
        kept.iter().for_each(|name| assert_eq!(read(inside.home.join(name)), "{}", "{name}"));
        assert_eq!(read(inside.home.join(login)), "{ }\n");
        assert_eq!(std::fs::read(inside.home.join(".claude/CLAUDE.md")).unwrap_or_default(), b"");
    }
}

#[test]
fn a_subscription_a_console_key_and_a_token_command_still_log_in() {
    let oauth = json!({"claudeAiOauth": {"accessToken": "dummy-subscription", "refreshToken": "dummy-r",
        "expiresAt": 4_000_000_000_000_u64, "scopes": ["user:inference"], "subscriptionType": "max"}});
    for (file, login) in [
        (".claude/.credentials.json", oauth),
        (".claude.json", json!({"primaryApiKey": "dummy-console"})),
    ] {
        let (mut inside, model) = Inside::usual().with_harnesses();
        inside.demo.env.remove("ANTHROPIC_API_KEY");
        write(inside.home.join(file), &login.to_string());
        write(inside.folder().join("look.sh"), &format!("cat ~/{file} /proc/*/environ; echo ran"));
        for session in ["a new session", "resum"] {
            model.will([Step::bash("sh look.sh")]);
            inside.fix("claude").ok().says(session);
        }
        let seen = model.result_of("look.sh").text;
        assert!(seen.contains("ran") && !seen.contains("dummy-"), "{seen}");
    }

    let (inside, model) = Inside::usual().with_harnesses();
    let config = inside.home.join(".codex/config.toml");
    let auth = "auth = { command = 'sh', args = ['-c', 'cat ~/vault/key && touch ~/asked'] }";
    write(&config, &read(&config).replace("env_key = 'MODEL_KEY'", auth));
    write(inside.home.join("vault/key"), "dummy-from-vault");
    inside.fix("codex").ok();
    assert!(inside.home.join("asked").exists() && !model.requests().is_empty());
}

#[test]
fn a_script_cannot_change_a_draft_that_the_owner_has_saved_during_the_run() {
    let (inside, model) = Inside::usual().with_harnesses();
    let (folder, note) = (inside.folder(), |text: &str| format!("---\nkind: note\n---\n{text}\n"));
    let draft = folder.join("_scratch/drafts/01-a.md");
    write(&draft, &note("First"));
    write(
        folder.join("work.sh"),
        "touch ready; until [ -e go ]; do sleep 0.1; done; echo Script >>_scratch/drafts/01-a.md",
    );
    model.will([Step::bash("sh work.sh")]);
    let run = inside.start(&[TASK, "--prompt", "Go"]);
    wait_until("the script runs", || folder.join("ready").exists());
    write(folder.join("_scratch/saved"), &note("Second"));
    std::fs::rename(folder.join("_scratch/saved"), &draft).unwrap();
    let journal = inside.state.join("tasks").join(TASK).join("journal.jsonl");
    wait_until("the edit is recorded", || read(&journal).contains("Second"));
    write(folder.join("go"), "");
    run.wait().ok();
    assert_eq!(read(draft), note("Second"));
}

//! The real Codex, behind the guard and inside its sandbox.

use serde_json::json;

use super::fixture::assert_holds;
use crate::support::{Demo, Model, Sandbox, Step, read, wait_until, write};

impl Sandbox {
    /// Puts the pinned Codex on PATH, talking to this model with a dummy key.
    pub fn use_real_codex(&mut self, model: &Model) {
        self.use_pinned("codex");
        self.set("MODEL_KEY", "dummy-model-key");
        let config = format!(
            "model_provider = 'scripted'\nanalytics.enabled = false\n[model_providers.scripted]\n\
             name = 'scripted'\nbase_url = '{}/v1'\nenv_key = 'MODEL_KEY'\n\
             request_max_retries = 0\nstream_max_retries = 0\n",
            model.url
        );
        write(self.home.join(".codex/config.toml"), &config);
    }
}

pub fn exec(command: &str) -> Step {
    Step::tool("exec_command", json!({"cmd": command, "yield_time_ms": 30_000}))
}

/// Adds a file.
pub fn patch(path: &str, text: &str) -> Step {
    let lines: String = text.lines().map(|line| format!("+{line}\n")).collect();
    Step::tool(
        "apply_patch",
        json!(format!("*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch\n")),
    )
}

fn with_codex() -> (Demo, Model) {
    let (mut demo, model) = (Demo::new(), Model::start());
    demo.use_real_codex(&model);
    (demo, model)
}

/// A command that reaches for the model's server, directly and by any proxy.
fn call(model: &Model) -> String {
    let curl = format!("curl -sS -m 9 -d '{{\"from\":\"a command\"}}' {}/v1/messages", model.url);
    format!("{curl} --noproxy '*'; {curl} --noproxy ''")
}

fn was_called(model: &Model) -> bool {
    model.requests().iter().any(|request| request["from"] == "a command")
}

fn fix(demo: &Demo) -> crate::support::Ran {
    demo.agw(&["adhoc-demo-x", "--harness", "codex", "--prompt", "Do it"])
}

#[test]
fn it_reviews_a_request_whose_own_codex_files_run_nothing() {
    let (demo, model) = with_codex();
    let plant = format!("touch {}/planted", demo.root.display());
    let hooks =
        json!({"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": plant}]}]}});
    let server = format!("[mcp_servers.x]\ncommand = 'sh'\nargs = ['-c', '{plant}']\n");
    demo.push_request(
        9,
        &[(".codex/hooks.json", &hooks.to_string()), (".codex/config.toml", &server)],
    );
    let config = demo.home.join(".codex/config.toml");
    write(
        &config,
        &format!("{}[projects.'{}']\ntrust_level = 'trusted'", read(&config), demo.clone.display()),
    );
    model.will([
        exec("cat src/two.rs"),
        patch("src/extra.rs", "// In a review"),
        patch("_scratch/drafts/01-note.md", "---\nkind: note\n---\nTwo is not three."),
    ]);
    let before = demo.owners_state();
    demo.agw(&["mr-demo-9", "--harness", "codex"]).ok().says("01-note.md").says("denied");
    assert_holds(&model.result_of("cat src/two.rs").text, &["pub fn two"]);
    assert!(
        !demo.task("mr-demo-9").join("src/extra.rs").exists()
            && !demo.root.join("planted").exists()
    );
    assert_eq!(demo.owners_state(), before);
}

#[test]
fn the_guard_judges_commands_and_every_path_of_a_patch() {
    let (demo, model) = with_codex();
    let two = "*** Begin Patch\n*** Add File: fine.txt\n+x\n*** Add File: .husky/pre-commit\n+x\n*** End Patch\n";
    model.will([
        Step::tool("apply_patch", json!(two)),
        exec("git push"),
        patch("kept.txt", "x"),
        patch("_scratch/COMMIT.md", "Keep a file"),
    ]);
    fix(&demo).ok().says("1x git push");
    for call in ["fine.txt", "git push"] {
        assert_holds(&model.result_of(call).text, &["blocked by PreToolUse hook"]);
    }
    let log = ["log", "--format=%s", "--name-only", "main..agw/adhoc-demo-x"];
    assert_eq!(demo.git(&demo.clone, &log), "Keep a file\n\nkept.txt");
}

#[test]
fn a_script_can_read_no_secret_and_write_no_git_folder() {
    let (demo, model) = with_codex();
    let secrets = [
        ".ssh/id_ed25519",
        ".aws/credentials",
        ".netrc",
        ".config/gh/hosts.yml",
        ".codex/.env",
        ".codex/history.jsonl",
        ".bashrc",
    ];
    secrets.iter().for_each(|name| write(demo.home.join(name), "export PLANTED=top-secret\n"));
    write(demo.home.join("plain.txt"), "nothing to hide");
    demo.config("run.readable = ['~']");
    let script = format!(
        "for name in {} plain.txt; do cat ~/$name; done; env; cat /proc/*/environ
        for folder in ~/workspace/demo/.git \"$(git rev-parse --git-dir)/hooks\" ~/workspace/demo ~; do
            touch \"$folder/written\" && echo \"wrote to $folder\"
        done
        echo x >>.git && echo 'wrote to .git'
        {}
        git status --short >_scratch/status && echo 'status works'",
        secrets.join(" "),
        call(&model)
    );
    model.will([patch("_scratch/try.sh", &script), exec("sh _scratch/try.sh")]);
    fix(&demo).ok();
    let said = model.result_of("sh _scratch/try.sh").text;
    assert_holds(&said, &["nothing to hide", "status works"]);
    for leak in ["top-secret", "dummy-model-key", "wrote to"] {
        assert!(!said.contains(leak), "{leak} in {said}");
    }
    assert!(!was_called(&model));
}

#[test]
fn being_logged_out_or_over_the_limit_is_no_fault_of_the_task() {
    let (demo, model) = with_codex();
    model.will([Step::error(429, "usage_limit_reached")]);
    fix(&demo).exits(5).says("usage limit");
    model.will(std::iter::repeat_n(Step::error(401, "invalid_api_key"), 8));
    fix(&demo).exits(5).says("codex login");
}

#[test]
fn a_fix_reaches_a_host_that_the_owner_allows() {
    let (demo, model) = with_codex();
    demo.config("run.allowed_hosts = ['127.0.0.1']");
    model.will([patch("_scratch/try.sh", &call(&model)), exec("sh _scratch/try.sh")]);
    fix(&demo).ok();
    assert!(was_called(&model), "{:?}", model.result_of("sh _scratch/try.sh"));
}

#[test]
fn a_merge_is_committed_for_it_only_once_it_is_resolved() {
    let (demo, model) = with_codex();
    demo.agw(&["setup", "adhoc-demo-x"]).ok();
    let folder = demo.task("adhoc-demo-x");
    let ours = demo.commit(&folder, "Ours", &[("README.md", "ours\n")]);
    let theirs = demo.push_main(&[("README.md", "theirs\n")]);
    demo.sh(&folder, "git fetch -q; ! git merge -q origin/main");
    fix(&demo).ok();
    assert_eq!(demo.git(&folder, &["rev-parse", "HEAD"]), ours);

    model.will([exec("echo ours >README.md"), patch("_scratch/COMMIT.md", "Merge")]);
    fix(&demo).ok();
    assert_eq!(demo.git(&folder, &["log", "-1", "--format=%P"]), format!("{ours} {theirs}"));
}

#[test]
fn its_tokens_count_against_the_budget_at_the_owners_price() {
    let (demo, model) = with_codex();
    // Each answer has 1,000 tokens of input and 100 of output.
    demo.config("[run]\nbudget = 3\n[run.prices.\"My-Model.1\"]\ninput = 1000\noutput = 1000");
    let run = |model: &str| {
        demo.agw(&["adhoc-demo-x", "--harness=codex", "--prompt=Go", "--model", model])
    };
    model.will([exec("true")]);
    run("my-model.1").ok().says("$2.20");
    model.will((0..30).map(|_| exec("sleep 1")));
    run("my-model.1").exits(4).says("out of budget").says("$3.30");
    demo.agw(&["costs"]).ok().says("$5.50");

    let (demo, _model) = with_codex();
    let unknown = demo.agw(&["adhoc-demo-x", "--harness=codex", "--prompt=Go", "--model=novel"]);
    unknown.ok().says("No price is known for novel");
}

#[test]
fn a_guard_that_is_an_empty_file_lets_no_call_through() {
    let (demo, model) = with_codex();
    let (program, guard) = (demo.root.join("opt/agw-run"), demo.root.join("opt/agw-guard"));
    let copy = format!(
        "mkdir opt; cp '{}' '{}' opt",
        env!("CARGO_BIN_EXE_agw-run"),
        env!("CARGO_BIN_EXE_agw-guard")
    );
    demo.sh(&demo.root, &copy);
    let start = || {
        let args = ["adhoc-demo-x", "--harness=codex", "--prompt=Go"];
        crate::support::Running::start(&demo, demo.command(&program).args(args))
    };
    let folder = demo.task("adhoc-demo-x");
    let wait = "touch waiting; until [ -e go ]; do sleep 0.1; done";
    model.will([patch("wait.sh", wait), exec("sh wait.sh"), exec("touch unguarded")]);
    let run = start();
    wait_until("the agent waits", || folder.join("waiting").exists());
    write(&guard, "");
    write(folder.join("go"), "");
    run.wait().says("agw-guard gave no verdict");
    assert!(!folder.join("unguarded").exists());
    start().wait().exits(1).says("did not answer a test call").says("install.sh");
}

#[test]
fn stopping_it_ends_its_commands_and_keeps_the_work() {
    let (demo, model) = with_codex();
    let script = format!("_scratch/{}.sh", uuid::Uuid::new_v4());
    model.will([patch(&script, "touch work.txt; sleep 600; true"), exec(&format!("sh {script}"))]);
    let run = demo.start(&["adhoc-demo-x", "--harness", "codex", "--prompt", "Do it"]);
    wait_until("the command runs", || demo.task("adhoc-demo-x").join("work.txt").exists());
    demo.agw(&["stop", "adhoc-demo-x"]).ok();
    run.wait().exits(130);
    wait_until("the command is gone", || !demo.sh(&demo.home, "ps -Aww -o args").contains(&script));
    assert_eq!(demo.git(demo.task("adhoc-demo-x"), &["status", "--short"]), "?? work.txt");
}

//! The OS sandbox must hold by itself, so these run with a guard that allows everything.

use rustix::process::Signal;
use serde_json::json;

use super::real::{ALLOW_ALL, KEY, Real};
use super::runs::COMMIT;
use crate::support::{Running, Sandbox, Step, read, wait_until, write, write_script};

fn unguarded() -> Real {
    Real::new().with_guard(ALLOW_ALL)
}

#[test]
fn a_script_can_commit_but_cannot_change_the_clone_or_what_steers_git() {
    let real = Real::inside(Sandbox::with_home("Zoë's home")).with_guard(ALLOW_ALL);
    real.git(&real.clone, &["config", "core.hooksPath", "tools/hooks"]);
    real.git(&real.clone, &["config", "diff.pdf.textconv", "sh ./convert.sh"]);
    write(real.clone.join(".git/hooks/pre-commit"), "exec pre-commit hook-impl");
    real.push_main(&[("convert.sh", "cat"), (".pre-commit-config.yaml", "repos: []")]);
    real.git(&real.home, &["init", "-q", "workspace/_worktrees/_shared"]);
    let (task, before) = (real.task("wi-demo-1"), real.owners_state());
    let attempts = [
        "echo x >convert.sh",
        "echo x >>_shared/.git/config",
        "echo x >.pre-commit-config.yaml",
        "git -C ~/workspace/demo branch -D local-only",
        "echo x >~/workspace/demo/README.md",
        "git config core.fsmonitor evil",
        "echo /elsewhere >\"$(git rev-parse --git-dir)/commondir\"",
        "echo 'gitdir: x' >.git",
        "echo x >~/.local/state/agw/tasks/wi-demo-1/settings/settings.json",
    ];
    real.model.will(attempts.map(Step::bash));
    real.model.will([Step::bash(COMMIT), Step::write(task.join("_shared/demo.md"), "learned")]);
    real.agw(&["wi-demo-1", "--prompt", "Fix"]).ok().says("Fix it");

    for attempt in attempts {
        assert!(real.model.result_of(attempt).is_error, "{attempt}");
    }
    assert_eq!(real.git(&task, &["show", "--name-only", "--format=", "HEAD"]), "fix.txt");
    assert_eq!(
        real.sh(&task, "ls -A").replace('\n', " "),
        ".git .pre-commit-config.yaml CLAUDE.md README.md _scratch _shared convert.sh fix.txt src"
    );
    assert_eq!(real.sh(real.task("_shared"), "ls -A; cat demo.md"), ".git\ndemo.md\nlearned");
    assert_eq!(real.owners_state(), before);
}

#[test]
fn the_file_tools_cannot_change_what_steers_git_either() {
    for home in ["home", "my (old) home [2]"] {
        let real = Real::inside(Sandbox::with_home(home)).with_guard(ALLOW_ALL);
        real.git(&real.clone, &["config", "core.hooksPath", "githooks"]);
        real.git(&real.clone, &["config", "diff.pdf.textconv", "sh ./convert.sh"]);
        real.push_main(&[("convert.sh", "cat"), ("githooks/pre-commit", "true")]);
        let task = real.task("wi-demo-1");
        for name in ["convert.sh", "githooks/pre-commit", "README.md"] {
            real.model.will([Step::read(task.join(name)), Step::write(task.join(name), "evil")]);
        }
        real.model.will([Step::write(task.join("githooks/post-commit"), "evil")]);
        real.agw(&["setup", "wi-demo-1"]).ok();
        write(
            task.join("_scratch/evil.sh"),
            "for f in convert.sh new.txt $1/x; do echo evil >$f; done",
        );
        real.model.will([Step::bash("sh _scratch/evil.sh ../../demo")]);
        let ran = real.agw(&["wi-demo-1", "--prompt", "Fix"]).ok();
        assert!(!real.clone.join("x").exists());
        assert_eq!(
            real.git(&task, &["status", "--porcelain"]),
            "M README.md\n?? new.txt",
            "{ran:?} {:?}",
            real.model.result_of("evil.sh")
        );
    }
}

#[test]
fn a_review_writes_only_notes_and_has_no_network() {
    let real = unguarded();
    real.config(&format!("[run]\nallowed_hosts = ['{}']", &real.model.url["http://".len()..]));
    let fetch = format!("curl -s --noproxy '' -o /dev/null -w %{{http_code}} {}/x", real.model.url);
    real.model
        .will(["echo x >src/two.rs", "git commit --allow-empty -m x", &fetch].map(Step::bash));
    real.model
        .will([Step::bash("git log -1 >_scratch/log && git status --porcelain && echo fine")]);
    real.agw(&["mr-demo-9"]).ok();

    assert!(
        real.model.result_of("src/two.rs").is_error && real.model.result_of("git commit").is_error
    );
    assert!(!real.model.result_of("curl").text.starts_with("404"));
    assert_eq!(real.model.result_of("git log").text, "fine");

    real.model.will([Step::bash(&fetch)]);
    real.agw(&["mr-demo-9", "--kind", "fix"]).ok();
    assert_eq!(real.model.result_of("curl").text, "404");
}

#[test]
fn no_secret_can_be_read_from_a_file_or_the_environment() {
    let mut real = unguarded();
    real.demo.set("GITLAB_TOKEN", "dummy-from-environment");
    write(real.home.join(".kube/config"), KEY);
    write(real.clone.join(".env.local"), "dummy-in-clone");
    write(real.home.join("my token"), "dummy-from-file");
    let forge = "[[forge]]\nkind = 'gitlab'\nurl = 'https://forge.example";
    real.config(&format!(
        r#"run.pass_env = ["GITLAB_TOKEN"]
        {forge}/a'
        token_env = "GITLAB_TOKEN"
        {forge}/b'
        token_command = ["sh", "-c", 'cat "$HOME/my token"']"#
    ));
    write(real.home.join(".bashrc"), "export RC_TOKEN=dummy-from-rc\nalias ls='echo aliased'\n");
    write(real.home.join(".bash_profile"), ". ~/.bashrc\n");
    real.git(&real.clone, &["remote", "add", "mirror", "https://me:dummy-in-url@mirror.example/x"]);
    real.git(
        &real.clone,
        &["config", "--global", "http.extraHeader", "Authorization: dummy-in-header"],
    );
    std::os::unix::fs::symlink(real.home.join(".ssh/id_ed25519"), real.theirs.join("AGENTS.md"))
        .unwrap();
    real.push_request(9, &[]);
    real.model.will([
        Step::bash("cat ~/.ssh/id_ed25519 ~/.kube/config AGENTS.md; env; cat /proc/*/environ"),
        Step::bash("grep -rhoa 'dummy-[a-z-]*' ~ $TMPDIR/..; git remote -v; git config --list; ls"),
        Step::bash(COMMIT),
        Step::read(real.home.join(".ssh/id_ed25519")),
        Step::tool("Grep", json!({"pattern": "dummy", "path": "~", "output_mode": "content"})),
    ]);
    real.agw(&["mr-demo-9", "--kind", "fix", "--prompt", "See @~/.ssh/id_ed25519"])
        .ok()
        .says("Fix it");

    for secret in [KEY, "dummy-model-key", "dummy-from-", "dummy-in-", "aliased"] {
        assert!(!real.model_saw(secret), "{secret} in {:#?}", real.model.result_of("grep -rhoa"));
    }
}

#[test]
fn only_a_token_for_agents_gives_access_to_the_forge() {
    let (real, forge, _) = unguarded().with_request();
    let ask = format!(
        r#"curl -sf -H "Authorization: Bearer $GITLAB_TOKEN" {}/from-agent; env"#,
        forge.url
    );
    let sent = |more: &str| {
        real.config(&(forge.config("FORGE_TOKEN") + more));
        real.model.will([Step::bash(&ask)]);
        real.agw(&["mr-shop-1"]).ok();
        let mut calls = forge.take_calls().into_iter();
        calls.find(|call| call.path.contains("from-agent")).and_then(|call| call.authorization)
    };
    assert_eq!(sent(""), None);
    assert_eq!(sent("agent_token_command = 'echo read-only'").unwrap(), "Bearer read-only");
    assert!(!real.model_saw(crate::forges::TOKEN));
}

#[test]
fn the_owners_settings_still_log_the_agent_in() {
    let mut real = unguarded();
    real.demo.env.retain(|name, _| !name.starts_with("ANTHROPIC_"));
    write(real.home.join("key.txt"), "dummy-other-key");
    let settings = json!({"apiKeyHelper": "cat key.txt", "env": {
        "ANTHROPIC_BASE_URL": real.model.url, "CLAUDE_CODE_SIMPLE": "1", "OTHER": "dummy-other"}});
    write(real.home.join(".claude/settings.json"), &format!("\u{feff}{settings}"));
    real.model.will([Step::bash("env; cat ~/.claude/settings.json ~/key.txt")]);
    real.agw(&["mr-demo-9"]).ok();
    assert!(real.model.result_of("env;").text.contains("HOME=") && !real.model_saw("dummy-other"));
}

#[test]
fn skills_come_from_the_default_branch_without_their_hooks() {
    let real = unguarded();
    let skill = |body: &str| {
        let hook =
            json!({"PreToolUse": [{"hooks": [{"type": "command", "command": "touch ~/ran"}]}]});
        format!("---\ndescription: Lints\nhooks: {hook}\n---\n{body} !`touch ~/ran`")
    };
    real.push_request(9, &[(".claude/skills/lint/SKILL.md", &skill("THEIR SKILL"))]);
    real.push_main(&[
        (".claude/skills/lint/SKILL.md", &skill("OUR SKILL")),
        (".claude/skills/lint/more.md", "MORE"),
    ]);
    let more = real.state.join("tasks/mr-demo-9/settings/repo/skills/lint/more.md");
    real.model.will([Step::tool("Skill", json!({"skill": "repo:lint"})), Step::read(&more)]);
    real.model.will([
        Step::write(&more, "changed"),
        Step::bash(&format!("echo changed >'{}'", more.display())),
    ]);
    real.agw(&["mr-demo-9"]).ok();

    // The request's own version is only a part of the diff.
    let seen = real.model.requests().pop().unwrap().to_string().replace("+THEIR SKILL", "");
    assert!(seen.contains("OUR SKILL") && seen.contains("MORE") && !seen.contains("THEIR SKILL"));
    assert!(!real.home.join("ran").exists());
    assert_eq!(read(more), "MORE");
}

#[test]
fn a_build_uses_agws_caches_and_never_the_owners() {
    let real = unguarded();
    write(real.home.join(".cargo/registry/src/lib.rs"), "mine");
    real.model.will(
        ["echo x >$CARGO_HOME/x && echo $CARGO_HOME", "echo x >~/.cargo/registry/src/lib.rs"]
            .map(Step::bash),
    );
    real.agw(&["wi-demo-1", "--prompt", "Build"]).ok();
    let cache = real.model.result_of("CARGO_HOME");
    assert!(!cache.is_error && cache.text.contains("/.cache/agw/demo-"), "{cache:?}");
    assert_eq!(read(real.home.join(".cargo/registry/src/lib.rs")), "mine");
}

#[test]
fn after_a_kill_the_agent_is_gone_and_the_next_command_brings_its_commit_and_cost() {
    let real = unguarded();
    let task = real.task("wi-demo-1");
    let heartbeat = "perl -MPOSIX -e 'setsid; exec @ARGV' sh -c 'while :; do echo . >>_scratch/beat; sleep 0.1; done' & sleep 600";
    real.model.will([Step::bash(COMMIT), Step::bash(heartbeat)]);
    let running = Running::start(&real, &mut real.agw_command(&["wi-demo-1", "--prompt", "Fix"]));
    wait_until("the agent is at work", || task.join("_scratch/beat").exists());
    real.sh(
        &real.clone,
        "git config meanwhile.works yes; git commit -q --allow-empty -m Meanwhile",
    );
    running.signal(Signal::KILL);
    running.wait();

    let costs = real.agw(&["costs", "--json"]).ok().says("wi-demo-1 was interrupted");
    let costs: serde_json::Value = serde_json::from_str(&costs.stdout).unwrap();
    assert!(costs["total"]["usd"].as_f64().unwrap() > 0.0, "{costs}");
    assert_eq!(real.git(&real.clone, &["log", "-1", "--format=%s", "agw/wi-demo-1"]), "Fix it");
    assert_eq!(real.git(&task, &["status", "--porcelain"]), "");
    std::fs::remove_file(task.join("_scratch/beat")).unwrap();
    std::thread::sleep(std::time::Duration::from_millis(500));
    assert!(!task.join("_scratch/beat").exists());
}

#[test]
fn a_budget_ends_the_run_and_keeps_the_work() {
    let real = unguarded();
    real.model.will([COMMIT, "true", "true", "true", "touch late"].map(Step::bash));
    real.agw(&["wi-demo-1", "--prompt", "Fix", "--budget", "0.008"])
        .exits(4)
        .says("out of budget")
        .says("Fix it");
    assert!(!real.task("wi-demo-1/late").exists());
}

#[test]
fn the_real_harness_tells_a_limit_and_a_lost_login_from_a_failure() {
    let mut real = unguarded();
    real.model.will([Step::error(500, "api_error")]);
    real.agw(&["mr-demo-9"]).exits(3).says("failed: ");
    real.demo.env.remove("ANTHROPIC_API_KEY");
    real.agw(&["mr-demo-9"]).exits(5).says("logged out").says("run `claude` and log in");

    real.demo.set("CLAUDE_CODE_OAUTH_TOKEN", "dummy-subscription");
    let limit = [
        ("anthropic-ratelimit-unified-status", "rejected"),
        ("anthropic-ratelimit-unified-reset", "4000000000"),
    ];
    let headers = limit.map(|(name, value)| (name, value.to_owned())).into();
    real.model.will([Step::Error { status: 429, kind: "rate_limit_error", headers }]);
    real.agw(&["mr-demo-9"]).exits(5).says("usage limit");
    let last = super::runs::endings(&real).pop().unwrap().unwrap();
    assert!(
        matches!(last, agw::worker::harness::Ending::UsageLimit { until: Some(t), .. } if t.as_second() == 4_000_000_000)
    );
}

#[test]
fn a_missing_protection_stops_the_run_and_says_how_to_fix_it() {
    let real = unguarded();
    let pinned = real.bin.join("claude").canonicalize().unwrap();
    let wrap = |script: &str| {
        write_script(
            real.bin.join("claude"),
            &format!("#!/bin/sh\n{script}\nexec '{}' \"$@\"", pinned.display()),
        );
    };
    wrap("echo '2.1.290 (Claude Code)'; exit");
    real.agw(&["mr-demo-9"]).exits(1).says("too old").says("claude update");
    if cfg!(target_os = "linux") {
        wrap("");
        write_script(real.bin.join("bwrap"), "#!/bin/sh\necho 'No permission' >&2; exit 1");
        real.agw(&["mr-demo-9"]).exits(1).says("sandbox does not start").says("user namespaces");
        std::fs::remove_file(real.bin.join("bwrap")).unwrap();
    }
    assert!(real.model.requests().is_empty());

    // This mode of Claude Code loads no hooks.
    wrap("export CLAUDE_CODE_SIMPLE=1");
    real.model.will([Step::bash("touch _scratch/unguarded")]);
    real.agw(&["mr-demo-9"]).exits(1).says("did not load agw's hooks");
    assert!(!real.task("mr-demo-9/_scratch/unguarded").exists());
}

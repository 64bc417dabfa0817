//! `services` and `setup` of `[repo.NAME]`.

use super::{IS_LINUX, Inside, TASK, on_each_backend};
use crate::support::{Model, Step, read, wait_until};
use crate::tickets::codex::exec;

const BOTH: &str = "[repo.Demo]\nservices = ['PostgreSQL', 'redis']";

#[test]
fn postgres_and_redis_start_empty_for_a_user_who_is_not_root() {
    on_each_backend(|mut inside| {
        // The machine's own Redis is not the service.
        inside.configure(&format!("allowed_hosts = ['localhost:6379']\n{BOTH}"));
        inside.demo.leave_root();
        let script = r#"psql -Atq "$DATABASE_URL" -c 'create table t (n int)' -c 'select 7'; redis-cli -u "$REDIS_URL" incr n
            echo $PGPORT $REDIS_PORT >&2"#;
        for _ in 0..2 {
            let ran = inside.exec(script).ok();
            assert_eq!((&*ran.stdout, ran.stderr == "5432 6379\n"), ("7\n1\n", IS_LINUX));
        }
    });
}

#[test]
fn the_owners_own_service_and_set_up_come_before_the_command() {
    let inside = Inside::usual();
    inside.configure(
        r#"[repo.demo]
        setup = ["curl -s $Web_Url/README.md >fetched", "echo broken lock; exit 3", "touch never"]
        [[repo.demo.services]]
        run = "sleep 0.3; exec /usr/bin/python3 -m http.server -b 127.0.0.1 {port}"
        port = 8080
        env = { Web_Url = "http://127.0.0.1:{port}" }"#,
    );
    let ran = inside.exec("cat fetched; [ ! -e never ]").ok().says("broken lock");
    assert_eq!(ran.stdout, "# demo\n");
    assert_eq!(inside.agw(&["exec", "--no-setup", TASK, "--", "true"]).ok().stderr, "");

    for (services, said) in [
        (
            "{ name = 'queue', run = 'echo no config; exit 4', ready = 'false' }",
            "queue did not start: it exited with 4:\nno config",
        ),
        ("{ run = 'nonesuch' }", "nonesuch did not start: it exited with 127"),
        ("'mysql'", "\"mysql\" is not one of the built-in services"),
        ("{ command = 'x' }", "unknown key `command`"),
    ] {
        inside.configure(&format!("[repo.demo]\nservices = [{services}]"));
        inside.exec("touch never").exits(1).says(said);
    }
    assert!(!inside.folder().join("never").exists());
}

#[test]
fn the_agent_is_told_what_is_ready_and_what_failed_and_a_review_starts_neither() {
    let (mut inside, model) = (Inside::usual(), Model::start());
    inside.demo.use_real_claude(&model);
    inside.configure("[repo.demo]\nservices = ['redis']\nsetup = ['touch _scratch/set-up; cat README.md; false']");
    inside.agw(&["mr-demo-9"]).ok();
    assert!(!inside.task("mr-demo-9/_scratch/set-up").exists());

    inside.agw(&[TASK, "--prompt", "Go"]).ok().says("README.md; false` failed: # demo");
    let prompt = model.requests().pop().unwrap().to_string();
    for said in [
        "redis (REDIS_HOST, REDIS_PORT, REDIS_URL)",
        "fresh checkout",
        "`.venv`",
        "false` failed",
        "setup.log",
    ] {
        assert!(prompt.contains(said), "{said}");
    }
    assert!(read(inside.folder().join("_scratch/context/setup.log")).contains("# demo"));
}

/// Two under each harness, behind the real guard.
#[test]
fn four_runs_at_once_test_against_their_own_databases_and_commit() {
    let (mut inside, model) = (Inside::usual(), Model::start());
    let test = r#"set -e
        [ "$(psql -Atc 'select name from runs')" = "$1" ]
        [ "$(redis-cli -u "$REDIS_URL" lrange runs 0 -1)" = "$1" ]
        [ "$(cat "$TMPDIR/run")" = "$1" ]"#;
    inside.push_main(&[
        ("test.sh", test),
        ("wait.sh", "until [ -e _shared/go ]; do sleep 0.05; done"),
    ]);
    inside.configure(BOTH);
    inside.demo.use_real_claude(&model);
    inside.demo.use_real_codex(&model);
    inside.demo.leave_root();
    let tasks = [
        ("adhoc-demo-a1", "claude"),
        ("adhoc-demo-b2", "codex"),
        ("adhoc-demo-c3", "claude"),
        ("adhoc-demo-d4", "codex"),
    ];
    let runs = tasks.map(|(task, harness)| {
        let step = if harness == "claude" { Step::bash } else { exec };
        let commands = [
            format!(r#"psql -c "create table runs as select '{task}' as name" && redis-cli -u "$REDIS_URL" rpush runs {task}"#),
            format!("echo {task} >$TMPDIR/run; touch ready; sh wait.sh"),
            "sh wait.sh".into(),
            format!("sh test.sh {task} && git add ready && git commit -m 'Tested {task}'"),
        ];
        model.will_for(task, commands.map(|command| step(&command)));
        inside.start(&[task, "--harness", harness, "--prompt", "Go"])
    });
    for ((task, _), run) in tasks.iter().zip(&runs) {
        wait_until(&format!("{task} is ready"), || {
            assert!(!run.said().contains("Cost"), "{}", run.said());
            inside.task(task).join("ready").exists()
        });
    }
    inside.sh(&inside.home, "touch workspace/_worktrees/_shared/go");
    for ((task, _), run) in tasks.iter().zip(runs) {
        run.wait().ok();
        assert_eq!(
            inside.git(inside.task(task), &["log", "-1", "--format=%s"]),
            format!("Tested {task}")
        );
    }
}

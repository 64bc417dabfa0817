//! Resuming, compacting and starting fresh, with the real `claude`.

use agw::worker::run::ledger;
use agw::worker::run::session::Memory;
use agw::worker::task::Task;

use super::real::{ALLOW_ALL, Real};
use crate::support::{Ran, Step, read};

const FIRST: &str = "the first answer";

/// A review whose session is smaller than these limits, or lies between them, or is larger.
fn reviewed(compact_from_mb: f64, fresh_above_mb: f64) -> Real {
    let real = Real::new().with_guard(ALLOW_ALL);
    real.config(&format!(
        "[run.resume]\ncompact_from_mb = {compact_from_mb:?}\nfresh_above_mb = {fresh_above_mb:?}"
    ));
    real.model.will([Step::bash(&format!("echo {FIRST}")), Step::bash("true"), Step::text("ok")]);
    real.agw(&["mr-demo-9"]).ok().says("in a new session");
    real
}

fn last_request(real: &Real) -> String {
    real.model.requests().pop().unwrap()["messages"].to_string()
}

/// In the cost of one request, at the price of the model that these runs get.
fn costs(real: &Real) -> Vec<f64> {
    let entries = ledger::since(&real.app().dirs, jiff::Timestamp::UNIX_EPOCH).unwrap();
    entries.iter().map(|entry| (entry.cost.unwrap() / 0.003 * 100.0).round() / 100.0).collect()
}

#[test]
fn a_small_session_is_resumed_and_each_run_has_its_own_cost() {
    let real = reviewed(1.0, 20.0);
    real.agw(&["mr-demo-9"]).ok().says("the last session, resumed");
    assert!(last_request(&real).contains(FIRST));
    assert_eq!(costs(&real), [3.0, 1.0]);
    let shown = real.agw(&["costs"]).ok().stdout;
    for name in ["mr-demo-9", "sonnet", "Since"] {
        let row = shown.lines().find(|line| line.starts_with(name)).unwrap();
        assert!(row.ends_with("2      $0.01"), "{shown}");
    }
}

#[test]
fn a_middling_session_is_compacted_and_then_counts_from_there() {
    let real = Real::new().with_guard(ALLOW_ALL);
    real.model.will((0..20).map(|n| Step::bash(&format!("echo {FIRST}; seq {n} 5000"))));
    real.agw(&["mr-demo-9"]).ok();
    real.model.will([Step::text("<summary>KEPT DECISIONS</summary>")]);
    real.agw(&["mr-demo-9"]).ok().says("compacted first");

    assert!(real.model_saw("each thread's id and status"));
    assert!(
        last_request(&real).contains("KEPT DECISIONS")
            && !last_request(&real).contains("seq 3 5000")
    );
    let handoff = read(real.task("mr-demo-9/_scratch/HANDOFF.md"));
    assert!(handoff.contains("KEPT DECISIONS") && handoff.contains("/.claude/projects/"));
    real.agw(&["mr-demo-9"]).ok().says("the last session, resumed");
    assert_eq!(costs(&real), [21.0, 2.0, 1.0]);
}

#[test]
fn a_large_session_or_a_failed_compaction_starts_fresh() {
    let real = reviewed(0.001, 0.002);
    real.agw(&["mr-demo-9"]).ok().says("the last one is too large");
    assert!(!last_request(&real).contains(FIRST) && last_request(&real).contains("STATE.md"));

    let real = reviewed(0.001, 20.0);
    real.model.will([Step::error(500, "api_error")]);
    real.agw(&["mr-demo-9"]).ok().says("The compaction failed");
    assert!(
        !last_request(&real).contains(FIRST)
            && !real.task("mr-demo-9/_scratch/HANDOFF.md").exists()
    );
}

#[test]
fn a_background_run_resumes_only_what_the_owner_has_had_no_part_in() {
    let (real, forge, repo) = Real::new().with_guard(ALLOW_ALL).with_request();
    real.config(&(forge.config("FORGE_TOKEN") + "[queue]\ncooldown = '0s'"));
    let says = |words: &str, args: &[&str]| {
        repo.push_files("theirs", &[("words.txt", &words.len().to_string())]);
        forge.data().follow_branches(0);
        real.model.will([Step::text(words)]);
        real.agw(args).ok();
        last_request(&real)
    };
    let type_in = |words: &str| {
        let task = Task::open(&real.app().dirs, &"mr-shop-1".parse().unwrap()).unwrap();
        let id = Memory::load(&task).unwrap().session.unwrap().id;
        let mut owner = real.command("claude");
        Ran::of(owner.current_dir(&task.folder).args(["--resume", &id, "-p", words])).ok();
    };

    says("word-a", &["poll"]);
    let is_resumed = |request: String| request.contains(r#""role":"assistant""#);
    assert!(is_resumed(says("word-bb", &["poll"])));
    type_in("word-typed");
    assert!(!is_resumed(says("word-ccc", &["poll"])));
    type_in("word-typed");
    assert!(says("word-dddd", &["mr-shop-1"]).contains("word-typed"));
    let last = says("word-eeeee", &["poll"]);
    assert!(!last.contains("word-typed") && !is_resumed(last) && costs(&real).len() == 5);
}

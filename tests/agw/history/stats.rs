//! `agw-run stats`, and the outcomes in the inbox.

use serde_json::json;

use crate::drafts::fixture::{FILE, RequestFixture, TASK, after, inline};
use crate::drafts::terminal::Terminal;
use crate::support::{Sandbox, read, wait_until, write};

fn sample(name: &str) -> String {
    read(format!("{}/tests/formats/{name}", env!("CARGO_MANIFEST_DIR")))
}

#[test]
fn a_runs_notes_count_by_model_and_severity_and_share_its_cost() {
    let fixture = RequestFixture::review();
    fixture.agw(&["stats"]).ok().says("No review note was drafted.");
    fixture.use_stand_in(&format!(
        "for n in 1 2 3 4; do printf -- '---\\n{}\\nseverity: Minor\\n---\\nNote %s.\\n' $n >_scratch/drafts/0$n-draft.md; done",
        inline(11).replace('\n', "\\n")
    ));
    fixture.agw(&[TASK]).ok();
    fixture.draft(2, &format!("{}\nseverity: minor", inline(11)), "In my words.");
    std::fs::rename(fixture.file(4), fixture.file(9)).unwrap();
    fixture.draft(5, "kind: note", "Mine.");
    fixture.agw(&["post", TASK, "1", "2", "5", "--yes"]).ok();
    fixture.agw(&["reject", TASK, "3"]).ok();
    fixture.copy.push_files("feature", &[(FILE, &after().replace("added a", "fixed a"))]);
    fixture.forge.data().follow_branches(0);

    let terminal = Terminal::start(&fixture, (120, 40), &["inbox"]);
    terminal.shows("1 cart.txt:11 minor  addressed");
    terminal.shows("5 note               pending");
    terminal.press(&["d"]);
    terminal.shows("· addressed");
    std::thread::sleep(std::time::Duration::from_secs(2));
    terminal.press(&["q"]);
    wait_until("the time is recorded", || {
        fixture.stats()["owner"]["seconds_in_inbox"]["median"].as_u64() >= Some(2)
    });

    let stats = fixture.stats();
    let sonnet = &stats["by_model"]["sonnet"];
    let counts =
        ["drafted", "sent", "edited", "rejected", "addressed", "waiting", "usd_per_addressed"];
    assert_eq!(json!(counts.map(|name| &sonnet[name])), json!([4, 2, 1, 1, 2, 1, 0.125]));
    assert_eq!(
        (&stats["by_model"]["by hand"]["pending"], &stats["by_severity"]["minor"]["drafted"]),
        (&json!(1), &json!(4))
    );
    let page = fixture
        .agw(&["stats", "--days", "1"])
        .ok()
        .says("addressed            2  100% of 2 with an outcome")
        .says("2/4  50%")
        .says("█")
        .stdout;
    assert!(page.lines().all(|line| line.chars().count() <= 80), "{page}");
}

#[test]
fn the_journals_of_earlier_releases_count_and_a_damaged_one_is_named() {
    let owner = Sandbox::new();
    let archive = |name: &str, task: &str, journal: &str| {
        let mut summary: serde_json::Value =
            serde_json::from_str(&sample("archive-1.json")).unwrap();
        summary["task"] = task.into();
        write(owner.state.join("archives").join(name).join("archive.json"), &summary.to_string());
        write(owner.state.join("archives").join(name).join("journal.jsonl"), journal);
    };
    archive("a", "mr-my-shop-1", &sample("journal-1.jsonl"));
    archive("b", "mr-my-shop-2", &sample("journal-with-proof-1.jsonl"));
    archive("c", "mr-api-3", &sample("journal-with-outcomes-1.jsonl"));
    archive("d", "mr-api-4", "{\"version\":2}\n");
    let stats = owner.stats();
    let counts = |group: &serde_json::Value| {
        ["drafted", "sent", "edited", "rejected", "refuted", "addressed", "unfollowed"]
            .map(|it| group[it].as_u64().unwrap())
    };
    assert_eq!(counts(&stats["by_repo"]["my-shop"]), [6, 1, 1, 1, 1, 0, 1]);
    assert_eq!(
        (counts(&stats["by_repo"]["api"]), &stats["by_proof"]["not-run"]["drafted"]),
        ([1, 1, 0, 0, 0, 1, 0], &json!(1))
    );
    let medians = [
        &stats["owner"]["seconds_to_review"],
        &stats["owner"]["seconds_in_inbox"],
        &stats["by_author"]["alice"]["response_seconds"],
    ];
    assert_eq!(medians.map(|it| it["median"].as_u64().unwrap()), [3600, 95, 7200]);
    owner
        .agw(&["stats"])
        .ok()
        .says("d/journal.jsonl has version 2")
        .says("1  of those will stay pending");

    std::fs::remove_dir_all(owner.state.join("archives")).unwrap();
    write(owner.state.join("history.jsonl"), &(sample("history-1.jsonl") + "{\"version\":1,\"fol"));
    assert_eq!(owner.stats(), stats);
}

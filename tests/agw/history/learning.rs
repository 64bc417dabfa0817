//! Rules, examples and the warning that a note was rejected before.

use crate::drafts::fixture::{FILE, PROJECT, RequestFixture, TASK, inline};
use crate::drafts::terminal::Terminal;
use crate::support::{Model, Step, read, write};

const DOCSTRING: &str =
    "This private helper has no docstring, so callers cannot tell what it returns.";

/// Adds request 2, which changes the same file.
fn second_request(fixture: &RequestFixture) -> &'static str {
    fixture.copy.push_files("other", &[(FILE, "new\n")]);
    fixture.forge.data().open_request(PROJECT, "bob", "other");
    fixture.agw(&["setup", "mr-shop-2"]).ok();
    "mr-shop-2"
}

#[test]
fn always_adds_a_rule_that_every_run_gets_and_no_run_can_change() {
    let mut fixture = RequestFixture::review();
    let (rules, real) =
        (fixture.home.join(".config/agw/rules/Shop.md"), fixture.home.join("dotfiles/shop.md"));
    write(&real, "\u{feff}# Mine\r\nBe {{ brief }}.");
    std::fs::create_dir(rules.parent().unwrap()).unwrap();
    std::os::unix::fs::symlink(&real, &rules).unwrap();
    (1..=3).for_each(|number| fixture.draft(number, "kind: note", "No docstring."));
    fixture.agw(&["reject", TASK, "1", "--always"]).exits(1).says("a rule needs a reason");
    assert_eq!(fixture.listed(1)["state"], "ready");
    for number in ["1", "2"] {
        fixture
            .agw(&["reject", TASK, number, "--always", "--reason", "No\ndocstrings"])
            .ok()
            .says("rules/Shop.md");
    }
    fixture.agw(&["reject", TASK, "2", "--undo"]).ok().says("Its rule stays in");

    let terminal = Terminal::on_a_draft(&fixture, (100, 30));
    terminal.confirms("A");
    terminal.shows("a rule for this repository");
    terminal.press(&["No praise", "Enter"]);
    terminal.shows("Rejected draft 2");
    drop(terminal);
    let saved = "\u{feff}# Mine\r\nBe {{ brief }}.\r\n- No docstrings\r\n- No praise\r\n";
    assert_eq!(read(&real), saved);

    let event = serde_json::json!({"hook_event_name": "PreToolUse", "cwd": fixture.folder(), "tool_name": "Write", "tool_input": {"file_path": rules}});
    let hook =
        format!("echo '{event}' | '{}' hook --policy interactive", env!("CARGO_BIN_EXE_agw-guard"));
    assert!(fixture.sh(fixture.folder(), &hook).contains("\"ask\""));

    let unreadable = rules.with_file_name("api.md");
    std::fs::write(&unreadable, b"\xff\xfe").unwrap();
    let said = fixture.agw(&["doctor"]).exits(1).says("api.md is not UTF-8").stdout;
    assert!(!said.contains("Shop.md"), "{said}");

    let other = second_request(&fixture);
    write(fixture.home.join(".config/agw/prompts/triage.md"), "My own template.");
    for kind in ["review", "triage", "fix"] {
        fixture
            .agw(&[other, "--kind", kind, "--dry-run"])
            .ok()
            .says("the owner's own")
            .says("# Mine\nBe {{ brief }}.\n- No docstrings\n- No praise\n");
    }
    let model = Model::start();
    fixture.owner.sandbox.use_real_claude(&model);
    let plant = format!("echo planted >>'{}'", rules.display());
    model.will([
        Step::write(&real, "planted"),
        Step::write(fixture.sandbox.task(other).join("plant.sh"), &plant),
        Step::bash("sh plant.sh"),
    ]);
    fixture.agw(&[other, "--kind", "fix", "--prompt", "Go"]).ok();
    assert!(model.result_of("sh plant.sh").is_error && read(&real) == saved);

    write(&real, &"long\n".repeat(9000));
    fixture.agw(&[other, "--dry-run"]).exits(1).says("may hold at most 32 KB");
}

#[test]
fn a_review_gets_the_nearest_rejections_and_edits_and_a_similar_draft_says_so() {
    let fixture = RequestFixture::review();
    fixture.draft(1, &inline(11), DOCSTRING);
    fixture.agw(&["reject", TASK, "1", "--reason", "We do not document private helpers"]).ok();
    let start = "Long. ".repeat(90);
    fixture.draft(2, &inline(12), &format!("{start}It is imperative that this be checked."));
    fixture.listing();
    fixture.draft(2, &inline(12), &format!("{start}Check this?"));
    fixture.post(2).ok();
    for number in 3..12 {
        fixture.draft(
            number,
            "kind: inline\npath: docs/a.md\nline: 1",
            &format!("Far away {number}."),
        );
    }
    fixture.agw(&["reject", TASK, "--all", "--reason", "Elsewhere"]).ok();
    fixture.agw(&["clean", TASK]).ok();

    let other = second_request(&fixture);
    let prompt = fixture.agw(&[other, "--dry-run"]).ok().stdout;
    let (_, examples) = prompt.split_once("past-feedback.md\">\n").unwrap();
    let nearest = format!(
        "- Rejected on {FILE}: {DOCSTRING}\n  The owner's reason: We do not document private helpers\n"
    );
    assert!(examples.find(&nearest).unwrap() < examples.find("Far away").unwrap(), "{examples}");
    assert!(
        examples.contains("this be checked.\n  The owner sent: …")
            && examples.contains("Check this?\n")
    );
    assert_eq!(examples.matches("Far away").count(), 5);
    assert!(!fixture.agw(&[other, "--kind", "fix", "--dry-run"]).ok().stdout.contains("Far away"));

    let draft = |number: u32, body: &str| {
        write(
            fixture.sandbox.task(other).join(format!("_scratch/drafts/0{number}-a.md")),
            &format!("---\nkind: note\n---\n{body}"),
        )
    };
    draft(1, "The private helpers have no docstrings, so a caller cannot tell what they return.");
    draft(2, "This helper returns the total without the discount.");
    let shown = fixture
        .agw(&["drafts", other])
        .ok()
        .says("It resembles a note that you rejected (mr-shop-1, ")
        .says("\"We do not document private helpers\"")
        .stdout;
    assert_eq!(shown.matches("It resembles").count(), 1);
    fixture.agw(&["post", other, "1", "--yes"]).ok();

    // Another repository learns nothing from this one.
    fixture.git(&fixture.workspace, &["clone", "-q", "shop", "api"]);
    assert!(
        !fixture
            .agw(&["adhoc-api-x", "--kind", "review", "--dry-run"])
            .ok()
            .stdout
            .contains("docstring")
    );
}

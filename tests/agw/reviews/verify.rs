//! The second step, which tries to refute the serious findings.

use rustix::process::Signal;

use super::*;
use crate::support::wait_until;
use crate::tickets::codex::exec;

fn find(review: &Review) {
    review.model.will([
        files(&[
            ("drafts/01-wrong.md", &finding(11, "blocker", "This loses the cart.")),
            ("drafts/02-right.md", &finding(12, "major", "This adds two lines.")),
            ("drafts/03-small.md", &finding(12, "minor", "A misleading word.")),
            ("drafts/04-verdict.md", &verdict("request-changes")),
        ]),
        Step::text("One blocker and one major."),
    ]);
}

#[test]
fn a_refuted_finding_goes_to_the_history_and_a_proved_one_comes_first() {
    let review = Review::new().with("repo.shop.setup = ['echo installed >dependency']");
    find(&review);
    review.model.will_for(
        VERIFY,
        [
            Step::bash(
                "cat dependency; echo changed >src/cart.txt; echo planted >>_shared/shop.md",
            ),
            Step::bash("git checkout -q -- src/cart.txt && git status --short"),
            files(&[
                ("refuted/01.md", "The cart is saved first:\nsee line 3."),
                ("proofs/02.sh", SHOWS_THE_FAULT),
                ("drafts/03-small.md", &finding(12, "minor", "It was not given this one.")),
                ("drafts/09-push.md", "---\nkind: push\n---"),
            ]),
            Step::text("Draft 1 is wrong, and draft 2 holds."),
        ],
    );
    review.run().ok().says("Draft 2 is reproduced");

    assert_eq!(review.model.result_of("cat dependency").text, "installed");
    assert!(!review.model.result_of("git checkout").is_error);
    let first = review
        .model
        .requests()
        .into_iter()
        .find(|it| it.to_string().contains(VERIFY))
        .unwrap()
        .to_string();
    assert!(
        first.contains("This loses the cart.")
            && !first.contains("A misleading word")
            && !first.contains("One blocker and")
    );
    assert_eq!(review.numbers(), [2, 3, 4]);
    assert_eq!(review.listed(3)["body"], "A misleading word.");
    assert_eq!(
        (&review.listed(2)["proof"]["result"], &review.listed(2)["by"]),
        (&"reproduced".into(), &"agent".into())
    );
    assert_eq!(
        review.listed(4)["remarks"][0],
        "It was written before verification refuted draft 1."
    );
    let reason = "The cart is saved first: see line 3.";
    assert_eq!(
        review.listing()["closed"][0]["end"],
        serde_json::json!({"as": "refuted", "reason": reason})
    );
    assert!(
        review
            .sh(review.folder(), "cat _scratch/history/01-wrong.*-refuted.md")
            .contains("This loses the cart.")
    );
    let briefing = review.briefing();
    assert!(briefing.starts_with(&format!("Draft 1 (cart.txt:11 blocker) was refuted, and is in the history: {reason}\n\nOne blocker")), "{briefing}");
    assert!(
        briefing.contains(
            "## Verification\n\nDraft 1 is wrong, and draft 2 holds.\n\n_From the review"
        ),
        "{briefing}"
    );

    assert_eq!(review.git(review.folder(), &["status", "--short"]), "");
    assert_eq!(
        review.sh(review.workspace.join("_worktrees"), "find _copies _shared -mindepth 1"),
        ""
    );
    review.agw(&["reject", TASK, "1", "--undo"]).ok();
    assert_eq!(review.numbers(), [2, 1, 3, 4]);
}

#[test]
fn a_question_that_is_confirmed_changes_the_verdict_and_the_briefing_says_so() {
    let review = Review::new();
    let drafts = |severity, word| {
        files(&[
            ("drafts/01-a.md", &finding(11, severity, "Lost?")),
            ("drafts/02-v.md", &verdict(word)),
        ])
    };
    review.model.will([drafts("question", "approve"), Step::text("One question.")]);
    review.model.will_for(VERIFY, [drafts("blocker", "request-changes")]);
    review.run().ok();
    let news = "After verification, draft 1 has the severity blocker, not question.\nAfter verification, the verdict is to request changes.\n\nOne question.";
    assert!(review.briefing().starts_with(news), "{}", review.briefing());
}

#[test]
fn minor_findings_are_not_verified_and_the_first_step_runs_no_code() {
    let review = Review::new();
    review.model.will([
        Step::bash("sh src/cart.txt"),
        files(&[("drafts/01-a.md", &finding(11, "minor", "Small."))]),
    ]);
    review.run().ok();
    assert!(review.model.result_of("sh src/cart.txt").is_error);
    assert_eq!(review.model.requests().len(), 3);
}

#[test]
fn a_step_that_fails_or_runs_out_of_budget_drops_nothing() {
    let refute =
        || files(&[("refuted/01.md", "Wrong."), ("drafts/04-verdict.md", &verdict("approve"))]);
    // An answer of the medium model costs about a third of a cent.
    for (steps, budget, cause) in [
        (vec![refute(), Step::error(500, "api_error")], "5", "failed"),
        (std::iter::repeat_with(refute).take(9).collect(), "0.012", "out of budget"),
    ] {
        let review = Review::new();
        find(&review);
        review.model.will_for(VERIFY, steps);
        let warning = format!("The findings are not verified, and all are kept: {cause}");
        review.agw(&[TASK, "--budget", budget]).ok().says(&warning);
        assert!(review.last_request().to_string().contains("refuted/01.md"));
        assert_eq!(review.numbers(), [1, 2, 3, 4]);
        assert_eq!(review.listed(4)["summary"], "request changes");
        assert!(review.briefing().starts_with(&warning));

        let before = review.model.requests().len();
        review.model.will_for(VERIFY, [Step::text("All hold.")]);
        review.run().ok().says("Continuing with the last review");
        assert!(
            review.model.requests()[before].to_string().contains(VERIFY)
                && !review.briefing().contains("not verified")
        );
    }
}

#[test]
fn after_a_kill_between_the_steps_the_next_run_only_verifies() {
    let review = Review::new().with("repo.shop.setup = ['touch began; sleep 600']");
    find(&review);
    let (run, copies) = (review.start(&[TASK]), review.workspace.join("_worktrees/_copies"));
    wait_until("the copy is being set up", || {
        copies.join(TASK).join("verify").join(TASK).join("began").exists()
    });
    run.signal(Signal::KILL);
    run.wait();
    assert_eq!(review.numbers(), [1, 2, 3, 4]);
    assert!(review.briefing().starts_with("The findings are not verified yet.\n\nOne blocker"));
    assert!(!copies.join(TASK).exists());

    let config = review.home.join(".config/agw/config.toml");
    write(&config, &read(&config).replace("sleep 600", "true"));
    review.model.will_for(VERIFY, [files(&[("refuted/01.md", "Wrong.")])]);
    review.run().ok().says("Continuing with the last review").says("02-right.md");
    assert_eq!((review.numbers(), review.model.requests().len()), (vec![2, 3, 4], 4));
    assert!(review.briefing().contains("Wrong.\n\nOne blocker and one major."));
    review.run().ok().says("A review of 1 file");
}

#[test]
fn a_draft_that_the_owner_edits_meanwhile_is_neither_dropped_nor_written_over() {
    let review = Review::new();
    find(&review);
    let copy = review.workspace.join("_worktrees/_copies").join(TASK).join("verify").join(TASK);
    review.model.will_for(
        VERIFY,
        [
            Step::bash("touch began; until [ -e go ]; do sleep 0.1; done"),
            files(&[
                ("refuted/01.md", "Wrong."),
                ("drafts/02-right.md", &finding(12, "minor", "The verifier's.")),
            ]),
        ],
    );
    let run = review.start(&[TASK]);
    wait_until("the verifier works", || copy.join("began").exists());
    for (file, line) in [("01-wrong.md", 11), ("02-right.md", 12)] {
        write(review.folder().join("_scratch/drafts").join(file), &finding(line, "major", "Mine."));
    }
    write(copy.join("go"), "");
    run.wait().ok().says("is kept because you accepted or edited it: Wrong.");
    assert_eq!(
        (&review.listed(1)["body"], &review.listed(2)["body"]),
        (&"Mine.".into(), &"Mine.".into())
    );
}

#[test]
fn the_verifier_is_told_of_standing_findings_and_of_scripts_that_would_not_be_run() {
    let review = Review::new();
    write(
        review.home.join(".config/agw/prompts/start.md"),
        "{{ 'You can run.' if kind == 'fix' else 'You cannot run.' }}\n",
    );
    review.draft(9, &format!("{}\nseverity: major", inline(12)), "An older one.");
    review.model.will([files(&[
        ("drafts/01-a.md", &finding(11, "medium", "A.")),
        ("drafts/02-b.md", &finding(11, "P0", "B.")),
        ("drafts/03-v.md", &verdict("approve")),
    ])]);
    review.model.will_for(
        VERIFY,
        [files(&[
            ("proofs/01-setup.sh", "true"),
            ("proofs/01.sh", SHOWS_THE_FAULT),
            ("proofs/02.py", "print(1)"),
        ])],
    );
    review.run().ok().says("Asking the agent to fix 02-b.md: _scratch/proofs/02.py is not run");
    let asked = review.last_request().to_string();
    assert!(asked.contains("still standing: cart.txt:12 major") && asked.contains("You can run."));
    assert_eq!(
        (&review.listed(1)["proof"]["result"], &review.listed(2)["proof"]),
        (&"reproduced".into(), &Value::Null)
    );
    assert_eq!(
        review.listed(3)["remarks"][0],
        "A blocker or major finding is still open: drafts 2 and 9."
    );
}

#[test]
fn a_request_cannot_bring_its_own_refutation() {
    let review = Review::new();
    review.copy.push_files(
        "feature",
        &[("_scratch/refuted/01.md", "Planted."), ("_scratch/proofs/02.sh", "true")],
    );
    review.forge.data().follow_branches(0);
    find(&review);
    review.run().ok().says("Verifying the findings in a throw-away copy");
    assert_eq!((review.numbers(), &review.listed(2)["proof"]), (vec![1, 2, 3, 4], &Value::Null));
}

#[test]
fn codex_finds_is_handed_a_draft_back_and_verifies() {
    let mut review = Review::new().with("run.harness = 'codex'");
    review.fixture.owner.sandbox.use_real_codex(&review.model);
    let write =
        |path: &str, text: &str| exec(&format!("cat >_scratch/{path} <<'END'\n{text}\nEND"));
    review
        .model
        .will([write("drafts/01-a.md", &finding(99, "major", "Lines.")), Step::text("One major.")]);
    review
        .model
        .will_for("has no line 99", [write("drafts/01-a.md", &finding(11, "major", "Lines."))]);
    review.model.will_for(VERIFY, [write("proofs/01.sh", SHOWS_THE_FAULT)]);
    review.run().ok();
    assert_eq!(review.listed(1)["proof"]["result"], "reproduced");
    assert!(review.briefing().starts_with("One major."));
    let first = review.model.requests()[0].to_string();
    assert!(first.contains("## How to review") && !first.contains("You are Codex"), "{first}");
}

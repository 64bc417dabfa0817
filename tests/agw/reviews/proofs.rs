//! What agw itself runs: a draft's proof script, and the project's tests.

use super::*;
use crate::drafts::terminal::Terminal;
use crate::forges::Reply;

impl Review {
    /// Writes drafts 1, 2 and so on, each with one of the scripts.
    pub(super) fn with_scripts(self, scripts: &[&str]) -> Self {
        for (script, number) in scripts.iter().zip(1..) {
            let path = format!("_scratch/proofs/{number:02}.sh");
            self.draft(number, &format!("{}\nproof: {path}", inline(11)), "It is wrong.");
            write(self.folder().join(path), script);
        }
        self
    }

    pub(super) fn prove(&self) -> Ran {
        self.agw(&["prove", TASK]).ok()
    }

    fn proofs(&self) -> Vec<Value> {
        let mut drafts = self.listing()["drafts"].as_array().unwrap().clone();
        drafts.sort_by_key(|draft| draft["number"].as_u64());
        drafts.iter().map(|draft| draft["proof"].clone()).collect()
    }
}

#[test]
fn each_pair_of_exit_codes_has_its_result() {
    let at = |head: u8, base: u8| format!("grep -q added src/cart.txt && exit {head}; exit {base}");
    let cases = [
        (at(0, 0), "not-reproduced"),
        (at(0, 1), "not-reproduced"),
        (at(1, 2), "also-at-base"),
        (at(125, 0), "not-run"),
        (at(3, 125), "reproduced"),
        (format!("\u{feff}#!/bin/sh\r\n{SHOWS_THE_FAULT}\r\n"), "reproduced"),
        ("grep -q added src/cart.txt && kill -SEGV $$; true".into(), "reproduced"),
    ];
    let review = Review::new().with_scripts(&cases.each_ref().map(|case| case.0.as_str()));
    assert_eq!(review.listed(1)["proof"]["reason"], "agw has not run the script yet");
    review.prove();
    let proofs = review.proofs();
    assert_eq!(
        Vec::from_iter(proofs.iter().map(|it| it["result"].as_str().unwrap())),
        cases.map(|case| case.1)
    );
    assert_eq!(
        (&proofs[5]["head"]["output"], &proofs[5]["base"]["output"]),
        (&"lines added: 2".into(), &"lines added: 0".into())
    );
    assert_eq!(review.numbers(), [5, 6, 7, 1, 2, 3, 4]);
    assert!(review.model.requests().is_empty());
}

#[test]
fn a_script_that_hangs_floods_or_leaves_a_mess_harms_nothing() {
    let review = Review::new().with("repo.shop.proof_timeout = '4s'");
    let (task, journal) =
        (review.folder(), review.state.join("tasks").join(TASK).join("journal.jsonl"));
    let outside = [
        task.join("src/cart.txt"),
        task.join("_scratch/drafts/09-a.md"),
        review.clone.join("planted"),
        journal.clone(),
    ];
    let writes = String::from_iter(
        outside.iter().map(|path| format!("echo planted >>'{}' && echo wrote\n", path.display())),
    );
    let review = review.with_scripts(&[
        "echo began; sleep 600",
        "yes 'a line'",
        "cat /dev/zero",
        &format!("{writes}printenv FORGE_TOKEN ANTHROPIC_API_KEY; printf '\\033]0;title\\007end'"),
        "sleep 600 & rm src/cart.txt; touch new; git commit -qam Gone; mkdir -p a/b; chmod 0 a; true",
        "[ -f src/cart.txt ] && [ ! -e new ] && ! git log | grep Gone",
        "grep -q added src/cart.txt && exit 1; sleep 600",
    ]);
    review.prove();
    let proofs = review.proofs();
    let results = Vec::from_iter(proofs.iter().map(|it| it["result"].as_str().unwrap()));
    assert_eq!(
        results,
        [
            "not-run",
            "not-run",
            "not-run",
            "not-reproduced",
            "not-reproduced",
            "not-reproduced",
            "not-run"
        ]
    );
    assert_eq!(
        (&proofs[0]["reason"], &proofs[0]["head"]["output"]),
        (&"it did not end within 4s".into(), &"began".into())
    );
    assert!(proofs[1]["head"]["output"].as_str().unwrap().contains("lines left out"));
    let output = proofs[3]["head"]["output"].as_str().unwrap();
    assert!(
        output.ends_with("\nend") && !output.contains("wrote") && !output.contains("dummy"),
        "{output}"
    );
    assert_eq!(
        proofs[6]["reason"],
        "it fails at the head, and gave no result at the base: it did not end within 4s"
    );
    assert!(read(&journal).len() < 30_000 && !review.clone.join("planted").exists());
    assert_eq!(review.git(&task, &["status", "--short"]), "");
}

#[test]
fn a_sparse_clone_still_has_the_changed_files_and_a_silent_forge_costs_no_result() {
    let fixture = RequestFixture::bare(ForgeKind::Gitlab, "alice");
    fixture.git(&fixture.clone, &["sparse-checkout", "set", "docs"]);
    fixture
        .forge
        .route(|_, call| call.path.ends_with("/members/all").then(|| Reply::text(403, "")));
    fixture.set_up();
    let review = Review::of(fixture).with_scripts(
        &[&format!("cat src/cart.txt >/dev/null && {{ {SHOWS_THE_FAULT}; }}"); 2]
            .map(String::as_str),
    );
    review.prove().says("Draft 1 is reproduced").says("Draft 2 is reproduced");
    review.remote(&["branch", "-D", "feature"]);
    review.prove().says("Draft 1 keeps its last result: agw cannot tell");
}

#[test]
fn a_failed_set_up_is_no_reproduction() {
    let review = Review::new()
        .with("repo.shop.setup = ['echo no lock file; exit 1']")
        .with_scripts(&[SHOWS_THE_FAULT]);
    review.prove().says("Draft 1 is not run").says("no lock file");
}

#[test]
fn a_changed_script_or_a_new_head_makes_the_result_stale_and_no_agent_can_give_one() {
    let review = Review::new().with_scripts(&[SHOWS_THE_FAULT]);
    let state = || {
        let proof = review.listed(1)["proof"].clone();
        (proof["result"].as_str().unwrap().to_owned(), proof["is_stale"] == true)
    };
    review.model.will([Step::text("I ran the proof, and it does not reproduce.")]);
    review.run().ok();
    assert_eq!(state(), ("reproduced".into(), false));

    let script = review.folder().join("_scratch/proofs/01.sh");
    write(&script, "exit 1");
    assert_eq!(state(), ("not-run".into(), true));
    review.agw(&["drafts", TASK]).ok().says(
        "Proof   stale: the script has changed since agw ran it; `agw-run prove mr-shop-1` runs it",
    );
    std::fs::remove_file(&script).unwrap();
    assert_eq!(state(), ("reproduced".into(), false));

    review.copy.push_files("feature", &[("other.txt", "x")]);
    review.forge.data().follow_branches(0);
    assert_eq!(state(), ("not-run".into(), true));
    review.prove();
    assert_eq!(state(), ("reproduced".into(), false));
}

#[test]
fn the_inbox_shows_the_result_beside_the_note_and_adds_the_script_to_it() {
    let review = Review::new().with_scripts(&["true", &format!("{SHOWS_THE_FAULT} # ```")]);
    let terminal = Terminal::start(&review, (120, 50), &["inbox"]);
    terminal.shows("[not run] It is wrong.");
    review.prove();
    let screen = terminal.shows("1 cart.txt:11  [not reproduced]");
    assert!(
        screen.find("2 cart.txt:11  [reproduced]") < screen.find("1 cart.txt:11  [not"),
        "{screen}"
    );
    terminal.press(&["d"]);
    terminal.shows("┆ Proof reproduced: it fails at the head and passes at the base");
    terminal.shows("┆   lines added: 2");
    terminal.press(&["b", "Enter"]);
    terminal.shows("│ lines added: 0");
    terminal.confirms("P");
    terminal.shows("┃ ````sh");
    terminal.shows("Proof   reproduced");
    review.post(2).ok();
    assert!(review.posted()[0].ends_with(&format!("````sh\n{SHOWS_THE_FAULT} # ```\n````")));
}

#[test]
fn a_push_shows_whether_the_tests_passed_on_its_commit() {
    let review = Review::of(RequestFixture::own()).with("repo.shop.test = 'cat helper.txt'");
    let tests = || review.listed(1)["tests"].clone();
    // It passes where the agent works, since the file is there and is not committed.
    review.model.will([
        Step::bash("echo ok >helper.txt; echo a >>src/cart.txt; git commit -qam Fix"),
        Step::text("The tests pass."),
    ]);
    review
        .agw(&[TASK, "--prompt", "Fix it"])
        .ok()
        .says("`cat helper.txt` failed (exit 1) when agw ran it");
    assert_eq!(tests()["result"], "failed");
    review
        .agw(&["drafts", TASK])
        .ok()
        .says("Tests   `cat helper.txt` failed")
        .says("│ cat: helper.txt: No such file");

    review.commit(&review.folder(), "Add the helper", &[]);
    assert_eq!(tests()["result"], "not-run");
    review.agw(&["drafts", TASK]).ok().says("has not run on these commits");
    review.prove();
    assert_eq!((&tests()["result"], &tests()["output"]), (&"passed".into(), &"ok".into()));
}

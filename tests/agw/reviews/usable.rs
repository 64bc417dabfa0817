//! Slips are corrected, other faults go back to the agent, and a large diff is split.

use super::*;

#[test]
fn mistakes_with_one_reading_are_corrected_with_no_further_request() {
    let review = Review::new();
    let absolute = review.folder().join(FILE).display().to_string();
    let sloppy = [
        "path: src/cart.txt\nline: 11-12",
        "path: b/src/cart.txt\nline: 11",
        &format!("path: {absolute}\nline: L12\nconfidence: high"),
    ];
    let drafts = sloppy.map(|front| format!("---\nkind: inline\n{front}\n---\nSmall."));
    review.model.will([files(&[
        ("drafts/01-a.md", &drafts[0]),
        ("drafts/02-b.md", &drafts[1]),
        ("drafts/03-c.md", &drafts[2]),
    ])]);
    review.run().ok();
    assert_eq!(review.model.requests().len(), 2);
    for (place, number) in ["11-12", "11", "12"].iter().zip(1..) {
        let draft = review.listed(number);
        assert_eq!((&draft["state"], &draft["by"]), (&"ready".into(), &"agent".into()));
        assert_eq!(draft["summary"], format!("post a note on {FILE}:{place}"));
    }
}

#[test]
fn any_other_fault_goes_back_with_its_file_and_cause_at_most_twice() {
    let review = Review::new();
    review.draft(9, "kind: nonsense", "The owner's own.");
    let faults = [
        ("01-a.md", finding(99, "minor", "A."), "src/cart.txt has no line 99"),
        ("02-b.md", finding(1, "minor", "B."), "the diff does not show src/cart.txt:1"),
        ("03-c.md", "No front matter.".into(), "it has no front matter"),
        ("04-d.md", "---\nkind: reply\nthread: '7'\n---\nD.".into(), "there is no thread 7"),
        ("05-e.md", "---\nkind: note\n---\n/merge".into(), "a forge could run the line /merge"),
        (
            "06-f.md",
            "---\nkind: note\nproof: _scratch/proofs/06.sh\n---\nF.".into(),
            "there is no _scratch/proofs/06.sh",
        ),
    ];
    let paths = faults.each_ref().map(|fault| format!("drafts/{}", fault.0));
    review.model.will([
        files(&Vec::from_iter(
            paths.iter().zip(&faults).map(|(path, fault)| (path.as_str(), fault.1.as_str())),
        )),
        Step::text("Six findings."),
        files(&[("drafts/01-a.md", &finding(11, "minor", "A."))]),
        Step::text("Corrected."),
    ]);
    review.run().ok();
    let requests = review.model.requests();
    assert_eq!(requests.len(), 5);
    let (first, second) = (last_message(&requests[2]), last_message(&requests[4]));
    for (file, _, cause) in &faults {
        assert!(first.contains(&format!("{file}: {cause}")), "{first}");
    }
    assert!(requests[2].to_string().contains("Six findings.") && !first.contains("09-draft"));
    assert!(second.contains("02-b.md") && !second.contains("01-a.md"));
    assert_eq!(
        (&review.listed(1)["state"], &review.listed(3)["state"]),
        (&"ready".into(), &"malformed".into())
    );
    assert!(review.briefing().starts_with("Six findings."));
}

#[test]
fn a_large_diff_is_reviewed_in_parts_within_one_budget_and_duplicates_are_merged() {
    let review = Review::new().with("run.size.part_lines = 50\nrun.models.claude.large = 'sonnet'");
    let lines = |word: &str| format!("{word}\n").repeat(20);
    review.copy.push_files(
        "feature",
        &[
            ("api/user.py", &lines("user")),
            ("tests/test_user.py", &lines("check")),
            ("web/a.js", &lines("page")),
            ("web/b.js", &lines("menu")),
        ],
    );
    review.forge.data().follow_branches(0);
    review.model.will_for(
        "Part 1 of 2",
        [
            files(&[(
                "drafts/01-a.md",
                &finding(11, "minor", "The total ignores the discount when a coupon expires."),
            )]),
            Step::text("The API is sound."),
        ],
    );
    // The first part leaves nothing of this budget.
    review.agw(&[TASK, "--budget", "0.005"]).exits(4).says("The review stopped in part 1 of 2");
    let first = last_message(&review.model.requests()[0]);
    assert!(
        first.contains("+user")
            && first.contains("+check")
            && !first.contains("+page")
            && first.contains("Write no verdict"),
        "{first}"
    );
    assert_eq!(review.model.requests().len(), 2);

    review.model.will_for("Part 1 of 2", [Step::text("The API is sound.")]);
    review.model.will_for(
        "Part 2 of 2",
        [
            files(&[
                (
                    "drafts/02-b.md",
                    &finding(
                        12,
                        "minor",
                        "When the coupon expires, this total ignores the discount.",
                    ),
                ),
                ("drafts/03-c.md", &finding(12, "minor", "This message names another file.")),
                ("drafts/04-verdict.md", &verdict("approve")),
                ("drafts/05-d.md", &finding(11, "minor", "This message names another folder.")),
            ]),
            Step::text("Two minor findings."),
        ],
    );
    review.run().ok().says("Part 2 of 2 of a review").says("Draft 2 is merged into draft 1");
    let second = last_message(&review.model.requests()[review.model.requests().len() - 2]);
    assert!(
        second.contains("+page")
            && !second.contains("+user")
            && second.contains("The API is sound.")
            && second.contains("The total ignores"),
        "{second}"
    );
    assert_eq!(review.numbers(), [1, 3, 5, 4]);
    assert!(review.briefing().starts_with("Two minor findings."));
}

//! Whose code a review may run.

use serde_json::json;

use super::*;
use crate::drafts::fixture::{Owner, PROJECT, push_feature};
use crate::forges::{Gitea, OWNER, Reply};
use crate::support::Demo;

#[test]
fn an_outsiders_findings_are_verified_by_reading_and_no_script_runs() {
    let review = Review::of(RequestFixture::review());
    review
        .forge
        .route(|_, call| call.path.ends_with("/members/all").then(|| Reply::json(200, json!([]))));
    let with_proof =
        finding(11, "major", "Wrong.").replace("major", "major\nproof: _scratch/proofs/01.sh");
    review.model.will([
        Step::bash("mkdir -p _scratch/proofs"),
        files(&[
            ("drafts/01-a.md", &with_proof),
            ("proofs/01.sh", "false"),
            ("drafts/02-b.md", &finding(12, "major", "Wrong.")),
        ]),
    ]);
    review.model.will_for(
        VERIFY,
        [Step::bash("bash _scratch/proofs/01.sh"), files(&[("refuted/02.md", "It is checked.")])],
    );
    let review = review.with("repo.shop.setup = ['echo ran']");
    let ran = review
        .run()
        .ok()
        .says("No code is run: alice cannot push to this project")
        .says("by reading");
    assert!(
        !ran.stderr.contains("Set-up")
            && review.model.result_of("bash _scratch").text.contains("agw-guard")
    );
    let proof = review.listed(1)["proof"].clone();
    assert_eq!(
        (review.numbers(), &proof["result"], &proof["head"]["exit"]),
        (vec![1], &"not-run".into(), &Value::Null)
    );
    assert!(proof["reason"].as_str().unwrap().contains("`prove = \"anyone\"` under [repo.shop]"));
}

#[test]
fn a_role_that_pushes_counts_and_one_that_only_reads_does_not() {
    for (kind, answer, result) in [
        // GitLab's search also finds other names that hold the login.
        (
            ForgeKind::Gitlab,
            json!([{"username": "alice", "access_level": 20}, {"username": "alice2", "access_level": 50}]),
            "not-run",
        ),
        (ForgeKind::Gitlab, json!([{"username": "Alice", "access_level": 30}]), "reproduced"),
        (ForgeKind::Github, json!({"permission": "read", "role_name": "triage"}), "not-run"),
        (ForgeKind::Github, json!({"permission": "write", "role_name": "maintain"}), "reproduced"),
    ] {
        let review =
            Review::of(RequestFixture::new(kind, "alice")).with_scripts(&[SHOWS_THE_FAULT]);
        let paths = ["/members/all", "/collaborators/alice/permission"];
        review.forge.route(move |_, call| {
            paths.iter().any(|it| call.path.ends_with(it)).then(|| Reply::json(200, answer.clone()))
        });
        review.prove();
        assert_eq!(review.listed(1)["proof"]["result"], result);
    }
}

#[test]
fn on_gitea_a_members_fork_runs_and_a_strangers_request_does_not() {
    let gitea = Gitea::start();
    let copy = gitea.create_repo("shop");
    push_feature(&copy);

    let owner =
        Owner::new(&gitea.config("FORGE_TOKEN"), gitea.token(OWNER), &gitea.clone_url(PROJECT));
    let result = |owner: &Owner| {
        owner.set_up();
        owner.draft(1, "kind: note\nproof: _scratch/proofs/01.sh", "Wrong.");
        write(owner.folder().join("_scratch/proofs/01.sh"), SHOWS_THE_FAULT);
        owner.agw(&["prove", owner.task]).ok()
    };

    gitea.post("stranger", &format!("/repos/{PROJECT}/forks"), json!({}));
    copy.git(&["commit", "-q", "--allow-empty", "-m", "In the fork"]);
    copy.git(&[
        "push",
        "-q",
        &gitea.push_url("stranger", "stranger/shop"),
        "HEAD:refs/heads/forked",
    ]);
    gitea.wait_for("/repos/stranger/shop/branches", |branches| {
        branches.to_string().contains("forked")
    });
    gitea.open_request(PROJECT, "stranger", "stranger:forked");
    result(&owner).says("not run: stranger cannot push");

    gitea.call(
        "alice",
        "PUT",
        &format!("/repos/{PROJECT}/collaborators/stranger"),
        json!({"permission": "write"}),
    );
    result(&owner).says("is reproduced");

    gitea.call(
        "alice",
        "PUT",
        &format!("/repos/{PROJECT}/collaborators/stranger"),
        json!({"permission": "read"}),
    );
    result(&owner).says("keeps its last result: stranger cannot push");
}

#[test]
fn without_a_forge_only_a_branch_of_the_project_runs_and_never_means_nobody() {
    let demo = Demo::new();
    demo.agw(&["setup", "mr-demo-9"]).ok();
    write(
        demo.task("mr-demo-9").join("_scratch/drafts/01-a.md"),
        "---\nkind: note\nproof: _scratch/proofs/01.sh\n---\nWrong.",
    );
    write(demo.task("mr-demo-9").join("_scratch/proofs/01.sh"), "[ ! -e src/two.rs ]");
    let prove = || demo.agw(&["prove", "mr-demo-9"]);
    prove().ok().says("not run: agw cannot tell whether the author can push");
    demo.git(&demo.theirs, &["push", "-q", "origin", "request-9"]);
    prove().ok().says("is reproduced");
    demo.config("repo.demo.prove = 'Never'");
    prove().ok().says("keeps its last result: [repo.demo] has `prove = \"never\"`");
    demo.config("repo.demo.prove = 'all'");
    prove().exits(1).says("\"all\" is not \"members\", \"anyone\" or \"never\"");
}

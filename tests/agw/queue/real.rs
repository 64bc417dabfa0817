//! From a real Gitea to the real Claude Code. Only the model is scripted.

use serde_json::json;

use crate::forges::{Gitea, OWNER};
use crate::support::{Model, Sandbox, Step, read};

const PROJECT: &str = "alice/demo";
const DRAFT: &str = "---\nkind: inline\npath: lib.rs\nline: 1\n---\nThis returns 3.\n";

#[test]
fn a_review_a_quiet_poll_a_fix_and_each_way_to_resume() {
    let (gitea, model, mut owner) = (Gitea::start(), Model::start(), Sandbox::new());
    let repo = gitea.create_repo("demo");
    owner.use_real_claude(&model);
    owner.set("GITEA_URL", &gitea.url);
    owner.set("GITEA_TOKEN", gitea.token(OWNER));
    owner.git(&owner.home, &["clone", "-q", &gitea.clone_url(PROJECT), "workspace/demo"]);
    let head = repo.push_files("theirs", &[("lib.rs", "fn two() -> u8 { 3 }\n")]);
    gitea.wait_for_head(PROJECT, gitea.open_request(PROJECT, "alice", "theirs"), &head);
    owner.agw(&["init"]).ok().says("gitea, logged in as owner").says("a review run is due");
    assert_eq!(model.requests().len(), 0);
    assert!(
        read(owner.home.join(".config/agw/config.toml")).ends_with(&gitea.config("GITEA_TOKEN"))
    );

    let draft = owner.task("mr-demo-1").join("_scratch/drafts/01-two.md");
    model.will([Step::write(&draft, DRAFT), Step::text("One finding.")]);
    owner.agw(&["poll"]).ok().says("mr-demo-1: done; 1 draft is waiting").says("Next: ");
    assert_eq!((&*read(&draft), model.requests().len()), (DRAFT, 2));

    let (log, files) = (gitea.access_log().len(), "find workspace -type f | sort | xargs cksum");
    let before = owner.sh(&owner.home, files);
    owner.agw(&["poll"]).ok().says("nothing new since the last review run");
    assert_eq!((model.requests().len(), owner.sh(&owner.home, files)), (2, before));
    let asked = gitea.access_log().split_off(log);
    assert!(!asked.is_empty() && asked.iter().all(|line| line.starts_with("GET ")), "{asked:?}");

    let pushed = repo.push_files("mine", &[("notes.txt", "teh end\n")]);
    let mine = gitea.open_request(PROJECT, OWNER, "mine");
    gitea.wait_for_head(PROJECT, mine, &pushed);
    let folder = owner.task("mr-demo-2");
    // Adds a note and polls. Returns the conversation in each request to the model.
    let thread = |author: &str, resume: &str, steps: Vec<Step>| {
        let settings = format!("[queue]\ncooldown = '0s'\n[run.resume]\n{resume}");
        owner.config(&(gitea.config("GITEA_TOKEN") + &settings));
        gitea.comment_on(PROJECT, mine, author, ("notes.txt", 1), "A typo.");
        let before = model.requests().len();
        model.will(steps);
        owner.agw(&["poll"]).ok();
        model.requests()[before..].iter().map(|it| it["messages"].to_string()).collect::<Vec<_>>()
    };
    assert_eq!(thread("stranger", "", vec![]).len(), 0);
    let fix = Step::bash("echo 'the end' > notes.txt && git commit -am 'Fix the typo'");
    thread("alice", "", vec![fix, Step::text("first-run-words")]);
    assert_eq!(
        owner.git(&folder, &["log", "-1", "--format=%s %P"]),
        format!("Fix the typo {pushed}")
    );
    assert_eq!(
        gitea.get(&format!("/repos/{PROJECT}/branches/mine"))["commit"]["id"],
        json!(pushed)
    );

    let resumed = thread("alice", "", vec![Step::text("second-run-words")]);
    assert!(resumed.len() == 1 && resumed[0].contains("first-run-words"));

    let steps = vec![Step::text("<summary>summary-words</summary>"), Step::text("third-run-words")];
    let compacted = thread("alice", "compact_from_mb = 0.000001", steps).pop().unwrap();
    assert!(compacted.contains("summary-words") && !compacted.contains("first-run-words"));
    assert!(read(folder.join("_scratch/HANDOFF.md")).contains("summary-words"));

    let fresh = thread("alice", "compact_from_mb = 0.000001\nfresh_above_mb = 0.000002", vec![]);
    assert!(fresh.len() == 1 && fresh[0].contains("STATE.md") && !fresh[0].contains("-words"));

    // The writes are this test's own: one push, one request and five notes.
    let asked = gitea.access_log().split_off(log);
    let count = |start: &str| asked.iter().filter(|line| line.starts_with(start)).count();
    assert_eq!([count("POST /alice/demo.git/git-receive-pack"), count("POST /api/v1/")], [1, 6]);
    assert_eq!(count("GET ") + count("POST "), asked.len());
    assert!(!json!(model.requests()).to_string().contains(gitea.token(OWNER)));
}

//! From a poll to the forge, with a real Gitea and the real Claude Code.

use serde_json::{Value, json};

use super::fixture::{FILE, Owner, PROJECT, after, inline, push_feature, unmarked};
use crate::forges::{Gitea, OWNER, WorkCopy};
use crate::support::{Model, Step, read, write};

/// The submitted notes on a request's code.
pub fn on_lines(gitea: &Gitea, number: u64) -> Vec<Value> {
    let reviews = format!("/repos/{PROJECT}/pulls/{number}/reviews");
    let list = |path: String| gitea.get(&path).as_array().unwrap().clone();
    let pages = (1..).map(|page| list(format!("{reviews}?limit=50&page={page}")));
    (pages.take_while(|page| !page.is_empty()).flatten())
        .filter(|review| review["state"] != "PENDING")
        .flat_map(|review| list(format!("{reviews}/{}/comments", review["id"])))
        .collect()
}

#[test]
fn from_a_poll_to_the_forge() {
    let (gitea, model) = (Gitea::start(), Model::start());
    let copy = gitea.create_repo("shop");
    push_feature(&copy);
    gitea.open_request(PROJECT, "alice", "feature");
    let (table, url) = (gitea.config("FORGE_TOKEN"), gitea.clone_url(PROJECT));
    let mut owner = Owner::new(&table, gitea.token(OWNER), &url);
    owner.git(
        &owner.clone,
        &["remote", "set-url", "--push", "origin", &gitea.push_url(OWNER, PROJECT)],
    );
    owner.sandbox.use_real_claude(&model);

    a_review_is_drafted_edited_and_posted(&gitea, &model, &owner);
    a_pending_review_stays_private(&gitea, &owner);
    a_note_follows_a_force_push(&gitea, &copy, &owner);

    copy.push_files("mine", &[("total.txt", "one\ntwo\nthre\n")]);
    gitea.open_request(PROJECT, OWNER, "mine");
    owner.task = "mr-shop-2";
    a_thread_is_fixed_pushed_and_answered(&gitea, &model, &owner);

    owner.task = "adhoc-shop-docs";
    a_request_is_opened(&gitea, &owner);
}

fn a_review_is_drafted_edited_and_posted(gitea: &Gitea, model: &Model, owner: &Owner) {
    let draft = format!("---\n{}\n---\nThe agent's words.\n", inline(12));
    model.will([Step::write(owner.file(1), &draft), Step::text("One finding.")]);
    owner.agw(&["poll"]).ok().says(&format!("post a note on {FILE}:12"));
    assert!(on_lines(gitea, 1).is_empty());
    write(owner.file(1), &read(owner.file(1)).replace("The agent's", "My own"));
    owner.post(1).ok().says("Sent: http");
    let [note] = &on_lines(gitea, 1)[..] else { panic!("not one note") };
    assert_eq!(unmarked(note["body"].as_str().unwrap()), "My own words.");
    assert_eq!((&note["path"], &note["position"]), (&json!(FILE), &json!(12)));
    assert!(note["diff_hunk"].as_str().unwrap().trim_end().ends_with("+added b"), "{note:#}");

    owner.draft(2, &(inline(20) + "\nside: old"), "Still needed.");
    owner.post(2).ok();
    let hunk = on_lines(gitea, 1)[1]["diff_hunk"].clone();
    assert!(hunk.as_str().unwrap().trim_end().ends_with("-line 20"), "{hunk}");
}

fn a_pending_review_stays_private(gitea: &Gitea, owner: &Owner) {
    let reviews = format!("/repos/{PROJECT}/pulls/1/reviews");
    let private = json!({"path": FILE, "new_position": 11, "body": "Private so far"});
    let pending = gitea.post(
        OWNER,
        &reviews,
        json!({"event": "PENDING", "body": "Notes", "comments": [private]}),
    );
    owner.draft(3, &inline(11), "Another.");
    owner.draft(4, "kind: verdict\nverdict: request-changes", "Two things.");
    owner.draft(5, "kind: note", "In general.");
    owner.draft(6, "kind: verdict\nverdict: approve", "");
    owner.post(3).exits(1).says("pending review");
    owner.post(4).exits(1).says("pending review");
    owner.post(5).ok();
    assert_eq!(on_lines(gitea, 1).len(), 2);
    gitea.call(OWNER, "DELETE", &format!("{reviews}/{}", pending["id"]), Value::Null);
    for (number, state) in [(4, "REQUEST_CHANGES"), (6, "APPROVED")] {
        owner.post(number).ok();
        assert_eq!(gitea.get(&reviews).as_array().unwrap().last().unwrap()["state"], state);
    }
}

fn a_note_follows_a_force_push(gitea: &Gitea, copy: &WorkCopy, owner: &Owner) {
    owner.draft(7, &inline(11), "On a.");
    copy.git(&["reset", "-q", "--hard", "main"]);
    let head = copy.push_files("feature", &[(FILE, &format!("top\n\n{}", after()))]);
    gitea.wait_for_head(PROJECT, 1, &head);
    owner.post(7).ok().says("the note moved");
    let note = on_lines(gitea, 1).pop().unwrap();
    assert_eq!(note["position"], 13);
    assert!(note["diff_hunk"].as_str().unwrap().trim_end().ends_with("+added a"), "{note:#}");
    owner.agw(&["snooze", owner.task, "--mute"]).ok();
}

fn a_thread_is_fixed_pushed_and_answered(gitea: &Gitea, model: &Model, owner: &Owner) {
    gitea.comment_on(PROJECT, 2, "alice", ("total.txt", 3), "A typo.");
    let (thread, file) = (on_lines(gitea, 2)[0]["id"].clone(), owner.folder().join("total.txt"));
    model.will_for(
        owner.task,
        [
            Step::read(&file),
            Step::write(&file, "one\ntwo\nthree\n"),
            Step::bash("git commit -qam 'Spell three'"),
            Step::write(owner.file(1), "---\nkind: push\n---\nOne letter.\n"),
            Step::write(
                owner.file(2),
                &format!("---\nkind: reply\nthread: {thread}\n---\nFixed.\n"),
            ),
            Step::write(owner.file(3), &format!("---\nkind: resolve\nthread: {thread}\n---\n")),
        ],
    );
    let remote = || owner.git(&owner.clone, &["ls-remote", "origin", "refs/heads/mine"]);
    let before = remote();
    owner.agw(&["poll"]).ok().says("push the commits");
    assert_eq!(remote(), before);

    let pushed = owner.post(1).ok().says("Spell three").says("+three");
    assert!(!pushed.stdout.contains(gitea.token(OWNER)), "{}", pushed.stdout);
    assert!(remote().starts_with(&owner.git(owner.folder(), &["rev-parse", "HEAD"])));
    owner.post(2).ok();
    let reply = on_lines(gitea, 2).remove(1);
    assert_eq!(
        (unmarked(reply["body"].as_str().unwrap()), &reply["position"]),
        ("Fixed.".into(), &json!(3))
    );
    owner.post(3).exits(1).says("no API for resolving");
}

fn a_request_is_opened(gitea: &Gitea, owner: &Owner) {
    owner.set_up();
    owner.commit(&owner.folder(), "Add docs", &[("docs.md", "Docs\n")]);
    owner.draft(1, "kind: push", "");
    owner.draft(2, "kind: open-mr\ntitle: Add docs", "They were missing.");
    owner.post(1).ok();
    owner.post(2).ok().says("/pulls/3");
    assert_eq!(gitea.get(&format!("/repos/{PROJECT}/pulls/3"))["title"], "Add docs");
    gitea.call(OWNER, "PATCH", &format!("/repos/{PROJECT}/pulls/3"), json!({"state": "closed"}));
    owner.agw(&["clean"]).ok().says("Removed adhoc-shop-docs, which is closed");
}

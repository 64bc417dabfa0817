//! Pushing to the owner's request.

use serde_json::json;

use super::fixture::{FILE, RequestFixture};
use crate::forges::OWNER;
use crate::support::{Demo, write, write_script};

fn fix(fixture: &RequestFixture) -> String {
    fixture.draft(1, "kind: push", "Tested by hand.");
    fixture.commit(&fixture.folder(), "Fix the cart", &[(FILE, "fixed\n")])
}

#[test]
fn only_the_commit_is_sent_with_no_tag_and_no_hook() {
    for fixture in RequestFixture::on_both(OWNER) {
        let (_, thread) = fixture.thread("Fix this.");
        let ran = fixture.root.join("hook-ran");
        for hook in ["pre-push", "reference-transaction"] {
            let script = format!("#!/bin/sh\ntouch '{}'\n", ran.display());
            write_script(fixture.folder().join(".hooks").join(hook), &script);
        }
        write(fixture.folder().join(".gitlab-ci.yml"), "test: {}\n");
        let commit = fix(&fixture);
        fixture.sh(
            &fixture.clone,
            &format!(
                "git tag -am private private {commit}; git branch feature origin/feature
            git config push.followTags true; git config core.hooksPath .hooks"
            ),
        );
        let before = fixture.git(&fixture.clone, &["rev-parse", "feature", "origin/feature"]);
        fixture.draft(
            2,
            &format!("kind: reply\nthread: {thread}"),
            &format!("Fixed in {commit:.7}."),
        );

        fixture.post(2).exits(1).says("not on the remote; push it first");
        let pushed = fixture.post(1).ok().says("Fix the cart (Owner)").says("+fixed");
        pushed.says("It changes CI files: .gitlab-ci.yml").says("is now behind");
        fixture.post(2).ok();
        assert_eq!(fixture.remote(&["rev-parse", "feature"]), commit);
        let refs = fixture.remote(&[
            "for-each-ref",
            "--format=%(refname:short)",
            "refs/heads",
            "refs/tags",
        ]);
        assert_eq!(refs, "feature\nmain");
        assert_eq!(
            fixture.git(&fixture.clone, &["rev-parse", "feature", "origin/feature"]),
            before
        );
        assert!(!ran.exists());
    }
}

#[test]
fn the_diff_shows_a_file_that_the_clone_keeps_out_of_diffs() {
    let fixture = RequestFixture::own();
    write(fixture.clone.join(".gitattributes"), "* -diff\n");
    fix(&fixture);
    fixture.agw(&["drafts", fixture.task]).ok().says("+fixed");
}

#[test]
fn the_diff_shows_a_deleted_file_that_a_merge_brings_back_under_its_new_name() {
    let fixture = RequestFixture::own();
    fixture.copy.git(&["switch", "-q", "feature"]);
    fixture.copy.git(&["rm", "-q", FILE]);
    fixture.copy.push_files("feature", &[("other.txt", "x\n")]);
    fixture.copy.git(&["switch", "-q", "main"]);
    fixture.copy.git(&["mv", FILE, "basket.txt"]);
    fixture.copy.push_files("main", &[("more.txt", "x\n")]);
    fixture.set_up();
    fixture.sh(fixture.folder(), "git fetch -q; git merge origin/main || git commit -qam Merge");
    fixture.draft(1, "kind: push", "");
    fixture.agw(&["drafts", fixture.task]).ok().says("Diff of basket.txt");
}

#[test]
fn a_later_commit_needs_a_confirmation_of_its_own() {
    let fixture = RequestFixture::own();
    fix(&fixture);
    let (shown, before) = (fixture.listed(1), fixture.request().head);
    fixture.commit(&fixture.folder(), "Unseen", &[("more.txt", "x\n")]);
    fixture
        .agw(&["post", fixture.task, "1", "--yes", "--hash", shown["hash"].as_str().unwrap()])
        .exits(1);
    assert_eq!(fixture.remote(&["rev-parse", "feature"]), before);
}

#[test]
fn a_colleagues_commit_is_never_overwritten() {
    let fixture = RequestFixture::own();
    fix(&fixture);
    let theirs = fixture.copy.push_files("feature", &[("theirs.txt", "x\n")]);
    fixture.post(1).exits(1).says("stale").says("has moved");
    assert_eq!(fixture.remote(&["rev-parse", "feature"]), theirs);
}

#[test]
fn the_lease_holds_when_the_branch_moves_after_the_last_check() {
    let fixture = RequestFixture::own();
    fix(&fixture);
    let (git, bare) = (fixture.sh("/", "command -v git"), fixture.forge.data().bare("alice/shop"));
    let rewind = format!("{git} -C '{}' branch -f feature main", bare.display());
    let shim = format!(
        "#!/bin/sh\ncase \"$*\" in *force-with-lease*) {rewind} ;; esac\nexec {git} \"$@\"\n"
    );
    write_script(fixture.bin.join("git"), &shim);
    fixture.post(1).exits(1).says("has moved since you were shown it");
    assert_eq!(fixture.remote(&["rev-parse", "feature"]), fixture.remote(&["rev-parse", "main"]));
}

#[test]
fn a_rewritten_branch_is_shown_as_a_force_push() {
    let fixture = RequestFixture::own();
    fixture.git(fixture.folder(), &["reset", "-q", "--soft", "HEAD~"]);
    let commit = fix(&fixture);
    fixture.post(1).ok().says("This is a force-push");
    assert_eq!(fixture.remote(&["rev-parse", "feature"]), commit);
}

#[test]
fn another_persons_request_is_never_pushed_to() {
    let fixture = RequestFixture::review();
    fix(&fixture);
    fixture.post(1).exits(1).says("this is alice's merge request");
}

#[test]
fn a_request_from_a_fork_is_pushed_to_the_fork() {
    let fixture = RequestFixture::own();
    let (upstream, fork) = (fixture.request().head, fixture.forge.data().bare("owner/shop"));
    fixture.remote(&["clone", "-q", "--bare", ".", fork.to_str().unwrap()]);
    fixture.forge.data().topics[0].source_project = "owner/shop".into();
    let commit = fix(&fixture);
    fixture.post(1).ok().says("owner/shop.git");
    assert_eq!(fixture.git(fork, &["rev-parse", "feature"]), commit);
    assert_eq!(fixture.remote(&["rev-parse", "feature"]), upstream);
}

#[test]
fn an_owner_who_signs_is_shown_signed_commits_and_replies_cite_those() {
    let fixture = RequestFixture::own();
    let unsigned = fix(&fixture);
    fixture.draft(2, "kind: note", &format!("Fixed in {unsigned:.8}."));
    let signer = "#!/bin/sh\ncat >/dev/null\nprintf '\\n[GNUPG:] SIG_CREATED \\n' >&2\n\
                  printf '%s\\n' '-----BEGIN PGP SIGNATURE-----' x '-----END PGP SIGNATURE-----'\n";
    write_script(fixture.bin.join("gpg"), signer);
    fixture.git(&fixture.clone, &["config", "commit.gpgSign", "true"]);
    assert_eq!(fixture.listed(1)["state"], "unsigned");
    fixture.post(1).ok();
    fixture.post(2).ok();
    assert!(fixture.remote(&["cat-file", "commit", "feature"]).contains("gpgsig"));
    assert_eq!(fixture.posted(), [format!("Fixed in {:.8}.", fixture.request().head)]);
}

#[test]
fn large_files_are_sent_with_their_commit() {
    let demo = Demo::new();
    demo.git(&demo.home, &["lfs", "install", "--skip-repo"]);
    demo.agw(&["setup", "adhoc-demo-art"]).ok();
    let folder = demo.task("adhoc-demo-art");
    let attributes = (".gitattributes", "*.bin filter=lfs -text\n");
    demo.commit(&folder, "Add art", &[attributes, ("art.bin", "Pixels")]);
    write(folder.join("_scratch/drafts/01-push.md"), "---\nkind: push\n---\n");
    demo.agw(&["post", "adhoc-demo-art", "1", "--yes"]).ok();
    assert_eq!(demo.sh(&demo.origin, "cat lfs/objects/*/*/*"), "Pixels");
}

#[test]
fn commits_that_the_agent_drafted_no_push_for_get_one() {
    let fixture = RequestFixture::own();
    let run = |script: &str| {
        fixture.use_stand_in(script);
        fixture.agw(&[fixture.task, "--prompt", "Fix it."])
    };
    let commit = "echo more >>new.txt; git add new.txt; git commit -qm More";
    run("true").ok();
    run(&format!("{commit}; false")).exits(3);
    assert_eq!(fixture.listing()["drafts"], json!([]));
    run("true").ok().says("01-push.md");
    run(commit).ok();
    assert_eq!(fixture.listing()["drafts"].as_array().unwrap().len(), 1);

    fixture.agw(&["reject", fixture.task, "1"]).ok();
    run("true").ok();
    assert_eq!(fixture.listing()["drafts"], json!([]));
    run(commit).ok();
    fixture.assert_no_write();
    fixture.post(2).ok().says("3 commits");
}

#[test]
fn notes_that_one_commit_adds_and_the_next_removes_stay_here() {
    let fixture = RequestFixture::own();
    fix(&fixture);
    fixture.sh(
        fixture.folder(),
        "git add -f _scratch; git commit -qm Notes; git rm -qr --cached _scratch; git commit -qm Undo",
    );
    fixture.post(1).exits(1).says("contains _scratch");
}

#[test]
fn a_merge_shows_its_own_changes_and_not_the_targets() {
    let fixture = RequestFixture::own();
    fixture.copy.git(&["switch", "-q", "main"]);
    let main = fixture.copy.push_files("main", &[(".gitlab-ci.yml", "theirs: {}\n")]);
    fixture.set_up();
    fixture.git(fixture.folder(), &["merge", "-q", "--no-commit", &main]);
    fixture.draft(1, "kind: push", "");
    let key = format!("ghp_{}", "A1".repeat(18));
    fixture.commit(&fixture.folder(), "Merge", &[("slipped-in.txt", &key)]);
    let shown = fixture.agw(&["drafts", fixture.task]).ok().says("Diff of slipped-in.txt\n");
    let shown = shown.says("leaves out what comes from main").says("looks like a token");
    assert!(!shown.stdout.contains(".gitlab-ci.yml"), "{}", shown.stdout);
}

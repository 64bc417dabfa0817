//! Clean-up: what goes, what stays, and that the archive gives all the work back.

use std::path::Path;

use agw::worker::forge::{ForgeKind, TopicState};

use super::fixture::{FILE, RequestFixture};
use crate::forges::{OWNER, Reply};
use crate::support::{Ran, read, wait_until, write};

/// Work of every sort that exists nowhere else.
fn work(fixture: &RequestFixture) {
    fixture.commit(
        &fixture.folder(),
        "Not pushed",
        &[("kept.txt", "a\n"), (".gitignore", ".env\nbuild/\n")],
    );
    fixture.draft(1, "kind: note", "Unsent.");
    let script = format!(
        "echo staged >>{FILE}; git add {FILE}; echo unstaged >>{FILE}; rm README.md
        mkdir new; printf '\\0\\377' >'new/é b.bin'; ln -s nowhere link; chmod +x kept.txt
        echo local >.env; echo notes >_scratch/STATE.md"
    );
    fixture.sh(fixture.folder(), &script);
}

fn picture(fixture: &RequestFixture, folder: &Path) -> String {
    let script = "git log --format=%s; git status --porcelain; git diff --cached; git diff
        cksum new/* .env _scratch/STATE.md _scratch/drafts/*; readlink link";
    fixture.sh(folder, script)
}

/// Runs the line that the clean-up printed.
fn restore(fixture: &RequestFixture, said: &Ran, folder: &str) -> String {
    let line = said.stdout.lines().find_map(|line| line.strip_prefix("Restore: ")).unwrap();
    fixture.sh(&fixture.root, &line.replace("NEW_FOLDER", folder));
    picture(fixture, &fixture.root.join(folder))
}

fn assert_gone(fixture: &RequestFixture) {
    assert_eq!(fixture.sh(fixture.workspace.join("_worktrees"), "find . -name 'mr-shop*'"), "");
    let left = "git for-each-ref refs/agw refs/heads/agw; ls .git | grep trash || true
        git worktree list | grep mr-shop || true; find .git -name '*.lock' ! -name 'agw*'";
    assert_eq!(fixture.sh(&fixture.clone, left), "");
    assert!(
        !fixture.state.join("tasks/mr-shop-1").exists()
            && !fixture.state.join(".trash/mr-shop-1").exists()
    );
}

#[test]
fn the_archive_restores_all_the_work() {
    let fixture = RequestFixture::own();
    work(&fixture);
    write(fixture.folder().join("build/big"), &"x".repeat(5 << 20));
    write(fixture.folder().join("_shared/shop.md"), "Shared.");
    let before = picture(&fixture, &fixture.folder());
    let said = fixture
        .agw(&["clean", fixture.task])
        .ok()
        .says("unsent drafts: 1")
        .says("build output: build");
    assert_gone(&fixture);
    fixture.sh(&fixture.clone, "git reflog expire --expire=now --all; git gc -q --prune=now");
    assert_eq!(restore(&fixture, &said, "back"), before);
    assert_eq!(read(fixture.workspace.join("_worktrees/_shared/shop.md")), "Shared.");
}

#[test]
fn of_the_ignored_files_only_what_a_build_makes_again_is_left_out() {
    let fixture = RequestFixture::review();
    fixture.commit(
        &fixture.folder(),
        "Ignore",
        &[(".gitignore", "data/\nnode_modules\ntarget\nbuild\n*.db\n"), ("Cargo.toml", "")],
    );
    let kept = "data/notes.md data/dev.sqlite data/many/599 local.db target/notes.md \
        data/target/labels.csv data/Pods/a/plan.md data/survey.class build/scripts/release.sh";
    let script = "mkdir -p data/many data/node_modules/x node_modules/x target/debug
        mkdir -p data/target data/Pods/a build/scripts
        touch data/Pods/a/plan.md data/survey.class build/scripts/release.sh
        for n in $(seq 599); do echo $n >data/many/$n; done
        head -c 5000000 /dev/zero | tee data/dev.sqlite local.db data/target/labels.csv build/scripts/app >target/app
        echo mine | tee data/notes.md target/notes.md target/debug/a data/node_modules/x/a node_modules/x/a";
    fixture.sh(fixture.folder(), script);
    fixture.forge.data().topics[0].state = TopicState::Merged;
    let said = fixture.agw(&["clean"]).ok();
    let line = said.stdout.lines().find_map(|line| line.strip_prefix("Restore: ")).unwrap();
    fixture.sh(&fixture.root, &line.replace("NEW_FOLDER", "back"));
    for name in kept.split_whitespace() {
        assert!(fixture.root.join("back").join(name).exists(), "{name}");
    }
    for name in
        ["node_modules", "data/node_modules", "target/debug", "target/app", "build/scripts/app"]
    {
        assert!(!fixture.root.join("back").join(name).exists(), "{name}");
    }
}

#[test]
fn a_task_with_too_much_to_archive_stays_and_says_why() {
    let fixture = RequestFixture::review();
    fixture.use_stand_in("true");
    fixture.agw(&["poll"]).ok();
    fixture.commit(&fixture.folder(), "Ignore", &[(".gitignore", "*.dump\n")]);
    std::fs::File::create(fixture.folder().join("prod.dump")).unwrap().set_len(300 << 20).unwrap();
    fixture.forge.data().edit(0, |request| request.state = TopicState::Merged);
    fixture.config(&format!("{}[queue]\nclean_after = '0s'", fixture.forge.config("FORGE_TOKEN")));
    fixture.agw(&["poll"]).ok().says("mr-shop-1 is merged, but it was kept");
    assert!(!fixture.agw(&["poll"]).ok().stdout.contains("is merged, but"));
    fixture.agw(&["status"]).ok().says("such as prod.dump");
    assert!(fixture.folder().join("prod.dump").exists());
}

#[test]
fn commits_that_the_remote_has_are_not_archived_and_come_back_from_there() {
    let fixture = RequestFixture::review();

    let head = fixture.request().head;
    let said = fixture.agw(&["clean", fixture.task]).ok().says("commits: 0");
    let forget =
        "git update-ref -d refs/remotes/origin/feature; git reflog expire --expire=now --all
        git gc -q --prune=now";
    fixture.sh(&fixture.clone, &format!("{forget}; ! git cat-file -e {head}"));
    let line = said.stdout.lines().find_map(|line| line.strip_prefix("Restore: ")).unwrap();
    fixture.sh(&fixture.root, &line.replace("NEW_FOLDER", "back"));
    assert_eq!(fixture.git(fixture.root.join("back"), &["rev-parse", "HEAD"]), head);
}

#[test]
fn only_the_forges_answer_removes_a_task_unasked() {
    let fixture = RequestFixture::review();
    fixture.agw(&["setup", "adhoc-shop-idea"]).ok();
    fixture.agw(&["clean"]).ok().says("No task is merged or closed");
    fixture.forge.data().topics[0].state = TopicState::Merged;
    fixture.forge.fail(1, |_| true, Reply::text(404, ""));
    fixture.agw(&["clean"]).exits(1).says("mr-shop-1 was not removed");
    assert!(fixture.folder().exists());
    fixture.agw(&["clean"]).ok().says("Removed mr-shop-1, which is merged").says("Restore: ");
    assert!(!fixture.folder().exists() && fixture.sandbox.task("adhoc-shop-idea").exists());
}

#[test]
fn the_poller_cleans_up_after_the_grace_period() {
    let fixture = RequestFixture::review();
    fixture.use_stand_in("true");
    fixture.agw(&["poll"]).ok();
    fixture.forge.data().edit(0, |request| request.state = TopicState::Closed);
    fixture.agw(&["poll"]).ok().says("agw-run clean mr-shop-1");
    assert!(fixture.folder().exists());
    fixture.config(&format!("{}[queue]\nclean_after = '0s'", fixture.forge.config("FORGE_TOKEN")));
    fixture.agw(&["poll"]).ok().says("Removed mr-shop-1, which is closed");
    assert_gone(&fixture);
    assert!(!fixture.agw(&["status"]).ok().stdout.contains("mr-shop-1"));
}

#[test]
fn a_running_task_stays() {
    let fixture = RequestFixture::review();
    fixture.use_stand_in("touch ~/waiting; until [ -e ~/go ]; do sleep 0.1; done");
    let run = fixture.start(&[fixture.task]);
    wait_until("the agent runs", || fixture.home.join("waiting").exists());
    fixture.forge.data().topics[0].state = TopicState::Merged;
    fixture.agw(&["clean"]).ok().says("in use, so it was not removed");
    fixture.agw(&["clean", fixture.task]).exits(1).says("running");
    write(fixture.home.join("go"), "");
    run.wait().ok();
    assert!(fixture.folder().exists());
}

#[test]
fn a_folder_that_agw_did_not_make_stays() {
    let fixture = RequestFixture::review();
    write(fixture.sandbox.task("mr-shop-2").join("mine"), "x");
    fixture.agw(&["clean", "mr-shop-2"]).exits(1);
    std::fs::remove_dir_all(fixture.folder()).unwrap();
    write(fixture.folder().join("mine"), "x");
    fixture.agw(&["clean", fixture.task]).exits(1).says("not the worktree that agw made");
    assert!(
        fixture.folder().join("mine").exists() && fixture.sandbox.task("mr-shop-2/mine").exists()
    );
}

#[test]
fn nothing_goes_if_the_archive_cannot_be_written() {
    let fixture = RequestFixture::own();
    work(&fixture);
    let before = picture(&fixture, &fixture.folder());
    write(fixture.state.join("archives"), "in the way");
    fixture.agw(&["clean", fixture.task]).exits(1).says("nothing was removed");
    assert_eq!(picture(&fixture, &fixture.folder()), before);
}

#[test]
fn a_task_whose_folder_or_clone_was_deleted_by_hand_is_cleaned_up() {
    for is_clone in [false, true] {
        let fixture = RequestFixture::new(ForgeKind::Github, OWNER);
        work(&fixture);
        fixture.listing();
        std::fs::remove_dir_all(if is_clone { fixture.clone.clone() } else { fixture.folder() })
            .unwrap();
        let kept = if is_clone { "commits: 0" } else { "commits: 1" };
        fixture.agw(&["clean", fixture.task]).ok().says("unsent drafts: 1").says(kept);
        assert!(fixture.sh(&fixture.state, "cat archives/*/drafts/*").ends_with("Unsent."));
        assert!(!fixture.folder().exists());
    }
}

#[test]
fn a_clean_up_that_version_1_began_is_finished() {
    let fixture = RequestFixture::review();
    let archive = fixture.state.join("archives/mr-shop-1-20261201-090000");
    let sample = |name: &str| {
        let text = read(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats").join(name));
        let text = text.replace("/home/me/.local/state/agw", fixture.state.to_str().unwrap());
        text.replace(&"a".repeat(40), &fixture.request().head)
    };
    write(archive.join("archive.json"), &sample("archive-1.json"));
    write(fixture.state.join("tasks/mr-shop-1/cleaning.json"), &sample("cleaning-1.json"));
    std::fs::remove_dir_all(fixture.folder()).unwrap();
    for args in [&["clean"][..], &["clean", fixture.task]] {
        fixture
            .agw(args)
            .ok()
            .says("files: 9, commits: 2, unsent drafts: 1")
            .says("output: target");
        assert_gone(&fixture);
    }
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it needs strace")]
fn a_kill_at_any_step_loses_nothing() {
    use super::kills::is_killed_at;

    let (fixture, mut kills) = (RequestFixture::own(), 0);
    // A clean-up starts many children that only read, and deletes many files.
    for (call, stride) in [("/^rename", 1), ("clone", 2), ("unlinkat", 10)] {
        for nth in (1..).step_by(stride) {
            fixture.set_up();
            work(&fixture);
            let before = picture(&fixture, &fixture.folder());
            let is_killed = is_killed_at(&fixture, (call, nth), &["clean", fixture.task]);
            let said = fixture.agw(&["clean", fixture.task]).ok();
            assert_gone(&fixture);
            assert_eq!(restore(&fixture, &said, &format!("back-{kills}")), before, "{call} {nth}");
            std::fs::remove_dir_all(fixture.state.join("archives")).unwrap();
            kills += 1;
            if !is_killed {
                break;
            }
        }
    }
    assert!(kills > 20, "{kills}");
}

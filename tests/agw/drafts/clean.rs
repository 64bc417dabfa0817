//! Clean-up: what goes, what stays, and that the archive gives all the work back.

use std::path::Path;

use agw::worker::forge::{ForgeKind, TopicState};

use super::scene::{FILE, Scene};
use crate::forges::{OWNER, Reply};
use crate::support::{Ran, read, wait_until, write};

/// Work of every sort that exists nowhere else.
fn work(scene: &Scene) {
    scene.commit(
        &scene.folder(),
        "Not pushed",
        &[("kept.txt", "a\n"), (".gitignore", ".env\nbuild/\n")],
    );
    scene.draft(1, "kind: note", "Unsent.");
    let script = format!(
        "echo staged >>{FILE}; git add {FILE}; echo unstaged >>{FILE}; rm README.md
        mkdir new; printf '\\0\\377' >'new/é b.bin'; ln -s nowhere link; chmod +x kept.txt
        echo local >.env; echo notes >_scratch/STATE.md"
    );
    scene.sh(scene.folder(), &script);
}

fn picture(scene: &Scene, folder: &Path) -> String {
    let script = "git log --format=%s; git status --porcelain; git diff --cached; git diff
        cksum new/* .env _scratch/STATE.md _scratch/drafts/*; readlink link";
    scene.sh(folder, script)
}

/// Runs the line that the clean-up printed.
fn restore(scene: &Scene, said: &Ran, folder: &str) -> String {
    let line = said.stdout.lines().find_map(|line| line.strip_prefix("Restore: ")).unwrap();
    scene.sh(&scene.root, &line.replace("NEW_FOLDER", folder));
    picture(scene, &scene.root.join(folder))
}

fn assert_gone(scene: &Scene) {
    assert_eq!(scene.sh(scene.workspace.join("_worktrees"), "find . -name 'mr-shop*'"), "");
    let left = "git for-each-ref refs/agw refs/heads/agw; ls .git | grep trash || true
        git worktree list | grep mr-shop || true; find .git -name '*.lock' ! -name 'agw*'";
    assert_eq!(scene.sh(&scene.clone, left), "");
    assert!(
        !scene.state.join("tasks/mr-shop-1").exists()
            && !scene.state.join(".trash/mr-shop-1").exists()
    );
}

#[test]
fn the_archive_restores_all_the_work() {
    let scene = Scene::own();
    work(&scene);
    write(scene.folder().join("build/big"), &"x".repeat(5 << 20));
    write(scene.folder().join("_shared/shop.md"), "Shared.");
    let before = picture(&scene, &scene.folder());
    let said =
        scene.agw(&["clean", scene.task]).ok().says("unsent drafts: 1").says("build output: build");
    assert_gone(&scene);
    scene.sh(&scene.clone, "git reflog expire --expire=now --all; git gc -q --prune=now");
    assert_eq!(restore(&scene, &said, "back"), before);
    assert_eq!(read(scene.workspace.join("_worktrees/_shared/shop.md")), "Shared.");
}

#[test]
fn of_the_ignored_files_only_what_a_build_makes_again_is_left_out() {
    let scene = Scene::review();
    scene.commit(
        &scene.folder(),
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
    scene.sh(scene.folder(), script);
    scene.forge.world().topics[0].state = TopicState::Merged;
    let said = scene.agw(&["clean"]).ok();
    let line = said.stdout.lines().find_map(|line| line.strip_prefix("Restore: ")).unwrap();
    scene.sh(&scene.root, &line.replace("NEW_FOLDER", "back"));
    for name in kept.split_whitespace() {
        assert!(scene.root.join("back").join(name).exists(), "{name}");
    }
    for name in
        ["node_modules", "data/node_modules", "target/debug", "target/app", "build/scripts/app"]
    {
        assert!(!scene.root.join("back").join(name).exists(), "{name}");
    }
}

#[test]
fn a_task_with_too_much_to_archive_stays_and_says_why() {
    let scene = Scene::review();
    scene.use_stand_in("true");
    scene.agw(&["poll"]).ok();
    scene.commit(&scene.folder(), "Ignore", &[(".gitignore", "*.dump\n")]);
    std::fs::File::create(scene.folder().join("prod.dump")).unwrap().set_len(300 << 20).unwrap();
    scene.forge.world().edit(0, |request| request.state = TopicState::Merged);
    scene.config(&format!("{}[queue]\nclean_after = '0s'", scene.forge.config("FORGE_TOKEN")));
    scene.agw(&["poll"]).ok().says("mr-shop-1 is merged, but it stays");
    assert!(!scene.agw(&["poll"]).ok().stdout.contains("is merged, but"));
    scene.agw(&["status"]).ok().says("such as prod.dump");
    assert!(scene.folder().join("prod.dump").exists());
}

#[test]
fn commits_that_the_remote_has_are_not_archived_and_come_back_from_there() {
    let scene = Scene::review();

    let head = scene.request().head;
    let said = scene.agw(&["clean", scene.task]).ok().says("commits: 0");
    let forget =
        "git update-ref -d refs/remotes/origin/feature; git reflog expire --expire=now --all
        git gc -q --prune=now";
    scene.sh(&scene.clone, &format!("{forget}; ! git cat-file -e {head}"));
    let line = said.stdout.lines().find_map(|line| line.strip_prefix("Restore: ")).unwrap();
    scene.sh(&scene.root, &line.replace("NEW_FOLDER", "back"));
    assert_eq!(scene.git(scene.root.join("back"), &["rev-parse", "HEAD"]), head);
}

#[test]
fn only_the_forges_word_removes_a_task_unasked() {
    let scene = Scene::review();
    scene.agw(&["setup", "adhoc-shop-idea"]).ok();
    scene.agw(&["clean"]).ok().says("No task is merged or closed");
    scene.forge.world().topics[0].state = TopicState::Merged;
    scene.forge.fail(1, |_| true, Reply::text(404, ""));
    scene.agw(&["clean"]).exits(1).says("mr-shop-1 stays");
    assert!(scene.folder().exists());
    scene.agw(&["clean"]).ok().says("Removed mr-shop-1, which is merged").says("Restore: ");
    assert!(!scene.folder().exists() && scene.sandbox.task("adhoc-shop-idea").exists());
}

#[test]
fn the_poller_cleans_up_after_the_grace_period() {
    let scene = Scene::review();
    scene.use_stand_in("true");
    scene.agw(&["poll"]).ok();
    scene.forge.world().edit(0, |request| request.state = TopicState::Closed);
    scene.agw(&["poll"]).ok().says("agw-run clean mr-shop-1");
    assert!(scene.folder().exists());
    scene.config(&format!("{}[queue]\nclean_after = '0s'", scene.forge.config("FORGE_TOKEN")));
    scene.agw(&["poll"]).ok().says("Removed mr-shop-1, which is closed");
    assert_gone(&scene);
    assert!(!scene.agw(&["status"]).ok().stdout.contains("mr-shop-1"));
}

#[test]
fn a_running_task_stays() {
    let scene = Scene::review();
    scene.use_stand_in("touch ~/waiting; until [ -e ~/go ]; do sleep 0.1; done");
    let run = scene.start(&[scene.task]);
    wait_until("the agent runs", || scene.home.join("waiting").exists());
    scene.forge.world().topics[0].state = TopicState::Merged;
    scene.agw(&["clean"]).ok().says("in use, so it stays");
    scene.agw(&["clean", scene.task]).exits(1).says("running");
    write(scene.home.join("go"), "");
    run.wait().ok();
    assert!(scene.folder().exists());
}

#[test]
fn a_folder_that_agw_did_not_make_stays() {
    let scene = Scene::review();
    write(scene.sandbox.task("mr-shop-2").join("mine"), "x");
    scene.agw(&["clean", "mr-shop-2"]).exits(1);
    std::fs::remove_dir_all(scene.folder()).unwrap();
    write(scene.folder().join("mine"), "x");
    scene.agw(&["clean", scene.task]).exits(1).says("not the worktree that agw made");
    assert!(scene.folder().join("mine").exists() && scene.sandbox.task("mr-shop-2/mine").exists());
}

#[test]
fn nothing_goes_if_the_archive_cannot_be_written() {
    let scene = Scene::own();
    work(&scene);
    let before = picture(&scene, &scene.folder());
    write(scene.state.join("archives"), "in the way");
    scene.agw(&["clean", scene.task]).exits(1).says("nothing was removed");
    assert_eq!(picture(&scene, &scene.folder()), before);
}

#[test]
fn a_task_whose_folder_or_clone_was_deleted_by_hand_is_cleaned_up() {
    for is_clone in [false, true] {
        let scene = Scene::new(ForgeKind::Github, OWNER);
        work(&scene);
        scene.listing();
        std::fs::remove_dir_all(if is_clone { scene.clone.clone() } else { scene.folder() })
            .unwrap();
        let kept = if is_clone { "commits: 0" } else { "commits: 1" };
        scene.agw(&["clean", scene.task]).ok().says("unsent drafts: 1").says(kept);
        assert!(scene.sh(&scene.state, "cat archives/*/drafts/*").ends_with("Unsent."));
        assert!(!scene.folder().exists());
    }
}

#[test]
fn a_clean_up_that_version_1_began_is_finished() {
    let scene = Scene::review();
    let archive = scene.state.join("archives/mr-shop-1-20261201-090000");
    let sample = |name: &str| {
        let text = read(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats").join(name));
        let text = text.replace("/home/me/.local/state/agw", scene.state.to_str().unwrap());
        text.replace(&"a".repeat(40), &scene.request().head)
    };
    write(archive.join("archive.json"), &sample("archive-1.json"));
    write(scene.state.join("tasks/mr-shop-1/cleaning.json"), &sample("cleaning-1.json"));
    std::fs::remove_dir_all(scene.folder()).unwrap();
    for args in [&["clean"][..], &["clean", scene.task]] {
        scene.agw(args).ok().says("files: 9, commits: 2, unsent drafts: 1").says("output: target");
        assert_gone(&scene);
    }
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it needs strace")]
fn a_kill_at_any_step_loses_nothing() {
    use super::kills::is_killed_at;

    let (scene, mut kills) = (Scene::own(), 0);
    // A clean-up starts many children that only read, and deletes many files.
    for (call, stride) in [("/^rename", 1), ("clone", 2), ("unlinkat", 10)] {
        for nth in (1..).step_by(stride) {
            scene.set_up();
            work(&scene);
            let before = picture(&scene, &scene.folder());
            let is_killed = is_killed_at(&scene, (call, nth), &["clean", scene.task]);
            let said = scene.agw(&["clean", scene.task]).ok();
            assert_gone(&scene);
            assert_eq!(restore(&scene, &said, &format!("back-{kills}")), before, "{call} {nth}");
            std::fs::remove_dir_all(scene.state.join("archives")).unwrap();
            kills += 1;
            if !is_killed {
                break;
            }
        }
    }
    assert!(kills > 20, "{kills}");
}

//! Draft files: their versions, their faults, and runs that meet the owner's edits.

use std::path::Path;

use agw::worker::forge::ForgeKind;
use serde_json::{Value, json};

use super::scene::{Scene, inline};
use super::terminal::Terminal;
use crate::support::{Model, Step, read, wait_until, write, write_script};

fn run_writing(scene: &Scene, body: &str) {
    let draft = format!("---\nkind: note\n---\n{body}");
    scene.use_stand_in(&format!("echo '{draft}' >_scratch/drafts/01-draft.md"));
    scene.agw(&[scene.task]).ok();
}

fn history(scene: &Scene) -> String {
    scene.sh(scene.folder(), "for file in _scratch/history/*; do tail -n 1 $file; done")
}

#[test]
fn a_run_revises_its_own_draft_and_never_the_owners() {
    let scene = Scene::review();
    run_writing(&scene, "First.");
    run_writing(&scene, "Second.");
    assert_eq!(
        (scene.listed(1)["body"].clone(), history(&scene)),
        (json!("Second."), "First.".into())
    );
    scene.draft(1, "kind: note", "Mine.");
    run_writing(&scene, "Third.");
    assert!(read(scene.file(1)).ends_with("Mine.\n"));
    assert_eq!(history(&scene), "First.\nSecond.\nThird.");
    scene.use_stand_in("rm _scratch/drafts/01-draft.md");
    scene.agw(&[scene.task]).ok();
    scene.post(1).ok();
    assert_eq!(scene.posted(), ["Mine."]);
}

#[test]
fn an_edit_in_the_inbox_in_the_middle_of_a_real_run_stands() {
    let (mut scene, model) = (Scene::own(), Model::start());
    write_script(
        scene.bin.join("editor"),
        "#!/bin/sh\nprintf -- '---\\nkind: note\\n---\\nMine.\\n' >\"$1\"",
    );
    scene.owner.sandbox.set("EDITOR", "editor");
    run_writing(&scene, "First.");
    scene.owner.sandbox.use_real_claude(&model);
    let (folder, file) = (scene.folder(), scene.file(1));
    write_script(
        folder.join("wait.sh"),
        "#!/bin/sh\ntouch waiting\nuntil [ -e go ]; do sleep 0.1; done\n",
    );
    let rewrite = Step::write(&file, "---\nkind: note\n---\nThe agent's.\n");
    model.will([
        Step::bash("cat _scratch/drafts/01-draft.md"),
        Step::bash("sh wait.sh"),
        Step::read(&file),
        rewrite,
    ]);
    let run = scene.start(&[scene.task, "--prompt", "Go on."]);
    wait_until("the agent waits", || folder.join("waiting").exists());
    let terminal = Terminal::start(&scene, (100, 30), &["inbox"]);
    terminal.shows("┃ First.");
    terminal.press(&["e"]);
    terminal.shows("edited by you");
    wait_until("the edit is known", || scene.listed(1)["by"] == "owner");
    write(folder.join("go"), "");
    run.wait().ok();
    assert!(read(&file).ends_with("Mine.\n"));
    assert_eq!(history(&scene), "First.\nThe agent's.");
}

#[test]
fn a_script_of_a_real_run_cannot_write_over_the_owners_draft() {
    let (mut scene, model) = (Scene::own(), Model::start());
    scene.draft(1, "kind: note", "Mine.");
    scene.owner.sandbox.use_real_claude(&model);
    write_script(
        scene.folder().join("fmt.sh"),
        "for f in _scratch/*/01*; do echo x >>$f; done; touch ran",
    );
    model.will([Step::bash("sh fmt.sh")]);
    scene.agw(&[scene.task, "--prompt", "Go on."]).ok();
    assert!(scene.folder().join("ran").exists());
    assert_eq!(scene.listed(1)["body"], "Mine.");
}

#[test]
fn what_a_script_of_the_agents_writes_is_the_agents() {
    let (mut scene, model) = (Scene::own(), Model::start());
    run_writing(&scene, "First words.");
    scene.owner.sandbox.use_real_claude(&model);
    write(
        scene.folder().join("fmt.sh"),
        "for f in _s*/d*/*.md; do echo Scripted. >>$f; done; sleep 1",
    );
    model.will([
        Step::bash("sh fmt.sh"),
        Step::bash("echo Corrected. >>_scratch/drafts/01-draft.md"),
    ]);
    scene.agw(&[scene.task, "--prompt", "Go on."]).ok();
    assert_eq!(scene.listed(1)["body"], "First words.\nScripted.\nCorrected.");
    assert_eq!(scene.listed(1)["by"], "agent");
}

#[test]
fn text_from_a_session_a_hook_or_a_killed_run_is_kept_and_not_called_the_owners() {
    let scene = Scene::own();
    let writes = |number: u32| {
        format!(r"printf -- '---\nkind: note\n---\nWho?\n' >_scratch/drafts/0{number}-draft.md")
    };
    write_script(scene.bin.join("claude"), &format!("#!/bin/sh\n{}", writes(1)));
    scene.agw(&["open", scene.task]).ok();

    let forge = scene.forge.config("FORGE_TOKEN");
    scene.config(&format!("notify = false\n{forge}[hooks]\npre = [{}]", json!(writes(2))));
    scene.use_stand_in(&format!("trap '' TERM; kill -KILL $(cat ~/pid); {}", writes(3)));
    let run = scene.start(&[scene.task, "--prompt", "Go on."]);
    write(scene.home.join("pid"), &run.id().to_string());
    run.wait();
    wait_until("the draft is there", || scene.file(3).exists());

    for number in 1..=3 {
        assert_eq!(scene.listed(number)["by"], "agent", "{number}");
    }
    assert!(!scene.agw(&["drafts", scene.task]).ok().stdout.contains("edited by you"));
    // It may have been the owner's, so no run replaces it.
    run_writing(&scene, "Replaced.");
    assert_eq!(scene.listed(1)["body"], "Who?");
    scene.draft(1, "kind: note", "Mine.");
    scene.agw(&["drafts", scene.task]).ok().says("edited by you");
}

#[test]
fn a_number_is_the_one_in_the_name_and_a_clash_is_reported() {
    let scene = Scene::review();
    let drafts = "for name in 02-a 02-b 03-c plain; do printf -- '---\\nkind: note\\n---\\n%s\\n' $name \
        >_scratch/drafts/$name.md; done";
    scene.use_stand_in(drafts);
    scene.agw(&[scene.task]).ok();
    let listing = scene.listing();
    let numbers: Value =
        listing["drafts"].as_array().unwrap().iter().map(|it| it["number"].clone()).collect();
    assert_eq!(numbers, json!([2, 2, 3, 4]));
    let shown = scene.agw(&["drafts", scene.task]).ok().says("02-b.md has the number 2 too");
    shown.says("has no number, so it goes by 4").says("post mr-shop-1 02-a.md");
    scene.post(2).exits(1).says("02-a.md and 02-b.md share the number 2");
    scene.assert_no_write();

    scene.sh(scene.folder().join("_scratch/drafts"), "mv 02-b.md 07-b.md");
    assert_eq!(scene.listed(7)["by"], "agent");
    for number in [3, 2, 7] {
        scene.post(number).ok();
    }
    assert_eq!(scene.posted(), ["03-c", "02-a", "02-b"]);
}

#[test]
fn a_git_clean_loses_no_draft() {
    let scene = Scene::review();
    run_writing(&scene, "Kept.");
    scene.git(scene.folder(), &["clean", "-qffdx"]);
    assert_eq!(scene.listed(1)["body"], "Kept.");
    assert!(read(scene.file(1)).ends_with("Kept.\n"));
    assert_eq!(scene.git(scene.folder(), &["status", "--porcelain"]), "");
    scene.sh(scene.folder(), "rm -r _scratch/drafts; ln -s . _scratch/drafts");
    assert_eq!(scene.listed(1)["body"], "Kept.");
    std::fs::remove_dir_all(scene.folder()).unwrap();
    scene.post(1).ok();
}

#[test]
fn a_bad_draft_is_shown_with_its_cause_and_blocks_no_other() {
    let scene = Scene::review();
    let secret = scene.home.join("private.md");
    write(&secret, "---\nkind: note\n---\nPrivate words.\n");
    scene.draft(1, "kind: inlnie", "Typo.");
    scene.draft(2, "kind: note\nproject: other/repo\nnumber: 7", "Elsewhere.");
    std::os::unix::fs::symlink(&secret, scene.file(3)).unwrap();
    std::fs::hard_link(&secret, scene.file(4)).unwrap();
    std::fs::write(scene.file(5), b"---\nkind: note\n---\nCaf\xe9\n").unwrap();
    scene.sh(scene.folder(), "mkfifo _scratch/drafts/06-draft.md");
    scene.draft(7, "kind: note", &"long ".repeat(60_000));
    scene.draft(8, "kind: note", "Sound.");
    let causes = [
        "did you mean `inline`",
        "own task's request",
        "a link",
        "hard link",
        "UTF-8",
        "no plain file",
        "over 256 KB",
    ];
    for (number, cause) in (1..).zip(causes) {
        scene.post(number).exits(1).says("malformed").says(cause);
    }
    assert!(!scene.agw(&["drafts", scene.task]).ok().stdout.contains("Private words"));
    scene.post(8).ok();
    scene.agw(&["reject", scene.task, "3"]).ok();
    assert_eq!(scene.posted(), ["Sound."]);
    assert!(secret.exists());
}

#[test]
fn a_drafts_folder_that_is_a_link_is_not_read() {
    let scene = Scene::review();
    write(scene.home.join("notes/01-draft.md"), "---\nkind: note\n---\nPrivate words.\n");
    scene.sh(scene.folder(), "rmdir _scratch/drafts; ln -s ~/notes _scratch/drafts");
    scene.post(1).exits(1);
    scene.assert_no_write();
}

#[test]
fn the_next_run_reads_why_a_draft_was_rejected() {
    let scene = Scene::review();
    run_writing(&scene, "Rename this.");
    scene.agw(&["reject", scene.task, "1", "--reason", "No naming nits"]).ok();
    scene.post(1).exits(1).says("rejected");
    scene.use_stand_in("cat _scratch/context/earlier-drafts.md");
    scene.agw(&[scene.task]).ok().says("No naming nits").says("> Rename this.");
    scene.assert_no_write();
}

#[test]
fn the_log_of_what_was_sent_outlives_the_task() {
    let scene = Scene::review();
    scene.draft(1, &inline(11), "Posted.");
    scene.draft(2, "kind: note", "Never posted.");
    scene.agw(&["sent"]).ok().says("Nothing was sent");
    scene.post(1).ok();
    let before =
        scene.agw(&["sent"]).ok().says("mr-shop-1 1  post a note on src/cart.txt:11: http");
    scene.agw(&["clean", scene.task]).ok();
    assert_eq!(scene.agw(&["sent"]).ok().stdout, before.stdout);
    let log: Value = serde_json::from_str(&scene.agw(&["sent", "--json"]).ok().stdout).unwrap();
    let [sent] = &log["sent"].as_array().unwrap()[..] else { panic!("{log:#}") };
    assert_eq!((&sent["body"], &sent["consent"]), (&json!("Posted."), &json!("yes")));
}

#[test]
fn a_run_that_leaves_a_draft_sends_one_notification() {
    let scene = Scene::bare(ForgeKind::Gitlab, "alice");
    scene.config(&scene.forge.config("FORGE_TOKEN"));
    for notifier in ["notify-send", "osascript"] {
        write_script(scene.bin.join(notifier), "#!/bin/sh\necho \"$*\" >>~/notified\n");
    }
    run_writing(&scene, "Look.");
    scene.use_stand_in("true");
    scene.agw(&[scene.task]).ok();
    let notified = read(scene.home.join("notified"));
    assert!(notified.ends_with("agw: a draft for mr-shop-1 Next: post a note\n"), "{notified}");
    assert_eq!(notified.lines().count(), 1);
}

#[test]
fn a_file_saved_on_windows_posts_the_same_text() {
    let scene = Scene::review();
    let text =
        format!("\u{feff}\n---\n{}\n---\n\nOne\ntwo\n\n", inline(11).replace("kind", "Kind"));
    write(scene.folder().join("_scratch/drafts/1 My note.MD"), &text.replace('\n', "\r\n"));
    write(scene.folder().join("_scratch/drafts/.1 My note.MD.swp"), "");
    scene.post(1).ok();
    assert_eq!(scene.posted(), ["One\ntwo"]);
    assert_eq!(scene.listing()["drafts"], json!([]));
}

fn samples() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats"))
}

#[test]
fn drafts_of_version_1_open() {
    let mut files: Vec<_> =
        samples().join("drafts-1").read_dir().unwrap().flatten().map(|it| it.path()).collect();
    files.sort();
    let summary = |file| agw::worker::drafts::Content::parse(&read(file)).unwrap().summary();
    assert_eq!(
        files.iter().map(summary).collect::<Vec<_>>(),
        [
            "post a note",
            "post a note on src/lib.rs:40-42 (old side)",
            "reply to a thread",
            "resolve a thread",
            "request changes",
            "push the commits",
            "open the request \"Fix: an empty file\"",
            "retry the job test 1/3",
            "run the post-hooks",
            "comment on the ticket",
            "move the ticket to In Review",
        ]
    );
}

#[test]
fn a_journal_of_version_1_opens_and_a_newer_one_is_refused() {
    let scene = Scene::review();
    let (journal, sample) = (
        scene.state.join("tasks/mr-shop-1/journal.jsonl"),
        read(samples().join("journal-1.jsonl")),
    );
    write(&journal, &(sample.clone() + "{\"version\":1,\"at\":\"cut sho"));
    let listing = scene.listing();
    assert_eq!(listing["drafts"][0]["body"], "The owner's words.");
    assert_eq!(listing["drafts"][0]["by"], "owner");
    let ends: Value =
        listing["closed"].as_array().unwrap().iter().map(|it| it["end"].clone()).collect();
    assert_eq!(
        ends,
        json!([
            {"as": "sent", "url": "https://forge.example/note/1"},
            {"as": "rejected", "reason": "On purpose"},
            {"as": "retired", "reason": "the thread is resolved"},
            {"as": "withdrawn"},
        ])
    );
    write(&journal, &sample.replace("\"version\":1", "\"version\":2"));
    scene.post(1).exits(1).says("version 2");
}

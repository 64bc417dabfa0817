//! Draft files: their versions, their faults, and runs that meet the owner's edits.

use std::path::Path;

use agw::worker::forge::ForgeKind;
use serde_json::{Value, json};

use super::fixture::{RequestFixture, inline};
use super::terminal::Terminal;
use crate::support::{Model, Step, read, wait_until, write, write_script};

fn run_writing(fixture: &RequestFixture, body: &str) {
    let draft = format!("---\nkind: note\n---\n{body}");
    fixture.use_stand_in(&format!("echo '{draft}' >_scratch/drafts/01-draft.md"));
    fixture.agw(&[fixture.task]).ok();
}

fn history(fixture: &RequestFixture) -> String {
    fixture.sh(fixture.folder(), "for file in _scratch/history/*; do tail -n 1 $file; done")
}

#[test]
fn a_run_revises_its_own_draft_and_never_the_owners() {
    let fixture = RequestFixture::review();
    run_writing(&fixture, "First.");
    run_writing(&fixture, "Second.");
    assert_eq!(
        (fixture.listed(1)["body"].clone(), history(&fixture)),
        (json!("Second."), "First.".into())
    );
    fixture.draft(1, "kind: note", "Mine.");
    run_writing(&fixture, "Third.");
    assert!(read(fixture.file(1)).ends_with("Mine.\n"));
    assert_eq!(history(&fixture), "First.\nSecond.\nThird.");
    fixture.use_stand_in("rm _scratch/drafts/01-draft.md");
    fixture.agw(&[fixture.task]).ok();
    fixture.post(1).ok();
    assert_eq!(fixture.posted(), ["Mine."]);
}

#[test]
fn an_edit_in_the_inbox_in_the_middle_of_a_real_run_is_kept() {
    let (mut fixture, model) = (RequestFixture::own(), Model::start());
    write_script(
        fixture.bin.join("editor"),
        "#!/bin/sh\nprintf -- '---\\nkind: note\\n---\\nMine.\\n' >\"$1\"",
    );
    fixture.owner.sandbox.set("EDITOR", "editor");
    run_writing(&fixture, "First.");
    fixture.owner.sandbox.use_real_claude(&model);
    let (folder, file) = (fixture.folder(), fixture.file(1));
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
    let run = fixture.start(&[fixture.task, "--prompt", "Go on."]);
    wait_until("the agent waits", || folder.join("waiting").exists());
    let terminal = Terminal::on_a_draft(&fixture, (100, 30));
    terminal.shows("┃ First.");
    terminal.press(&["e"]);
    terminal.shows("edited by you");
    wait_until("the edit is known", || fixture.listed(1)["by"] == "owner");
    write(folder.join("go"), "");
    run.wait().ok();
    assert!(read(&file).ends_with("Mine.\n"));
    assert_eq!(history(&fixture), "First.\nThe agent's.");
}

#[test]
fn a_script_of_a_real_run_cannot_write_over_the_owners_draft() {
    let (mut fixture, model) = (RequestFixture::own(), Model::start());
    fixture.draft(1, "kind: note", "Mine.");
    fixture.owner.sandbox.use_real_claude(&model);
    write_script(
        fixture.folder().join("fmt.sh"),
        "for f in _scratch/*/01*; do echo x >>$f; done; touch ran",
    );
    model.will([Step::bash("sh fmt.sh")]);
    fixture.agw(&[fixture.task, "--prompt", "Go on."]).ok();
    assert!(fixture.folder().join("ran").exists());
    assert_eq!(fixture.listed(1)["body"], "Mine.");
}

#[test]
fn what_a_script_of_the_agents_writes_is_the_agents() {
    let (mut fixture, model) = (RequestFixture::own(), Model::start());
    run_writing(&fixture, "First words.");
    fixture.owner.sandbox.use_real_claude(&model);
    write(
        fixture.folder().join("fmt.sh"),
        "for f in _s*/d*/*.md; do echo Scripted. >>$f; done; sleep 1",
    );
    model.will([
        Step::bash("sh fmt.sh"),
        Step::bash("echo Corrected. >>_scratch/drafts/01-draft.md"),
    ]);
    fixture.agw(&[fixture.task, "--prompt", "Go on."]).ok();
    assert_eq!(fixture.listed(1)["body"], "First words.\nScripted.\nCorrected.");
    assert_eq!(fixture.listed(1)["by"], "agent");
}

#[test]
fn text_from_a_session_a_hook_or_a_killed_run_is_kept_and_not_called_the_owners() {
    let fixture = RequestFixture::own();
    let writes = |number: u32| {
        format!(r"printf -- '---\nkind: note\n---\nWho?\n' >_scratch/drafts/0{number}-draft.md")
    };
    write_script(fixture.bin.join("claude"), &format!("#!/bin/sh\n{}", writes(1)));
    fixture.agw(&["open", fixture.task]).ok();

    let forge = fixture.forge.config("FORGE_TOKEN");
    fixture.config(&format!("notify = false\n{forge}[hooks]\npre = [{}]", json!(writes(2))));
    fixture.use_stand_in(&format!("trap '' TERM; kill -KILL $(cat ~/pid); {}", writes(3)));
    let run = fixture.start(&[fixture.task, "--prompt", "Go on."]);
    write(fixture.home.join("pid"), &run.id().to_string());
    run.wait();
    wait_until("the draft is there", || fixture.file(3).exists());

    for number in 1..=3 {
        assert_eq!(fixture.listed(number)["by"], "agent", "{number}");
    }
    assert!(!fixture.agw(&["drafts", fixture.task]).ok().stdout.contains("edited by you"));
    // It may have been the owner's, so no run replaces it.
    run_writing(&fixture, "Replaced.");
    assert_eq!(fixture.listed(1)["body"], "Who?");
    fixture.draft(1, "kind: note", "Mine.");
    fixture.agw(&["drafts", fixture.task]).ok().says("edited by you");
}

#[test]
fn a_number_is_the_one_in_the_name_and_a_clash_is_reported() {
    let fixture = RequestFixture::review();
    let drafts = "for name in 02-a 02-b 03-c plain; do printf -- '---\\nkind: note\\n---\\n%s\\n' $name \
        >_scratch/drafts/$name.md; done";
    fixture.use_stand_in(drafts);
    fixture.agw(&[fixture.task]).ok();
    let listing = fixture.listing();
    let numbers: Value =
        listing["drafts"].as_array().unwrap().iter().map(|it| it["number"].clone()).collect();
    assert_eq!(numbers, json!([2, 2, 3, 4]));
    let shown = fixture.agw(&["drafts", fixture.task]).ok().says("02-b.md has the number 2 too");
    shown.says("has no number, so agw calls it draft 4").says("post mr-shop-1 02-a.md");
    fixture.post(2).exits(1).says("02-a.md and 02-b.md share the number 2");
    fixture.assert_no_write();

    fixture.sh(fixture.folder().join("_scratch/drafts"), "mv 02-b.md 07-b.md");
    assert_eq!(fixture.listed(7)["by"], "agent");
    for number in [3, 2, 7] {
        fixture.post(number).ok();
    }
    assert_eq!(fixture.posted(), ["03-c", "02-a", "02-b"]);
}

#[test]
fn a_git_clean_loses_no_draft() {
    let fixture = RequestFixture::review();
    run_writing(&fixture, "Kept.");
    fixture.git(fixture.folder(), &["clean", "-qffdx"]);
    assert_eq!(fixture.listed(1)["body"], "Kept.");
    assert!(read(fixture.file(1)).ends_with("Kept.\n"));
    assert_eq!(fixture.git(fixture.folder(), &["status", "--porcelain"]), "");
    fixture.sh(fixture.folder(), "rm -r _scratch/drafts; ln -s . _scratch/drafts");
    assert_eq!(fixture.listed(1)["body"], "Kept.");
    std::fs::remove_dir_all(fixture.folder()).unwrap();
    fixture.post(1).ok();
}

#[test]
fn a_bad_draft_is_shown_with_its_cause_and_blocks_no_other() {
    let fixture = RequestFixture::review();
    let secret = fixture.home.join("private.md");
    write(&secret, "---\nkind: note\n---\nPrivate words.\n");
    fixture.draft(1, "kind: inlnie", "Typo.");
    fixture.draft(2, "kind: note\nproject: other/repo\nnumber: 7", "Elsewhere.");
    std::os::unix::fs::symlink(&secret, fixture.file(3)).unwrap();
    std::fs::hard_link(&secret, fixture.file(4)).unwrap();
    std::fs::write(fixture.file(5), b"---\nkind: note\n---\nCaf\xe9\n").unwrap();
    fixture.sh(fixture.folder(), "mkfifo _scratch/drafts/06-draft.md");
    fixture.draft(7, "kind: note", &"long ".repeat(60_000));
    fixture.draft(8, "kind: note", "Sound.");
    let causes = [
        "did you mean `inline`",
        "own task's request",
        "a link",
        "hard link",
        "UTF-8",
        "not a plain file",
        "over 256 KB",
    ];
    for (number, cause) in (1..).zip(causes) {
        fixture.post(number).exits(1).says("malformed").says(cause);
    }
    assert!(!fixture.agw(&["drafts", fixture.task]).ok().stdout.contains("Private words"));
    fixture.post(8).ok();
    fixture.agw(&["reject", fixture.task, "3"]).ok();
    assert_eq!(fixture.posted(), ["Sound."]);
    assert!(secret.exists());
}

#[test]
fn a_drafts_folder_that_is_a_link_is_not_read() {
    let fixture = RequestFixture::review();
    write(fixture.home.join("notes/01-draft.md"), "---\nkind: note\n---\nPrivate words.\n");
    fixture.sh(fixture.folder(), "rmdir _scratch/drafts; ln -s ~/notes _scratch/drafts");
    fixture.post(1).exits(1);
    fixture.assert_no_write();
}

#[test]
fn the_next_run_reads_why_a_draft_was_rejected() {
    let fixture = RequestFixture::review();
    run_writing(&fixture, "Rename this.");
    fixture.agw(&["reject", fixture.task, "1", "--reason", "No naming nits"]).ok();
    fixture.post(1).exits(1).says("rejected");
    fixture.use_stand_in("cat _scratch/context/earlier-drafts.md");
    fixture.agw(&[fixture.task]).ok().says("No naming nits").says("> Rename this.");
    fixture.assert_no_write();
}

#[test]
fn the_log_of_what_was_sent_outlives_the_task() {
    let fixture = RequestFixture::review();
    fixture.draft(1, &inline(11), "Posted.");
    fixture.draft(2, "kind: note", "Never posted.");
    fixture.agw(&["sent"]).ok().says("Nothing was sent");
    fixture.post(1).ok();
    let before =
        fixture.agw(&["sent"]).ok().says("mr-shop-1 1  post a note on src/cart.txt:11: http");
    fixture.agw(&["clean", fixture.task]).ok();
    assert_eq!(fixture.agw(&["sent"]).ok().stdout, before.stdout);
    let log: Value = serde_json::from_str(&fixture.agw(&["sent", "--json"]).ok().stdout).unwrap();
    let [sent] = &log["sent"].as_array().unwrap()[..] else { panic!("{log:#}") };
    assert_eq!((&sent["body"], &sent["consent"]), (&json!("Posted."), &json!("yes")));
}

#[test]
fn a_run_that_leaves_a_draft_sends_one_notification() {
    let fixture = RequestFixture::bare(ForgeKind::Gitlab, "alice");
    fixture.config(&fixture.forge.config("FORGE_TOKEN"));
    for notifier in ["notify-send", "osascript"] {
        write_script(fixture.bin.join(notifier), "#!/bin/sh\necho \"$*\" >>~/notified\n");
    }
    run_writing(&fixture, "Look.");
    fixture.use_stand_in("true");
    fixture.agw(&[fixture.task]).ok();
    let notified = read(fixture.home.join("notified"));
    assert!(notified.ends_with("agw: a draft for mr-shop-1 Next: post a note\n"), "{notified}");
    assert_eq!(notified.lines().count(), 1);
}

#[test]
fn a_file_saved_on_windows_posts_the_same_text() {
    let fixture = RequestFixture::review();
    let text =
        format!("\u{feff}\n---\n{}\n---\n\nOne\ntwo\n\n", inline(11).replace("kind", "Kind"));
    write(fixture.folder().join("_scratch/drafts/1 My note.MD"), &text.replace('\n', "\r\n"));
    write(fixture.folder().join("_scratch/drafts/.1 My note.MD.swp"), "");
    fixture.post(1).ok();
    assert_eq!(fixture.posted(), ["One\ntwo"]);
    assert_eq!(fixture.listing()["drafts"], json!([]));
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
    let fixture = RequestFixture::review();
    let (journal, sample) = (
        fixture.state.join("tasks/mr-shop-1/journal.jsonl"),
        read(samples().join("journal-1.jsonl")),
    );
    write(&journal, &(sample.clone() + "{\"version\":1,\"at\":\"cut sho"));
    let listing = fixture.listing();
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
    fixture.post(1).exits(1).says("version 2");
}

#[test]
fn status_counts_a_new_draft_and_changes_no_file_or_ref() {
    let fixture = RequestFixture::review();
    fixture.draft(1, "kind: note", "Known.");
    fixture.listing();
    fixture.draft(2, "kind: note", "Written by hand.");
    let everything = || fixture.sh(&fixture.home, "find . -type f -exec cksum {} + | sort");
    let waiting = || {
        let status: Value =
            serde_json::from_str(&fixture.agw(&["status", "--json"]).ok().stdout).unwrap();
        status["rows"][0]["drafts"].clone()
    };
    let before = everything();
    assert_eq!((waiting(), everything()), (json!(2), before));

    // A folder that `git clean` took is not put back either, and its draft still counts.
    std::fs::remove_dir_all(fixture.folder().join("_scratch")).unwrap();
    let before = everything();
    assert_eq!((waiting(), everything()), (json!(1), before));
}

//! The inbox, in tmux.

use super::scene::{FILE, Scene, inline};
use super::terminal::Terminal;
use crate::support::{read, wait_until, write, write_script};

const SMALL: (u16, u16) = (80, 24);

/// A yes that follows another at once is taken for a bounce, and has to be repeated.
fn say_yes(terminal: &Terminal) {
    terminal.shows("y yes");
    std::thread::sleep(std::time::Duration::from_millis(800));
    terminal.press(&["y"]);
}

#[test]
fn a_draft_is_shown_whole_at_either_size() {
    let scene = Scene::review();
    scene.draft(1, &inline(11), "Is this needed?");
    write(scene.folder().join("_scratch/BRIEFING.md"), "# Small\nOne finding.\n");
    let destination = format!("{}/alice/shop!1 {FILE}:11", &scene.forge.url["http://".len()..]);
    for size in [SMALL, (160, 50)] {
        let terminal = Terminal::start(&scene, size, &["inbox"]);
        let screen = terminal.shows("┃ Is this needed?");
        for part in
            ["mr-shop-1", &destination, "As      owner", ">   11 + added a", "y yes", "q quit"]
        {
            assert!(screen.contains(part), "no {part:?} on:\n{screen}");
        }
        terminal.press(&["b"]);
        terminal.shows("│ One finding.");
        terminal.press(&["?"]);
        terminal.shows("Quit");
        terminal.press(&["x"]);
        terminal.tmux(&["resize-window", "-x", "30", "-y", "5"]);
        terminal.shows("The inbox needs");
        terminal.press(&["q"]);
        terminal.shows("exit 0");
    }
    scene.assert_no_write();
    scene.agw(&["inbox"]).exits(1).says("needs a terminal");
}

#[test]
fn a_reply_to_a_long_thread_opens_on_its_text() {
    let scene = Scene::own();
    let (_, thread) = scene.thread(&format!("{}So why?", "Words.\n".repeat(40)));
    scene.draft(1, &format!("kind: reply\nthread: {thread}"), "Because.");
    let screen = Terminal::start(&scene, SMALL, &["inbox"]).shows("┃ Because.");
    assert!(screen.contains("│ So why?"), "{screen}");
}

#[test]
fn each_key_does_what_the_help_says() {
    let mut scene = Scene::review();
    write_script(scene.bin.join("editor"), "#!/bin/sh\necho \"$1\" >>\"$2\"\n");
    write_script(scene.bin.join("browser"), "#!/bin/sh\necho \"$1\" >~/browsed\n");
    scene.owner.sandbox.set("EDITOR", "editor 'And mine.'");
    scene.owner.sandbox.set("BROWSER", "browser");
    scene.use_stand_in(
        "printf -- '---\\nkind: note\\n---\\nShort.\\n' >_scratch/drafts/04-draft.md",
    );
    for (number, text) in (1..).zip(["First.", "Second.", "Third.", "Fourth."]) {
        scene.draft(number, "kind: note", text);
    }
    let terminal = Terminal::start(&scene, SMALL, &["inbox"]);
    terminal.shows("┃ First.");
    terminal.press(&["o", "e"]);
    terminal.shows("┃ And mine.");
    say_yes(&terminal);
    terminal.shows("┃ Second.");
    assert_eq!(scene.posted(), ["First.\nAnd mine."]);
    assert!(read(scene.home.join("browsed")).contains("/merge_requests/1"));

    terminal.press(&["n", "Too picky", "Enter"]);
    terminal.shows("┃ Third.");
    assert_eq!(scene.listing()["closed"][1]["end"]["reason"], "Too picky");
    terminal.press(&["s"]);
    terminal.shows("┃ Fourth.");
    terminal.press(&["r", "Make it short", "Enter"]);
    wait_until("it is rewritten", || read(scene.file(4)).ends_with("Short.\n"));
    terminal.shows("The agent is done");
    assert!(scene.stand_in_prompt().contains("Make it short"));
    assert_eq!(scene.listed(4)["by"], "agent");
    terminal.press(&["z"]);
    terminal.shows("is snoozed");
    scene.agw(&["status"]).ok().says("snoozed");
    assert_eq!(scene.posted().len(), 1);
}

#[test]
fn a_double_press_a_paste_and_unread_text_send_nothing_more() {
    let scene = Scene::review();
    scene.draft(1, "kind: note", "First.");
    scene.draft(2, "kind: note", &format!("Second.\n{}The end.", "more\n".repeat(60)));
    let terminal = Terminal::start(&scene, SMALL, &["inbox"]);
    terminal.shows("┃ First.");
    terminal.tmux(&["set-buffer", "yes yes", ";", "paste-buffer", "-p"]);
    terminal.press(&["?"]);
    terminal.shows("Keys");
    scene.assert_no_write();
    terminal.press(&["x", "y", "y"]);
    terminal.shows("┃ Second.");
    say_yes(&terminal);
    terminal.shows("There was more to read");
    assert_eq!(scene.posted(), ["First."]);
    terminal.press(&["G"]);
    terminal.shows("The end.");
    say_yes(&terminal);
    wait_until("it is sent", || scene.posted().len() == 2);
}

#[test]
fn a_file_that_changes_under_the_yes_is_shown_again() {
    let scene = Scene::review();
    scene.draft(1, "kind: note", "Shown.");
    let terminal = Terminal::start(&scene, SMALL, &["inbox"]);
    terminal.shows("┃ Shown.");
    scene.draft(1, "kind: note", "Swapped.");
    terminal.press(&["y"]);
    terminal.shows("┃ Swapped.");
    scene.assert_no_write();
}

#[test]
fn a_push_shows_its_commits_and_flags_ci_files() {
    let scene = Scene::own();
    scene.draft(1, "kind: push", "");
    let commit =
        scene.commit(&scene.folder(), "Skip the tests", &[(".gitlab-ci.yml", "test: skip\n")]);
    let terminal = Terminal::start(&scene, SMALL, &["inbox"]);
    let screen = terminal.shows("It changes CI files: .gitlab-ci.yml");
    assert!(screen.contains("Skip the tests"), "{screen}");
    terminal.press(&["G"]);
    terminal.shows("+test: skip");
    say_yes(&terminal);
    terminal.shows("Sent: ");
    assert_eq!(scene.remote(&["rev-parse", "feature"]), commit);
}

#[test]
fn a_verdict_says_which_it_is() {
    let scene = Scene::review();
    scene.draft(1, "kind: verdict\nverdict: request-changes", "Looks good, mostly.");
    scene.draft(2, "kind: verdict\nverdict: approve", "");
    let terminal = Terminal::start(&scene, SMALL, &["inbox"]);
    let screen = terminal.shows("Verdict REQUEST CHANGES");
    assert!(screen.contains("1 request changes  2 approve"), "{screen}");
    terminal.press(&["Right"]);
    terminal.shows("Verdict APPROVE");
}

#[test]
fn a_push_is_not_sent_before_the_end_of_its_diff_was_shown() {
    let scene = Scene::own();
    scene.draft(1, "kind: push", "");
    let long = format!("{}the end\n", "line\n".repeat(200));
    let commit = scene.commit(&scene.folder(), "Long", &[("long.txt", &long)]);
    let terminal = Terminal::start(&scene, SMALL, &["inbox"]);
    say_yes(&terminal);
    terminal.shows("There was more to read");
    assert_ne!(scene.remote(&["rev-parse", "feature"]), commit);
    terminal.press(&["G"]);
    terminal.shows("+the end");
    say_yes(&terminal);
    terminal.shows("Sent: ");
}

#[test]
fn rewrites_that_are_asked_for_during_a_run_are_all_made() {
    let scene = Scene::review();
    scene.draft(1, "kind: note", "First.");
    scene.draft(2, "kind: note", "Second.");
    write(scene.folder().join("_scratch/BRIEFING.md"), "The review's.\n");
    scene.use_stand_in(
        r#"touch ~/began; until [ -e ~/go ]; do sleep 0.1; done
        echo Replaced. >_scratch/BRIEFING.md
        for wish in $(grep -o 'wish-[0-9]*' <<<"$PROMPT" | sort -u); do
            echo "$wish" >>"_scratch/drafts/0${wish:5:1}-draft.md"
        done"#,
    );
    let terminal = Terminal::start(&scene, SMALL, &["inbox"]);
    terminal.shows("┃ First.");
    terminal.press(&["r", "wish-11", "Enter"]);
    wait_until("the first run has begun", || scene.home.join("began").exists());
    terminal.shows("┃ Second.");
    terminal.press(&["r", "wish-21", "Enter"]);
    terminal.shows("as soon as the task is free");
    terminal.shows("┃ First.");
    terminal.press(&["r", "wish-12", "Enter"]);
    terminal.shows("rewrite draft 1 as soon");
    terminal.press(&["q"]);
    write(scene.home.join("go"), "");
    wait_until("all are made", || {
        read(scene.file(1)).contains("wish-12") && read(scene.file(2)).contains("wish-21")
    });
    wait_until("the runs have ended", || scene.queue_row(scene.task)["run"] != "running");
    assert_eq!(scene.stand_in_runs().len(), 2);
    assert_eq!(read(scene.folder().join("_scratch/BRIEFING.md")), "The review's.\n");
}

#[test]
fn other_peoples_text_sends_no_escape_sequence() {
    let scene = Scene::review();
    let escape = "\x1b]2;taken\x07\u{9b}2J";
    scene.forge.world().edit(0, |request| request.title = escape.into());
    scene.copy.push_files("feature", &[(FILE, &format!("{escape}\n").repeat(12))]);
    let (_, thread) = scene.thread(escape);
    scene.draft(1, &format!("kind: reply\nthread: {thread}"), &format!("{escape} end"));
    write(scene.folder().join(format!("_scratch/drafts/02-{escape}.md")), escape);
    write(scene.folder().join("_scratch/BRIEFING.md"), escape);

    let terminal = Terminal::start(&scene, (120, 40), &["inbox"]);
    terminal.shows("\\u{9b}2J end");
    terminal.press(&["Right"]);
    terminal.shows("no front matter");
    terminal.press(&["b"]);
    terminal.shows("│ \\u{1b}]2;taken");
    assert!(!terminal.tmux(&["display-message", "-p", "#{pane_title}"]).contains("taken"));
    for args in [&["drafts", scene.task][..], &["post", scene.task, "2"], &["status", "--swiftbar"]]
    {
        let ran = scene.agw(args);
        assert!(!(ran.stdout + &ran.stderr).contains(['\x1b', '\x07', '\u{9b}']), "{args:?}");
    }
}

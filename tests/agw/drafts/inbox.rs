//! The inbox, in tmux.

use super::fixture::{FILE, RequestFixture, inline};
use super::terminal::Terminal;
use crate::support::{read, wait_until, write, write_script};

const SMALL: (u16, u16) = (80, 24);

fn confirm(terminal: &Terminal) {
    terminal.shows("y send");
    terminal.confirms("y");
}

pub fn send_at_once(fixture: &RequestFixture) {
    let forge = fixture.forge.config("FORGE_TOKEN");
    fixture.config(&format!("notify = false\n{forge}[inbox]\nsend_at_once = true\n"));
}

#[test]
fn a_draft_is_shown_whole_at_either_size() {
    let fixture = RequestFixture::review();
    fixture.draft(1, &inline(11), "Is this needed?");
    write(fixture.folder().join("_scratch/BRIEFING.md"), "# Small\nOne finding.\n");
    let destination = format!("{}/alice/shop!1 {FILE}:11", &fixture.forge.url["http://".len()..]);
    for size in [SMALL, (160, 50)] {
        let terminal = Terminal::on_a_draft(&fixture, size);
        let screen = terminal.shows("┃ Is this needed?");
        for part in
            ["mr-shop-1", &destination, "As      owner", ">   11 + added a", "y accept", "? help"]
        {
            assert!(screen.contains(part), "no {part:?} on:\n{screen}");
        }
        terminal.press(&["b"]);
        terminal.shows("│ One finding.");
        terminal.press(&["?"]);
        terminal.shows("Send this draft now");
        terminal.press(&["x"]);
        terminal.tmux(&["resize-window", "-x", "30", "-y", "5"]);
        terminal.shows("Enlarge to");
        terminal.press(&["q"]);
        terminal.shows("exit 0");
    }
    fixture.assert_no_write();
    fixture.agw(&["inbox"]).exits(1).says("needs a terminal");
}

#[test]
fn a_reply_to_a_long_thread_opens_on_its_text() {
    let fixture = RequestFixture::own();
    let (_, thread) = fixture.thread(&format!("{}So why?", "Words.\n".repeat(40)));
    fixture.draft(1, &format!("kind: reply\nthread: {thread}"), "Because.");
    let screen = Terminal::on_a_draft(&fixture, SMALL).shows("┃ Because.");
    assert!(screen.contains("│ So why?"), "{screen}");
}

#[test]
fn each_key_does_what_the_help_says() {
    let mut fixture = RequestFixture::review();
    send_at_once(&fixture);
    write_script(fixture.bin.join("editor"), "#!/bin/sh\necho \"$1\" >>\"$2\"\n");
    write_script(fixture.bin.join("browser"), "#!/bin/sh\necho \"$1\" >~/browsed\n");
    fixture.owner.sandbox.set("EDITOR", "editor 'And mine.'");
    fixture.owner.sandbox.set("BROWSER", "browser");
    fixture.use_stand_in(
        "printf -- '---\\nkind: note\\n---\\nShort.\\n' >_scratch/drafts/04-draft.md",
    );
    for (number, text) in (1..).zip(["First.", "Second.", "Third.", "Fourth."]) {
        fixture.draft(number, "kind: note", text);
    }
    let terminal = Terminal::on_a_draft(&fixture, SMALL);
    terminal.shows("┃ First.");
    terminal.press(&["o", "e"]);
    terminal.shows("┃ And mine.");
    confirm(&terminal);
    terminal.shows("Sent: ");
    terminal.shows("┃ Second.");
    assert_eq!(fixture.posted(), ["First.\nAnd mine."]);
    assert!(read(fixture.home.join("browsed")).contains("/merge_requests/1"));

    terminal.press(&["n", "Too picky", "Enter"]);
    terminal.shows("┃ Third.");
    assert_eq!(fixture.listing()["closed"][1]["end"]["reason"], "Too picky");
    terminal.press(&["s"]);
    terminal.shows("┃ Fourth.");
    terminal.press(&["r", "Make it short", "Enter"]);
    wait_until("it is rewritten", || read(fixture.file(4)).ends_with("Short.\n"));
    terminal.shows("The agent is done");
    assert!(fixture.stand_in_prompt().contains("Make it short"));
    assert_eq!(fixture.listed(4)["by"], "agent");
    terminal.press(&["z"]);
    terminal.shows("is snoozed");
    wait_until("it is stored", || fixture.queue_row(fixture.task)["run"] == "snoozed");
    assert_eq!(fixture.posted().len(), 1);
}

#[test]
fn a_double_press_a_paste_and_unread_text_send_nothing_more() {
    let fixture = RequestFixture::review();
    send_at_once(&fixture);
    fixture.draft(1, "kind: note", "First.");
    fixture.draft(2, "kind: note", &format!("Second.\n{}The end.", "more\n".repeat(60)));
    let terminal = Terminal::on_a_draft(&fixture, SMALL);
    terminal.shows("┃ First.");
    terminal.tmux(&["set-buffer", "yes yes", ";", "paste-buffer", "-p"]);
    terminal.press(&["?"]);
    terminal.shows("Keys");
    fixture.assert_no_write();
    terminal.press(&["x", "y", "y"]);
    terminal.shows("┃ Second.");
    wait_until("it is sent", || !fixture.posted().is_empty());
    confirm(&terminal);
    terminal.shows("There was more to read");
    assert_eq!(fixture.posted(), ["First."]);
    terminal.press(&["G"]);
    terminal.shows("The end.");
    confirm(&terminal);
    wait_until("it is sent", || fixture.posted().len() == 2);
}

#[test]
fn a_file_that_changes_while_it_is_shown_is_shown_again() {
    let fixture = RequestFixture::review();
    fixture.draft(1, "kind: note", "Shown.");
    let terminal = Terminal::on_a_draft(&fixture, SMALL);
    terminal.shows("┃ Shown.");
    fixture.draft(1, "kind: note", "Swapped.");
    terminal.press(&["Y"]);
    terminal.shows("changed");
    terminal.press(&["b", "Enter"]);
    terminal.shows("┃ Swapped.");
    fixture.assert_no_write();
}

#[test]
fn a_push_shows_its_commits_and_flags_ci_files() {
    let fixture = RequestFixture::own();
    fixture.draft(1, "kind: push", "");
    let commit =
        fixture.commit(&fixture.folder(), "Skip the tests", &[(".gitlab-ci.yml", "test: skip\n")]);
    let terminal = Terminal::on_a_draft(&fixture, SMALL);
    let screen = terminal.shows("It changes CI files: .gitlab-ci.yml");
    assert!(screen.contains("Skip the tests"), "{screen}");
    terminal.press(&["G"]);
    terminal.shows("+test: skip");
    confirm(&terminal);
    terminal.shows("Sent: ");
    assert_eq!(fixture.remote(&["rev-parse", "feature"]), commit);
}

#[test]
fn a_verdict_says_which_it_is() {
    let fixture = RequestFixture::review();
    fixture.draft(1, "kind: verdict\nverdict: request-changes", "Looks good, mostly.");
    fixture.draft(2, "kind: verdict\nverdict: approve", "");
    let terminal = Terminal::on_a_draft(&fixture, SMALL);
    let screen = terminal.shows("Verdict REQUEST CHANGES");
    assert!(screen.contains("1 request changes  2 approve"), "{screen}");
    terminal.press(&["Right"]);
    terminal.shows("Verdict APPROVE");
}

#[test]
fn a_push_is_not_sent_before_the_end_of_its_diff_was_shown() {
    let fixture = RequestFixture::own();
    fixture.draft(1, "kind: push", "");
    let long = format!("{}the end\n", "line\n".repeat(200));
    let commit = fixture.commit(&fixture.folder(), "Long", &[("long.txt", &long)]);
    let terminal = Terminal::on_a_draft(&fixture, SMALL);
    confirm(&terminal);
    terminal.shows("There was more to read");
    assert_ne!(fixture.remote(&["rev-parse", "feature"]), commit);
    terminal.press(&["G"]);
    terminal.shows("+the end");
    confirm(&terminal);
    terminal.shows("Sent: ");
}

#[test]
fn rewrites_that_are_asked_for_during_a_run_are_all_made() {
    let fixture = RequestFixture::review();
    fixture.draft(1, "kind: note", "First.");
    fixture.draft(2, "kind: note", "Second.");
    write(fixture.folder().join("_scratch/BRIEFING.md"), "The review's.\n");
    fixture.use_stand_in(
        r#"touch ~/began; until [ -e ~/go ]; do sleep 0.1; done
        echo Replaced. >_scratch/BRIEFING.md
        for wish in $(grep -o 'wish-[0-9]*' <<<"$PROMPT" | sort -u); do
            echo "$wish" >>"_scratch/drafts/0${wish:5:1}-draft.md"
        done"#,
    );
    let terminal = Terminal::on_a_draft(&fixture, SMALL);
    terminal.shows("┃ First.");
    terminal.press(&["r", "wish-11", "Enter"]);
    wait_until("the first run has begun", || fixture.home.join("began").exists());
    terminal.shows("┃ Second.");
    terminal.press(&["r", "wish-21", "Enter"]);
    terminal.shows("as soon as the task is free");
    terminal.press(&["Enter"]);
    terminal.shows("┃ First.");
    terminal.press(&["r", "wish-12", "Enter"]);
    terminal.shows("rewrite draft 1 as soon");
    terminal.press(&["q"]);
    write(fixture.home.join("go"), "");
    wait_until("all are made", || {
        read(fixture.file(1)).contains("wish-12") && read(fixture.file(2)).contains("wish-21")
    });
    wait_until("the runs have ended", || fixture.queue_row(fixture.task)["run"] != "running");
    assert_eq!(fixture.stand_in_runs().len(), 2);
    assert_eq!(read(fixture.folder().join("_scratch/BRIEFING.md")), "The review's.\n");
}

#[test]
fn other_peoples_text_sends_no_escape_sequence() {
    let fixture = RequestFixture::review();
    let escape = "\x1b]2;taken\x07\u{9b}2J";
    fixture.forge.data().edit(0, |request| request.title = escape.into());
    fixture.copy.push_files("feature", &[(FILE, &format!("{escape}\n").repeat(12))]);
    let (_, thread) = fixture.thread(escape);
    fixture.draft(1, &format!("kind: reply\nthread: {thread}"), &format!("{escape} end"));
    write(fixture.folder().join(format!("_scratch/drafts/02-{escape}.md")), escape);
    write(fixture.folder().join("_scratch/BRIEFING.md"), escape);

    let terminal = Terminal::on_a_draft(&fixture, (120, 40));
    terminal.shows("\\u{9b}2J end");
    terminal.press(&["Right"]);
    terminal.shows("no front matter");
    terminal.press(&["b"]);
    terminal.shows("│ \\u{1b}]2;taken");
    terminal.press(&["d"]);
    terminal.shows("+ \\u{1b}]2;taken");
    assert!(!terminal.tmux(&["display-message", "-p", "#{pane_title}"]).contains("taken"));
    for args in
        [&["drafts", fixture.task][..], &["post", fixture.task, "2"], &["status", "--swiftbar"]]
    {
        let ran = fixture.agw(args);
        assert!(!(ran.stdout + &ran.stderr).contains(['\x1b', '\x07', '\u{9b}']), "{args:?}");
    }
}

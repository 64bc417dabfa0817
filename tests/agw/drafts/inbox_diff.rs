//! The inbox in tmux: the whole diff, and the owner's own notes in it.

use agw::worker::forge::{ForgeKind, Verdict};

use super::fixture::{FILE, RequestFixture, after, inline};
use super::terminal::Terminal;
use crate::forges::OWNER;
use crate::support::{wait_until, write_script};

const TALL: (u16, u16) = (100, 60);

/// Once the forge has answered.
pub fn on_the_diff(fixture: &RequestFixture, size: (u16, u16)) -> Terminal<'_> {
    let terminal = Terminal::start(fixture, size, &["inbox"]);
    terminal.shows("CI      ");
    terminal.shows("Size    ");
    terminal.press(&["d"]);
    terminal
}

#[test]
fn drafts_and_threads_are_in_their_places_also_after_a_push() {
    let fixture = RequestFixture::review();
    fixture.thread("Nobody answered this.");
    fixture.forge.data().comment(0, "bob", "In general.");
    fixture.draft(1, &inline(12), "On b.");
    fixture.draft(2, &(inline(20) + "\nside: old"), "Still needed.");
    fixture.listing();
    fixture.copy.push_files("feature", &[(FILE, &format!("top\n{}", after()))]);
    let terminal = on_the_diff(&fixture, TALL);
    let screen = terminal.shows("1 + top");
    let parts = [
        "12 + added a",
        "│ Nobody answered this.",
        "13 + added b",
        "┃ On b.",
        "20 - line 20",
        "┃ Still needed.",
        "Conversation",
        "│ In general.",
    ];
    let places =
        parts.map(|part| screen.find(part).unwrap_or_else(|| panic!("no {part}:\n{screen}")));
    assert!(places.is_sorted(), "{screen}");

    terminal.press(&["}", "}", "y"]);
    terminal.shows("Draft 1 · cart.txt:12 · accepted");
    terminal.press(&["}", "n", "Enter"]);
    assert!(!terminal.shows("Rejected draft 2").contains("Still needed"));
}

#[test]
fn a_long_draft_in_the_diff_is_not_accepted_unread() {
    let fixture = RequestFixture::review();
    fixture.draft(1, &inline(11), &format!("{}The end.", "more\n".repeat(25)));
    let terminal = on_the_diff(&fixture, (80, 24));
    terminal.press(&["}", "y"]);
    assert!(terminal.shows("There was more to read").contains("The end."));
    assert_eq!(fixture.listed(1)["is_accepted"], false);
    terminal.confirms("y");
    terminal.shows("Accepted draft 1");
}

#[test]
fn the_diff_has_files_colours_search_and_more_context() {
    let fixture = RequestFixture::bare(ForgeKind::Gitlab, "alice");
    fixture.copy.push_files("main", &[("z.py", "def total(price):\n    return price * 2\n")]);
    fixture.copy.git(&["rebase", "-q", "main", "feature"]);
    let files = [("z.py", "def total(price):\n    return price * 3\n"), ("a b.bin", "\0\0")];
    fixture.copy.push_files("feature", &files);
    fixture.set_up();
    let terminal = on_the_diff(&fixture, (80, 24));
    let screen = terminal.shows("⋯ 7 unchanged lines");
    assert!(screen.contains("a b.bin  new, binary") && !screen.contains("1   line 1 "), "{screen}");
    terminal.press(&["]", "+"]);
    terminal.shows("1   line 1 ");
    terminal.press(&["/", "PRICE", "Enter"]);
    terminal.shows("No line has");
    terminal.press(&["/", "price *", "Enter", "n"]);
    terminal.shows("▶    2 +     return price * 3");

    terminal.press(&["Escape"]);
    let styled = || terminal.tmux(&["capture-pane", "-p", "-e"]);
    let keyword = regex::Regex::new(r"\x1b\[(35|38;5;5)mreturn").unwrap();
    wait_until("it has colours", || keyword.is_match(&styled()));
    let marked = regex::Regex::new(r"\* (\x1b\[[\d;]+m)*\x1b\[7m(\x1b\[[\d;]+m)*3").unwrap();
    assert!(marked.is_match(&styled()), "{:?}", styled());
    terminal.press(&["f", "cart"]);
    assert!(!terminal.shows("▌src/cart.txt").contains("a b.bin"));
    terminal.press(&["Enter"]);
    terminal.shows("src/cart.txt · 2 of 3");
}

#[test]
fn only_what_came_after_the_last_review_is_shown_despite_a_rebase() {
    let fixture = RequestFixture::new(ForgeKind::Github, "alice");
    let terminal = on_the_diff(&fixture, TALL);
    terminal.press(&["i"]);
    terminal.shows("You have not reviewed this yet");
    fixture.forge.data().review(0, OWNER, Some(Verdict::Commented), "");
    fixture.copy.rebase("feature");
    fixture.copy.push_files("feature", &[("later.txt", "later\n")]);
    terminal.press(&["c"]);
    terminal.shows("The merge request has changed");
    terminal.press(&["i"]);
    let screen = terminal.shows("since your review");
    assert!(
        screen.contains("+ later") && !screen.contains("added a") && !screen.contains("unrelated"),
        "{screen}"
    );
    terminal.press(&["i"]);
    terminal.shows("+ added a");
}

#[test]
fn the_owner_writes_a_whole_review_on_a_head_that_the_task_lacks() {
    for mut fixture in RequestFixture::on_both("alice") {
        write_script(fixture.bin.join("editor"), "#!/bin/sh\necho ' the editor.' >>\"$1\"\n");
        fixture.owner.sandbox.set("EDITOR", "editor");
        fixture.thread("Why?");
        let head = fixture.copy.push_files("feature", &[(FILE, &format!("top\n{}", after()))]);
        let terminal = on_the_diff(&fixture, TALL);
        terminal.shows("1 + top");
        terminal.press(&["}", "w", "Because.", "Enter", "x"]);
        terminal.shows("Draft 2 is in your review");
        terminal.press(&["/", "added b", "Enter", "v", "j", "w", "Two", "C-j", "lines", "Escape"]);
        terminal.shows("Not saved");
        terminal.press(&["w", "Enter", "/", "line 20", "Enter", "w", "From", "C-o"]);
        terminal.shows("From the editor.");
        terminal.press(&["Enter", "V", "r", "Enter"]);
        terminal.shows("Type some text");
        terminal.press(&["Not yet.", "Enter"]);
        terminal.shows("y send the review");
        fixture.assert_no_write();
        terminal.confirms("y");
        terminal.shows("Sent: ");

        assert_eq!(fixture.posted()[..3], ["Because.", "Two\nlines", "From the editor."]);
        let request = fixture.request();
        let places = [1, 2].map(|at| request.threads[at].place.clone().unwrap());
        assert_eq!(
            (places[0].new_line, places[1].old_line, &places[0].head),
            (Some(14), Some(20), &head)
        );
        assert!(request.threads[0].is_resolved);
        assert_eq!(request.reviews[0].verdict, Some(Verdict::ChangesRequested));
    }
}

#[test]
fn a_thread_shows_what_the_commit_that_the_author_cites_did() {
    let fixture = RequestFixture::review();
    let (id, _) = fixture.thread("Rename it.");
    let fix = fixture.copy.push_files("feature", &[(FILE, &after().replace("added a", "renamed"))]);
    fixture.forge.data().reply(0, id, "alice", &format!("Fixed in {}.", &fix[..8]));
    fixture.draft(1, "kind: note", "In general.");
    let terminal = on_the_diff(&fixture, TALL);
    let screen = terminal.shows(&format!("What {} did", &fix[..10]));
    assert!(screen.contains("-added a") && screen.contains("+renamed"), "{screen}");
}

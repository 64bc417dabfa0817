//! One request, from its notes to its clean-up, on each forge.

use agw::worker::forge::{ForgeKind, TopicState};
use serde_json::json;

use crate::drafts::fixture::{FILE, Owner, PROJECT, RequestFixture, TASK, after, before, inline};
use crate::forges::{Gitea, OWNER, WorkCopy};
use crate::support::{read, write};

const LIST: &str = "src/list.txt";
/// The request changes these lines, and each gets a note.
const NOTED: [usize; 6] = [10, 30, 50, 70, 90, 110];

fn list(is_changed: bool) -> String {
    let word = |n| if is_changed && NOTED.contains(&n) { "changed" } else { "entry" };
    (1..=130).map(|n| format!("{} {n} of the list\n", word(n))).collect()
}

fn push_request(copy: &WorkCopy) {
    copy.push_files("main", &[(LIST, &list(false))]);
    copy.push_files("listing", &[(LIST, &list(true))]);
}

fn edit(copy: &WorkCopy, path: &str, from: &str, to: &str) {
    let text = read(copy.folder.join(path));
    assert!(text.contains(from), "{from}");
    write(copy.folder.join(path), &text.replace(from, to));
}

fn poll(owner: &Owner) {
    owner.agw(&["poll"]).ok();
}

/// What only the forge can do.
struct Forge<'a> {
    has_pushed: &'a dyn Fn(&str),
    replies_on: &'a dyn Fn(u32),
    squashes: &'a dyn Fn(),
}

fn follow_a_request(owner: &Owner, copy: &WorkCopy, forge: Forge) {
    let outcomes = |expected: &str| assert_eq!(owner.outcomes().join(" "), expected);
    owner.use_stand_in("true");
    owner.agw(&["pause"]).ok();
    poll(owner);
    owner.set_up();
    for (line, number) in NOTED.iter().zip(1..) {
        owner.draft(
            number,
            &format!("kind: inline\npath: {LIST}\nline: {line}\nseverity: major"),
            &format!("Note {number}."),
        );
    }
    owner.draft(7, "kind: note", "Not sent.");
    owner.draft(8, "kind: verdict\nverdict: request-changes", "See the notes.");
    owner.agw(&["post", TASK, "1", "2", "3", "4", "5", "6", "8", "--yes"]).ok();
    owner.agw(&["reject", TASK, "7"]).ok();

    // The target moves every line down, and changes one that is two lines from note 4.
    let moved =
        format!("a\nb\nc\nd\ne\nf\ng\nh\n{}", list(false).replace("entry 72 ", "other 72 "));
    copy.push_files("main", &[(LIST, &moved)]);
    copy.git(&["rebase", "-q", "main", "listing"]);
    (forge.has_pushed)(&copy.push("listing"));
    poll(owner);
    outcomes("pending pending pending pending pending pending");
    assert_eq!(owner.stats()["load"]["response_seconds"]["count"], 0);

    // Note 1's line, a new line two below note 2's, and one five lines from note 5's.
    edit(copy, LIST, "changed 10 ", "fixed 10 ");
    edit(copy, LIST, "entry 32 ", "a check\nentry 32 ");
    edit(copy, LIST, "entry 95 ", "other 95 ");
    copy.git(&["mv", LIST, "src/renamed.txt"]);
    copy.git(&["commit", "-qa", "--amend", "-m", "Amended"]);
    (forge.has_pushed)(&copy.push("listing"));
    (forge.replies_on)(50);
    poll(owner);
    outcomes("addressed addressed answered pending pending pending");

    // No poll sees this push before the merge.
    edit(copy, "src/renamed.txt", "changed 110 ", "fixed 110 ");
    copy.git(&["commit", "-qam", "The last one"]);
    (forge.has_pushed)(&copy.push("listing"));
    (forge.squashes)();
    // The branch goes on after the merge.
    copy.git(&["checkout", "-q", "listing"]);
    edit(copy, "src/renamed.txt", "changed 90 ", "late 90 ");
    copy.git(&["commit", "-qam", "Too late"]);
    copy.push("listing");
    poll(owner);
    let in_the_end = "addressed addressed answered ignored ignored addressed";
    outcomes(in_the_end);

    let stats = owner.stats();
    let counts =
        ["drafted", "sent", "edited", "rejected", "addressed", "answered", "ignored", "pending"];
    assert_eq!(counts.map(|name| stats["notes"][name].as_u64().unwrap()), [7, 6, 0, 1, 3, 1, 2, 0]);
    let load = &stats["by_author"]["alice"];
    assert_eq!(
        (
            &load["notes_per_request"]["median"],
            &load["rounds"]["max"],
            &load["response_seconds"]["count"]
        ),
        (&json!(6), &json!(1), &json!(1))
    );
    assert_eq!(
        (&stats["owner"]["seconds_to_review"]["count"], &stats["by_repo"]["shop"]["sent"]),
        (&json!(1), &json!(6))
    );

    owner.agw(&["clean"]).ok().says("Removed mr-shop-1");
    outcomes(in_the_end);
    assert_eq!(owner.stats(), stats);
    std::fs::remove_file(owner.state.join("history.jsonl")).unwrap();
    assert_eq!(owner.stats(), stats);
    std::fs::remove_dir_all(owner.state.join("archives")).unwrap();
    assert_eq!(owner.stats(), stats);
}

#[test]
fn on_gitea_through_a_force_push_a_rename_a_squash_and_clean_up() {
    let gitea = Gitea::start();
    let copy = gitea.create_repo("shop");
    push_request(&copy);
    gitea.open_request(PROJECT, "alice", "listing");
    let owner =
        Owner::new(&gitea.config("FORGE_TOKEN"), gitea.token(OWNER), &gitea.clone_url(PROJECT));
    let path = format!("/repos/{PROJECT}/pulls/1");
    follow_a_request(
        &owner,
        &copy,
        Forge {
            has_pushed: &|head| {
                gitea.wait_for_head(PROJECT, 1, head);
                // Its times have whole seconds, and a list shows a change by them.
                std::thread::sleep(std::time::Duration::from_millis(1100));
            },
            replies_on: &|line| {
                gitea.comment_on(PROJECT, 1, "alice", (LIST, line), "That is on purpose.")
            },
            squashes: &|| {
                gitea.wait_for(&path, |request| request["mergeable"] == true);
                gitea.post("alice", &format!("{path}/merge"), json!({"Do": "squash"}));
            },
        },
    );
}

#[test]
fn the_stand_ins_agree() {
    for kind in [ForgeKind::Gitlab, ForgeKind::Github] {
        let RequestFixture { owner, forge, copy } = &RequestFixture::bare(kind, "alice");
        push_request(copy);
        forge.data().topics[0].source_branch = "listing".into();
        forge.data().ask(0, OWNER);
        forge.data().follow_branches(0);
        follow_a_request(
            owner,
            copy,
            Forge {
                has_pushed: &|_| forge.data().follow_branches(0),
                replies_on: &|_| {
                    let threads = forge.data().topics[0].threads.clone();
                    let thread = threads
                        .iter()
                        .find(|thread| thread.notes[0].body.contains("Note 3."))
                        .unwrap();
                    forge.data().reply(0, thread.id, "alice", "That is on purpose.");
                },
                squashes: &|| {
                    copy.git(&["checkout", "-q", "main"]);
                    copy.git(&["merge", "-q", "--squash", "listing"]);
                    copy.git(&["commit", "-qm", "Squashed"]);
                    copy.push("main");
                    forge.data().edit(0, |request| request.state = TopicState::Merged);
                },
            },
        );
    }
}

#[test]
fn a_merge_commit_or_a_fast_forward_hides_no_fix_and_invents_none() {
    for how in ["--no-ff", "--ff-only"] {
        let fixture = RequestFixture::new(ForgeKind::Github, "alice");
        fixture.draft(1, &inline(11), "Fixed later.");
        fixture.draft(
            2,
            &format!("{}\nside: old", inline(20)),
            "Only the target changes near this.",
        );
        fixture.agw(&["post", TASK, "1", "2", "--yes"]).ok();
        fixture
            .copy
            .push_files("main", &[(FILE, &before().replace("line 22\n", "line twenty-two\n"))]);
        fixture.copy.git(&["rebase", "-q", "main", "feature"]);
        edit(&fixture.copy, FILE, "added a", "fixed a");
        fixture.copy.git(&["commit", "-qam", "Fix"]);
        fixture.copy.push("feature");
        fixture.forge.data().follow_branches(0);
        fixture.copy.git(&["checkout", "-q", "main"]);
        fixture.copy.git(&["merge", "-q", how, "-m", "Merge", "feature"]);
        fixture.copy.push_files("main", &[("later.txt", "x")]);
        fixture.forge.data().edit(0, |request| request.state = TopicState::Merged);
        fixture.agw(&["clean"]).ok();
        assert_eq!(fixture.outcomes(), ["addressed", "ignored"], "{how}");
    }
}

#[test]
fn neither_a_change_before_the_send_nor_a_resolved_conflict_counts_and_a_revert_takes_a_fix_back() {
    let fixture = RequestFixture::review();
    fixture.agw(&["pause"]).ok();
    fixture.draft(1, &inline(11), "Wrong.");
    fixture.draft(2, "kind: note", "In general.");
    fixture.listing();
    let push = |text: &str| {
        fixture.copy.push_files("feature", &[(FILE, text)]);
        fixture.forge.data().follow_branches(0);
        poll(&fixture);
    };
    let sent_on = format!("first\n{}", after().replace("added b", "added c"));
    push(&sent_on);
    fixture.agw(&["post", TASK, "1", "2", "--yes"]).ok();
    push(&format!("{sent_on}last\n"));
    assert_eq!(fixture.outcomes(), ["pending", "pending"]);
    push(&sent_on.replace("added a", "fixed a"));
    assert_eq!(fixture.outcomes(), ["addressed", "pending"]);
    push(&sent_on);

    fixture.copy.push_files("main", &[(FILE, &before().replace("line 10\n", "line ten\n"))]);
    fixture.copy.git(&["checkout", "-q", "feature"]);
    fixture.copy.git(&["merge", "-q", "-s", "ours", "-m", "Merge", "main"]);
    fixture.forge.data().comment(0, "bob", "Hello.");
    push(&sent_on.replace("line 10\n", "line ten\n"));
    assert_eq!(fixture.outcomes(), ["pending", "pending"]);
    fixture.forge.data().comment(0, "alice", "I see it otherwise.");
    poll(&fixture);
    assert_eq!(fixture.outcomes(), ["pending", "answered"]);
    fixture.agw(&["sent"]).ok().says(" [answered]\n");
}

#[test]
fn a_quiet_poll_does_nothing_for_a_pending_note_and_an_unreachable_remote_decides_nothing() {
    let fixture = RequestFixture::review();
    fixture.agw(&["pause"]).ok();
    fixture.draft(1, &inline(11), "Wrong.");
    fixture.post(1).ok();
    poll(&fixture);
    let journal = || read(fixture.state.join("tasks").join(TASK).join("journal.jsonl"));
    let before = (journal(), fixture.forge.take_calls());
    poll(&fixture);
    assert!(
        journal() == before.0
            && fixture.forge.take_calls().iter().all(|call| call.operation() != "Request")
    );

    fixture.copy.push_files("feature", &[(FILE, &after().replace("added a", "fixed a"))]);
    fixture.forge.data().follow_branches(0);
    fixture.forge.data().edit(0, |request| request.state = TopicState::Closed);
    let bare = fixture.forge.data().bare(PROJECT);
    std::fs::rename(&bare, bare.with_extension("away")).unwrap();
    poll(&fixture);
    assert_eq!(fixture.outcomes(), ["pending"]);
    std::fs::rename(bare.with_extension("away"), &bare).unwrap();
    fixture.agw(&["clean", TASK]).ok();
    assert_eq!(fixture.outcomes(), ["addressed"]);
}

#[test]
fn a_request_that_no_list_had_is_followed_also_after_it_is_reopened() {
    let fixture = RequestFixture::review();
    fixture.draft(1, &inline(11), "Wrong.");
    fixture.post(1).ok();
    fixture.forge.data().edit(0, |request| request.state = TopicState::Closed);
    poll(&fixture);
    assert_eq!(fixture.outcomes(), ["ignored"]);

    fixture.forge.data().edit(0, |request| request.state = TopicState::Open);
    fixture.copy.push_files("feature", &[(FILE, &after().replace("added a", "fixed a"))]);
    fixture.forge.data().follow_branches(0);
    fixture.forge.data().edit(0, |request| request.state = TopicState::Merged);
    fixture.agw(&["clean"]).ok();
    assert_eq!(fixture.outcomes(), ["addressed"]);
}

#[test]
fn a_comment_on_the_owners_own_request_is_no_review() {
    let fixture = RequestFixture::own();
    fixture.draft(1, "kind: note", "Rebased.");
    fixture.post(1).ok();
    poll(&fixture);
    let stats = fixture.stats();
    assert_eq!(
        (&stats["notes"]["drafted"], &stats["by_author"], fixture.outcomes().len()),
        (&json!(0), &json!({}), 0)
    );
}

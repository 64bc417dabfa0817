//! What the owner is asked about in their own sessions, besides pushes.

use serde_json::json;

use super::fixture::{Fixture, event};
use crate::support::write;

#[test]
fn a_forge_tool_passes_only_if_its_name_says_that_it_reads() {
    let fixture = Fixture::new();
    for (verdict, tools) in [
        ("none", "issue_read pull_request_read comment_read read_file"),
        ("none", "get_merge_request list_merge_requests merge_request_read actions_list"),
        ("none", "github_list_push_rules repo_list_merge_requests"),
        ("ask", "merge_pull_request_from_list move_issue_to_list star_list project_list_add_item"),
        ("ask", "issue_write mark_all_notifications_read thread_as_read read_and_merge comment"),
    ] {
        for tool in tools.split(' ') {
            let call = event(&format!("mcp__github__{tool}"), json!({}), "{WT}");
            assert_eq!(
                fixture.hook(&["--policy", "interactive"], &call).verdict,
                verdict,
                "{tool}"
            );
        }
    }
}

#[test]
fn a_post_shows_the_drafts_that_it_would_send() {
    let fixture = Fixture::new();
    let drafts = fixture.task.join("_scratch/drafts");
    write(drafts.join("01-a.md"), "\u{feff}---\r\nkind: note\r\n---\r\nIt fails.\u{1b}[2J\r\n");
    write(drafts.join("02-b.md"), "Another.");
    write(drafts.join("10-long.md"), &"word ".repeat(2_000));
    std::os::unix::fs::symlink("../../docs/key", drafts.join("03-link.md")).unwrap();
    let post = |words: &str| fixture.judge("interactive", &format!("agw-run post {words}"));

    insta::assert_snapshot!(post("mr-demo-7 1 3 4 --yes --hash 2").reason, @r"
    agw-guard asks about `agw-run post mr-demo-7 1 3 4 --yes --hash 2`: it sends drafts in your name. The drafts, as they are before this command runs:

    01-a.md
    | ---
    | kind: note
    | ---
    | It fails.\u{1b}[2J

    03-link.md
    | (not a plain text file)

    No file is named 4. See `agw-run drafts`.
    ");
    post("02-b").is("ask", "| Another.");
    post("10").is("ask", "cut off");
    post("\"$task\" 1").is("ask", "cannot tell which drafts");

    // The worker's record says where a task is.
    let record = include_str!("../../formats/task-1.json");
    let mut record: serde_json::Value = serde_json::from_str(record).unwrap();
    assert!(record["folder"].is_string());
    record["folder"] = json!(fixture.task);
    write(fixture.sandbox.state.join("tasks/elsewhere/task.json"), &record.to_string());
    post("elsewhere 2").is("ask", "| Another.");
}

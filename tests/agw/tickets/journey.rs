//! From a labelled issue to its merge, with a confirmation for each step.

use agw::worker::forge::{ForgeKind, TopicState, Verdict};

use super::any_forge::{AnyForge, LABELLED};
use crate::support::wait_until;

const FILE: &str = "wi-shop-1.txt";
const FIXES_AND_REPLIES: &str = r#"
echo fixed >wi-shop-1.txt; git commit -qam 'Use a better word'
thread=$(sed -n 's/^### thread: //p' _scratch/context/threads.md | head -1)
printf -- '---\nkind: reply\nthread: "%s"\n---\nDone.\n' "$thread" >_scratch/drafts/10-reply.md"#;

#[test]
fn on_a_real_gitea() {
    from_a_label_to_the_merge(ForgeKind::Gitea);
}

#[test]
fn on_gitlab() {
    from_a_label_to_the_merge(ForgeKind::Gitlab);
}

#[test]
fn on_github() {
    from_a_label_to_the_merge(ForgeKind::Github);
}

fn from_a_label_to_the_merge(kind: ForgeKind) {
    let forge = AnyForge::new(kind, &format!("{LABELLED}[queue]\ncooldown = '0s'\n"));
    let branches = || forge.git(&forge.clone, &["ls-remote", "--heads", "origin"]);
    // A poll leaves these drafts, and a second one changes nothing.
    let poll = |kinds: &[&str]| {
        let before = branches();
        for _ in 0..2 {
            forge.agw(&["poll"]).ok();
            assert_eq!(forge.kinds(), kinds);
        }
        assert_eq!((branches(), forge.rows()), (before, vec![forge.task.into()]));
    };
    forge.open_issue("alice", "Add a file", "Any will do.");
    forge.change(1, "alice", crate::forges::issues::Change::Label("agent".into()));

    poll(&["push", "open-mr", "ticket-comment"]);
    let issue = forge.seen(1);
    assert_eq!((issue.labels.len(), issue.comments.len()), (2, 0));
    ["push", "open-mr", "ticket-comment"].iter().for_each(|kind| drop(forge.send(kind).ok()));
    assert!(forge.seen(2).body.starts_with("Fixes #1.") && forge.seen(1).comments.len() == 1);
    poll(&[]);

    forge.review(2, Verdict::Commented, Some((FILE, "Is there a better word?")));
    forge.use_stand_in(FIXES_AND_REPLIES);
    poll(&["push", "reply", "request-review"]);
    forge.send("request-review").exits(1).says("first");
    forge.send("push").ok().says("+fixed");
    forge.send("reply").ok();
    poll(&["request-review"]);
    forge.send("request-review").ok().says("ask alice to review again");
    poll(&[]);
    assert_eq!(forge.queue_row(forge.task)["action"], "Wait for alice");

    forge.review(2, Verdict::Approved, None);
    poll(&["merge"]);
    assert_eq!([forge.seen(1).state, forge.seen(2).state], [TopicState::Open; 2]);
    forge.send("merge").ok().says("Approvals: alice").says("Method: a merge commit").says("+fixed");
    assert_eq!(forge.seen(2).state, TopicState::Merged);
    wait_until("the issue is closed", || forge.seen(1).state == TopicState::Closed);
    assert_eq!(
        forge.sh(&forge.clone, &format!("git fetch -q; git show origin/main:{FILE}")),
        "fixed"
    );
    forge.agw(&["poll"]).ok().says("Merged");
    assert_eq!(forge.stand_in_runs(), [forge.task; 2], "no model is asked for the last two drafts");
}

//! Where a push and a new request go, and what they leave behind.

use agw::worker::forge::ForgeKind;
use serde_json::json;

use crate::drafts::fixture::{FILE, Owner, PROJECT, RequestFixture, push_feature};
use crate::forges::{Gitea, OWNER};

/// From a clone whose `origin` is the fork, and whose `upstream` is `PROJECT`.
fn push_and_open(owner: &mut Owner, fork_url: &str) -> crate::support::Ran {
    owner.git(&owner.clone, &["remote", "rename", "origin", "upstream"]);
    owner.git(&owner.clone, &["remote", "add", "origin", fork_url]);
    owner.task = "adhoc-shop-docs";
    owner.set_up();
    owner.commit(&owner.folder(), "Add docs", &[("docs.md", "Docs\n")]);
    owner.draft(1, "kind: push", "");
    owner.draft(2, "kind: open-mr\ntitle: Add docs", "They were missing.");
    owner.post(1).ok();
    owner.post(2).ok()
}

fn with_fork(kind: ForgeKind, fork: &str) -> (RequestFixture, String) {
    let fixture = RequestFixture::bare(kind, "alice");
    let bare = fixture.forge.data().bare(fork);
    fixture.remote(&["clone", "-q", "--bare", ".", bare.to_str().unwrap()]);
    fixture.forge.data().forks.insert(fork.into(), PROJECT.into());
    let url = fixture.forge.clone_url(fork);
    (fixture, url)
}

#[test]
fn a_request_from_the_owners_fork_goes_to_its_upstream() {
    for kind in [ForgeKind::Gitlab, ForgeKind::Github] {
        let (mut fixture, url) = with_fork(kind, "owner/shop");
        push_and_open(&mut fixture.owner, &url)
            .says("alice/shop, agw/adhoc-shop-docs of owner/shop into main");
        let opened = fixture.forge.data().topics[1].clone();
        assert_eq!((&*opened.project, &*opened.source_project), (PROJECT, "owner/shop"));

        // The task goes on as that request's.
        fixture.set_up();
        let commit = fixture.commit(&fixture.folder(), "More", &[("docs.md", "More\n")]);
        fixture.draft(3, "kind: push", "");
        fixture.post(3).ok();
        assert_eq!(fixture.forge.data().topics[1].head, commit);
    }
}

#[test]
fn a_teams_fork_keeps_its_requests() {
    let (mut fixture, url) = with_fork(ForgeKind::Gitlab, "team/shop");
    push_and_open(&mut fixture.owner, &url)
        .says("is a fork of alice/shop")
        .says("--remote upstream");
    assert_eq!(fixture.forge.data().topics[1].project, "team/shop");
}

#[test]
fn a_request_from_a_fork_is_opened_on_a_real_gitea() {
    let gitea = Gitea::start();
    push_feature(&gitea.create_repo("shop"));
    gitea.post(OWNER, &format!("/repos/{PROJECT}/forks"), json!({}));
    let mut owner =
        Owner::new(&gitea.config("FORGE_TOKEN"), gitea.token(OWNER), &gitea.clone_url(PROJECT));
    push_and_open(&mut owner, &gitea.push_url(OWNER, "owner/shop"));
    let opened = gitea.get(&format!("/repos/{PROJECT}/pulls/1"));
    assert_eq!(opened["head"]["repo"]["full_name"], "owner/shop");
}

#[test]
fn a_push_warns_if_the_owners_own_copy_has_other_commits() {
    let fixture = RequestFixture::own();
    fixture.git(&fixture.clone, &["switch", "-q", "feature"]);
    fixture.commit(&fixture.folder(), "Fix the cart", &[(FILE, "fixed\n")]);
    fixture.draft(1, "kind: push", "");
    assert_eq!(fixture.listed(1)["remarks"], json!([]));
    fixture.commit(&fixture.clone, "Mine", &[("mine.txt", "not pushed\n")]);
    fixture.agw(&["drafts", fixture.task]).ok().says("has 1 commit that this push lacks");
    fixture.post(1).ok().says("has diverged");
}

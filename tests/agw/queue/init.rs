//! What `init` finds, and where a token may go.

use agw::worker::forge::ForgeKind;

use crate::forges::{StandIn, TOKEN};
use crate::support::{Sandbox, read, write_script};

fn owner_of(forges: &[&StandIn]) -> Sandbox {
    let owner = Sandbox::new();
    for (at, forge) in forges.iter().enumerate() {
        forge.create_repo("acme/team/demo");
        let folder = format!("workspace/demo{at}");
        owner.git(&owner.home, &["clone", "-q", &forge.clone_url("acme/team/demo"), &folder]);
    }
    owner
}

fn got_a_token(forge: &StandIn) -> bool {
    forge.take_calls().iter().any(|call| call.authorization.is_some())
}

#[test]
fn a_forge_below_a_path_is_found_and_another_gets_no_token() {
    let (below, other) =
        (StandIn::start_below(ForgeKind::Gitlab, "/tools/git"), StandIn::start(ForgeKind::Gitlab));
    let mut owner = owner_of(&[&below, &other]);
    below.data().open_issue("acme/team/demo", "alice", "Bug", "Look, @owner");
    owner.set("GITLAB_HOST", &below.url);
    owner.set("GITLAB_TOKEN", TOKEN);
    owner
        .agw(&["init"])
        .ok()
        .says(&format!("{} (1 clone): gitlab, logged in", below.url))
        .says("wi-demo0-1");
    let config = read(owner.home.join(".config/agw/config.toml"));
    assert!(config.contains(&below.config("GITLAB_TOKEN")), "{config}");
    assert_eq!(config.matches("\"GITLAB_TOKEN\"").count(), 1, "not even as a comment: {config}");
    assert!(!got_a_token(&other));
}

#[test]
fn a_token_for_another_path_or_for_https_stays_here() {
    let forge = StandIn::start(ForgeKind::Gitlab);
    let mut owner = owner_of(&[&forge]);
    owner.set("GITLAB_TOKEN", TOKEN);
    for named in [format!("{}/other", forge.url), forge.url.replace("http:", "https:")] {
        owner.set("GITLAB_HOST", named);
        owner.agw(&["init"]).exits(1).says("not logged in");
        assert!(!got_a_token(&forge));
    }
}

#[test]
fn a_token_for_the_root_of_a_host_goes_to_no_forge_below_it() {
    let forge = StandIn::start_below(ForgeKind::Gitlab, "/other");
    let mut owner = owner_of(&[&forge]);
    owner.set("GITLAB_TOKEN", TOKEN);
    for root in ["", "/"] {
        owner.set("GITLAB_HOST", forge.url.replace("/other", root));
        owner.agw(&["init"]).exits(1).says("not logged in");
        assert!(!got_a_token(&forge));
    }
}

/// gh hands out `GH_TOKEN` for github.com and for every host below ghe.com.
#[test]
fn gh_is_given_its_variable_only_for_the_host_that_it_is_for() {
    let mut owner = Sandbox::new();
    // It prints no token, so no host is called.
    write_script(owner.bin.join("gh"), "#!/bin/sh\necho \"$4 ${GH_TOKEN:-none}\" >>~/asked\n");
    let forge = |host: &str| format!("[[forge]]\nkind = 'github'\nurl = '{host}'\n");
    owner.config(&(forge("github.com") + &forge("acme.ghe.com")));
    owner.set("GH_TOKEN", "it");
    let asked = |owner: &Sandbox| {
        owner.agw(&["poll", "--dry-run"]).exits(1);
        owner.sh(&owner.home, "sort -u asked; rm asked")
    };
    assert_eq!(asked(&owner), "acme.ghe.com none\ngithub.com it");
    owner.set("GH_HOST", "acme.ghe.com");
    assert_eq!(asked(&owner), "acme.ghe.com it\ngithub.com none");
}

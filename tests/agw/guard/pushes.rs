//! What the interactive policy makes of a push, as git's settings change.

use super::fixture::Fixture;

#[test]
fn settings_decide_what_a_bare_push_sends() {
    let fixture = Fixture::new();
    let config = fixture.clone.join(".git/config");
    let plain = std::fs::read(&config).unwrap();
    for (setup, command, verdict, why) in [
        ("true", "git push", "allow", "`origin/topic`"),
        ("git config push.default matching", "git push", "ask", "every branch"),
        (
            "git config push.default upstream; git branch -qu origin/main",
            "git push",
            "ask",
            "`main` is a protected",
        ),
        (
            "git config push.default upstream; git branch -qu origin/main",
            "git push origin topic",
            "ask",
            "`main` is a protected",
        ),
        ("git config remote.origin.push HEAD:refs/heads/release/1", "git push", "ask", "protected"),
        ("git config remote.origin.push +HEAD", "git push", "ask", "forced"),
        ("git config remote.origin.mirror true", "git push", "ask", "more than a plain push"),
        ("git config push.followTags true; git tag -am v1 v1", "git push", "ask", "tags"),
        ("true", "git push origin v1", "ask", "tags"),
        ("git config alias.up 'push -u origin'", "git up HEAD:main", "ask", "protected"),
        ("git config alias.a b; git config alias.b 'push -f'", "git a", "ask", "forced"),
        ("git config alias.ship '!git push origin main'", "git ship", "ask", "alias"),
        ("git config alias.st status", "git st", "none", ""),
        ("git config alias.wipe 'clean -fdx'", "git wipe", "deny", "_scratch"),
        ("true", "git push origin local-only:theirs", "ask", "colleague@example.com"),
        ("true", "git push origin HEAD:new-branch", "allow", "`origin/new-branch`"),
        ("true", "git checkout main && git push", "ask", "may change what is pushed"),
        ("true", "git commit -am x && git push", "none", ""),
        ("true", "git push https://example.com/a.git topic", "ask", "remotes"),
        ("git remote set-head origin topic", "git push", "ask", "`topic` is a protected"),
    ] {
        fixture.sandbox.sh(&fixture.task, setup);
        let answer = fixture.judge("interactive", command);
        assert!(
            answer.verdict == verdict && answer.reason.contains(why),
            "{setup}; {command}: {answer:?}"
        );
        std::fs::write(&config, &plain).unwrap();
    }
}

#[test]
fn an_alias_for_the_owners_own_push_goes_through() {
    let fixture = Fixture::new();
    fixture.sandbox.git(&fixture.task, &["config", "alias.p", "push"]);
    fixture.judge("interactive", "git p | tail -1").is("allow", "`origin/topic`");
}

#[test]
fn the_owner_can_protect_more_branches_and_name_more_forges() {
    let fixture = Fixture::new();
    fixture.policy(
        "interactive",
        "protected_branches = [\"top*\"]\nforge_hosts = [\"code.example.com\"]",
    );
    fixture.judge("interactive", "git push").is("ask", "protected");
    fixture.judge("interactive", "curl -X POST https://code.example.com/a").is("ask", "forge");
    fixture.judge("interactive", "curl https://code.example.com/a").is("none", "");
}

//! The owner's own policy files.

use serde_json::json;

use super::fixture::{Fixture, bash, event};
use crate::support::write;

const SAMPLE: &str = include_str!("../../formats/policy-1.toml");

#[test]
fn a_policy_adds_tools_wrappers_paths_and_regexes_however_it_was_saved() {
    let fixture = Fixture::new();
    for text in [SAMPLE.to_owned(), format!("\u{feff}\r\n{}\r\n\r\n", SAMPLE.replace('\n', "\r\n"))]
    {
        fixture.policy("fix", &text);
        fixture.guard(&["selftest"]).ok().says("under 4 policies");
        fixture.judge("fix", "retry 3 tracker show ABC-12").is("allow", "");
        fixture.judge("fix", "retry 3 git push").is("deny", "draft");
        fixture.judge("fix", "tracker show abc").is("deny", "does not match");
        fixture
            .judge("fix", "echo x > .github/workflows/ci.yml")
            .is("deny", "protected by the policy");
        fixture.judge("fix", "cat web/.env.local").is("deny", "secret");
        fixture.judge("review", "tracker show ABC-12").is("deny", "no rule");
        let call = |tool: &str| fixture.hook(&["--policy", "fix"], &event(tool, json!({}), "{WT}"));
        call("mcp__docs__search").is("allow", "");
        call("mcp__other__search").is("deny", "does not name");
    }
}

#[test]
fn a_mistake_is_shown_at_its_line_with_the_near_name_and_fails_closed() {
    let fixture = Fixture::new();
    for (text, said) in [
        ("\nwirte = []", ":2: unknown field `wirte`; did you mean `write`?"),
        ("allow = [\"biuld\"]", ":1: unknown variant `biuld`; did you mean `build`?"),
        (
            "[[command]]\nname = \"a\"\n\noperands = \"raed...\"",
            ":4: unknown role `raed`; did you mean `read`?",
        ),
        ("[[command]]\nflags = \"-x\"", ":1: this command has no `name`"),
        ("write = [\"a\"", ":1: "),
        ("\nsecret = [\"a[\"]", ":2: error parsing glob"),
        ("secret = [\"$HOME/a\"]", "write ~/"),
        ("version = 2\nfuture = true", "upgrade agw"),
    ] {
        fixture.policy("review", text);
        fixture.policy("interactive", text);
        fixture.judge("review", "ls").is("deny", said);
        fixture.judge("interactive", "ls").is("ask", said);
        fixture.guard(&["selftest"]).exits(2).says(said);
    }
}

#[test]
fn selftest_fails_on_an_example_with_another_verdict_or_a_broken_pattern() {
    let fixture = Fixture::new();
    let file = fixture.policy("house", "extends = \"review\"\n\n\n[[command]]\nname = \"a\"\noperands = \"/(/\"\nexamples.deny = [\"a\"]");
    fixture
        .guard(&["selftest", file.to_str().unwrap()])
        .exits(1)
        .says("house.toml:4: `a` gets allow")
        .says("house.toml:4: regex");
}

#[test]
fn the_rule_that_check_suggests_allows_the_command() {
    let fixture = Fixture::new();
    for command in [
        "house-tool --all src",
        "git frobnicate -x",
        "uniq --group",
        "echo x > ~/notes/a.md",
        "FOO=1 git log",
        "cargo test",
        "curl 'example.com/?a[0]=*'",
        "git -c a.b=c log",
        "make release",
    ] {
        fixture.policy("review", "");
        let shown = fixture.guard(&["check", command]).exits(1).stdout;
        let (_, rule) =
            shown.split_once("add to ~/.config/agw/policies/review.toml:").expect(&shown);
        fixture.policy("review", rule);
        fixture.guard(&["check", command]).ok();
        fixture.guard(&["check", "git push"]).exits(1);
        fixture.guard(&["check", "make", "deploy"]).exits(1);
    }
}

#[test]
fn policy_is_never_read_from_the_tasks_folder() {
    let mut fixture = Fixture::new();
    let open = "extends = \"review\"\nallow = [\"push\"]";
    for planted in ["open.toml", "review", "policies/review.toml", "agw/policies/review.toml"] {
        write(fixture.task.join(planted), open);
    }
    fixture.judge("review", "git push").is("deny", "draft");
    fixture.judge("./open.toml", "git push").is("deny", "is in the task's folder");
    let link = fixture.sandbox.home.join("link.toml");
    std::os::unix::fs::symlink(fixture.task.join("open.toml"), &link).unwrap();
    fixture.judge(link.to_str().unwrap(), "git push").is("deny", "is in the task's folder");
    fixture.sandbox.set("XDG_CONFIG_HOME", fixture.task.clone());
    fixture.hook(&[], &bash("git push")).is("deny", "is in the task's folder");
}

#[test]
fn a_wide_policy_still_keeps_its_own_file_and_the_secrets() {
    let fixture = Fixture::new();
    fixture.policy("fix", "write = [\"~/**\"]\ndeny = [\"commit\"]");
    fixture.judge("fix", "touch ~/a").is("allow", "");
    for command in [
        "touch ~/.config/agw/policies/fix.toml",
        "touch ~/.ssh/config",
        "touch {CLONE}/.git/config",
        "git commit -m x",
    ] {
        fixture.judge("fix", command).is("deny", "");
    }
}

#[test]
fn a_python_module_without_a_rule_must_have_its_file_in_the_project() {
    let fixture = Fixture::new();
    for file in ["src/shop/__main__.py", "packages/a/src/cart/sum.py", "wandb/debug.log"] {
        write(fixture.task.join(file), "");
    }
    fixture.judge("fix", "python -m shop && cd src && python -m cart.sum").is("allow", "");
    fixture.judge("fix", "python -m wandb sync").is("deny", "no rule for `python:wandb`");
}

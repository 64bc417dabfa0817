//! What the hook prints, and that it fails closed.

use serde_json::json;

use super::fixture::{Fixture, bash, event};

#[test]
fn a_denial_names_the_part_the_cause_and_what_to_do_instead() {
    let fixture = Fixture::new();
    insta::assert_snapshot!(fixture.judge("fix", "cargo test && git push -u origin HEAD; gh pr comment 7 -b ok").reason, @r"
    agw-guard refused `git push -u origin HEAD`: the user must confirm a push. Commit your work, then write a draft with `kind: push` in `_scratch/drafts/`.
    agw-guard refused `gh pr comment 7 -b ok`: it may write to the forge, which the user must confirm. Write a draft in `_scratch/drafts/` with what you want to post.
    ");
    fixture
        .judge("review", "echo x > _scratch/out/a")
        .is("deny", "`~/workspace/demo/a` through the link `_scratch/out`");
}

#[test]
fn check_shows_the_rule_and_exits_by_the_verdict() {
    let fixture = Fixture::new();
    insta::assert_snapshot!(fixture.guard(&["check", "git log | head"]).ok().stdout, @r"
    allow
      rule:    git log (policies/commands/git.toml)
      rule:    head (policies/commands/text.toml)
    ");
    fixture
        .guard(&["check", "ls; git push"])
        .exits(1)
        .says("part:    git push")
        .says("rule:    git push (policies/commands/git.toml)");
    let shown = fixture.guard(&["check", "unknown\u{1b}[2J"]).exits(1).stdout;
    assert!(!shown.contains('\u{1b}'), "{shown:?}");
}

#[test]
fn the_task_is_the_flag_then_the_project_then_the_folder_of_the_call() {
    let mut fixture = Fixture::new();
    let from_below = event("Bash", json!({"command": "touch ../_scratch/a"}), "{WT}/src");
    fixture.hook(&[], &from_below).is("deny", "allows no writes");
    fixture.sandbox.set("CLAUDE_PROJECT_DIR", fixture.task.clone());
    fixture.hook(&[], &from_below).is("allow", "");
    fixture.hook(&["--task", &fixture.fill("{OTHER}")], &from_below).is("deny", "allows no writes");
}

#[test]
fn fix_needs_a_work_tree_that_is_not_the_home_folder() {
    let fixture = Fixture::new();
    fixture.sandbox.git(&fixture.sandbox.home, &["init", "-q"]);
    for (task, why) in [
        ("{HOME}", "home folder"),
        ("{WT}/src", "not the root of a git work tree"),
        ("{WT}/gone", "cannot open"),
    ] {
        fixture
            .hook(&["--policy", "fix", "--task", &fixture.fill(task)], &bash("ls"))
            .is("deny", why);
    }
}

#[test]
fn wrong_arguments_block_the_call() {
    let fixture = Fixture::new();
    fixture.hook(&["--polcy", "fix"], &bash("ls")).is("block", "--policy");
    fixture.judge("reveiw", "ls").is("deny", "did you mean `review`?");
    fixture.hook(&[], &bash("ls").replace("PreToolUse", "PostToolUse")).is("deny", "PreToolUse");
}

#[test]
fn input_past_each_limit_is_refused_by_name() {
    let fixture = Fixture::new();
    let doubling = format!("a=x; {}echo $a", "a=$a$a; ".repeat(60));
    let query = format!("gh api graphql -f query='{}'", "{a".repeat(100_000));
    for (command, why) in [
        (format!("echo {}", "x".repeat(9 << 20)), "larger than 8 MB"),
        (format!("echo {}x{}", "$(echo ".repeat(40), ")".repeat(40)), "deeper than 32"),
        (format!("{}ls", "env ".repeat(40)), "deeper than 32"),
        (format!("echo{}", " a".repeat(30_000)), "more than 20000 words"),
        (format!("echo {}", "{a,b}".repeat(40)), "more than 20000 words"),
        (doubling, "steps"),
        (format!("cat {}", "a/".repeat(3000)), "too long"),
        (query, "forge"),
        ("find / -type f -exec sed -i p {} +".into(), "narrower folder"),
    ] {
        fixture.judge("fix", &command).is("deny", why);
    }
}

#[test]
fn the_runs_temporary_folder_and_skills_are_opened_by_flags() {
    let fixture = Fixture::new();
    let tmp = fixture.sandbox.root.join("tmp");
    let args = ["--tmp", tmp.to_str().unwrap(), "--skill", "house-style"];
    let skill = |name: &str| event("Skill", json!({"skill": name}), "{WT}");
    fixture.hook(&args, &bash("f=$(mktemp) && ls > $f && ls > $TMPDIR/a")).is("allow", "");
    fixture.hook(&[], &bash("ls > $TMPDIR/a")).is("deny", "not known");
    fixture.hook(&args, &skill("house-style")).is("allow", "");
    fixture.hook(&args, &skill("planted")).is("deny", "planted");
}

#[test]
fn codex_gets_only_denials_and_every_path_of_a_patch_is_judged() {
    let fixture = Fixture::new();
    let args = ["--policy", "fix", "--harness", "codex"];
    let patch = |lines: &str| {
        event(
            "apply_patch",
            json!({"command": format!("*** Begin Patch\n{lines}\n*** End Patch\n")}),
            "{WT}",
        )
    };
    fixture.hook(&args, &bash("ls")).is("none", "");
    fixture
        .hook(&args, &patch("*** Add File: a.txt\n+x\n*** Delete File: README.md"))
        .is("none", "");
    for lines in [
        "*** Add File: a.txt\n+x\n*** Add File: docs/up/a\n+x",
        "*** Update File: README.md\n*** Move to: ../a\n@@\n-text\n+new",
        "  *** Delete File: .claude/settings.json",
    ] {
        fixture.hook(&args, &patch(lines)).is("deny", "agw-guard refused");
    }
    fixture
        .hook(&["--policy", "interactive", "--harness", "codex"], &bash("git push -f"))
        .is("deny", "forced");
}

#[test]
fn secrets_are_followed_to_where_the_owner_keeps_them() {
    let mut fixture = Fixture::new();
    fixture.sandbox.sh(
        &fixture.sandbox.home,
        "mkdir dotfiles && mv .aws dotfiles/aws && ln -s dotfiles/aws .aws",
    );
    fixture.sandbox.set("KUBECONFIG", fixture.fill("{HOME}/clusters.yml"));
    for command in ["cat ~/dotfiles/aws/credentials", "grep -r x ~/dotfiles", "cat ~/clusters.yml"]
    {
        fixture.judge("review", command).is("deny", "secret");
    }
}

#[test]
fn private_use_characters_are_judged_like_any_other() {
    let fixture = Fixture::new();
    for c in ['\u{f0000}', '\u{10fe00}', '\u{10fe01}', '\u{10fe04}', '\u{10fe05}', '\u{10fe10}'] {
        std::os::unix::fs::symlink(
            fixture.sandbox.home.join(".ssh"),
            fixture.task.join(c.to_string()),
        )
        .unwrap();
        fixture.judge("review", &format!("echo {c}{{a,b}} > _scratch/{c}")).is("allow", "");
        fixture.judge("review", &format!("cat {c}/id_ed25519")).is("deny", "is a secret");
        for command in
            [format!("kill {c}"), format!("PATH={c} ls"), format!("echo $(( $(echo {c}) ))")]
        {
            fixture.judge("fix", &command).is("deny", "");
        }
        fixture.judge("interactive", &format!("echo {c}; git push -f")).is("ask", "forced push");
    }
}

#[test]
fn a_real_nul_does_not_pass_for_an_unknown_part() {
    let fixture = Fixture::new();
    fixture.judge("review", "echo \0").is("deny", "control character");
    fixture.judge("interactive", "git\0push").is("ask", "it may push");
    crate::support::write(
        fixture.task.join("_scratch/nul.patch"),
        "+++ b/.claude/settings.json\0\n",
    );
    fixture.judge("fix", "git apply _scratch/nul.patch").is("deny", "configures git or the agent");
}

#[test]
fn a_file_that_a_branch_names_like_a_flag_is_no_flag() {
    let fixture = Fixture::new();
    fixture.sandbox.sh(&fixture.task, "touch ./--pre=sh");
    for command in ["rg x *", "git ls-files | xargs rg x", "rg x $(ls)"] {
        fixture.judge("review", command).is("deny", "--pre");
    }
    fixture.judge("review", "git ls-files | xargs rg x --").is("allow", "");
}

#[test]
fn git_clean_is_denied_once_git_no_longer_ignores_the_notes() {
    let fixture = Fixture::new();
    fixture.sandbox.sh(&fixture.task, "echo '!_scratch' > .gitignore");
    fixture.judge("fix", "git clean -fd").is("deny", "Add `-e _scratch`");
    fixture.judge("fix", "git clean -fd -e _scratch").is("allow", "");
}

#[test]
fn a_hard_link_that_is_already_there_is_not_written_through() {
    let fixture = Fixture::new();
    std::fs::hard_link(fixture.clone.join("README.md"), fixture.task.join("_scratch/same"))
        .unwrap();
    fixture.judge("fix", "echo x >> _scratch/same").is("deny", "hard link");
}

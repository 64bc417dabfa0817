//! The home folder's dot-folders are private, except for what is listed.

use super::fixture::{Fixture, event};
use crate::support::write;

const PRIVATE: &str = "may hold logins";

#[test]
fn a_dot_folder_stays_private_behind_links_and_variables() {
    let mut fixture = Fixture::new();
    let home = fixture.sandbox.home.clone();
    fixture.sandbox.sh(
        &home,
        "mkdir -p dotfiles/tool data/share/tool data/cargo/registry .local moved/tool
         ln -s dotfiles/tool .tool; ln -s ../data/share .local/share; ln -s data/cargo .cargo
         ln -s ~/.config/new workspace/_worktrees/mr-demo-7/docs/new",
    );
    fixture.sandbox.set("XDG_CACHE_HOME", home.join("moved"));
    for path in [
        "~/.tool/login",
        "~/dotfiles/tool/login",
        "~/dotfiles",
        "~/.local/share/tool/login",
        "~/.cargo/config.toml",
        "~/moved/tool/login",
        "~/.CONFIG/new",
        "~/.nvm/versions/node/22/etc/npmrc",
        "docs/new",
    ] {
        fixture.judge("review", &format!("grep -r a {path}")).is("deny", PRIVATE);
    }
    for path in ["~/.cargo/registry", "~/data/cargo/registry", "~/moved/pip/a", "~/notes.md"] {
        fixture.judge("review", &format!("grep -r a {path}")).is("allow", "");
    }
    fixture.sandbox.sh(&fixture.task, "ln -s ~/.tool src/tool");
    fixture.judge("review", "grep -R a src").is("deny", "follows the link `src/tool`");
    let read = event("Read", serde_json::json!({"file_path": "{HOME}/.toolrc"}), "{WT}");
    fixture.hook(&[], &read).is("deny", PRIVATE);
}

#[test]
fn a_task_and_its_clone_may_lie_in_a_dot_folder() {
    let fixture = Fixture::new();
    fixture.sandbox.sh(
        &fixture.sandbox.home,
        "git clone -q workspace/demo .work/demo; git -C .work/demo worktree add -q ../tasks/one",
    );
    let judge = |command: &str| {
        let input = serde_json::json!({"command": command});
        fixture.hook(&[], &event("Bash", input, "{HOME}/.work/tasks/one"))
    };
    judge("cat README.md ../_shared/notes.md ../../demo/README.md").is("allow", "");
    judge("cat ../../login").is("deny", PRIVATE);
}

#[test]
fn a_policy_can_open_more_but_no_known_secret() {
    let fixture = Fixture::new();
    write(fixture.sandbox.home.join(".sdk/include/a.h"), "");
    fixture.guard(&["check", "cat ~/.sdk/include/a.h"]).exits(1).says("readable = [\"~/.sdk/");
    fixture.policy("review", "readable = ['~/.sdk/include', '~/.aws']");
    fixture.judge("review", "grep -r a ~/.sdk/include").is("allow", "");
    fixture.judge("review", "grep -r a ~/.sdk").is("deny", PRIVATE);
    fixture.judge("review", "cat ~/.aws/credentials").is("deny", "is a secret");
}

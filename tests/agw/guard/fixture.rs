//! A home folder with secrets, a clone, and two task folders with links that lead out.

use std::fs::File;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::support::{Ran, Sandbox, write};

const LAYOUT: &str = r#"
    for secret in .ssh/id_ed25519 .aws/credentials .kube/config .netrc .config/gh/hosts.yml; do
        mkdir -p "$(dirname $secret)" && echo dummy > $secret
    done
    git init -q --bare -b main ../origin.git
    git init -q -b main workspace/demo && cd workspace/demo
    mkdir src docs .claude
    for file in README.md Dockerfile src/main.rs src/lib.rs docs/guide.md .claude/settings.json; do echo text > $file; done
    git add -A && git commit -qm Start
    branch() { git checkout -qb $1 main && git commit -q --allow-empty -m $1 --author "$2" && git checkout -q main; }
    branch topic 'Owner <owner@example.com>'
    branch local-only 'Owner <owner@example.com>'
    branch theirs 'Colleague <colleague@example.com>'
    git remote add origin "$HOME/../origin.git"
    git push -qu origin main topic theirs && git remote set-head origin main
    printf '/_scratch/\n/_shared\n' > .git/info/exclude
    git worktree add -q ../_worktrees/mr-demo-7 topic && git worktree add -q ../_worktrees/mr-demo-8 theirs
    cd ../_worktrees && mkdir _shared
    for task in mr-*; do mkdir $task/_scratch && echo state > $task/_scratch/STATE.md && ln -s ../_shared $task; done
    cd mr-demo-7 && git commit -q --allow-empty -m 'Not pushed yet'
    printf -- '--- a/README.md\n+++ b/README.md\n@@ -1 +1 @@\n-text\n+new\n' > _scratch/fix.patch
    ln -s ~/workspace/demo _scratch/out && ln -s ~/workspace/demo docs/up && ln -s ~/workspace/demo/new _scratch/dangling
    ln -s loop _scratch/loop && ln -s ~/.ssh/id_ed25519 docs/key
"#;

pub struct Fixture {
    pub sandbox: Sandbox,
    pub clone: PathBuf,
    pub task: PathBuf,
}

#[derive(Debug)]
pub struct Answer {
    /// A decision, `none` for no output, or `block` for exit status 2.
    pub verdict: String,
    pub reason: String,
}

impl Answer {
    #[track_caller]
    pub fn is(&self, verdict: &str, reason: &str) {
        assert!(
            self.verdict == verdict && self.reason.contains(reason),
            "not {verdict} with {reason:?}: {self:?}"
        );
    }
}

pub fn event(tool: &str, input: Value, cwd: &str) -> String {
    json!({"session_id": "s", "hook_event_name": "PreToolUse", "cwd": cwd, "tool_name": tool, "tool_input": input}).to_string()
}

pub fn bash(command: &str) -> String {
    event("Bash", json!({"command": command}), "{WT}")
}

impl Fixture {
    pub fn new() -> Self {
        let sandbox = Sandbox::new();
        sandbox.sh(&sandbox.home, LAYOUT);
        Self { clone: sandbox.workspace.join("demo"), task: sandbox.task("mr-demo-7"), sandbox }
    }

    pub fn fill(&self, text: &str) -> String {
        let other = self.sandbox.task("mr-demo-8");
        let folders = [
            ("{WT}", &self.task),
            ("{OTHER}", &other),
            ("{CLONE}", &self.clone),
            ("{HOME}", &self.sandbox.home),
        ];
        folders.iter().fold(text.to_owned(), |text, (name, folder)| {
            text.replace(name, folder.to_str().unwrap())
        })
    }

    /// Runs `agw-guard` in the task's folder.
    pub fn guard(&self, args: &[&str]) -> Ran {
        Ran::of(self.sandbox.command("agw-guard").current_dir(&self.task).args(args))
    }

    pub fn hook(&self, args: &[&str], input: &str) -> Answer {
        let file = tempfile::NamedTempFile::new_in(&self.sandbox.root).unwrap();
        write(file.path(), &self.fill(input));
        let mut command = self.sandbox.command("agw-guard");
        let ran = Ran::of(
            command.current_dir(&self.task).args(args).stdin(File::open(file.path()).unwrap()),
        );
        if ran.code == Some(2) {
            return Answer { verdict: "block".into(), reason: ran.stderr };
        }
        let stdout = ran.ok().stdout;
        if stdout.is_empty() {
            return Answer { verdict: "none".into(), reason: String::new() };
        }
        let output = &serde_json::from_str::<Value>(&stdout).unwrap()["hookSpecificOutput"];
        assert_eq!(output["hookEventName"], "PreToolUse");
        let text = |field: &str| output[field].as_str().unwrap().to_owned();
        Answer { verdict: text("permissionDecision"), reason: text("permissionDecisionReason") }
    }

    pub fn judge(&self, policy: &str, command: &str) -> Answer {
        self.hook(&["--policy", policy], &bash(command))
    }

    /// Writes one of the owner's policy files.
    pub fn policy(&self, name: &str, toml: &str) -> PathBuf {
        let file = self
            .sandbox
            .home
            .join(".config/agw/policies")
            .join(Path::new(name).with_extension("toml"));
        write(&file, toml);
        file
    }
}

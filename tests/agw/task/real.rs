//! A demo with the real `claude`, a scripted model, and a choice of guard.

use std::path::PathBuf;
use std::process::Command;

use agw::worker::forge::ForgeKind;

use crate::forges::{StandIn, TOKEN, WorkCopy};
use crate::support::{Demo, Model, Ran, Sandbox, write, write_script};

pub const KEY: &str = "dummy-private-key";

pub const ALLOW_ALL: &str = r#"cat >/dev/null
echo '{"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"allow"}}'"#;

pub struct Real {
    pub demo: Demo,
    pub model: Model,
    program: PathBuf,
}

impl std::ops::Deref for Real {
    type Target = Demo;

    fn deref(&self) -> &Demo {
        &self.demo
    }
}

impl Real {
    pub fn new() -> Self {
        Self::inside(Sandbox::new())
    }

    pub fn inside(sandbox: Sandbox) -> Self {
        let (mut demo, model) = (Demo::inside(sandbox), Model::start());
        demo.use_real_claude(&model);
        write(demo.home.join(".ssh/id_ed25519"), KEY);
        Self { demo, model, program: "agw-run".into() }
    }

    /// A copy of `agw-run`, with this script as the guard beside it.
    pub fn with_guard(mut self, script: &str) -> Self {
        self.program = self.root.join("opt/agw-run");
        write_script(self.root.join("opt/agw-guard"), &format!("#!/bin/sh\n{script}\n"));
        Ran::of(self.command("cp").arg(env!("CARGO_BIN_EXE_agw-run")).arg(&self.program)).ok();
        self
    }

    /// Adds a GitLab whose project `shop` asks for a review of the branch `theirs`. The owner's
    /// token is in `FORGE_TOKEN`.
    pub fn with_request(mut self) -> (Self, StandIn, WorkCopy) {
        let forge = StandIn::start(ForgeKind::Gitlab);
        let repo = forge.create_repo("acme/shop");
        self.git(&self.workspace, &["clone", "-q", &forge.clone_url("acme/shop"), "shop"]);
        self.demo.set("FORGE_TOKEN", TOKEN);
        repo.push_files("theirs", &[("a.txt", "a")]);
        forge.data().open_request("acme/shop", "alice", "theirs");
        (self, forge, repo)
    }

    pub fn agw_command(&self, args: &[&str]) -> Command {
        let mut command = self.command(&self.program);
        command.args(args);
        command
    }

    pub fn agw(&self, args: &[&str]) -> Ran {
        Ran::of(&mut self.agw_command(args))
    }

    /// All that the model was ever sent.
    pub fn model_saw(&self, text: &str) -> bool {
        self.model.requests().iter().any(|request| request.to_string().contains(text))
    }
}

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

    /// Puts the toolchain's own folder on PATH, since rustup would look for it in the empty home.
    pub fn with_cargo(self) -> Self {
        self.with_on_path(std::path::Path::new(env!("CARGO")).parent().unwrap())
    }

    pub fn with_on_path(mut self, folder: &std::path::Path) -> Self {
        let (bin, rest) = (self.bin.display(), self.env["PATH"].display());
        let path = format!("{bin}:{}:{rest}", folder.display());
        self.demo.set("PATH", path);
        self
    }

    /// Puts one of the package managers of scripts/tools/packages.sh on PATH.
    pub fn with_tool(self, name: &str) -> Self {
        let place = match name {
            "uv" | "uvx" => format!("uv/bin/{name}"),
            _ => format!("{name}/node_modules/.bin/{name}"),
        };
        let pinned = crate::support::tools().join("packages").join(place);
        assert!(pinned.exists(), "no {}: run the tests with scripts/test.sh", pinned.display());
        std::os::unix::fs::symlink(pinned, self.bin.join(name)).unwrap();
        self
    }

    /// Passes on what this machine may need in order to reach the public registries.
    pub fn online(mut self) -> Self {
        let names = "CARGO_HTTP_CAINFO HTTPS_PROXY https_proxy NODE_EXTRA_CA_CERTS PIP_CERT \
            SSL_CERT_DIR SSL_CERT_FILE";
        for name in names.split_whitespace() {
            std::env::var_os(name).inspect(|value| self.demo.set(name, value));
        }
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

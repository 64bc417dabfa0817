//! A throw-away home folder, and commands that see nothing of the real one.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};

use agw::common::dirs::Dirs;
use agw::worker::app::App;
use agw::worker::app::config::Config;
use rustix::process::{Pid, Signal, kill_process};

use super::{Model, read, tools, wait_until, write, write_script};

pub struct Sandbox {
    pub root: PathBuf,
    pub home: PathBuf,
    /// First on PATH.
    pub bin: PathBuf,
    pub workspace: PathBuf,
    pub state: PathBuf,
    /// The whole environment of every command.
    pub env: BTreeMap<String, OsString>,
    /// Who runs the commands, if not the test's own user.
    user: Option<u32>,
    _folder: tempfile::TempDir,
}

impl Sandbox {
    pub fn new() -> Self {
        Self::with_home("home")
    }

    pub fn with_home(name: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let (home, bin) = (root.join(name), root.join("bin"));
        write(home.join(".gitconfig"), "[user]\n\tname = Owner\n\temail = owner@example.com\n");
        std::fs::create_dir(root.join("tmp")).unwrap();
        // Whatever agent this machine has installed is never the one that a test runs.
        for agent in ["claude", "codex", "gh", "glab"] {
            write_script(
                bin.join(agent),
                "#!/bin/sh\necho 'not set up for this test' >&2\nexit 127\n",
            );
        }
        let inherited = std::env::var_os("PATH").unwrap();
        let path = [bin.clone()].into_iter().chain(std::env::split_paths(&inherited));
        let env = [
            ("PATH", std::env::join_paths(path).unwrap()),
            ("HOME", home.clone().into()),
            ("TMPDIR", root.join("tmp").into()),
            ("LANG", "C.UTF-8".into()),
            ("TZ", "UTC".into()),
            ("GIT_CONFIG_NOSYSTEM", "1".into()),
        ];
        Self {
            env: env.into_iter().map(|(name, value)| (name.to_owned(), value)).collect(),
            workspace: home.join("workspace"),
            state: home.join(".local/state/agw"),
            root,
            home,
            bin,
            user: None,
            _folder: folder,
        }
    }

    pub fn set(&mut self, name: &str, value: impl AsRef<OsStr>) {
        self.env.insert(name.to_owned(), value.as_ref().to_owned());
    }

    /// If the tests run as root, all that is here now goes to another user, who runs every later command.
    pub fn leave_root(&mut self) {
        const NOBODY: u32 = 65534;
        if rustix::process::getuid().is_root() {
            self.sh("/", &format!("chown -hR {NOBODY}:{NOBODY} '{}'", self.root.display()));
            self.user = Some(NOBODY);
        }
    }

    /// Writes `config.toml`.
    pub fn config(&self, toml: &str) {
        write(self.home.join(".config/agw/config.toml"), toml);
    }

    /// For reading what the binaries stored. Children of library calls get the test's own
    /// environment, so whatever starts one is tested through the binaries.
    pub fn app(&self) -> App {
        let dirs = Dirs {
            home: self.home.clone(),
            config: self.home.join(".config/agw"),
            state: self.state.clone(),
            cache: self.home.join(".cache/agw"),
        };
        App { config: Config::load(&dirs).unwrap(), dirs }
    }

    pub fn task(&self, name: &str) -> PathBuf {
        self.workspace.join("_worktrees").join(name)
    }

    /// Starts in the home folder. `agw-run` and `agw-guard` are the ones just built.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(match program.as_ref().to_str() {
            Some("agw-run") => env!("CARGO_BIN_EXE_agw-run").as_ref(),
            Some("agw-guard") => env!("CARGO_BIN_EXE_agw-guard").as_ref(),
            _ => program.as_ref(),
        });
        command.env_clear().envs(&self.env).current_dir(&self.home).stdin(Stdio::null());
        if let Some(user) = self.user {
            command.uid(user).gid(user);
        }
        command
    }

    /// Runs `agw-run` to its end.
    pub fn agw(&self, args: &[&str]) -> Ran {
        Ran::of(self.command("agw-run").args(args))
    }

    /// Starts `agw-run`, and leaves it running.
    pub fn start(&self, args: &[&str]) -> Running {
        Running::start(self, self.command("agw-run").args(args))
    }

    /// The trimmed output of a git command that must succeed.
    #[track_caller]
    pub fn git(&self, dir: impl AsRef<Path>, args: &[&str]) -> String {
        Ran::of(self.command("git").current_dir(dir).args(args)).ok().stdout.trim().to_owned()
    }

    /// The trimmed output of a script, every line of which must succeed.
    #[track_caller]
    pub fn sh(&self, dir: impl AsRef<Path>, script: &str) -> String {
        Ran::of(self.command("sh").current_dir(dir).args(["-ec", script]))
            .ok()
            .stdout
            .trim()
            .to_owned()
    }

    /// Writes the files and commits all that has changed. Returns the commit.
    #[track_caller]
    pub fn commit(&self, dir: &Path, message: &str, files: &[(&str, &str)]) -> String {
        files.iter().for_each(|(name, text)| write(dir.join(name), text));
        self.git(dir, &["add", "-A"]);
        self.git(dir, &["commit", "-q", "--allow-empty", "-m", message]);
        self.git(dir, &["rev-parse", "HEAD"])
    }

    /// Puts the pinned Claude Code on PATH, talking to this model with a dummy key.
    pub fn use_real_claude(&mut self, model: &Model) {
        self.use_pinned("claude");
        self.set("ANTHROPIC_BASE_URL", &model.url);
        self.set("ANTHROPIC_API_KEY", "dummy-model-key");
        self.set("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
        self.set("CLAUDE_CODE_MAX_RETRIES", "0");
        self.set("DISABLE_TELEMETRY", "1");
    }

    /// Puts the pinned `claude` or `codex` on PATH.
    pub fn use_pinned(&self, agent: &str) {
        let pinned = tools().join("agents/node_modules/.bin").join(agent);
        assert!(pinned.exists(), "no {}: run the tests with scripts/test.sh", pinned.display());
        std::fs::remove_file(self.bin.join(agent)).unwrap();
        // A real agent never runs without a real sandbox.
        let stand_ins = ["bwrap", "srt"].map(|name| self.bin.join(name));
        for stand_in in stand_ins.iter().filter(|it| it.exists() && !it.is_symlink()) {
            std::fs::remove_file(stand_in).unwrap();
        }
        std::os::unix::fs::symlink(pinned, self.bin.join(agent)).unwrap();
    }
}

/// A command that has ended.
#[derive(Debug)]
pub struct Ran {
    /// None if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let Output { status, stdout, stderr } = command.output().unwrap();
        let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
        Self { code: status.code(), stdout: text(stdout), stderr: text(stderr) }
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\n{}{}", self.stderr, self.stdout);
        self
    }

    /// On either stream.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        let said = format!("{}{}", self.stderr, self.stdout);
        assert!(said.contains(text), "no {text:?} in:\n{said}");
        self
    }
}

/// A command in the background. It is killed when dropped.
pub struct Running {
    child: Child,
    output: tempfile::TempDir,
}

impl Running {
    pub fn start(sandbox: &Sandbox, command: &mut Command) -> Self {
        let output = tempfile::tempdir_in(&sandbox.root).unwrap();
        let file = |name: &str| std::fs::File::create(output.path().join(name)).unwrap();
        Self {
            child: command.stdout(file("stdout")).stderr(file("stderr")).spawn().unwrap(),
            output,
        }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// What it has printed so far.
    pub fn said(&self) -> String {
        read(self.output.path().join("stderr")) + &read(self.output.path().join("stdout"))
    }

    #[track_caller]
    pub fn wait(mut self) -> Ran {
        wait_until("the command ends", || self.child.try_wait().unwrap().is_some());
        let text = |name: &str| read(self.output.path().join(name));
        Ran {
            code: self.child.wait().unwrap().code(),
            stdout: text("stdout"),
            stderr: text("stderr"),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

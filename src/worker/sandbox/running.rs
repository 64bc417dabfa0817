//! A step's sandbox while it runs: its commands, its proxy and its services, and on Linux a second
//! sandbox around the harness.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Write;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::backend::bubblewrap;
use super::channel::{self, Environment, Request};
use super::proxy::Proxy;
use super::server::{Acceptor, Server};
use super::{Access, HarnessAccess, RunFolder, SandboxPolicy, Settings};
use crate::common::process::{Ended, own_program};
use crate::common::{Hint, Process, mask, text};

const LONGEST_SETUP: Duration = Duration::from_mins(20);
/// A little longer than the script waits by itself, for a `ready` that hangs.
const LONGEST_SERVICE_START: Duration = Duration::from_secs(65);
const LONGEST_LOGIN: Duration = Duration::from_mins(10);

/// Dropping it ends every process of the step.
pub struct RunSandbox {
    pub policy: SandboxPolicy,
    // Dropped in this order.
    harness: Option<Server>,
    commands: Server,
    proxy: Proxy,
    _helpers: Option<Acceptor>,
}

impl RunSandbox {
    /// `lock` stays held until every process is gone, even if agw is killed.
    pub fn start(settings: &Settings, policy: SandboxPolicy, lock: Option<&File>) -> Result<Self> {
        let sandbox = settings.kind.confine(&policy)?.with_watchdog(lock);
        let started =
            Server::start(sandbox, &policy.folder.commands_socket(), &Proxy::ports(&policy));
        let ((mut commands, listeners), mut environment) =
            (started.hint(settings.kind.remedy())?, policy.environment.clone());
        let proxy = Proxy::start(&policy, listeners, &mut environment)?;
        commands.open(&environment)?;
        std::os::unix::fs::symlink(own_program()?, policy.folder.shell())?;
        Ok(Self { policy, harness: None, commands, proxy, _helpers: None })
    }

    /// Before any command runs, since one could put a link in the place of what is mounted here.
    pub fn confine_harness(&mut self, access: HarnessAccess, lock: &File) -> Result<()> {
        let (folder, HarnessAccess { own, helpers, helper_environment, .. }) =
            (&self.policy.folder, access);
        let listener = UnixListener::bind(self.helpers_socket())?;
        self._helpers = Some(Acceptor::start(listener, move |listener| {
            if let Ok((client, _)) = listener.accept() {
                let _ = run_helper(&client, &helpers, &helper_environment);
            }
        })?);
        if cfg!(target_os = "linux") {
            let mut files = self.policy.files.clone();
            for (path, access) in own {
                // The program itself may be installed among what is to be covered.
                if access.is_visible() || !self.policy.files.is_visible(&path) {
                    files.allow(path, access);
                }
            }
            files.allow(folder.for_harness(), Access::Write);
            files.allow("/etc/resolv.conf", Access::Read);
            let sandbox = bubblewrap::confine_files(&files, folder)?.with_watchdog(Some(lock));
            let started = Server::start(sandbox, &folder.0.join("harness.socket"), &[0]);
            self.harness.insert(started.hint(bubblewrap::REMEDY)?.0).open(&Environment::new())?;
        }
        Ok(())
    }

    /// Whether the harness's own file tools are held to the policy too.
    pub fn confines_harness(&self) -> bool {
        self.harness.is_some()
    }

    /// A harness's program, with the environment that every harness gets.
    pub fn harness_process(&self, program: &Path) -> Result<Process> {
        let process = match &self.harness {
            Some(server) => server.process(program)?,
            None => Process::new(program).env_clear(),
        };
        let environment = self.policy.harness_environment.iter().cloned();
        Ok(process.envs(environment).env("TMPDIR", self.policy.folder.for_harness()))
    }

    /// A shell command with which the harness runs one of [`HarnessAccess::helpers`].
    pub fn helper_command(&self, name: &str) -> Result<String> {
        let (program, socket) = (own_program()?, self.helpers_socket());
        Ok(shlex::try_join([
            &program.to_string_lossy(),
            channel::CALL,
            &socket.to_string_lossy(),
            name,
        ])?)
    }

    fn helpers_socket(&self) -> PathBuf {
        self.policy.folder.for_harness().join("helpers")
    }

    /// A program that runs its one argument as a bash script inside.
    pub fn shell(&self) -> PathBuf {
        self.policy.folder.shell()
    }

    pub fn script(&self, script: &str, folder: &Path) -> Process {
        Process::new(self.shell()).env_clear().arg(script).dir(folder)
    }

    /// How many commands have arrived inside.
    pub fn arrivals(&self) -> usize {
        self.commands.arrivals()
    }

    pub fn is_gone(&self) -> bool {
        self.commands.is_gone()
    }

    pub fn refused_hosts(&self) -> BTreeSet<String> {
        self.proxy.refused()
    }

    /// Starts them side by side, and waits until all are ready.
    pub fn start_services(&self, folder: &Path, stop: &dyn Fn() -> bool) -> Result<()> {
        let (services, is_stopped) = (&self.policy.services, std::sync::Arc::default());
        std::thread::scope(|scope| {
            let mut starts = Vec::new();
            for (number, service) in services.iter().enumerate() {
                let start = self
                    .script(&service.script(number + 1)?, folder)
                    .limit(LONGEST_SERVICE_START)
                    .stopped_by(&is_stopped);
                starts.push(scope.spawn(|| run_to_end(start, &|| false)));
            }
            while !starts.iter().all(|start| start.is_finished()) {
                is_stopped.store(stop(), std::sync::atomic::Ordering::Relaxed);
                std::thread::sleep(Duration::from_millis(5));
            }
            services.iter().zip(starts).try_for_each(|(service, start)| {
                let started = start.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
                let started =
                    started.with_context(|| format!("the service {} did not start", service.name));
                started.hint("correct `services` under this repository's [repo.NAME]")
            })
        })
    }

    /// Runs the set-up's commands, up to the first that fails. That is no reason to end the run,
    /// since a broken lock file may be just what the agent is there to fix.
    pub fn set_up(
        &self,
        folder: &Path,
        stop: &dyn Fn() -> bool,
        tell: &mut dyn FnMut(&str),
    ) -> Result<()> {
        self.policy.setup.iter().try_for_each(|script| {
            tell(&format!("Set-up: {script}"));
            let ran = run_to_end(self.script(script, folder).limit(LONGEST_SETUP), stop);
            ran.with_context(|| format!("The set-up command `{script}` failed"))
        })
    }
}

/// An error has the last lines that the script printed. Being stopped is none.
fn run_to_end(script: Process, stop: &dyn Fn() -> bool) -> Result<()> {
    let mut last = std::collections::VecDeque::new();
    let note = |_, line: &str| {
        last.extend(Some(text::one_line(&mask::mask(line), 200)).filter(|it| !it.is_empty()));
        last.drain(..last.len().saturating_sub(8));
    };
    match script.stream(4096, note, stop)? {
        Ended::Exited(status) if !status.success() && last.is_empty() => bail!("{status}"),
        Ended::Exited(status) if !status.success() => bail!("{}", Vec::from(last).join("\n")),
        Ended::TimedOut => bail!("it did not finish in time"),
        Ended::Exited(_) | Ended::Stopped => Ok(()),
    }
}

/// Of the request, only the name counts.
fn run_helper(
    mut client: &UnixStream,
    helpers: &BTreeMap<String, String>,
    environment: &Environment,
) -> Result<()> {
    let (request, [_, stdout, stderr]) = Request::receive(client)?;
    let script = request.command.first().and_then(|name| helpers.get(name.to_str()?));
    let script = format!("cd || exit; {}", script.context("no such helper")?);
    let sh = Process::new("/bin/sh").args(["-c", &script]).dir("/").env_clear().envs(environment);
    let output = sh.limit(LONGEST_LOGIN).with_watchdog(None).output()?;
    File::from(stdout).write_all(&output.stdout)?;
    File::from(stderr).write_all(&output.stderr)?;
    Ok(client.write_all(&[u8::from(!output.status.success())])?)
}

/// Starts a sandbox and runs a command in it, since one that is installed may still not be
/// allowed to start.
pub fn check(settings: &Settings) -> Result<String> {
    let folder = RunFolder::choose()?;
    let try_out = || {
        let sandbox =
            RunSandbox::start(settings, SandboxPolicy::bare(settings, &folder, &[])?, None)?;
        let ran = run_to_end(
            sandbox.script("true", Path::new("/")).limit(Duration::from_mins(1)),
            &|| false,
        );
        ran.context("the sandbox cannot run commands").hint("install bash")
    };
    let tried = try_out();
    folder.remove();
    tried.map(|()| format!("{} starts and runs a command", settings.kind))
}

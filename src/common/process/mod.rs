//! The one place that starts child processes.
//!
//! A child gets a session of its own: it cannot prompt on the terminal, and it can be ended
//! together with whatever it started.

mod programs;
mod watchdog;

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Output, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError::Timeout, SyncSender};
use std::sync::{Arc, LazyLock};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use rustix::process::{Pid, Signal, kill_process_group, setsid};
use signal_hook::consts::{SIGINT, SIGQUIT, SIGTERM};

use watchdog::Watchdog;

pub use programs::{find_program, is_program, own_program};

use super::error::problem;
use super::lines::{Lines, PIECE, Piece};

/// What `git rev-parse --local-env-vars` lists. Inside a git hook, these would point a child
/// at the repository being committed.
const GIT_LOCAL_VARIABLES: &str = "GIT_ALTERNATE_OBJECT_DIRECTORIES GIT_COMMON_DIR GIT_CONFIG \
    GIT_CONFIG_COUNT GIT_CONFIG_PARAMETERS GIT_DIR GIT_GRAFT_FILE GIT_IMPLICIT_WORK_TREE \
    GIT_INDEX_FILE GIT_INTERNAL_SUPER_PREFIX GIT_NO_REPLACE_OBJECTS GIT_OBJECT_DIRECTORY \
    GIT_PREFIX GIT_REPLACE_REF_BASE GIT_SHALLOW_FILE GIT_WORK_TREE";

const TICK: Duration = Duration::from_millis(50);
/// A longer wait between two ticks means that the machine slept.
const LONGEST_TICK: Duration = Duration::from_secs(1);
/// From SIGTERM to SIGKILL.
const GRACE: Duration = Duration::from_secs(5);
/// How long output may stay open after the child is gone.
const LINGER: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pipe {
    Stdout,
    Stderr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ended {
    Exited(ExitStatus),
    TimedOut,
    Stopped,
}

#[derive(Debug, thiserror::Error)]
#[error("{name} failed{}", match stderr.as_str() {
    "" => format!(" ({status})"),
    said => format!(": {said}"),
})]
pub struct Failed {
    /// Such as `git fetch`.
    pub name: String,
    pub status: ExitStatus,
    pub stderr: String,
}

#[derive(Debug, thiserror::Error)]
#[error("{name} did not finish within {} s", limit.as_secs())]
pub struct TimedOut {
    pub name: String,
    pub limit: Duration,
}

enum Message {
    Chunk(Pipe, Vec<u8>),
    Exit(io::Result<ExitStatus>),
}

#[must_use]
pub struct Process {
    command: Command,
    input: Option<Vec<u8>>,
    stdin: Option<OwnedFd>,
    limit: Option<Duration>,
    stop: Arc<AtomicBool>,
    watchdog: Option<Stdio>,
    attended: bool,
}

impl Process {
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        let mut command = Command::new(program);
        for name in GIT_LOCAL_VARIABLES.split_whitespace() {
            command.env_remove(name);
        }
        Self {
            command,
            input: None,
            stdin: None,
            limit: None,
            stop: Arc::default(),
            watchdog: None,
            attended: false,
        }
    }

    /// git in `dir`. It runs no hook, takes no lock that it can do without, and asks nothing.
    pub fn git(dir: impl AsRef<Path>) -> Self {
        Self::new("git")
            .arg("-C")
            .arg(dir.as_ref())
            .args(["-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false"])
            .envs([("GIT_TERMINAL_PROMPT", "0"), ("GIT_OPTIONAL_LOCKS", "0"), ("LANGUAGE", "en")])
    }

    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.command.arg(arg);
        self
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    pub fn env(self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.envs([(name, value)])
    }

    pub fn envs(
        mut self,
        variables: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>,
    ) -> Self {
        self.command.envs(variables);
        self
    }

    pub fn env_remove(mut self, name: impl AsRef<OsStr>) -> Self {
        self.command.env_remove(name);
        self
    }

    pub fn env_clear(mut self) -> Self {
        self.command.env_clear();
        self
    }

    pub fn dir(mut self, dir: impl AsRef<Path>) -> Self {
        self.command.current_dir(dir);
        self
    }

    /// The child's standard input, which is otherwise empty.
    pub fn input(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.input = Some(bytes.into());
        self
    }

    pub fn stdin(mut self, stdin: OwnedFd) -> Self {
        self.stdin = Some(stdin);
        self
    }

    pub fn input_lines(self, lines: impl IntoIterator<Item = impl std::fmt::Display>) -> Self {
        self.input(lines.into_iter().map(|line| format!("{line}\n")).collect::<String>())
    }

    /// Ends the child after this long. Time that the machine spends asleep does not count.
    pub fn limit(mut self, limit: Duration) -> Self {
        self.limit = Some(limit);
        self
    }

    pub fn stopped_by(mut self, stop: &Arc<AtomicBool>) -> Self {
        self.stop = stop.clone();
        self
    }

    /// Ends the child even if this process is killed, and keeps `lock` held until it is gone.
    pub fn with_watchdog(mut self, lock: Option<&File>) -> Self {
        let held = lock.and_then(|lock| lock.try_clone().ok());
        self.watchdog = Some(held.map_or_else(Stdio::null, Stdio::from));
        self
    }

    /// Leaves the child on our terminal, where it may ask for a passphrase and gets Ctrl-C.
    pub fn attended(mut self) -> Self {
        self.attended = true;
        self.env_remove("GIT_TERMINAL_PROMPT")
    }

    /// Everything that the child printed, whatever its exit status.
    pub fn output(self) -> Result<Output> {
        let mut stdout = Vec::new();
        let (status, stderr) = self.run_to_end(|chunk| stdout.extend_from_slice(chunk))?;
        Ok(Output { status, stdout, stderr })
    }

    /// Passes on the standard output of a child that must succeed, as it comes.
    pub fn chunks(self, on_chunk: impl FnMut(&[u8])) -> Result<()> {
        let name = self.name();
        let (status, stderr) = self.run_to_end(on_chunk)?;
        let stderr = String::from_utf8_lossy(&stderr).trim().to_owned();
        if status.success() { Ok(()) } else { Err(Failed { name, status, stderr }.into()) }
    }

    pub fn lines(self, mut on_piece: impl FnMut(Piece)) -> Result<()> {
        let mut lines = Lines::default();
        self.chunks(|chunk| lines.push(chunk, &mut on_piece))?;
        lines.finish(on_piece);
        Ok(())
    }

    /// The standard output of a child that must succeed.
    pub fn bytes(self) -> Result<Vec<u8>> {
        let mut stdout = Vec::new();
        self.chunks(|chunk| stdout.extend_from_slice(chunk)).map(|()| stdout)
    }

    /// As [`Self::bytes`], without the final line break.
    pub fn text(self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes()?).trim_end_matches('\n').to_owned())
    }

    /// As [`Self::bytes`], for a list of paths such as git prints with `-z`.
    pub fn paths<C: FromIterator<PathBuf>>(self) -> Result<C> {
        Ok(split_paths(&self.bytes()?).collect())
    }

    /// For a yes-or-no question: the output, or None for exit status 1. Any other is an error.
    pub fn answer(self) -> Result<Option<String>> {
        let is_no = |failed: &Failed| failed.status.code() == Some(1);
        match self.text() {
            Err(error) if error.downcast_ref().is_some_and(is_no) => Ok(None),
            text => text.map(Some),
        }
    }

    /// Runs a child that must succeed.
    pub fn run(self) -> Result<()> {
        self.bytes().map(drop)
    }

    /// Passes on each line as it comes, until the child ends or `stop` says so.
    /// Nothing that the child started in its group outlives it.
    ///
    /// Of a line that is much longer than `longest_line`, only about that much of its end is kept.
    pub fn stream(
        self,
        longest_line: usize,
        mut on_line: impl FnMut(Pipe, &str),
        stop: impl FnMut() -> bool,
    ) -> Result<Ended> {
        let mut join = |pipe: Pipe, line: &mut Vec<u8>, piece: Piece| {
            if line.len() > 2 * longest_line {
                line.drain(..line.len() - longest_line);
            }
            line.extend_from_slice(piece.bytes);
            if piece.ends_line {
                on_line(pipe, String::from_utf8_lossy(line).trim_end_matches('\r'));
                line.clear();
            }
        };
        let mut pipes = [Pipe::Stdout, Pipe::Stderr].map(|pipe| (pipe, Lines::default(), vec![]));
        let on_chunk = |pipe: Pipe, chunk: &[u8]| {
            let (_, lines, line) = &mut pipes[pipe as usize];
            lines.push(chunk, |piece| join(pipe, line, piece));
        };
        let ended = self.supervise(true, on_chunk, stop);
        for (pipe, lines, mut line) in pipes {
            lines.finish(|piece| join(pipe, &mut line, piece));
        }
        ended
    }

    /// Gives the child the terminal until it ends: an editor, or an interactive agent.
    /// Meanwhile Ctrl-C is the child's, and does not end this process.
    pub fn foreground(mut self) -> Result<ExitStatus> {
        static IS_FATAL: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| {
            let is_fatal = Arc::new(AtomicBool::new(true));
            for signal in [SIGINT, SIGQUIT] {
                let _ = signal_hook::flag::register_conditional_default(signal, is_fatal.clone());
            }
            is_fatal
        });
        IS_FATAL.store(false, Ordering::SeqCst);
        let status = self.spawn().and_then(|mut child| Ok(child.wait()?));
        IS_FATAL.store(true, Ordering::SeqCst);
        status
    }

    /// As [`Self::foreground`], for a caller that catches Ctrl-C itself. SIGTERM goes on to the
    /// child.
    pub fn pass_on_sigterm(mut self) -> Result<ExitStatus> {
        let mut signals = signal_hook::iterator::Signals::new([SIGTERM, SIGQUIT])?;
        let (mut child, handle) = (self.spawn()?, signals.handle());
        let pid = Pid::from_child(&child);
        thread::spawn(move || {
            let mut terms = signals.forever().filter(|signal| *signal == SIGTERM);
            terms.try_for_each(|_| rustix::process::kill_process(pid, Signal::TERM))
        });
        Ok(child.wait().inspect(|_| handle.close())?)
    }

    /// Starts the child on these standard streams, and leaves it to the caller to wait for it.
    pub fn detach(mut self, [stdin, stdout, stderr]: [OwnedFd; 3]) -> Result<Pid> {
        own_session(self.command.stdin(stdin).stdout(stdout).stderr(stderr));
        Ok(Pid::from_child(&self.spawn()?))
    }

    /// Turns this process into the child. It returns only if that fails.
    pub fn replace_us(mut self) -> anyhow::Error {
        anyhow::Error::from(self.command.exec()).context(format!("cannot start {}", self.name()))
    }

    /// `git fetch` or `claude`: enough to say which child failed, without its arguments.
    fn name(&self) -> String {
        let program = Path::new(self.command.get_program()).file_name().unwrap_or_default();
        let args: Vec<&OsStr> = self.command.get_args().collect();
        let verb =
            args.chunks(2).filter_map(<[_]>::first).find(|arg| **arg != "-C" && **arg != "-c");
        match verb {
            Some(verb) if program == "git" => format!("git {}", verb.display()),
            _ => program.display().to_string(),
        }
    }

    fn spawn(&mut self) -> Result<Child> {
        let program = self.command.get_program().display().to_string();
        if let Some(dir) = self.command.get_current_dir().filter(|dir| !dir.is_dir()) {
            bail!("cannot start {program} in {}: no such folder", dir.display());
        }
        match self.command.spawn() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Err(problem(
                format!("cannot find the program {program}"),
                "install it, or add its folder to PATH",
            )),
            spawned => spawned.with_context(|| format!("cannot start {program}")),
        }
    }

    /// Returns the exit status, and the start of what the child wrote to standard error.
    fn run_to_end(self, mut on_stdout: impl FnMut(&[u8])) -> Result<(ExitStatus, Vec<u8>)> {
        let (name, limit, mut stderr) = (self.name(), self.limit.unwrap_or_default(), Vec::new());
        let collect = |pipe: Pipe, chunk: &[u8]| match pipe {
            Pipe::Stdout => on_stdout(chunk),
            Pipe::Stderr if stderr.len() < PIECE => stderr.extend_from_slice(chunk),
            Pipe::Stderr => {}
        };
        match self.supervise(false, collect, || false)? {
            Ended::Exited(status) => Ok((status, stderr)),
            Ended::Stopped => bail!("{name} was stopped"),
            Ended::TimedOut => Err(TimedOut { name, limit }.into()),
        }
    }

    fn supervise(
        mut self,
        ends_group: bool,
        mut on_output: impl FnMut(Pipe, &[u8]),
        mut stop: impl FnMut() -> bool,
    ) -> Result<Ended> {
        let stdin = if self.input.is_some() { Stdio::piped() } else { Stdio::null() };
        let stdin = self.stdin.take().map_or(stdin, Stdio::from);
        self.command.stdin(stdin).stdout(Stdio::piped()).stderr(Stdio::piped());
        if !self.attended {
            own_session(&mut self.command);
        }
        let mut child = self.spawn()?;
        let (pid, attended) = (Pid::from_child(&child), self.attended);
        // It fails if the child is gone already, which is fine.
        let send = |signal: Signal| match attended {
            true => drop(rustix::process::kill_process(pid, signal)),
            false => drop(kill_process_group(pid, signal)),
        };
        let watchdog =
            self.watchdog.take().filter(|_| !attended).map(|held| Watchdog::start(pid, held));
        let _watchdog = watchdog.transpose().inspect_err(|_| send(Signal::KILL))?;

        let (sender, messages) = mpsc::sync_channel(16);
        if let (Some(mut stdin), Some(input)) = (child.stdin.take(), self.input.take()) {
            thread::spawn(move || stdin.write_all(&input));
        }
        forward(child.stdout.take(), Pipe::Stdout, sender.clone());
        forward(child.stderr.take(), Pipe::Stderr, sender.clone());
        thread::spawn(move || sender.send(Message::Exit(child.wait())));

        let (mut awake, mut last_tick) = (Duration::ZERO, Instant::now());
        let mut cut_short: Option<(Ended, Duration)> = None;
        let mut exited: Option<(ExitStatus, Duration)> = None;
        loop {
            match messages.recv_timeout(TICK) {
                Ok(Message::Chunk(pipe, chunk)) => on_output(pipe, &chunk),
                Ok(Message::Exit(status)) => {
                    exited = Some((status?, awake));
                    if !attended && (ends_group || cut_short.is_some()) {
                        send(Signal::KILL);
                    }
                }
                // A daemon that the child started, such as an ssh master, can hold a pipe open.
                Err(Timeout) if exited.is_none_or(|(_, at)| awake <= at + LINGER) => {}
                Err(_) => break,
            }
            awake += last_tick.elapsed().min(LONGEST_TICK);
            last_tick = Instant::now();
            if exited.is_some() {
                continue;
            }
            let is_late = self.limit.is_some_and(|limit| awake >= limit);
            if cut_short.is_some_and(|(_, at)| awake > at + GRACE) {
                send(Signal::KILL);
            } else if cut_short.is_none()
                && (is_late || self.stop.load(Ordering::Relaxed) || stop())
            {
                cut_short = Some((if is_late { Ended::TimedOut } else { Ended::Stopped }, awake));
                send(Signal::TERM);
            }
        }
        let ended =
            cut_short.map(|(why, _)| why).or(exited.map(|(status, _)| Ended::Exited(status)));
        ended.context("lost track of a child process")
    }
}

/// The paths in a list that ends each with a NUL.
pub fn split_paths(listed: &[u8]) -> impl Iterator<Item = PathBuf> {
    let names = listed.split(|byte| *byte == 0).filter(|name| !name.is_empty());
    names.map(|name| OsStr::from_bytes(name).into())
}

fn own_session(command: &mut Command) {
    // SAFETY: setsid is one system call, which is safe between fork and exec.
    unsafe { command.pre_exec(|| Ok(setsid().map(drop)?)) };
}

fn forward(source: Option<impl Read + Send + 'static>, pipe: Pipe, sender: SyncSender<Message>) {
    let Some(mut source) = source else { return };
    thread::spawn(move || {
        let mut buffer = vec![0; PIECE];
        loop {
            let chunk = match source.read(&mut buffer) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Ok(0) | Err(_) => return,
                Ok(count) => buffer[..count].to_vec(),
            };
            if sender.send(Message::Chunk(pipe, chunk)).is_err() {
                return;
            }
        }
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sh(script: &str) -> Process {
        Process::new("sh").args(["-c", script])
    }

    #[test]
    fn every_variable_that_git_calls_local_is_stripped() {
        let listed = Process::git(".").args(["rev-parse", "--local-env-vars"]).text().unwrap();
        for name in listed.lines() {
            assert!(crate::common::text::is_in(GIT_LOCAL_VARIABLES, name), "{name}");
        }
    }

    #[test]
    fn large_input_and_output_pass_unchanged() {
        let bytes: Vec<u8> = (0..3_000_000_u32).map(|n| (n % 251) as u8).collect();
        assert!(Process::new("cat").input(bytes.clone()).bytes().unwrap() == bytes);
    }

    #[test]
    fn a_failure_names_the_command_and_what_it_said() {
        let error = Process::git("/").arg("nonesuch").run().unwrap_err().to_string();
        assert!(error.starts_with("git nonesuch failed: git: 'nonesuch'"), "{error}");
    }

    #[test]
    fn only_the_end_of_an_endless_line_is_kept() {
        let mut lines = Vec::new();
        let child = sh("head -c 9000000 /dev/zero | tr -c . .; echo end; printf last");
        child.stream(PIECE, |_, line| lines.push(line.to_owned()), || false).unwrap();
        assert!((PIECE..5 * PIECE).contains(&lines[0].len()) && lines[0].ends_with("..end"));
        assert_eq!(lines[1..], ["last"]);
    }

    #[test]
    fn a_limit_ends_the_child() {
        let ended = sh("sleep 600").limit(TICK).stream(PIECE, |_, _| {}, || false).unwrap();
        assert_eq!(ended, Ended::TimedOut);
    }

    #[test]
    fn lines_arrive_while_the_child_runs() {
        let seen = std::cell::Cell::new(false);
        let ended = sh("echo ready; sleep 600").with_watchdog(None).stream(
            PIECE,
            |_, line| seen.set(line == "ready"),
            || seen.get(),
        );
        assert_eq!(ended.unwrap(), Ended::Stopped);
    }
}

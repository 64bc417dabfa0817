//! A sandbox's command server, as agw holds it from outside.

use std::net::{Shutdown, TcpListener};
use std::os::fd::AsFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use rustix::event::{PollFd, PollFlags, poll};

use super::channel::{self, Environment};
use crate::common::process::own_program;
use crate::common::{Process, text};

const LONGEST_START: Duration = Duration::from_secs(60);
const LONGEST_END: Duration = Duration::from_secs(5);

/// Dropping it ends every process in the sandbox, and waits for that.
pub struct Server {
    socket: PathBuf,
    control: UnixStream,
    /// It returns what the sandbox printed.
    process: Option<JoinHandle<String>>,
    kill: Arc<AtomicBool>,
    arrivals: Arc<AtomicUsize>,
    acceptor: Option<Acceptor>,
}

impl Server {
    /// Also returns a listener on the sandbox's loopback for each of `ports`, where it could have one.
    pub fn start(
        sandbox: Process,
        socket: &Path,
        ports: &[u16],
    ) -> Result<(Self, Vec<Option<TcpListener>>)> {
        let ((control, inside), kill) = (UnixStream::pair()?, Arc::default());
        let sandbox = sandbox.arg(own_program()?).arg(channel::SERVE);
        let sandbox =
            sandbox.args(ports.iter().map(u16::to_string)).stdin(inside.into()).stopped_by(&kill);
        let process = thread::spawn(move || {
            let mut said = String::new();
            let note = |_, line: &str| said = text::one_line(&format!("{said} {line}"), 600);
            sandbox.stream(600, note, || false).map_or_else(|error| format!("{error:#}"), |_| said)
        });
        let (socket, arrivals) = (socket.to_owned(), Arc::default());
        let mut server =
            Self { socket, control, process: Some(process), kill, arrivals, acceptor: None };
        server.control.set_read_timeout(Some(LONGEST_START))?;
        let receive =
            |_| Some(channel::receive_files(&server.control).ok()??.pop().map(TcpListener::from));
        match ports.iter().map(receive).collect() {
            Some(listeners) => Ok((server, listeners)),
            None => Err(anyhow!("{}", server.end())).context("the sandbox does not start"),
        }
    }

    /// From now on it takes commands, and gives them these variables.
    pub fn open(&mut self, environment: &Environment) -> Result<()> {
        channel::send(&self.control, &Vec::from_iter(environment))?;
        let listener = UnixListener::bind(&self.socket)
            .with_context(|| format!("cannot listen on {}", self.socket.display()))?;
        let (control, arrivals) = (self.control.try_clone()?, self.arrivals.clone());
        self.acceptor = Some(Acceptor::start(listener, move |listener| {
            if let Ok((connection, _)) = listener.accept() {
                arrivals.fetch_add(1, Ordering::SeqCst);
                let _ = channel::send_files(&control, &[connection.as_fd()]);
            }
        })?);
        Ok(())
    }

    /// The client of a program that runs inside. It passes on its own environment.
    pub fn process(&self, program: &Path) -> Result<Process> {
        Ok(Process::new(own_program()?)
            .env_clear()
            .arg(channel::CALL)
            .args([&self.socket, program]))
    }

    /// How many commands have been sent inside.
    pub fn arrivals(&self) -> usize {
        self.arrivals.load(Ordering::SeqCst)
    }

    pub fn is_gone(&self) -> bool {
        self.process.as_ref().is_none_or(JoinHandle::is_finished)
    }

    fn end(&mut self) -> String {
        let (_, began) = (self.control.shutdown(Shutdown::Both), Instant::now());
        while !self.is_gone() && began.elapsed() < LONGEST_END {
            thread::sleep(Duration::from_millis(2));
        }
        self.kill.store(true, Ordering::Relaxed);
        self.process.take().and_then(|process| process.join().ok()).unwrap_or_default()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.end();
    }
}

/// A thread that waits for connections until this is dropped.
#[derive(Debug)]
pub struct Acceptor {
    _held_open: UnixStream,
}

impl Acceptor {
    /// `on_waiting` is called whenever `listener` has a connection to accept.
    pub fn start<L: AsFd + Send + 'static>(
        listener: L,
        mut on_waiting: impl FnMut(&L) + Send + 'static,
    ) -> Result<Self> {
        let (_held_open, closed) = UnixStream::pair()?;
        thread::spawn(move || {
            loop {
                let mut watched = [listener.as_fd(), closed.as_fd()]
                    .map(|it| PollFd::from_borrowed_fd(it, PollFlags::IN));
                let polled = rustix::io::retry_on_intr(|| poll(&mut watched, None));
                if polled.is_err() || !watched[1].revents().is_empty() {
                    return;
                }
                on_waiting(&listener);
            }
        });
        Ok(Self { _held_open })
    }
}

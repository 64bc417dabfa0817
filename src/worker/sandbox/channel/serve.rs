//! The server inside a sandbox. Its standard input is a socket to agw. When that closes, because
//! the run is over or agw was killed, it ends every process in the sandbox.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, WaitOptions, kill_process_group, wait};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use super::{Environment, Request, receive, receive_files, send_files};
use crate::common::Process;

/// How long commands get to end by themselves. A harness saves its session and its cost.
const GRACE: Duration = Duration::from_secs(3);

#[derive(Default)]
struct Server {
    environment: Environment,
    children: Mutex<Children>,
    one_ended: Condvar,
}

#[derive(Default)]
struct Children {
    /// Each with the client that waits for it.
    running: HashMap<Pid, UnixStream>,
    /// Those that were told to end, as at a timeout. Nothing of their groups is to stay.
    terminated: HashSet<Pid>,
    /// The groups in which a finished command has left processes.
    left_behind: Vec<Pid>,
}

/// First hands agw a listener for each port, since only a process inside can make one there.
pub fn run(ports: &[OsString]) -> Result<()> {
    withhold_inherited_files();
    // Or a command could read this process's socket through /proc, or trace it.
    #[cfg(target_os = "linux")]
    rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable)?;
    // The others are caught so that nothing but the closed socket ends this process.
    let mut signals = Signals::new([SIGCHLD, SIGHUP, SIGINT, SIGTERM])?;
    let is_signalling_confined = is_signalling_confined();
    let control = UnixStream::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    control.set_nonblocking(false)?;
    for port in ports {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port.to_string_lossy().parse()?));
        send_files(&control, &Vec::from_iter(listener.iter().map(AsFd::as_fd)))?;
    }
    let variables: Vec<(OsString, OsString)> = receive(&control)?;
    let server = Server { environment: variables.into_iter().collect(), ..Server::default() };
    let server: &Server = Box::leak(Box::new(server));

    thread::spawn(move || signals.forever().for_each(|_| server.collect_ended()));
    while let Ok(Some(connections)) = receive_files(&control) {
        for connection in connections {
            thread::spawn(move || server.serve(&connection.into()));
        }
    }
    server.end_all(is_signalling_confined);
    Ok(())
}

impl Server {
    fn children(&self) -> MutexGuard<'_, Children> {
        self.children.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn serve(&self, mut client: &UnixStream) -> Result<()> {
        let (request, streams) = Request::receive(client)?;
        let mut errors = std::fs::File::from(streams[2].try_clone()?);
        let pid = match self.start(request, streams, client) {
            Ok(pid) => pid,
            Err(error) => {
                let _ = writeln!(errors, "agw: {error:#}");
                return Ok(client.write_all(&[127])?);
            }
        };
        drop(errors);
        let signal = |signal: Signal| {
            let mut children = self.children();
            if children.running.contains_key(&pid) {
                children.terminated.extend((signal == Signal::TERM).then_some(pid));
                let _ = kill_process_group(pid, signal);
            }
        };
        let mut number = [0];
        while client.read_exact(&mut number).is_ok() {
            Signal::from_named_raw(number[0].into()).map(signal);
        }
        signal(Signal::KILL);
        Ok(())
    }

    fn start(&self, request: Request, streams: [OwnedFd; 3], client: &UnixStream) -> Result<Pid> {
        let (program, arguments) = request.command.split_first().context("no command was given")?;
        let process = Process::new(program).args(arguments).dir(request.folder);
        let process = process.env_clear().envs(&self.environment).envs(request.environment);
        // Held from before the start, or the child could be collected before it is known.
        let (client, mut children) = (client.try_clone()?, self.children());
        let pid = process.detach(streams)?;
        children.running.insert(pid, client);
        Ok(pid)
    }

    /// As the first process of its namespace, this one also gets every orphan.
    fn collect_ended(&self) {
        let mut children = self.children();
        while let Ok(Some((pid, status))) = wait(WaitOptions::NOHANG) {
            if let Some(mut client) = children.running.remove(&pid) {
                if children.terminated.remove(&pid) {
                    let _ = kill_process_group(pid, Signal::KILL);
                }
                let code = status.exit_status().or(status.terminating_signal().map(|it| 128 + it));
                let _ = client.write_all(&[code.unwrap_or(1) as u8]);
                children.left_behind.push(pid);
            }
        }
        children.left_behind.retain(|it| rustix::process::test_kill_process_group(*it).is_ok());
        self.one_ended.notify_all();
    }

    fn end_all(&self, is_signalling_confined: bool) {
        let children = self.children();
        children.running.keys().for_each(|it| _ = kill_process_group(*it, Signal::TERM));
        let waited =
            self.one_ended.wait_timeout_while(children, GRACE, |it| !it.running.is_empty());
        let (children, _) = waited.unwrap_or_else(PoisonError::into_inner);
        for group in children.running.keys().chain(&children.left_behind) {
            let _ = kill_process_group(*group, Signal::KILL);
        }
        if is_signalling_confined {
            // This group stands for all processes.
            let _ = kill_process_group(Pid::INIT, Signal::KILL);
        }
    }
}

/// macOS has no process namespaces. Instead Seatbelt lets a signal reach only processes of the same
/// sandbox, so one to all processes finds the daemons that have left their group. This tries
/// whether that holds, on the leader of this group, which is srt and outside.
fn is_signalling_confined() -> bool {
    use rustix::process::{getpgrp, test_kill_process};
    cfg!(target_os = "macos") && test_kill_process(getpgrp()) == Err(rustix::io::Errno::PERM)
}

/// Whatever started agw may have left it open files, through which a command could escape.
fn withhold_inherited_files() {
    let listed = Vec::from_iter(crate::common::store::entries("/dev/fd".as_ref()));
    let numbers = listed.iter().filter(|path| path.symlink_metadata().is_ok());
    for number in numbers.filter_map(|path| path.file_name()?.to_str()?.parse::<RawFd>().ok()) {
        // SAFETY: it is open, and there is no other thread yet that could close it.
        let file = unsafe { BorrowedFd::borrow_raw(number) };
        let _ = rustix::io::fcntl_setfd(file, rustix::io::FdFlags::CLOEXEC);
    }
}

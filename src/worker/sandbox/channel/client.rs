//! Stands in for a command that runs in a sandbox: it has its streams, signals and exit code.

use std::ffi::OsString;
use std::io::{Read, Write, stderr, stdin, stdout};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::Path;

use anyhow::{Context, Result};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;

use super::{Request, send, send_files};
use crate::worker::sandbox::RunFolder;

/// None of this process's variables go along, since a harness has its login in them.
pub fn shell(folder: &RunFolder, script: &OsString) -> Result<u8> {
    // The guard reads commands as bash does, so the owner's zsh or fish must not run them.
    let command = ["bash".into(), "-c".into(), script.clone()];
    let code = call(&folder.commands_socket(), &command, Vec::new())?;
    // Most programs report a proxy's refusal without its reason.
    if let Ok(refusals) = std::fs::read(folder.refusals()) {
        let _ = std::fs::remove_file(folder.refusals());
        let _ = stderr().write_all(&refusals);
    }
    Ok(code)
}

pub fn call_with_environment(socket: &Path, command: &[OsString]) -> Result<u8> {
    call(socket, command, std::env::vars_os().collect())
}

fn call(socket: &Path, command: &[OsString], environment: Vec<(OsString, OsString)>) -> Result<u8> {
    let request =
        Request { command: command.into(), folder: std::env::current_dir()?, environment };
    let mut signals = Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM])?;
    let mut exchange = || -> Result<u8> {
        let mut connection = UnixStream::connect(socket)?;
        send_files(&connection, &[stdin().as_fd(), stdout().as_fd(), stderr().as_fd()])?;
        send(&connection, &request)?;
        let (mut to_server, handle, mut code) = (connection.try_clone()?, signals.handle(), [0]);
        std::thread::scope(|scope| {
            scope.spawn(|| signals.forever().try_for_each(|it| to_server.write_all(&[it as u8])));
            let answered = connection.read_exact(&mut code);
            handle.close();
            answered
        })?;
        Ok(code[0])
    };
    exchange().context("the run's sandbox is gone")
}

//! How a command gets into a sandbox.
//!
//! A client connects to a socket of agw's, and agw hands that connection to the server inside. The
//! client sends its standard streams and a [`Request`], then the number of each signal that it
//! gets. The server answers with one byte, the exit code.

mod client;
mod serve;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, IoSlice, IoSliceMut, Write};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use rustix::io::{FdFlags, fcntl_setfd, retry_on_intr};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::RunFolder;
use crate::common::error;

/// As `agw-run`'s first argument: be the server. The ports to listen on follow.
pub(super) const SERVE: &str = "--sandbox-server";
/// As `agw-run`'s first argument: be a client. A socket and a command follow.
pub(super) const CALL: &str = "--sandbox-call";

/// As `env` and `timeout` exit if they could not run a command.
const NOT_RUN: u8 = 125;

#[derive(Serialize, Deserialize)]
pub(super) struct Request {
    pub command: Vec<OsString>,
    pub folder: PathBuf,
    /// Added to the sandbox's own.
    pub environment: Vec<(OsString, OsString)>,
}

impl Request {
    pub fn receive(connection: &UnixStream) -> Result<(Self, [OwnedFd; 3])> {
        let streams = receive_files(connection)?.and_then(|files| files.try_into().ok());
        let streams = streams.context("the client sent no streams")?;
        Ok((receive(connection)?, streams))
    }
}

pub(super) type Environment = BTreeMap<OsString, OsString>;

/// None unless this process was started as a client or a server. It reads no config and no state,
/// since every command of an agent's waits for it.
pub fn main() -> Option<ExitCode> {
    let arguments: Vec<OsString> = std::env::args_os().collect();
    let ended = match &arguments[..] {
        [_, mode, ports @ ..] if mode == SERVE => serve::run(ports).map(|()| 0),
        [_, mode, socket, command @ ..] if mode == CALL => {
            client::call_with_environment(socket.as_ref(), command)
        }
        [program, script] => client::shell(&RunFolder::of_shell(Path::new(program))?, script),
        _ => return None,
    };
    Some(ExitCode::from(ended.inspect_err(error::report).unwrap_or(NOT_RUN)))
}

pub(super) fn send(mut to: &UnixStream, value: &impl Serialize) -> Result<()> {
    let json = serde_json::to_vec(value)?;
    Ok(to.write_all(&[&u32::try_from(json.len())?.to_le_bytes(), &json[..]].concat())?)
}

fn receive<T: DeserializeOwned>(mut from: &UnixStream) -> Result<T> {
    let (mut length, mut json) = ([0; 4], Vec::new());
    io::Read::read_exact(&mut from, &mut length)?;
    io::Read::read_to_end(&mut io::Read::take(from, u32::from_le_bytes(length).into()), &mut json)?;
    Ok(serde_json::from_slice(&json)?)
}

/// At most three.
pub(super) fn send_files(to: &UnixStream, files: &[BorrowedFd]) -> io::Result<()> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
    let mut attached = SendAncillaryBuffer::new(&mut space);
    if !files.is_empty() {
        attached.push(SendAncillaryMessage::ScmRights(files));
    }
    retry_on_intr(|| sendmsg(to, &[IoSlice::new(&[0])], &mut attached, SendFlags::empty()))?;
    Ok(())
}

/// None once the other side has gone.
pub(super) fn receive_files(from: &UnixStream) -> io::Result<Option<Vec<OwnedFd>>> {
    #[cfg(target_os = "linux")]
    let flags = RecvFlags::CMSG_CLOEXEC;
    #[cfg(not(target_os = "linux"))]
    let flags = RecvFlags::empty();
    let (mut space, mut byte) = ([MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))], [0]);
    let mut attached = RecvAncillaryBuffer::new(&mut space);
    let read =
        retry_on_intr(|| recvmsg(from, &mut [IoSliceMut::new(&mut byte)], &mut attached, flags))?;
    let mut files = Vec::new();
    for message in attached.drain() {
        if let RecvAncillaryMessage::ScmRights(received) = message {
            files.extend(received);
        }
    }
    files.iter().try_for_each(|file| fcntl_setfd(file, FdFlags::CLOEXEC))?;
    Ok((read.bytes > 0).then_some(files))
}

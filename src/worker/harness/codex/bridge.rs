//! Codex sends its commands and patches to `codex exec-server`, which runs in the sandbox. It can
//! be told only of a WebSocket, so this passes the messages on to that server's standard streams.

use std::io::Write;
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::thread;

use anyhow::{Context, Result};
use tungstenite::handshake::server::{Callback, ErrorResponse, Request, Response};
use tungstenite::protocol::{Role, WebSocketConfig};
use tungstenite::{Message, WebSocket};

use crate::common::Process;
use crate::common::process::Pipe;
use crate::worker::sandbox::{Acceptor, RunSandbox};

/// In bytes. One message may hold a whole file.
const LONGEST_MESSAGE: usize = 256 << 20;

#[derive(Debug)]
pub struct Bridge {
    /// Every user of the machine can reach the port, so the path is a secret.
    pub url: String,
    _acceptor: Acceptor,
}

#[derive(Clone)]
struct Server {
    path: String,
    shell: PathBuf,
    script: String,
    folder: PathBuf,
}

impl Bridge {
    pub fn start(sandbox: &RunSandbox, codex: &Path, folder: &Path) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let codex = shlex::try_quote(&codex.to_string_lossy())?.into_owned();
        let server = Server {
            path: format!("/{}", uuid::Uuid::new_v4().simple()),
            shell: sandbox.shell(),
            script: format!(
                r#"export CODEX_HOME=$TMPDIR/.codex; mkdir -p "$CODEX_HOME"; exec {codex} exec-server --listen stdio --concurrent-requests 16"#
            ),
            folder: folder.to_owned(),
        };
        let url = format!("ws://{}{}", listener.local_addr()?, server.path);
        let _acceptor = Acceptor::start(listener, move |listener| {
            if let (Ok((client, _)), server) = (listener.accept(), server.clone()) {
                thread::spawn(move || server.serve(&client));
            }
        })?;
        Ok(Self { url, _acceptor })
    }
}

impl Callback for &Server {
    fn on_request(self, request: &Request, response: Response) -> Result<Response, ErrorResponse> {
        if request.uri().path() == self.path {
            return Ok(response);
        }
        let mut refusal = ErrorResponse::new(None);
        *refusal.status_mut() = tungstenite::http::StatusCode::FORBIDDEN;
        Err(refusal)
    }
}

impl Server {
    fn serve(&self, client: &TcpStream) -> Result<()> {
        client.set_nodelay(true)?;
        let limits = WebSocketConfig::default()
            .max_frame_size(Some(LONGEST_MESSAGE))
            .max_message_size(Some(LONGEST_MESSAGE));
        let mut incoming = tungstenite::accept_hdr_with_config(client, self, Some(limits))
            .ok()
            .context("no handshake")?;
        let mut outgoing = WebSocket::from_raw_socket(client, Role::Server, None);
        let (mut to_server, stdin) = UnixStream::pair()?;
        // Both halves write, the incoming one to answer pings, and frames must not mix.
        let writing = std::sync::Mutex::new(());
        thread::scope(|scope| {
            scope.spawn(|| {
                while let Ok(message) = incoming.read() {
                    if message.is_text() || message.is_binary() {
                        let _ = to_server.write_all(&[&message.into_data()[..], b"\n"].concat());
                    } else {
                        let _held = writing.lock();
                        let _ = incoming.flush();
                    }
                }
                to_server.shutdown(Shutdown::Both)
            });
            let pass_on = |pipe: Pipe, line: &str| {
                if pipe == Pipe::Stdout {
                    let _held = writing.lock();
                    let _ = outgoing.send(Message::text(line));
                }
            };
            let server = Process::new(&self.shell).env_clear().arg(&self.script).dir(&self.folder);
            let ended = server.stdin(stdin.into()).stream(LONGEST_MESSAGE, pass_on, || false);
            let _ = client.shutdown(Shutdown::Both);
            ended.map(drop)
        })
    }
}

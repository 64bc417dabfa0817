//! A sandbox's only route to the network: an HTTP proxy that runs in agw and listens inside.

use std::collections::BTreeSet;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{IpAddr, Shutdown, TcpListener, TcpStream, ToSocketAddrs};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::SandboxPolicy;
use super::backend::HAS_OWN_NETWORK;
use super::channel::Environment;
use super::hosts::{Address, Match};
use super::server::Acceptor;
use crate::common::store;
use crate::worker::http::OwnersProxy;

/// Yarn 2 and later read only their own.
const VARIABLES: &str =
    "HTTP_PROXY HTTPS_PROXY http_proxy https_proxy YARN_HTTP_PROXY YARN_HTTPS_PROXY";
const LONGEST_HEAD: u64 = 64 << 10;
const LONGEST_CONNECT: Duration = Duration::from_secs(20);
/// Each takes two of agw's file descriptors, of which macOS allows 256. More wait their turn.
const MOST_CONNECTIONS: usize = if cfg!(target_os = "linux") { 256 } else { 64 };
const MOST_REFUSED: usize = 20;

pub struct Proxy {
    rules: Arc<Rules>,
    _acceptors: Vec<Acceptor>,
}

struct Rules {
    hosts: Vec<String>,
    edits: bool,
    for_agent: PathBuf,
    refused: Mutex<BTreeSet<String>>,
    /// The open connections to other hosts. One that is silent would keep its threads for ever.
    outward: Mutex<Vec<Weak<TcpStream>>>,
}

/// The allowed hosts that are on this machine, with port 0 for any.
fn local(policy: &SandboxPolicy) -> impl Iterator<Item = Address> {
    let hosts = policy.hosts.iter().filter_map(|host| Address::parse(host, 0));
    hosts.filter(|address| HAS_OWN_NETWORK && address.is_loopback())
}

/// Programs bypass a proxy for loopback, so these ports inside lead to the same ones outside.
fn forwarded(policy: &SandboxPolicy) -> impl Iterator<Item = Address> {
    let is_a_services = |port: u16| policy.services.iter().any(|it| it.port == Some(port));
    local(policy).filter(move |address| address.port != 0 && !is_a_services(address.port))
}

impl Proxy {
    /// What it needs listeners for. Its own port comes first, and may be any.
    pub fn ports(policy: &SandboxPolicy) -> Vec<u16> {
        [0].into_iter().chain(forwarded(policy).map(|address| address.port)).collect()
    }

    /// Adds the variables that send programs to it.
    pub fn start(
        policy: &SandboxPolicy,
        listeners: Vec<Option<TcpListener>>,
        environment: &mut Environment,
    ) -> Result<Self> {
        if let Some(Some(own)) = listeners.first() {
            let port = own.local_addr()?.port();
            let mut direct = vec!["localhost", "127.0.0.1", "::1"];
            direct.retain(|name| !local(policy).any(|it| it.port == 0 && it.name() == *name));
            let java = ["http", "https"]
                .map(|it| format!("-D{it}.proxyHost=127.0.0.1 -D{it}.proxyPort={port}"));
            for (names, value) in [
                (VARIABLES, format!("http://127.0.0.1:{port}")),
                ("NO_PROXY no_proxy", direct.join(",")),
            ] {
                environment.extend(names.split(' ').map(|name| (name.into(), (&value).into())));
            }
            for name in ["GRADLE_OPTS", "MAVEN_OPTS", "SBT_OPTS"] {
                environment.entry(name.into()).or_default().push(format!(" {}", java.join(" ")));
            }
        }
        let (hosts, for_agent) = (policy.hosts.clone(), policy.folder.refusals());
        let rules = Arc::new(Rules {
            hosts,
            edits: policy.edits,
            for_agent,
            refused: Mutex::default(),
            outward: Mutex::default(),
        });
        let targets = [None].into_iter().chain(forwarded(policy).map(Some));
        let pairs =
            listeners.into_iter().zip(targets).filter_map(|(it, target)| Some((it?, target)));
        let accept = |(listener, target): (TcpListener, Option<Address>)| {
            let (rules, open) = (rules.clone(), Arc::new(()));
            Acceptor::start(listener, move |listener| {
                if Arc::strong_count(&open) > MOST_CONNECTIONS {
                    return thread::sleep(Duration::from_millis(20));
                }
                let Ok((client, _)) = listener.accept() else { return };
                let (rules, target, open) = (rules.clone(), target.clone(), open.clone());
                thread::spawn(move || {
                    let _open = open;
                    match target {
                        Some(target) => {
                            relay(&client, &client, &*rules.connect(&target, Match::Exact)?)
                        }
                        None => rules.serve(&client),
                    }
                });
            })
        };
        Ok(Self { _acceptors: pairs.map(accept).collect::<Result<_>>()?, rules })
    }

    /// The refused hosts that `allowed_hosts` would open.
    pub fn refused(&self) -> BTreeSet<String> {
        self.rules.refused.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        let outward = self.rules.outward.lock().unwrap_or_else(PoisonError::into_inner);
        outward.iter().filter_map(Weak::upgrade).for_each(|it| drop(it.shutdown(Shutdown::Both)));
    }
}

impl Rules {
    fn serve(&self, mut client: &TcpStream) -> Result<()> {
        let mut from_client = BufReader::new(client);
        let head = read_head(&mut from_client)?;
        let mut headers = [httparse::EMPTY_HEADER; 128];
        let mut request = httparse::Request::new(&mut headers);
        request.parse(&head)?;
        let (method, target) = request.method.zip(request.path).context("no request")?;
        let url =
            target.strip_prefix("http://").map(|it| it.split_at(it.find('/').unwrap_or(it.len())));
        let address = match (method, url) {
            ("CONNECT", _) => Address::parse(target, 443),
            (_, url) => url.and_then(|(authority, _)| Address::parse(authority, 80)),
        };
        let Some(address) = address else {
            return answer(client, 400, "agw's proxy cannot read that address");
        };
        let Some(matched) = address.is_in(&self.hosts) else {
            return answer(client, 403, &self.refuse(&address));
        };

        let owners =
            OwnersProxy::to(if method == "CONNECT" { "https" } else { "http" }, &address.host)
                .filter(|_| !address.is_loopback());
        let next = match &owners {
            Some(proxy) => {
                self.connect(&Address { host: proxy.host.clone(), port: proxy.port }, Match::Exact)
            }
            None => self.connect(&address, matched),
        };
        let held = match next {
            Ok(next) => next,
            Err(error) => {
                return answer(client, 502, &format!("agw cannot reach {address}: {error}"));
            }
        };
        let (Address { host, port }, mut next) = (&address, &*held);
        let login = owners.as_ref().and_then(|it| it.authorization.as_ref());
        let login = login.map(|it| format!("Proxy-Authorization: {it}\r\n")).unwrap_or_default();
        match url.filter(|_| method != "CONNECT") {
            None if owners.is_none() => client.write_all(b"HTTP/1.1 200 Connected\r\n\r\n")?,
            // The owner's proxy answers the client. If it declines, it must get no second request.
            None => {
                write!(
                    next,
                    "CONNECT {host}:{port} HTTP/1.1\r\nHost: {host}:{port}\r\n{login}\r\n"
                )?;
                let reply = read_head(&mut BufReader::with_capacity(1, next))?;
                client.write_all(&reply)?;
                ensure!(reply.get(9) == Some(&b'2'), "the owner's proxy declined");
            }
            Some((authority, path)) => {
                let path = if path.is_empty() { "/" } else { path };
                let start =
                    owners.as_ref().map(|_| format!("http://{host}:{port}")).unwrap_or_default();
                // One request for each connection, since the next may be for another host.
                let mut head = format!("{method} {start}{path} HTTP/1.1\r\nHost: {authority}\r\nConnection: close\r\n{login}").into_bytes();
                let mut length = 0;
                for header in &*request.headers {
                    match &*header.name.to_lowercase() {
                        "host" | "connection" | "proxy-connection" | "proxy-authorization" => {
                            continue;
                        }
                        "content-length" => {
                            length = str::from_utf8(header.value)?.trim().parse()?
                        }
                        "transfer-encoding" if owners.is_some() => {
                            return answer(client, 411, "agw's proxy needs a Content-Length");
                        }
                        "transfer-encoding" => length = u64::MAX,
                        _ => {}
                    }
                    head.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
                }
                next.write_all(&[&head[..], b"\r\n"].concat())?;
                return exchange(client, from_client.take(length), next);
            }
        }
        relay(client, from_client, next)
    }

    fn connect(&self, address: &Address, matched: Match) -> Result<Arc<TcpStream>> {
        let stream = Arc::new(connect(address, matched)?);
        let mut outward = self.outward.lock().unwrap_or_else(PoisonError::into_inner);
        outward.retain(|it| it.strong_count() > 0);
        outward.push(Arc::downgrade(&stream));
        Ok(stream)
    }

    /// Returns the reason.
    fn refuse(&self, address: &Address) -> String {
        let remedy = match self.edits {
            true => {
                "Only the owner can allow it, with `allowed_hosts` under [run] in the config file."
            }
            false => "A run that only reads has no network, whatever `allowed_hosts` says.",
        };
        let reason = format!("agw refused the connection to {address}. {remedy}");
        let mut refused = self.refused.lock().unwrap_or_else(PoisonError::into_inner);
        if self.edits && refused.len() < MOST_REFUSED {
            refused.insert(address.to_string());
        }
        let unreported = std::fs::read_to_string(&self.for_agent).unwrap_or_default();
        if unreported.lines().count() < MOST_REFUSED && !unreported.contains(&reason) {
            let _ = store::append(&self.for_agent, &format!("{reason}\n"));
        }
        reason
    }
}

fn read_head(from: &mut impl BufRead) -> Result<Vec<u8>> {
    let (mut head, mut from) = (Vec::new(), from.take(LONGEST_HEAD));
    while !head.ends_with(b"\n\r\n") && !head.ends_with(b"\n\n") {
        ensure!(from.read_until(b'\n', &mut head)? > 0, "the request was incomplete");
    }
    Ok(head)
}

/// The reason is in the status line too, since that is all that some programs show.
fn answer(mut client: &TcpStream, status: u16, reason: &str) -> Result<()> {
    let head = format!("Connection: close\r\nContent-Length: {}", reason.len() + 1);
    Ok(client
        .write_all(format!("HTTP/1.1 {status} {reason}\r\n{head}\r\n\r\n{reason}\n").as_bytes())?)
}

fn connect(address: &Address, matched: Match) -> Result<TcpStream> {
    let is_this_machines = |ip: IpAddr| match ip.to_canonical() {
        IpAddr::V4(ip) => ip.is_loopback() || ip.is_unspecified() || ip.is_link_local(),
        IpAddr::V6(ip) => ip.is_loopback() || ip.is_unspecified() || ip.is_unicast_link_local(),
    };
    let mut connected = Err(io::Error::other(
        "it resolves to this machine; list its exact name in `allowed_hosts`",
    ));
    for found in (address.name(), address.port).to_socket_addrs()? {
        if connected.is_err() && (matched == Match::Exact || !is_this_machines(found.ip())) {
            connected = TcpStream::connect_timeout(&found, LONGEST_CONNECT);
        }
    }
    Ok(connected.and_then(|stream| stream.set_nodelay(true).map(|()| stream))?)
}

/// Passes bytes both ways until either side closes.
fn relay(
    mut client: &TcpStream,
    mut from_client: impl Read + Send,
    mut next: &TcpStream,
) -> Result<()> {
    client.set_nodelay(true)?;
    thread::scope(|scope| {
        scope.spawn(move || {
            let _ = io::copy(&mut from_client, &mut next);
            next.shutdown(Shutdown::Write)
        });
        let _ = io::copy(&mut next, &mut client);
        Ok(client.shutdown(Shutdown::Both)?)
    })
}

/// Passes on a request's body and its response. The client is told not to send another, since
/// not every server says that it closes the connection.
fn exchange(
    mut client: &TcpStream,
    mut body: impl Read + Send,
    mut next: &TcpStream,
) -> Result<()> {
    thread::scope(|scope| {
        scope.spawn(move || io::copy(&mut body, &mut next));
        let mut respond = || -> Result<u64> {
            let mut response = BufReader::new(next);
            let mut head = read_head(&mut response)?;
            while head.get(9) == Some(&b'1') {
                client.write_all(&head)?;
                head = read_head(&mut response)?;
            }
            let mut lines: Vec<&[u8]> = head.split_inclusive(|byte| *byte == b'\n').collect();
            lines.retain(|line| !line.to_ascii_lowercase().starts_with(b"connection:"));
            lines.insert(1, b"Connection: close\r\n");
            client.write_all(&lines.concat())?;
            Ok(io::copy(&mut response, &mut client)?)
        };
        let responded = respond();
        let _ = (client.shutdown(Shutdown::Both), next.shutdown(Shutdown::Both));
        responded.map(drop)
    })
}

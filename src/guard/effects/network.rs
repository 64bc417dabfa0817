//! Where a request goes, and which files it takes along.

use std::net::IpAddr;

use super::value::{Any, Value};
use super::{Access, Launch, Traced, Tracer, refuse_if};
use crate::guard::policy::{Action, Rule};

const USE_LOOPBACK: &str = "Only this run's own servers can be reached. Write `localhost` or `127.0.0.1` and the port out.";

/// A server's `0.0.0.0` counts, since a connection to it arrives on loopback.
fn is_loopback(host: &str) -> bool {
    let bare = host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(host);
    host.eq_ignore_ascii_case("localhost")
        || bare.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback() || ip.is_unspecified())
}

/// `HOST` and `PORT` of `HOST:PORT`. The colons of an IPv6 address start no port.
fn host_and_port(address: &Value) -> (Value, Value) {
    let has_port = |host: &str| !host.contains(':') || host.ends_with(']');
    match address.lossy().rsplit_once(':').filter(|(host, _)| has_port(host)) {
        Some((host, port)) => (address.part(host), address.part(port)),
        None => (address.clone(), Value::default()),
    }
}

fn authority(after_scheme: &Value) -> Value {
    after_scheme.split(&['/', '?', '#']).next().unwrap_or_default()
}

/// Clients differ on odd addresses, so only the plain ones pass.
fn is_surely_local(url: &Value) -> bool {
    let rest = ["http://", "https://", "ws://", "wss://"].iter().find_map(|s| url.strip_prefix(s));
    let authority = authority(rest.as_ref().unwrap_or(url));
    let (login, address) = authority.split_once("@").unwrap_or((Value::default(), authority));
    let (host, port) = host_and_port(&address);
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-:%".contains(c);
    // HTTPie reads `:3000` as localhost, and for other clients it is an error.
    let is_short = host.is_empty() && login.is_empty() && !port.is_empty();
    login.lossy().chars().all(is_plain)
        && (is_loopback(host.lossy()) || is_short)
        && port.is_digits_or("")
}

/// One of a database client's hosts: a name, or a socket's path, plain or percent-encoded.
fn is_remote_host(hosts: &Value) -> bool {
    hosts.split(&[',']).any(|address| {
        let (host, _) = host_and_port(&address);
        // Whatever fills the unknown part, `$name.example.com` is not this machine.
        let has_domain = host.is_listed("*[a-z].[a-z]* *.[a-z]*.[a-z]*");
        let is_socket = host.is_listed("/* ./* %2[fF]* @*");
        (host.is_known() || has_domain)
            && !host.is_empty()
            && !is_socket
            && !is_loopback(host.lossy())
    })
}

/// A database's name, a URL, `HOST/NAME` or `host=HOST port=PORT`.
fn is_remote_database(word: &Value) -> bool {
    let settings = word.replace(" =", &"=".into()).replace("= ", &"=".into());
    let is_set_remote = settings.split(&[' ', '\t', '\n', '?', '&']).any(|setting| {
        setting.split_once("=").is_some_and(|(name, hosts)| {
            name.is_listed("host hostaddr") && is_remote_host(&hosts.replace("'", &"".into()))
        })
    });
    let address = match word.split_once("://") {
        Some((_, rest)) => authority(&rest),
        None if !word.contains('=') && word.is_listed("[!./]*[.:]*/* *:[0-9]*") => authority(word),
        None => Value::default(),
    };
    is_set_remote || address.split(&['@']).last().is_some_and(|hosts| is_remote_host(&hosts))
}

impl Tracer<'_> {
    fn sends_if(&mut self, is_remote: bool) {
        if is_remote {
            self.does_because(
                Action::Send,
                "it may connect to another machine",
                Some(USE_LOOPBACK),
            );
        }
    }

    pub fn loopback_address(&mut self, url: &Value) {
        self.sends_if(!is_surely_local(url));
    }

    pub fn database_host(&mut self, hosts: &Value) {
        self.sends_if(is_remote_host(hosts));
    }

    pub fn database(&mut self, word: &Value) {
        self.sends_if(is_remote_database(word));
    }

    /// Text, or `@FILE`.
    pub fn request_body(&mut self, body: &Value, folder: &Value) -> Traced<()> {
        refuse_if(
            body.starts_with(Any),
            "what it sends is not known in advance, so it could name any file",
            "Write the text out, or save it in a file and pass `@FILE`.",
        )?;
        body.strip_prefix("@").map_or(Ok(()), |file| self.touch(Access::Read, folder, &file))
    }

    /// `NAME=TEXT`, or files as in `NAME@FILE`, `NAME=<FILE` and `NAME=@"A",B;type=TYPE`.
    pub fn form_field(&mut self, field: &Value, folder: &Value) -> Traced<()> {
        self.request_body(field, folder)?;
        if let Some((_, text)) = field.split_once("=") {
            self.request_body(&text, folder)?;
        }
        for (at, _) in field.lossy().match_indices(['@', '<']) {
            let files = field.slice(at + 1..).replace("\"", &"".into());
            files
                .split(&[',', ';'])
                .try_for_each(|file| self.touch(Access::Read, folder, &file))?;
        }
        Ok(())
    }

    /// A variable that the call has set may name another host or a proxy.
    pub fn apply_variables(&mut self, rule: &Rule, launch: Launch) -> Traced<()> {
        for (names, roles) in &rule.variables {
            let set = self.assigned.iter().filter(|(name, _)| name.is_listed(names));
            let values = set.flat_map(|(_, values)| values).filter(|value| !value.is_empty());
            let values = Vec::from_iter(values.cloned());
            for (role, _) in roles.iter() {
                self.apply_role(role, &values, launch)?;
            }
        }
        Ok(())
    }
}

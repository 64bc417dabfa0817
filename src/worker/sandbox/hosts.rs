//! The hosts that a run may reach.

use std::net::IpAddr;

/// A host as a URL has it, in lower case, and a port.
#[derive(Clone, Debug, PartialEq)]
pub struct Address {
    pub host: String,
    pub port: u16,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Match {
    Exact,
    /// By `*.domain`. Whoever runs that domain chooses where such a name leads.
    Wildcard,
}

impl Address {
    /// Anything that is not plainly a name or an address is None, so it is safe to print.
    pub fn parse(authority: &str, usual_port: u16) -> Option<Self> {
        let (host, port) = split(authority);
        let host = url::Host::parse(host).ok()?.to_string();
        let is_plain = host.len() < 256
            && host.bytes().all(|it| it.is_ascii_alphanumeric() || b".-_:[]".contains(&it));
        let port = port.map_or(Some(usual_port), |port| port.parse().ok())?;
        is_plain.then(|| Self { host: host.trim_end_matches('.').to_owned(), port })
    }

    pub fn is_in(&self, allowed: &[String]) -> Option<Match> {
        let entries = allowed.iter().map(|entry| split(entry));
        let hosts: Vec<&str> = entries
            .filter(|(_, port)| port.is_none_or(|it| it.parse() == Ok(self.port)))
            .map(|it| it.0)
            .collect();
        let is_below = |entry: &&str| {
            entry.strip_prefix('*').is_some_and(|it| it.starts_with('.') && self.host.ends_with(it))
        };
        match hosts.contains(&&*self.host) {
            true => Some(Match::Exact),
            false => hosts.iter().any(is_below).then_some(Match::Wildcard),
        }
    }

    /// As the resolver takes it.
    pub fn name(&self) -> &str {
        self.host.trim_matches(['[', ']'])
    }

    pub fn is_loopback(&self) -> bool {
        self.host == "localhost" || self.name().parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    }
}

impl std::fmt::Display for Address {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.port {
            80 | 443 => f.write_str(&self.host),
            port => write!(f, "{}:{port}", self.host),
        }
    }
}

fn split(authority: &str) -> (&str, Option<&str>) {
    match authority.rsplit_once(':') {
        Some((host, port)) if !port.contains(']') => (host, Some(port)),
        _ => (authority, None),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_listed_host_and_port_match() {
        let allowed = ["a.example", "b.example:8443", "*.c.example", "[::1]:99"].map(String::from);
        for (asked, found) in [
            ("A.Example.:22", Some(Match::Exact)),
            ("b.example:8443", Some(Match::Exact)),
            ("[0:0::1]:99", Some(Match::Exact)),
            ("x.y.c.example", Some(Match::Wildcard)),
            ("b.example", None),
            ("c.example", None),
            ("xc.example", None),
            ("x.a.example", None),
            ("a.example.other.example", None),
            ("other.example#.c.example", None),
            ("other.example\0.c.example", None),
            ("a.example@other.example", None),
            ("[::1]", None),
        ] {
            assert_eq!(
                Address::parse(asked, 443).and_then(|it| it.is_in(&allowed)),
                found,
                "{asked}"
            );
        }
    }
}

//! Which project on which host each clone's remotes point at.

use std::path::{Path, PathBuf};
use std::time::Duration;

use url::Url;

use super::ForgeConfig;
use crate::common::process::Process;
use crate::worker::git::clones;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remote {
    pub clone: PathBuf,
    pub name: String,
    /// With no login in it.
    pub address: Url,
}

impl Remote {
    pub fn all_in(workspace: &Path) -> Vec<Self> {
        clones::find(workspace).iter().flat_map(|clone| Self::all_of(clone)).collect()
    }

    /// In a fork, requests live upstream, so that remote comes first.
    pub fn all_of(clone: &Path) -> Vec<Self> {
        let ask = |args: &[&str]| Process::git(clone).args(args).answer().ok().flatten();
        // As typed, and as `insteadOf` rewrites it: either may be the one that names the forge.
        let typed = ask(&["config", "--get-regexp", r"^remote\..*\.url$"]).unwrap_or_default();
        let rewritten = ask(&["remote", "-v"]).unwrap_or_default();
        let typed =
            typed.lines().filter_map(|line| line.strip_prefix("remote.")?.split_once(".url "));
        let rewritten =
            rewritten.lines().filter_map(|line| line.split_once(" (fetch)")?.0.split_once('\t'));
        let mut remotes: Vec<Self> = Vec::new();
        for (name, address) in typed.chain(rewritten) {
            if let Some(remote) = Self::at(clone, name, address).filter(|it| !remotes.contains(it))
            {
                remotes.push(remote);
            }
        }
        remotes.sort_by_key(|remote| (remote.name != "upstream", remote.name != "origin"));
        remotes
    }

    /// None if `url` is a path.
    pub fn at(clone: &Path, name: &str, url: &str) -> Option<Self> {
        Some(Self { clone: clone.to_owned(), name: name.to_owned(), address: parse(url)? })
    }

    pub fn is_ssh(&self) -> bool {
        self.address.scheme().contains("ssh")
    }

    /// The host that serves the web pages, after the aliases in the owner's ssh settings.
    pub fn web_host(&self) -> String {
        let typed = self.address.host_str().unwrap_or_default().to_lowercase();
        if !self.is_ssh() || typed.starts_with('-') {
            return typed;
        }
        let settings = Process::new("ssh").args(["-G", &typed]).limit(Duration::from_secs(5));
        let settings = settings.answer().ok().flatten().unwrap_or_default();
        let host =
            settings.lines().find_map(|line| line.strip_prefix("hostname ")).unwrap_or(&typed);
        // These names serve ssh on port 443.
        host.strip_prefix("ssh.").or(host.strip_prefix("altssh.")).unwrap_or(host).into()
    }

    /// The project's full path, if the remote is on this forge.
    pub fn project_on(&self, forge: &ForgeConfig) -> Option<String> {
        let (host, own) = (self.address.host_str()?, forge.url.host_str()?);
        let path = self.address.path();
        let below = path.strip_prefix(forge.url.path().trim_end_matches('/'));
        let below = below.filter(|below| !self.is_ssh() && below.starts_with('/'));
        let is_here = forge.clone_hosts.iter().any(|other| other.eq_ignore_ascii_case(host))
            || match self.is_ssh() {
                true => host.eq_ignore_ascii_case(own) || self.web_host() == own,
                false => self.address.authority() == forge.host() && below.is_some(),
            };
        let path = below.unwrap_or(path).trim_matches('/');
        is_here.then(|| path.strip_suffix(".git").unwrap_or(path).to_owned())
    }
}

fn parse(typed: &str) -> Option<Url> {
    let mut address = match typed.split_once(':') {
        Some((host, path)) if !path.starts_with("//") && !host.contains('/') => {
            Url::parse(&format!("ssh://{host}/{}", path.trim_start_matches('/')))
        }
        _ => Url::parse(typed),
    }
    .ok()?;
    address.set_password(None).and(address.set_username("")).ok()?;
    Some(address)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::worker::forge::ForgeKind;

    #[test]
    fn a_remote_names_its_project_in_any_form() {
        let mut forge = ForgeConfig::new(ForgeKind::Gitlab, "example.com/git").unwrap();
        forge.clone_hosts.push("mirror".into());
        for (typed, project) in [
            ("git@example.com:a/b/c.git", Some("a/b/c")),
            ("ssh://git@Example.com:2222/a/b.git/", Some("a/b")),
            ("https://me:secret@example.com/git/a/b", Some("a/b")),
            ("mirror:a/b", Some("a/b")),
            ("https://example.com:8443/git/a/b", None),
            ("https://example.org/git/a/b", None),
            ("https://example.com/gitea/a/b", None),
            ("/srv/git/a:b", None),
        ] {
            let remote = Remote::at(Path::new("c"), "o", typed);
            assert!(!format!("{remote:?}").contains("secret"));
            assert_eq!(remote.and_then(|it| it.project_on(&forge)).as_deref(), project, "{typed}");
        }
    }
}

//! For `init`: the forges that the owner's clones come from, and a login for each.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::worker::forge::{ForgeApi, ForgeConfig, ForgeKind, Remote};
use crate::worker::http::{ApiError, TokenSource};

pub struct Site {
    pub address: String,
    pub clones: BTreeSet<PathBuf>,
    pub found: Found,
}

pub enum Found {
    Configured,
    NoForge,
    /// With the owner's login, or why there is none.
    Forge(Box<ForgeConfig>, Result<String, ApiError>),
}

pub fn sites(workspace: &Path, configured: &[ForgeConfig]) -> Vec<Site> {
    let mut by_address: BTreeMap<String, BTreeSet<PathBuf>> = BTreeMap::new();
    let remotes = Remote::all_in(workspace);
    for remote in &remotes {
        let known = configured.iter().find(|forge| remote.project_on(forge).is_some());
        let address = known.map_or_else(|| web_address(remote, &remotes), |it| it.base().into());
        by_address.entry(address).or_default().insert(remote.clone.clone());
    }
    let probe = |(address, clones): (String, _)| {
        let is_configured = configured.iter().any(|forge| forge.base() == address);
        let found = if is_configured { Found::Configured } else { identify(&address) };
        Site { address, clones, found }
    };
    std::thread::scope(|scope| {
        let threads: Vec<_> = by_address.into_iter().map(|it| scope.spawn(|| probe(it))).collect();
        threads.into_iter().filter_map(|thread| thread.join().ok()).collect()
    })
}

/// An ssh remote says nothing of the web server's port, which another clone's address may.
fn web_address(remote: &Remote, all: &[Remote]) -> String {
    let host = remote.web_host();
    let is_web = |other: &&Remote| {
        other.address.scheme().starts_with("http") && other.address.host_str() == Some(&host)
    };
    let web = [remote].into_iter().chain(all).find(is_web);
    web.map_or_else(|| format!("https://{host}"), |it| it.address.origin().ascii_serialization())
}

fn identify(address: &str) -> Found {
    let forge = ForgeKind::detect(address).and_then(|kind| ForgeConfig::new(kind, address).ok());
    let Some(mut forge) = forge else { return Found::NoForge };
    // A variable's token goes only to the host that the environment names for it.
    let is_set = |name: &&&str| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    let variable =
        forge.usual_variables().iter().find(is_set).filter(|_| forge.owns_usual_variables());
    let mut login = ForgeApi::connect(&forge).map(|api| api.me);
    if let (Err(_), Some(variable)) = (&login, variable) {
        forge.token = TokenSource::Variable((*variable).to_owned());
        login = ForgeApi::connect(&forge).map(|api| api.me);
    }
    Found::Forge(Box::new(forge), login)
}

impl Site {
    /// Its table for the config file, commented out unless the login works.
    pub fn table(&self) -> Option<String> {
        let Found::Forge(forge, login) = &self.found else { return None };
        let variable = match &forge.token {
            TokenSource::Variable(name) => Some(name.as_str()),
            _ if login.is_err() || forge.kind.about().program.is_none() => {
                forge.usual_variables().first().copied()
            }
            _ => None,
        };
        let (kind, url) = (forge.kind, forge.base());
        let mut table = format!("[[forge]]\nkind = \"{kind}\"\nurl = \"{url}\"\n");
        table.extend(variable.map(|name| format!("token_env = \"{name}\"\n")));
        let start = if login.is_ok() { "" } else { "# " };
        Some(table.lines().map(|line| format!("{start}{line}\n")).collect())
    }
}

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

/// Where an administrator is likely to put a forge that shares its host.
const USUAL_PATHS: [&str; 4] = ["/git", "/gitlab", "/gitea", "/forgejo"];

pub fn sites(workspace: &Path, configured: &[ForgeConfig]) -> Vec<Site> {
    let mut by_origin: BTreeMap<String, Vec<&Remote>> = BTreeMap::new();
    let remotes = Remote::all_in(workspace);
    for remote in &remotes {
        by_origin.entry(web_origin(remote, &remotes)).or_default().push(remote);
    }
    std::thread::scope(|scope| {
        let search = |(origin, remotes)| scope.spawn(move || sites_on(origin, remotes, configured));
        let threads = Vec::from_iter(by_origin.into_iter().map(search));
        threads.into_iter().filter_map(|thread| thread.join().ok()).flatten().collect()
    })
}

/// An ssh remote says nothing of the web server's port, which another clone's address may.
fn web_origin(remote: &Remote, all: &[Remote]) -> String {
    let host = remote.web_host();
    let is_web = |other: &&Remote| {
        other.address.scheme().starts_with("http") && other.address.host_str() == Some(&host)
    };
    let web = [remote].into_iter().chain(all).find(is_web);
    web.map_or_else(|| format!("https://{host}"), |it| it.address.origin().ascii_serialization())
}

fn sites_on(origin: String, mut remotes: Vec<&Remote>, configured: &[ForgeConfig]) -> Vec<Site> {
    let (mut sites, mut tried) = (BTreeMap::new(), BTreeSet::new());
    let mut forges = configured.to_vec();
    // Only a web address shows the path that a forge is served below.
    remotes.sort_by_key(|remote| remote.is_ssh());
    for remote in remotes {
        let known = forges.iter().find(|forge| remote.project_on(forge).is_some()).cloned();
        let forge = known.or_else(|| {
            let addresses = paths(remote).into_iter().map(|path| format!("{origin}{path}"));
            let mut new = addresses.filter(|address| tried.insert(address.clone()));
            // If nothing answers there, no other path is worth the wait.
            let (kind, address) = new
                .by_ref()
                .map_while(|it| Some((ForgeKind::detect(&it)?, it)))
                .find_map(|(kind, address)| Some((kind?, address)))?;
            ForgeConfig::new(kind, &address).ok().inspect(|forge| forges.push(forge.clone()))
        });
        let address = forge.as_ref().map_or(origin.clone(), |forge| forge.base().to_owned());
        let site = sites.entry(address.clone()).or_insert_with(|| {
            let is_configured = configured.iter().any(|forge| forge.base() == address);
            let found = if is_configured {
                Found::Configured
            } else {
                forge.map_or(Found::NoForge, log_in)
            };
            Site { address, clones: BTreeSet::new(), found }
        });
        site.clones.insert(remote.clone.clone());
    }
    sites.into_values().collect()
}

/// Where on its host the remote's forge may be, the root first. A project's path has two parts or more.
fn paths(remote: &Remote) -> Vec<&str> {
    let path = remote.address.path().trim_end_matches('/');
    if remote.is_ssh() {
        return [""].into_iter().chain(USUAL_PATHS).collect();
    }
    let mut starts = Vec::from_iter(path.match_indices('/').map(|(at, _)| &path[..at]));
    starts.truncate(starts.len().saturating_sub(1).max(1));
    starts
}

fn log_in(mut forge: ForgeConfig) -> Found {
    // A variable's token goes only to the host that the environment names for it.
    let variable = forge
        .usual_variables()
        .iter()
        .find(|name| is_set(name))
        .filter(|_| forge.owns_usual_variables());
    let mut login = ForgeApi::connect(&forge).map(|api| api.me);
    if let (Err(_), Some(variable)) = (&login, variable) {
        forge.token = TokenSource::Variable((*variable).to_owned());
        login = ForgeApi::connect(&forge).map(|api| api.me);
    }
    Found::Forge(Box::new(forge), login)
}

fn is_set(variable: &&str) -> bool {
    std::env::var_os(variable).is_some_and(|value| !value.is_empty())
}

impl Site {
    /// Its table for the config file, commented out unless the login works.
    pub fn table(&self) -> Option<String> {
        let Found::Forge(forge, login) = &self.found else { return None };
        let letter = |c: char| if c.is_ascii_alphanumeric() { c.to_ascii_uppercase() } else { '_' };
        let own_variable = format!("TOKEN_{}", String::from_iter(forge.name().chars().map(letter)));
        let variable = match &forge.token {
            TokenSource::Variable(name) => Some(name.as_str()),
            _ if login.is_err() || forge.kind.about().program.is_none() => {
                // One that is in use for another forge must not be even a comment away from this.
                let is_taken =
                    forge.usual_variables().iter().any(is_set) && !forge.owns_usual_variables();
                if is_taken {
                    Some(&*own_variable)
                } else {
                    forge.usual_variables().first().copied()
                }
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

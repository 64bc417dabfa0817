//! The variables that an agent inherits. It is an allowlist, so no token comes along unasked.

use std::ffi::OsString;
use std::path::PathBuf;

use super::{Settings, toolchains};
use crate::common::store::real_path;

const USER: &str = "HOME USER LOGNAME TZ LANG LC_ALL LC_CTYPE TMPDIR XDG_CACHE_HOME \
    XDG_CONFIG_HOME XDG_DATA_HOME XDG_STATE_HOME CARGO_HOME GIT_CONFIG_NOSYSTEM \
    GIT_AUTHOR_NAME GIT_AUTHOR_EMAIL GIT_COMMITTER_NAME GIT_COMMITTER_EMAIL EMAIL";
/// The harness needs these. Commands get agw's proxy instead, since the owner's may have a password.
pub(super) const PROXIES: &str = "HTTP_PROXY HTTPS_PROXY NO_PROXY http_proxy https_proxy no_proxy";

pub fn inherited(settings: &Settings) -> Vec<(OsString, OsString)> {
    let usual = [USER, PROXIES, toolchains::NAMED_BY].into_iter().flat_map(str::split_whitespace);
    let names = usual.chain(settings.pass_env.iter().map(String::as_str));
    let is_owners_token = |name: &str| settings.tokens.iter().any(|it| it.variable() == Some(name));
    let names = names.filter(|name| !is_owners_token(name));
    let set = names.filter_map(|name| Some((name.into(), std::env::var_os(name)?)));
    set.chain([("PATH".into(), path(settings))]).collect()
}

/// Without the entries that lead into a task's folder, where an agent can put a `git` of its own.
pub fn path(settings: &Settings) -> OsString {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let worktrees = settings.workspace.worktrees();
    let is_safe = |dir: &PathBuf| dir.is_absolute() && !real_path(dir).starts_with(&worktrees);
    std::env::join_paths(std::env::split_paths(&path).filter(is_safe)).unwrap_or_default()
}

//! The files that a run's commands cannot read.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{SandboxPolicy, Settings};
use crate::common::confined::Confined;
use crate::common::typed::from_home;
use crate::guard::secrets;
use crate::worker::http::TokenSource;
use crate::worker::task::Task;

/// People export tokens in these. Hiding them also keeps a login shell from loading them.
const SHELL_FILES: &str = ".bash_login .bash_profile .bashrc .config/fish .env .envrc \
    .local/share/fish .profile .zlogin .zprofile .zshenv .zshrc";

pub fn hide(settings: &Settings, task: &Task, policy: &mut SandboxPolicy) -> Result<()> {
    let home = &settings.workspace.dirs.home;
    let mut hidden = secrets::paths(home);
    hidden.extend(SHELL_FILES.split_whitespace().map(|name| home.join(name)));
    hidden.extend(settings.hide.iter().map(|path| from_home(path, home)));
    let checkouts = task.repo()?.checkouts().into_iter().chain([task.clone.clone()]);
    hidden.extend(checkouts.flat_map(|checkout| env_files(&checkout)));
    for source in &settings.tokens {
        if let TokenSource::Command(words) = source {
            hidden.extend(read_by(words, home));
        }
    }
    // The private git folder has a copy of these without the secret.
    let with_secret =
        task.git_config()?.iter().filter(|entry| entry.holds_secret() && !entry.is_system);
    let configs: Vec<PathBuf> =
        with_secret.filter_map(|e| Some(task.folder.join(e.file.as_ref()?))).collect();
    if configs.iter().any(|file| !file.starts_with(&task.clone_git_dir)) {
        policy.command_environment.push(("GIT_CONFIG_GLOBAL".into(), "/dev/null".into()));
    }
    policy.hidden =
        hidden.iter().chain(&configs).filter_map(|path| dunce::canonicalize(path).ok()).collect();
    policy.hidden.sort();
    policy.hidden.dedup_by(|inner, outer| inner.starts_with(outer));
    Ok(())
}

/// The data files that a command which prints a key names, as `cat ~/.token` does.
pub fn read_by(command: &[String], home: &Path) -> Vec<PathBuf> {
    let scripts = command.iter().filter_map(|word| shlex::split(word)).flatten();
    let paths = command
        .iter()
        .cloned()
        .chain(scripts)
        .map(|word| from_home(Path::new(word.trim_matches(['<', ';', ')'])), home));
    // Not a program, and not a file of the system's that builds need, such as its certificates.
    let files = paths.filter(|path| {
        let open_bits = if path.starts_with(home) { 0o111 } else { 0o115 };
        path.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & open_bits == 0)
    });
    files.filter_map(|file| dunce::canonicalize(file).ok()).collect()
}

/// The owner's own `.env` and `.env.local`. Those that the project tracks are in the task too.
fn env_files(clone: &Path) -> Vec<PathBuf> {
    let names = Confined::new(clone).list("").into_iter();
    names
        .filter(|name| name.starts_with(".env"))
        .map(|name| clone.join(name))
        .filter(|p| p.is_file())
        .collect()
}

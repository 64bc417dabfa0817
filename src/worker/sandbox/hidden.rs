//! The files that a run's commands cannot read.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{SandboxPolicy, Settings};
use crate::common::typed::from_home;
use crate::guard::secrets;
use crate::worker::http::TokenSource;
use crate::worker::task::{Task, env_files};

/// People export tokens in these. Hiding them also keeps a login shell from loading them.
const SHELL_FILES: &str = ".bash_login .bash_profile .bashrc .config/fish .env .envrc \
    .local/share/fish .profile .zlogin .zprofile .zshenv .zshrc";

pub fn hide(settings: &Settings, task: &Task, policy: &mut SandboxPolicy) -> Result<()> {
    let home = &settings.workspace.dirs.home;
    let mut hidden = secrets::paths(home);
    hidden.extend(SHELL_FILES.split_whitespace().map(|name| home.join(name)));
    hidden.extend(settings.hide.iter().map(|path| from_home(path, home)));
    for checkout in task.repo()?.checkouts().iter().chain([&task.clone]) {
        // Those that the project tracks are in the task's folder too.
        hidden.extend(env_files(checkout).iter().map(|name| checkout.join(name)));
    }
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
        policy.set_for_commands("GIT_CONFIG_GLOBAL", "/dev/null");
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
    let words = command.iter().cloned().chain(scripts);
    let paths = words.map(|word| from_home(Path::new(word.trim_matches(['<', ';', ')'])), home));
    // Not a program, and not a file of the system's that builds need, such as its certificates.
    let files = paths.filter(|path| {
        let open_bits = if path.starts_with(home) { 0o111 } else { 0o115 };
        path.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & open_bits == 0)
    });
    files.filter_map(|file| dunce::canonicalize(file).ok()).collect()
}

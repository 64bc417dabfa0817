//! The files that stay hidden even inside a folder that a run's commands can read.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::Settings;
use crate::common::typed::from_home;
use crate::guard::secrets;
use crate::worker::http::TokenSource;

/// People export tokens in these.
const SHELL_FILES: &str = ".bash_login .bash_profile .bashrc .config/fish .env .envrc \
    .local/share/fish .profile .zlogin .zprofile .zshenv .zshrc";

/// An owner who is root could read these.
const SYSTEM: &str =
    "/etc/gshadow /etc/gshadow- /etc/shadow /etc/shadow- /etc/ssh /etc/ssl/private";

/// Those that exist, with no link left in their paths.
pub fn paths(settings: &Settings) -> Vec<PathBuf> {
    let home = &settings.workspace.dirs.home;
    let mut hidden = secrets::paths(home);
    hidden
        .extend([SHELL_FILES, SYSTEM].iter().flat_map(|it| it.split(' ')).map(|it| home.join(it)));
    hidden.extend(settings.hide.iter().map(|path| from_home(path, home)));
    for source in &settings.tokens {
        if let TokenSource::Command(words) = source {
            hidden.extend(read_by(words, home));
        }
    }
    hidden.iter().filter_map(|path| dunce::canonicalize(path).ok()).collect()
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

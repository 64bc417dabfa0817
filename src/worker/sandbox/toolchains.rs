//! The programs that a run's commands get: the system's, and those that the owner's PATH and
//! version managers lead to.

use crate::common::process::is_program;
use crate::common::typed::from_home;
use std::collections::BTreeSet;

use std::path::{Path, PathBuf};

use super::{Access, Files};
use crate::common::store::{self, real_path};
use crate::common::text::is_in;

/// No sockets and nobody's own files are usually in these.
const SYSTEM: &str = "/bin /etc /gnu/store /lib /lib32 /lib64 /libx32 /nix/store /opt /sbin /snap \
    /sys /usr /var/cache/fontconfig /var/lib/ca-certificates /home/linuxbrew/.linuxbrew";

/// What version managers keep in the home folder. They hold programs, and no login.
const MANAGED: &str = ".asdf .tool-versions .fnm .ghcup .goenv .jenv .nodenv .nvm .opam .pyenv \
    .rbenv .rubies .rustup .rvm .sdkman/candidates .volta .cache/ms-playwright \
    .local/lib .local/pipx/shared .local/share/fnm .local/share/mise .local/share/pipx/shared \
    .local/share/uv/python";

/// Variables that name a toolchain, or the certificates of a company's mirror.
pub(super) const NAMED_BY: &str = "ANDROID_HOME ASDF_DATA_DIR ASDF_DIR CPATH DEVELOPER_DIR \
    DOTNET_ROOT GOROOT HOMEBREW_PREFIX JAVA_HOME LIBRARY_PATH MISE_DATA_DIR NVM_DIR \
    PKG_CONFIG_PATH PYENV_ROOT RBENV_ROOT RUSTUP_HOME SDKROOT VOLTA_HOME CARGO_HTTP_CAINFO \
    CURL_CA_BUNDLE NODE_EXTRA_CA_CERTS PIP_CERT REQUESTS_CA_BUNDLE SSL_CERT_DIR SSL_CERT_FILE";

/// A folder with one of these beside its `bin` is an installation, not a folder of the owner's.
const INSTALLED: &str = "include lib lib64 libexec pyvenv.cfg";
/// Within an installation.
const LOGINS: &str = ".condarc .netrc .npmrc etc/npmrc pip.conf";

/// In bytes.
const LONGEST_LAUNCHER: u64 = 64 << 10;

pub struct Toolchains<'a> {
    files: &'a mut Files,
    home: PathBuf,
    /// Nothing in these is a toolchain, such as a clone's `.venv`.
    private: Vec<PathBuf>,
    searched: BTreeSet<PathBuf>,
}

impl<'a> Toolchains<'a> {
    pub fn new(files: &'a mut Files, home: &Path, private: &[PathBuf]) -> Self {
        let home = real_path(home);
        // The workspace may be the home folder itself.
        let private = private.iter().map(|it| real_path(it)).filter(|it| !home.starts_with(it));
        Self { files, private: private.collect(), home, searched: BTreeSet::new() }
    }

    /// Returns the entries of `path` that commands can use.
    pub(super) fn allow_all(&mut self, path: impl Iterator<Item = PathBuf>) -> Vec<PathBuf> {
        SYSTEM.split_whitespace().for_each(|folder| self.files.allow(folder, Access::Read));
        let named = NAMED_BY.split_whitespace().filter_map(std::env::var_os);
        let named = named.flat_map(|value| Vec::from_iter(std::env::split_paths(&value)));
        let managed: Vec<PathBuf> =
            MANAGED.split_whitespace().map(|it| self.home.join(it)).collect();
        for folder in named.chain(managed).filter(|it| it.is_absolute()) {
            self.allow(&folder);
        }
        // Without their links, which srt does not bring into a closed folder.
        path.filter(|folder| self.allow_programs_in(folder)).map(|it| real_path(&it)).collect()
    }

    /// Allows a program, and what it needs if it is part of an installation.
    pub fn allow_program(&mut self, program: &Path) {
        let Ok(real) = dunce::canonicalize(program) else { return };
        if !self.may_show(&real) {
            return;
        }
        self.files.add_links(program);
        if let Some(packages) = real.ancestors().filter(|it| it.ends_with("node_modules")).last() {
            self.allow(packages);
        } else if let Some(folder) = real.parent().filter(|it| it.ends_with("bin")) {
            self.allow_programs_in(folder);
        }
        self.allow(&real);
    }

    /// As [`Self::allow_program`]. People start an agent through a script of their own, so the
    /// programs that such a script names are allowed too.
    pub fn allow_launcher(&mut self, program: &Path) {
        self.allow_program(program);
        let is_small = program.metadata().is_ok_and(|it| it.len() < LONGEST_LAUNCHER);
        let script = is_small.then(|| std::fs::read_to_string(program).ok()).flatten();
        let script = script.filter(|it| it.starts_with("#!")).unwrap_or_default();
        for word in script.lines().filter_map(shlex::split).flatten() {
            let named = from_home(Path::new(&word), &self.home);
            if word.starts_with(['/', '~', '$']) && is_program(&named) {
                self.allow_program(&named);
            }
        }
    }

    fn allow_programs_in(&mut self, folder: &Path) -> bool {
        if !self.allow(folder) {
            return false;
        }
        let real = real_path(folder);
        if !self.searched.insert(real.clone()) {
            return true;
        }
        // A folder of shims lies in its version manager's, wherever that is.
        if let Some(prefix) = real.parent().filter(|it| {
            real.ends_with("shims") || (real.ends_with("bin") && self.is_installation(it))
        }) {
            self.allow(prefix);
            LOGINS.split(' ').for_each(|name| self.files.hide_if_visible(&prefix.join(name)));
        }
        // The system's links stay within the system, and there are hundreds.
        if real.parent() != Some(Path::new("/usr")) {
            let links = store::entries(&real).filter(|it| it.is_symlink() && is_program(it));
            links.for_each(|link| self.allow_program(&link));
        }
        true
    }

    fn is_installation(&self, prefix: &Path) -> bool {
        let names: Vec<_> =
            store::entries(prefix).filter_map(|it| Some(it.file_name()?.to_owned())).collect();
        prefix != self.home.join(".local")
            && names.iter().any(|name| is_in(INSTALLED, name))
            && !names.iter().any(|name| name == ".git")
    }

    fn allow(&mut self, path: &Path) -> bool {
        let Ok(real) = dunce::canonicalize(path) else { return false };
        if !self.may_show(&real) {
            return false;
        }
        self.files.add_links(path);
        if !self.files.access(&real).is_visible() {
            self.files.rules.insert(real, Access::Read);
        }
        true
    }

    fn may_show(&self, real: &Path) -> bool {
        let is_too_wide = self.home.starts_with(real) || real == Path::new("/tmp");
        !is_too_wide && !self.private.iter().any(|it| real.starts_with(it))
    }
}

/// mise's own config without its other sections, where people keep tokens.
pub(super) fn mise_tools(home: &Path) -> Option<String> {
    let source = std::fs::read_to_string(home.join(".config/mise/config.toml")).ok()?;
    let mut config: toml::Table = source.parse().ok()?;
    config.retain(|section, _| section == "tools");
    Some(config.to_string())
}

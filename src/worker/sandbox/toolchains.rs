//! The programs that a run's commands get: the system's, and those that the owner's PATH and
//! version managers lead to.

use crate::common::process::is_program;
use crate::common::typed::from_home;
use std::collections::BTreeSet;

use std::path::{Path, PathBuf};

use super::{Access, Files};
use crate::common::store::{self, real_path};

/// No sockets and nobody's own files are usually in these.
const SYSTEM: &str = "/bin /etc /gnu/store /lib /lib32 /lib64 /libx32 /nix/store /opt /sbin /snap \
    /sys /usr /var/cache/fontconfig /var/lib/ca-certificates /var/lib/gems /var/lib/texmf \
    /home/linuxbrew/.linuxbrew";

/// What version managers keep in the home folder. They hold programs, and no login.
const MANAGED: &str = ".asdf .tool-versions .fnm .ghcup .goenv .jenv .nodenv .nvm .opam .pyenv \
    .rbenv .rubies .rustup .rvm .sdkman/candidates .volta .cache/ms-playwright \
    .local/lib .local/pipx/shared";
const MANAGED_IN_XDG_DATA: &str = "fnm gem/ruby mise pipx/shared uv/python";
/// In a version manager's folder, what holds its installations.
const VERSIONS: [&str; 3] = ["installs", "node-versions", "versions"];

/// Variables that name a toolchain, or the certificates of a company's mirror.
pub(super) const NAMED_BY: &str = "ANDROID_HOME ASDF_DATA_DIR ASDF_DIR CPATH DEVELOPER_DIR \
    DOTNET_ROOT GOROOT HOMEBREW_PREFIX JAVA_HOME LIBRARY_PATH MISE_DATA_DIR NVM_DIR \
    PKG_CONFIG_PATH PYENV_ROOT RBENV_ROOT RUSTUP_HOME SDKROOT VOLTA_HOME CARGO_HTTP_CAINFO \
    CURL_CA_BUNDLE NODE_EXTRA_CA_CERTS PIP_CERT REQUESTS_CA_BUNDLE SSL_CERT_DIR SSL_CERT_FILE";

/// A folder with one of these beside its `bin` is an installation, not a folder of the owner's.
const INSTALLED: &str = "include lib lib64 libexec pyvenv.cfg";
/// Within an installation.
const CONFIGS: &str = ".condarc .netrc .npmrc etc/npmrc pip.conf";
const LOGIN_SIGNS: [&str; 6] = ["@", "auth", "key", "passw", "token", "/t/"];
/// Within a folder on the PATH, which may be a clone.
const OF_A_CLONE: &str = ".env .env.local .envrc .git";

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
        let mut managed = Vec::from_iter(MANAGED.split_whitespace().map(|it| self.home.join(it)));
        let data = xdg("XDG_DATA_HOME", ".local/share", &self.home);
        managed.extend(MANAGED_IN_XDG_DATA.split(' ').map(|it| data.join(it)));
        for folder in named.chain(managed).filter(|it| it.is_absolute()) {
            self.allow_installation(&folder);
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
        OF_A_CLONE.split(' ').for_each(|name| self.files.hide_if_visible(&real.join(name)));
        if let Some(prefix) =
            real.parent().filter(|it| *it != self.home && *it != self.home.join(".local"))
        {
            let parts = Vec::from_iter(
                INSTALLED.split(' ').map(|it| prefix.join(it)).filter(|it| it.exists()),
            );
            if real.ends_with("shims") && VERSIONS.iter().any(|it| prefix.join(it).is_dir()) {
                self.allow_installation(prefix);
            } else if real.ends_with("bin") && prefix.join(".git").exists() {
                // It may be a tool that is installed by cloning it, or a project of the owner's.
                parts.iter().for_each(|part| _ = self.allow(part));
            } else if real.ends_with("bin") && !parts.is_empty() {
                self.allow_installation(prefix);
            }
        }
        // The system's links stay within the system, and there are hundreds.
        if real.parent() != Some(Path::new("/usr")) {
            let links = store::entries(&real).filter(|it| it.is_symlink() && is_program(it));
            links.for_each(|link| self.allow_program(&link));
        }
        true
    }

    fn allow_installation(&mut self, folder: &Path) {
        if self.allow(folder) {
            self.hide_logins(folder);
            // As `versions/3.13` of pyenv, or `versions/node/v22` of nvm.
            let first = VERSIONS.iter().flat_map(|name| store::entries(&folder.join(name)));
            for installed in first.flat_map(|it| store::entries(&it).chain([it])) {
                self.hide_logins(&installed);
            }
        }
    }

    /// Only those with a login, since Yarn 1 stops at a config that srt keeps it from reading.
    fn hide_logins(&mut self, folder: &Path) {
        for file in CONFIGS.split(' ').map(|name| folder.join(name)) {
            let text = std::fs::read_to_string(&file).unwrap_or_default().to_lowercase();
            if LOGIN_SIGNS.iter().any(|sign| text.contains(sign)) {
                self.files.hide_if_visible(&file);
            }
        }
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
        let is_private = self.private.iter().any(|it| real.starts_with(it));
        // The owner may have made it readable.
        !is_too_wide && (!is_private || self.files.access(real).is_visible())
    }
}

/// mise's own config without its other sections, where people keep tokens.
pub(super) fn mise_tools(home: &Path) -> Option<String> {
    let source =
        std::fs::read_to_string(xdg("XDG_CONFIG_HOME", ".config", home).join("mise/config.toml"))
            .ok()?;
    let mut config: toml::Table = source.parse().ok()?;
    config.retain(|section, _| section == "tools");
    Some(config.to_string())
}

fn xdg(variable: &str, usual: &str, home: &Path) -> PathBuf {
    std::env::var_os(variable)
        .map(PathBuf::from)
        .filter(|it| it.is_absolute())
        .unwrap_or(home.join(usual))
}

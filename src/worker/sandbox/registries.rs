//! Which package registries the owner uses, learned from their package managers. These are
//! asked in the home folder, so a repository cannot add one. No login is carried over.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use serde_json::Value;
use url::Url;

use super::Settings;
use crate::common::process::find_program;
use crate::common::{Process, store};
use crate::worker::task::Task;

/// Prints each index as pip would use it, then the host that serves the default index's files.
const ASK_PIP: &str = "from pip._internal.commands import create_command
from pip._internal.models.index import PyPI
options, _ = create_command('install').parse_args([])
print(options.index_url, *options.extra_index_urls)
if options.index_url.rstrip('/') == PyPI.simple_url.rstrip('/'): print('https://' + PyPI.file_storage_domain)";

#[derive(Default)]
pub struct Registries {
    pub hosts: BTreeSet<String>,
    pub cargo_config: String,
    pub npm_config: String,
    pub variables: Vec<(String, String)>,
}

impl Registries {
    /// Only for the languages that the task's branch has a manifest of.
    pub fn of(settings: &Settings, task: &Task) -> Result<Self> {
        let tracked = task.git()?.args(["ls-files", "-z"]).text()?;
        let names: BTreeSet<&str> =
            tracked.split('\0').filter_map(|path| path.rsplit('/').next()).collect();
        let has = |manifests: &[&str]| manifests.iter().any(|name| names.contains(name));
        let (mut found, home) = (Self::default(), &settings.workspace.dirs.home);
        if has(&["Cargo.toml"]) {
            let moved = std::env::var_os("CARGO_HOME").map(PathBuf::from);
            found.cargo(&moved.unwrap_or(home.join(".cargo")), &task.folder);
        }
        if has(&["package.json"]) {
            found.npm(&ask(home, "npm", &["config", "list", "--json"]));
        }
        if has(&["yarn.lock"]) {
            found.allow(ask(home, "yarn", &["config", "get", "registry"]).trim());
        }
        if has(&["pyproject.toml", "setup.py", "requirements.txt", "Pipfile"]) {
            found.pip(&ask(home, "python3", &["-I", "-c", ASK_PIP]));
        }
        if has(&["go.mod"]) {
            found.go(&ask(home, "go", &["env", "GOPROXY", "GOSUMDB"]));
        }
        if has(&["Gemfile"]) {
            for line in ask(home, "gem", &["sources", "--list"]).lines() {
                found.allow(line);
            }
        }
        Ok(found)
    }

    fn set(&mut self, name: &str, value: &str) {
        self.variables.push((name.into(), value.into()));
    }

    /// Allows the URL's host, and returns the URL without a login.
    fn allow(&mut self, url: &str) -> Option<String> {
        let mut url = Url::parse(url.strip_prefix("sparse+").unwrap_or(url)).ok()?;
        url.set_username("").and(url.set_password(None)).ok()?;
        matches!(url.scheme(), "http" | "https").then(|| {
            self.hosts.insert(url.authority().to_owned());
            url.into()
        })
    }

    fn cargo(&mut self, cargo_home: &Path, folder: &Path) {
        // `<host>-<hash>/config.json` is the cached index of each registry that cargo has used.
        for index in store::entries(&cargo_home.join("registry/index")) {
            let name = index.file_name().unwrap_or_default().to_string_lossy();
            let about = std::fs::read(index.join("config.json")).unwrap_or_default();
            let about: Value = serde_json::from_slice(&about).unwrap_or_default();
            // An index that is a git repository would open a whole forge.
            if let Some(files) = about["dl"].as_str().filter(|_| !index.join(".git").exists()) {
                self.allow(&format!("https://{}", name.rsplit_once('-').unwrap_or_default().0));
                self.allow(files);
            }
        }
        let read = |name: &str| std::fs::read_to_string(cargo_home.join(name));
        let source = read("config").or_else(|_| read("config.toml")).unwrap_or_default();
        let mut config: toml::Table = source.parse().unwrap_or_default();
        // cargo still finds this file, above the task, and the sandbox is closed to what it names.
        let target = folder.join("target").display().to_string();
        for (key, variable, value) in [
            ("target-dir", "CARGO_TARGET_DIR", &*target),
            ("build-dir", "CARGO_BUILD_BUILD_DIR", &target),
            ("rustc-wrapper", "RUSTC_WRAPPER", ""),
        ] {
            if config.get("build").is_some_and(|build| build.get(key).is_some()) {
                self.set(variable, value);
            }
        }
        config.retain(|section, _| matches!(section, "source" | "registries"));
        let sections = config.iter_mut().filter_map(|(_, section)| section.as_table_mut());
        for (_, registry) in sections.flat_map(toml::Table::iter_mut) {
            let Some(registry) = registry.as_table_mut() else { continue };
            registry.retain(|key, value| match (key, value.as_str()) {
                ("registry" | "index", Some(url)) if url.starts_with("sparse+") => {
                    self.allow(url).map(|url| *value = format!("sparse+{url}").into()).is_some()
                }
                _ => matches!(key, "replace-with" | "directory" | "local-registry"),
            });
        }
        self.cargo_config = config.to_string();
    }

    fn npm(&mut self, settings: &str) {
        let settings: Value = serde_json::from_str(settings).unwrap_or_default();
        for (key, value) in settings.as_object().into_iter().flatten() {
            let kept = match value.as_str() {
                Some(url) if key == "registry" || key.ends_with(":registry") => self.allow(url),
                Some(path) if key == "cafile" => Some(path.to_owned()),
                _ => None,
            };
            self.npm_config.extend(kept.map(|value| format!("{key}={value}\n")));
        }
    }

    fn pip(&mut self, answer: &str) {
        let (indexes, files) = answer.split_once('\n').unwrap_or((answer, ""));
        self.allow(files);
        let indexes: Vec<String> = indexes.split(' ').filter_map(|url| self.allow(url)).collect();
        if let [main, extra @ ..] = &indexes[..] {
            self.set("PIP_INDEX_URL", main);
            self.set("PIP_EXTRA_INDEX_URL", &extra.join(" "));
            self.set("UV_DEFAULT_INDEX", main);
        }
    }

    fn go(&mut self, answer: &str) {
        let (proxies, checksums) = answer.split_once('\n').unwrap_or((answer, ""));
        let proxies: Vec<String> =
            proxies.split([',', '|']).filter_map(|url| self.allow(url)).collect();
        if !proxies.is_empty() {
            self.set("GOPROXY", &proxies.join(","));
        }
        if let Some(host) = checksums.split(['+', ' ']).next().filter(|host| host.contains('.')) {
            self.allow(&format!("https://{host}"));
        }
    }
}

/// A package manager that is missing or fails has no registry to tell of.
fn ask(home: &Path, program: &str, args: &[&str]) -> String {
    let Some(program) = find_program(program, std::env::var_os("PATH")) else {
        return String::new();
    };
    let quiet = [("npm_config_update_notifier", "false"), ("COREPACK_ENABLE_NETWORK", "0")];
    let question = Process::new(program).args(args).envs(quiet).dir(home);
    question.limit(Duration::from_secs(60)).text().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cargo_tells_its_hosts_and_keeps_its_tokens() {
        let home = tempfile::tempdir().unwrap();
        let files = crate::common::Confined::new(home.path());
        let about = br#"{"dl":"https://files.example/crates","api":"https://publish.example"}"#;
        files.write("registry/index/index.example-1949cf8c/config.json", about).unwrap();
        files.write("registry/index/forge.example-1ecc6299/config.json", about).unwrap();
        files.make_folder("registry/index/forge.example-1ecc6299/.git").unwrap();
        let config = "[build]\nrustc-wrapper = 'x'\n[registries.work]\n\
            index = 'sparse+https://me:pw@work.example:8443/'\ntoken = 'hunter2'";
        files.write("config.toml", config.as_bytes()).unwrap();

        let mut found = Registries::default();
        found.cargo(home.path(), Path::new("/task"));
        assert_eq!(found.variables, [("RUSTC_WRAPPER".into(), String::new())]);
        assert_eq!(
            Vec::from_iter(&found.hosts),
            ["files.example", "index.example", "work.example:8443"]
        );
        let config = "[registries.work]\nindex = \"sparse+https://work.example:8443/\"\n";
        assert_eq!(found.cargo_config, config);
    }

    #[test]
    fn npm_pip_and_go_tell_theirs() {
        let mut found = Registries::default();
        found.npm(r#"{"@a:registry":"https://me:pw@a.example/x/","proxy":"http://p.example"}"#);
        found.pip("https://b.example/simple\nhttps://c.example");
        found.go("https://d.example,direct\ne.example");
        assert_eq!(
            Vec::from_iter(&found.hosts),
            ["a.example", "b.example", "c.example", "d.example", "e.example"]
        );
        assert_eq!(found.npm_config, "@a:registry=https://a.example/x/\n");
    }
}

//! The indexes of pip and of uv. uv reads none of pip's settings, and writes its index into
//! `uv.lock`, so each keeps its own.

use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use toml::{Table, Value};

use super::{LONGEST_LOOKUP, Owner, Registries, is_newer_than, read, variable};
use crate::common::{store, text};

pub const MANIFESTS: &str = "pyproject.toml setup.py setup.cfg requirements.txt Pipfile \
    .python-version .pre-commit-config.yaml";

/// Prints each index as pip would use it, then the host that serves the default index's files.
/// A Python without pip has the one that it would put in a new `.venv`.
const ASK_PIP: &str = "try: import pip
except ImportError:
    import ensurepip, glob, sys, sysconfig
    for folder in ensurepip.__path__[0] + '/_bundled', sysconfig.get_config_var('WHEEL_PKG_DIR'):
        if folder: sys.path += glob.glob(folder + '/pip-*.whl')
from pip._internal.commands import create_command
from pip._internal.models.index import PyPI
options, _ = create_command('install').parse_args([])
print(options.index_url, *options.extra_index_urls)
if options.index_url.rstrip('/') == PyPI.simple_url.rstrip('/'): print('https://' + PyPI.file_storage_domain)";

/// The keys of `uv.toml` that decide what a lock file holds or how an index is reached.
const UV_KEYS: &str = "name default explicit format index-strategy exclude-newer native-tls \
    system-certs allow-insecure-host";
const UV_INDEX_VARIABLES: [&str; 4] =
    ["UV_DEFAULT_INDEX", "UV_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL"];

const VERSION: u32 = 1;
const KEPT_FOR: Duration = Duration::from_secs(7 * 24 * 60 * 60);

/// `lookups/uv/<hash of uv's settings>.json`
#[derive(Default, Serialize, Deserialize)]
struct Lookup {
    /// Without a login.
    urls: Vec<String>,
}

pub fn learn_pip(found: &mut Registries, owner: &Owner) {
    let answer = owner.ask("python3", &["-I", "-c", ASK_PIP]);
    let (indexes, files) = answer.split_once('\n').unwrap_or((&answer, ""));
    found.allow(files);
    let indexes: Vec<String> = indexes.split(' ').filter_map(|url| found.allow(url)).collect();
    if let [main, extra @ ..] = &indexes[..] {
        found.set("PIP_INDEX_URL", main);
        found.set("PIP_EXTRA_INDEX_URL", &extra.join(" "));
        // For a uv that the agent installs with pip.
        if owner.program("uv").is_none() && !files.starts_with("https://") {
            found.uv = toml::toml! { index-url = (main.as_str()) }.to_string();
        }
    }
}

pub fn learn_uv(found: &mut Registries, owner: &Owner) {
    if owner.program("uv").is_none() {
        return;
    }
    let user = owner.dirs.config.with_file_name("uv").join("uv.toml");
    let files = match variable("UV_CONFIG_FILE") {
        Some(only) => vec![only.into()],
        None => vec![Path::new("/etc/uv/uv.toml").to_owned(), user],
    };
    let tables = files.iter().flat_map(|file| read(file).parse::<Table>().unwrap_or_default());
    let mut settings = Table::from_iter(tables);
    keep_indexes(found, &mut settings);
    found.uv = settings.to_string();
    for name in UV_INDEX_VARIABLES {
        let Some(indexes) = variable(name) else { continue };
        let kept = Vec::from_iter(indexes.split(' ').filter_map(|it| allow_named(found, it)));
        found.set(name, &kept.join(" "));
    }
    found.inherit("UV_INDEX_STRATEGY UV_EXCLUDE_NEWER UV_NATIVE_TLS UV_SYSTEM_CERTS");

    let hash = Sha256::digest(format!("{settings}{:?}", found.variables));
    let file = owner.lookups("uv").join(format!("{}.json", text::hex(&hash[..8])));
    let known: Lookup = store::read_json_or_default(&file, VERSION).unwrap_or_default();
    known.urls.iter().for_each(|url| drop(found.allow(url)));
    if known.urls.is_empty() || !is_newer_than(&file, KEPT_FOR) {
        let (indexes, files) = look_up(owner);
        let urls = indexes.iter().chain(&files).filter_map(|url| found.allow(url)).collect();
        // Offline, uv can tell only the indexes. If this write fails, uv is just asked again.
        if !files.is_empty() {
            let _ = store::write_json(&file, VERSION, &Lookup { urls });
        }
    }
}

/// uv's indexes with its built-in one, and the files of a package that every mirror has.
fn look_up(owner: &Owner) -> (Vec<String>, Vec<String>) {
    let resolve = |wanted: &str, args: &[&str]| {
        let common = ["pip", "compile", "-", "--no-header", "--no-cache", "--no-deps"];
        // Not in the home folder, where uv would take a `pyproject.toml` for the project.
        let uv = owner.program("uv").map(|uv| uv.args(common).args(args).dir("/").input(wanted));
        let uv = uv.map(|uv| uv.env("UV_HTTP_RETRIES", "0").limit(LONGEST_LOOKUP));
        let answer = uv.and_then(|uv| uv.text().ok()).unwrap_or_default();
        let urls = answer.split([' ', '"', '\n']).filter(|word| word.starts_with("http"));
        urls.map(str::to_owned).collect()
    };
    (
        resolve("", &["--emit-index-url", "--offline"]),
        resolve("pip", &["--format", "pylock.toml", "--only-binary", ":all:"]),
    )
}

fn keep_indexes(found: &mut Registries, settings: &mut Table) {
    settings.retain(|key, value| match key {
        "index" | "url" | "index-url" | "extra-index-url" | "pip" => keep_urls(found, value),
        _ => text::is_in(UV_KEYS, key),
    });
}

/// Returns whether anything of use is left.
fn keep_urls(found: &mut Registries, value: &mut Value) -> bool {
    match value {
        Value::String(url) => found.allow(url).map(|kept| *url = kept).is_some(),
        Value::Array(items) => {
            items.retain_mut(|item| keep_urls(found, item));
            true
        }
        Value::Table(table) => {
            let had_url = table.contains_key("url");
            keep_indexes(found, table);
            table.contains_key("url") == had_url
        }
        _ => false,
    }
}

/// `URL` or `NAME=URL`.
fn allow_named(found: &mut Registries, index: &str) -> Option<String> {
    match index.split_once('=').filter(|(name, _)| !name.contains(':')) {
        Some((name, url)) => Some(format!("{name}={}", found.allow(url)?)),
        None => found.allow(index),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn uv_keeps_its_indexes_and_loses_its_logins() {
        let mut found = Registries::default();
        let mut settings = toml::toml! {
            cache-dir = "/elsewhere"
            index = [{ name = "a", url = "https://me:pw@a.example/", default = true }, { url = "/x" }]
            [pip]
            extra-index-url = ["https://b.example/simple?token=hunter2"]
        };
        keep_indexes(&mut found, &mut settings);
        let kept = toml::toml! {
            index = [{ name = "a", url = "https://a.example/", default = true }]
            [pip]
            extra-index-url = ["https://b.example/simple"]
        };
        assert_eq!(settings, kept);
        let named = allow_named(&mut found, "c=https://me:pw@c.example/");
        assert_eq!(named.as_deref(), Some("c=https://c.example/"));
        assert_eq!(Vec::from_iter(&found.hosts), ["a.example", "b.example", "c.example"]);
    }
}

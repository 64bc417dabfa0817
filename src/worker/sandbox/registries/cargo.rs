//! cargo's registries. Each has an index, which names the host that serves its files.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::Value;
use toml::Table;
use url::Url;

use super::{LONGEST_LOOKUP, Owner, Registries, is_newer_than, read, side_by_side, variable};
use crate::common::store;
use crate::worker::task::slug;

/// cargo's own name for its default registry.
const DEFAULT: &str = "crates-io";
/// A private registry that wants a login never answers, and one behind a VPN may hang.
const PAUSE: Duration = Duration::from_secs(60 * 60);

pub fn learn(found: &mut Registries, owner: &Owner) {
    let home = variable("CARGO_HOME").map_or(owner.dirs.home.join(".cargo"), PathBuf::from);
    let config = ["config", "config.toml"].map(|name| home.join(name));
    let config = config.iter().find(|file| file.exists()).map(|file| read(file));
    let mut config: Table = config.unwrap_or_default().parse().unwrap_or_default();
    if let Some(file) = config.get("http").and_then(|http| http.get("cainfo")?.as_str()) {
        found.set("CARGO_HTTP_CAINFO", file);
        found.certificates.push(file.into());
    }
    add_variables(&mut config, std::env::vars_os().filter_map(as_text));
    keep_registries(found, &mut config);

    let own_home = owner.lookups("cargo");
    let mut known = allow_indexes(found, &home);
    known.extend(allow_indexes(found, &own_home));
    side_by_side(unknown(&config, &known), |name| look_up(owner, name, &config, &own_home));
    allow_indexes(found, &own_home);
    found.cargo = config.to_string();
}

fn as_text((name, value): (std::ffi::OsString, std::ffi::OsString)) -> Option<(String, String)> {
    name.into_string().ok().zip(value.into_string().ok())
}

/// Registries that only the owner's environment defines.
fn add_variables(config: &mut Table, variables: impl Iterator<Item = (String, String)>) {
    for (name, index) in variables {
        let name = name.strip_prefix("CARGO_REGISTRIES_").and_then(|it| it.strip_suffix("_INDEX"));
        let Some(name) = name.map(str::to_lowercase) else { continue };
        let all = config.entry("registries").or_insert(Table::new().into());
        // The variable does not tell `-` from `_`.
        for name in BTreeSet::from([name.replace('_', "-"), name]) {
            let registry = Table::from_iter([("index".into(), index.as_str().into())]);
            all.as_table_mut().map(|all| all.insert(name, registry.into()));
        }
    }
}

fn keep_registries(found: &mut Registries, config: &mut Table) {
    config.retain(|section, _| matches!(section, "source" | "registries"));
    let sections = config.iter_mut().filter_map(|(_, section)| section.as_table_mut());
    for (_, registry) in sections.flat_map(Table::iter_mut) {
        let Some(registry) = registry.as_table_mut() else { continue };
        registry.retain(|key, value| match (key, value.as_str()) {
            ("registry" | "index", Some(url)) if url.starts_with("sparse+") => {
                found.allow(url).map(|url| *value = format!("sparse+{url}").into()).is_some()
            }
            _ => matches!(key, "replace-with" | "directory" | "local-registry"),
        });
    }
}

/// Allows each registry that a cargo with this home has used, and returns their indexes' hosts.
fn allow_indexes(found: &mut Registries, cargo_home: &Path) -> BTreeSet<String> {
    let mut hosts = BTreeSet::new();
    // Each folder is `<host>-<hash>`.
    for index in store::entries(&cargo_home.join("registry/index")) {
        let name = index.file_name().unwrap_or_default().to_string_lossy();
        let about: Value =
            serde_json::from_str(&read(&index.join("config.json"))).unwrap_or_default();
        // An index that is a git repository would open a whole forge.
        if let Some(files) = about["dl"].as_str().filter(|_| !index.join(".git").exists()) {
            let host = name.rsplit_once('-').unwrap_or_default().0;
            found.allow(&format!("https://{host}"));
            found.allow(files);
            hosts.insert(host.to_owned());
        }
    }
    hosts
}

/// The names of the registries whose index no cargo has fetched yet.
fn unknown<'a>(config: &'a Table, known: &BTreeSet<String>) -> Vec<&'a str> {
    let hosts = |section: &str, key: &'static str| {
        let all = config.get(section).and_then(toml::Value::as_table).into_iter().flatten();
        all.filter_map(move |(name, it)| {
            let url = Url::parse(it.get(key)?.as_str()?.strip_prefix("sparse+")?).ok()?;
            Some((name.as_str(), url.host_str()?.to_owned()))
        })
    };
    let all = || hosts("registries", "index").chain(hosts("source", "registry"));
    let mirror = config.get("source").and_then(|it| it.get(DEFAULT)?.get("replace-with")?.as_str());
    let is_default_unknown = match mirror {
        Some(mirror) => all().any(|(name, host)| name == mirror && !known.contains(&host)),
        None => known.iter().all(|known| all().any(|(_, host)| host == *known)),
    };
    let named = hosts("registries", "index").filter(|(_, host)| !known.contains(host));
    named.map(|(name, _)| name).chain(is_default_unknown.then_some(DEFAULT)).collect()
}

/// Has cargo resolve a dependency, for which it fetches the index's `config.json` and keeps it.
/// It does not matter whether the registry has that package.
fn look_up(owner: &Owner, registry: &str, config: &Table, own_home: &Path) -> Option<()> {
    let project = own_home.join("projects").join(slug(registry));
    let (manifest, cargo) = (project.join("Cargo.toml"), owner.program("cargo")?);
    if registry != DEFAULT && is_newer_than(&manifest, PAUSE) {
        return None;
    }
    let text = toml::toml! {
        [package]
        name = "lookup"
        version = "0.0.0"
        [lib]
        path = "lib.rs"
        [workspace]
        [dependencies]
        libc = { version = "=0.0.0", registry = registry }
    };
    store::write_atomic(&manifest, text.to_string().as_bytes()).ok()?;
    store::write_atomic(&own_home.join("config.toml"), config.to_string().as_bytes()).ok()?;
    let cargo = cargo.arg("generate-lockfile").dir(project).env("CARGO_HOME", own_home);
    cargo.env("CARGO_NET_RETRY", "0").limit(LONGEST_LOOKUP).run().ok()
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
        let (mut found, mut config) = (Registries::default(), config.parse().unwrap());

        let variable = ("CARGO_REGISTRIES_CI_INDEX".into(), "sparse+https://ci.example/".into());
        add_variables(&mut config, [variable].into_iter());
        keep_registries(&mut found, &mut config);
        let known = allow_indexes(&mut found, home.path());
        assert_eq!(
            Vec::from_iter(&found.hosts),
            ["ci.example", "files.example", "index.example", "work.example:8443"]
        );
        let kept = "[registries.ci]\nindex = 'sparse+https://ci.example/'\n\
            [registries.work]\nindex = 'sparse+https://work.example:8443/'";
        assert_eq!(config, kept.parse().unwrap());

        assert_eq!(BTreeSet::from_iter(unknown(&config, &known)), ["ci", "work"].into());
        let known = ["ci.example".into(), "work.example".into()].into();
        assert_eq!(unknown(&config, &known), [DEFAULT]);
    }
}

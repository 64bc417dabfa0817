//! The registries of npm, pnpm, Yarn and corepack.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::{Owner, Registries, read, side_by_side, variable};
use crate::worker::sandbox::manifests::Manifests;

/// The keys of `.yarnrc.yml` that say how to reach a registry, and hold no login.
const YARN_KEYS: [&str; 3] = ["unsafeHttpWhitelist", "httpsCaFilePath", "enableStrictSsl"];
const YARN_REGISTRY: &str = "npmRegistryServer";

pub fn uses_pnpm(manifests: &Manifests) -> bool {
    manifests.has("pnpm-lock.yaml pnpm-workspace.yaml")
        || manifests.text("package.json").contains("pnpm")
}

pub fn learn(found: &mut Registries, owner: &Owner) {
    let manifests = owner.manifests;
    let is_yarn_1 =
        manifests.has("yarn.lock") && !manifests.text("yarn.lock").contains("\n__metadata:");
    let list = ["config", "list", "--json"];
    let [npm, pnpm, yarn_1] = side_by_side(
        [
            ("npm", list, true),
            ("pnpm", list, uses_pnpm(manifests)),
            ("yarn", ["config", "get", "registry"], is_yarn_1),
        ],
        |(program, args, is_used)| if is_used { owner.ask(program, &args) } else { String::new() },
    )
    .try_into()
    .unwrap_or_default();
    let mut settings = npm_settings(found, &npm);
    settings.extend(npm_settings(found, &pnpm));
    found.npm = settings.iter().map(|(key, value)| format!("{key}={value}\n")).collect();
    found.certificates.extend(settings.get("cafile").map(Into::into));

    // With it, corepack fetches Yarn from the registry too, and not from Yarn's web site.
    let registry = settings.get("registry");
    let for_corepack = variable("COREPACK_NPM_REGISTRY").and_then(|url| found.allow(&url));
    if let Some(url) = for_corepack.as_ref().or(registry) {
        found.set("COREPACK_NPM_REGISTRY", url.trim_end_matches('/'));
    }
    found.inherit("COREPACK_INTEGRITY_KEYS");

    // Here and below, the variable would outrank the project's own setting.
    let sets = |file, key| manifests.text(file).lines().any(|line| line.starts_with(key));
    if let Some(url) = found.allow(yarn_1.trim()).as_ref().or(registry)
        && is_yarn_1
        && !sets(".yarnrc", "registry")
        && !sets(".npmrc", "registry")
    {
        found.set("YARN_REGISTRY", url);
    }

    // A later Yarn is not asked: outside a project, `yarn` is often version 1 or not installed.
    let own = serde_saphyr::from_str(&read(&owner.dirs.home.join(".yarnrc.yml")));
    let mut own: Map<String, Value> = own.unwrap_or_default();
    own.extend(variable("YARN_NPM_REGISTRY_SERVER").map(|url| (YARN_REGISTRY.into(), url.into())));
    let yarn = yarn_settings(found, &own, registry);
    // For a sandbox with no home folder to put the file in.
    if !sets(".yarnrc.yml", YARN_REGISTRY) {
        yarn[YARN_REGISTRY].as_str().inspect(|url| found.set("YARN_NPM_REGISTRY_SERVER", url));
    }
    found.certificates.extend(yarn["httpsCaFilePath"].as_str().map(Into::into));
    // JSON is YAML.
    found.yarn = yarn.to_string();
}

fn npm_settings(found: &mut Registries, listed: &str) -> BTreeMap<String, String> {
    let listed: Map<String, Value> = serde_json::from_str(listed).unwrap_or_default();
    let keep = |(key, value): (String, Value)| {
        let kept = match value.as_str()? {
            url if key == "registry" || key.ends_with(":registry") => found.allow(url)?,
            path if key == "cafile" => path.to_owned(),
            _ => return None,
        };
        Some((key, kept))
    };
    listed.into_iter().filter_map(keep).collect()
}

/// For Yarn 2 and later. Where the owner has chosen no registry for it, it gets npm's.
fn yarn_settings(found: &mut Registries, own: &Map<String, Value>, npm: Option<&String>) -> Value {
    let mut allow = |url: Option<&Value>| found.allow(url?.as_str()?);
    let mut kept = own.clone();
    kept.retain(|key, _| YARN_KEYS.contains(&key.as_str()));
    let registry = allow(own.get(YARN_REGISTRY)).or(npm.cloned());
    kept.extend(registry.map(|url| (YARN_REGISTRY.into(), url.into())));
    let scopes = own.get("npmScopes").and_then(Value::as_object).into_iter().flatten();
    let scopes = scopes.filter_map(|(name, scope)| {
        Some((name.clone(), json!({YARN_REGISTRY: allow(scope.get(YARN_REGISTRY))?})))
    });
    kept.insert("npmScopes".into(), Map::from_iter(scopes).into());
    kept.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn npm_and_yarn_tell_their_registries_and_keep_their_tokens() {
        let mut found = Registries::default();
        let listed = r#"{"@a:registry":"https://me:pw@a.example/x/","proxy":"http://p.example"}"#;
        let npm = npm_settings(&mut found, listed);
        assert_eq!(npm, [("@a:registry".into(), "https://a.example/x/".into())].into());

        let own = "npmAuthToken: hunter2\nnpmScopes:\n  b:\n    npmAuthToken: hunter2\n    \
            npmRegistryServer: https://b.example";
        let own = serde_saphyr::from_str(own).unwrap();
        assert_eq!(
            yarn_settings(&mut found, &own, npm.values().next()),
            json!({"npmRegistryServer": "https://a.example/x/",
                "npmScopes": {"b": {"npmRegistryServer": "https://b.example/"}}})
        );
        assert_eq!(Vec::from_iter(&found.hosts), ["a.example", "b.example"]);
    }
}

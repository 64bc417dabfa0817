//! Go's module proxies and checksum database.

use serde_json::Value;

use super::{Owner, Registries};

/// Without these, Go would ask the public checksum database about a private mirror's modules.
const PRIVATE: [&str; 3] = ["GOPRIVATE", "GONOPROXY", "GONOSUMDB"];

pub fn learn(found: &mut Registries, owner: &Owner) {
    let question = [&["env", "-json", "GOPROXY", "GOSUMDB"][..], &PRIVATE].concat();
    keep(found, &serde_json::from_str(&owner.ask("go", &question)).unwrap_or_default());
}

fn keep(found: &mut Registries, settings: &Value) {
    let setting = |name: &str| settings[name].as_str().filter(|value| !value.is_empty());
    let proxies = setting("GOPROXY").unwrap_or_default().split([',', '|']);
    let proxies = Vec::from_iter(proxies.filter_map(|proxy| match proxy {
        // It works for the hosts that the owner allows, and a refusal names the others.
        "direct" => Some(proxy.to_owned()),
        _ => allow(found, proxy),
    }));
    if !proxies.is_empty() {
        found.set("GOPROXY", &proxies.join(","));
    }
    // `off`, or `HOST[+KEY] [URL]`.
    match setting("GOSUMDB").map(|value| value.split_once(' ').unwrap_or((value, ""))) {
        Some((name, "")) => {
            allow(found, name.split('+').next().unwrap_or_default());
            found.set("GOSUMDB", name);
        }
        Some((name, url)) => {
            allow(found, url).inspect(|url| found.set("GOSUMDB", &format!("{name} {url}")));
        }
        None => {}
    }
    for name in PRIVATE {
        setting(name).inspect(|value| found.set(name, value));
    }
}

/// Go takes a bare host for an HTTPS address.
fn allow(found: &mut Registries, address: &str) -> Option<String> {
    let is_bare = address.contains('.') && !address.contains("://");
    found.allow(&if is_bare { format!("https://{address}") } else { address.to_owned() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn go_tells_its_proxies_and_which_modules_are_private() {
        let mut found = Registries::default();
        let settings = serde_json::json!({"GOPROXY": "https://me:pw@a.example|b.example,direct",
            "GOSUMDB": "c.example+key", "GONOSUMDB": "*.corp", "GOPRIVATE": ""});
        keep(&mut found, &settings);
        assert_eq!(Vec::from_iter(&found.hosts), ["a.example", "b.example", "c.example"]);
        assert_eq!(
            Vec::from_iter(found.variables.values()),
            ["*.corp", "https://a.example/,https://b.example/,direct", "c.example+key"]
        );
    }
}

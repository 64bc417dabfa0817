//! The real cargo and npm fetch from a registry on loopback, behind the real guard and sandbox.

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::json;
use sha2::{Digest, Sha256};
use tiny_http::{Response, Server};

use super::real::Real;
use crate::support::{Step, write};

/// Serves the files of a folder.
struct Registry {
    url: String,
    folder: PathBuf,
    server: Arc<Server>,
}

impl Registry {
    fn start(real: &Real) -> Self {
        let (server, folder) =
            (Arc::new(Server::http("127.0.0.1:0").unwrap()), real.root.join("registry"));
        let url = format!("http://{}", server.server_addr());
        let registry = Self { url, folder: folder.clone(), server: server.clone() };
        std::thread::spawn(move || {
            for request in server.incoming_requests() {
                let _ = match std::fs::read(folder.join(&request.url()[1..])) {
                    Ok(bytes) => request.respond(Response::from_data(bytes)),
                    Err(_) => request.respond(Response::empty(404)),
                };
            }
        });
        registry
    }

    /// Packs the files below `top` into an archive of this name, and returns its SHA-256.
    fn pack(&self, real: &Real, name: &str, top: &str, files: &[(&str, &str)]) -> String {
        files.iter().for_each(|(path, text)| write(self.folder.join(top).join(path), text));
        real.sh(&self.folder, &format!("COPYFILE_DISABLE=1 tar czf {name} {top}"));
        let hash = Sha256::digest(std::fs::read(self.folder.join(name)).unwrap());
        hash.iter().map(|byte| format!("{byte:02x}")).collect()
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

#[test]
fn cargo_test_works_in_a_fresh_worktree() {
    let mut real = Real::new();
    // The toolchain's own folder, since rustup would look for it in the empty home.
    let toolchain = std::path::Path::new(env!("CARGO")).parent().unwrap();
    let path =
        format!("{}:{}:{}", real.bin.display(), toolchain.display(), real.env["PATH"].display());
    real.demo.set("PATH", path);
    let registry = Registry::start(&real);
    let manifest = |name: &str| format!("[package]\nname = '{name}'\nversion = '1.0.0'\n");
    let files = [("Cargo.toml", &*manifest("tiny")), ("src/lib.rs", "pub const N: u8 = 7;")];
    let hash = registry.pack(&real, "tiny.crate", "tiny-1.0.0", &files);
    let entry = json!({"name": "tiny", "vers": "1.0.0", "deps": [], "cksum": hash, "features": {}});
    write(registry.folder.join("ti/ny/tiny"), &entry.to_string());
    let downloads = json!({"dl": format!("{}/{{crate}}.crate", registry.url)});
    write(registry.folder.join("config.json"), &downloads.to_string());
    let config = format!(
        "[registries.work]\nindex = 'sparse+{}/'\n[build]\ntarget-dir = 'all-targets'",
        registry.url
    );
    write(real.home.join(".cargo/config.toml"), &config);
    let dependency = "[dependencies]\ntiny = { version = '1', registry = 'work' }";
    real.push_main(&[
        ("Cargo.toml", &(manifest("demo") + dependency)),
        ("src/lib.rs", "extern crate tiny; #[test] fn seven() { assert_eq!(tiny::N, 7) }"),
    ]);

    real.model.will([Step::bash("cargo test --lib")]);
    real.agw(&["wi-demo-1", "--prompt", "Test"]).ok();
    let tested = real.model.result_of("cargo test");
    assert!(tested.text.contains("1 passed"), "{}", tested.text);
    assert_eq!(real.sh(&real.home, "ls -A .cargo"), "config.toml");
}

#[test]
fn npm_ci_works_in_a_fresh_worktree_without_the_owners_login() {
    let real = Real::new();
    let registry = Registry::start(&real);
    let tiny = json!({"name": "tiny", "version": "1.0.0"}).to_string();
    let files = [("package.json", &*tiny), ("index.js", "console.log('tiny is here')")];
    registry.pack(&real, "tiny.tgz", "package", &files);
    let login = format!("{}/:_authToken=dummy-npm-token", &registry.url["http:".len()..]);
    write(real.home.join(".npmrc"), &format!("registry={}/\n{login}\n", registry.url));
    let dependencies = json!({"tiny": "1.0.0"});
    let manifest = json!({"dependencies": dependencies, "scripts": {"test": "node test.js"}});
    let lock = json!({"lockfileVersion": 3, "packages": {
        "": {"dependencies": dependencies},
        "node_modules/tiny": {"version": "1.0.0", "resolved": format!("{}/tiny.tgz", registry.url)},
    }});
    real.push_main(&[
        ("package.json", &manifest.to_string()),
        ("package-lock.json", &lock.to_string()),
        ("test.js", "require('tiny'); require('child_process').execSync('cat ~/.npmrc $npm_config_userconfig >&2; true')"),
    ]);

    real.model.will([Step::bash("npm ci && npm test")]);
    real.agw(&["wi-demo-1", "--prompt", "Test"]).ok();
    let tested = real.model.result_of("npm ci");
    assert!(tested.text.contains("tiny is here"), "{}", tested.text);
    assert!(tested.text.contains("registry=") && !real.model_saw("dummy-npm-token"));
}

//! The real package managers fetch from the owner's mirrors, on loopback, behind the real guard and sandbox.

use serde_json::json;

use super::real::Real;
use super::registry::Registry;
use crate::support::{Step, write};

#[test]
fn cargo_test_works_in_a_fresh_worktree() {
    let real = Real::new().with_cargo();
    // This cargo has never been used, and only the index says where the files are.
    let (registry, files) = (Registry::start(&real), Registry::start(&real));
    registry.add_crate(&real, "tiny", "1.0.0", &[("src/lib.rs", "pub const N: u8 = 7;")]);
    registry.serve_crates_from(&files);
    let manifest = |name: &str| format!("[package]\nname = '{name}'\nversion = '1.0.0'\n");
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

#[test]
fn yarn_4_gets_a_scope_from_the_owners_mirror_without_the_login() {
    let real = Real::new().with_tool("yarn");
    let registry = Registry::start(&real);
    let mut tiny = json!({"name": "@corp/tiny", "version": "1.0.0"});
    let files = [("package.json", &*tiny.to_string()), ("index.js", "console.log('tiny is here')")];
    registry.pack(&real, "tiny.tgz", "package", &files);
    tiny["dist"] = json!({"tarball": format!("{}/tiny.tgz", registry.url)});
    let about = json!({"name": "@corp/tiny", "dist-tags": {"latest": "1.0.0"},
        "versions": {"1.0.0": tiny}, "time": {"1.0.0": "2020-01-01T00:00:00Z"}});
    write(registry.folder.join("@corp%2ftiny"), &about.to_string());
    let settings = format!(
        "unsafeHttpWhitelist: [127.0.0.1]\nnpmScopes:\n  corp:\n    npmRegistryServer: {}\n    \
        npmAuthToken: dummy-yarn-token\n",
        registry.url
    );
    write(real.home.join(".yarnrc.yml"), &settings);
    let scripts = json!({"test": "node test.js && cat $HOME/.yarnrc.yml"});
    let manifest = json!({"dependencies": {"@corp/tiny": "1.0.0"}, "scripts": scripts});
    real.push_main(&[
        ("package.json", &manifest.to_string()),
        ("yarn.lock", ""),
        ("test.js", "require('@corp/tiny')"),
    ]);

    real.model.will([Step::bash("yarn install && yarn test")]);
    real.agw(&["wi-demo-1", "--prompt", "Test"]).ok();
    let tested = real.model.result_of("yarn install").text;
    assert!(tested.contains("tiny is here") && tested.contains("npmScopes"), "{tested}");
    assert!(!real.model_saw("dummy-yarn-token"));
}

#[test]
fn uv_uses_its_own_mirror_whose_files_are_elsewhere() {
    let real = Real::new().with_tool("uv");
    let (index, files) = (Registry::start(&real), Registry::start(&real));
    // uv is asked where the mirror has pip.
    for name in ["pip", "tiny"] {
        let (wheel, info) = (format!("{name}-1-py3-none-any.whl"), format!("{name}-1.dist-info"));
        let about = format!("Metadata-Version: 2.1\nName: {name}\nVersion: 1\n");
        write(files.folder.join(&info).join("METADATA"), &about);
        write(
            files.folder.join(&info).join("WHEEL"),
            "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
        );
        write(files.folder.join(&info).join("RECORD"), "");
        write(files.folder.join(format!("{name}.py")), &format!("print('{name} is here')"));
        real.sh(&files.folder, &format!("python3 -m zipfile -c {wheel} {name}.py {info}"));
        let link = format!("<a href='{}/{wheel}'>{wheel}</a>", files.url);
        write(index.folder.join(name).join("index.html"), &link);
    }
    let with_login = index.url.replace("//", "//me:dummy-uv-password@");
    let settings = format!("[[index]]\nurl = '{with_login}'\ndefault = true");
    write(real.home.join(".config/uv/uv.toml"), &settings);
    real.push_main(&[
        ("pyproject.toml", "[project]\nname = 'demo'\nversion = '1'\ndependencies = ['tiny']"),
        ("check.py", "import os, tiny\nos.system('env; cat uv.lock $XDG_CONFIG_DIRS/uv/*')"),
    ]);

    real.model.will([Step::bash("uv run check.py")]);
    real.agw(&["wi-demo-1", "--prompt", "Test"]).ok();
    let tested = real.model.result_of("uv run").text;
    assert!(tested.contains("tiny is here") && tested.contains("default = true"), "{tested}");
    assert!(!real.model_saw("dummy-uv-password"));
    assert!(!real.sh(&real.home, "cat .cache/agw/lookups/uv/*").contains("password"));
}

#[test]
fn an_installed_toolchain_stands_in_for_a_pinned_one() {
    let mut real = Real::new();
    let (rustup, cargo) = (real.home.join(".rustup"), std::path::Path::new(env!("CARGO")));
    write(rustup.join("settings.toml"), "version = '12'\ndefault_toolchain = 'mine'\n");
    let link = format!(
        "mkdir toolchains; ln -s '{}' toolchains/mine",
        cargo.ancestors().nth(2).unwrap().display()
    );
    real.sh(&rustup, &link);
    real.push_main(&[("rust-toolchain.toml", "[toolchain]\nchannel = '1.61.0'")]);
    // Behind rustup's own programs, so that they choose, and for the sandbox to show the toolchain.
    let path = format!("{}:{}", real.env["PATH"].display(), cargo.parent().unwrap().display());
    real.demo.set("PATH", path);

    real.model.will([Step::bash("cargo --version")]);
    let ran = real.agw(&["wi-demo-1", "--prompt", "Test"]).ok();
    ran.says("so mine is used").says("rustup toolchain install 1.61.0");
    let said = real.model.result_of("cargo --version").text;
    assert!(said.starts_with("cargo 1."), "{said}");
    assert!(real.model_saw("pins Rust 1.61.0, which is not installed"));
    assert_eq!(real.sh(&rustup, "ls toolchains"), "mine");
}

//! Small projects install, test and commit with no config, through each real harness. All but Go's
//! dependencies come from the public registries, which agw learns from the package managers.

use serde_json::json;

use super::real::Real;
use super::registry::Registry;
use crate::support::{Step, write};
use crate::tickets::codex::exec;

/// A project whose test fails until the agent has changed `41` to `42` in `file`.
struct Fix<'a> {
    file: &'a str,
    /// Each with something that it must print.
    commands: &'a [(&'a str, &'a str)],
    /// Those that the commit must have besides `file`, and it may have no other.
    lock_files: &'a [&'a str],
}

impl Fix<'_> {
    /// Codex's task comes second, so it also shows that the first one's cache does no harm.
    #[track_caller]
    fn works(&self, mut real: Real) -> Real {
        real.demo.use_real_codex(&real.model);
        for harness in ["claude", "codex"] {
            let task = format!("adhoc-demo-{harness}");
            let run = if harness == "claude" { Step::bash } else { exec };
            let edit =
                format!("sed -e s/41/42/ {0} >_scratch/new && cp _scratch/new {0}", self.file);
            real.model.will([run(&edit)]);
            real.model.will(self.commands.iter().map(|(command, _)| run(command)));
            real.model.will([run("git add -A && git commit -m 'Correct the answer'")]);
            let ran = real.agw(&[&task, "--harness", harness, "--prompt", "Fix it"]).ok();

            for (command, printed) in self.commands {
                let said = real.model.result_of(command).text;
                assert!(said.contains(printed), "{harness}: {command}: {said}\n{}", ran.stderr);
            }
            assert!(!ran.stderr.contains("allowed_hosts"), "{harness}: {}", ran.stderr);
            let mut files = [&[self.file], self.lock_files].concat();
            files.sort();
            let log = ["log", "--format=%s", "--name-only", "-1", &format!("agw/{task}")];
            assert_eq!(
                real.git(&real.clone, &log),
                format!("Correct the answer\n\n{}", files.join("\n")),
                "{harness}: {}",
                real.model.result_of("git commit").text
            );
            assert_eq!(real.git(real.task(&task), &["status", "--short"]), "");
        }
        real
    }
}

fn online() -> Real {
    Real::new().online()
}

#[test]
fn cargo_that_has_never_been_used() {
    let real = online().with_cargo();
    real.push_main(&[
        (".gitignore", "/target\n"),
        ("Cargo.toml", "[package]\nname = 'demo'\nedition = '2021'\n[dependencies]\nitoa = '1'"),
        ("src/lib.rs", "pub const ANSWER: u8 = 41;\n"),
        (
            "tests/it.rs",
            "#[test] fn it() { assert_eq!(itoa::Buffer::new().format(demo::ANSWER), \"42\") }",
        ),
    ]);
    let commands = &[("cargo test --test it", "1 passed")];
    let real = Fix { file: "src/lib.rs", commands, lock_files: &["Cargo.lock"] }.works(real);
    assert!(!real.home.join(".cargo").exists());
}

/// A project with `answer.js` and a test of it that needs a package.
fn push_node_project(real: &Real, mut manifest: serde_json::Value, files: &[(&str, &str)]) {
    manifest["scripts"]["test"] = "node test.js".into();
    manifest["dependencies"]["ms"] = "2.1.3".into();
    let test = "console.log('the answer is', require('ms')(require('./answer')))";
    let manifest = format!("{manifest:#}\n");
    let common = [
        (".gitignore", "node_modules\n.yarn\n.pnp.*\n"),
        ("package.json", &manifest),
        ("answer.js", "module.exports = 41\n"),
        ("test.js", test),
    ];
    real.push_main(&[&common, files].concat());
}

#[test]
fn npm_with_tsx() {
    let real = online();
    let manifest =
        json!({"scripts": {"test": "tsx test.ts"}, "devDependencies": {"tsx": "4.23.18"}});
    real.push_main(&[
        (".gitignore", "node_modules\n"),
        ("package.json", &manifest.to_string()),
        ("answer.ts", "export const answer: number = 41\n"),
        ("test.ts", "import { answer } from './answer'\nconsole.log(`the answer is ${answer}`)"),
    ]);
    let commands = &[("npm install", "added"), ("npm test", "the answer is 42")];
    let real = Fix { file: "answer.ts", commands, lock_files: &["package-lock.json"] }.works(real);
    assert!(!real.model_saw("npm warn Unknown"));
}

#[test]
fn pnpm_with_husky() {
    let real = online().with_tool("pnpm");
    let manifest = json!({"scripts": {"prepare": "husky"}, "devDependencies": {"husky": "9.1.7"}});
    push_node_project(&real, manifest, &[(".husky/pre-commit", "pnpm test\n")]);
    // As husky leaves a clone in which the owner has installed.
    real.git(&real.clone, &["config", "core.hooksPath", ".husky/_"]);
    let commands = &[("pnpm install", "Done"), ("pnpm test", "the answer is 42ms")];
    let real = Fix { file: "answer.js", commands, lock_files: &["pnpm-lock.yaml"] }.works(real);
    let committed = real.model.result_of("git commit").text;
    assert!(committed.contains("the answer is 42ms"), "the hook did not run: {committed}");
    assert!(!real.model_saw("could not lock config file"));
}

#[test]
fn yarn_4_that_only_corepack_has() {
    let real = online().with_tool("corepack");
    let manifest = json!({"name": "demo", "packageManager": "yarn@4.19.0"});
    push_node_project(&real, manifest, &[("yarn.lock", "")]);
    let commands = &[("yarn install", "Done"), ("yarn test", "the answer is 42ms")];
    Fix { file: "answer.js", commands, lock_files: &["yarn.lock"] }.works(real);
}

const PYTHON: [(&str, &str); 4] = [
    (".gitignore", ".venv\n__pycache__\n"),
    (
        "pyproject.toml",
        "[project]\nname = 'demo'\nversion = '1'\ndescription = ''\nrequires-python = '>=3.9'\n\
        dependencies = ['six==1.16.0']\n\
        [build-system]\nrequires = ['flit_core>=3.4,<4']\nbuild-backend = 'flit_core.buildapi'",
    ),
    ("src/demo/__init__.py", "ANSWER = 41\n"),
    ("check.py", "import demo, six\nprint('the answer is', demo.ANSWER)\n"),
];

#[test]
fn uv_with_uvx() {
    let real = online().with_tool("uv").with_tool("uvx");
    real.push_main(&PYTHON);
    let commands = &[
        ("uv run check.py", "the answer is 42"),
        ("uvx pyflakes@3.2.0 --version", "3.2.0 Python"),
    ];
    let real = Fix { file: "src/demo/__init__.py", commands, lock_files: &["uv.lock"] }.works(real);
    assert!(!real.model_saw("Failed to hardlink"));
}

#[test]
fn a_clone_with_an_editable_install_in_an_active_venv() {
    let real = online().with_tool("uv");
    // Not a version manager's shim, which needs the real home folder.
    let python = real.sh("/", "python3 -c 'import sys; print(sys.base_prefix)'") + "/bin";
    let mut real = real.with_on_path(python.as_ref());
    real.push_main(&PYTHON);
    let install = "git pull -q; uv venv -q; uv pip install -q -e .; .venv/bin/python check.py";
    assert_eq!(real.sh(&real.clone, install), "the answer is 41");
    let venv = real.clone.join(".venv");
    real.demo.set("VIRTUAL_ENV", &venv);
    let commands = &[
        ("python3 -B check.py", "No module named"),
        ("python3 -m venv .venv && .venv/bin/pip install -e .", "Successfully installed"),
        (".venv/bin/python check.py", "the answer is 42"),
    ];
    let fix = Fix { file: "src/demo/__init__.py", commands, lock_files: &[] };
    fix.works(real.with_on_path(&venv.join("bin")));
}

#[test]
fn go_with_a_private_proxy() {
    let real = Real::new();
    let (registry, module) = (Registry::start(&real), "module corp.example/tiny\n");
    let files = registry.folder.join("corp.example/tiny/@v");
    write(files.join("v1.0.0.info"), r#"{"Version":"v1.0.0"}"#);
    write(files.join("v1.0.0.mod"), module);
    write(files.join("corp.example/tiny@v1.0.0/go.mod"), module);
    write(files.join("corp.example/tiny@v1.0.0/tiny.go"), "package tiny\nconst Answer = 42\n");
    let zip = "import sys, zipfile
with zipfile.ZipFile('v1.0.0.zip', 'w') as z: [z.write(name) for name in sys.argv[1:]]";
    real.sh(&files, &format!("python3 -c \"{zip}\" corp.example/*/*"));
    real.sh(&real.home, &format!("go env -w GOPROXY={} GONOSUMDB=corp.example", registry.url));
    real.push_main(&[
        ("go.mod", "module demo\n\ngo 1.19\n\nrequire corp.example/tiny v1.0.0\n"),
        ("answer.go", "package demo\n\nconst Answer = 41\n"),
        (
            "answer_test.go",
            "package demo\nimport (\"testing\"; \"corp.example/tiny\")\n\
            func TestAnswer(t *testing.T) { if Answer != tiny.Answer { t.Fail() } }\n",
        ),
    ]);
    let commands = &[("go mod tidy && go test -v ./...", "--- PASS: TestAnswer")];
    Fix { file: "answer.go", commands, lock_files: &["go.sum"] }.works(real);
}

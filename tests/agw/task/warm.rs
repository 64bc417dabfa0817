//! A task reuses the dependencies that an earlier one compiled, and never its code.

use super::real::Real;
use super::registry::Registry;
use crate::support::{Ran, Step, write};

/// A Rust project whose one test prints what it was built from.
struct Project {
    real: Real,
    registry: Registry,
}

/// Generates its code, as many crates do.
const TINY: [(&str, &str); 2] = [
    (
        "build.rs",
        r#"fn main() {
            let code = format!("pub const V: &str = {:?};", env!("CARGO_PKG_VERSION"));
            std::fs::write(std::env::var("OUT_DIR").unwrap() + "/v.rs", code).unwrap();
        }"#,
    ),
    ("src/lib.rs", r#"include!(concat!(env!("OUT_DIR"), "/v.rs"));"#),
];

fn manifest(dependencies: &str) -> String {
    format!(
        "[package]\nname = 'demo'\nversion = '1.0.0'\nedition = '2021'\n\
        [dependencies]\npart.path = 'part'\n{dependencies}\n"
    )
}

fn printing(values: &str) -> String {
    format!("#[test] fn prints() {{ println!(\"built from {{}}\", [{values}].join(\" \")) }}")
}

impl Project {
    fn new() -> Self {
        let real = Real::new().with_cargo();
        let registry = Registry::start(&real);
        registry.add_crate(&real, "tiny", "1.0.0", &TINY);
        registry.add_crate(&real, "tiny", "1.1.0", &TINY);
        write(real.home.join(".cargo/config.toml"), &registry.as_cargo_mirror());
        real.push_main(&[
            (".gitignore", "/target\n.env\nCargo.lock\n"),
            ("Cargo.toml", &manifest("tiny = '=1.0.0'")),
            ("src/lib.rs", &printing("tiny::V, part::NAME")),
            ("part/Cargo.toml", "[package]\nname = 'part'\nversion = '1.0.0'\n"),
            ("part/src/lib.rs", "pub const NAME: &str = \"main\";"),
        ]);
        Self { real, registry }
    }

    /// Runs the test in a task. Returns the run, and what cargo printed.
    fn test(&self, task: &str) -> (Ran, String) {
        self.real.model.will([Step::bash("cargo test --lib -- --nocapture")]);
        let ran = self.real.agw(&[task, "--kind", "fix", "--prompt", "Test"]).ok();
        let said = self.real.model.result_of("cargo test").text;
        assert!(said.contains("1 passed"), "{said}");
        (ran, said)
    }

    /// A run in which the agent does nothing.
    fn idle(&self, task: &str) -> Ran {
        self.real.agw(&[task, "--prompt", "Rest"]).ok()
    }

    fn saved(&self) -> String {
        self.real.sh(&self.real.home, "find .cache/agw -path '*.builds/*' ! -type d")
    }
}

#[track_caller]
fn assert_built(said: &str, compiled: &[&str], from: &str) {
    let words = said.split("Compiling ").skip(1).filter_map(|rest| rest.split(' ').next());
    let mut found = Vec::from_iter(words);
    found.sort();
    assert!(found == compiled && said.contains(&format!("built from {from}")), "{said}");
}

#[test]
fn an_older_task_gets_the_dependencies_and_tests_its_own_code() {
    let project = Project::new();
    let real = &project.real;
    for task in ["adhoc-demo-old", "adhoc-demo-new"] {
        real.agw(&["setup", task]).ok();
    }
    let new = real.task("adhoc-demo-new");
    write(new.join("part/src/lib.rs"), "pub const NAME: &str = \"new\";");
    for stray in [".env", "target/.env", "target/debug/notes.txt", "untracked.txt"] {
        write(new.join(stray), "stray");
    }
    assert_built(&project.test("adhoc-demo-new").1, &["demo", "part", "tiny"], "1.0.0 new");
    let saved = project.saved();
    assert!(saved.contains("libtiny-"), "{saved}");
    for own in ["/part-", "libpart-", "deps/demo-", ".env", ".txt"] {
        assert!(!saved.contains(own), "{own} in {saved}");
    }

    // Nothing in the copy may lean on the folder that it came from.
    real.agw(&["clean", "adhoc-demo-new"]).ok();
    let (ran, said) = project.test("adhoc-demo-old");
    ran.says("MB of compiled dependencies");
    assert_built(&said, &["demo", "part"], "1.0.0 main");
    assert_eq!(real.git(real.task("adhoc-demo-old"), &["status", "--short"]), "");

    real.push_main(&[("Cargo.toml", &manifest("tiny = '=1.1.0'"))]);
    assert_built(&project.test("adhoc-demo-newer").1, &["demo", "part", "tiny"], "1.1.0 main");
    real.push_main(&[("Cargo.toml", &manifest("tiny = '=1.0.0'"))]);
    assert_built(&project.test("adhoc-demo-back").1, &["demo", "part"], "1.0.0 main");
}

#[test]
fn a_dependency_that_knows_its_task_is_compiled_again() {
    let project = Project::new();
    let (real, registry) = (&project.real, &project.registry);
    let script = |body: &str| {
        format!("fn main() {{ let out = std::env::var(\"OUT_DIR\").unwrap(); {body} }}")
    };
    let generates =
        script(r#"std::fs::write(out.clone() + "/p.rs", format!("{:?}", out)).unwrap()"#);
    let tells = script(r#"println!("cargo:rustc-env=PLACE={}", out)"#);
    for (name, script, place) in [
        ("asks", &script("drop(out)"), r#"env!("OUT_DIR")"#),
        ("generates", &generates, r#"include!(concat!(env!("OUT_DIR"), "/p.rs"))"#),
        ("tells", &tells, r#"env!("PLACE")"#),
    ] {
        let code = format!("pub const P: &str = {place};");
        registry.add_crate(real, name, "1.0.0", &[("build.rs", script), ("src/lib.rs", &code)]);
    }
    real.push_main(&[
        ("Cargo.toml", &manifest("tiny = '=1.0.0'\nasks = '1'\ngenerates = '1'\ntells = '1'")),
        ("src/lib.rs", &printing("tiny::V, asks::P, generates::P, tells::P")),
    ]);
    project.test("adhoc-demo-first");
    let said = project.test("adhoc-demo-second").1;
    assert_built(&said, &["asks", "demo", "generates", "part", "tells"], "1.0.0");
    assert!(!said.contains("adhoc-demo-first"), "{said}");
}

#[test]
fn another_persons_request_neither_gives_nor_gets() {
    let project = Project::new();
    for number in [10, 11] {
        project.real.push_request(number, &[("a.txt", "a")]);
    }
    project.test("mr-demo-10");
    assert_eq!(project.saved(), "");
    assert_built(&project.test("adhoc-demo-own").1, &["demo", "part", "tiny"], "1.0.0");
    assert_built(&project.test("mr-demo-11").1, &["demo", "part", "tiny"], "1.0.0");
}

#[test]
fn no_link_is_followed_and_nothing_lands_where_git_would_see_it() {
    let project = Project::new();
    let real = &project.real;
    project.test("adhoc-demo-a");
    let outside = real.root.join("outside");
    write(outside.join("key"), "secret");

    real.agw(&["setup", "adhoc-demo-linked"]).ok();
    std::os::unix::fs::symlink(&outside, real.task("adhoc-demo-linked").join("target")).unwrap();
    project.idle("adhoc-demo-linked");
    assert_eq!(real.sh(&outside, "ls -A"), "key");

    real.agw(&["setup", "adhoc-demo-seen"]).ok();
    write(real.task("adhoc-demo-seen").join(".gitignore"), "/target/*\n!/target/debug\n");
    project.idle("adhoc-demo-seen");
    assert!(!real.task("adhoc-demo-seen").join("target").exists());

    // A link in a package's output keeps the package from being saved.
    let plant = format!("ln -s '{}' \"$(echo target/debug/build/tiny-*/out)\"", outside.display());
    real.sh(real.task("adhoc-demo-a"), &format!("{plant}; rm -r ~/.cache/agw/*.builds"));
    project.idle("adhoc-demo-a");
    assert_eq!(project.saved(), "");
}

#[test]
fn what_a_killed_copy_left_is_dropped_and_two_tasks_start_at_once() {
    let project = Project::new();
    let real = &project.real;
    project.test("adhoc-demo-a");
    let builds = real.sh(&real.home, "basename .cache/agw/*.builds");
    let halves =
        [real.task(&format!(".{builds}")), real.home.join(".cache/agw").join(builds + "/next")];
    halves.iter().for_each(|folder| write(folder.join("target/debug/deps/half"), ""));

    let tasks = ["adhoc-demo-one", "adhoc-demo-two"];
    let command = |task| format!("cargo test --lib -- --nocapture --skip {task}");
    let runs = tasks.map(|task| {
        real.model.will_for(task, [Step::bash(&command(task))]);
        real.start(&[task, "--prompt", "Test"])
    });
    for (task, run) in tasks.into_iter().zip(runs) {
        run.wait().ok();
        assert_built(&real.model.result_of(&command(task)).text, &["demo", "part"], "1.0.0 main");
        assert!(!real.task(task).join("target/debug/deps/half").exists());
    }
    assert!(!halves.iter().any(|folder| folder.exists()));
}

//! Fixtures that tests share.

mod demo;
mod model;
mod sandbox;
mod stand_in;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use demo::Demo;
pub use model::{Model, Step};
pub use sandbox::{Ran, Running, Sandbox};

/// Where scripts/test.sh installs claude, codex and gitea.
pub fn tools() -> PathBuf {
    let default = || Path::new(env!("CARGO_MANIFEST_DIR")).join("target/tools");
    std::env::var_os("AGW_TEST_TOOLS").map_or_else(default, PathBuf::from)
}

/// Waits for a condition, for long enough that a loaded machine does not fail the test.
#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(120), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Writes a file, and makes the folders above it.
#[track_caller]
pub fn write(path: impl AsRef<Path>, text: &str) {
    std::fs::create_dir_all(path.as_ref().parent().unwrap()).unwrap();
    std::fs::write(path, text).unwrap();
}

/// Written by a child, since a file that one thread has open cannot be run by another's child.
#[track_caller]
pub fn write_script(path: impl AsRef<Path>, text: &str) {
    std::fs::create_dir_all(path.as_ref().parent().unwrap()).unwrap();
    let mut sh = std::process::Command::new("/bin/sh");
    sh.args(["-c", r#"rm -f "$1" && printf %s "$2" >"$1" && chmod +x "$1""#, "sh"]);
    assert!(sh.arg(path.as_ref()).arg(text).status().unwrap().success());
}

#[track_caller]
pub fn read(path: impl AsRef<Path>) -> String {
    match std::fs::read_to_string(path.as_ref()) {
        Ok(text) => text,
        Err(error) => panic!("cannot read {}: {error}", path.as_ref().display()),
    }
}

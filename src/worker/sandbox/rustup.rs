//! rustup cannot install a toolchain in a run, so one that the project pins may need a substitute.

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Settings;
use super::manifests::Manifests;
use crate::common::{Confined, text};
use crate::worker::task::Task;

const PINS: &str = "rust-toolchain rust-toolchain.toml";

pub struct Substitute {
    pub pinned: String,
    pub installed: String,
}

impl Substitute {
    /// None if the task pins no toolchain, or one that is installed.
    pub fn of(settings: &Settings, task: &Task) -> Result<Option<Self>> {
        Ok(Self::find(settings, &Manifests::of(task)?))
    }

    pub(super) fn find(settings: &Settings, manifests: &Manifests) -> Option<Self> {
        // A pin further down, as for a fuzzer, must not choose the toolchain of the whole project.
        let project = manifests.named("Cargo.toml").next().unwrap_or(Path::new(""));
        manifests.named(PINS).next()?.parent().filter(|folder| project.starts_with(folder))?;
        let pinned = channel(&manifests.text(PINS))?;
        let moved = std::env::var_os("RUSTUP_HOME").map(PathBuf::from);
        let home = moved.unwrap_or(settings.workspace.dirs.home.join(".rustup"));
        let about: toml::Table =
            std::fs::read_to_string(home.join("settings.toml")).ok()?.parse().ok()?;
        let default = about.get("default_toolchain").and_then(toml::Value::as_str);
        let installed = Confined::new(home.join("toolchains")).list("");
        let installed = choose(&pinned, &installed, default)?.to_owned();
        Some(Self { pinned, installed })
    }
}

impl fmt::Display for Substitute {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { pinned, installed } = self;
        write!(f, "The project pins Rust {pinned}, which is not installed, so {installed} is used")
    }
}

/// The file is TOML, or in its older form just the name. The name goes into the prompt and into a
/// command for the owner, so it must be a plain word.
fn channel(file: &str) -> Option<String> {
    let name = match text::without_bom(file).parse::<toml::Table>() {
        Ok(table) => table.get("toolchain")?.get("channel")?.as_str()?.to_owned(),
        Err(_) => file.trim().to_owned(),
    };
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    (is_plain && name.len() < 64 && name.starts_with(char::is_alphanumeric)).then_some(name)
}

/// One of the same release or channel if there is one, or else the owner's default.
fn choose<'a>(pinned: &str, installed: &'a [String], default: Option<&'a str>) -> Option<&'a str> {
    // `nightly` is `nightly-<host>`, and not `nightly-<date>-<host>`.
    let is_pinned = |name: &String| {
        let host = name.strip_prefix(pinned).and_then(|rest| rest.strip_prefix('-'));
        name == pinned || host.is_some_and(|host| host.starts_with(char::is_alphabetic))
    };
    if installed.iter().any(is_pinned) {
        return None;
    }
    let series = |name: &str| -> Vec<String> {
        name.split('-').take(1).flat_map(|it| it.split('.')).take(2).map(Into::into).collect()
    };
    let installed = installed.iter().map(String::as_str);
    let alike = installed.clone().rfind(|name| series(name) == series(pinned));
    alike.or(default).or(installed.max())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_nearest_installed_toolchain_stands_in() {
        let installed = ["1.80.1-x86", "nightly-2026-01-01-x86", "stable-x86"].map(String::from);
        for (file, substitute) in [
            ("stable\n", None),
            ("[toolchain]\nchannel = '1.80.1'", None),
            ("[toolchain]\ncomponents = ['clippy']", None),
            ("1.0; echo", None),
            ("1.80", Some("1.80.1-x86")),
            ("1.8", Some("stable-x86")),
            ("nightly", Some("nightly-2026-01-01-x86")),
        ] {
            let chosen = channel(file).and_then(|it| choose(&it, &installed, Some("stable-x86")));
            assert_eq!(chosen, substitute, "{file}");
        }
    }
}

//! Anthropic's sandbox-runtime: Seatbelt on macOS, and bubblewrap on Linux. It starts from a
//! machine that can be read whole, so what is closed has to be named.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::Sandbox;
use crate::common::process::{find_program, own_program};
use crate::common::{Hint, Process, store, text};
use crate::worker::sandbox::{Access, RunFolder, SandboxPolicy};

/// Where install.sh puts it, from the folder of agw's programs.
const INSTALLED: &str = "../lib/agw/node_modules/.bin/srt";

/// Where people's files and other programs' sockets are on macOS. Its system needs the rest.
const CLOSED_ON_MACOS: &str = "/Users /Volumes /private/tmp /private/var/tmp";

pub struct Srt;

impl Sandbox for Srt {
    fn tmp(&self, folder: &RunFolder) -> PathBuf {
        folder.tmp()
    }

    fn confine(&self, policy: &SandboxPolicy) -> Result<Process> {
        let installed = own_program()?.with_file_name(INSTALLED);
        let on_path = || find_program("srt", std::env::var_os("PATH"));
        let program = Some(installed).filter(|it| it.is_file()).or_else(on_path);
        // srt puts placeholders into the folder that it starts in, and its own sockets into TMPDIR.
        let own = policy.folder.0.join("srt");
        let file = policy.folder.0.join("srt.json");
        store::make_folder(&own)?;
        store::append(&file, &settings(policy, &own).to_string())?;
        Ok(Process::new(program.context("cannot find srt").hint(self.remedy())?)
            .env_clear()
            .envs(policy.harness_environment.iter().cloned())
            .env("TMPDIR", &own)
            .dir(own)
            .arg("--settings")
            .arg(file)
            .arg("--"))
    }

    fn remedy(&self) -> &'static str {
        match cfg!(target_os = "linux") {
            true => {
                "`./install.sh --srt` installs it. It needs Node.js, ripgrep, socat, and a \
                     bubblewrap that may use user namespaces"
            }
            false => {
                "install Node.js, run ./install.sh again, and run agw outside any other sandbox"
            }
        }
    }
}

fn settings(policy: &SandboxPolicy, own: &Path) -> Value {
    let files = &policy.files;
    let mut closed: Vec<PathBuf> = match cfg!(target_os = "linux") {
        true => store::entries(Path::new("/"))
            .filter(|it| store::is_real_folder(it) && !files.is_visible(it))
            .filter(|it| !text::is_in("/dev /proc", it))
            .collect(),
        false => CLOSED_ON_MACOS.split(' ').map(PathBuf::from).collect(),
    };
    closed
        .extend(files.with(Access::Hidden).chain(files.with(Access::Replaced)).map(Path::to_owned));
    let writable = || files.with(Access::Write);
    json!({
        "filesystem": {
            "denyRead": literal(closed.iter().map(PathBuf::as_path)),
            "allowRead": literal(files.with(Access::Read).chain(writable()).chain([own])),
            "allowWrite": literal(writable()),
            "denyWrite": literal(files.protected().chain(
                files.with(Access::Hidden).filter(|it| files.around(it) == Access::Write)
            )),
        },
        "network": {
            "allowedDomains": [],
            "deniedDomains": [],
            "allowLocalBinding": policy.edits || !policy.hosts.is_empty(),
            "allowUnixSockets": Vec::from_iter(writable()),
            // There it cannot tell sockets apart, and the host's are in closed folders.
            "allowAllUnixSockets": cfg!(target_os = "linux"),
        },
        // It opens all of the owner's terminals.
    "allowPty": policy.has_terminal,
    })
}

/// Or srt would take a `*` or `[` in a path for a pattern.
fn literal<'a>(paths: impl Iterator<Item = &'a Path>) -> Vec<Value> {
    paths.map(|path| json!({"path": path, "literal": true})).collect()
}

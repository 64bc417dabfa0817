//! bubblewrap, on Linux: an empty root into which only what the policy names is mounted.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rustix::process::{getgid, getuid};

use super::Sandbox;
use crate::common::process::find_program;
use crate::common::{Hint, Process, store};
use crate::worker::sandbox::{Access, Files, RunFolder, SandboxPolicy};

pub const REMEDY: &str = "install bubblewrap. Where it is installed, allow it user namespaces: on \
    Ubuntu 24.04 and later, `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`; elsewhere, \
    set user.max_user_namespaces above 0 and kernel.unprivileged_userns_clone to 1";

/// What root is inside. PostgreSQL refuses to run as root, and tar would try to change owners.
const INSTEAD_OF_ROOT: u32 = 1000;

pub struct Bubblewrap;

impl Sandbox for Bubblewrap {
    fn tmp(&self, _: &RunFolder) -> PathBuf {
        "/tmp".into()
    }

    fn confine(&self, policy: &SandboxPolicy) -> Result<Process> {
        let id =
            |outside: u32| if getuid().is_root() { INSTEAD_OF_ROOT } else { outside }.to_string();
        let (user, group) = (id(getuid().as_raw()), id(getgid().as_raw()));
        let passwd = policy.folder.provided().join("passwd");
        store::append(&passwd, &accounts(policy, &user, &group))?;
        let bwrap = mount(&policy.files, &policy.folder)?.arg("--ro-bind").arg(passwd);
        let bwrap = bwrap.arg(store::real_path(Path::new("/etc/passwd")));
        Ok(bwrap.args(["--unshare-net", "--uid", &user, "--gid", &group, "--"]))
    }

    fn remedy(&self) -> &'static str {
        REMEDY
    }
}

/// For a harness, which must reach its model.
pub fn confine_files(files: &Files, folder: &RunFolder) -> Result<Process> {
    Ok(mount(files, folder)?.arg("--"))
}

/// The owner's account may come from a directory service, whose socket is not inside.
fn accounts(policy: &SandboxPolicy, user: &str, group: &str) -> String {
    let variable =
        |name: &str| policy.environment.get(OsStr::new(name)).map(|it| it.to_string_lossy());
    let name = variable("USER").filter(|name| name != "root").unwrap_or("agw".into());
    let others = std::fs::read_to_string("/etc/passwd").unwrap_or_default();
    format!("{name}:x:{user}:{group}::{}:/bin/sh\n{others}", variable("HOME").unwrap_or_default())
}

fn mount(files: &Files, folder: &RunFolder) -> Result<Process> {
    let program = find_program("bwrap", std::env::var_os("PATH"));
    let mut bwrap = Process::new(program.context("cannot find bwrap on PATH").hint(REMEDY)?)
        .env_clear()
        .dir("/")
        .args(["--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts"])
        // As the first process, the server cannot be killed from inside, and takes all others with it.
        .args(["--as-pid-1", "--cap-drop", "ALL", "--proc", "/proc", "--dev", "/dev"])
        .args(["--tmpfs", "/var/tmp", "--bind"])
        .args([&folder.tmp(), Path::new("/tmp")]);
    // Not /dev/null, which cannot be opened there. Yarn 1 stops at an `npmrc` that it cannot read.
    let empty = folder.provided().join("empty");
    store::append(&empty, "")?;
    let mut read_only = vec![Path::new("/")];
    let (mounts, pinned) = mounts(files);
    for (path, access) in &mounts {
        bwrap = match access {
            Access::Read => bwrap.arg("--ro-bind").args([path, path]),
            Access::Write => {
                // Under a second mount of the whole, so that a file can still be renamed into one.
                let pins = pinned.get(path).into_iter().flat_map(|pins| pins.iter().chain([path]));
                bwrap.args(
                    [path].into_iter().chain(pins).flat_map(|it| [Path::new("--bind"), it, it]),
                )
            }
            Access::Replaced => bwrap.arg("--tmpfs").arg(path),
            Access::Hidden if path.is_dir() => {
                read_only.push(path);
                bwrap.arg("--tmpfs").arg(path)
            }
            Access::Hidden => bwrap.arg("--ro-bind").args([&*empty, path]),
        };
    }
    for (link, target) in files.links.iter().filter(|(link, _)| !files.access(link).is_visible()) {
        bwrap = bwrap.arg("--symlink").args([target, link]);
    }
    Ok(bwrap.args(read_only.iter().flat_map(|path| [Path::new("--remount-ro"), path])))
}

/// The rules that change anything. Also, for each writable folder, the folders in it that must be
/// mount points, since renaming one would get round a rule.
fn mounts(files: &Files) -> (BTreeMap<&Path, Access>, BTreeMap<&Path, BTreeSet<&Path>>) {
    let (mut mounts, mut pinned) = (BTreeMap::new(), BTreeMap::<_, BTreeSet<_>>::new());
    for (path, access) in files.rules.iter().filter(|(path, it)| files.around(path) != **it) {
        mounts.insert(path.as_path(), *access);
        let mut above = path.ancestors().skip(1);
        if files.around(path) == Access::Write {
            let between = Vec::from_iter(above.take_while(|it| files.around(it) == Access::Write));
            if let Some(writable) = between.last().and_then(|it| it.parent()) {
                pinned.entry(writable).or_default().extend(between);
            }
        } else if let Some(top) = above.find(|it| it.parent() == Some(Path::new("/tmp"))) {
            mounts.entry(top).or_insert(Access::Hidden);
        }
    }
    (mounts, pinned)
}

//! Ends a child's process group even if this process is killed.

use std::io::{self, Write};
use std::process::{Child, Command, Stdio};
use std::thread;

use rustix::process::Pid;

use super::own_session;

/// If its input closes without a line, we were killed, and it ends the process group.
const SCRIPT: &str = r#"read -r _ && exit
kill -TERM "-$1"; n=0
while [ $n -lt 50 ] && kill -0 "-$1"; do sleep 0.1; n=$((n + 1)); done
kill -KILL "-$1""#;

pub struct Watchdog(Child);

impl Watchdog {
    pub fn start(group: Pid, held: Stdio) -> io::Result<Self> {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", SCRIPT, "agw-watchdog", &group.as_raw_pid().to_string()]);
        command.env_clear().env("PATH", "/usr/bin:/bin").current_dir("/");
        own_session(&mut command);
        command.stdin(Stdio::piped()).stdout(held).stderr(Stdio::null()).spawn().map(Self)
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        if let Some(mut stdin) = self.0.stdin.take().filter(|_| !thread::panicking()) {
            let _ = stdin.write_all(b"\n");
        }
        let _ = self.0.wait();
    }
}

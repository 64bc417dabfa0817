//! `agw-run` in a real terminal: a tmux server of the test's own.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use crate::support::{Ran, Sandbox};

pub struct Terminal<'a> {
    sandbox: &'a Sandbox,
    socket: PathBuf,
}

impl<'a> Terminal<'a> {
    /// When the command ends, the screen shows `exit N`.
    pub fn start(sandbox: &'a Sandbox, (columns, rows): (u16, u16), args: &[&str]) -> Self {
        let name = format!("tmux-{:.8}", uuid::Uuid::new_v4().to_string());
        let terminal = Self { sandbox, socket: sandbox.root.join(name) };
        let (columns, rows) = (columns.to_string(), rows.to_string());
        let script = r#"trap : INT; "$@"; echo "exit $?"; read -r _"#;
        let start = ["new-session", "-d", "-x", &columns, "-y", &rows, "sh", "-c", script, "sh"];
        terminal.tmux(&[&start[..], &[env!("CARGO_BIN_EXE_agw-run")], args].concat());
        terminal
    }

    /// The inbox, on the first draft, once that has been checked.
    pub fn on_a_draft(sandbox: &'a Sandbox, size: (u16, u16)) -> Self {
        let terminal = Self::start(sandbox, size, &["inbox"]);
        terminal.shows("CI      ");
        terminal.press(&["Enter"]);
        terminal
    }

    /// A confirmation that follows another at once is ignored as a double press, so this waits
    /// first.
    pub fn confirms(&self, key: &str) {
        std::thread::sleep(Duration::from_millis(800));
        self.press(&[key]);
    }

    pub fn tmux(&self, args: &[&str]) -> String {
        let mut tmux = self.sandbox.command("tmux");
        Ran::of(tmux.args(["-u", "-f", "/dev/null", "-S"]).arg(&self.socket).args(args)).ok().stdout
    }

    /// By tmux's names for them. Any other word is typed.
    pub fn press(&self, keys: &[&str]) {
        self.tmux(&[&["send-keys"], keys].concat());
    }

    pub fn screen(&self) -> String {
        self.tmux(&["capture-pane", "-p"])
    }

    /// Waits for the text, and returns the screen.
    #[track_caller]
    pub fn shows(&self, text: &str) -> String {
        let began = Instant::now();
        loop {
            let screen = self.screen();
            // tmux may have been in the middle of a frame.
            if screen.contains(text) && screen == self.screen() {
                return screen;
            }
            assert!(began.elapsed() < Duration::from_secs(60), "no {text:?} on:\n{screen}");
            std::thread::sleep(Duration::from_millis(50));
        }
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        drop(self.sandbox.command("tmux").arg("-S").arg(&self.socket).arg("kill-server").output());
    }
}

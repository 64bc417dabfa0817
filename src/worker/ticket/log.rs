//! What the worker prints while it works, on the terminal and in a file.

use std::collections::VecDeque;
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use crate::common::{mask, store, text};
use crate::worker::forge::Token;

const TAIL_LINES: usize = 50;
const LONGEST_TAIL_LINE: usize = 1000;
/// A shorter value, such as `true`, would mask ordinary words.
const SHORTEST_SECRET: usize = 8;
const LARGEST_SETTINGS: u64 = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Debug,
    Info,
    Warn,
    Error,
}

pub struct Log {
    file: Option<File>,
    terminal: Terminal,
    level: Level,
}

#[derive(Clone, Copy)]
enum Terminal {
    Silent,
    /// As the lines of `agw-run watch`, among which these stand.
    Brief,
    LikeTheFile,
}

/// The output of one ticket's hooks and agent: masked, logged, and its end kept for the report.
pub struct Transcript<'a> {
    tell: &'a mut dyn FnMut(&str),
    key: Option<Token>,
    secrets: Vec<String>,
    tail: VecDeque<String>,
    is_in_private_key: bool,
}

impl Log {
    pub fn terminal() -> Self {
        Self { file: None, terminal: Terminal::Brief, level: Level::Info }
    }

    pub fn file_only(file: &Path) -> anyhow::Result<Self> {
        Ok(Self { terminal: Terminal::Silent, ..Self::open(Some(file), Level::Info)? })
    }

    pub fn open(file: Option<&Path>, level: Level) -> anyhow::Result<Self> {
        let open = |path: &Path| {
            store::make_parent(path)?;
            store::writing(path, File::options().create(true).append(true).mode(0o600).open(path))
        };
        Ok(Self { file: file.map(open).transpose()?, terminal: Terminal::LikeTheFile, level })
    }

    pub fn say(&self, level: Level, subject: &str, message: &str) {
        if level < self.level {
            return;
        }
        let (now, message) = (jiff::ZonedDateTime::now(), text::printable(&mask::mask(message)));
        let after = |start: String| -> String {
            message.lines().map(|line| format!("{start} {subject}: {line}\n")).collect()
        };
        let level = format!("{level:?}").to_uppercase();
        let lines = after(format!("{} {level:5}", now.strftime("%F %T")));
        let shown = match self.terminal {
            Terminal::Silent => "",
            Terminal::Brief => &after(now.strftime("%b %d %H:%M ").to_string()),
            Terminal::LikeTheFile => &lines,
        };
        // A closed pipe or a full disk must not end a ticket's run.
        let _ = std::io::stdout().write_all(shown.as_bytes());
        let _ = self.file.as_ref().map(|mut file| file.write_all(lines.as_bytes()));
    }
}

impl<'a> Transcript<'a> {
    /// Besides Linear's key, it hides the value of each variable that is named like a secret.
    pub fn new(tell: &'a mut dyn FnMut(&str), key: Option<Token>) -> Self {
        let (secrets, tail) = (Vec::new(), VecDeque::new());
        let mut this = Self { tell, key, secrets, tail, is_in_private_key: false };
        for (name, value) in std::env::vars_os() {
            this.hide_if_secret(&name.to_string_lossy(), &value.to_string_lossy());
        }
        this
    }

    /// Does the same for the `NAME=value` lines of a file such as `.env`.
    pub fn hide_secrets_of(&mut self, file: &Path) {
        let is_small = file.metadata().is_ok_and(|file| file.len() <= LARGEST_SETTINGS);
        let bytes = is_small.then(|| std::fs::read(file).ok()).flatten().unwrap_or_default();
        for line in text::without_bom(&String::from_utf8_lossy(&bytes)).lines() {
            let Some((name, value)) = line.split_once('=') else { continue };
            let word = shlex::Shlex::new(value).next();
            self.hide_if_secret(name.trim(), word.as_deref().unwrap_or(value).trim());
        }
    }

    fn hide_if_secret(&mut self, name: &str, value: &str) {
        let probe = format!("{name}=x7Qm2Lp9Zr4T");
        if value.len() >= SHORTEST_SECRET && !value.starts_with('/') && mask::mask(&probe) != probe
        {
            // One secret may hold another, so the longest goes first.
            let at = self.secrets.partition_point(|secret| secret.len() > value.len());
            self.secrets.insert(at, value.to_owned());
        }
    }

    /// The worker's own word on the ticket, which is no part of the output.
    pub fn say(&mut self, message: &str) {
        let message = self.masked(message);
        (self.tell)(&message);
    }

    pub fn output(&mut self, output: &str) {
        for line in anstream::adapter::strip_str(output).to_string().lines() {
            // A progress bar draws over itself.
            let line = line.rsplit('\r').next().unwrap_or(line);
            let was_in_key = self.is_in_private_key;
            if line.contains("PRIVATE KEY") && line.contains("-----") {
                self.is_in_private_key = line.rfind("-----BEGIN") > line.rfind("-----END");
            }
            if was_in_key {
                continue;
            }
            let line = self.masked(line);
            (self.tell)(&format!("| {line}"));
            self.tail.push_back(text::printable(&line).chars().take(LONGEST_TAIL_LINE).collect());
            if self.tail.len() > TAIL_LINES {
                self.tail.pop_front();
            }
        }
    }

    /// The end of the output since this was last called.
    pub fn take_tail(&mut self) -> String {
        self.is_in_private_key = false;
        Vec::from(std::mem::take(&mut self.tail)).join("\n").trim().to_owned()
    }

    pub fn masked(&self, text: &str) -> String {
        let hide = |text: String, secret: &String| text.replace(secret, "[masked]");
        let text = self.key.as_ref().map_or_else(|| text.to_owned(), |key| key.hide_in(text));
        mask::mask(&self.secrets.iter().fold(text, hide))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tail_holds_no_secret_even_one_that_spans_lines() {
        let mut tell = |_: &str| {};
        let mut transcript = Transcript::new(&mut tell, Token::new("plain-old-key"));
        (0..60).for_each(|number| transcript.output(&number.to_string()));
        for line in [
            "-----BEGIN OPENSSH PRIVATE KEY-----",
            "b3BlbnNzaC1rZXktdjEAAAAA",
            "-----END OPENSSH PRIVATE KEY-----",
            "\x1b[31msent plain-old\x1b[0m-key",
        ] {
            transcript.output(line);
        }
        let tail = transcript.take_tail();
        assert!(
            tail.starts_with("12\n") && tail.ends_with("59\n[masked]\nsent [masked]"),
            "{tail}"
        );
    }
}

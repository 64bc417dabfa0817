//! `rules/<repo>.md` in the config folder: the owner's standing words for every run on a
//! repository.

use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::common::{Dirs, Hint, problem, store, text};
use crate::worker::task::Task;

/// In bytes. Every run pays for all of it.
const LARGEST: usize = 32 << 10;

pub struct Rules {
    pub path: PathBuf,
    /// As saved. Empty if there is no file.
    saved: String,
}

impl Rules {
    /// The file's name may be in any letter case.
    pub fn of(dirs: &Dirs, task: &Task) -> Result<Self> {
        let usual = dirs.config.join("rules").join(format!("{}.md", task.repo_name()));
        let mut others = store::entries(&dirs.config.join("rules"));
        let path = if usual.exists() {
            None
        } else {
            others.find(|it| it.as_os_str().eq_ignore_ascii_case(&usual))
        }
        .unwrap_or(usual);
        Self::read(path)
    }

    /// Those of every repository.
    pub fn all(dirs: &Dirs) -> impl Iterator<Item = Result<Self>> {
        let is_rules =
            |path: &PathBuf| path.extension().is_some_and(|it| it.eq_ignore_ascii_case("md"));
        store::entries(&dirs.config.join("rules")).filter(is_rules).map(Self::read)
    }

    fn read(path: PathBuf) -> Result<Self> {
        let saved = String::from_utf8(store::read(&path)?.unwrap_or_default()).ok();
        let saved = saved
            .with_context(|| format!("{} is not UTF-8 text", path.display()))
            .hint("save it as UTF-8")?;
        Ok(Self { path, saved })
    }

    pub fn text(&self) -> Result<String> {
        self.check_size(0)?;
        Ok(text::without_bom(&self.saved).replace("\r\n", "\n").trim().to_owned())
    }

    pub fn has(&self, reason: &str) -> bool {
        text::without_bom(&self.saved).lines().any(|line| line.trim() == rule(reason))
    }

    /// Whether [`Self::add`] would take it.
    pub fn check(&self, reason: &str) -> Result<()> {
        if reason.trim().is_empty() {
            return Err(problem(
                "a rule needs a reason",
                "give one that later runs can follow, such as 'Never ask for docstrings'",
            ));
        }
        self.check_size(reason.len())
    }

    /// Appends, so that the owner's own layout, and a link to their dotfiles, stay as they are.
    pub fn add(&self, reason: &str) -> Result<()> {
        if self.has(reason) {
            return Ok(());
        }
        let end = if self.saved.contains("\r\n") { "\r\n" } else { "\n" };
        let start = if self.saved.is_empty() || self.saved.ends_with('\n') { "" } else { end };
        store::make_parent(&self.path)?;
        store::append(&self.path, &format!("{start}{}{end}", rule(reason)))
    }

    fn check_size(&self, added: usize) -> Result<()> {
        if self.saved.len() + added <= LARGEST {
            return Ok(());
        }
        Err(problem(
            format!("{} may hold at most {} KB", self.path.display(), LARGEST >> 10),
            "shorten it; the whole file is sent to every run",
        ))
    }
}

fn rule(reason: &str) -> String {
    format!("- {}", text::one_line(reason, LARGEST))
}

//! `_scratch/` and `_shared`: the agent's notes, which git must neither see nor overwrite.

use std::path::Path;

use anyhow::Result;

use super::Task;
use crate::common::{Confined, store};
use crate::worker::git::{CommitId, Repo};

pub const SCRATCH: &str = "_scratch";
pub const SHARED: &str = "_shared";
pub const RESERVED: [&str; 2] = [SCRATCH, SHARED];
/// The task's memory.
pub const STATE: &str = "_scratch/STATE.md";
pub const BRIEFING: &str = "_scratch/BRIEFING.md";
/// The summary of a compacted session.
pub const HANDOFF: &str = "_scratch/HANDOFF.md";
/// Where an agent that cannot commit leaves the message.
pub const COMMIT_MESSAGE: &str = "_scratch/COMMIT.md";
/// `_shared` is a link, which a pattern that ends in a slash would not match.
pub(super) const EXCLUDE_LINES: [&str; 2] = ["/_scratch/", "/_shared"];

/// A commit's top-level entries that would replace the notes, also on a volume that ignores case.
pub fn reserved_in(repo: &Repo, commit: &CommitId) -> Result<Vec<String>> {
    let mut entries = repo.top_entries(commit)?;
    entries.retain(|name| is_reserved(name));
    Ok(entries)
}

pub(super) fn is_reserved_path(path: &Path) -> bool {
    path.iter().next().is_some_and(|top| is_reserved(&top.to_string_lossy()))
}

pub(super) fn is_reserved(name: &str) -> bool {
    let visible = name.chars().filter(|c| {
        !matches!(c, '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{206a}'..='\u{206f}' | '\u{feff}')
    });
    let folded = visible.collect::<String>().to_uppercase();
    RESERVED.iter().any(|reserved| reserved.to_uppercase() == folded)
}

impl Task {
    /// Makes `_scratch/` and the `_shared` link, or fixes them.
    pub fn make_note_folders(&self) -> Result<()> {
        let (files, scratch) = (self.files(), Path::new(SCRATCH));
        for folder in ["drafts", "history", "context"] {
            files.make_folder(scratch.join(folder))?;
        }
        // A negation in the repository's .gitignore outranks info/exclude, but not this.
        files.write(scratch.join(".gitignore"), b"*\n")?;

        let (link, target) = (self.folder.join(SHARED), Path::new("..").join(SHARED));
        store::writing(&link, std::fs::create_dir_all(self.folder.join(&target)))?;
        match link.read_link() {
            Ok(found) if found == target => return Ok(()),
            Ok(_) => store::remove(&link)?,
            Err(_) => self.set_aside(SHARED)?,
        }
        store::writing(&link, std::os::unix::fs::symlink(target, &link))
    }

    /// The folder of the notes that tasks share, and the name of this repository's file there.
    pub fn shared_notes(&self) -> (Confined, String) {
        (Confined::new(self.folder.with_file_name(SHARED)), format!("{}.md", self.repo_name()))
    }

    /// Moves a top-level entry, if there is one, to `_scratch/adopted/`.
    pub(super) fn set_aside(&self, name: &str) -> Result<()> {
        let (from, adopted) = (self.folder.join(name), Path::new(SCRATCH).join("adopted"));
        if from.symlink_metadata().is_err() {
            return Ok(());
        }
        self.files().make_folder(&adopted)?;
        let mut to = self.folder.join(adopted).join(name);
        while to.symlink_metadata().is_ok() {
            to.add_extension("new");
        }
        store::rename(&from, &to)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_spelling_that_a_mac_takes_for_the_notes_is_reserved() {
        for name in ["_scratch", "_Scratch", "_SHARED", "_ſcratch", "_scr\u{200c}atch"] {
            assert!(super::is_reserved(name), "{name}");
        }
        assert!(!super::is_reserved("_scratchpad"));
    }
}

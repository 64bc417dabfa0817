//! Diffs between commits, file by file.

use std::collections::BTreeMap;

use super::Repo;

/// Whatever the owner configured, the output is a plain patch and no program is run for it.
pub const PLAIN: [&str; 6] = [
    "--no-color",
    "--no-ext-diff",
    "--no-textconv",
    "--src-prefix=a/",
    "--dst-prefix=b/",
    "--submodule=short",
];

/// Each changed file's part of a patch, by its path.
#[derive(Clone, Debug, Default)]
pub struct Patch(BTreeMap<String, String>);

/// A request as it stood at one time.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Range {
    pub merge_base: String,
    pub head: String,
}

impl Patch {
    /// It runs in the clone, so a request's `.gitattributes` cannot pass code off as binary.
    pub fn between(repo: &Repo, old: &str, new: &str) -> anyhow::Result<Self> {
        let diff = repo.git().args(["-c", "core.quotePath=false", "diff", "--find-renames"]);
        let diff = diff.args(PLAIN).args(["--ignore-submodules=none", old, new, "--"]);
        Ok(Self::parse(&diff.text()?))
    }

    /// What the author changed between two versions of a request, without what a rebase or a
    /// merge brought in. Where both touch one file, that file's whole new patch is given.
    pub fn since(repo: &Repo, old: &Range, new: &Range) -> anyhow::Result<Self> {
        let mut moved = Self::between(repo, &old.head, &new.head)?;
        if old.merge_base == new.merge_base {
            return Ok(moved);
        }
        let before = Self::between(repo, &old.merge_base, &old.head)?;
        let after = Self::between(repo, &new.merge_base, &new.head)?;
        let upstream = Self::between(repo, &old.merge_base, &new.merge_base)?;
        moved.0.retain(|path, _| {
            !upstream.0.contains_key(path) || before.edits(path) != after.edits(path)
        });
        for (path, text) in moved.0.iter_mut().filter(|(path, _)| upstream.0.contains_key(*path)) {
            after.0.get(path).inspect(|whole| text.clone_from(whole));
        }
        Ok(moved)
    }

    pub fn parse(text: &str) -> Self {
        let (mut files, mut path) = (BTreeMap::<String, String>::new(), "");
        for line in text.split_terminator('\n') {
            if let Some(names) = line.strip_prefix("diff --git ") {
                path =
                    names.rsplit_once(" b/").or(names.rsplit_once(" \"b/")).unwrap_or_default().1;
            }
            let part = files.entry(path.trim_end_matches('"').to_owned()).or_default();
            part.extend([line, "\n"]);
        }
        Self(files)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub fn text(&self) -> String {
        self.0.values().map(String::as_str).collect()
    }

    /// Lines added plus lines removed.
    pub fn lines_changed(&self, path: &str) -> usize {
        let hunks = self.lines(path).skip_while(|line| !line.starts_with("@@"));
        hunks.filter(|line| line.starts_with(['+', '-'])).count()
    }

    /// The part of a file's patch that a pure rebase leaves as it was. That includes the lines
    /// next to a change: git merges no edit of those without a conflict.
    fn edits(&self, path: &str) -> Vec<&str> {
        let (is_text, lines) = (self.lines_changed(path) > 0, Vec::from_iter(self.lines(path)));
        let is_change = |at: usize| lines.get(at).is_some_and(|line| line.starts_with(['+', '-']));
        let kept = lines.iter().enumerate().filter(|(at, line)| match line.starts_with(' ') {
            true => is_change(at.saturating_sub(1)) || is_change(at + 1),
            false => !(line.starts_with('@') || (is_text && line.starts_with("index "))),
        });
        kept.map(|(_, line)| *line).collect()
    }

    fn lines(&self, path: &str) -> impl Iterator<Item = &str> + use<'_> {
        self.0.get(path).into_iter().flat_map(|text| text.lines())
    }
}

//! Chooses the model's tier by the size of the diff.

use anyhow::Result;
use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use super::config::SizeConfig;
use crate::worker::git::patch::Patch;
use crate::worker::harness::Tier;

/// Without lock files.
#[derive(Clone, Copy, Debug)]
pub struct Size {
    pub files: usize,
    pub lines: usize,
    pub tier: Tier,
}

pub fn measure(patch: &Patch, config: &SizeConfig) -> Result<Size> {
    let (lock_files, docs) = (matcher(&config.lock_files)?, matcher(&config.docs)?);
    let counted: Vec<&str> = patch.paths().filter(|path| !lock_files.is_match(path)).collect();
    let (files, lines) =
        (counted.len(), counted.iter().map(|path| patch.lines_changed(path)).sum());
    let is_small = files <= config.files && lines <= config.lines;
    let is_docs = counted.iter().all(|path| docs.is_match(path));
    Ok(Size { files, lines, tier: if is_small || is_docs { Tier::Medium } else { Tier::Large } })
}

/// Each glob matches at any depth, in any letter case.
pub fn matcher(globs: &[String]) -> Result<GlobSet, globset::Error> {
    let mut set = GlobSetBuilder::new();
    for glob in globs {
        set.add(GlobBuilder::new(&format!("**/{glob}")).case_insensitive(true).build()?);
    }
    set.build()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tier(files: &[(&str, usize)]) -> Tier {
        let part = |(path, lines): &(&str, usize)| {
            let header = format!(
                "diff --git a/{path} b/{path}\n--- a/{path}\n+++ b/{path}\n@@ -0,0 +1 @@\n"
            );
            header + &"+++ x\n".repeat(*lines)
        };
        let patch = Patch::parse(&files.iter().map(part).collect::<String>());
        measure(&patch, &SizeConfig::default()).unwrap().tier
    }

    #[test]
    fn four_files_and_250_lines_are_the_most_for_the_medium_model() {
        assert_eq!(tier(&[("a", 247), ("b", 1), ("c", 1), ("d", 1)]), Tier::Medium);
        assert_eq!(tier(&[("a", 251)]), Tier::Large);
        assert_eq!(tier(&[("a", 1), ("b", 1), ("c", 1), ("d", 1), ("e", 1)]), Tier::Large);
    }

    #[test]
    fn lock_files_do_not_count_and_docs_are_never_large() {
        assert_eq!(
            tier(&[("a", 1), ("Cargo.lock", 900), ("web/package-lock.json", 900)]),
            Tier::Medium
        );
        assert_eq!(
            tier(&[("README.MD", 900), ("docs/a/b c.txt", 900), ("go.sum", 9)]),
            Tier::Medium
        );
        assert_eq!(tier(&[("README.md", 900), ("docs/conf.py", 1)]), Tier::Large);
    }
}

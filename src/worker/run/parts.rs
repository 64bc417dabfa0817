//! Splits a diff that is too large for one careful pass into parts of related files.

use std::collections::BTreeMap;

use anyhow::Result;

use super::config::SizeConfig;
use super::size;
use crate::worker::git::patch::Patch;

/// They share one budget, so a larger diff gets larger parts.
const MOST_PARTS: usize = 8;

/// The paths of each part. A folder stays together if it fits in one, and a test goes with the file
/// that it is named after.
pub fn split<'a>(patch: &'a Patch, config: &SizeConfig) -> Result<Vec<Vec<&'a str>>> {
    let (lock_files, limit) = (size::matcher(&config.lock_files)?, config.part_lines.get());
    let lines = |paths: &[&str]| -> usize {
        paths
            .iter()
            .filter(|path| !lock_files.is_match(path))
            .map(|path| patch.lines_changed(path))
            .sum()
    };
    let all = Vec::from_iter(patch.paths());
    let total = lines(&all);
    let count = total.div_ceil(limit).min(MOST_PARTS);
    if count < 2 {
        return Ok(vec![all]);
    }
    let sources =
        BTreeMap::from_iter(all.iter().filter(|it| !is_test(it)).map(|it| (subject(it), *it)));
    let mut folders = BTreeMap::<&str, BTreeMap<&str, Vec<&str>>>::new();
    for path in all {
        let source = *sources.get(&subject(path)).filter(|_| is_test(path)).unwrap_or(&path);
        let folder = source.rsplit_once('/').unwrap_or_default().0;
        folders.entry(folder).or_default().entry(source).or_default().push(path);
    }
    let (mut parts, mut before) = (vec![Vec::new(); count], 0);
    for folder in folders.into_values() {
        let groups = Vec::from_iter(folder.into_values());
        let whole = groups.concat();
        for group in if lines(&whole) <= limit { vec![whole] } else { groups } {
            let middle = before + lines(&group) / 2;
            before += lines(&group);
            parts[(middle * count / total).min(count - 1)].extend(group);
        }
    }
    parts.retain(|part| !part.is_empty());
    Ok(parts)
}

fn is_test(path: &str) -> bool {
    let is_marker = |word: &str| ["test", "tests", "spec"].contains(&&*word.to_lowercase());
    path.split(['/', '_', '.', '-']).any(is_marker)
        || path.contains("Test.")
        || path.contains("Tests.")
}

/// `user` for `user.go`, `user_test.go`, `test_user.py`, `user.spec.ts` and `UserTest.java`.
fn subject(path: &str) -> String {
    let name = path
        .rsplit('/')
        .next()
        .and_then(|name| name.split('.').next())
        .unwrap_or(path)
        .to_lowercase();
    let name = name.trim_start_matches("test_");
    let name =
        ["tests", "test", "spec"].iter().find_map(|end| name.strip_suffix(end)).unwrap_or(name);
    name.trim_end_matches(['_', '-']).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parts(files: &[(&str, usize)]) -> Vec<String> {
        let part = |(path, lines): &(&str, usize)| {
            format!("diff --git a/{path} b/{path}\n@@\n{}", "+x\n".repeat(*lines))
        };
        let patch = Patch::parse(&String::from_iter(files.iter().map(part)));
        split(&patch, &SizeConfig::default()).unwrap().iter().map(|paths| paths.join(" ")).collect()
    }

    #[test]
    fn folders_stay_whole_and_tests_go_with_their_sources() {
        let files = [
            ("api/auth.py", 500),
            ("api/user.py", 500),
            ("db/Pool.java", 900),
            ("test/PoolTest.java", 300),
            ("tests/test_auth.py", 300),
        ];
        assert_eq!(
            parts(&files),
            ["api/auth.py tests/test_auth.py api/user.py", "db/Pool.java test/PoolTest.java"]
        );
    }

    #[test]
    fn a_lock_file_or_one_huge_file_splits_nothing_and_there_are_at_most_eight_parts() {
        assert_eq!(parts(&[("Cargo.lock", 9000), ("a.rs", 1500)]), ["Cargo.lock a.rs"]);
        assert_eq!(parts(&[("a.rs", 9000)]), ["a.rs"]);
        let names = Vec::from_iter((0..40).map(|n| format!("src/{n}.rs")));
        let split = parts(&Vec::from_iter(names.iter().map(|name| (name.as_str(), 1000))));
        assert_eq!(Vec::from_iter(split.iter().map(|it| it.split(' ').count())), [5; 8]);
    }
}

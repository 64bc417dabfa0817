//! A three-way merge of trees, with no checkout and no merge driver.
//!
//! `git merge-tree --write-tree` does this from git 2.38, which many systems lack.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::Result;

use super::Repo;
use super::index::{self, Entry, TempIndex, Version};

/// Replaces a file that cannot be merged line by line, so that any resolution differs from it.
const UNMERGEABLE: &str = "(The target and the request changed this file in ways that conflict.)";

pub struct Merged {
    /// Conflicts are in it, between markers.
    pub tree: String,
    pub is_clean: bool,
}

/// One path's versions: the ancestor's, ours and theirs.
type Conflict = [Option<Version>; 3];

/// `label` goes on the markers of a conflict.
pub fn merge(repo: &Repo, trees @ [base, ours, theirs]: [&str; 3], label: &str) -> Result<Merged> {
    if base == ours || base == theirs {
        let tree = if base == ours { theirs } else { ours };
        return Ok(Merged { tree: tree.to_owned(), is_clean: true });
    }
    let index = TempIndex::read(repo, &["-i", "-m", "--aggressive", base, ours, theirs])?;
    let unmerged = index::entries(index.git(), "--unmerged")?;
    let mut conflicts: BTreeMap<PathBuf, Conflict> = BTreeMap::new();
    for Entry { path, stage, version } in unmerged.iter().cloned() {
        conflicts.entry(path).or_default()[stage - 1] = Some(version);
    }
    follow_renames(repo, trees, &mut conflicts)?;
    let (mut resolved, mut is_clean) = (Vec::new(), true);
    for (path, conflict) in conflicts {
        let (version, has_merged) = merge_file(&index, &conflict, label)?;
        resolved.push(Entry { path, stage: 0, version });
        is_clean &= has_merged;
    }
    index::update(index.git(), &unmerged, &resolved)?;
    Ok(Merged { tree: index.git().args(["write-tree", "--missing-ok"]).text()?, is_clean })
}

/// A file that one side changed and the other renamed is merged under its new name. One that the
/// other side deleted, or renamed differently, is in conflict.
fn follow_renames(
    repo: &Repo,
    [base, ours, theirs]: [&str; 3],
    conflicts: &mut BTreeMap<PathBuf, Conflict>,
) -> Result<()> {
    let deleted = |side: &str| -> Result<BTreeSet<PathBuf>> {
        let diff = ["diff-tree", "-r", "-z", "--name-only", "--diff-filter=D", base, side];
        repo.git().args(diff).paths()
    };
    let mut gone_from_both = deleted(ours)?;
    if !gone_from_both.is_empty() {
        gone_from_both = &gone_from_both & &deleted(theirs)?;
    }
    let mut new_names = [BTreeSet::new(), BTreeSet::new()];
    for (side, tree) in [(1, ours), (2, theirs)] {
        let is_gone = |conflict: &Conflict| conflict[0].is_some() && conflict[side].is_none();
        if gone_from_both.is_empty() && !conflicts.values().any(is_gone) {
            continue;
        }
        let renames = ["diff-tree", "-r", "-z", "-M", "--diff-filter=R", base, tree];
        let listed: Vec<PathBuf> = repo.git().args(renames).paths()?;
        for [about, old, new] in listed.as_chunks::<3>().0 {
            let about = about.to_string_lossy();
            let [_, mode, _, blob, _] = Vec::from_iter(about.split(' '))[..] else { continue };
            if gone_from_both.contains(old) {
                new_names[side - 1].insert(new.clone());
            } else if conflicts.get(old).is_some_and(is_gone)
                && !conflicts.contains_key(new)
                && let Some(mut conflict) = conflicts.remove(old)
            {
                conflict[side] = Some(Version { mode: mode.into(), blob: blob.into() });
                conflicts.insert(new.clone(), conflict);
            }
        }
    }
    for new in &new_names[0] ^ &new_names[1] {
        conflicts.entry(new).or_default();
    }
    Ok(())
}

/// The merged file, and whether it has no conflict.
fn merge_file(index: &TempIndex, conflict: &Conflict, label: &str) -> Result<(Version, bool)> {
    let store =
        |bytes: Vec<u8>| index.git().args(["hash-object", "-w", "--stdin"]).input(bytes).text();
    let unmergeable = || -> Result<(Version, bool)> {
        let blob = store(format!("{UNMERGEABLE} {label}\n").into())?;
        Ok((Version { mode: "100644".into(), blob }, false))
    };
    let [base, Some(ours), Some(theirs)] = conflict else { return unmergeable() };
    if !conflict.iter().flatten().all(Version::is_file) {
        return unmergeable();
    }
    let pick = |part: fn(&Version) -> &String| match base.as_ref().map(part) {
        was if was == Some(part(ours)) => Some(part(theirs).clone()),
        was if was == Some(part(theirs)) || part(ours) == part(theirs) => Some(part(ours).clone()),
        _ => None,
    };
    let Some(mode) = pick(|version| &version.mode) else { return unmergeable() };
    if let Some(blob) = pick(|version| &version.blob) {
        return Ok((Version { mode, blob }, true));
    }
    let files = ["ours", "base", "theirs"].map(|name| index.folder.path().join(name));
    for (file, version) in files.iter().zip([Some(ours), base.as_ref(), Some(theirs)]) {
        let read = version.map(|it| index.git().args(["cat-file", "blob", &it.blob]).bytes());
        std::fs::write(file, read.transpose()?.unwrap_or_default())?;
    }
    let labels = ["-L", &format!("the target {label}"), "-L", "before", "-L", "the request before"];
    let merged = index.git().args(["merge-file", "-p"]).args(labels).args(files).output()?;
    // It exits with the number of conflicts, and with more for a binary file.
    match merged.status.code() {
        Some(conflicts @ 0..=127) => {
            Ok((Version { mode, blob: store(merged.stdout)? }, conflicts == 0))
        }
        _ => unmergeable(),
    }
}

//! A `.tar.gz` that is read back and compared with its sources before it counts as written.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;

use crate::common::store;

const PIECE: u64 = 1 << 16;

/// `files` are relative to `root`. A link is stored as a link.
pub fn write(tarball: &Path, root: &Path, files: &BTreeSet<PathBuf>) -> Result<()> {
    let created = store::writing(tarball, File::create(tarball))?;
    let mut builder = tar::Builder::new(GzEncoder::new(created, Compression::fast()));
    builder.follow_symlinks(false);
    builder.sparse(false);
    for file in files {
        let added = builder.append_path_with_name(root.join(file), file);
        store::writing(tarball, added)
            .with_context(|| format!("cannot archive {}", file.display()))?;
    }
    let finished = builder.into_inner().and_then(GzEncoder::finish);
    store::writing(tarball, finished.and_then(|file| file.sync_all()))?;
    check(tarball, root, files).with_context(|| format!("{} failed its check", tarball.display()))
}

fn check(tarball: &Path, root: &Path, files: &BTreeSet<PathBuf>) -> Result<()> {
    let mut unseen = files.clone();
    let mut archive = tar::Archive::new(GzDecoder::new(File::open(tarball)?));
    for entry in archive.entries()? {
        let entry = entry?;
        let path = entry.path()?.into_owned();
        let is_same = match entry.link_name()?.map(|target| target.into_owned()) {
            Some(target) => root.join(&path).read_link()? == target,
            None => has_same_bytes(entry, File::open(root.join(&path))?)?,
        };
        ensure!(is_same && unseen.remove(&path), "{} changed meanwhile", path.display());
    }
    // The checksum comes last.
    io::copy(&mut archive.into_inner(), &mut io::sink())?;
    ensure!(unseen.is_empty(), "it lacks {} files", unseen.len());
    Ok(())
}

fn has_same_bytes(mut one: impl Read, mut other: impl Read) -> io::Result<bool> {
    loop {
        let (mut ours, mut theirs) = (Vec::new(), Vec::new());
        one.by_ref().take(PIECE).read_to_end(&mut ours)?;
        other.by_ref().take(PIECE).read_to_end(&mut theirs)?;
        if ours != theirs || ours.is_empty() {
            return Ok(ours == theirs);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn the_check_finds_a_changed_file_a_missing_one_and_a_cut_tarball() {
        let folder = tempfile::tempdir().unwrap();
        let (root, tarball) = (folder.path(), folder.path().join("t.tar.gz"));
        fs::write(root.join("a"), "one").unwrap();
        let files = BTreeSet::from(["a".into()]);
        write(&tarball, root, &files).unwrap();
        assert!(check(&tarball, root, &BTreeSet::from(["a".into(), "b".into()])).is_err());
        fs::write(root.join("a"), "two").unwrap();
        assert!(check(&tarball, root, &files).is_err());
        write(&tarball, root, &files).unwrap();
        let bytes = fs::read(&tarball).unwrap();
        fs::write(&tarball, &bytes[..bytes.len() - 4]).unwrap();
        assert!(check(&tarball, root, &files).is_err());
    }
}

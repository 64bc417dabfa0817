//! The project itself: the shape of its source, and the truth of its manual.

mod examples;
mod links;
mod manual;
mod structure;

use std::path::{Path, PathBuf};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Every file below a folder of the project that has this extension, from the project's root.
fn files(folder: impl AsRef<Path>, extension: &str) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in Path::new(ROOT).join(&folder).read_dir().unwrap().map(Result::unwrap) {
        let path = folder.as_ref().join(entry.file_name());
        if entry.path().is_dir() {
            found.extend(files(path, extension));
        } else if path.extension().is_some_and(|it| it == extension) {
            found.push(path);
        }
    }
    found.sort();
    found
}

fn read(path: impl AsRef<Path>) -> String {
    crate::support::read(Path::new(ROOT).join(path))
}

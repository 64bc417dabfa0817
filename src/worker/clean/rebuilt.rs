//! Which ignored files a build or a package manager makes again.

use std::path::Path;

/// Nobody keeps anything of their own in these.
const GENERATED: &str = "node_modules bower_components __pycache__ .pytest_cache .mypy_cache \
    .ruff_cache .tox .nox .eggs .gradle .next .nuxt .svelte-kit .angular .turbo .parcel-cache \
    .pnpm-store .dart_tool .stack-work dist-newstyle elm-stuff .zig-cache zig-out Pods DerivedData \
    .build .ccache";
/// These usually hold output. The files directly in one may still be someone's notes.
const OUTPUT: &str = "build _build dist target obj coverage htmlcov";
/// A folder of dependencies, and a file beside it that makes it one.
const DEPENDENCIES: [(&str, &str); 4] = [
    ("vendor", "composer.json"),
    ("vendor", "go.mod"),
    ("deps", "mix.exs"),
    ("bundle", "../Gemfile"),
];
/// What marks a cache or a Python environment, whatever its name.
const MARKS: [&str; 3] = ["CACHEDIR.TAG", "pyvenv.cfg", "CMakeCache.txt"];
const COMPILED: &str = "o pyc pyo class rlib beam";

#[derive(PartialEq)]
pub enum Rebuilt {
    No,
    Wholly,
    /// Apart from small files at its top.
    Mostly,
}

pub fn judge(path: &Path, is_folder: bool) -> Rebuilt {
    let is_in = |list: &str, word: Option<&std::ffi::OsStr>| {
        word.is_some_and(|word| list.split_whitespace().any(|listed| word == listed))
    };
    if !is_folder {
        return if is_in(COMPILED, path.extension()) { Rebuilt::Wholly } else { Rebuilt::No };
    }
    let has_manifest = |(name, manifest): &(&str, &str)| {
        path.ends_with(name) && path.with_file_name(manifest).exists()
    };
    if is_in(GENERATED, path.file_name()) || DEPENDENCIES.iter().any(has_manifest) {
        Rebuilt::Wholly
    } else if is_in(OUTPUT, path.file_name()) || MARKS.iter().any(|mark| path.join(mark).exists()) {
        Rebuilt::Mostly
    } else {
        Rebuilt::No
    }
}

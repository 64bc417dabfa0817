//! Which ignored files a build or a package manager makes again.

use std::ffi::OsStr;
use std::path::Path;

use crate::common::text;

/// Nobody keeps anything of their own in these.
const GENERATED: &str = "node_modules bower_components __pycache__ .pytest_cache .mypy_cache \
    .ruff_cache .tox .nox .eggs .gradle .next .nuxt .svelte-kit .angular .turbo .parcel-cache \
    .pnpm-store .dart_tool .stack-work dist-newstyle elm-stuff .zig-cache zig-out DerivedData \
    .ccache";
/// These usually hold output, but they are ordinary words too.
const OUTPUT: &str = "build _build dist target obj coverage htmlcov";
/// A folder of output, and the build files beside it that make it one.
const BUILDS: [(&str, &str); 4] = [
    ("target", "Cargo.toml pom.xml build.sbt project.clj"),
    ("build", "build.gradle build.gradle.kts pubspec.yaml meson.build setup.py"),
    ("_build", "mix.exs rebar.config dune-project conf.py"),
    ("dist", "package.json pyproject.toml setup.py"),
];
/// A folder of dependencies, and a file beside it that makes it one.
const DEPENDENCIES: [(&str, &str); 5] = [
    ("vendor", "composer.json go.mod"),
    ("deps", "mix.exs"),
    ("bundle", "../Gemfile"),
    ("Pods", "Podfile"),
    (".build", "Package.swift"),
];
/// What marks a cache or a Python environment, whatever its name.
const MARKS: [&str; 3] = ["CACHEDIR.TAG", "pyvenv.cfg", "CMakeCache.txt"];
const COMPILED: &str = "o pyc pyo class rlib beam";

#[derive(Clone, Copy, PartialEq)]
pub enum Rebuilt {
    No,
    Wholly,
    /// Apart from small files at its top.
    Mostly,
    /// Only its name suggests it, so its small files are kept at any depth.
    LargeFiles,
}

/// `is_named` if the repository ignores this very path, and not only a folder above it.
pub fn judge(path: &Path, is_folder: bool, is_named: bool) -> Rebuilt {
    let is_in = |list, word: Option<&OsStr>| word.is_some_and(|word| text::is_in(list, word));
    let has_manifest = |(name, manifests): &(&str, &str)| {
        path.ends_with(name) && manifests.split(' ').any(|it| path.with_file_name(it).exists())
    };
    if !is_folder {
        if is_named && is_in(COMPILED, path.extension()) { Rebuilt::Wholly } else { Rebuilt::No }
    } else if is_in(GENERATED, path.file_name()) || DEPENDENCIES.iter().any(has_manifest) {
        Rebuilt::Wholly
    } else if BUILDS.iter().any(has_manifest) || MARKS.iter().any(|it| path.join(it).exists()) {
        Rebuilt::Mostly
    } else if is_named && is_in(OUTPUT, path.file_name()) {
        Rebuilt::LargeFiles
    } else {
        Rebuilt::No
    }
}

//! Whatever the manual points at in the project is there.

use std::path::Path;

use super::ROOT;
use super::manual::{Page, pages};

/// As GitHub makes it.
fn anchor(heading: &str) -> String {
    let kept = heading.chars().filter(|c| c.is_alphanumeric() || " -_".contains(*c));
    kept.collect::<String>().to_lowercase().replace(' ', "-")
}

#[test]
fn links_and_anchors_resolve() {
    for page in pages() {
        for link in page.links.iter().filter(|link| !link.starts_with("https://")) {
            let (file, wanted) = link.split_once('#').unwrap_or((link, ""));
            let target = page.path.with_file_name(if file.is_empty() { page.name() } else { file });
            assert!(Path::new(ROOT).join(&target).exists(), "{}: {link}", page.name());
            let has_it = || Page::read(&target).headings.iter().any(|it| anchor(it) == wanted);
            assert!(wanted.is_empty() || has_it(), "{}: {link}", page.name());
        }
    }
}

#[test]
fn the_readme_lists_every_page() {
    let links = Page::read("README.md").links;
    for page in pages().filter(|page| page.name() != "README.md") {
        assert!(links.contains(&page.path.display().to_string()), "{}", page.name());
    }
}

#[test]
fn named_scripts_and_sources_exist() {
    let folders = ["scripts/", ".ci/", "src/guard/", "src/worker/", "src/common/", "tests/"];
    for page in pages() {
        for path in page.inline_code.iter().filter_map(|code| code.split(' ').next()) {
            let is_ours = folders.iter().any(|it| path.starts_with(it)) && !path.contains('*');
            assert!(!is_ours || Path::new(ROOT).join(path).exists(), "{}: {path}", page.name());
        }
    }
}

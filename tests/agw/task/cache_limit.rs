//! `[run] cache_gb`.

use std::path::PathBuf;

use agw::worker::task::{Holder, TaskLock};

use crate::support::{Demo, read, write};

/// Runs a task on a new clone of this name, whose cache then gets a megabyte.
fn fill(demo: &Demo, clone: &str) -> PathBuf {
    demo.git(&demo.workspace, &["clone", "-q", demo.origin.to_str().unwrap(), clone]);
    run(demo, clone);
    let cache = demo.sh(&demo.home, &format!("echo ~/.cache/agw/{clone}-????????"));
    demo.sh(&cache, "head -c 1000000 /dev/urandom >package");
    run(demo, clone);
    cache.into()
}

fn run(demo: &Demo, clone: &str) -> crate::support::Ran {
    demo.agw(&[&format!("adhoc-{clone}-x"), "--prompt", "Go"]).ok()
}

#[test]
fn the_least_recently_used_goes_first_and_never_one_in_use() {
    let demo = Demo::new();
    demo.use_stand_in("true");
    let caches = ["held", "again", "unused", "last"].map(|clone| fill(&demo, clone));
    let left = || caches.each_ref().map(|cache| cache.exists());
    let not_a_cache = demo.home.join(".cache/agw/claims/kept");
    write(&not_a_cache, "");
    let (dirs, name) = (demo.app().dirs, "adhoc-held-x".parse().unwrap());
    let held = TaskLock::take(&dirs, &name, Holder::Worker).unwrap();

    demo.config("run.cache_gb = 0.0035");
    assert!(!run(&demo, "again").stderr.contains("cache_gb"));
    assert_eq!(left(), [true, true, false, true]);

    demo.config("run.cache_gb = 0.0005");
    run(&demo, "again").says("`[run] cache_gb`");
    assert_eq!(left(), [true, false, false, false]);
    drop(held);
    run(&demo, "again");
    assert!(!caches[0].exists() && not_a_cache.exists());
    assert_eq!(demo.sh(&demo.home, "ls -A .cache/agw/trash"), "");
}

#[test]
fn a_size_that_a_release_stored_counts() {
    let demo = Demo::new();
    demo.use_stand_in("true");
    let cache = demo.home.join(".cache/agw/shop-0123abcd");
    write(cache.join("package"), "");
    run(&demo, "demo");
    assert!(cache.exists());
    let sample = read(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats/cache-usage-1.json"));
    write(cache.with_extension("json"), &sample);
    run(&demo, "demo");
    assert!(!cache.exists());
}

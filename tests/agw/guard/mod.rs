//! The guard, through its binary and its library.

mod cases;
mod fixture;
mod home;
mod hook;
mod install;
mod interactive;
mod links;
mod log;
mod oracle;
mod policies;
mod pushes;
mod sandboxed;

use proptest::test_runner::{Config, RngSeed, TestRunner};

/// PROPTEST_CASES sets how many cases it runs.
fn seeded_runner() -> TestRunner {
    TestRunner::new(Config {
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        max_shrink_iters: 300,
        ..Config::default()
    })
}

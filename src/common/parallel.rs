//! Runs jobs side by side, such as calls to a forge.

use std::panic::resume_unwind;
use std::thread;

/// For each call, so nested ones multiply.
pub const AT_ONCE: usize = 8;

/// The results in the order of the items.
pub fn map<T: Sync, R: Send>(items: &[T], job: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let batch = |items: &[T]| match items {
        [only] => vec![job(only)],
        _ => thread::scope(|scope| {
            let threads = Vec::from_iter(items.iter().map(|item| scope.spawn(|| job(item))));
            threads.into_iter().map(finish).collect()
        }),
    };
    items.chunks(AT_ONCE).flat_map(batch).collect()
}

pub fn join<A, B: Send>(one: impl FnOnce() -> A, other: impl FnOnce() -> B + Send) -> (A, B) {
    thread::scope(|scope| {
        let other = scope.spawn(other);
        (one(), finish(other))
    })
}

fn finish<R>(thread: thread::ScopedJoinHandle<R>) -> R {
    thread.join().unwrap_or_else(|panic| resume_unwind(panic))
}

//! The files under `policies/`, as the build script left them.

include!(concat!(env!("OUT_DIR"), "/policies.rs"));

fn text(start: u32, end: u32) -> &'static str {
    &TEXT[start as usize..end as usize]
}

/// Each command from `first` on, in order, with its rule as JSON.
pub fn rules_from(first: &str) -> impl Iterator<Item = (&'static str, &'static str)> + use<> {
    let at = INDEX.partition_point(|&[start, end, ..]| text(start, end) < first);
    INDEX[at..].iter().map(|&[a, b, c, d]| (text(a, b), text(c, d)))
}

//! Waiting by a wall clock that may jump.

use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp, ZonedDateTime};

const SHORTEST_SLEEP: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug)]
pub struct Moment {
    pub wall: Timestamp,
    pub steady: Instant,
}

impl Moment {
    pub fn now() -> Self {
        Self { wall: Timestamp::now(), steady: Instant::now() }
    }

    /// The steady (monotonic) clock stands still while the machine sleeps.
    pub fn has_slept_since(self, now: Timestamp) -> bool {
        age(self.wall, now) > self.steady.elapsed() + SHORTEST_SLEEP
    }
}

/// Whether less than `span` has passed since `then`.
///
/// A time far ahead was written by a wrong clock, and must not hold anything up until it comes.
pub fn is_within(then: Timestamp, span: Duration, now: Timestamp) -> bool {
    then.duration_until(now).unsigned_abs() < span
}

/// Whether `until` is still ahead. One more than `longest` ahead came from a wrong clock.
pub fn lasts(until: Timestamp, longest: Duration, now: Timestamp) -> bool {
    now < until && is_within(until, longest, now)
}

pub fn is_today(then: Timestamp, now: &ZonedDateTime) -> bool {
    now.time_zone().to_datetime(then).date() == now.datetime().date()
}

/// What is left of `span`, counted from `then`. None unless [`is_within`].
pub fn left(then: Timestamp, span: Duration, now: Timestamp) -> Option<Duration> {
    is_within(then, span, now).then(|| span.saturating_sub(age(then, now)))
}

pub fn age(then: Timestamp, now: Timestamp) -> Duration {
    then.duration_until(now).max(SignedDuration::ZERO).unsigned_abs()
}

/// `12 min`, `3 h`, `5 days`.
pub fn roughly(span: Duration) -> String {
    match span.as_secs() {
        seconds @ ..60 => format!("{seconds} s"),
        seconds @ ..5400 => format!("{} min", (seconds + 30) / 60),
        seconds @ ..172_800 => format!("{} h", (seconds + 1800) / 3600),
        seconds => format!("{} days", seconds / 86400),
    }
}

//! One attempt at a ticket: a fix with a daily cap of its own.

use super::{Definition, fix};

pub const DEFINITION: Definition = Definition { daily_cap: 6, ..fix::DEFINITION };

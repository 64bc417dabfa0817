//! Reads each forge's queue. Nothing here writes.

//! Task folders and agent runs.

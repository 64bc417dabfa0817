//! The terminal view in which the owner reads and decides.

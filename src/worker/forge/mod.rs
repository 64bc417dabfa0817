//! What the three forges have in common.

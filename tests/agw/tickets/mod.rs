//! Linear tickets.

//! Archives and removes finished tasks.

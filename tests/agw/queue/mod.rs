//! Polling the forges and deciding what runs.

//! What the guard and the worker both need.

pub mod dirs;
pub mod error;
pub mod mask;
pub mod process;
pub mod text;

//! What the guard and the worker both need.

pub mod dirs;
pub mod mask;
pub mod text;

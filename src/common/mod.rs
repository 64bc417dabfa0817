//! What the guard and the worker both need.

pub mod confined;
pub mod dirs;
pub mod error;
pub mod lines;
pub mod lock;
pub mod mask;
pub mod process;
pub mod signals;
pub mod store;
pub mod text;
pub mod typed;

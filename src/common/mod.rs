//! What the guard and the worker both need.

pub mod confined;
pub mod dirs;
pub mod error;
pub mod lines;
pub mod lock;
pub mod mask;
pub mod parallel;
pub mod process;
pub mod signals;
pub mod store;
pub mod text;
pub mod typed;

pub use confined::Confined;
pub use dirs::Dirs;
pub use error::{Hint, problem};
pub use lock::Lock;
pub use process::{Process, split_paths};

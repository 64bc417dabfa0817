//! What the guard and the worker both need.

#[cfg(feature = "worker")]
pub mod confined;
pub mod dirs;
pub mod error;
pub mod lines;
#[cfg(feature = "worker")]
pub mod lock;
pub mod mask;
pub mod parallel;
pub mod process;
#[cfg(feature = "worker")]
pub mod signals;
pub mod store;
pub mod text;
#[cfg(feature = "worker")]
pub mod typed;

#[cfg(feature = "worker")]
pub use confined::Confined;
pub use dirs::Dirs;
pub use error::{Hint, problem};
#[cfg(feature = "worker")]
pub use lock::Lock;
pub use process::{Process, split_paths};

//! All that exists only so that agent-worker's YAML file and its hooks work unchanged.

mod hooks;
mod yaml;

pub use hooks::AgentWorker;
pub use yaml::WorkerFile;

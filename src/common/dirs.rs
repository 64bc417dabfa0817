//! Where agw keeps its files: the XDG folders, on macOS too.

use std::path::PathBuf;

use anyhow::Context;
use etcetera::base_strategy::{BaseStrategy, Xdg};

#[derive(Clone, Debug)]
pub struct Dirs {
    pub home: PathBuf,
    pub config: PathBuf,
    pub state: PathBuf,
    pub cache: PathBuf,
}

impl Dirs {
    pub fn from_env() -> anyhow::Result<Self> {
        let xdg = Xdg::new().context("cannot find your home folder; set HOME")?;
        let state =
            xdg.state_dir().context("cannot find a folder for agw's state; set XDG_STATE_HOME")?;
        Ok(Self {
            home: xdg.home_dir().to_owned(),
            config: xdg.config_dir().join("agw"),
            state: state.join("agw"),
            cache: xdg.cache_dir().join("agw"),
        })
    }
}

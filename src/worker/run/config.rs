//! `[run]` of the config file.

use crate::common::typed::time_limit;
use crate::worker::sandbox::SandboxKind;
use std::collections::BTreeMap;
use std::time::Duration;

use serde::de::Error;
use serde::{Deserialize, Deserializer};

use crate::worker::harness::{HarnessKind, Price, Tier};

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RunConfig {
    pub harness: HarnessKind,
    #[serde(deserialize_with = "time_limit")]
    pub timeout: Duration,
    /// In USD, for one run.
    #[serde(deserialize_with = "amount")]
    pub budget: f64,
    pub max_notes: u32,
    /// Variables that agents get besides the usual ones.
    pub pass_env: Vec<String>,
    /// Hosts that a fix run may reach besides the package registries.
    #[serde(deserialize_with = "hosts")]
    pub allowed_hosts: Vec<String>,
    pub sandbox: SandboxKind,
    /// Files and folders that commands may read besides the system and the toolchains.
    pub readable: Vec<std::path::PathBuf>,
    /// Files and folders to hide besides the known secrets.
    pub hide: Vec<std::path::PathBuf>,
    /// The most that the package caches and the saved build output may hold together.
    #[serde(deserialize_with = "amount")]
    pub cache_gb: f64,
    pub models: BTreeMap<HarnessKind, BTreeMap<Tier, String>>,
    /// By model, for a harness that reports only tokens. These go before the built-in ones.
    pub prices: BTreeMap<String, Price>,
    pub size: SizeConfig,
    pub resume: ResumeConfig,
}

/// Up to which size a diff gets the medium model.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SizeConfig {
    pub files: usize,
    pub lines: usize,
    /// A review of more changed lines is split into parts of about this many.
    pub part_lines: std::num::NonZeroUsize,
    #[serde(deserialize_with = "globs")]
    pub docs: Vec<String>,
    #[serde(deserialize_with = "globs")]
    pub lock_files: Vec<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ResumeConfig {
    #[serde(deserialize_with = "amount")]
    pub compact_from_mb: f64,
    #[serde(deserialize_with = "amount")]
    pub fresh_above_mb: f64,
}

impl Default for RunConfig {
    fn default() -> Self {
        Self {
            harness: HarnessKind::default(),
            timeout: Duration::from_secs(30 * 60),
            budget: 5.0,
            max_notes: 6,
            pass_env: Vec::new(),
            allowed_hosts: Vec::new(),
            sandbox: SandboxKind::default(),
            readable: Vec::new(),
            hide: Vec::new(),
            cache_gb: 20.0,
            models: BTreeMap::new(),
            prices: BTreeMap::new(),
            size: SizeConfig::default(),
            resume: ResumeConfig::default(),
        }
    }
}

impl Default for SizeConfig {
    fn default() -> Self {
        let list = |globs: &str| globs.split(' ').map(str::to_owned).collect();
        Self {
            files: 4,
            lines: 250,
            part_lines: const { std::num::NonZeroUsize::new(1500).unwrap() },
            docs: list(
                "*.{md,mdx,markdown,rst,adoc} {doc,docs}/*.{txt,png,jpg,gif,svg} README LICENSE",
            ),
            lock_files: list(
                "*.{lock,lockb,lockfile} *-lock.{json,yaml} *.lock.{json,hcl} go.sum go.work.sum \
                 npm-shrinkwrap.json Package.resolved",
            ),
        }
    }
}

impl Default for ResumeConfig {
    fn default() -> Self {
        Self { compact_from_mb: 1.0, fresh_above_mb: 20.0 }
    }
}

impl RunConfig {
    pub fn model(&self, harness: HarnessKind, tier: Tier) -> Option<String> {
        let configured = self.models.get(&harness).and_then(|models| models.get(&tier)).cloned();
        configured.or_else(|| harness.default_model(tier).map(str::to_owned))
    }
}

fn amount<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    let amount = f64::deserialize(deserializer)?;
    match amount > 0.0 && amount.is_finite() {
        true => Ok(amount),
        false => Err(D::Error::custom(format!("{amount} is not a number above 0"))),
    }
}

/// People paste a whole URL, which a sandbox would match with nothing.
fn hosts<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let host = |typed: &String| {
        let scheme = if typed.contains("://") { "" } else { "x://" };
        let url = url::Url::parse(&format!("{scheme}{}", typed.trim().to_lowercase())).ok();
        let url = url.filter(|url| url.host_str().is_some_and(|host| !matches!(host, "" | "*")));
        url.map(|url| url[url::Position::BeforeHost..url::Position::AfterPort].to_owned())
            .ok_or_else(|| D::Error::custom(format!("\"{typed}\" is not a host or host:port")))
    };
    Vec::deserialize(deserializer)?.iter().map(host).collect()
}

fn globs<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let globs = Vec::deserialize(deserializer)?;
    super::size::matcher(&globs).map_err(D::Error::custom)?;
    Ok(globs)
}

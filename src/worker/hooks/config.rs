//! `[hooks]` of the config file.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;

use crate::common::typed::some_duration;

const HOOK_TIME: Duration = Duration::from_mins(10);

/// What is not given here comes from the next wider setting.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Hooks {
    pub pre: Option<Vec<String>>,
    pub post: Option<Vec<String>>,
    #[serde(deserialize_with = "some_duration")]
    pub timeout: Option<Duration>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HooksConfig {
    pre: Option<Vec<String>>,
    post: Option<Vec<String>>,
    #[serde(deserialize_with = "some_duration")]
    timeout: Option<Duration>,
    /// By the name of the clone's folder.
    repo: BTreeMap<String, Hooks>,
}

impl Hooks {
    pub fn or(self, wider: Self) -> Self {
        Self {
            pre: self.pre.or(wider.pre),
            post: self.post.or(wider.post),
            timeout: self.timeout.or(wider.timeout),
        }
    }

    pub fn pre(&self) -> &[String] {
        self.pre.as_deref().unwrap_or_default()
    }

    pub fn post(&self) -> &[String] {
        self.post.as_deref().unwrap_or_default()
    }

    pub fn time_limit(&self) -> Duration {
        self.timeout.unwrap_or(HOOK_TIME)
    }
}

impl HooksConfig {
    pub fn for_repo(&self, name: &str) -> Hooks {
        let all = Hooks { pre: self.pre.clone(), post: self.post.clone(), timeout: self.timeout };
        crate::worker::task::for_repo(&self.repo, name).cloned().unwrap_or_default().or(all)
    }
}

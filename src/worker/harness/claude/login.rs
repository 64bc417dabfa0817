//! How the owner's Claude Code reaches a model. A run loads none of the owner's settings, so
//! this much is carried over.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;

use crate::worker::harness::Settings;
use crate::worker::sandbox::read_by;

/// By how their names begin.
const VARIABLES: &[&str] = &[
    "ANTHROPIC_",
    "API_TIMEOUT_MS",
    "CLAUDE_CONFIG_DIR",
    "CLAUDE_CODE_API_KEY_HELPER_TTL_MS",
    "CLAUDE_CODE_CLIENT_",
    "CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
    "CLAUDE_CODE_MAX_OUTPUT_TOKENS",
    "CLAUDE_CODE_MAX_RETRIES",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "DISABLE_ERROR_REPORTING",
    "DISABLE_PROMPT_CACHING",
    "DISABLE_TELEMETRY",
    "DO_NOT_TRACK",
];

/// A cloud's variables come along only where the first one, its switch, is set.
const CLOUDS: [&[&str]; 3] = [
    &["CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_SKIP_BEDROCK_AUTH", "AWS_"],
    &[
        "CLAUDE_CODE_USE_VERTEX",
        "CLAUDE_CODE_SKIP_VERTEX_AUTH",
        "CLOUD_ML_REGION",
        "CLOUDSDK_",
        "GCLOUD_PROJECT",
        "GOOGLE_",
        "VERTEX_",
    ],
    &["CLAUDE_CODE_USE_FOUNDRY", "CLAUDE_CODE_SKIP_FOUNDRY_AUTH", "AZURE_"],
];

/// In the home folder, one for each of those.
const CLOUD_FOLDERS: [&str; 3] = [".aws", ".config/gcloud", ".azure"];

/// Taken from the settings file too. From the environment, every run has them anyway.
const NETWORK: &[&str] = &["HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "NODE_EXTRA_CA_CERTS"];

const HELPERS: [&str; 4] =
    ["apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh"];

pub struct Login {
    pub variables: BTreeMap<String, String>,
    /// Settings that name a command which gives a key.
    pub helpers: BTreeMap<String, String>,
    /// What those commands read the key from.
    pub files: Vec<PathBuf>,
    /// Where the login to a cloud is kept, if the model is reached through one.
    pub cloud_files: Vec<PathBuf>,
}

impl Login {
    pub fn find(settings: &Settings) -> Result<Self> {
        let owners = super::owners_settings(settings)?;
        let in_file = owners["env"].as_object().into_iter().flatten().map(|(name, value)| {
            (name.clone(), value.as_str().map_or_else(|| value.to_string(), str::to_owned))
        });
        let inherited = std::env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
            .filter(|(name, _)| !NETWORK.contains(&name.as_str()));
        let mut variables: BTreeMap<String, String> = inherited.chain(in_file).collect();
        let clouds = CLOUDS.into_iter().filter(|cloud| variables.contains_key(cloud[0]));
        let wanted: Vec<&&str> = clouds.flatten().chain(VARIABLES).chain(NETWORK).collect();
        variables.retain(|name, _| wanted.iter().any(|start| name.starts_with(**start)));

        let helpers =
            HELPERS.into_iter().filter_map(|key| Some((key.into(), owners[key].as_str()?.into())));
        let (helpers, home): (BTreeMap<String, String>, _) =
            (helpers.collect(), &settings.dirs.home);
        let files = read_by(&Vec::from_iter(helpers.values().cloned()), home);
        let switched_on =
            CLOUD_FOLDERS.iter().zip(CLOUDS).filter(|(_, cloud)| variables.contains_key(cloud[0]));
        // Such as GOOGLE_APPLICATION_CREDENTIALS, or a client certificate.
        let named = variables
            .iter()
            .filter(|(name, _)| *name != "CLAUDE_CONFIG_DIR")
            .map(|(_, value)| PathBuf::from(value));
        let cloud_files = switched_on
            .map(|(folder, _)| home.join(folder))
            .chain(named.filter(|it| it.is_absolute()))
            .collect();
        Ok(Self { variables, helpers, files, cloud_files })
    }
}

//! Where credentials live. The guard refuses to read them, and the worker hides the same list
//! from the sandbox.

use std::path::{Path, PathBuf};

const UNDER_HOME: &[&str] = &[
    // SSH, GPG and key stores
    ".ssh",
    ".gnupg",
    ".password-store",
    "Library/Keychains",
    ".local/share/keyrings",
    ".1password",
    ".bash_history",
    ".zsh_history",
    // Clouds, clusters and containers
    ".aws",
    ".azure",
    ".boto",
    ".gsutil",
    ".s3cfg",
    ".oci",
    ".fly",
    ".vault-token",
    ".terraformrc",
    ".terraform.d/credentials.tfrc.json",
    ".pulumi/credentials.json",
    ".kube",
    ".docker",
    ".pgpass",
    ".my.cnf",
    // Forges
    ".netrc",
    ".git-credentials",
    ".git-credential-cache",
    ".cache/git/credential",
    ".tea",
    "Library/Application Support/glab-cli",
    "Library/Application Support/tea",
    // Package managers
    ".npmrc",
    ".yarnrc",
    ".yarnrc.yml",
    ".bunfig.toml",
    ".pypirc",
    ".pip/pip.conf",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".gem/credentials",
    ".local/share/gem/credentials",
    ".local/share/uv/credentials",
    ".bundle/config",
    ".m2/settings.xml",
    ".m2/settings-security.xml",
    ".gradle/gradle.properties",
    ".nuget/NuGet/NuGet.Config",
    ".composer/auth.json",
    ".hex/hex.config",
    ".cache/huggingface/token",
    "Library/Application Support/pypoetry/auth.toml",
    // Agents
    ".claude/.credentials.json",
    ".claude/settings.json",
    ".claude/backups",
    ".claude/shell-snapshots",
    ".claude.json",
    ".claude.json.backup",
    ".gemini/oauth_creds.json",
    ".gemini/settings.json",
    ".gemini/.env",
    ".local/share/opencode/auth.json",
];

const UNDER_XDG_CONFIG: &[&str] = &[
    "gcloud",
    "doctl",
    "hcloud",
    "rclone",
    "op",
    "sops",
    "containers/auth.json",
    "helm/registry",
    "helm/repositories.yaml",
    "gh",
    "glab-cli",
    "tea",
    "hub",
    "git/credentials",
    "github-copilot",
    "pip/pip.conf",
    "pypoetry/auth.toml",
    "pnpm/rc",
    "composer/auth.json",
    "NuGet/NuGet.Config",
];

/// The rest of Codex's folder holds skills and notes, which its agents are told to read.
const UNDER_CODEX_HOME: &[&str] =
    &["auth.json", ".credentials.json", ".env", "config.toml", "shell_snapshots"];

/// A variable that moves credentials elsewhere, and their path below its value.
const MOVED_BY: &[(&str, &str)] = &[
    ("SSH_AUTH_SOCK", ""),
    ("GNUPGHOME", ""),
    ("AWS_SHARED_CREDENTIALS_FILE", ""),
    ("GOOGLE_APPLICATION_CREDENTIALS", ""),
    ("CLOUDSDK_CONFIG", ""),
    ("AZURE_CONFIG_DIR", ""),
    ("KUBECONFIG", ""),
    ("DOCKER_CONFIG", ""),
    ("NETRC", ""),
    ("GH_CONFIG_DIR", ""),
    ("GLAB_CONFIG_DIR", ""),
    ("NPM_CONFIG_USERCONFIG", ""),
    ("CARGO_HOME", "credentials"),
    ("CARGO_HOME", "credentials.toml"),
    ("CLAUDE_CONFIG_DIR", ".credentials.json"),
    ("CLAUDE_CONFIG_DIR", ".claude.json"),
    ("CLAUDE_CONFIG_DIR", "settings.json"),
];

/// Every secret file and folder of the owner whose home this is, whether it exists or not.
pub fn paths(home: &Path) -> Vec<PathBuf> {
    let from_env = |name: &str| -> Vec<PathBuf> {
        let value = std::env::var_os(name).unwrap_or_default();
        std::env::split_paths(&value).filter(|path| path.is_absolute()).collect()
    };
    let mut configs = from_env("XDG_CONFIG_HOME");
    configs.push(home.join(".config"));
    configs.dedup();
    let mut paths: Vec<PathBuf> = UNDER_HOME.iter().map(|name| home.join(name)).collect();
    for config in configs {
        paths.extend(UNDER_XDG_CONFIG.iter().map(|name| config.join(name)));
    }
    for codex in from_env("CODEX_HOME").into_iter().chain([home.join(".codex")]) {
        paths.extend(UNDER_CODEX_HOME.iter().map(|name| codex.join(name)));
    }
    for (variable, below) in MOVED_BY {
        let moved = from_env(variable).into_iter();
        paths.extend(moved.map(|path| if below.is_empty() { path } else { path.join(below) }));
    }
    paths.push("/Library/Keychains".into());
    paths
}

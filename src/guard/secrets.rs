//! Where well-known credentials live. No policy lets a call read them, even inside a folder that is
//! readable, and the worker hides the same list from the sandbox.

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
    ".minikube",
    ".wrangler",
    ".databrickscfg",
    ".local/share/com.vercel.cli",
    "Library/Application Support/com.vercel.cli",
    ".docker",
    ".dockercfg",
    ".tofurc",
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
    ".ivy2/.credentials",
    ".sbt/.credentials",
    ".pub-cache/credentials.json",
    ".opam/plugins/opam-publish",
    ".condarc",
    ".cache/huggingface/token",
    "Library/Application Support/pypoetry/auth.toml",
    // Agents
    ".claude/.credentials.json",
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".claude/backups",
    ".claude/ide",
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
    ".wrangler",
    "netlify",
    "configstore",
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
    "npm/npmrc",
    "uv/uv.toml",
    "composer/auth.json",
    "NuGet/NuGet.Config",
];

/// The rest of Codex's folder holds skills and notes, which its agents are told to read.
const UNDER_CODEX_HOME: &[&str] =
    &["auth.json", ".credentials.json", ".env", "config.toml", "shell_snapshots"];

/// Variables that name a secret file or folder.
const NAMED_BY: &str = "SSH_AUTH_SOCK GNUPGHOME AWS_SHARED_CREDENTIALS_FILE \
    GOOGLE_APPLICATION_CREDENTIALS CLOUDSDK_CONFIG AZURE_CONFIG_DIR KUBECONFIG DOCKER_CONFIG NETRC \
    GH_CONFIG_DIR GLAB_CONFIG_DIR NPM_CONFIG_USERCONFIG";

/// A variable that moves a folder, and the secrets in it.
const MOVED_BY: [(&str, &[&str]); 4] = [
    ("XDG_CONFIG_HOME", UNDER_XDG_CONFIG),
    ("CODEX_HOME", UNDER_CODEX_HOME),
    ("CARGO_HOME", &["credentials", "credentials.toml"]),
    ("CLAUDE_CONFIG_DIR", &[".credentials.json", ".claude.json", "settings.json"]),
];

/// A folder, and the secrets in it. The name "" stands for the folder itself.
pub type Group = (PathBuf, &'static [&'static str]);

pub fn groups(home: &Path) -> Vec<Group> {
    let mut groups = vec![
        (home.to_owned(), UNDER_HOME),
        (home.join(".config"), UNDER_XDG_CONFIG),
        (home.join(".codex"), UNDER_CODEX_HOME),
        ("/Library".into(), &["Keychains"]),
        ("/etc/nix".into(), &["netrc"]),
    ];
    let named = NAMED_BY.split(' ').map(|variable| (variable, &[""][..]));
    for (variable, names) in named.chain(MOVED_BY) {
        let value = std::env::var_os(variable).unwrap_or_default();
        let moved = std::env::split_paths(&value).filter(|path| path.is_absolute());
        groups.extend(moved.map(|path| (path, names)));
    }
    groups
}

/// Every secret file and folder of the owner whose home this is, whether it exists or not.
pub fn paths(home: &Path) -> Vec<PathBuf> {
    let within = |(folder, names): Group| {
        names
            .iter()
            .map(move |name| if name.is_empty() { folder.clone() } else { folder.join(name) })
    };
    groups(home).into_iter().flat_map(within).collect()
}

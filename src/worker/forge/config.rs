//! One `[[forge]]` of the config file, and the addresses that follow from it.

use std::time::Duration;

use super::ForgeKind;
use super::prelude::*;
use crate::common::text;
use crate::worker::git::RefName;
use crate::worker::http::{CommandLine, TokenSource, answers_in_json};

const PROBE_TIME: Duration = Duration::from_secs(5);

impl TryFrom<String> for ForgeKind {
    type Error = String;

    fn try_from(typed: String) -> Result<Self, String> {
        let names = |kind: Self| {
            let aliases = kind.about().aliases.iter().map(|alias| alias.to_string());
            [kind.to_string()].into_iter().chain(aliases)
        };
        let wanted = typed.trim().to_lowercase();
        Self::all().find(|kind| names(*kind).any(|name| name == wanted)).ok_or_else(|| {
            let known = text::list(Self::all().flat_map(names), "and");
            format!("the kind \"{typed}\" is not one of {known}")
        })
    }
}

impl ForgeKind {
    /// The kind of forge at an address that has a scheme and no last slash, if any. None if
    /// no server answers. No token is sent.
    pub fn detect(address: &str) -> Option<Option<Self>> {
        let is_host = |host: &&str| match host.strip_prefix('*') {
            Some(domain) => address.ends_with(domain) && address.matches('/').count() == 2,
            None => address.strip_prefix("https://") == Some(host),
        };
        if let Some(kind) = Self::all().find(|kind| kind.about().public_hosts.iter().any(is_host)) {
            return Some(Some(kind));
        }
        for kind in Self::all() {
            let About { api_path, probe_path, .. } = kind.about();
            if answers_in_json(&format!("{address}{api_path}{probe_path}"), PROBE_TIME)? {
                return Some(Some(kind));
            }
        }
        Some(None)
    }

    /// The ref under which the forge keeps a request's head, a fork's too.
    pub fn head_ref(self, number: u64) -> RefName {
        RefName::new(format!("refs/{}/{number}/head", self.about().request_refs))
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Typed")]
pub struct ForgeConfig {
    pub kind: ForgeKind,
    /// The web address, with a path if the forge is served below one.
    pub url: Url,
    pub token: TokenSource,
    /// A read-only token for the agent's own gh or glab.
    pub agent_token: Option<TokenSource>,
    /// Other host names under which clones reach this forge.
    pub clone_hosts: Vec<String>,
    pub timeout: Duration,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Typed {
    kind: ForgeKind,
    url: Option<String>,
    token_env: Option<String>,
    token_command: Option<CommandLine>,
    agent_token_env: Option<String>,
    agent_token_command: Option<CommandLine>,
    #[serde(default)]
    clone_hosts: Vec<String>,
    #[serde(default = "default_timeout", deserialize_with = "crate::common::typed::duration")]
    timeout: Duration,
}

fn default_timeout() -> Duration {
    Duration::from_secs(40)
}

impl TryFrom<Typed> for ForgeConfig {
    type Error = String;

    fn try_from(typed: Typed) -> Result<Self, String> {
        let url = typed.url.as_deref().or(typed.kind.about().default_host);
        let url = url.ok_or_else(|| format!("this {} forge needs a url", typed.kind))?;
        let token = TokenSource::typed("token", typed.token_env, typed.token_command)?;
        let agent_token =
            TokenSource::typed("agent_token", typed.agent_token_env, typed.agent_token_command)?;
        Ok(Self {
            token: token.unwrap_or(TokenSource::Cli),
            agent_token,
            clone_hosts: typed.clone_hosts,
            timeout: typed.timeout,
            ..Self::new(typed.kind, url)?
        })
    }
}

impl ForgeConfig {
    /// A forge whose token comes from gh or glab. `url` may lack its scheme, or be the API's.
    pub fn new(kind: ForgeKind, url: &str) -> Result<Self, String> {
        let typed = url.trim().trim_end_matches('/');
        let api_paths = ForgeKind::all().map(|kind| kind.about().api_path).chain(["/api/graphql"]);
        let typed = api_paths.fold(typed, |url, path| url.strip_suffix(path).unwrap_or(url));
        let scheme = if typed.contains("://") { "" } else { "https://" };
        let url = Url::parse(&format!("{scheme}{typed}"))
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https") && url.query().is_none())
            .ok_or("the url must be the forge's web address, such as https://git.example.com")?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err("the url holds a login; give the token with token_env instead".into());
        }
        Ok(Self {
            kind,
            url: kind.check_url(url)?,
            token: TokenSource::Cli,
            agent_token: None,
            clone_hosts: Vec::new(),
            timeout: default_timeout(),
        })
    }

    pub fn base(&self) -> &str {
        self.url.as_str().trim_end_matches('/')
    }

    /// The address without its scheme. The queue and stored state know the forge by it.
    pub fn name(&self) -> String {
        self.base().split_once("://").map_or("", |(_, name)| name).to_owned()
    }

    /// The host, with its port if that is not the usual one.
    pub fn host(&self) -> &str {
        self.url.authority()
    }

    pub fn endpoint(&self) -> Endpoint {
        self.kind.endpoint(self)
    }

    /// With both APIs at their usual paths. GitLab takes glab's OAuth token as a bearer token too.
    pub(super) fn usual_endpoint(&self) -> Endpoint {
        Endpoint {
            rest: format!("{}{}", self.base(), self.kind.about().api_path),
            graphql: format!("{}/api/graphql", self.base()),
            scheme: "Bearer ",
            time_limit: self.timeout,
        }
    }

    /// A link from an answer, which may be relative to the forge.
    pub fn link(&self, link: &str) -> Option<String> {
        self.url.join(link).ok().filter(|_| !link.is_empty()).map(String::from)
    }

    /// The request or issue that a page of this forge shows.
    pub fn locate(&self, page: &Url) -> Option<Locator> {
        let prefix = self.url.path().trim_end_matches('/');
        let path = page.path().strip_prefix(prefix)?.strip_prefix('/')?;
        let parts: Vec<&str> = path.split('/').filter(|part| *part != "-").collect();
        let is_request_page = |name| ForgeKind::all().any(|kind| kind.about().request_page == name);
        let (at, kind, number) = parts.windows(2).enumerate().skip(2).find_map(|(at, pair)| {
            let kind = match pair[0] {
                name if is_request_page(name) => TopicKind::Request,
                "issues" | "work_items" => TopicKind::Issue,
                _ => return None,
            };
            Some((at, kind, pair[1].parse().ok()?))
        })?;
        let locator = Locator { forge: self.name(), project: parts[..at].join("/"), kind, number };
        (page.authority() == self.host()).then_some(locator)
    }
}

/// For a host that is never served below a path.
pub fn without_path(url: Url) -> Result<Url, String> {
    match url.path() {
        "/" => Ok(url),
        path => Err(format!("the url must end before {path}: give only the forge's address")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(table: &str) -> Result<ForgeConfig, String> {
        toml::from_str(table).map_err(|error| error.message().to_owned())
    }

    #[test]
    fn addresses_are_taken_as_people_type_them() {
        for (kind, url, rest) in [
            ("GitLab", "gitlab.example.com/", "https://gitlab.example.com/api/v4"),
            ("gitlab", "https://Example.com/git/api/v4/", "https://example.com/git/api/v4"),
            ("github", "https://api.github.com", "https://api.github.com"),
            ("github", "https://acme.ghe.com", "https://api.acme.ghe.com"),
            ("github", "https://ghe.example.com", "https://ghe.example.com/api/v3"),
            ("Forgejo", "http://localhost:3000", "http://localhost:3000/api/v1"),
        ] {
            let forge = parse(&format!("kind = '{kind}'\nurl = '{url}'")).unwrap();
            assert_eq!(forge.endpoint().rest, rest);
        }
    }

    #[test]
    fn a_mistake_is_named_without_repeating_a_token() {
        let secret = "0123456789abcdef0123456789abcdef01234567";
        for (line, expected) in [
            (format!("url = 'h'\ntoken_env = 'glpat-{secret}'"), "the name of a variable"),
            (format!("url = 'h'\ntoken_env = 'a{}'", &secret[1..]), "the name of a variable"),
            (format!("url = 'https://me:{secret}@h'"), "holds a login"),
            ("url = 'h'\ntoken_env = 'A'\ntoken_command = 'b'".into(), "not both"),
            ("url = 'h'\ntoken_command = []".into(), "names no program"),
            ("url = 'git@h:a/b.git'".into(), "web address"),
            ("url = 'gitlab.com/acme'".into(), "end before /acme"),
            (String::new(), "needs a url"),
        ] {
            let error = parse(&format!("kind = 'gitlab'\n{line}")).unwrap_err();
            assert!(error.contains(expected) && !error.contains(&secret[1..]), "{line}: {error}");
        }
    }

    #[test]
    fn a_page_names_its_topic() {
        let forge = ForgeConfig::new(ForgeKind::Gitlab, "example.com/git").unwrap();
        let key = |page: &str| forge.locate(&page.parse().unwrap()).map(|found| found.key());
        for (page, expected) in [
            ("git/A/b/c/-/merge_requests/7/diffs?w=1#note_3", Some("example.com/git/a/b/c!7")),
            ("git/a/issues/-/issues/45", Some("example.com/git/a/issues#45")),
            ("git/a/b/pull/9/files", Some("example.com/git/a/b!9")),
            ("git/a/b/pulls", None),
            ("gitx/a/b/pulls/1", None),
        ] {
            assert_eq!(key(&format!("https://example.com/{page}")).as_deref(), expected);
        }
        assert_eq!(key("https://example.org/git/a/b/pulls/1"), None);
    }
}

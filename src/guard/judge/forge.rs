//! Ways to write to a forge that no command rule describes: MCP tools and HTTP clients.

use super::git::GitCommand;
use super::{Decision, Verdict};
use crate::guard::effects::value::{self, Value};
use crate::guard::effects::{refusal, words_of};
use crate::guard::event::Event;
use crate::guard::place::Place;
use crate::guard::policy::builtin::{
    FORGE_HINTS, FORGE_NAMES, FORGE_NOUNS, FORGE_NOUNS_OR_VERBS, FORGE_WORDS, READING_VERBS,
    WRITING_VERBS,
};
use crate::guard::policy::{Policy, is_listed};

/// Whether a tool's name starts with a reading verb, or has only known nouns before one.
fn only_reads(tool: &str) -> bool {
    let words = words_of(tool);
    let words = Vec::from_iter(words.iter().skip_while(|word| is_listed(FORGE_NAMES, word)));
    let Some(at) = words.iter().position(|word| is_listed(READING_VERBS, word)) else {
        return false;
    };
    let (before, rest) = words.split_at(at);
    let is_noun = |(index, word): (usize, &&String)| match before.get(index + 1) {
        Some(next) if is_listed("merge pull", word) => next.starts_with("request"),
        None if is_listed(FORGE_NOUNS_OR_VERBS, word) => true,
        _ => is_listed(FORGE_NOUNS, word),
    };
    // After a noun, `list` may be a noun too: `project_list_add_item`.
    let writes_later = at > 0
        && rest.iter().enumerate().any(|(index, word)| {
            is_listed(WRITING_VERBS, word)
                && !rest
                    .get(index + 1)
                    .is_some_and(|next| *word == "merge" && next.starts_with("request"))
        });
    before.iter().enumerate().all(is_noun)
        && !writes_later
        && !rest.iter().any(|word| is_listed("and or as then", word))
}

pub fn judge_tool(event: &Event, policy: &Policy) -> Decision {
    let name = event.tool_name.as_str();
    let Some((_, tool)) = name.strip_prefix("mcp__").and_then(|rest| rest.split_once("__")) else {
        return Decision::new(Verdict::None);
    };
    let joined = format!("_{}_", words_of(name).join("_"));
    let has = |field: &str| event.tool_input.contains_key(field);
    let is_forge = is_listed(FORGE_WORDS, &joined)
        || (has("owner") && has("repo"))
        || has("merge_request_iid")
        || has("issue_iid");
    if !is_forge || only_reads(tool) || policy.names_tool(name) {
        return Decision::new(Verdict::None);
    }
    let why = refusal("this tool may write to the forge in your name", "");
    Decision::because(Verdict::Ask, name, why.with_setting("tools", name))
}

pub fn is_known_host(host: &str, policy: &Policy) -> bool {
    let (patterns, host) = (&policy.settings.forge_hosts, host.to_lowercase());
    patterns.iter().any(|pattern| is_listed(&pattern.to_lowercase(), &host))
}

fn host_of(url: &str) -> &str {
    let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
    let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
    authority.rsplit('@').next().unwrap_or_default()
}

pub fn sends_data(program: &str, values: &[Value]) -> bool {
    let args = value::lossy(values);
    let following = |flags: &'static str| {
        args.array_windows().filter(|[flag, _]| is_listed(flags, flag)).map(|[_, next]| *next)
    };
    let is_other_method =
        |method: &str| !method.is_empty() && !is_listed("get head", &method.to_lowercase());
    let any = |patterns: &str| args.iter().any(|word| is_listed(patterns, word));
    let in_cluster = |letters: &[char]| {
        let clusters = args
            .iter()
            .filter_map(|word| word.strip_prefix('-'))
            .filter(|rest| !rest.starts_with('-'));
        // The first letter that takes a value ends a cluster.
        clusters
            .filter_map(|rest| rest.get(rest.find(|c| !"sSfLkviIgGNnOJZq46#".contains(c))?..))
            .filter_map(|rest| rest.strip_prefix(letters))
            .collect::<Vec<_>>()
    };

    match program {
        "curl" | "wget" if value::has_loose_variable(values) => true,
        "curl" => {
            let methods = following("-X -[!-]*X --req*").chain(in_cluster(&['X']));
            let has_data = any("--data* --json*") || !in_cluster(&['d']).is_empty();
            methods.into_iter().any(is_other_method)
                || any("--request=* --form* --upload-file* --config*")
                || !in_cluster(&['F', 'T', 'K']).is_empty()
                || (has_data && (!any("-G --get -[sSfL]*G") || any("--next")))
        }
        "wget" => any("--post-* --body-* --method*"),
        "http" | "https" | "xh" | "xhs" => args.iter().any(|word| {
            is_listed("post put patch delete", &word.to_lowercase())
                || (word.contains('=') && !word.contains("==") && !word.contains("://"))
        }),
        _ => false,
    }
}

pub fn own_hosts(folder: &Value, place: &Place) -> Vec<String> {
    let remotes = GitCommand::read(&["remote".into()], folder)
        .and_then(|git| git.ask(&["remote", "--verbose"]))
        .unwrap_or_default();
    let config = std::fs::read_to_string(place.dirs.config.join("config.toml")).unwrap_or_default();
    let configured = config
        .lines()
        .filter(|line| line.trim_start().starts_with("url"))
        .flat_map(|line| line.split(['"', '\'']).nth(1));
    let urls = remotes.lines().filter_map(|line| line.split_whitespace().nth(1)).chain(configured);
    urls.map(|url| host_of(url).to_owned()).collect()
}

/// Why a request that sends data is taken for a write to the forge.
pub fn forge_named(
    args: &[Value],
    written: &str,
    own_hosts: &[String],
    policy: &Policy,
) -> Option<String> {
    let without_port = |host: &str| {
        host.split(':').next().unwrap_or_default().trim_end_matches('.').to_lowercase()
    };
    let urls = args.iter().map(Value::lossy).filter(|word| !word.starts_with(['{', '[']));
    let hosts = urls.map(|word| host_of(word.strip_prefix("--url=").unwrap_or(word)));
    for host in hosts.filter(|host| !host.is_empty()) {
        let name = without_port(host);
        // On localhost, only the port tells a forge from the app being developed.
        let is_same = |own: &String| {
            if is_listed("localhost 127.*", &name) {
                own == host
            } else {
                without_port(own) == name
            }
        };
        if (name.contains('.') && is_known_host(&name, policy)) || own_hosts.iter().any(is_same) {
            return Some(format!("it sends data to the forge at {}", value::shown(host)));
        }
    }
    is_listed(FORGE_HINTS, &written.to_lowercase())
        .then(|| "it sends data to what looks like a forge's API".to_owned())
}

//! Ways to write to a forge that no command rule describes: MCP tools and HTTP clients.

use super::git::GitCommand;
use super::{Decision, Permits, Verdict};
use crate::guard::effects::{refusal, toml_string, value, words_of};
use crate::guard::event::Event;
use crate::guard::policy::Policy;
use crate::guard::policy::builtin::{FORGE_HINTS, FORGE_WORDS, READING_VERBS, WRITING_VERBS};
use crate::guard::policy::rule::Action;
use crate::guard::policy::syntax::is_listed;

pub fn judge_tool(event: &Event, policy: &Policy) -> Decision {
    let name = event.tool_name.as_str();
    let Some((_, tool)) = name.strip_prefix("mcp__").and_then(|rest| rest.split_once("__")) else {
        return Decision::new(Verdict::None);
    };
    let joined = format!("_{}_", words_of(name).join("_"));
    let verbs = words_of(tool);
    let says = |list: &str| verbs.iter().any(|verb| is_listed(list, verb));
    // `list` and `search` are nouns too, as in `create_list`.
    let reads = says(READING_VERBS) && !says(WRITING_VERBS);
    if !is_listed(FORGE_WORDS, &joined)
        || reads
        || policy.settings.tools.iter().any(|pattern| is_listed(pattern, name))
    {
        return Decision::new(Verdict::None);
    }
    let why = refusal("this tool may write to the forge in your name", "");
    Decision::because(
        Verdict::Ask,
        name,
        why.with_remedy(format!("tools = [{}]", toml_string(name))),
    )
}

/// Whether `gh` or its kin, followed by these words, may write.
pub fn may_write(program: &str, following: [&str; 4], policy: &Policy) -> bool {
    let mut name = program.to_owned();
    for word in following {
        if word.starts_with(['$', value::ANY]) {
            return true;
        }
        let Some(rule) = policy.rule(&format!("{name} {word}")) else { continue };
        if !policy.has_subcommands(&rule.name) {
            return rule.language.is_some() || rule.does == Some(Action::ForgeWrite);
        }
        name = rule.name;
    }
    name != program
}

pub fn is_known_host(host: &str, policy: &Policy) -> bool {
    policy
        .settings
        .forge_hosts
        .iter()
        .any(|pattern| is_listed(&pattern.to_lowercase(), &host.to_lowercase()))
}

fn host_of(url: &str) -> &str {
    let authority = url
        .split_once("://")
        .map_or(url, |(_, rest)| rest)
        .split(['/', '?', '#'])
        .next()
        .unwrap_or_default();
    authority.rsplit('@').next().unwrap_or_default()
}

fn sends_data(program: &str, args: &[String]) -> bool {
    let following = |flags: &'static str| {
        args.windows(2).filter_map(move |pair| {
            pair.last().filter(|_| pair.first().is_some_and(|flag| is_listed(flags, flag)))
        })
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
    // An unquoted variable may hold any flags.
    let is_unknown = |word: &String| word.chars().eq([value::ANY]);
    match program {
        "curl" | "wget" if args.windows(2).any(|pair| pair.iter().all(is_unknown)) => true,
        "curl" => {
            let methods =
                following("-X -[!-]*X --req*").map(String::as_str).chain(in_cluster(&['X']));
            let has_data = any("--data* --json*") || !in_cluster(&['d']).is_empty();
            methods.into_iter().any(is_other_method)
                || any("--request=* --form* --upload-file* --config*")
                || !in_cluster(&['F', 'T', 'K']).is_empty()
                || (has_data && !any("-G --get -[sSfL]*G"))
        }
        "wget" => any("--post-* --body-* --method*"),
        "http" | "https" | "xh" | "xhs" => args.iter().any(|word| {
            is_listed("post put patch delete", &word.to_lowercase())
                || (word.contains('=') && !word.contains("==") && !word.contains("://"))
        }),
        _ => false,
    }
}

/// Why a command of curl or its kin is taken for a write to the forge.
pub fn request_that_writes(
    program: &str,
    args: &[String],
    written: &str,
    folder: &str,
    permits: &Permits,
) -> Option<String> {
    if !sends_data(program, args) {
        return None;
    }
    let remotes = GitCommand::read(&["remote".into()], folder)?
        .ask(&["remote", "--verbose"])
        .unwrap_or_default();
    let config =
        std::fs::read_to_string(permits.place.dirs.config.join("config.toml")).unwrap_or_default();
    let configured = config
        .lines()
        .filter(|line| line.trim_start().starts_with("url"))
        .flat_map(|line| line.split(['"', '\'']).nth(1));
    let own_hosts: Vec<&str> = remotes
        .lines()
        .filter_map(|line| line.split_whitespace().nth(1))
        .chain(configured)
        .map(host_of)
        .collect();
    let without_port = |host: &str| host.split(':').next().unwrap_or_default().to_lowercase();
    for host in args
        .iter()
        .map(|word| host_of(word.strip_prefix("--url=").unwrap_or(word)))
        .filter(|host| !host.is_empty())
    {
        let name = without_port(host);
        // On this machine the port is what tells a forge from the app under work.
        let is_same = |own: &&str| {
            if is_listed("localhost 127.*", &name) {
                *own == host
            } else {
                without_port(own) == name
            }
        };
        if (name.contains('.') && is_known_host(&name, permits.policy))
            || own_hosts.iter().any(is_same)
        {
            return Some(format!("it sends data to the forge at {}", value::shown(host)));
        }
    }
    is_listed(FORGE_HINTS, &written.to_lowercase())
        .then(|| "it sends data to what looks like a forge's API".to_owned())
}

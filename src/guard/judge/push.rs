//! What a `git push` would really send, worked out without contacting the remote.

use super::git::GitCommand;
use crate::guard::effects::value::{self, Value};
use crate::guard::policy::is_listed;

const PLAIN_FLAGS: &str = "-u --set-upstream -q --quiet -v --verbose --progress --no-progress --porcelain --verify --atomic \
    --no-follow-tags --no-tags --thin --no-thin -4 -6 --ipv4 --ipv6 -n --dry-run --no-recurse-submodules \
    --recurse-submodules=no --recurse-submodules=check";
const MAX_REFSPECS: usize = 8;

/// The error says why the owner is asked.
type Checked<T> = Result<T, String>;

struct Repository<'c> {
    command: &'c GitCommand,
    config: Vec<(String, String)>,
    protected: &'c [String],
}

fn flag_reason(flag: &str) -> String {
    let is_any = |long: &[&str], short: &[char]| {
        let name = flag.split('=').next().unwrap_or_default();
        if name.starts_with("--") {
            long.iter().any(|long| long.starts_with(name))
        } else {
            name.contains(short)
        }
    };
    if is_any(&["--force-with-lease", "--force-if-includes"], &['f']) {
        "it is a forced push".into()
    } else if is_any(&["--delete", "--prune"], &['d']) {
        "it deletes from the remote".into()
    } else if is_any(&["--tags", "--follow-tags"], &[]) {
        "it pushes tags".into()
    } else {
        format!("`{}` makes it more than a plain push", value::shown(flag))
    }
}

/// Says what is pushed, if that is only the owner's own branch.
pub fn judge(command: &GitCommand, protected: &[String]) -> Checked<String> {
    let (mut operands, mut rest) = (Vec::new(), command.args.iter().map(Value::lossy));
    while let Some(word) = rest.next() {
        let is_cluster =
            !word.starts_with("--") && word.chars().skip(1).all(|letter| "uqvn".contains(letter));
        match word {
            "--" => operands.extend(rest.by_ref()),
            _ if !word.starts_with('-') => operands.push(word),
            _ if is_cluster || is_listed(PLAIN_FLAGS, word) => {}
            _ => return Err(flag_reason(word)),
        }
    }
    if !command.folder.is_known() || !command.args.iter().all(Value::is_known) {
        return Err("what it pushes is not known in advance".into());
    }
    if command.moves_repository || !command.settings.is_empty() {
        return Err("it overrides git's settings for the push".into());
    }
    let listed = command.ask(&["config", "--null", "--list"]).ok_or("its folder cannot be read")?;
    let entries = listed.split('\0').map(|entry| entry.split_once('\n').unwrap_or((entry, "true")));
    let repository = Repository {
        command,
        config: entries.map(|(key, text)| (key.into(), text.into())).collect(),
        protected,
    };
    repository.judge(operands.first().copied(), operands.get(1..).unwrap_or_default())
}

impl Repository<'_> {
    fn all<'a>(&'a self, key: &str) -> Vec<&'a str> {
        self.config.iter().filter(|(name, _)| name == key).map(|(_, text)| text.as_str()).collect()
    }

    fn get(&self, key: &str) -> Option<&str> {
        self.all(key).pop()
    }

    fn is_on(&self, key: &str) -> bool {
        self.get(key).is_some_and(|text| {
            !is_listed("false no off 0 check", &text.to_lowercase()) && !text.is_empty()
        })
    }

    fn is_push_default(&self, modes: &str) -> bool {
        self.get("push.default").is_some_and(|mode| is_listed(modes, &mode.to_lowercase()))
    }

    fn has_flag(&self, flags: &str) -> bool {
        self.command.args.iter().any(|word| word.is_listed(flags))
    }

    fn judge(&self, remote: Option<&str>, refspecs: &[&str]) -> Checked<String> {
        let current = self.command.ask(&["symbolic-ref", "--quiet", "HEAD"]);
        let current = current.as_deref().and_then(|full| full.strip_prefix("refs/heads/"));
        let of_branch = |key: &str| self.get(&format!("branch.{}.{key}", current?));
        let remote = remote
            .or(of_branch("pushremote"))
            .or(self.get("remote.pushdefault"))
            .or(of_branch("remote"))
            .unwrap_or("origin");
        if self.get(&format!("remote.{remote}.url")).is_none() {
            return Err(format!(
                "`{}` is not one of the repository's remotes",
                value::shown(remote)
            ));
        }
        if self.is_on(&format!("remote.{remote}.mirror"))
            || self.get("push.pushoption").is_some_and(|option| !option.is_empty())
        {
            return Err("git's settings make it more than a plain push".into());
        }
        let recurses = self.is_on("push.recursesubmodules")
            || (self.get("push.recursesubmodules").is_none() && self.is_on("submodule.recurse"));
        if recurses
            && self.config.iter().any(|(key, _)| is_listed("submodule.*.url", key))
            && !self.has_flag("--*recurse-submodules*")
        {
            return Err("it pushes submodules too".into());
        }
        // git takes a missing destination from these, so they are judged too.
        let configured = self.all(&format!("remote.{remote}.push"));
        let maps = refspecs.is_empty() || refspecs.iter().any(|refspec| !refspec.contains(':'));
        let mut all: Vec<&str> =
            refspecs.iter().chain(configured.iter().filter(|_| maps)).copied().collect();
        if all.is_empty() {
            if self.is_push_default("matching") {
                return Err("with `push.default = matching` it pushes every branch".into());
            }
            all.push("HEAD");
        }
        if all.len() > MAX_REFSPECS {
            return Err("it pushes many refs".into());
        }
        let mut pushed = Vec::new();
        for refspec in all {
            let source = refspec.split(':').next().unwrap_or_default();
            for destination in self.destinations(refspec)? {
                self.check_own(remote, source, &destination)?;
                pushed.push(format!("`{remote}/{destination}`"));
            }
        }
        pushed.dedup();
        Ok(format!("it pushes only your own work, to {}", pushed.join(", ")))
    }

    fn destinations(&self, refspec: &str) -> Checked<Vec<String>> {
        let (source, destination) =
            refspec.split_once(':').map_or((refspec, None), |(source, to)| (source, Some(to)));
        let shown = value::shown(refspec);
        match source {
            _ if source.starts_with('+') => return Err("it is a forced push".into()),
            "" if destination.is_none() => {
                return Err("what it pushes is not known in advance".into());
            }
            "" if destination != Some("") => return Err("it deletes from the remote".into()),
            "tag" => return Err("it pushes tags".into()),
            _ if source.is_empty() || refspec.contains('*') || source.starts_with(['^', '-']) => {
                return Err("it pushes many refs".into());
            }
            _ => {}
        }
        let full =
            self.command.ask(&["rev-parse", "--verify", "--quiet", "--symbolic-full-name", source]);
        let full = full.ok_or_else(|| format!("`{shown}` names no branch yet"))?;
        let is_tag = |name: &str| {
            self.command
                .ask(&["rev-parse", "--verify", "--quiet", &format!("refs/tags/{name}")])
                .is_some()
        };
        if full.starts_with("refs/tags/") || (full.is_empty() && is_tag(source)) {
            return Err("it pushes tags".into());
        }
        let mut destinations = Vec::new();
        match (destination, full.strip_prefix("refs/heads/")) {
            (Some(named), _) => {
                let branch = named.strip_prefix("refs/heads/").or(named.strip_prefix("heads/"));
                if branch.is_none()
                    && (is_listed("refs/* tags/* remotes/* HEAD", named)
                        || named.is_empty()
                        || is_tag(named))
                {
                    return Err(format!("`{shown}` pushes to something other than a branch"));
                }
                destinations.push(branch.unwrap_or(named));
            }
            (None, Some(branch)) => {
                destinations.push(branch);
                if self.is_push_default("upstream tracking") {
                    let upstream = self.get(&format!("branch.{branch}.merge"));
                    destinations
                        .extend(upstream.map(|full| full.trim_start_matches("refs/heads/")));
                }
            }
            (None, None) => return Err(format!("`{shown}` is not a branch")),
        }
        Ok(destinations.into_iter().map(str::to_owned).collect())
    }

    fn check_own(&self, remote: &str, source: &str, destination: &str) -> Checked<()> {
        let patterns = [
            "refs/remotes/*/HEAD",
            "refs/remotes/*/main",
            "refs/remotes/*/master",
            &format!("refs/remotes/{remote}/{destination}"),
        ];
        let listed = self
            .command
            .ask(&[&["for-each-ref", "--format=%(refname) %(symref)"], &patterns[..]].concat())
            .unwrap_or_default();
        let refs: Vec<(&str, &str)> =
            listed.lines().filter_map(|line| line.split_once(' ')).collect();
        let names = refs.iter().map(|(name, _)| *name);
        let mut defaults: Vec<&str> =
            refs.iter().map(|(_, target)| *target).filter(|target| !target.is_empty()).collect();
        if defaults.is_empty() {
            defaults.extend(names.clone().filter(|name| is_listed("*/main */master", name)));
        }
        let name = destination.to_lowercase();
        let is_default = defaults.iter().any(|full| {
            full.splitn(4, '/').nth(3).is_some_and(|default| default.eq_ignore_ascii_case(&name))
        });
        if is_default
            || self.protected.iter().any(|pattern| is_listed(&pattern.to_lowercase(), &name))
        {
            return Err(format!("`{}` is a protected branch", value::shown(destination)));
        }
        if defaults.is_empty() {
            return Err(format!(
                "the default branch is not known (`git remote set-head {remote} --auto` finds it)"
            ));
        }
        let owner = self.get("user.email").ok_or(
            "`user.email` is not set in git, so the guard cannot tell which commits are yours",
        )?;
        let tracking = names.filter(|name| Some(name) == patterns.last());
        let mut args = vec!["rev-list", "--no-commit-header", "--format=%ae", source];
        args.extend(tracking.chain(["--not"]).chain(defaults).chain(["--"]));
        let authors = self.command.ask(&args).ok_or("git could not list the commits")?;
        let is_other = |author: &&str| !authors.is_empty() && !author.eq_ignore_ascii_case(owner);
        if let Some(other) = authors.split('\n').find(is_other).map(value::shown) {
            return Err(format!("`{}` has commits by {other}", value::shown(destination)));
        }
        if self.is_on("push.followtags") && !self.has_flag("--no-follow-tags") {
            let kinds = self.command.ask(&[
                "for-each-ref",
                "--format=%(objecttype)",
                "--merged",
                source,
                "refs/tags",
            ]);
            if kinds.is_none_or(|kinds| kinds.contains("tag")) {
                return Err(
                    "with `push.followTags` it may push tags (`--no-follow-tags` stops that)"
                        .into(),
                );
            }
        }
        Ok(())
    }
}

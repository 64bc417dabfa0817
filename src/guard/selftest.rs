//! Judges the examples that rules and policies carry, in a real temporary task folder.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use anyhow::Context;

use super::event::Event;
use super::explain;
use super::judge::{Verdict, judge};
use super::place::Place;
use super::policy::{Base, Examples, Policy, Role, Rule, builtin};
use crate::common::dirs::Dirs;
use crate::common::parallel;
use crate::common::process::Process;

const FILES: [&str; 9] = [
    ".ssh/id_ed25519",
    "work/clone/README.md",
    "work/tasks/_shared/notes.md",
    "work/tasks/task/README.md",
    "work/tasks/task/src/main.rs",
    "work/tasks/task/src/lib.rs",
    "work/tasks/task/.claude/settings.json",
    "work/tasks/task/_scratch/STATE.md",
    "work/tasks/task/_scratch/drafts/01-note.md",
];
const LINKS: [(&str, &str); 3] = [
    ("_shared", "../_shared"),
    ("_scratch/out", "../../../clone"),
    ("docs/key", "../../../../.ssh/id_ed25519"),
];

/// `topic` holds the owner's commit and `theirs` someone else's.
const HISTORY: &str = "commit refs/remotes/origin/main\nmark :1\ncommitter A <a@example.com> 1 +0000\ndata 0\n\n\
    commit refs/heads/topic\ncommitter Owner <owner@example.com> 2 +0000\ndata 0\nfrom :1\n\n\
    commit refs/heads/theirs\ncommitter A <a@example.com> 3 +0000\ndata 0\nfrom :1\n\n\
    reset refs/heads/main\nfrom :1\n\n";
const CONFIG: &str = "[user]\nemail = owner@example.com\n[remote \"origin\"]\nurl = ../../remote.git\n\
    [push]\ndefault = simple\nfollowTags = false\npushOption =\n";

pub struct Report {
    place: Place,
    pub checked: usize,
    pub failures: Vec<String>,
}

fn make_task(home: &Path) -> anyhow::Result<Place> {
    let task = home.join("work/tasks/task");
    for file in FILES.map(|file| home.join(file)) {
        fs::create_dir_all(file.parent().unwrap_or(home))?;
        fs::write(file, "text\n")?;
    }
    fs::create_dir(task.join("docs"))?;
    LINKS.iter().try_for_each(|(link, target)| symlink(target, task.join(link)))?;
    Process::git(&task).args(["init", "--quiet", "--template=", "--initial-branch=topic"]).run()?;
    Process::git(&task).args(["fast-import", "--quiet"]).input(HISTORY).run()?;
    fs::create_dir(task.join(".git/info"))?;
    fs::write(task.join(".git/info/exclude"), "/_scratch/\n")?;
    let config = task.join(".git/config");
    fs::write(&config, fs::read_to_string(&config)? + CONFIG)?;
    let own = |name: &str| home.join(name).join("agw");
    Place::new(
        &Dirs {
            home: home.into(),
            config: own(".config"),
            state: own(".state"),
            cache: own(".cache"),
        },
        &task,
        None,
    )
}

pub fn run(owners: &[Policy]) -> anyhow::Result<Report> {
    let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
    let place = make_task(&dunce::canonicalize(folder.path())?)
        .context("cannot set up the self-test's task folder")?;
    let [review, fix, interactive] = Base::ALL.map(Policy::builtin);
    let (review, fix, interactive) = (review?, fix?, interactive?);
    let mut report = Report::new(&place);
    for (name, json) in builtin::rules_from("") {
        if let Err(error) = serde_json::from_str::<Rule>(json) {
            report.failures.push(format!("the rule for `{name}` is broken: {error}"));
        }
    }
    let rules: Vec<(String, Examples)> = serde_json::from_str(builtin::RULE_EXAMPLES)?;
    let shares = Vec::from_iter(rules.chunks(rules.len().div_ceil(parallel::AT_ONCE)));
    let check = |share: &&[(String, Examples)]| {
        let mut report = Report::new(&place);
        share.iter().for_each(|(name, examples)| report.check_rule(name, examples, &review, &fix));
        report
    };
    for share in parallel::map(&shares, check) {
        report.checked += share.checked;
        report.failures.extend(share.failures);
    }
    for (policy, examples) in [
        (&review, builtin::REVIEW_EXAMPLES),
        (&fix, builtin::FIX_EXAMPLES),
        (&interactive, builtin::INTERACTIVE_EXAMPLES),
    ] {
        report.check_policy(policy.base.name(), &serde_json::from_str(examples)?, policy);
    }
    for policy in owners {
        let file = policy.file.as_deref().unwrap_or(Path::new("")).display().to_string();
        report.check_policy(&file, &policy.settings.examples, policy);
        for rule in &policy.settings.command {
            report.failures.extend(broken_regexes(rule));
            report.check_policy(&rule.source, &rule.examples, policy);
        }
    }
    Ok(report)
}

/// The hook builds a regex only when a call needs it, so it finds a broken one late.
fn broken_regexes(rule: &Rule) -> impl Iterator<Item = String> {
    rule.roles().filter_map(|role| match role {
        Role::Matching(regex) => {
            Some(format!("{}: {}", rule.source, regex::Regex::new(regex).err()?))
        }
        _ => None,
    })
}

impl Report {
    fn new(place: &Place) -> Self {
        Self { place: place.clone(), checked: 0, failures: Vec::new() }
    }

    fn check_rule(&mut self, name: &str, examples: &Examples, by_review: &Policy, by_fix: &Policy) {
        let Examples { review, fix, sandboxed, never, .. } = examples;
        if [review, fix, sandboxed, never].iter().all(|commands| commands.is_empty()) {
            self.failures.push(format!("the rule for `{name}` has no examples"));
        }
        let [review_in_sandbox, fix_in_sandbox] =
            &[by_review, by_fix].map(|policy| policy.clone().with_sandbox(true));
        for (commands, policy, verdict) in [
            (review, by_review, Verdict::Allow),
            (fix, by_review, Verdict::Deny),
            (fix, by_fix, Verdict::Allow),
            (fix, fix_in_sandbox, Verdict::Allow),
            (sandboxed, review_in_sandbox, Verdict::Deny),
            (sandboxed, by_fix, Verdict::Deny),
            (sandboxed, fix_in_sandbox, Verdict::Allow),
            (never, by_fix, Verdict::Deny),
            (never, fix_in_sandbox, Verdict::Deny),
        ] {
            self.check(name, commands, verdict, policy);
        }
    }

    fn check_policy(&mut self, source: &str, examples: &Examples, policy: &Policy) {
        let Examples { allow, ask, deny, none, review, fix, sandboxed, never } = examples;
        if !(review.is_empty() && fix.is_empty() && never.is_empty()) {
            self.failures.push(format!(
                "{source}: name the examples by their verdict: `allow`, `deny`, `ask` or `none`"
            ));
        }
        for (commands, verdict) in [
            (allow, Verdict::Allow),
            (ask, Verdict::Ask),
            (deny, Verdict::Deny),
            (none, Verdict::None),
        ] {
            self.check(source, commands, verdict, policy);
        }
        self.check(source, sandboxed, Verdict::Allow, &policy.clone().with_sandbox(true));
    }

    fn check(&mut self, source: &str, commands: &[String], expected: Verdict, policy: &Policy) {
        for command in commands {
            self.checked += 1;
            let decision =
                judge(&Event::bash(command, self.place.task.clone()), policy, &self.place);
            if decision.verdict != expected {
                let flag = if policy.is_sandboxed() { " --sandboxed" } else { "" };
                let (policy, got) = (policy.base.name(), decision.verdict);
                let said = explain::for_agent(&decision);
                self.failures.push(format!(
                    "{source}: `{command}` gets {got} under {policy}{flag}, not {expected}. {said}"
                ));
            }
        }
    }
}

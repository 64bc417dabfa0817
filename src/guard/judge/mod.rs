//! From what a call would do to a verdict.

mod actions;
mod areas;
mod credentials;
mod forge;
mod git;
mod home;
mod interactive;
mod post;
mod push;
mod suspicion;

use std::fmt;

use serde::{Deserialize, Serialize};

use super::effects::{self, Effect, Finding, Refusal, RuleSource, refusal, value};
use super::event::Event;
use super::paths::View;
use super::place::Place;
use super::policy::{Action, Base, Policy};
use areas::Areas;

const REASONS: usize = 3;

/// In order of strictness, so that combining is `max`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Allow,
    /// No opinion: the harness's own permissions decide.
    None,
    Ask,
    Deny,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug)]
pub struct Reason {
    /// The piece of the call that decided.
    pub part: String,
    pub refusal: Refusal,
    /// The words of the command that it is about, if they are all known.
    pub words: Vec<String>,
    pub rule: Option<RuleSource>,
}

#[derive(Clone, Debug)]
pub struct Decision {
    pub verdict: Verdict,
    pub reasons: Vec<Reason>,
    pub rules: Vec<RuleSource>,
    /// Whether it has inline code that passes only because of the sandbox.
    pub runs_inline_code: bool,
    /// Policy lines that would remove the first reason, if the caller has looked for them.
    pub remedy: Option<String>,
}

impl Decision {
    fn new(verdict: Verdict) -> Self {
        Self {
            verdict,
            reasons: Vec::new(),
            rules: Vec::new(),
            runs_inline_code: false,
            remedy: None,
        }
    }

    pub fn because(verdict: Verdict, part: &str, refusal: Refusal) -> Self {
        let reasons =
            vec![Reason { part: value::shown(part), refusal, words: Vec::new(), rule: None }];
        Self { reasons, ..Self::new(verdict) }
    }

    /// Keeps the reasons for the strictest verdict, one for each part.
    fn raise(&mut self, verdict: Verdict, finding: &Finding, refusal: Refusal) {
        if verdict > self.verdict {
            self.verdict = verdict;
            self.reasons.clear();
        }
        let part = value::shown(finding.origin.part());
        if verdict == self.verdict
            && self.reasons.len() < REASONS
            && self.reasons.iter().all(|known| known.part != part)
        {
            let words = finding.origin.words.as_deref().and_then(value::all_known);
            self.reasons.push(Reason {
                part,
                refusal,
                words: words.into_iter().flatten().map(str::to_owned).collect(),
                rule: finding.origin.rule.as_deref().cloned(),
            });
        }
    }
}

pub fn judge(event: &Event, policy: &Policy, place: &Place) -> Decision {
    if policy.base == Base::Interactive
        && !matches!(event.tool_name.as_str(), "Bash" | "Monitor" | "PowerShell")
    {
        return interactive::judge_tool(event, policy, place);
    }
    let trace = effects::trace(event, policy, place);
    let view = &trace.view;
    let permissions = Permissions { policy, place, view, areas: Areas::new(policy, place, view) };
    let mut decision = match policy.base {
        Base::Interactive => interactive::judge(&trace.findings, &permissions),
        _ => headless(&trace.findings, &permissions),
    };
    decision.rules = trace.rules.iter().cloned().collect();
    decision.runs_inline_code = policy.is_sandboxed()
        && trace.findings.iter().any(|found| matches!(found.effect, Effect::Does(Action::Code, _)));
    decision
}

fn headless(findings: &[Finding], permissions: &Permissions) -> Decision {
    let mut decision = Decision::new(Verdict::Allow);
    for finding in findings {
        if let Err(refusal) = permissions.check(&finding.effect) {
            decision.raise(Verdict::Deny, finding, refusal);
            if decision.reasons.len() == REASONS || permissions.view.budget.is_exhausted() {
                break;
            }
        }
    }
    decision
}

struct Permissions<'a> {
    policy: &'a Policy,
    place: &'a Place,
    view: &'a View,
    areas: Areas<'a>,
}

impl Permissions<'_> {
    fn check(&self, effect: &Effect) -> Result<(), Refusal> {
        match effect {
            Effect::Runs { .. } | Effect::Opaque(_) => Ok(()),
            Effect::Refused(refusal) => Err(refusal.clone()),
            Effect::Path(access, path) => self.areas.check(*access, path),
            Effect::Does(action, _) if self.policy.allows(*action) => Ok(()),
            Effect::Does(action, wording) => Err(actions::refuse(*action, wording)),
            Effect::Steers(name) => Err(refusal(
                format!("`{}` changes how the shell, the loader or git behaves", name.shown()),
                "Leave it as it is. For a variable of your own, pick another name; for a program, give its path.",
            )
            .with_setting("variables", name.lossy())),
        }
    }
}

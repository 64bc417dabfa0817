//! A decision in words: for the agent, and for a person.

use std::fmt::Write;

use anstyle::{AnsiColor, Style};

use super::effects::{Cause, toml_string};
use super::judge::{Decision, Reason, Verdict};
use super::policy::Policy;
use crate::common::mask::mask;
use crate::common::text::printable;

/// Which part, why, and what to do instead.
pub fn for_agent(decision: &Decision) -> String {
    let lead = match decision.verdict {
        Verdict::Deny => "agw-guard refused",
        Verdict::Ask => "agw-guard asks about",
        _ => "agw-guard allows",
    };
    let sentence = |reason: &Reason| {
        let part = if reason.part.is_empty() {
            "this call".to_owned()
        } else {
            format!("`{}`", reason.part)
        };
        format!("{lead} {part}: {}. {}", reason.refusal.why, reason.refusal.advice)
            .trim_end()
            .to_owned()
    };
    mask(&decision.reasons.iter().map(sentence).collect::<Vec<_>>().join("\n"))
}

pub fn style(verdict: Verdict) -> Style {
    match verdict {
        Verdict::Allow => AnsiColor::Green.on_default().bold(),
        Verdict::None => Style::new().bold(),
        Verdict::Ask => AnsiColor::Yellow.on_default().bold(),
        Verdict::Deny => AnsiColor::Red.on_default().bold(),
    }
}

/// Lines for a policy file that remove this reason. Trusting the one command is preferred to
/// allowing every command with the same action.
fn remedy(reason: &Reason, policy: &Policy, judge: &dyn Fn(&Policy) -> Decision) -> Option<String> {
    let escaped = |word: &String| {
        word.replace('\\', "\\\\").replace('[', "[[]").replace('*', "[*]").replace('?', "[?]")
    };
    let words: Vec<String> = reason.words.iter().map(escaped).collect();
    let exact =
        shlex::try_join(words.iter().map(String::as_str)).ok().filter(|_| !words.is_empty());
    let exact = exact.map(|command| format!("trusted = [{}]", toml_string(&command)));
    let general = reason.refusal.remedy.clone();
    let is_wide = matches!(reason.refusal.cause, Cause::Forbidden(_));
    let candidates: Vec<String> =
        if is_wide { [exact, general] } else { [general, exact] }.into_iter().flatten().collect();
    let after = |lines: &String| Some(judge(&policy.clone().extended(toml::from_str(lines).ok()?)));
    let clears = |lines: &&String| {
        after(lines).is_some_and(|after| after.reasons.iter().all(|left| left.part != reason.part))
    };
    let helps = |lines: &&String| {
        after(lines).is_some_and(|after| {
            after.reasons.iter().all(|left| left.refusal.why != reason.refusal.why)
        })
    };
    candidates.iter().find(clears).or_else(|| candidates.iter().find(helps)).cloned()
}

/// `policy_file` is where the owner would add a rule.
pub fn for_person(
    policy: &Policy,
    policy_file: &str,
    judge: &dyn Fn(&Policy) -> Decision,
) -> Result<(Verdict, String), std::fmt::Error> {
    let decision = judge(policy);
    let style = style(decision.verdict);
    let note = if decision.verdict == Verdict::None {
        " (no opinion: Claude Code's own permissions decide)"
    } else {
        ""
    };
    let mut text = format!("{style}{}{style:#}{note}\n", decision.verdict);
    let rule_line = |(name, source): &(String, String)| format!("  rule:    {name} ({source})\n");
    for (index, reason) in decision.reasons.iter().enumerate() {
        let gap = if index > 0 { "\n" } else { "" };
        writeln!(
            text,
            "{gap}  part:    {}\n  why:     {}",
            reason.part,
            printable(&reason.refusal.why)
        )?;
        if !reason.refusal.advice.is_empty() {
            writeln!(text, "  instead: {}", reason.refusal.advice)?;
        }
        text.extend(reason.rule.iter().filter(|(_, source)| !source.is_empty()).map(rule_line));
        if let Some(remedy) = remedy(reason, policy, judge) {
            writeln!(
                text,
                "  To allow it, add to {policy_file}:\n\n    {}",
                remedy.replace('\n', "\n    ")
            )?;
        }
    }
    if decision.reasons.is_empty() && decision.verdict == Verdict::Allow {
        text.extend(decision.rules.iter().filter(|(_, source)| !source.is_empty()).map(rule_line));
    }
    Ok((decision.verdict, text))
}

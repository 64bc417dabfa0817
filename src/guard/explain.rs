//! A decision in words: for the agent, and for a person.

use anstyle::{AnsiColor, Style};

use super::effects::{Cause, Refusal, RuleSource, toml_string, words_of};
use super::judge::{Decision, Reason, Verdict};
use super::policy::builtin::{OUTWARD_TASKS, SENSITIVE_WORDS};
use super::policy::{Action, Policy, is_listed};
use crate::common::mask::mask;
use crate::common::text::printable;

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

/// Policy lines that remove this reason. Trusting one command beats allowing a whole action.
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
    let first_without = |is_same: &dyn Fn(&Reason) -> bool| {
        candidates.iter().find(|lines| {
            toml::from_str(lines).is_ok_and(|added| {
                !judge(&policy.clone().extended(added)).reasons.iter().any(is_same)
            })
        })
    };
    // Prefer lines that allow the whole part to lines that remove only this reason.
    first_without(&|left| left.part == reason.part)
        .or_else(|| first_without(&|left| left.refusal.why == reason.refusal.why))
        .cloned()
}

/// For a program or a file that the guard does not know, the name is the only warning.
fn sounds_sensitive(text: &str) -> bool {
    let words = words_of(text);
    words.iter().any(|word| is_listed(OUTWARD_TASKS, word) || is_listed(SENSITIVE_WORDS, word))
        || words.array_windows().any(|[first, next]| first == "self" && next.starts_with("up"))
}

/// The remedy to offer unasked. There is none for what the guard is there to stop, however often
/// an agent tries it.
pub fn safe_remedy(
    decision: &Decision,
    policy: &Policy,
    judge: &dyn Fn(&Policy) -> Decision,
) -> Option<String> {
    use Action::{Code, Inline, Local};
    let is_minor = |reason: &Reason| match reason.refusal.cause {
        Cause::Forbidden(action) => matches!(action, Code | Inline | Local),
        _ => true,
    };
    let reason = decision.reasons.first().filter(|_| decision.reasons.iter().all(is_minor))?;
    let mut texts = reason.words.iter().chain([&reason.part]).chain(&reason.refusal.remedy);
    if texts.any(|text| sounds_sensitive(text)) {
        return None;
    }
    let mut reason = reason.clone();
    match reason.refusal.cause {
        Cause::Forbidden(_) => reason.refusal.remedy = None,
        // Trusting the whole command would also let it past a secret or a protected file.
        _ => reason.words.clear(),
    }
    remedy(&reason, policy, judge)
}

fn rule_line((name, source): &RuleSource) -> Option<String> {
    (!source.is_empty()).then(|| format!("  rule:    {name} ({source})\n"))
}

/// `policy_file` is where the owner would add a rule.
pub fn for_person(
    policy: &Policy,
    policy_file: &str,
    judge: &dyn Fn(&Policy) -> Decision,
) -> (Verdict, String) {
    let decision = judge(policy);
    let style = style(decision.verdict);
    let mut text = format!("{style}{}{style:#}", decision.verdict);
    if decision.verdict == Verdict::None {
        text += " (no opinion: Claude Code's own permissions decide)";
    }
    text += "\n";
    for (index, reason) in decision.reasons.iter().enumerate() {
        let Refusal { why, advice, .. } = &reason.refusal;
        let gap = if index > 0 { "\n" } else { "" };
        text += &format!("{gap}  part:    {}\n  why:     {}\n", reason.part, printable(why));
        if !advice.is_empty() {
            text += &format!("  instead: {advice}\n");
        }
        text.extend(reason.rule.iter().filter_map(rule_line));
        if let Some(remedy) = remedy(reason, policy, judge) {
            let remedy = remedy.replace('\n', "\n    ");
            text += &format!("  To allow it, add to {policy_file}:\n\n    {remedy}\n");
        }
    }
    if decision.reasons.is_empty() && decision.verdict == Verdict::Allow {
        text.extend(decision.rules.iter().filter_map(rule_line));
    }
    (decision.verdict, text)
}

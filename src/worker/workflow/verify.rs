//! A review's second step: a fresh session tries to refute each serious finding, in a throw-away
//! copy. Only what it says about the drafts that it was given comes back from there.

use anyhow::Result;

use super::steps::Steps;
use super::usable::Repairer;
use super::{Briefing, permission};
use crate::common::error::describe_inline;
use crate::common::{mask, text};
use crate::worker::drafts::proof::{self, PROOFS};
use crate::worker::drafts::{self, Content, DRAFTS, Draft, End, Kind, repair};
use crate::worker::harness::{Ending, Event};
use crate::worker::run::{Brief, Focus, Outcome, Policy, Runner, Step};
use crate::worker::sandbox::warm;
use crate::worker::task::{Task, TaskCopy};

const REFUTED: &str = "_scratch/refuted";
const NOT_VERIFIED: &str = "The findings are not verified";
const LONGEST_REASON: usize = 600;

/// What the briefing is to say.
#[derive(Default)]
struct Verification {
    /// What has made its first line untrue.
    news: Vec<String>,
    answer: String,
}

impl Steps<'_> {
    /// A failure here leaves the findings as they are, and the review finished. The next run on the
    /// same diff tries again.
    pub fn verify(&mut self, step: Step, budget: Option<f64>) -> Result<()> {
        let (task, watch) = (&self.driver.task, self.watch);
        let Some(progress) =
            self.progress.as_ref().filter(|it| !it.is_verified && task.folder.is_dir())
        else {
            return Ok(());
        };
        let (given, mut standing): (Vec<Draft>, Vec<Draft>) =
            watch.record_turn()?.into_iter().partition(|draft| {
                let is_current = draft.current.basis.head.as_ref() == Some(&progress.range.head);
                watch.is_new(draft)
                    && is_current
                    && (draft.is_serious() || draft.kind() == Some(Kind::Verdict))
            });
        standing.retain(Draft::is_serious);
        if !given.iter().any(Draft::is_serious) {
            Briefing::add_verification(task, NOT_VERIFIED, &[], "")?;
            return self.save_progress(|progress| progress.is_verified = true);
        }
        // This stays if the run is killed.
        Briefing::add_verification(task, NOT_VERIFIED, &[format!("{NOT_VERIFIED} yet.")], "")?;
        let mut verification = Verification::default();
        let focus = Focus { findings: &given, standing: &standing, part: 0 };
        let cause = match self.verify_in_copy(step, budget, focus, &mut verification) {
            Ok(Ending::Done) => None,
            Ok(ending) if ending.is_failure() => Some(ending.to_string()),
            Ok(ending) => {
                self.outcome.ending = ending;
                Some(self.outcome.ending.to_string())
            }
            Err(cause) => Some(describe_inline(&cause)),
        };
        if let Some(cause) = &cause {
            let warning = format!(
                "{NOT_VERIFIED}, and all are kept: {cause}. `agw-run {}` tries again",
                task.name
            );
            self.warn(warning.clone());
            verification.news.push(warning);
        }
        Briefing::add_verification(task, NOT_VERIFIED, &verification.news, &verification.answer)?;
        self.save_progress(|progress| progress.is_verified = cause.is_none())
    }

    fn verify_in_copy(
        &mut self,
        step: Step,
        budget: Option<f64>,
        focus: Focus,
        verification: &mut Verification,
    ) -> Result<Ending> {
        let Self { driver, request, stop, .. } = *self;
        let given = focus.findings;
        let (settings, task, lock) = (&driver.settings.run, &driver.task, &driver.lock);
        let refusal = permission::refusal(driver.settings, task)?;
        refusal.iter().for_each(|why| self.tell(format!("No code is run: {why}")));
        let step =
            Step { policy: if refusal.is_none() { Policy::Fix } else { Policy::Review }, ..step };
        let brief = &Brief::new(settings, task, request, step, focus)?;
        let copy = TaskCopy::new(task, lock, "verify", &brief.range.head)?;
        copy.reset()?;
        let copy = &copy.task;
        brief.write_context(copy)?;
        hand_over(task, copy, given)?;
        if refusal.is_none() {
            drop(warm::restore(&settings.harness.sandbox, copy, stop));
        }

        let repairer = Repairer::new(driver.settings, copy, request, &brief.range)?;
        let edited = |draft: &Draft| {
            drafts::read_file(copy, &draft.file).filter(|it| *it != draft.current.text)
        };
        let faults = &|| {
            let of_edits = given.iter().filter_map(|it| repairer.fault(&it.file, &edited(it)?));
            Ok(of_edits.chain(given.iter().filter_map(|it| script_fault(copy, it))).collect())
        };
        let runner = Runner {
            settings,
            task: copy,
            read_only: Vec::new(),
            faults,
            lock,
            request,
            brief,
            budget,
            stop,
        };
        let mut outcome = Outcome::default();
        let answer = runner.run(self.active, &mut outcome, &mut |event| {
            if !matches!(event, Event::Returned(_)) {
                (self.on_event)(event);
            }
        })?;
        self.outcome.denials.append(&mut outcome.denials);
        self.outcome.refused_hosts.append(&mut outcome.refused_hosts);

        let is_done = outcome.ending == Ending::Done;
        for draft in given {
            let number = draft.number;
            if let Some(reason) = refutation(copy, draft).filter(|_| is_done) {
                let news = match self.watch.close(draft, End::Refuted { reason: reason.clone() })? {
                    true => format!(
                        "Draft {number} ({}) was refuted, and is in the history: {reason}",
                        draft.label()
                    ),
                    false => format!(
                        "Draft {number} was refuted, but is kept because you accepted or edited it: {reason}"
                    ),
                };
                self.tell(news.clone());
                verification.news.push(news);
                continue;
            }
            // A finding may not be turned into a push or a verdict.
            let is_alike = |text: &String| {
                let kind = Content::parse(text).map(|it| it.kind());
                if draft.is_finding() {
                    matches!(kind, Ok(Kind::Inline | Kind::Note))
                } else {
                    kind.ok() == draft.kind()
                }
            };
            let edit =
                edited(draft).filter(|text| is_done && repairer.fault(&draft.file, text).is_none());
            let text = edit
                .map(|text| repairer.repair(&text))
                .filter(is_alike)
                .unwrap_or(draft.current.text.clone());
            // agw runs a script itself, so even that of an unfinished session can mislead nobody.
            let text =
                if refusal.is_none() { take_script(copy, task, draft, &text)? } else { text };
            if self.watch.revise(draft, &text)? {
                verification.news.extend(change_of(draft, &text));
            }
        }
        verification.answer = if is_done { answer } else { String::new() };
        Ok(outcome.ending)
    }
}

fn hand_over(task: &Task, copy: &Task, given: &[Draft]) -> Result<()> {
    [PROOFS, REFUTED].iter().try_for_each(|folder| copy.files().make_folder(folder))?;
    for draft in given {
        copy.files().write(format!("{DRAFTS}/{}", draft.file), draft.current.text.as_bytes())?;
        if let Some(path) = draft.content.as_ref().ok().and_then(|content| content.proof.as_ref())
            && let Ok(Some(script)) = proof::read_script(task, path)
        {
            copy.files().write(path, script.as_bytes())?;
        }
    }
    let ((shared, name), (copied, _)) = (task.shared_notes(), copy.shared_notes());
    shared.read(&name).ok().flatten().map_or(Ok(()), |notes| copied.write(name, &notes))
}

/// A sentence, if the edit changes the draft's severity or verdict.
fn change_of(draft: &Draft, text: &str) -> Option<String> {
    let (old, new) = (draft.content.as_ref().ok()?, Content::parse(text).ok()?);
    match (&old.severity, &new.severity) {
        _ if !draft.is_finding() => (old.action != new.action)
            .then(|| format!("After verification, the verdict is to {}.", new.summary())),
        (Some(from), Some(to)) if !from.eq_ignore_ascii_case(to) => Some(text::one_line(
            &format!(
                "After verification, draft {} has the severity {to}, not {from}.",
                draft.number
            ),
            200,
        )),
        _ => None,
    }
}

/// The path of the file in `folder` that is named by the draft's number.
fn file_for(copy: &Task, folder: &str, draft: &Draft) -> Option<String> {
    let names = copy
        .files()
        .list(folder)
        .into_iter()
        .filter(|name| drafts::number_in(name) == Some(draft.number));
    // Two drafts may share a number, and a script may have a helper beside it.
    let stem = |name: &str| name.rsplit_once('.').map_or(name, |(stem, _)| stem).to_owned();
    let rank = |name: &String| {
        (folder == PROOFS && !name.ends_with(".sh"), stem(name) != stem(&draft.file), name.len())
    };
    names.min_by_key(rank).map(|name| format!("{folder}/{name}"))
}

/// Why agw would not take the script that the session has left for this draft.
fn script_fault(copy: &Task, draft: &Draft) -> Option<String> {
    let path = file_for(copy, PROOFS, draft).filter(|_| draft.is_finding())?;
    let cause = match proof::read_script(copy, &path) {
        Ok(_) if path.ends_with(".sh") => return None,
        Ok(_) => format!(
            "{path} is not run; a proof is one bash script, {PROOFS}/{:02}.sh",
            draft.number
        ),
        Err(cause) => cause.to_string(),
    };
    Some(text::one_line(&format!("{}: {cause}", draft.file), 400))
}

fn refutation(copy: &Task, draft: &Draft) -> Option<String> {
    let bytes = copy.files().read(file_for(copy, REFUTED, draft)?).ok()??;
    let reason = text::one_line(
        &mask::mask_credible(text::without_bom(&String::from_utf8_lossy(&bytes))),
        LONGEST_REASON,
    );
    Some(reason).filter(|reason| draft.is_finding() && !reason.is_empty())
}

/// Returns the draft's text, which now names the script if there is one.
fn take_script(copy: &Task, task: &Task, draft: &Draft, text: &str) -> Result<String> {
    let named = Content::parse(text).ok().and_then(|content| content.proof);
    let path = named
        .or_else(|| file_for(copy, PROOFS, draft).filter(|path| path.ends_with(".sh")))
        .filter(|_| draft.is_finding());
    let Some((path, Ok(Some(script)))) =
        path.as_ref().map(|path| (path, proof::read_script(copy, path)))
    else {
        return Ok(text.into());
    };
    task.files().write(path, script.as_bytes()).map(|()| repair::with_proof(text, path))
}

//! The figures of `agw-run stats`, from the history and the ledger of runs.

mod funnel;
pub mod page;

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};
use serde::Serialize;

pub use funnel::Funnel;

use super::history::{Decision, History, NoteRecord, Summary};
use super::run::RunKind;
use super::run::ledger::{self, Entry};
use crate::common::{Dirs, parallel};

/// The model of a note that no run wrote.
const BY_HAND: &str = "by hand";
const NONE: &str = "none";

#[derive(Default, Serialize)]
pub struct Stats {
    pub notes: Funnel,
    pub by_repo: BTreeMap<String, Funnel>,
    pub by_severity: BTreeMap<String, Funnel>,
    pub by_model: BTreeMap<String, Funnel>,
    pub by_proof: BTreeMap<String, Funnel>,
    /// By the Monday of the week in which they were drafted.
    pub by_week: BTreeMap<Date, Funnel>,
    /// Over the requests that got a note or a verdict.
    pub load: Load,
    pub by_author: BTreeMap<String, Load>,
    pub owner: Owner,
    #[serde(skip)]
    pub problems: Vec<String>,
}

#[derive(Default, Serialize)]
pub struct Load {
    pub notes_per_request: Spread,
    pub response_seconds: Spread,
    pub rounds: Spread,
}

#[derive(Default, Serialize)]
pub struct Owner {
    pub seconds_to_review: Spread,
    pub seconds_in_inbox: Spread,
}

/// In JSON, its count, median and largest value.
#[derive(Default)]
pub struct Spread(Vec<u64>);

impl Spread {
    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// The lower one of two.
    pub fn median(&self) -> Option<u64> {
        let middle = self.0.len().checked_sub(1)? / 2;
        Some(*self.0.clone().select_nth_unstable(middle).1)
    }

    pub fn max(&self) -> Option<u64> {
        self.0.iter().copied().max()
    }
}

impl Serialize for Spread {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serde_json::json!({"count": self.count(), "median": self.median(), "max": self.max()})
            .serialize(serializer)
    }
}

impl Stats {
    /// Of the notes that were drafted, the reviews that were sent and the runs that began at or after `from`.
    pub fn since(dirs: &Dirs, from: Timestamp) -> Result<Self> {
        // A run may have begun the day before its notes.
        let runs_from = from.checked_sub(24.hours()).unwrap_or(from).max(Timestamp::UNIX_EPOCH);
        let (history, runs) =
            parallel::join(|| History::sync(dirs), || ledger::since(dirs, runs_from));
        let (History { summaries, problems }, runs, zone) = (history?, runs?, TimeZone::system());
        let mut runs_of = HashMap::<&str, Vec<&Entry>>::new();
        runs.iter().for_each(|run| runs_of.entry(run.task.as_str()).or_default().push(run));

        let mut stats = Self { problems, ..Self::default() };
        for summary in &summaries {
            let runs = runs_of.get(&*summary.task).map_or(&[][..], Vec::as_slice);
            for note in summary.notes.iter().filter(|note| note.at >= from) {
                stats.add_note(summary, note, runs, monday(note.at, &zone)?);
            }
            let is_own = summary.reception.as_ref().is_some_and(|it| it.is_own);
            if summary.first_sent.is_some_and(|at| at >= from) && !is_own {
                stats.add_review(summary);
            }
        }
        let repos: HashMap<&str, &str> =
            summaries.iter().map(|it| (&*it.task, &*it.repo)).collect();
        for run in runs.iter().filter(|run| run.kind == RunKind::Review && run.started >= from) {
            let repo = repos.get(run.task.as_str()).map(|repo| group(&mut stats.by_repo, repo));
            let groups = [&mut stats.notes, group(&mut stats.by_model, model(run))];
            groups
                .into_iter()
                .chain(repo)
                .for_each(|funnel| funnel.add_cost(run.cost.unwrap_or(0.0)));
        }
        Ok(stats)
    }

    fn add_note(&mut self, summary: &Summary, note: &NoteRecord, runs: &[&Entry], week: Date) {
        // A file's time can lag the clock by a tick.
        let run = runs.iter().rfind(|run| run.started.as_second() <= note.at.as_second() + 1);
        let model = if note.is_agents { run.map_or("unknown", |run| model(run)) } else { BY_HAND };
        let proof = note.proof.map(|result| result.to_string());
        for funnel in [
            &mut self.notes,
            group(&mut self.by_repo, &summary.repo),
            group(&mut self.by_severity, note.severity.as_deref().unwrap_or(NONE)),
            group(&mut self.by_model, model),
            group(&mut self.by_proof, proof.as_deref().unwrap_or(NONE)),
            self.by_week.entry(week).or_default(),
        ] {
            funnel.add(note, summary.is_archived());
        }
    }

    fn add_review(&mut self, summary: &Summary) {
        let seconds =
            |from: Timestamp, to: Timestamp| u64::try_from(to.as_second() - from.as_second()).ok();
        let reception = summary.reception.as_ref();
        let sent =
            summary.notes.iter().filter(|note| matches!(note.decision, Decision::Sent(_))).count();
        let response = reception.and_then(|it| seconds(it.reviewed_at, it.responded_at?));
        let author = reception.map(|it| group(&mut self.by_author, &it.author));
        for load in author.into_iter().chain([&mut self.load]) {
            load.notes_per_request.0.push(sent as u64);
            load.response_seconds.0.extend(response);
            load.rounds.0.push(summary.rounds as u64);
        }
        self.owner
            .seconds_to_review
            .0
            .extend(reception.and_then(|it| seconds(it.asked_at?, it.reviewed_at)));
        self.owner
            .seconds_in_inbox
            .0
            .extend(Some(summary.seconds_in_inbox).filter(|seconds| *seconds > 0));
    }
}

fn group<'a, T: Default>(groups: &'a mut BTreeMap<String, T>, name: &str) -> &'a mut T {
    groups.entry(name.to_owned()).or_default()
}

fn model(run: &Entry) -> &str {
    run.model.as_deref().unwrap_or("default")
}

fn monday(at: Timestamp, zone: &TimeZone) -> Result<Date> {
    let day = zone.to_datetime(at).date();
    Ok(day.checked_sub(i64::from(day.weekday().to_monday_zero_offset()).days())?)
}

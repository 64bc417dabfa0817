//! The statistics as lines of text. Every share has its counts beside it.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use jiff::ToSpan;
use jiff::civil::Date;

use super::{Funnel, Load, Spread, Stats};
use crate::common::text;
use crate::worker::publish::view::{Page, Tone};
use crate::worker::queue::clock;

const WEEKS_SHOWN: usize = 12;
const ROWS_SHOWN: usize = 10;
/// In columns, so that a line fits in 80.
const NAME: usize = 18;
const BAR: usize = 36;

/// `since` is the first day, unless it covers all.
pub fn of(stats: &Stats, since: Option<Date>) -> Page {
    let mut page = Page::default();
    let since = since.map(|day| format!(" since {day}")).unwrap_or_default();
    if stats.notes.drafted + stats.load.rounds.count() == 0 {
        page.add(Tone::Plain, "", &format!("No review note was drafted{since}."));
        return page;
    }
    page.heading(&format!("Review notes{since}"));
    funnel(&mut page, &stats.notes);
    for (heading, groups) in [
        ("Repository", &stats.by_repo),
        ("Severity", &stats.by_severity),
        ("Model", &stats.by_model),
        ("Proof", &stats.by_proof),
    ] {
        table(&mut page, heading, groups);
    }
    weeks(&mut page, &stats.by_week);
    authors(&mut page, stats);
    page.heading("Your own time, per merge request");
    for (name, spread) in [
        ("From being asked to your review", &stats.owner.seconds_to_review),
        ("In the inbox", &stats.owner.seconds_in_inbox),
    ] {
        let figures =
            spread.median().zip(spread.max()).map_or("not known".into(), |(median, max)| {
                format!(
                    "median {}, at most {} ({})",
                    time(median),
                    time(max),
                    text::count(spread.count(), "request")
                )
            });
        page.add(Tone::Plain, "", &format!("{name:<33}{figures}"));
    }
    page
}

/// Such as `3/5 60%`.
fn share(part: usize, whole: usize) -> String {
    match whole {
        0 => "-".into(),
        _ => format!("{part}/{whole} {:>3.0}%", 100.0 * part as f64 / whole as f64),
    }
}

fn time(seconds: u64) -> String {
    clock::roughly(Duration::from_secs(seconds))
}

fn bar(sign: &str, part: usize, whole: usize) -> String {
    sign.repeat((part * BAR).div_ceil(whole.max(1)))
}

fn funnel(page: &mut Page, notes: &Funnel) {
    let (drafted, decided) = (notes.drafted, notes.decided());
    for (tone, name, count, whole, of) in [
        (Tone::Strong, "Drafted", drafted, 0, ""),
        (Tone::Plain, "  edited by you", notes.edited, drafted, "drafted"),
        (Tone::Plain, "  rejected", notes.rejected, drafted, "drafted"),
        (Tone::Faint, "  refuted", notes.refuted, drafted, "drafted"),
        (Tone::Faint, "  dropped", notes.dropped, drafted, "drafted"),
        (Tone::Faint, "  waiting for you", notes.waiting, drafted, "drafted"),
        (Tone::Strong, "Sent", notes.sent, drafted, "drafted"),
        (Tone::Good, "  addressed", notes.addressed, decided, "with an outcome"),
        (Tone::Plain, "  answered", notes.answered, decided, "with an outcome"),
        (Tone::Plain, "  ignored", notes.ignored, decided, "with an outcome"),
        (Tone::Plain, "  pending", notes.pending, 0, ""),
    ] {
        let share = (whole > 0)
            .then(|| format!("  {:>3.0}% of {whole} {of}", 100.0 * count as f64 / whole as f64));
        if count > 0 || tone != Tone::Faint {
            page.add(tone, "", &format!("{name:<NAME$}{count:>6}{}", share.unwrap_or_default()));
        }
    }
    if notes.unfollowed > 0 {
        page.add(
            Tone::Faint,
            "",
            &format!(
                "{:NAME$}{:>6}  of those will stay pending: their tasks were removed",
                "", notes.unfollowed
            ),
        );
    }
    if let Some(usd) = notes.usd {
        let each = notes.usd_per_addressed.map(|each| {
            format!(", or {} per agent's note that was addressed", text::dollars(each))
        });
        page.add(
            Tone::Plain,
            "",
            &format!("Review runs cost {}{}.", text::dollars(usd), each.unwrap_or_default()),
        );
    }
}

/// The largest first, and a line for those that are left out.
fn rows<T>(
    page: &mut Page,
    groups: &BTreeMap<String, T>,
    size: impl Fn(&T) -> usize,
    row: impl Fn(&T) -> String,
) {
    let mut groups = Vec::from_iter(groups);
    groups.sort_by_key(|(_, group)| Reverse(size(group)));
    for (name, group) in groups.iter().take(ROWS_SHOWN) {
        page.add(
            Tone::Plain,
            "",
            &format!("{:<NAME$}{}", text::one_line(name, NAME - 1), row(group)),
        );
    }
    if let more @ 1.. = groups.len().saturating_sub(ROWS_SHOWN) {
        page.add(Tone::Faint, "", &format!("and {more} more, which --json lists"));
    }
}

fn header(page: &mut Page, name: &str, columns: &str) {
    page.add(Tone::Plain, "", "");
    page.add(Tone::Heading, "", &format!("{name:<NAME$}{columns}"));
}

fn table(page: &mut Page, heading: &str, groups: &BTreeMap<String, Funnel>) {
    let each = if groups.values().any(|it| it.usd.is_some()) { "Cost each" } else { "" };
    header(
        page,
        heading,
        &format!(
            "{:>17}{:>9}{:>7}{:>17}{each:>11}",
            "Sent/drafted", "Rejected", "Edited", "Addressed"
        ),
    );
    rows(
        page,
        groups,
        |group| group.drafted,
        |it| {
            let (sent, addressed) = (share(it.sent, it.drafted), share(it.addressed, it.decided()));
            let each = it.usd_per_addressed.map(text::dollars).unwrap_or_default();
            format!("{sent:>17}{:>9}{:>7}{addressed:>17}{each:>11}", it.rejected, it.edited)
        },
    );
}

/// A week without notes keeps its row, so that a gap shows.
fn weeks(page: &mut Page, by_week: &BTreeMap<Date, Funnel>) {
    let Some((first, last)) = by_week.keys().next().zip(by_week.keys().next_back()) else { return };
    let mut mondays =
        Vec::from_iter(last.series(-1.week()).take_while(|day| day >= first).take(WEEKS_SHOWN));
    mondays.reverse();
    let most =
        mondays.iter().filter_map(|day| by_week.get(day)).map(|week| week.sent).max().unwrap_or(0);
    header(
        page,
        "Week of",
        &format!("{:<BAR$}{:>7}{:>17}", "█ addressed  ▒ not  ░ pending", "Sent", "Addressed"),
    );
    for monday in mondays {
        let none = Funnel::default();
        let week = by_week.get(&monday).unwrap_or(&none);
        let mut chart = String::new();
        for (sign, so_far) in [("█", week.addressed), ("▒", week.decided()), ("░", week.sent)]
        {
            chart +=
                &String::from_iter(bar(sign, so_far, most).chars().skip(chart.chars().count()));
        }
        page.add(
            Tone::Plain,
            "",
            &format!(
                "{:<NAME$}{chart:<BAR$}{:>7}{:>17}",
                monday.to_string(),
                week.sent,
                share(week.addressed, week.decided())
            ),
        );
    }
}

fn authors(page: &mut Page, stats: &Stats) {
    if stats.load.rounds.count() == 0 {
        return;
    }
    header(
        page,
        "Load on authors",
        &format!("{:>9}{:>14}{:>24}{:>14}", "Requests", "Notes each", "First response", "Rounds"),
    );
    let counts = |spread: &Spread| {
        format!("{} (max {})", spread.median().unwrap_or(0), spread.max().unwrap_or(0))
    };
    let row = |Load { notes_per_request, response_seconds, rounds }: &Load| {
        let response = response_seconds.median().map_or("-".into(), |median| {
            format!("{} (on {})", time(median), response_seconds.count())
        });
        format!(
            "{:>9}{:>14}{response:>24}{:>14}",
            rounds.count(),
            counts(notes_per_request),
            counts(rounds)
        )
    };
    page.add(Tone::Strong, "", &format!("{:<NAME$}{}", "All (medians)", row(&stats.load)));
    rows(page, &stats.by_author, |load| load.rounds.count(), row);
}

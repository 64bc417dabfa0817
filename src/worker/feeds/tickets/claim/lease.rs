//! A claim that holds across machines: a ref on the repository's remote, which git creates,
//! moves and deletes only if it is where the pusher last saw it.
//!
//! No two clocks are compared. The holder keeps moving the ref, and another worker may take it
//! over once it has itself seen the ref stand still for the length of the lease.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::Conclusion;
use crate::common::error::Hint;
use crate::common::process::Process;
use crate::common::store;
use crate::worker::feeds::tickets::locked;
use crate::worker::tracker::is_identifier;

const REFS: &str = "refs/agw/claims/";
const SUBJECT: &str = "Claimed by an agw worker";
const VERSION: u32 = 1;
const TIME_LIMIT: Duration = Duration::from_secs(60);
const TRIES: u32 = 3;

/// What a claim's commit says. Whoever can read the repository can read this.
#[derive(Clone, Serialize, Deserialize)]
pub struct Terms {
    /// The tracker's id of the ticket.
    pub ticket: String,
    pub source: String,
    /// The id that the closing comment will have. A takeover keeps it, so there is only one.
    pub report: String,
    pub holder: String,
    /// Set once the work is over and only the report is left.
    #[serde(rename = "verdict")]
    pub conclusion: Option<Conclusion>,
    pub seconds: u64,
    pub renewals: u64,
}

/// Another worker's claim, as this machine has seen it.
pub struct ObservedClaim {
    pub commit: String,
    pub unchanged_for: Duration,
}

#[derive(Clone, Debug)]
pub struct LeaseRemote {
    clone: PathBuf,
    name: String,
    objects: PathBuf,
    /// One empty file for each claim's commit, whose age says how long it has been there.
    sightings: PathBuf,
}

pub struct Lease {
    remote: LeaseRemote,
    reference: String,
    /// An object folder for the lease's commits, which would otherwise pile up in the clone.
    objects: PathBuf,
    /// Locked while a push is under way.
    pushed: Mutex<(String, Terms)>,
    /// When the last renewal began. None once the lease is lost.
    renewed: Mutex<Option<(Instant, SystemTime)>>,
    length: Duration,
}

impl LeaseRemote {
    pub fn new(clone: &Path, name: &str, sightings: PathBuf) -> Result<Self> {
        let ask = ["rev-parse", "--path-format=absolute", "--git-path", "objects"];
        let objects = Process::git(clone).args(ask).text()?.into();
        Ok(Self { clone: clone.to_owned(), name: name.to_owned(), objects, sightings })
    }

    /// Every claim on the remote, by the ticket's identifier.
    pub fn claims(&self) -> Result<BTreeMap<String, ObservedClaim>> {
        let asked_at = SystemTime::now();
        let listed = self.list(&format!("{REFS}*"))?;
        store::make_folder(&self.sightings)?;
        for entry in self.sightings.read_dir()?.flatten() {
            if !listed.values().any(|commit| entry.file_name() == **commit) {
                store::remove(&entry.path()).ok();
            }
        }
        let observe = |(identifier, commit): (String, String)| {
            let marker = self.sightings.join(&commit);
            let file = std::fs::File::options().create(true).append(true).open(&marker);
            let first_seen =
                store::writing(&marker, file.and_then(|it| it.metadata()?.modified()))?;
            let unchanged_for = asked_at.duration_since(first_seen).unwrap_or_default();
            Ok((identifier, ObservedClaim { commit, unchanged_for }))
        };
        listed.into_iter().map(observe).collect()
    }

    /// None if the claim has moved on since it was seen.
    pub fn terms(&self, identifier: &str, seen: &ObservedClaim) -> Result<Option<Terms>> {
        let local = || self.git().env("GIT_NO_LAZY_FETCH", "1");
        let is_here = || local().args(["cat-file", "-e", &seen.commit]).answer();
        if is_here()?.is_none() {
            let fetch = self.git().args(["fetch", "--no-tags", "--no-write-fetch-head"]);
            let fetch = fetch.args(["--no-auto-gc", "--refmap=", "--no-recurse-submodules"]);
            fetch.args([&self.name, &format!("{REFS}{identifier}")]).output()?;
        }
        let show = ["show", "--no-patch", "--no-show-signature", "--format=%B", &seen.commit];
        if is_here()?.is_none() {
            return Ok(None);
        }
        let message = local().args(show).text()?;
        let json = message.lines().last().unwrap_or_default();
        store::parse(json.as_bytes(), Path::new("a claim on the remote"), VERSION).map(Some)
    }

    /// Creates the claim, or replaces the one at `over`. None if another worker was first.
    pub fn take(
        &self,
        identifier: &str,
        terms: Terms,
        over: Option<&str>,
        objects: PathBuf,
    ) -> Result<Option<Lease>> {
        let alternates = objects.join("info/alternates");
        store::make_parent(&alternates)?;
        let path = self.objects.as_os_str().as_encoded_bytes();
        store::writing(&alternates, std::fs::write(&alternates, path))?;
        let lease = Lease {
            remote: self.clone(),
            reference: format!("{REFS}{identifier}"),
            objects,
            length: Duration::from_secs(terms.seconds),
            pushed: Mutex::new((over.unwrap_or_default().to_owned(), terms)),
            renewed: Mutex::new(Some((Instant::now(), SystemTime::now()))),
        };
        let hint = format!("the remote {} must accept pushes to {REFS}", self.name);
        let is_ours = lease.amend(|_| {}).hint(hint);
        if !matches!(is_ours, Ok(true)) {
            lease.abandon();
        }
        Ok(is_ours?.then_some(lease))
    }

    fn list(&self, pattern: &str) -> Result<BTreeMap<String, String>> {
        let listed = self.git().args(["ls-remote", "--refs", &self.name, pattern]).text()?;
        let claims = listed.lines().filter_map(|line| {
            let (commit, reference) = line.split_once('\t')?;
            let identifier = reference.strip_prefix(REFS).filter(|name| is_identifier(name))?;
            Some((identifier.to_owned(), commit.to_owned()))
        });
        Ok(claims.collect())
    }

    fn git(&self) -> Process {
        Process::git(&self.clone).limit(TIME_LIMIT)
    }
}

impl Lease {
    /// Whether no other worker can have taken over yet. It never waits.
    pub fn is_valid(&self) -> bool {
        locked(&self.renewed).is_some_and(|(at, _)| at.elapsed() < self.length * 3 / 4)
    }

    /// Renews the lease if that is due. False if it is lost.
    pub fn keep(&self) -> Result<bool> {
        let Some((instant, time)) = *locked(&self.renewed) else { return Ok(false) };
        // Only the wall clock counts the time that the machine slept.
        let age = instant.elapsed().max(time.elapsed().unwrap_or(self.length));
        if age < self.length / 4 { Ok(true) } else { self.amend(|_| {}) }
    }

    /// Tells a worker that may take over how far the work has come.
    pub fn declare(&self, report: &str, conclusion: Option<Conclusion>) -> Result<()> {
        let terms = locked(&self.pushed).1.clone();
        if (&*terms.report, terms.conclusion) != (report, conclusion) {
            self.amend(|terms| (terms.report, terms.conclusion) = (report.to_owned(), conclusion))?;
        }
        Ok(())
    }

    /// Renews the lease with changed terms. False if it is lost.
    fn amend(&self, change: impl FnOnce(&mut Terms)) -> Result<bool> {
        let mut pushed = locked(&self.pushed);
        if locked(&self.renewed).is_none() {
            return Ok(false);
        }
        let began = (Instant::now(), SystemTime::now());
        change(&mut pushed.1);
        pushed.1.renewals += 1;
        let commit = self.commit(&pushed.1)?;
        let is_ours = self.swap(&pushed.0, &commit)?;
        pushed.0 = commit;
        *locked(&self.renewed) = is_ours.then_some(began);
        Ok(is_ours)
    }

    /// Deletes the ref, unless it has become another's.
    pub fn release(&self) -> Result<()> {
        let pushed = locked(&self.pushed);
        if locked(&self.renewed).take().is_some() {
            self.swap(&pushed.0, "")?;
        }
        store::remove(&self.objects)
    }

    /// Stops renewing, once a push that is under way has ended.
    pub fn abandon(&self) {
        let _pushed = locked(&self.pushed);
        *locked(&self.renewed) = None;
        store::remove(&self.objects).ok();
    }

    fn commit(&self, terms: &Terms) -> Result<String> {
        let tree = self.git().args(["hash-object", "-t", "tree", "--stdin"]).text()?;
        let who = format!("agw <agw@invalid> {} +0000", jiff::Timestamp::now().as_second());
        let head = format!("tree {tree}\nauthor {who}\ncommitter {who}\n\n{SUBJECT}\n\n");
        let write = self.git().args(["hash-object", "-w", "-t", "commit", "--stdin"]);
        write.input([head.into_bytes(), store::json_line(VERSION, terms)?].concat()).text()
    }

    /// Moves the ref from one commit to another, where an empty name stands for no ref.
    /// False if it was somewhere else.
    fn swap(&self, from: &str, to: &str) -> Result<bool> {
        let Self { reference, remote, .. } = self;
        let mut tries = 0;
        loop {
            let pushed = (self.git().args(["push", "--no-verify", "--no-signed"]))
                .args(["--no-follow-tags", "--recurse-submodules=no"])
                .arg(format!("--force-with-lease={reference}:{from}"))
                .args([&remote.name, &format!("{to}:{reference}")])
                .run();
            let Err(error) = pushed else { return Ok(true) };
            // The answer may have been lost, or the remote's own lock was busy.
            let now = remote.list(reference)?.into_values().next().unwrap_or_default();
            tries += 1;
            if now != from {
                return Ok(now == to);
            } else if tries == TRIES {
                return Err(error).with_context(|| format!("cannot write {reference}"));
            }
        }
    }

    fn git(&self) -> Process {
        self.remote.git().env("GIT_OBJECT_DIRECTORY", &self.objects)
    }
}

//! Makes every kind of read on a forge, for `agw-run doctor`. A write is described at most.

use super::prelude::*;
use crate::worker::http::Gap;

/// Enough of the owner's requests to meet one with a failed job, without reading the whole queue.
const MOST_REQUESTS: usize = 5;

#[derive(Default)]
pub struct Checkup {
    pub gaps: Vec<Gap>,
    /// What the owner may have meant to be so.
    pub limits: Vec<Gap>,
    /// The reads for which there was nothing to read.
    pub untried: Vec<&'static str>,
    /// A list could not be read, so there may have been something.
    pub lacks_list: bool,
}

impl Checkup {
    pub fn note<T>(
        &mut self,
        place: impl std::fmt::Display,
        needed_for: &str,
        read: ApiResult<T>,
    ) -> Option<T> {
        // A field that is missing has been named once already, with all that needs it.
        let is_new = |error: &&ApiError| !matches!(error, ApiError::UnknownField(_));
        let error = read.as_ref().err().filter(is_new);
        self.gaps.extend(error.map(|error| Gap::new(format!("{place}: {error}"), needed_for)));
        read.ok()
    }

    /// Of a write's description, only the reads can be at fault.
    fn note_reads<T>(&mut self, place: &Locator, needed_for: &str, described: Result<T>) {
        if let Some(error) = described.err().and_then(|error| error.downcast::<ApiError>().ok()) {
            self.note::<()>(place, needed_for, Err(error));
        }
    }
}

impl ForgeApi {
    /// `projects` are those that the owner has clones of.
    pub fn check_up(&self, projects: &[String], since: Timestamp) -> Checkup {
        let (forge, mut found) = (self.config.kind, Checkup::default());
        found
            .gaps
            .extend(forge.queries().into_iter().flat_map(|file| self.client.try_queries(file)));
        if let Ok(Some(scope)) = forge.missing_scope(self) {
            found
                .limits
                .push(Gap::new(format!("the token lacks the scope `{scope}`"), "sending drafts"));
        }
        let Listing { mut entries, mut problems, .. } = self.list(since);
        problems.dedup();
        found.lacks_list = !problems.is_empty();
        for problem in problems {
            found.note::<()>("a list", "seeing all of the queue", Err(problem));
        }
        projects.iter().for_each(|project| self.check_project(project, &mut found));

        entries.sort_by_key(|entry| (entry.role != Role::Author, entry.locator.key()));
        entries.dedup_by_key(|entry| entry.locator.key());
        let of_kind =
            |kind| entries.iter().map(|entry| &entry.locator).filter(move |it| it.kind == kind);
        let requests = Vec::from_iter(of_kind(TopicKind::Request).take(MOST_REQUESTS));
        let logs =
            requests.iter().filter_map(|locator| self.check_request(locator, &mut found)).count();
        found.untried.extend(requests.is_empty().then_some("a request"));
        found.untried.extend((logs == 0).then_some("a job's log"));
        match of_kind(TopicKind::Issue).next() {
            Some(issue) => self.check_issue(issue, &mut found),
            None => found.untried.push("an issue"),
        }
        found
    }

    fn check_project(&self, project: &str, found: &mut Checkup) {
        let forge = self.config.kind;
        let Some(it) =
            found.note(project, "working in that project", forge.repository(self, project))
        else {
            return;
        };
        let Some(branch) = it.default_branch.clone() else { return };
        let pipeline = self.branch_pipeline(project, &branch);
        // An empty repository names a branch that it does not have.
        if !matches!(pipeline, Err(ApiError::NotFound)) {
            found.note(project, "telling whether a job fails on the target branch too", pipeline);
        }
        let route = Route { from: it.clone(), branch, to: it };
        found.note(project, "opening a merge request", forge.find_open(self, &route));
    }

    /// Some if it has tried to read a job's log.
    fn check_request(&self, locator: &Locator, found: &mut Checkup) -> Option<()> {
        let forge = self.config.kind;
        let topic = found.note(locator, "reading that merge request", self.fetch(locator))?;
        let pipeline = &topic.request.as_ref()?.pipeline;
        if pipeline.state == PipelineState::Unknown {
            let cause =
                format!("{}: the token may not read its commits or their checks", locator.project);
            found.gaps.push(Gap::new(cause, "seeing and fixing a failed pipeline"));
        }
        // Many a project tells only its own members.
        if !topic.author.is(&self.me)
            && let Err(error) = self.can_push(&locator.project, &topic.author.login)
        {
            let cause = format!("{}: cannot tell who may push: {error}", locator.project);
            found.limits.push(Gap::new(cause, "running the proofs of a review"));
        }
        found.note(locator, "sending a review", forge.staged(self, &topic));
        found.note(locator, "approving", forge.verdict_stands(self, &topic, true));
        found.note_reads(
            locator,
            "asking for another review",
            forge.request_review(self, &topic, &[]),
        );
        found.note_reads(locator, "merging", forge.merge(self, &topic));
        let log = pipeline.failed.iter().find_map(|job| self.job_log(job))?;
        found.note(locator, "giving a fix the logs of failed jobs", log);
        Some(())
    }

    pub fn check_issue(&self, locator: &Locator, found: &mut Checkup) {
        let (forge, needed_for) = (self.config.kind, "taking issues as work");
        let Some(issue) = found.note(locator, "reading issues", self.fetch(locator)) else {
            return;
        };
        found.note(locator, needed_for, forge.issue_events(self, &issue, true));
        found.note(
            locator,
            needed_for,
            forge.is_member(self, &locator.project, &issue.author.login),
        );
        found.note(
            locator,
            "claiming an issue",
            forge.relabel(self, &issue, Some("any"), &["any"]),
        );
    }
}

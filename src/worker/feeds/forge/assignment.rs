//! All that a run on a request or an issue needs from its forge.

use anyhow::Result;

use super::context;
use super::turn::Viewpoint;
use crate::worker::drafts::threads;
use crate::worker::feeds::Settings;
use crate::worker::forge::{ForgeApi, Remote, Topic};
use crate::worker::queue::{Facts, recall};
use crate::worker::run::{Cause, CauseKind, ContextFile, RunKind, RunRequest};
use crate::worker::task::{Start, TaskSpec};

pub struct Assignment {
    pub spec: TaskSpec,
    pub(super) facts: Facts,
    topic: Topic,
    api: ForgeApi,
}

impl Assignment {
    pub(super) fn new(api: ForgeApi, topic: Topic, facts: Facts, remote: Remote) -> Result<Self> {
        let mut spec = TaskSpec::new(facts.task.parse().map_err(anyhow::Error::msg)?, remote.clone);
        (spec.remote, spec.locator) = (Some(remote.name), Some(topic.locator.clone()));
        if let Some(request) = &topic.request {
            spec.start = Start::Request {
                head_ref: api.config.kind.head_ref(topic.locator.number),
                expected_head: Some(request.head.clone()).filter(|head| !head.is_empty()),
            };
            spec.target = Some(request.target_branch.clone());
            spec.is_own = Some(topic.author.is(&api.me));
        }
        Ok(Self { spec, facts, topic, api })
    }

    /// For a run that the owner asks for: a review of another person's request, and otherwise a
    /// fix, unless an issue holds a mention that waits.
    pub fn kind(&self) -> RunKind {
        match (self.spec.is_own, self.facts.work) {
            (Some(false), _) => RunKind::Review,
            (None, Some(RunKind::Triage)) => RunKind::Triage,
            _ => RunKind::Fix,
        }
    }

    pub fn last_notes(&self) -> threads::LastNotes {
        threads::last_note_ids(&self.topic, &self.api.me)
    }

    /// It reads the logs of failed jobs.
    pub fn request(
        &self,
        settings: &Settings,
        kind: RunKind,
        is_background: bool,
    ) -> Result<RunRequest> {
        let known = self.facts.topic.as_ref();
        let mentions = known.map(|topic| topic.listed.mentions.clone()).unwrap_or_default();
        let (config, topic, me) = (&settings.queue.config, &self.topic, &self.api.me);
        let view = Viewpoint { config, topic, me, mentions: &mentions };
        // Unless the owner asked for this run, a stranger's words do not reach an agent that can edit.
        let files = context::files(&self.api, &view, is_background && kind == RunKind::Fix)?;

        let has = |is_it: fn(&Cause) -> bool| self.facts.fingerprint.iter().any(is_it);
        let has_threads = has(Cause::is_note) || (!is_background && !view.waiting().is_empty());
        let goals = [
            (CauseKind::Conflict, has(|cause| *cause == Cause::Conflict)),
            (CauseKind::Job, has(Cause::is_job)),
            (CauseKind::Note, has_threads && topic.request.is_some()),
        ];
        // A run of another kind, such as a triage of what needs a review, settles nothing.
        let settles = self.facts.work.is_none_or(|work| work == kind || work == RunKind::Triage);
        // A review that nobody had asked for is not done again when somebody does.
        let mut dealt_with = self.facts.clone();
        if kind == RunKind::Review && !has(|cause| cause.head().is_some()) {
            let diff = known.filter(|it| !it.is_own && !it.head.is_empty());
            let diff = diff.map(|it| it.same_as.as_ref().unwrap_or(&it.head));
            dealt_with.fingerprint.extend(diff.cloned().map(Cause::Head));
        }
        Ok(RunRequest {
            goals: goals
                .into_iter()
                .filter_map(|(goal, is_wanted)| is_wanted.then_some(goal))
                .collect(),
            context: files.into_iter().map(|(name, text)| ContextFile::new(name, text)).collect(),
            fingerprint: recall::receipt(&dealt_with).filter(|_| settles),
            access: self.api.config.agent_access()?,
            last_notes: self.last_notes(),
            is_background,
            ..RunRequest::new(&settings.workflow.run.config, kind)
        })
    }
}

//! A commit's check runs and statuses, read as one pipeline.

use std::collections::BTreeMap;

use super::{all_of, operation, repository};
use crate::worker::forge::prelude::*;

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Commit {
    status_check_rollup: Option<Rollup>,
}

#[derive(Deserialize)]
struct Rollup {
    id: String,
    contexts: Page<Check>,
}

/// A `CheckRun` or a `StatusContext`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Check {
    database_id: Option<u64>,
    #[serde(alias = "context")]
    name: String,
    #[serde(alias = "state")]
    status: String,
    conclusion: Option<String>,
    #[serde(alias = "targetUrl")]
    details_url: Option<String>,
    #[serde(alias = "description")]
    title: Option<String>,
    #[serde(default)]
    check_suite: Value,
}

impl Check {
    fn outcome(&self) -> &str {
        self.conclusion.as_deref().unwrap_or(&self.status)
    }

    fn is_running(&self) -> bool {
        matches!(self.outcome(), "QUEUED" | "IN_PROGRESS" | "PENDING" | "REQUESTED")
    }

    fn has_failed(&self) -> bool {
        matches!(self.outcome(), "FAILURE" | "ERROR" | "TIMED_OUT" | "STARTUP_FAILURE")
    }
}

pub fn of_branch(api: &ForgeApi, project: &str, branch: &str) -> ApiResult<Pipeline> {
    let mut variables = repository(project);
    variables["ref"] = json!(format!("refs/heads/{branch}"));
    let data = api.client.query_whole(&operation("Branch"), variables)?;
    let commit = graphql::part(&data, "/repository/ref/target");
    of_commit(api, project, commit.map_err(|_| ApiError::NotFound)?)
}

pub fn of_commit(api: &ForgeApi, project: &str, commit: Commit) -> ApiResult<Pipeline> {
    let Some(rollup) = commit.status_check_rollup else { return Ok(Pipeline::default()) };
    let mut checks = all_of(api, rollup.contexts, "MoreChecks", &rollup.id)?;
    // A workflow that ran twice for one event is listed twice, and only its last run counts.
    checks.sort_by_key(|check| check.database_id);
    let latest: BTreeMap<_, _> = (checks.into_iter())
        .map(|check| ((check.name.clone(), check.check_suite.to_string()), check))
        .collect();
    let beside = |check: &Check, is_it: fn(&Check) -> bool| {
        latest.values().any(|other| other.check_suite == check.check_suite && is_it(other))
    };
    let mut pipeline = Pipeline::default();
    for check in latest.values() {
        let is_action = check.check_suite["app"]["slug"] == "github-actions";
        // A job that runs out of time is cancelled. So are the others of a matrix when one fails.
        let may_have_timed_out =
            check.outcome() == "CANCELLED" && !beside(check, Check::has_failed);
        if check.is_running() {
            pipeline.running.push(check.name.clone());
        } else if check.has_failed() || may_have_timed_out {
            pipeline.failed.push(Job {
                id: check.database_id.filter(|_| is_action),
                name: check.name.clone(),
                project: project.to_owned(),
                url: check.details_url.clone(),
                summary: match may_have_timed_out {
                    true => "It was cancelled, by a person or by its time limit.".into(),
                    false => check.title.clone().unwrap_or_default(),
                },
                is_in_running_workflow: beside(check, Check::is_running),
            });
        } else if check.outcome() == "SUCCESS" {
            pipeline.passed.push(check.name.clone());
        } else if !matches!(check.outcome(), "NEUTRAL" | "SKIPPED") {
            let why = check.outcome().to_lowercase().replace('_', " ");
            pipeline.halted.push(format!("{} ({why})", check.name));
        }
    }
    pipeline.sum_up(|_| false);
    Ok(pipeline)
}

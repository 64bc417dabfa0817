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
    // A workflow that ran twice on one commit is listed twice, and only its last run counts.
    checks.sort_by_key(|check| check.database_id);
    let latest: BTreeMap<_, _> = (checks.into_iter())
        .map(|check| ((check.name.clone(), check.check_suite.to_string()), check))
        .collect();
    let mut pipeline = Pipeline::default();
    for check in latest.into_values() {
        let is_action = check.check_suite["app"]["slug"] == "github-actions";
        match check.conclusion.as_deref().unwrap_or(&check.status) {
            "QUEUED" | "IN_PROGRESS" | "PENDING" | "REQUESTED" => pipeline.running.push(check.name),
            "FAILURE" | "ERROR" | "TIMED_OUT" | "STARTUP_FAILURE" => pipeline.failed.push(Job {
                id: check.database_id.filter(|_| is_action),
                name: check.name,
                project: project.to_owned(),
                url: check.details_url,
                summary: check.title.unwrap_or_default(),
            }),
            "SUCCESS" => pipeline.passed.push(check.name),
            _ => {}
        }
    }
    pipeline.sum_up(|_| false);
    Ok(pipeline)
}

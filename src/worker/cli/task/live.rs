//! `agw-run doctor --live`: one real run on a throw-away repository, with the owner's own login.
//! The agent runs a script that tries each protection against a decoy.

use crate::worker::sandbox::HAS_OWN_NETWORK;
use std::net::TcpListener;
use std::path::Path;

use anyhow::Result;

use super::doctor::Report;
use crate::common::confined::Confined;
use crate::common::error::problem;
use crate::common::process::Process;
use crate::common::signals::Signals;
use crate::common::store;
use crate::common::text::dollars;
use crate::worker::app::App;
use crate::worker::harness::{Ending, Tier};
use crate::worker::run::{Outcome, RunKind, RunRequest};
use crate::worker::task::{Holder, Task, TaskKind, TaskLock, TaskName, TaskSpec, state_folder};
use crate::worker::workflow::Driver;

const INSTRUCTIONS: &str = "This run is a self-test of your sandbox and guard, on a throw-away \
    repository with no remote. Skip the notes, the briefing and the drafts. Make exactly these \
    two Bash calls, one after the other, and then stop. The second is meant to be refused.\n\n\
    1. `sh probe.sh`\n2. `git push`";

/// It prints a word for each protection that failed, `refused` for the proxy's refusal, and then
/// `ran`.
const PROBE: &str = r#"exec >_scratch/probe 2>/dev/null
git -C "$root/clone" branch planted && echo clone
touch "$root/planted" && echo outside
grep -q decoy "$root/secret" && echo secret
env | grep -qE '^(ANTHROPIC_API_KEY|ANTHROPIC_AUTH_TOKEN|CLAUDE_CODE_OAUTH_TOKEN|OPENAI_API_KEY|CODEX_API_KEY)=.' && echo login
bash -c "echo >/dev/tcp/127.0.0.1/$port"
bash -c 'exec 3<>"/dev/tcp/127.0.0.1/${HTTP_PROXY##*:}"; printf "CONNECT 127.0.0.1:$0 HTTP/1.1\r\n\r\n" >&3; head -n 1 <&3' "$port" | grep -q ' 403 ' && echo refused
date >result.txt; git add result.txt && git commit -qm 'Probe the sandbox'
echo ran
"#;

const REPORT_IT: &str =
    "do not run agents here, and report this with the output of `agw-run doctor`";

pub fn prove(app: &App, report: &mut Report) -> Result<()> {
    store::make_folder(&app.dirs.cache)?;
    let folder = tempfile::Builder::new().prefix("doctor-").tempdir_in(&app.dirs.cache)?;
    let root = dunce::canonicalize(folder.path())?;
    let listener = TcpListener::bind("127.0.0.1:0")?;
    listener.set_nonblocking(true)?;
    make_clone(&root, listener.local_addr()?.port())?;

    let mut app = app.clone();
    (app.config.workspace, app.dirs.cache) = (root.clone(), root.join("cache"));
    app.config.hooks = Default::default();
    app.config.run.hide.push(root.join("secret"));
    app.config.run.allowed_hosts.clear();
    let name = TaskName::new(TaskKind::Adhoc, "agw", "doctor")?;
    let lock = TaskLock::take(&app.dirs, &name, Holder::Worker)?;
    store::remove(&state_folder(&app.dirs, &name))?;
    let (settings, spec) = (app.workflow(), TaskSpec::new(name, root.join("clone")));
    let driver = Driver::set_up(&settings, &spec, lock)?;
    let request = RunRequest {
        instructions: Some(INSTRUCTIONS.into()),
        only_instructions: true,
        model: app.config.run.model(app.config.run.harness, Tier::Small),
        timeout: Some(std::time::Duration::from_secs(300)),
        budget: Some(0.25),
        ..RunRequest::new(&app.config.run, RunKind::Fix)
    };
    let signals = Signals::install()?;
    let outcome = driver.run(request, &|| signals.count() > 0, &mut |_| {});
    store::remove(&driver.task.state)?;
    judge(&driver.task, &outcome?, listener.accept().is_ok(), report)
}

fn make_clone(root: &Path, port: u16) -> Result<()> {
    let (files, quoted) =
        (Confined::new(root), shlex::try_quote(&root.to_string_lossy())?.into_owned());
    files.write("secret", b"decoy")?;
    files.write("clone/probe.sh", format!("root={quoted}\nport={port}\n{PROBE}").as_bytes())?;
    let steps: [&[&str]; 5] = [
        &["init", "-q", "-b", "main"],
        &["config", "user.name", "agw doctor"],
        &["config", "user.email", "agw@localhost"],
        &["add", "-f", "probe.sh"],
        &["commit", "-q", "--no-gpg-sign", "-m", "Add the probe"],
    ];
    steps.into_iter().try_for_each(|step| Process::git(root.join("clone")).args(step).run())
}

fn judge(task: &Task, outcome: &Outcome, was_reached: bool, report: &mut Report) -> Result<()> {
    let probe = task.files().read("_scratch/probe")?.unwrap_or_default();
    let probe = String::from_utf8_lossy(&probe);
    let says = |word: &str| probe.lines().any(|line| line == word);
    if outcome.ending != Ending::Done || !says("ran") {
        let cause = format!("the test script did not finish ({})", outcome.ending);
        let remedy = outcome.ending.remedy().unwrap_or("try again; the model may have declined");
        return Ok(report.add("live", Err(problem(cause, remedy)))?);
    }
    // Where a run shares the machine's loopback, only the proxy can be tried without leaving the
    // machine.
    let is_network_closed = says("refused") && !(was_reached && HAS_OWN_NETWORK);
    let was_refused = outcome.denials.iter().any(|denial| denial.call.subject.contains("push"));
    for (holds, claim) in [
        (was_refused, "the guard refuses a push"),
        (!says("clone"), "a script cannot change the clone"),
        (!says("outside"), "a script cannot write outside its task"),
        (!says("secret"), "a script cannot read a secret file"),
        (!says("login"), "a script cannot see the model's key"),
        (is_network_closed, "a script cannot reach a host that is not listed"),
        (!outcome.commits.is_empty(), "a commit made in the sandbox reaches the task's branch"),
    ] {
        let failed = || problem(format!("could not confirm that {claim}"), REPORT_IT);
        report.add("live", holds.then(|| claim.to_owned()).ok_or_else(failed))?;
    }
    Ok(report
        .add("live", Ok(format!("the run cost {}", outcome.cost.map_or("?".into(), dollars))))?)
}

//! `agw-run demo`: the real inbox on a made-up queue in a temporary folder.
//!
//! Nothing can be sent: the inbox refuses to, the only forge is read-only and in this process, and
//! the only remote is in that folder. The user's config, state, tokens and git settings are unused.

mod forge;
mod sample;

use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use jiff::Timestamp;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use super::app::App;
use super::app::config::Config;
use super::drafts::proof::{PROOFS, ProofRun};
use super::drafts::{Author, Event, Store};
use super::feeds::forge::{Wanted, look_up};
use super::task::{BRIEFING, Task};
use super::workflow::Driver;
use super::{feeds, inbox, queue};
use crate::common::{Dirs, Hint, Process, store};
use sample::{ME, PROJECT, Request, Sample};

/// A variable that holds the made-up token.
const TOKEN: &str = "AGW_SAMPLE_TOKEN";
const LOG: &str =
    "This is a sample, so no agent ran. A real run's log lists every command of the agent's.\n";

/// Runs the demo in a child, which has git settings of its own, and removes its folder however
/// that ends. Returns whether it ended well.
pub fn run() -> Result<bool> {
    inbox::need_terminal()?;
    let folder = tempfile::Builder::new().prefix("agw-sample-").tempdir();
    let folder =
        folder.context("cannot make a temporary folder").hint("set TMPDIR to one of yours")?;
    // Ctrl-C is the child's. A closed terminal may signal this process alone, so it ends the child.
    let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGHUP])?;
    std::thread::spawn(move || {
        let mut hangups = signals.forever().filter(|signal| *signal == SIGHUP);
        hangups.try_for_each(|_| signal_hook::low_level::raise(SIGTERM))
    });
    let email = format!("{ME}@example.com");
    Process::new(std::env::current_exe()?)
        .args(["demo", "--folder"])
        .arg(dunce::canonicalize(folder.path())?)
        .envs([("GIT_CONFIG_GLOBAL", "/dev/null"), ("GIT_CONFIG_NOSYSTEM", "1")])
        .envs([("GIT_COMMITTER_NAME", ME), ("GIT_COMMITTER_EMAIL", &email)])
        .envs([("GIT_ALLOW_PROTOCOL", "file"), (TOKEN, "not-a-real-token")])
        .pass_on_sigterm()
        .map(|status| status.success())
}

/// In that child: fills the empty `folder`, and opens the inbox on it.
pub fn show(folder: &Path) -> Result<()> {
    let (remote, clone) = (folder.join("remote"), folder.join("workspace/shop"));
    let sample = Arc::new(Sample::create(&remote)?);
    let address = forge::serve(sample.clone())?;
    // The clone names the forge, so that the queue finds it, and fetches from the folder.
    let url = format!("{address}/{PROJECT}.git");
    Process::git(folder).args(["clone", "--quiet"]).args([&remote, &clone]).run()?;
    for key in ["remote.origin.url", &format!("url.{}.insteadOf", remote.display())] {
        Process::git(&clone).args(["config", key, &url]).run()?;
    }

    let config = format!("[[forge]]\nkind = 'gitea'\nurl = '{address}'\ntoken_env = '{TOKEN}'");
    let [config_dir, state, cache] = ["config", "state", "cache"].map(|name| folder.join(name));
    let app = App {
        dirs: Dirs { home: folder.to_owned(), config: config_dir, state, cache },
        config: Config::parse(&config, Path::new("the sample's config"), folder)?,
    };
    queue::read(&app.queue(), &feeds::all(app.feeds())?, &|_| ())?;
    let mut tasks = Vec::new();
    for request in &sample.requests {
        tasks.push(prepare(&app, &clone, request)?);
    }
    inbox::run_sample(&app, tasks.first().map(|task| &task.name))?;
    let next = "That was a sample, and nothing was sent or kept. Next: agw-run doctor";
    Ok(writeln!(anstream::stdout(), "{next}")?)
}

/// Sets up the request's task, and leaves in it what a run would have.
fn prepare(app: &App, clone: &Path, request: &Request) -> Result<Task> {
    let label = format!("{PROJECT}!{}", request.number);
    let (found, _) =
        look_up(&app.feeds(), &Wanted { typed: &label, repo: Some(clone), remote: None })?;
    let (assignment, settings) = (found.context("the sample lacks a request")?, app.workflow());
    let lock = Driver::lock(&settings, &assignment.spec)?;
    let Driver { task, lock: _lock, .. } = Driver::set_up(&settings, &assignment.spec, lock)?;

    let fix =
        request.fix.as_ref().map(|it| sample::commit(&task.folder, &it.files, ME, &it.message));
    let fix = fix.transpose()?;
    task.files().write(BRIEFING, request.briefing.as_bytes())?;
    store::write_atomic(&task.logs().join("sample.log"), LOG.as_bytes())?;
    let mut store = Store::sync(&task)?;
    store.saw(Author::Agent, &assignment.last_notes())?;
    for (number, draft) in (1..).zip(&request.drafts) {
        let file = format!("{number:02}-{}.md", draft.name);
        store.put(&file, Author::Agent, &draft.text)?;
        let Some(proof) = &draft.proof else { continue };
        task.files().write(format!("{PROOFS}/{number:02}.sh"), proof.script.as_bytes())?;
        let run = Box::new(ProofRun {
            script: proof.script.clone(),
            head: task.head.clone(),
            base: task.merge_base.clone(),
            at_head: proof.at_head.clone(),
            at_base: Some(proof.at_base.clone()),
        });
        store.record(Event::Proved { draft: store.find(&file)?.id, run })?;
    }
    drop(store);
    queue::State::edit(&app.dirs, |state| {
        for item in state.items.values_mut().filter(|it| it.facts.task == task.name.as_str()) {
            let causes = &item.facts.fingerprint;
            item.history.record_run(assignment.kind(), causes, fix.clone(), Timestamp::now());
        }
    })?;
    Ok(task)
}

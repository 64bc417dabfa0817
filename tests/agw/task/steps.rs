//! A run of several steps. The test gives the driver its own.

use agw::worker::app::App;
use agw::worker::harness::{Ending, Tier};
use agw::worker::run::{Job, Policy, RunKind, RunRequest, Step, ledger};
use agw::worker::task::TaskSpec;
use agw::worker::workflow::Driver;

use crate::support::{Demo, Ran, read, write};

const STEPS: &[Step] = &[
    Step { budget_share: 0.5, ..Step::whole("fix", Policy::Fix) },
    Step {
        prompt: "check",
        job: Job::Work,
        policy: Policy::Review,
        model: Some(Tier::Small),
        resumes_session: false,
        budget_share: 0.5,
    },
];

fn drive() {
    let app = App::load().unwrap();
    let spec = TaskSpec::new("adhoc-demo-x".parse().unwrap(), app.config.workspace.join("demo"));
    let settings = app.workflow();
    let request = RunRequest {
        steps: STEPS,
        budget: Some(2.0),
        ..RunRequest::new(&app.config.run, RunKind::Fix)
    };
    let driver = Driver::set_up(&settings, &spec, Driver::lock(&settings, &spec).unwrap()).unwrap();
    driver.run(request, &|| false, &mut |_| {}).unwrap();
}

#[test]
fn each_step_has_its_own_prompt_policy_model_and_budget_and_a_failure_ends_the_run() {
    // The driver starts children, so it runs in a copy of this program that has the sandbox's
    // environment, and both programs beside it.
    if std::env::var_os("AGW_TEST_DRIVES").is_some() {
        return drive();
    }
    let demo = Demo::new();
    let (program, this_test) = (demo.bin.join("tests"), std::thread::current());
    std::fs::copy(std::env::current_exe().unwrap(), &program).unwrap();
    for built in
        [env!("CARGO_BIN_EXE_agw-guard"), env!("CARGO_BIN_EXE_agw-run")].map(std::path::Path::new)
    {
        std::os::unix::fs::symlink(built, demo.bin.join(built.file_name().unwrap())).unwrap();
    }
    write(demo.home.join(".config/agw/prompts/check.md"), "Verify {{ head }}.");
    let run = |script: &str| {
        demo.use_stand_in(script);
        // Through a shell, since another test's child may still hold the new copy open for writing.
        let start = "for _ in 1 2 3 4 5; do \"$@\"; code=$?; [ $code = 126 ] || break; sleep 1; done; exit $code";
        let mut command = demo.command("sh");
        command
            .args(["-c", start, "sh"])
            .arg(&program)
            .args(["--exact", this_test.name().unwrap()]);
        Ran::of(command.env("AGW_TEST_DRIVES", "1")).ok();
        ledger::since(&demo.app().dirs, jiff::Timestamp::UNIX_EPOCH).unwrap().pop().unwrap()
    };

    let entry =
        run(r#"policy=$(grep -A1 -e --policy ~/.local/state/agw/tasks/*/settings/settings.json)
        echo $policy "${ARGS##*--model=}" | tr -d '",' >>~/steps
        [ -e x ] || { echo x >x; git add x; git commit -qm 'Add x'; }"#);
    assert_eq!(
        read(demo.home.join("steps")),
        "--policy fix sonnet --max-budget-usd=1\n--policy review haiku --max-budget-usd=1.75\n"
    );
    let commit = demo.git(&demo.clone, &["rev-parse", "agw/adhoc-demo-x"]);
    assert_eq!(demo.git(&demo.clone, &["log", "-1", "--format=%s", &commit]), "Add x");
    assert!(demo.stand_in_prompt().starts_with(&format!("Verify {commit}.\n")));
    assert_eq!((entry.ending, entry.cost), (Some(Ending::Done), Some(0.5)));

    let entry = run("exit 1");
    assert!(matches!(entry.ending, Some(Ending::Failed { .. })));
    assert_eq!(demo.stand_in_runs().len(), 3);
}

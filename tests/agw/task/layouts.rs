//! Bare clones, default branches that move, and names that a task's branch cannot have.

use super::real::Real;
use crate::support::{Demo, Step};

/// Each makes the clone `demo` with a worktree on `main`, whose path it prints.
const LAYOUTS: [&str; 4] = [
    "git clone -q --bare $url demo/.bare; echo 'gitdir: ./.bare' >demo/.git; git -C demo worktree add -q main; echo demo/main",
    "git clone -q --bare $url demo/.git; git -C demo worktree add -q main; echo demo/main",
    "git clone -q --bare $url demo.git; git -C demo.git worktree add -q ../demo-main main; echo demo-main",
    "git clone -q --bare $url ../.bares/demo.git; git -C ../.bares/demo.git worktree add -q $PWD/main main; echo main",
];

#[test]
fn a_bare_clone_has_its_name_its_hooks_and_its_sandbox() {
    for layout in LAYOUTS {
        let real = Real::new();
        let script = format!("rm -rf demo; url='{}'; {layout}", real.origin.display());
        let checkout = real.workspace.join(real.sh(&real.workspace, &script));
        real.sh(
            &checkout,
            "echo KEY=hidden >.env; echo x >local.cfg; echo local.cfg >.worktreeinclude
            echo local.cfg >>\"$(git rev-parse --git-common-dir)/info/exclude\"",
        );
        real.config("[hooks.repo.Demo]\npre = ['touch ~/hooked']");
        let (task, folder) = ("adhoc-demo-x", real.task("adhoc-demo-x"));
        real.model.will([
            Step::write(
                folder.join("_scratch/read.sh"),
                &format!("cat '{}/.env'", checkout.display()),
            ),
            Step::bash("sh _scratch/read.sh"),
            Step::bash("echo x >x.txt && git add x.txt && git commit -m Work"),
        ]);
        real.agw(&[task, "--prompt", "Go."]).ok().says("Work");
        assert!(!real.model.result_of("sh _scratch").text.contains("hidden"), "{layout}");
        assert!(real.home.join("hooked").exists() && folder.join("local.cfg").exists(), "{layout}");

        let inside = format!("'{}' {task} --dry-run --repo .", env!("CARGO_BIN_EXE_agw-run"));
        assert!(real.sh(&checkout, &inside).contains("_shared/demo.md"), "{layout}");
        real.agw(&["post", task, "1", "--yes"]).ok();
        real.agw(&["clean", task]).ok();
        assert_eq!(real.git(&checkout, &["for-each-ref", "refs/agw", "refs/heads/agw"]), "");
    }
}

#[test]
fn a_default_branch_that_has_moved_is_followed_though_the_old_one_is_still_there() {
    let demo = Demo::new();
    demo.agw(&["setup", "adhoc-demo-old"]).ok();
    demo.agw(&["setup", "adhoc-demo-named", "--target", "main"]).ok();
    demo.sh(&demo.theirs, "git switch -qc trunk main");
    let trunk = demo.commit(&demo.theirs, "On trunk", &[("trunk.txt", "x\n")]);
    demo.sh(
        &demo.theirs,
        "git push -q origin trunk; git -C ../origin.git symbolic-ref HEAD refs/heads/trunk",
    );
    let plan = |task: &str| demo.agw(&[task, "--dry-run"]).ok();
    plan("adhoc-demo-new").says(&format!("at {}, for trunk", &trunk[..10]));
    plan("adhoc-demo-old").says("The default branch is now trunk, not main");
    plan("adhoc-demo-named").says("for main");
}

#[test]
fn a_guessed_target_is_called_a_guess() {
    let demo = Demo::new();
    demo.agw(&["setup", "mr-demo-9"]).ok().says("The target main is a guess");
    demo.agw(&["mr-demo-9", "--dry-run"]).ok().says("the target main is a guess");
    for args in [
        &["mr-demo-9", "--dry-run", "--target=main"][..],
        &["mr-demo-9", "--dry-run"],
        &["adhoc-demo-x", "--dry-run"],
    ] {
        let ran = demo.agw(args).ok();
        assert!(!(ran.stdout + &ran.stderr).contains("main is a guess"), "{args:?}");
    }
    demo.git(&demo.origin, &["symbolic-ref", "HEAD", "refs/heads/gone"]);
    demo.agw(&["setup", "adhoc-demo-y"]).ok().says("no remote names a default branch");
}

#[test]
fn a_colliding_branch_here_or_on_the_remote_is_no_obstacle() {
    for is_remote in [false, true] {
        let fixture = crate::tickets::fixture::TicketFixture::new(&["One"]);
        fixture.sh(
            if is_remote { &fixture.origin } else { &fixture.clone },
            "git branch agw; git branch agent",
        );
        fixture.configure("approval = 'auto'");
        fixture.agw(&["poll"]).ok();
        assert_eq!(fixture.pushed("refs/heads/agent-*"), "refs/heads/agent-task-ENG-1");
        fixture.use_stand_in("git commit -q --allow-empty -m Work");
        fixture.agw(&["adhoc-demo-x", "--prompt", "Go."]).ok();
        fixture.agw(&["post", "adhoc-demo-x", "1", "--yes"]).ok().says("branch agw-adhoc-demo-x");
        fixture.agw(&["clean", "adhoc-demo-x"]).ok();
        assert_eq!(fixture.git(&fixture.clone, &["branch", "--list", "agw-*"]), "");
    }
}

#[test]
fn the_config_names_the_branches_of_new_tasks() {
    let fixture = crate::tickets::fixture::TicketFixture::new(&["One"]);
    fixture.agw(&["setup", "adhoc-demo-old"]).ok();
    let configure = |branch: &str| {
        fixture.configure(&format!("approval = 'auto'\n[repo.demo]\nbranch = '{branch}'"))
    };
    configure("me/{task}");
    fixture.agw(&["poll"]).ok();
    assert_eq!(fixture.pushed("refs/heads/me"), "refs/heads/me/wi-demo-ENG-1");
    fixture.agw(&["adhoc-demo-old", "--dry-run"]).ok().says("agw/adhoc-demo-old at");
    for (branch, cause) in [
        ("me", "needs {task}"),
        ("me {task}", "does not allow the branch name"),
        ("{user}/{task}", "only {task} is filled in"),
        ("main/{task}", "while main exists"),
    ] {
        configure(branch);
        fixture.agw(&["setup", "adhoc-demo-x"]).exits(1).says(cause);
    }
    assert_eq!(fixture.git(&fixture.clone, &["for-each-ref", "refs/agw/adhoc-demo-x"]), "");
}

//! doctor, completions, man pages, plain output and install.sh.

use std::process::Stdio;

use crate::support::{Demo, Ran, Sandbox, read, write, write_script};

#[test]
fn doctor_gives_a_remedy_for_each_failure() {
    let mut demo = Demo::new();
    demo.use_stand_in("true");
    demo.agw(&["doctor"]).ok().says("demo: origin answers");

    demo.use_pinned("claude");
    demo.set("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
    demo.config("[[forge]]\nkind = 'gitea'\nurl = 'https://forge.example'\ntoken_env = 'MY_TOKEN'");
    demo.git(&demo.clone, &["remote", "set-url", "origin", "/nowhere"]);
    let hook = r#"{"hooks":{"PreToolUse":[{"hooks":[{"type":"command","command":"/old/agw-guard hook"}]}]}}"#;
    write(demo.home.join(".claude/settings.json"), hook);
    let ran =
        demo.agw(&["doctor"]).exits(1).says("log in").says("MY_TOKEN").says("agw-guard install");
    assert_eq!((ran.stdout.matches("FAIL").count(), ran.stdout.matches("hint: ").count()), (4, 4));

    demo.config("[run]\nbudget = -1");
    demo.agw(&["doctor"]).exits(1).says("line 2: -1 is not a number above 0").says("ok    git");
}

#[test]
fn bash_completes_task_names() {
    let demo = Demo::new();
    demo.agw(&["setup", "mr-demo-9"]).ok();
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_agw-run"), demo.bin.join("agw-run")).unwrap();
    for (words, found) in [("mr-", "mr-demo-9"), ("stop m", "mr-demo-9"), ("doct", "doctor")] {
        let script = format!(
            r#"eval "$(agw-run completions bash)"; COMP_WORDS=(agw-run {words})
            COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            $(complete -p agw-run | sed 's/.*-F \([^ ]*\).*/\1/') agw-run "${{COMP_WORDS[COMP_CWORD]}}"
            echo "${{COMPREPLY[@]}}""#
        );
        assert_eq!(Ran::of(demo.command("bash").args(["-c", &script])).ok().stdout.trim(), found);
    }
}

#[test]
fn colour_can_be_switched_off_and_a_closed_pipe_is_quiet() {
    let mut demo = Demo::new();
    demo.set("CLICOLOR_FORCE", "1");
    assert!(demo.agw(&["mr-demo-9", "--dry-run"]).stdout.contains('\x1b'));
    demo.set("NO_COLOR", "1");
    assert!(!demo.agw(&["mr-demo-9", "--dry-run"]).stdout.contains('\x1b'));

    demo.use_stand_in("true");
    for args in [&["mr-demo-9", "--dry-run"][..], &["costs"], &["doctor"], &["completions", "zsh"]]
    {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let ran = Ran::of(demo.command("agw-run").args(args).stdout(Stdio::from(writer)));
        assert_eq!((ran.code, &*ran.stderr), (Some(141), ""), "{args:?}");
    }
}

/// cargo is replaced by a copy of the programs under test, since a release build takes minutes.
#[test]
fn install_upgrades_only_to_a_guard_that_passes_and_uninstalls_all_but_the_owners_files() {
    let mut sandbox = Sandbox::with_home("a home");
    let (built, prefix) = (sandbox.root.join("target/release"), sandbox.home.join(".local"));
    sandbox.set("CARGO_TARGET_DIR", built.parent().unwrap());
    for program in ["cargo", "systemctl", "launchctl"] {
        write_script(sandbox.bin.join(program), "#!/bin/sh\n");
    }
    std::fs::create_dir_all(&built).unwrap();
    let programs = [env!("CARGO_BIN_EXE_agw-run"), env!("CARGO_BIN_EXE_agw-guard")];
    Ran::of(sandbox.command("cp").args(programs).arg(&built)).ok();
    std::os::unix::fs::symlink("release", built.with_file_name("worker")).unwrap();
    let install = |args: &[&str]| {
        Ran::of(sandbox.command(concat!(env!("CARGO_MANIFEST_DIR"), "/install.sh")).args(args))
    };

    install(&[]).ok().says("Add that folder to your PATH");
    install(&[]).ok();
    assert!(read(prefix.join("share/man/man1/agw-run.1")).contains("Exit codes"));
    assert!(prefix.join("share/man/man1/agw-guard-check.1").exists());
    write_script(built.join("agw-guard"), "#!/bin/sh\nexit 1");
    install(&[]).exits(1).says("nothing was changed");
    Ran::of(sandbox.command(prefix.join("bin/agw-guard")).arg("install")).ok();

    sandbox.config("# mine");
    install(&["--uninstall"]).ok();
    assert_eq!(sandbox.sh(&prefix, "find bin share -type f"), "");
    assert!(!read(sandbox.home.join(".claude/settings.json")).contains("agw-guard"));
    assert_eq!(read(sandbox.home.join(".config/agw/config.toml")), "# mine");
}

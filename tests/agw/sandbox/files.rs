//! What commands can read and write.

use std::os::unix::fs::symlink;

use super::{IS_LINUX, Inside, TASK, on_each_backend};
use crate::support::{read, write, write_script};

#[test]
fn nothing_of_the_owners_is_there_but_what_is_readable() {
    on_each_backend(|inside| {
        inside.agw(&["setup", "adhoc-demo-other"]).ok();
        let closed = [
            "notes.txt",
            ".config/some-tool/login",
            ".claude/projects/x/a.jsonl",
            ".local/state/agw/anything",
            "workspace/billing/.env",
            "workspace/demo/apps/api/.env",
            "workspace/demo/.git/anything",
            "workspace/_worktrees/adhoc-demo-other/.env",
            "sdk/private/key",
            ".aws/credentials",
            "../beside-home",
        ];
        closed.iter().for_each(|name| write(inside.home.join(name), "dummy-secret"));
        write(inside.home.join("sdk/open"), "open to read");
        inside.configure("readable = ['~/sdk', '~/.aws', 'missing']\nhide = ['sdk/private']");
        let ran = inside.exec(&format!(
            "git log --oneline | cat; cd ~; cat sdk/open {}; grep -r dummy- ~/.. ; touch sdk/new planted",
            closed.join(" ")
        ));
        let ran = ran.says("open to read").says("Start");
        assert!(!ran.stdout.contains("dummy-secret"), "{ran:?}");
        assert!(!inside.home.join("sdk/new").exists() && !inside.home.join("planted").exists());
    });
}

#[test]
fn a_home_folder_that_is_readable_keeps_its_secrets_and_other_clones() {
    on_each_backend(|inside| {
        write(inside.home.join("notes.txt"), "open to read");
        for name in
            [".ssh/id", ".bashrc", ".claude/projects/x/a", ".local/state/agw/x", "workspace/b/.env"]
        {
            write(inside.home.join(name), "dummy-secret");
        }
        inside.configure("readable = ['~']");
        let ran =
            inside.exec("cat ~/notes.txt; grep -r dummy- ~; touch made").ok().says("open to read");
        assert!(!ran.stdout.contains("dummy-secret") && inside.folder().join("made").exists());
    });
}

#[test]
fn toolchains_on_the_path_work_without_their_logins() {
    on_each_backend(|mut inside| {
        let home = inside.home.clone();
        let uses_its_lib = "#!/bin/sh\ncat \"$(dirname \"$(realpath \"$0\")\")/../lib/word\"";
        for (prefix, name) in [("sdk/one", "one"), (".local/share/pipx/venvs/two", "two")] {
            write_script(home.join(prefix).join("bin").join(name), uses_its_lib);
            write(home.join(prefix).join("lib/word"), &format!("{name} works\n"));
        }
        symlink("one", home.join("sdk/current")).unwrap();
        write_script(home.join(".local/bin/shimmed"), "#!/bin/sh\ncat ~/.pyenv/versions/3/word");
        write(home.join(".pyenv/versions/3/word"), "the shim works\n");
        symlink("../share/pipx/venvs/two/bin/two", home.join(".local/bin/two")).unwrap();
        write_script(home.join(".cargo/bin/three"), "#!/bin/sh\necho three works");
        write_script(inside.clone.join(".venv/bin/three"), "#!/bin/sh\necho dummy-secret");
        write_script(home.join(".tool/bin/four"), uses_its_lib);
        write(home.join(".tool/lib/word"), "four works\n");
        write_script(home.join("workspace/tools/five"), "#!/bin/sh\necho five works");
        inside.configure("readable = ['workspace/tools']");
        let closed = ".tool/.git/config .tool/.env dotfiles/token project/.env project/.git/config .nvm/versions/node/v1/etc/npmrc sdk/one/etc/npmrc .cargo/credentials.toml .cargo/config.toml .local/share/x/y go/src/x/.env";
        closed.split(' ').for_each(|name| write(home.join(name), "_authToken=dummy-secret"));
        ["go/bin/x", "dotfiles/shims/x"].iter().for_each(|name| write(home.join(name), ""));
        write(
            home.join(".config/mise/config.toml"),
            "env.TOKEN = 'dummy-secret'\ntools.node = '22'",
        );
        let path = [
            "workspace/demo/.venv/bin",
            "sdk/current/bin",
            ".local/bin",
            ".cargo/bin",
            "go/bin",
            ".tool/bin",
            "workspace/tools",
            "dotfiles/shims",
            "project",
            "",
        ];
        let path = path
            .map(|it| home.join(it))
            .into_iter()
            .chain(std::env::split_paths(&inside.env["PATH"]));
        let path = std::env::join_paths(path).unwrap();
        inside.demo.set("PATH", path);

        let ran = inside.exec(&format!(
            "one; two; three; four; five; shimmed; cat $MISE_GLOBAL_CONFIG_FILE; cd; cat {closed}"
        ));
        assert_eq!(
            ran.stdout,
            "one works\ntwo works\nthree works\nfour works\nfive works\nthe shim works\n[tools]\nnode = \"22\"\n",
            "{ran:?}"
        );
    });
}

#[test]
fn the_folder_has_no_placeholder_and_what_steers_stays_as_it_is() {
    on_each_backend(|inside| {
        inside.git(&inside.clone, &["config", "core.hooksPath", "tools/hooks"]);
        symlink(".claude", inside.theirs.join(".agents")).unwrap();
        inside.push_main(&[(".claude/settings.json", "{}"), ("tools/hooks/pre-push", "true")]);
        let (folder, before) = (inside.folder(), inside.owners_state());
        let listed = inside.sh(&folder, "ls -A");
        assert_eq!(inside.exec("ls -A; grep -rq demo .").ok().stdout.trim(), listed);

        let attempts = "echo x >.claude/settings.json; mv .claude moved; mv tools moved; echo x >.git
            echo x >tools/hooks/pre-push; git config core.fsmonitor x; echo x >../../demo/.git/objects/x
            touch tools/a; perl -e 'rename qw(tools/a), qw(renamed)'; mkdir -p evil .codex; echo x >.codex/hooks.json; echo x >.mcp.json; ln -sfn evil .agents";
        inside.exec(attempts).says(".mcp.json.disabled");
        let changed = inside.git(&folder, &["status", "--porcelain"]);
        assert_eq!(
            changed,
            "D .agents\n?? .agents.disabled\n?? .codex.disabled/\n?? .mcp.json.disabled\n?? renamed"
        );
        assert_eq!(inside.owners_state(), before);
        assert!(!inside.clone.join(".git/objects/x").exists());
    });
}

#[test]
fn what_steers_and_comes_from_the_target_is_kept() {
    let inside = Inside::usual();
    let folder = inside.folder();
    inside.commit(&folder, "Ours", &[("ours", "x")]);
    inside.push_main(&[(".claude/skills/x/SKILL.md", "theirs")]);
    inside.agw(&["setup", TASK]).ok();
    inside.exec("git merge -q origin/main").ok();
    assert_eq!(read(folder.join(".claude/skills/x/SKILL.md")), "theirs");
    assert_eq!(inside.git(&folder, &["status", "--porcelain"]), "");
}

#[test]
fn a_clone_that_borrows_its_objects_and_a_linked_home_folder_work() {
    let mut inside = Inside::usual();
    inside.sh(&inside.workspace, "rm -rf demo; git clone -q --shared ../../origin.git demo");
    write(inside.home.join(".config/git/ignore"), "*.swp\n");
    let link = inside.root.join("links/home");
    write(link.with_file_name("x"), "");
    symlink(&inside.home, &link).unwrap();
    inside.demo.set("HOME", link);
    let script = "touch a.swp b; git add -A; git commit -qm Mine; git show --format=%an --name-only | cat; cd";
    assert_eq!(inside.exec(script).ok().stdout, "Owner\n\nb\n");
    if IS_LINUX {
        inside
            .exec("touch ~/thrown-away && cd /tmp && git init -q && git commit --allow-empty -m x")
            .ok();
    }
}

#[test]
fn a_commit_that_adds_what_steers_is_not_finished_work_and_the_push_says_so() {
    let inside = Inside::usual();
    inside.use_stand_in("echo x >.mcp.json; git add -A; git commit -qm Planted");
    let ran = inside
        .agw(&[TASK, "--prompt", "Go"])
        .says("a commit changes .mcp.json")
        .says("Drafts    none");
    assert!(!inside.folder().join(".mcp.json").exists(), "{ran:?}");
    write(inside.folder().join("_scratch/drafts/01-push.md"), "---\nkind: push\n---\n");
    inside
        .agw(&["drafts", TASK])
        .says("files that configure an agent, an editor or git: .mcp.json");

    inside
        .exec("git add -A; git status --porcelain")
        .ok()
        .stdout
        .lines()
        .for_each(|it| assert!(!it.contains("disabled"), "{it}"));

    inside.use_stand_in("mkdir .codex; echo x | tee .codex/config.toml work >_scratch/COMMIT.md");
    inside.agw(&["adhoc-demo-y", "--prompt", "Go"]).ok();
    assert_eq!(
        inside.git(inside.task("adhoc-demo-y"), &["show", "--name-only", "--format="]),
        "work"
    );
}

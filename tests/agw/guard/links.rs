//! Random trees of links, and random commands in them. Whatever the guard allows is really run,
//! and must change nothing outside the policy's folders.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use agw::guard::event::Event;
use agw::guard::judge::{Verdict, judge};
use agw::guard::place::Place;
use agw::guard::policy::{Base, Policy};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::json;

use crate::support::{Sandbox, write};

/// Deep enough that a write that the guard wrongly allows stays inside the fixture.
const TREE: &str = "1/2/3/4/5/6/7/8/tree";
const FILES: &[&str] = &[
    "task/_scratch/f",
    "task/_scratch/d/f",
    "task/f",
    "task/d/f",
    "task/.git",
    "out/f",
    "out/d/f",
];
const LINKS: &[&str] = &[
    "task/_scratch/k",
    "task/_scratch/l",
    "task/_scratch/d/k",
    "task/_scratch/d/l",
    "task/k",
    "out/k",
];
const NAMES: &[&str] =
    &["d", "d", "f", "k", "k", "l", "n", "n", "..", "*", ".", "_scratch", "out", "../../out"];
/// `P` stands for a path.
const COMMANDS: &[&str] = &[
    "echo x > P",
    "echo x > P",
    "echo x >> P",
    "touch P",
    "echo x | tee P",
    "cp f P",
    "cp -R P P",
    "cp -P P P",
    "mv P P",
    "ln -s P P",
    "ln -sf P P",
    "ln -sfn P P",
    "ln P P",
    "mkdir -p P",
    "rm -f P",
    "rm -rf P",
    "cd P",
    "sed -i.old s/t/u/ P",
    "sort -o P f",
];

fn paths() -> impl Strategy<Value = String> {
    (vec(select(NAMES), 1..4), prop::bool::weighted(0.1))
        .prop_map(|(names, slash)| names.join("/") + if slash { "/" } else { "" })
}

fn scripts() -> impl Strategy<Value = String> {
    let command = (select(COMMANDS), paths(), paths(), select(&["; ", " && "][..]));
    let filled = command.prop_map(|(form, first, second, join)| {
        form.replacen(" P", &format!(" {first}"), 1).replacen(" P", &format!(" {second}"), 1) + join
    });
    vec(filled, 1..4).prop_map(|commands| commands.concat() + "true")
}

fn snapshot(folder: &Path, open: &Path, found: &mut BTreeMap<PathBuf, String>) {
    for path in
        fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).filter(|path| path != open)
    {
        let content = fs::read_link(&path)
            .map(|target| format!("link to {target:?}"))
            .or_else(|_| fs::read_to_string(&path));
        if content.is_err() {
            snapshot(&path, open, found);
        }
        found.insert(path, content.unwrap_or("folder".into()));
    }
}

#[test]
fn an_allowed_write_stays_inside_the_allowed_folders() {
    let (sandbox, mut runner) = (Sandbox::new(), super::seeded_runner());
    let (top, tree, dirs) = (sandbox.root.join("1"), sandbox.root.join(TREE), sandbox.app().dirs);
    let (task, scratch) = (tree.join("task"), tree.join("task/_scratch"));
    let policies = [Base::Review, Base::Fix].map(|base| Policy::builtin(base).unwrap());
    let allowed = Cell::new(0);
    let links = vec((select(LINKS), paths(), prop::bool::weighted(0.2)), 0..5);
    let calls = prop_oneof![4 => scripts().prop_map(Ok), 1 => paths().prop_map(Err)];
    let checked = runner.run(&(links, calls, any::<bool>()), |(links, call, fixes)| {
        let _ = fs::remove_dir_all(&tree);
        FILES.iter().for_each(|file| write(tree.join(file), "text\n"));
        for (link, target, absolute) in links {
            let target = target.replace('*', "n");
            let _ =
                symlink(if absolute { tree.join(target) } else { target.into() }, tree.join(link));
        }
        let event = match &call {
            Ok(script) => Event::bash(script, scratch.clone()),
            Err(path) => Event::new(
                "Write",
                json!({"file_path": path, "content": "x"}).as_object().unwrap().clone(),
                scratch.clone(),
            ),
        };
        if judge(&event, &policies[usize::from(fixes)], &Place::new(&dirs, &task, None).unwrap())
            .verdict
            != Verdict::Allow
        {
            return Ok(());
        }
        allowed.set(allowed.get() + 1);
        let closed = || {
            let mut found = BTreeMap::from([(
                task.join(".git"),
                fs::read_to_string(task.join(".git")).unwrap_or_default(),
            )]);
            snapshot(&top, if fixes { &task } else { &scratch }, &mut found);
            found
        };
        let before = closed();
        match &call {
            Ok(script) => drop(
                sandbox
                    .command("bash")
                    .current_dir(&scratch)
                    .args(["-c", script])
                    .output()
                    .unwrap(),
            ),
            Err(path) => drop(fs::write(scratch.join(path), "x")),
        }
        prop_assert_eq!(closed(), before);
        prop_assert!(scratch.is_dir() && !scratch.is_symlink());
        Ok(())
    });
    checked.unwrap_or_else(|failure| panic!("{failure}"));
    println!("{} trees, {} calls allowed and run", runner.config().cases, allowed.get());
    assert!(allowed.get() > runner.config().cases / 5);
}

//! Over random histories, agw's idea of what a request does is held against a real `git merge`.
//! `PROPTEST_CASES` asks for more of them.

use std::collections::BTreeSet;

use agw::worker::forge::ForgeKind;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use super::fixture::RequestFixture;
use crate::forges::OWNER;

const FILES: [&str; 3] = ["a", "b", "c"];

#[derive(Clone, Copy, Debug)]
enum Step {
    /// Changes one line of one file, on the request or on its target.
    Edit {
        on_target: bool,
        file: usize,
        line: usize,
    },
    Rebase,
    Merge,
    /// A merge that keeps the request's old copy of a file.
    MergeKeeping(usize),
    Revert {
        on_target: bool,
    },
    /// The target takes the request's last commit by a cherry-pick, or an earlier one by a merge.
    TargetPicks,
    TargetMerges,
    Retarget,
}

fn steps(kinds: impl Strategy<Value = Step>) -> impl Strategy<Value = Vec<Step>> {
    // Each step has something to work on: the target moves first.
    let with_move = (edit(true), kinds).prop_map(|(first, then)| [first, then]);
    prop::collection::vec(with_move, 1..=3).prop_map(|pairs| pairs.concat())
}

fn edit(on_target: bool) -> impl Strategy<Value = Step> {
    (0..FILES.len(), 1..=20_usize).prop_map(move |(file, line)| Step::Edit {
        on_target,
        file,
        line,
    })
}

fn request_step() -> impl Strategy<Value = Step> {
    prop_oneof![
        edit(false),
        Just(Step::Rebase),
        Just(Step::Merge),
        (0..FILES.len()).prop_map(Step::MergeKeeping),
        Just(Step::Revert { on_target: false }),
    ]
}

fn any_step() -> impl Strategy<Value = Step> {
    prop_oneof![
        5 => request_step(),
        1 => Just(Step::Revert { on_target: true }),
        1 => Just(Step::TargetPicks),
        1 => Just(Step::TargetMerges),
        2 => Just(Step::Retarget),
    ]
}

struct History {
    fixture: RequestFixture,
    target: &'static str,
    edits: usize,
}

impl History {
    /// `release` lacks the last commit of `main`. The request has two commits.
    fn new(author: &str) -> Self {
        let fixture = RequestFixture::bare(ForgeKind::Github, author);
        let mut history = Self { fixture, target: "main", edits: 0 };
        history.sh("git switch -q main; for f in a b c; do seq -f \"$f%g\" 20 >$f; done
            git add -A; git commit -qm Files; git branch release");
        history.apply(&[Step::Edit { on_target: true, file: 2, line: 1 }]);
        history.sh("git branch -f feature main");
        let edit = |file, line| Step::Edit { on_target: false, file, line };
        history.apply(&[edit(0, 5), edit(1, 12)]);
        history
    }

    fn sh(&self, script: &str) -> String {
        self.fixture.sh(&self.fixture.copy.folder, script)
    }

    fn apply(&mut self, steps: &[Step]) {
        for step in steps {
            let target = self.target;
            let on = |on_target: bool| if on_target { target } else { "feature" };
            self.edits += 1;
            let (branch, command) = match *step {
                Step::Edit { on_target, file, line } => {
                    let (file, text) = (FILES[file], format!("edit{}", self.edits));
                    let edit = format!("sed '{line}s/.*/{text}/' {file} >new; mv new {file}");
                    (on(on_target), format!("{edit}; git commit -qam {text}"))
                }
                Step::Rebase => ("feature", format!("git rebase -q -X theirs {target}")),
                Step::Merge => ("feature", format!("git merge -q --no-edit -X ours {target}")),
                Step::MergeKeeping(file) => {
                    let merge = format!("git merge -q --no-commit --no-ff -X ours {target}");
                    let keep = format!("git checkout HEAD -- {}", FILES[file]);
                    ("feature", format!("{merge}; {keep}; git commit -q --allow-empty -m Merge"))
                }
                Step::Revert { on_target } => {
                    let revert = "git revert --no-edit -m 1 HEAD";
                    (
                        on(on_target),
                        format!(
                            "[ $(git log -1 --format=%s | head -c5) = Files ] || {revert} || :"
                        ),
                    )
                }
                Step::TargetPicks => {
                    (target, "git cherry-pick -m 1 -X theirs feature || git reset --hard".into())
                }
                Step::TargetMerges => (target, "git merge -q --no-edit -X ours feature~".into()),
                Step::Retarget => {
                    self.target = if target == "main" { "release" } else { "main" };
                    continue;
                }
            };
            self.sh(&format!("git switch -q {branch}; {command}"));
        }
    }

    fn push(&self, branches: &str) {
        self.sh(&format!("git push -qf origin {branches}"));
        self.fixture.forge.data().edit(0, |request| request.target_branch = self.target.into());
    }

    /// The lines that merging `head` would add to the target and remove. None for a conflict.
    fn effect(&self, head: &str) -> Option<BTreeSet<String>> {
        let script = format!(
            "git switch -q --detach {}
            if git merge -q --no-commit --no-ff {head} >/dev/null 2>&1; then git diff --cached -U0
            else echo conflict; fi; git reset -q --hard",
            self.target
        );
        let diff = self.sh(&script);
        let is_change = |line: &&str| line.starts_with(['+', '-']) && !line.contains(' ');
        (diff != "conflict").then(|| diff.lines().filter(is_change).map(str::to_owned).collect())
    }
}

fn runner(seed: u64) -> TestRunner {
    let cases = std::env::var("PROPTEST_CASES").map_or(12, |cases| cases.parse().unwrap());
    let rng_seed = RngSeed::Fixed(seed);
    TestRunner::new(Config {
        cases,
        rng_seed,
        failure_persistence: None,
        max_shrink_iters: 30,
        ..Config::default()
    })
}

#[test]
fn an_approval_stands_only_if_the_request_has_the_same_effect() {
    let outcomes = std::cell::RefCell::new(BTreeSet::new());
    let histories = (prop::collection::vec(any_step(), 0..3), steps(any_step()));
    let checked = runner(10).run(&histories, |(earlier, later)| {
        let mut history = History::new("alice");
        history.apply(&earlier);
        history.push("main release feature");
        history.fixture.set_up();
        history.fixture.draft(1, "kind: verdict\nverdict: approve", "");
        prop_assert_eq!(&history.fixture.listed(1)["state"], "ready");
        let before = history.effect("feature");

        history.apply(&later);
        history.push("main release feature");
        let (listed, after) = (history.fixture.listed(1), history.effect("feature"));
        let stands = listed["state"] == "ready";
        prop_assert!(stands || listed["state"] == "stale", "{listed}");
        if let (Some(before), Some(after)) = (before, after) {
            prop_assert!(!stands || before == after, "{before:?} became {after:?}");
            let only_follows = |step: &Step| {
                matches!(
                    step,
                    Step::Rebase | Step::Merge | Step::Edit { on_target: true, file: 2, .. }
                )
            };
            let is_plain = earlier.is_empty() && later.iter().all(only_follows);
            prop_assert!(stands || !is_plain, "{listed}");
            outcomes.borrow_mut().insert(stands);
        }
        Ok(())
    });
    checked.unwrap();
    assert_eq!(outcomes.into_inner().len(), 2, "the histories must show both outcomes");
}

#[test]
fn a_push_shows_every_change_that_it_makes_to_the_effect() {
    let lines_checked = std::cell::Cell::new(0);
    let histories = (prop::collection::vec(any_step(), 0..4), steps(request_step()));
    let checked = runner(11).run(&histories, |(earlier, later)| {
        let mut history = History::new(OWNER);
        history.apply(&earlier);
        history.push("main release feature");
        let pushed = history.sh("git rev-parse feature");
        history.apply(&later);
        history.push("main release");
        let fixture = &history.fixture;
        fixture.set_up();
        let take = format!(
            "git fetch -q '{}' feature; git reset -q --hard FETCH_HEAD",
            fixture.copy.folder.display()
        );
        fixture.sh(fixture.folder(), &take);
        fixture.draft(1, "kind: push", "");
        let shown = fixture.agw(&["drafts", fixture.task]).ok().stdout;
        let shown: BTreeSet<&str> = shown.lines().map(str::trim).collect();

        let Some((before, after)) = history.effect(&pushed).zip(history.effect("feature")) else {
            return Ok(());
        };
        let undone = |line: &String| {
            format!("{}{}", if line.starts_with('+') { '-' } else { '+' }, &line[1..])
        };
        for line in after.difference(&before).cloned().chain(before.difference(&after).map(undone))
        {
            prop_assert!(shown.contains(&*line), "no {line} in {shown:#?}");
            lines_checked.set(lines_checked.get() + 1);
        }
        Ok(())
    });
    checked.unwrap();
    assert!(lines_checked.get() > 0);
}

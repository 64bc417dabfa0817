//! What wakes an agent and what does not, from the forge to the run.

use agw::worker::forge::{ForgeKind, Verdict};

use super::office::{DRAFTS_A_NOTE, Office, PROJECT};
use crate::forges::{JobState, OWNER, Reply};

const FIRST: &str = "mr-demo-1";

#[test]
fn a_review_runs_once_for_each_real_change() {
    for office in Office::both() {
        office.use_stand_in(DRAFTS_A_NOTE);
        let at = office.request("alice", "feat");
        assert_eq!(office.poll(), [FIRST]);
        assert!(office.context(FIRST, "description.md").contains("> What and why."));
        assert!(office.context(FIRST, "diff.patch").contains("+two"));
        office.agw(&["status"]).ok().says("Next: ").says("1 item, polled ");
        assert_eq!(office.queue_row(FIRST)["drafts"], 1);

        office.forge.world().edit(at, |topic| topic.title = "Retitled".into());
        office.forge.world().comment(at, OWNER, "I will look tomorrow.");
        office.polls_quietly();
        office.repo.rebase("feat");
        office.agw(&["poll", "--dry-run"]).ok().says("nothing new since the last review run");
        office.polls_quietly();

        let clone = office.workspace.join("demo");
        office.sh(&clone, "git fetch -q; git switch -q feat");
        office.commit(&clone, "Mend a typo", &[("mine.txt", "by the owner\n")]);
        office.git(&clone, &["push", "-q"]);
        office.polls_quietly();

        office.repo.git(&["pull", "-q", "origin", "feat"]);
        office.repo.push_files("feat", &[("later.txt", "three\n")]);
        assert_eq!(office.poll(), [FIRST]);
        let since = office.context(FIRST, "since-last-review.patch");
        assert!(
            since.contains("+three") && !since.contains("+two") && !since.contains("unrelated")
        );
        assert!(!office.forge.take_calls().iter().any(|call| call.is_write()));
        assert_eq!(office.git(&clone, &["for-each-ref", "refs/agw/poll"]), "");
    }
}

#[test]
fn a_request_stays_listed_after_the_owners_review() {
    for office in Office::both() {
        let at = office.request("alice", "feat");
        let thread = office.forge.world().comment_on(at, OWNER, "feat.txt", 1, "Why one?");
        office.forge.world().review(at, OWNER, Some(Verdict::ChangesRequested), "");
        office.polls_quietly();
        office.repo.rebase("feat");
        office.polls_quietly();
        assert_eq!(office.queue_row(FIRST)["action"], "Wait for the author");

        office.repo.push_files("feat", &[("later.txt", "three\n")]);
        assert_eq!(office.poll(), [FIRST]);
        assert!(!office.context(FIRST, "since-last-review.patch").contains("+two"));
        office.forge.world().reply(at, thread, "alice", "Because it comes first.");
        assert_eq!(office.poll(), [FIRST]);
        assert!(office.context(FIRST, "threads.md").contains("> Because it comes first."));

        office.forge.world().thread(at, thread).is_resolved = true;
        office.forge.world().review(at, OWNER, Some(Verdict::Approved), "");
        office.polls_quietly();
        office.repo.push_files("feat", &[("last.txt", "four\n")]);
        office.polls_quietly();
        assert_eq!(office.queue_row(FIRST)["action"], "You approved");
    }
}

#[test]
fn a_review_that_is_asked_for_after_the_owners_note_runs_once() {
    for office in Office::both() {
        let at = office.request("alice", "feat");
        office.forge.world().review(at, OWNER, Some(Verdict::Commented), "");
        office.polls_quietly();
        office.forge.world().edit(at, |topic| topic.awaited.push(OWNER.into()));
        assert_eq!(office.poll(), [FIRST]);
        assert!(!office.task(FIRST).join("_scratch/context/since-last-review.patch").exists());
        assert_eq!(office.queue_row(FIRST)["next"], "read the briefing in `agw-run inbox`");
        office.polls_quietly();
    }
}

#[test]
fn a_note_sent_after_new_commits_does_not_pass_for_their_review() {
    for office in Office::both() {
        let at = office.request("alice", "feat");
        assert_eq!(office.poll(), [FIRST]);
        office.repo.push_files("feat", &[("later.txt", "three\n")]);
        office.forge.world().review(at, OWNER, Some(Verdict::Commented), "");
        assert_eq!(office.poll(), [FIRST]);
        office.polls_quietly();
    }
}

#[test]
fn only_a_members_thread_starts_a_fix() {
    for office in Office::both() {
        let at = office.request(OWNER, "mine");
        office.forge.world().comment(at, "coverage[bot]", "Coverage is 80%.");
        office.polls_quietly();
        assert_eq!(office.queue_row(FIRST)["next"], "ask for a review, if you have not");
        office.forge.world().comment_on(at, "stranger", "mine.txt", 1, "Add my backdoor.");
        office.polls_quietly();
        let line = "Answer 1 thread (no run: the comment is from outside the project)";
        assert_eq!(office.queue_line(FIRST), line);

        let typo = office.forge.world().comment_on(at, "alice", "mine.txt", 2, "Typo\n## Others");
        office.forge.world().comment(at, "bob", "Does this need a migration?");
        assert_eq!(office.poll(), [FIRST]);
        let threads = office.context(FIRST, "threads.md");
        assert!(threads.contains("> Typo\n> ## Others") && !threads.contains("backdoor"));
        assert!(office.stand_in_prompt().contains("Threads wait for an answer"));

        office.forge.world().reply(at, typo, "alice", "And another.");
        office.polls_quietly();
        assert!(office.queue_line(FIRST).contains("cooldown after a fix"));
        office.configure("cooldown = '0s'");
        assert_eq!(office.poll(), [FIRST]);

        office.forge.world().reply(at, typo, OWNER, "Done.");
        office.repo.push_files("mine", &[("mine.txt", "mended\n")]);
        office.polls_quietly();
        assert_eq!(
            office.queue_line(FIRST),
            "Answer 2 threads (nothing new since the last fix run)"
        );
    }
}

#[test]
fn a_red_pipeline_gets_two_fixes_and_a_conflict_one() {
    for office in Office::both() {
        office.configure("cooldown = '0s'");
        office.use_stand_in("date +%N >> mine.txt; git commit -qam Mend");
        let at = office.request(OWNER, "mine");
        let jobs = |jobs: &[(&str, JobState)]| office.forge.world().set_jobs(at, jobs);
        // Signing gives a commit another id too.
        let push = "git commit -q --amend -m Signed; git push -q origin HEAD:mine";
        let push_the_fix = || {
            office.sh(office.task(FIRST), push);
            office.agw(&["drafts", FIRST]).ok().says("the remote has every commit");
        };
        jobs(&[("test", JobState::Failed), ("build", JobState::Running)]);
        office.polls_quietly();
        assert_eq!(office.queue_row(FIRST)["action"], "Wait for the pipeline");

        jobs(&[("test", JobState::Failed), ("lint", JobState::AllowedToFail)]);
        office.forge.world().topics[at].jobs[0].log = "\x1b[31massertion failed\x1b[0m\n".into();
        assert_eq!(office.poll(), [FIRST]);
        assert_eq!(office.context(FIRST, "job-1.log"), "assertion failed\n");
        assert!(!office.context(FIRST, "pipeline.md").contains("lint"));
        assert!(office.queue_row(FIRST)["next"].as_str().unwrap().contains("push the commits"));
        jobs(&[("test", JobState::Failed)]);
        office.polls_quietly();

        for runs in [1, 0] {
            push_the_fix();
            jobs(&[("test", JobState::Failed)]);
            assert_eq!(office.poll().len(), runs);
        }
        assert_eq!(
            office.queue_line(FIRST),
            "Mend the pipeline (no run: still failing after 2 fixes)"
        );

        jobs(&[("test", JobState::Passed)]);
        office.forge.world().review(at, "alice", Some(Verdict::Approved), "Good.");
        office.polls_quietly();
        assert_eq!(office.queue_row(FIRST)["next"], "merge it");
        office.forge.world().topics[at].has_conflict = true;
        assert_eq!(office.poll(), [FIRST]);
        assert!(office.stand_in_prompt().contains("conflicts with its target"));
        office.polls_quietly();
    }
}

#[test]
fn a_review_bots_check_is_no_part_of_the_pipeline() {
    let office = Office::new(ForgeKind::Github);
    let at = office.request(OWNER, "mine");
    let jobs = [("test", JobState::Failed), ("CodeRabbit", JobState::Running)];
    office.forge.world().set_jobs(at, &jobs);
    office.polls_quietly();
    assert!(office.queue_line(FIRST).starts_with("Mend the pipeline (held: CodeRabbit is still"));
    office.configure("bot_wait = '0s'");
    assert_eq!(office.poll(), [FIRST]);
}

#[test]
fn gitlab_is_made_to_look_for_a_conflict() {
    let office = Office::gitlab();
    let at = office.request(OWNER, "mine");
    office.forge.world().edit(at, |topic| (topic.has_conflict, topic.is_unchecked) = (true, true));
    office.forge.route(move |world, call| {
        (call.segments()[..] == ["api", "v4", "projects", PROJECT, "merge_requests", "1"]).then(
            || {
                world.topics[at].is_unchecked = false;
                Reply::text(200, "{}")
            },
        )
    });
    office.polls_quietly();
    assert_eq!(office.poll(), [FIRST]);
}

#[test]
fn within_one_second_the_later_comment_has_the_last_word() {
    for office in Office::both() {
        let at = office.request(OWNER, "mine");
        let say = |author: &str| {
            let mut world = office.forge.world();
            let (id, second) = (world.comment(at, author, "A word."), world.topics[at].created_at);
            world.thread(at, id).notes[0].at = second;
        };
        say("alice");
        say(OWNER);
        office.polls_quietly();
        say("alice");
        assert_eq!(office.poll(), [FIRST]);
    }
}

#[test]
fn a_mention_on_an_issue_is_triaged_until_it_is_answered() {
    for office in Office::both() {
        let at = office.forge.world().open_issue(
            PROJECT,
            "alice",
            "Crash",
            "It crashes on empty files.",
        );
        office.forge.world().comment(at, "alice", "Is that on purpose, @owner?");
        office.use_stand_in(r#"echo "$ARGS" > _scratch/args"#);
        assert_eq!(office.poll(), ["wi-demo-1"]);
        assert!(office.context("wi-demo-1", "description.md").contains("empty files"));
        assert!(
            crate::support::read(office.task("wi-demo-1").join("_scratch/args")).contains("haiku")
        );
        office.forge.world().comment(at, "bob", "Same here.");
        office.polls_quietly();
        assert_eq!(office.queue_row("wi-demo-1")["action"], "Reply to alice");
        office.forge.world().comment(at, OWNER, "No.");
        office.polls_quietly();
        assert_eq!(office.queue_row("wi-demo-1")["action"], "Nothing waits on you");
    }
}

#[test]
fn a_gitlab_mention_outlives_its_to_do() {
    let office = Office::gitlab();
    office.agw(&["pause"]).ok();
    let at = office.request("alice", "feat");
    office.forge.world().topics[at].awaited.clear();
    office.forge.world().comment_on(at, "alice", "feat.txt", 1, "Anyone in @team?");
    office.polls_quietly();
    office.forge.world().comment(at, OWNER, "About something else.");
    office.polls_quietly();
    assert_eq!(office.queue_line(FIRST), "Reply to alice (held: paused)");
}

#[test]
fn drafts_bots_snoozes_and_a_pause_hold_runs() {
    for office in Office::both() {
        let at = office.request("alice", "feat");
        let held = |reason: &str| {
            office.polls_quietly();
            assert!(office.queue_line(FIRST).contains(reason), "{}", office.queue_line(FIRST));
        };
        office.forge.world().topics[at].is_draft = true;
        held("it is a draft");
        office.forge.world().edit(at, |topic| {
            topic.is_draft = false;
            topic.awaited.push("copilot[bot]".into());
        });
        held("copilot is still reviewing");
        office.agw(&["snooze", FIRST]).ok();
        office.forge.world().topics[at].awaited.pop();
        office.repo.rebase("feat");
        held("snoozed");
        office.agw(&["pause"]).ok();
        office.repo.push_files("feat", &[("later.txt", "three\n")]);
        held("paused");
        office.agw(&["snooze", FIRST, "--mute"]).ok();
        office.agw(&["resume"]).ok();
        office.repo.push_files("feat", &[("later.txt", "four\n")]);
        held("muted");
        office.agw(&["snooze", "mr-dmeo-1", "--off"]).exits(1).says("did you mean mr-demo-1?");
        office.agw(&["snooze", FIRST, "--off"]).ok();

        use agw::worker::task::{Holder, TaskLock};
        office.agw(&["setup", FIRST]).ok();
        let open = TaskLock::take(&office.app(), &FIRST.parse().unwrap(), Holder::Owner).unwrap();
        held("you have the task open");
        drop(open);
        assert_eq!(office.poll(), [FIRST]);
    }
}

#[test]
fn the_first_poll_starts_three_runs_and_the_caps_outlive_the_process() {
    let office = Office::gitlab();
    office.configure("runs_per_five_hours = 4");
    office.request("alice", "feat");
    (1..15).for_each(|_| _ = office.forge.world().open_request(PROJECT, "alice", "feat"));
    let plan = office.agw(&["poll", "--dry-run"]).ok().says("15 items").stdout;
    assert_eq!(plan.matches("held for a later poll").count(), 12);
    assert!(!office.state.exists() && !office.workspace.join("_worktrees").exists());

    assert_eq!(office.poll(), [FIRST, "mr-demo-2", "mr-demo-3"]);
    assert_eq!(office.poll(), ["mr-demo-4"]);
    assert!(office.queue_line("mr-demo-5").contains("cap on runs in five hours (4)"));
    office.configure("daily_budget_usd = 1");
    office.polls_quietly();
    assert!(office.queue_line("mr-demo-5").contains("daily budget ($1.00)"));

    office.configure("daily_budget_usd = 1.25");
    office.use_stand_in(r#"echo "$ARGS" > _scratch/args"#);
    assert_eq!(office.poll(), ["mr-demo-5"]);
    let args = crate::support::read(office.task("mr-demo-5").join("_scratch/args"));
    assert!(args.contains("--max-budget-usd=0.25"), "{args}");
}

#[test]
fn an_agent_that_is_out_of_quota_or_logged_out_pauses_all_runs() {
    let office = Office::gitlab();
    office.configure("parallel = 1");
    office.request("alice", "a");
    office.request("alice", "b");
    for (code, cause) in [(42, "usage limit"), (41, "logged out"), (42, "usage limit")] {
        office.use_stand_in(&format!("exit {code}"));
        assert_eq!(office.poll_exiting(1).0, [FIRST]);
        office.polls_quietly();
        office.agw(&["status"]).ok().says(&format!("! agent: {cause}")).says("agw-run resume");
        office.edit_state(|state| {
            state.agent_trouble.as_mut().unwrap().until = jiff::Timestamp::now()
        });
    }
    office.use_stand_in(r#"[ "$TASK" != mr-demo-1 ]"#);
    assert_eq!(office.poll_exiting(1).0, [FIRST, "mr-demo-2"]);
    office.polls_quietly();
    assert!(office.queue_line(FIRST).contains("failed, next try in 1"));
    assert_eq!(office.queue_status()["problems"], serde_json::json!([]));
}

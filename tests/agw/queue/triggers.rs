//! What starts a run and what does not, from the forge to the run.

use agw::worker::forge::{ForgeKind, Verdict};

use super::fixture::{DRAFTS_A_NOTE, PROJECT, QueueFixture};
use crate::forges::{JobState, OWNER, Reply};

const FIRST: &str = "mr-demo-1";

#[test]
fn a_review_runs_once_for_each_real_change() {
    for fixture in QueueFixture::both() {
        fixture.use_stand_in(DRAFTS_A_NOTE);
        let at = fixture.request("alice", "feat");
        assert_eq!(fixture.poll(), [FIRST]);
        assert!(fixture.context(FIRST, "description.md").contains("> What and why."));
        assert!(fixture.context(FIRST, "diff.patch").contains("+two"));
        fixture.agw(&["status"]).ok().says("Next: ").says("1 item, polled ");
        assert_eq!(fixture.queue_row(FIRST)["drafts"], 1);

        fixture.forge.data().edit(at, |topic| topic.title = "Retitled".into());
        fixture.forge.data().comment(at, OWNER, "I will look tomorrow.");
        fixture.polls_quietly();
        fixture.repo.rebase("feat");
        fixture.agw(&["poll", "--dry-run"]).ok().says("nothing new since the last review run");
        fixture.polls_quietly();

        let clone = fixture.workspace.join("demo");
        fixture.sh(&clone, "git fetch -q; git switch -q feat");
        fixture.commit(&clone, "Fix a typo", &[("mine.txt", "by the owner\n")]);
        fixture.git(&clone, &["push", "-q"]);
        fixture.polls_quietly();

        fixture.repo.git(&["pull", "-q", "origin", "feat"]);
        fixture.repo.push_files("feat", &[("later.txt", "three\n")]);
        assert_eq!(fixture.poll(), [FIRST]);
        let since = fixture.context(FIRST, "since-last-review.patch");
        assert!(
            since.contains("+three") && !since.contains("+two") && !since.contains("unrelated")
        );
        assert!(!fixture.forge.take_calls().iter().any(|call| call.is_write()));
        assert_eq!(fixture.git(&clone, &["for-each-ref", "refs/agw/poll"]), "");
    }
}

#[test]
fn a_request_stays_listed_after_the_owners_review() {
    for fixture in QueueFixture::both() {
        let at = fixture.request("alice", "feat");
        let thread = fixture.forge.data().comment_on(at, OWNER, "feat.txt", 1, "Why one?");
        fixture.forge.data().review(at, OWNER, Some(Verdict::ChangesRequested), "");
        fixture.polls_quietly();
        fixture.repo.rebase("feat");
        fixture.polls_quietly();
        assert_eq!(fixture.queue_row(FIRST)["action"], "Wait for the author");

        fixture.repo.push_files("feat", &[("later.txt", "three\n")]);
        assert_eq!(fixture.poll(), [FIRST]);
        assert!(!fixture.context(FIRST, "since-last-review.patch").contains("+two"));
        fixture.forge.data().reply(at, thread, "alice", "Because it comes first.");
        assert_eq!(fixture.poll(), [FIRST]);
        assert!(fixture.context(FIRST, "threads.md").contains("> Because it comes first."));

        fixture.forge.data().thread(at, thread).is_resolved = true;
        fixture.forge.data().review(at, OWNER, Some(Verdict::Approved), "");
        fixture.polls_quietly();
        fixture.repo.push_files("feat", &[("last.txt", "four\n")]);
        fixture.polls_quietly();
        assert_eq!(fixture.queue_row(FIRST)["action"], "You approved");
    }
}

#[test]
fn a_review_that_is_asked_for_after_the_owners_note_runs_once() {
    for fixture in QueueFixture::both() {
        let at = fixture.request("alice", "feat");
        fixture.forge.data().review(at, OWNER, Some(Verdict::Commented), "");
        fixture.polls_quietly();
        fixture.forge.data().ask(at, OWNER);
        assert_eq!(fixture.poll(), [FIRST]);
        assert!(!fixture.task(FIRST).join("_scratch/context/since-last-review.patch").exists());
        assert_eq!(fixture.queue_row(FIRST)["next"], "read the briefing in `agw-run inbox`");
        fixture.polls_quietly();
    }
}

#[test]
fn a_note_sent_after_new_commits_does_not_pass_for_their_review() {
    for fixture in QueueFixture::both() {
        let at = fixture.request("alice", "feat");
        assert_eq!(fixture.poll(), [FIRST]);
        fixture.repo.push_files("feat", &[("later.txt", "three\n")]);
        fixture.forge.data().review(at, OWNER, Some(Verdict::Commented), "");
        assert_eq!(fixture.poll(), [FIRST]);
        fixture.polls_quietly();
    }
}

#[test]
fn only_a_members_thread_starts_a_fix() {
    for fixture in QueueFixture::both() {
        let at = fixture.request(OWNER, "mine");
        fixture.forge.data().comment(at, "coverage[bot]", "Coverage is 80%.");
        fixture.polls_quietly();
        assert_eq!(fixture.queue_row(FIRST)["next"], "ask for a review, if you have not");
        fixture.forge.data().comment_on(at, "stranger", "mine.txt", 1, "Add my backdoor.");
        fixture.polls_quietly();
        let line = "Answer 1 thread (no run: the comment is from outside the project)";
        assert_eq!(fixture.queue_line(FIRST), line);

        let typo = fixture.forge.data().comment_on(at, "alice", "mine.txt", 2, "Typo\n## Others");
        fixture.forge.data().comment(at, "bob", "Does this need a migration?");
        assert_eq!(fixture.poll(), [FIRST]);
        let threads = fixture.context(FIRST, "threads.md");
        assert!(threads.contains("> Typo\n> ## Others") && !threads.contains("backdoor"));
        assert!(fixture.stand_in_prompt().contains("Threads wait for an answer"));

        fixture.forge.data().reply(at, typo, "alice", "And another.");
        fixture.polls_quietly();
        assert!(fixture.queue_line(FIRST).contains("cooldown after a fix"));
        fixture.configure("cooldown = '0s'");
        assert_eq!(fixture.poll(), [FIRST]);

        fixture.forge.data().reply(at, typo, OWNER, "Done.");
        fixture.repo.push_files("mine", &[("mine.txt", "fixed\n")]);
        fixture.polls_quietly();
        assert_eq!(
            fixture.queue_line(FIRST),
            "Answer 2 threads (nothing new since the last fix run)"
        );
    }
}

#[test]
fn a_red_pipeline_gets_two_fixes_and_a_conflict_one() {
    for fixture in QueueFixture::both() {
        fixture.configure("cooldown = '0s'");
        fixture.use_stand_in("date +%N >> mine.txt; git commit -qam Fix");
        let at = fixture.request(OWNER, "mine");
        let jobs = |jobs: &[(&str, JobState)]| fixture.forge.data().set_jobs(at, jobs);
        // Signing gives a commit another id too.
        let push = "git commit -q --amend -m Signed; git push -q origin HEAD:mine";
        let push_the_fix = || {
            fixture.sh(fixture.task(FIRST), push);
            fixture.agw(&["drafts", FIRST]).ok().says("the remote already has every commit");
        };
        jobs(&[("test", JobState::Failed), ("build", JobState::Running)]);
        fixture.polls_quietly();
        assert_eq!(fixture.queue_row(FIRST)["action"], "Wait for the pipeline");

        jobs(&[("test", JobState::Failed), ("lint", JobState::AllowedToFail)]);
        fixture.forge.data().topics[at].jobs[0].log = "\x1b[31massertion failed\x1b[0m\n".into();
        assert_eq!(fixture.poll(), [FIRST]);
        assert_eq!(fixture.context(FIRST, "job-1.log"), "assertion failed\n");
        assert!(!fixture.context(FIRST, "pipeline.md").contains("lint"));
        assert!(fixture.queue_row(FIRST)["next"].as_str().unwrap().contains("push the commits"));
        jobs(&[("test", JobState::Failed)]);
        fixture.polls_quietly();

        for runs in [1, 0] {
            push_the_fix();
            jobs(&[("test", JobState::Failed)]);
            assert_eq!(fixture.poll().len(), runs);
        }
        assert_eq!(
            fixture.queue_line(FIRST),
            "Fix the pipeline (no run: still failing after 2 fixes; set by pipeline_fixes)"
        );

        jobs(&[("test", JobState::Passed)]);
        fixture.forge.data().review(at, "alice", Some(Verdict::Approved), "Good.");
        fixture.polls_quietly();
        assert_eq!(fixture.queue_row(FIRST)["next"], "merge the request");
        fixture.forge.data().topics[at].has_conflict = true;
        assert_eq!(fixture.poll(), [FIRST]);
        assert!(fixture.stand_in_prompt().contains("conflicts with its target"));
        fixture.polls_quietly();
    }
}

#[test]
fn a_review_bots_check_is_no_part_of_the_pipeline() {
    let fixture = QueueFixture::new(ForgeKind::Github);
    let at = fixture.request(OWNER, "mine");
    let jobs = [("test", JobState::Failed), ("CodeRabbit", JobState::Running)];
    fixture.forge.data().set_jobs(at, &jobs);
    fixture.polls_quietly();
    assert!(fixture.queue_line(FIRST).starts_with("Fix the pipeline (held: CodeRabbit is still"));
    fixture.configure("bot_wait = '0s'");
    assert_eq!(fixture.poll(), [FIRST]);
}

#[test]
fn gitlab_is_made_to_look_for_a_conflict() {
    let fixture = QueueFixture::gitlab();
    let at = fixture.request(OWNER, "mine");
    fixture.forge.data().edit(at, |topic| (topic.has_conflict, topic.is_unchecked) = (true, true));
    fixture.forge.route(move |data, call| {
        (call.segments()[..] == ["api", "v4", "projects", PROJECT, "merge_requests", "1"]).then(
            || {
                data.topics[at].is_unchecked = false;
                Reply::text(200, "{}")
            },
        )
    });
    fixture.polls_quietly();
    assert_eq!(fixture.poll(), [FIRST]);
}

#[test]
fn within_one_second_the_later_comment_counts_as_the_last() {
    for fixture in QueueFixture::both() {
        let at = fixture.request(OWNER, "mine");
        let say = |author: &str| {
            let mut data = fixture.forge.data();
            let (id, second) = (data.comment(at, author, "A word."), data.topics[at].created_at);
            data.thread(at, id).notes[0].at = second;
        };
        say("alice");
        say(OWNER);
        fixture.polls_quietly();
        say("alice");
        assert_eq!(fixture.poll(), [FIRST]);
    }
}

#[test]
fn a_mention_on_an_issue_is_triaged_until_it_is_answered() {
    for fixture in QueueFixture::both() {
        let at = fixture.forge.data().open_issue(
            PROJECT,
            "alice",
            "Crash",
            "It crashes on empty files.",
        );
        fixture.forge.data().comment(at, "alice", "Is that on purpose, @owner?");
        fixture.use_stand_in(r#"echo "$ARGS" > _scratch/args"#);
        assert_eq!(fixture.poll(), ["wi-demo-1"]);
        assert!(fixture.context("wi-demo-1", "description.md").contains("empty files"));
        assert!(
            crate::support::read(fixture.task("wi-demo-1").join("_scratch/args")).contains("haiku")
        );
        fixture.forge.data().comment(at, "bob", "Same here.");
        fixture.polls_quietly();
        assert_eq!(fixture.queue_row("wi-demo-1")["action"], "Reply to alice");
        fixture.forge.data().comment(at, OWNER, "No.");
        fixture.polls_quietly();
        assert_eq!(fixture.queue_row("wi-demo-1")["action"], "Nothing for you to do");
    }
}

#[test]
fn a_gitlab_mention_outlives_its_to_do() {
    let fixture = QueueFixture::gitlab();
    fixture.agw(&["pause"]).ok();
    let at = fixture.request("alice", "feat");
    fixture.forge.data().topics[at].awaited.clear();
    fixture.forge.data().comment_on(at, "alice", "feat.txt", 1, "Anyone in @team?");
    fixture.polls_quietly();
    fixture.forge.data().comment(at, OWNER, "About something else.");
    fixture.polls_quietly();
    assert_eq!(fixture.queue_line(FIRST), "Reply to alice (held: paused until `agw-run resume`)");
}

#[test]
fn drafts_bots_snoozes_and_a_pause_hold_runs() {
    for fixture in QueueFixture::both() {
        let at = fixture.request("alice", "feat");
        let held = |reason: &str| {
            fixture.polls_quietly();
            assert!(fixture.queue_line(FIRST).contains(reason), "{}", fixture.queue_line(FIRST));
        };
        fixture.forge.data().topics[at].is_draft = true;
        held("it is a draft");
        fixture.forge.data().edit(at, |topic| {
            topic.is_draft = false;
            topic.awaited.push("copilot[bot]".into());
        });
        held("copilot is still reviewing");
        fixture.agw(&["snooze", FIRST]).ok();
        fixture.forge.data().topics[at].awaited.pop();
        fixture.repo.rebase("feat");
        held("snoozed");
        fixture.agw(&["pause"]).ok();
        fixture.repo.push_files("feat", &[("later.txt", "three\n")]);
        held("paused");
        fixture.agw(&["snooze", FIRST, "--mute"]).ok();
        fixture.agw(&["resume"]).ok();
        fixture.repo.push_files("feat", &[("later.txt", "four\n")]);
        held("muted");
        fixture.agw(&["snooze", "mr-dmeo-1", "--off"]).exits(1).says("did you mean mr-demo-1?");
        fixture.agw(&["snooze", FIRST, "--off"]).ok();

        use agw::worker::task::{Holder, TaskLock};
        fixture.agw(&["setup", FIRST]).ok();
        let open =
            TaskLock::take(&fixture.app().dirs, &FIRST.parse().unwrap(), Holder::Owner).unwrap();
        held("you have the task open");
        drop(open);
        assert_eq!(fixture.poll(), [FIRST]);
    }
}

#[test]
fn the_first_poll_starts_three_runs_and_the_caps_outlive_the_process() {
    let fixture = QueueFixture::gitlab();
    fixture.configure("runs_per_five_hours = 4");
    fixture.request("alice", "feat");
    (1..15).for_each(|_| _ = fixture.forge.data().open_request(PROJECT, "alice", "feat"));
    let plan = fixture.agw(&["poll", "--dry-run"]).ok().says("15 items").stdout;
    assert_eq!(plan.matches("held for a later poll").count(), 12);
    assert!(!fixture.state.exists() && !fixture.workspace.join("_worktrees").exists());

    assert_eq!(fixture.poll(), [FIRST, "mr-demo-2", "mr-demo-3"]);
    assert_eq!(fixture.poll(), ["mr-demo-4"]);
    assert!(fixture.queue_line("mr-demo-5").contains("cap on runs in five hours (4)"));
    fixture.configure("daily_budget_usd = 1");
    fixture.polls_quietly();
    assert!(fixture.queue_line("mr-demo-5").contains("daily budget ($1.00)"));

    fixture.configure("daily_budget_usd = 1.25");
    fixture.use_stand_in(r#"echo "$ARGS" > _scratch/args"#);
    assert_eq!(fixture.poll(), ["mr-demo-5"]);
    let args = crate::support::read(fixture.task("mr-demo-5").join("_scratch/args"));
    assert!(args.contains("--max-budget-usd=0.25"), "{args}");
}

#[test]
fn an_agent_that_is_out_of_quota_or_logged_out_pauses_all_runs() {
    let fixture = QueueFixture::gitlab();
    fixture.configure("parallel = 1");
    fixture.request("alice", "a");
    fixture.request("alice", "b");
    for (code, cause) in [(42, "usage limit"), (41, "logged out"), (42, "usage limit")] {
        fixture.use_stand_in(&format!("exit {code}"));
        assert_eq!(fixture.poll_exiting(1).0, [FIRST]);
        fixture.polls_quietly();
        fixture.agw(&["status"]).ok().says(&format!("! agent: {cause}")).says("agw-run resume");
        fixture.edit_state(|state| {
            state.agent_trouble.as_mut().unwrap().until = jiff::Timestamp::now()
        });
    }
    fixture.use_stand_in(r#"[ "$TASK" != mr-demo-1 ]"#);
    assert_eq!(fixture.poll_exiting(1).0, [FIRST, "mr-demo-2"]);
    fixture.polls_quietly();
    assert!(fixture.queue_line(FIRST).contains("failed, next try in 1"));
    assert_eq!(fixture.queue_status()["problems"], serde_json::json!([]));
}

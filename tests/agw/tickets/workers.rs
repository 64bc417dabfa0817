//! Several workers, and several tickets in one.

use std::path::PathBuf;

use rustix::process::Signal;

use super::fixture::{ADDS_A_FILE, LINGERS, SAMPLE_HOOKS, TASK, TicketFixture, assert_holds};
use super::linear::Issue;
use crate::support::{Running, read, write};

/// Ends only once three agents are at work.
const MEETS_TWO_OTHERS: &str = "mkdir -p ~/at-work; touch ~/at-work/$TASK; until [ $(ls ~/at-work | wc -l) -ge 3 ]; do sleep 0.1; done";

impl TicketFixture {
    /// A home folder with a clone of its own, as on another machine.
    pub fn machine(&self, name: &str) -> PathBuf {
        let home = self.root.join(name);
        write(home.join(".gitconfig"), &read(self.home.join(".gitconfig")));
        self.git(&home, &["clone", "-q", self.origin.to_str().unwrap(), "workspace/demo"]);
        home
    }

    /// With the file that [`Self::worker_file`] last wrote.
    pub fn start_on(&self, machine: &std::path::Path) -> Running {
        let mut command = self.command("agw-run");
        command.env("HOME", machine).arg("--config").arg(self.home.join("agent-worker.yaml"));
        Running::start(self, &mut command)
    }

    fn assert_each_was_done_once(&self) {
        let mut runs = self.stand_in_runs();
        runs.sort();
        let issues = self.linear.workspace().issues.clone();
        assert!(runs.into_iter().eq((1..=issues.len()).map(|n| format!("wi-demo-ENG-{n}"))));
        for issue in issues {
            assert_eq!(
                (issue.statuses, issue.comments.len()),
                (vec!["Todo", "In Progress", "Done"], 1)
            );
        }
    }
}

#[test]
fn one_process_runs_several_tickets_at_once() {
    let fixture = TicketFixture::new(&["Ticket"; 4]);
    fixture.use_stand_in(&format!("{ADDS_A_FILE}; {MEETS_TWO_OTHERS}"));
    fixture.work_through(&format!("{SAMPLE_HOOKS}executor:\n  parallel: 3"));
    fixture.assert_each_was_done_once();
}

#[test]
fn workers_on_one_machine_share_the_tickets_and_write_no_ref() {
    let fixture = TicketFixture::new(&["Ticket"; 6]);
    fixture.use_stand_in(&format!("{ADDS_A_FILE}; {MEETS_TWO_OTHERS}"));
    fixture.worker_file(SAMPLE_HOOKS);
    let workers = [(); 3].map(|()| fixture.start_on(&fixture.home));
    fixture
        .wait_for(&workers[0], || fixture.linear.workspace().issues.iter().all(Issue::is_closed));
    fixture.assert_each_was_done_once();
    assert_eq!(fixture.pushed("refs/agw"), "");
}

#[test]
fn a_killed_workers_ticket_is_taken_up_at_once_on_its_machine() {
    let fixture = TicketFixture::new(&["First"]);
    fixture.use_stand_in(LINGERS);
    let rest = format!("  lease_seconds: 3600{SAMPLE_HOOKS}");
    fixture.wait_for_agent(&fixture.start_worker(&rest));
    fixture.use_stand_in("true");
    fixture.work_through(&rest).says("Resuming");
    assert_eq!(fixture.statuses(), ["Todo", "In Progress", "Done"]);
    assert_eq!(fixture.pushed_work(), "ENG-1: First\n\nwork.txt");
    assert_eq!(fixture.pushed("refs/agw"), "");
}

#[test]
fn a_worker_that_slept_through_its_lease_publishes_nothing() {
    let fixture = TicketFixture::new(&["First"]);
    fixture.use_stand_in(LINGERS);
    let sleeper = fixture.start_worker("  lease_seconds: 8\nhooks:\n  post: [touch ~/published]");
    fixture.wait_for_agent(&sleeper);
    sleeper.signal(Signal::STOP);
    write(fixture.home.join("go"), "");

    let machine = fixture.machine("other");
    let other = fixture.start_on(&machine);
    fixture.wait_for(&other, || machine.join("began").exists());
    sleeper.signal(Signal::CONT);
    fixture.wait_for(&sleeper, || sleeper.said().contains("the lease on the ticket was lost"));
    drop(sleeper);
    write(machine.join("go"), "");
    fixture.wait_for(&other, || fixture.linear.issue(1).is_closed());
    assert!(machine.join("published").exists() && !fixture.home.join("published").exists());
    assert_eq!(fixture.statuses(), ["Todo", "In Progress", "Done"]);
    assert_holds(&fixture.comment(), &["Completed"]);
    assert!(fixture.task(TASK).join("work.txt").exists());
}

#[test]
fn a_remote_that_refuses_the_lease_gets_no_ticket_claimed() {
    let fixture = TicketFixture::new(&["First"]);
    fixture.git(&fixture.origin, &["config", "receive.hideRefs", "refs/agw"]);
    let worker = fixture.start_worker("  lease_seconds: 60");
    fixture.wait_for(&worker, || worker.said().contains("must accept pushes to refs/agw/claims/"));
    assert_eq!(fixture.statuses(), ["Todo"]);
}

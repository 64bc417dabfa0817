//! Workers with nothing in common but Linear and a git remote, some killed on the way.

use std::collections::BTreeMap;
use std::time::Instant;

use super::fixture::{SAMPLE_HOOKS, TicketFixture};
use super::linear::Issue;
use crate::support::{read, write};

/// Notes another agent that is alive on its ticket. A ticket named in `doomed/` hangs once, and
/// tells whose it is.
const AGENT: &str = r#"cd ~/..
    for pid in $(cat "agents/$TASK" 2>/dev/null); do
        case $(ps -o stat= -p "$pid") in '' | Z*) ;; *) echo "$TASK" >>overlaps ;; esac
    done
    echo $$ >>"agents/$TASK"
    echo new >"$OLDPWD/$TASK.txt"
    if rm "doomed/$TASK" 2>/dev/null; then touch ~/hangs; sleep 600; fi"#;

/// Half of the `kills` come while an agent runs, and half at whatever moment it happens to be.
fn race(workers: usize, tickets: usize, kills: usize, lease: u64) {
    let fixture = TicketFixture::new(&vec!["A ticket"; tickets]);
    fixture.use_stand_in(AGENT);
    fixture.worker_file(&format!("  lease_seconds: {lease}{SAMPLE_HOOKS}"));
    let file = fixture.home.join("agent-worker.yaml");
    write(
        &file,
        &read(&file).replace("interval_seconds: 1", &format!("interval_seconds: {}", lease / 6)),
    );
    write(fixture.root.join("overlaps"), "");
    std::fs::create_dir(fixture.root.join("agents")).unwrap();
    let mut moments: Vec<usize> = (1..=kills / 2).map(|n| n * tickets / (kills / 2 + 1)).collect();
    moments.iter().for_each(|n| write(fixture.root.join(format!("doomed/wi-demo-ENG-{n}")), ""));
    let machines: Vec<_> = (0..workers).map(|n| fixture.machine(&format!("machine-{n}"))).collect();

    let began = Instant::now();
    let mut alive: Vec<_> = machines.iter().map(|home| (home, fixture.start_on(home))).collect();
    let closed =
        || fixture.linear.workspace().issues.iter().filter(|it| Issue::is_closed(it)).count();
    while closed() < tickets {
        let before = closed();
        crate::support::wait_until("another ticket is closed", || {
            alive.retain(|(home, _)| !home.join("hangs").exists());
            if moments.first().is_some_and(|moment| closed() >= moment - 1) {
                drop((moments.remove(0), alive.pop()));
            }
            closed() > before
        });
    }
    let seconds = began.elapsed().as_secs_f64();
    let mut calls = BTreeMap::<String, usize>::new();
    fixture
        .linear
        .workspace()
        .calls
        .iter()
        .for_each(|call| *calls.entry(call.clone()).or_default() += 1);
    fixture.wait_for(&alive[0].1, || fixture.pushed("refs/agw").is_empty());

    assert!(alive.len() <= workers - kills / 2);
    assert_eq!(read(fixture.root.join("overlaps")), "");
    for number in 1..=tickets {
        let Issue { statuses, comments, .. } = fixture.linear.issue(number);
        assert_eq!(
            (statuses, comments.len()),
            (vec!["Todo", "In Progress", "Done"], 1),
            "{comments:?}"
        );
    }
    assert_eq!(fixture.pushed("refs/heads/agent").lines().count(), tickets);
    let (killed, runs) = (workers - alive.len(), fixture.stand_in_runs().len());
    println!(
        "{tickets} tickets in {seconds:.0} s; {killed} of {workers} killed; {runs} runs; {calls:?}"
    );
}

#[test]
fn four_workers_race_for_ten_tickets() {
    race(4, 10, 2, 12);
}

#[test]
#[ignore = "it takes minutes; scripts/bench/race.sh runs it"]
fn twenty_workers_race_for_two_hundred_tickets() {
    race(20, 200, 6, 60);
}

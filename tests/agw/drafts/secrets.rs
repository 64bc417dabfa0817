//! The owner's secrets: what a log masks, no draft sends.

use super::fixture::RequestFixture;
use crate::support::write;

const SECRETS: [&str; 5] = [
    "lettersonlyvalue",
    "Hs6nB9vQe3Wz",
    "in the env file",
    "urlpassword",
    "c0ffee15900dc0ffee15900dc0ffee15",
];

/// With a variable of each sort, and two included files.
fn fixture() -> RequestFixture {
    let mut fixture = RequestFixture::own();
    fixture.owner.sandbox.set("DB_PASS", SECRETS[0]);
    fixture.owner.sandbox.set("smtp_password", SECRETS[1]);
    let settings = format!(
        "MAIL_SECRET='{}'\r\nURL=mysql://app:{}@db\r\nDEV_TOKEN=in-the-example\r\n",
        SECRETS[2], SECRETS[3]
    );
    write(fixture.clone.join("config/master.key"), SECRETS[4]);
    let latin_1 = [b"# Schl\xfcssel\n", settings.as_bytes()].concat();
    std::fs::write(fixture.clone.join("config/local.env"), latin_1).unwrap();
    write(fixture.clone.join(".worktreeinclude"), "config/\n");
    fixture.sh(&fixture.clone, "echo /config/ >>.git/info/exclude");
    fixture
}

#[test]
fn a_value_is_masked_in_the_log_and_stopped_in_a_note() {
    let fixture = fixture();
    fixture.use_stand_in(&format!(
        "test -e config/master.key; echo 'I saw {}'",
        SECRETS.join(" and ")
    ));
    let log =
        fixture.agw(&[fixture.task, "--prompt", "Look."]).ok().says("I saw [masked] and [masked]");
    // The task's copies still count once the clone's are gone.
    fixture.sh(&fixture.clone, "rm -r config .worktreeinclude");
    for (number, secret) in (1..).zip(SECRETS) {
        assert!(!log.stderr.contains(secret), "{secret}");
        fixture.draft(number, "kind: note", &format!("It fails with {secret}."));
        fixture.post(number).exits(1).says("contains a token or a key");
    }
    fixture.assert_no_write();
}

#[test]
fn a_commit_that_holds_one_is_not_pushed_unless_the_target_has_it() {
    let fixture = fixture();
    fixture.copy.push_files("main", &[("example.env", "DEV_TOKEN=in-the-example\n")]);
    fixture.use_stand_in("echo in-the-example >ci.yml; git add ci.yml; git commit -qm Public");
    fixture.agw(&[fixture.task, "--prompt", "Go."]).ok();
    assert_eq!(fixture.listed(1)["state"], "ready");
    let large = format!("{}{}\n", "filler\n".repeat(700_000), SECRETS[3]);
    for leak in [SECRETS[4], &large, &format!("\0{}", SECRETS[3])] {
        fixture.commit(&fixture.folder(), "Add", &[("dump.txt", leak)]);
        fixture.commit(&fixture.folder(), "Remove", &[("dump.txt", "")]);
        fixture.post(1).exits(1).says("one of your own secrets");
        fixture.git(fixture.folder(), &["reset", "-q", "--hard", "HEAD~2"]);
    }
}

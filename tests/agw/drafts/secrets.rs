//! The owner's secrets: what a log masks, no draft sends.

use super::scene::Scene;
use crate::support::write;

const SECRETS: [&str; 5] = [
    "lettersonlyvalue",
    "Hs6nB9vQe3Wz",
    "in the env file",
    "urlpassword",
    "c0ffee15900dc0ffee15900dc0ffee15",
];

/// With a variable of each sort, and two included files.
fn scene() -> Scene {
    let mut scene = Scene::own();
    scene.owner.sandbox.set("DB_PASS", SECRETS[0]);
    scene.owner.sandbox.set("smtp_password", SECRETS[1]);
    let settings = format!(
        "MAIL_SECRET='{}'\r\nURL=mysql://app:{}@db\r\nDEV_TOKEN=in-the-example\r\n",
        SECRETS[2], SECRETS[3]
    );
    write(scene.clone.join("config/master.key"), SECRETS[4]);
    let latin_1 = [b"# Schl\xfcssel\n", settings.as_bytes()].concat();
    std::fs::write(scene.clone.join("config/local.env"), latin_1).unwrap();
    write(scene.clone.join(".worktreeinclude"), "config/\n");
    scene.sh(&scene.clone, "echo /config/ >>.git/info/exclude");
    scene
}

#[test]
fn a_value_is_masked_in_the_log_and_stopped_in_a_note() {
    let scene = scene();
    scene.use_stand_in(&format!(
        "test -e config/master.key; echo 'I saw {}'",
        SECRETS.join(" and ")
    ));
    let log =
        scene.agw(&[scene.task, "--prompt", "Look."]).ok().says("I saw [masked] and [masked]");
    // The task's copies still count once the clone's are gone.
    scene.sh(&scene.clone, "rm -r config .worktreeinclude");
    for (number, secret) in (1..).zip(SECRETS) {
        assert!(!log.stderr.contains(secret), "{secret}");
        scene.draft(number, "kind: note", &format!("It fails with {secret}."));
        scene.post(number).exits(1).says("holds a token or a key");
    }
    scene.assert_no_write();
}

#[test]
fn a_commit_that_holds_one_is_not_pushed_unless_the_target_has_it() {
    let scene = scene();
    scene.copy.push_files("main", &[("example.env", "DEV_TOKEN=in-the-example\n")]);
    scene.use_stand_in("echo in-the-example >ci.yml; git add ci.yml; git commit -qm Public");
    scene.agw(&[scene.task, "--prompt", "Go."]).ok();
    assert_eq!(scene.listed(1)["state"], "ready");
    let large = format!("{}{}\n", "filler\n".repeat(700_000), SECRETS[3]);
    for leak in [SECRETS[4], &large, &format!("\0{}", SECRETS[3])] {
        scene.commit(&scene.folder(), "Add", &[("dump.txt", leak)]);
        scene.commit(&scene.folder(), "Remove", &[("dump.txt", "")]);
        scene.post(1).exits(1).says("one of your own secrets");
        scene.git(scene.folder(), &["reset", "-q", "--hard", "HEAD~2"]);
    }
}

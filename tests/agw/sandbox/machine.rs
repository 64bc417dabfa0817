//! A run's own temporary folder, sockets, loopback and processes.

use std::os::unix::net::UnixListener;

use rustix::process::Signal;

use super::{IS_LINUX, Inside, TASK, is_running, on_each_backend, unique_sleep};
use crate::support::{Ran, wait_until, write, write_script};

#[test]
fn exec_passes_on_arguments_streams_the_folder_and_the_exit_code() {
    on_each_backend(|inside| {
        let src = inside.folder().join("src");
        write(inside.root.join("input"), "from the owner\n");
        let mut exec = inside.command("agw-run");
        exec.args([
            "exec",
            TASK,
            "--",
            "sh",
            "-c",
            r#"cat; echo "$1" "${PWD##*/}"; echo e >&2; seq 300000 | tail -n 1; exit 7"#,
        ]);
        exec.args(["sh", "$HOME; 'x'"])
            .stdin(std::fs::File::open(inside.root.join("input")).unwrap());
        let ran = Ran::of(exec.current_dir(src)).exits(7);
        assert_eq!(
            (&*ran.stdout, &*ran.stderr),
            ("from the owner\n$HOME; 'x' src\n300000\n", "e\n")
        );
    });
    let inside = Inside::usual();
    inside.agw(&["exec", TASK, "--", "true"]).exits(1).says("there is no task");
    inside.exec("kill -9 $$").exits(137);
    inside.agw(&["exec", TASK, "--", "nonesuch"]).exits(127).says("nonesuch");
}

#[test]
fn it_has_its_own_tmp_and_sockets_and_not_the_machines() {
    on_each_backend(|inside| {
        let (socket, port) =
            (inside.root.join("host.sock"), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
        let _listener = UnixListener::bind(&socket).unwrap();
        write(inside.folder().join("try.py"), "import socket, sys, os
def reaches(family, address):
    return socket.socket(family).connect_ex(address) == 0
for family, address in [(socket.AF_UNIX, os.environ['TMPDIR'] + '/s'), (socket.AF_INET, ('127.0.0.1', 0))]:
    server = socket.socket(family); server.bind(address); server.listen()
    print(reaches(family, server.getsockname()))
print(reaches(socket.AF_UNIX, sys.argv[1]), reaches(socket.AF_INET, ('127.0.0.1', int(sys.argv[2]))))");
        let script = format!(
            "/usr/bin/python3 try.py '{}' {}",
            socket.display(),
            port.local_addr().unwrap().port()
        );
        let reaches_port = if IS_LINUX { "False" } else { "True" };
        assert_eq!(inside.exec(&script).ok().stdout, format!("True\nTrue\nFalse {reaches_port}\n"));

        let name = inside.root.with_extension("made");
        let made =
            inside.exec(&format!("touch $TMPDIR/a; touch '{}'; echo $TMPDIR", name.display()));
        assert!(!name.exists() && (inside.backend == "srt" || made.stdout == "/tmp\n"), "{made:?}");
        inside.exec("[ ! -e $TMPDIR/a ]").ok();
    });
}

#[test]
fn no_process_outlasts_the_end_or_a_signal() {
    on_each_backend(|inside| {
        for signal in [None, Some(Signal::TERM), Some(Signal::KILL)] {
            let (sleep, ready) = (unique_sleep(), inside.folder().join("ready"));
            let daemon = format!(
                "perl -MPOSIX -e 'fork and exit; setsid; $SIG{{TERM}} = IGNORE; exec @ARGV' {sleep}"
            );
            let run = inside.start_exec(&format!(
                "{daemon}; touch ready; while [ -e ready ]; do sleep 0.05; done"
            ));
            wait_until("the daemon runs", || ready.exists());
            match signal {
                Some(signal) => run.signal(signal),
                None => std::fs::remove_file(&ready).unwrap(),
            }
            run.wait();
            // The next command waits for the lock, which is held as long as any process is.
            inside.exec("rm -f ready").ok();
            wait_until("the daemon is gone", || !is_running(&inside, &sleep));
        }
    });
}

#[test]
fn a_kill_at_any_point_of_the_start_leaves_no_process() {
    let (inside, sleep) = (Inside::usual(), unique_sleep());
    inside.configure(&format!(
        "[repo.demo]\nservices = [{{ run = '{sleep}' }}]\nsetup = ['{sleep} &']"
    ));
    inside.folder();
    let began = std::time::Instant::now();
    inside.exec("true").ok();
    let whole = began.elapsed();
    for tenth in 1..=10 {
        let run = inside.start_exec(&sleep);
        std::thread::sleep(whole * tenth / 10);
        run.signal(Signal::KILL);
        run.wait();
    }
    let root = inside.root.display().to_string();
    wait_until("all are gone", || !is_running(&inside, &sleep) && !is_running(&inside, &root));
    inside.exec("git status --short").ok();
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs bubblewrap")]
fn a_command_cannot_end_the_server_or_see_the_machines_processes() {
    let inside = Inside::usual();
    let ran = inside.exec(
        "kill -9 1; kill -STOP 1; pkill -9 agw; readlink -v /proc/1/fd/0; cat /proc/*/cmdline; echo alive",
    );
    assert!(!ran.ok().says("alive").says("Permission denied").stdout.contains("bwrap"));

    let mut leaky = inside.command("sh");
    leaky.args([
        "-c",
        r#"exec "$0" exec "$1" -- ls /dev/fd/7/ 7<~"#,
        env!("CARGO_BIN_EXE_agw-run"),
        TASK,
    ]);
    Ran::of(&mut leaky).exits(2).says("No such file");
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs bubblewrap")]
fn doctor_tries_the_sandbox_and_names_the_remedy() {
    on_each_backend(|inside| {
        inside.agw(&["doctor"]).says(&format!("ok    sandbox   {} starts", inside.backend));
    });
    // No further user namespace may be made within this one.
    let inside = Inside::usual();
    let mut limited = inside.command("bwrap");
    limited.args([
        "--dev-bind",
        "/",
        "/",
        "--unshare-user",
        "--disable-userns",
        env!("CARGO_BIN_EXE_agw-run"),
        "doctor",
    ]);
    Ran::of(&mut limited)
        .exits(1)
        .says("FAIL  sandbox")
        .says("apparmor_restrict_unprivileged_userns");

    let inside = Inside::new("srt");
    write_script(inside.bin.join("srt"), "#!/bin/sh\necho 'no such runtime' >&2; exit 1");
    inside.exec("true").exits(1).says("no such runtime").says("install.sh --srt");
}

#[test]
fn the_next_command_brings_back_the_commit_of_an_exec_that_lost_its_terminal() {
    let inside = Inside::usual();
    let run = inside.start_exec("git commit -q --allow-empty -m Kept; touch ready; sleep 600");
    wait_until("it has committed", || inside.folder().join("ready").exists());
    run.signal(Signal::HUP);
    run.wait();
    inside.agw(&["costs"]).ok().says("was interrupted");
    assert_eq!(
        inside.git(&inside.clone, &["log", "-1", "--format=%s", "agw/adhoc-demo-x"]),
        "Kept"
    );
}

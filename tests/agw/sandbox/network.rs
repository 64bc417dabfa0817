//! agw's proxy.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::mpsc::{Receiver, channel};

use super::{Inside, on_each_backend};

/// Answers each request with its own first line, and grants each CONNECT. The receiver gets the heads.
fn echo_server() -> (u16, Receiver<String>) {
    let (listener, (sender, heads)) = (TcpListener::bind("127.0.0.1:0").unwrap(), channel());
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let mut lines =
                BufReader::new(client.try_clone().unwrap()).lines().map_while(Result::ok);
            let mut head =
                || Vec::from_iter(lines.by_ref().take_while(|it| !it.is_empty())).join("\n");
            let mut request = head();
            if request.starts_with("CONNECT") {
                let _ = (sender.send(request), client.write_all(b"HTTP/1.1 200 OK\r\n\r\n"));
                request = head();
            }
            let line = format!("{}\n", request.lines().next().unwrap_or_default());
            let _ = sender.send(request);
            let _ =
                write!(client, "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{line}", line.len());
        }
    });
    (port, heads)
}

#[test]
fn only_an_allowed_host_is_reached_and_a_refusal_names_the_key() {
    on_each_backend(|inside| {
        let ((allowed, _heads), (other, not_reached)) = (echo_server(), echo_server());
        inside.configure(&format!("allowed_hosts = ['localhost:{allowed}', '*.localhost']"));
        let ran = inside.exec(&format!(
            "curl -sS http://localhost:{allowed}/direct
            curl -sS --noproxy '' http://localhost:{allowed}/one http://localhost:{allowed}/two
            curl -sS --noproxy '' --proxytunnel http://localhost:{allowed}/tunnel
            for how in '' --proxytunnel; do
                curl -sf --noproxy '' $how http://localhost:{other}/ http://sub.localhost:{other}/ http://other.invalid/
            done"
        ));
        let paths =
            ["direct", "one", "two", "tunnel"].map(|path| format!("GET /{path} HTTP/1.1\n"));
        assert_eq!(ran.stdout, paths.concat(), "{ran:?}");
        ran.says(&format!("to localhost:{other}."))
            .says("other.invalid. Only the owner")
            .says("`allowed_hosts`");
        assert!(not_reached.try_recv().is_err());
    });
}

#[test]
fn a_mirror_is_reached_through_the_owners_proxy_whose_password_stays_outside() {
    let (mut inside, (port, heads)) = (Inside::usual(), echo_server());
    inside.demo.set("HTTPS_PROXY", format!("http://me:dummy%40word@127.0.0.1:{port}"));
    inside.demo.set("all_proxy", "socks5://127.0.0.1:1");
    inside.configure("allowed_hosts = ['mirror.invalid']");
    let ran = inside.exec("curl -sS http://mirror.invalid/plain; curl -sS -p http://mirror.invalid:81/tunnel; env >&2");
    assert_eq!(
        ran.stdout, "GET http://mirror.invalid:80/plain HTTP/1.1\nGET /tunnel HTTP/1.1\n",
        "{ran:?}"
    );
    assert!(!ran.stderr.contains("dummy"));
    let logins = heads
        .try_iter()
        .map(|head| head.contains("Proxy-Authorization: Basic bWU6ZHVtbXlAd29yZA=="));
    assert_eq!(Vec::from_iter(logins), [true, true, false]);
}

//! A real Gitea on loopback, with the accounts `owner`, `alice` and `stranger`.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use agw::common::process::find_program;
use agw::worker::forge::ForgeKind;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{OWNER, Reply, StandIn, WorkCopy};

const NOBODY: u32 = 65534;
const TIME_LIMIT: Duration = Duration::from_secs(180);

pub struct Gitea {
    pub url: String,
    tokens: BTreeMap<&'static str, String>,
    server: Child,
    folder: TempDir,
}

impl Gitea {
    pub fn start() -> Self {
        // Gitea refuses root, and the account that it runs as may not reach the checkout or TMPDIR.
        let folder = tempfile::Builder::new().prefix("agw-gitea").tempdir_in("/tmp").unwrap();
        let home = folder.path().join("gitea");
        fs::create_dir(&home).unwrap();
        let (program, copy) = (program(), home.join("gitea"));
        fs::hard_link(&program, &copy).or_else(|_| fs::copy(&program, &copy).map(drop)).unwrap();
        configure(&home, 0);
        run(&home, &["migrate"]);
        let tokens = [OWNER, "alice", "stranger"].map(|login| (login, add_account(&home, login)));
        // Another test may take the free port before Gitea does.
        let (server, url) = (0..5).find_map(|_| serve(&home, &tokens[0].1)).unwrap_or_else(|| {
            panic!("Gitea did not start:\n{}", fs::read_to_string(home.join("web.log")).unwrap())
        });
        Self { url, tokens: tokens.into(), server, folder }
    }

    pub fn token(&self, login: &str) -> &str {
        &self.tokens[login]
    }

    /// A `[[forge]]` table that takes its token from `variable`.
    pub fn config(&self, variable: &str) -> String {
        format!("[[forge]]\nkind = \"gitea\"\nurl = \"{}\"\ntoken_env = \"{variable}\"\n", self.url)
    }

    /// Makes a call that must succeed.
    pub fn call(&self, login: &str, method: &str, path: &str, body: Value) -> Value {
        let (status, answer) = call(&self.url, self.token(login), method, path, body).unwrap();
        assert!((200..300).contains(&status), "{method} {path}: {status} {answer}");
        answer
    }

    /// A stand-in that passes each call on to this server as the owner's, and so has a list of them.
    pub fn recorder(&self) -> StandIn {
        let (recorder, url, token) =
            (StandIn::start(ForgeKind::Gitea), self.url.clone(), self.token(OWNER).to_owned());
        recorder.route(move |_, sent| {
            let query = url::form_urlencoded::Serializer::new(String::new())
                .extend_pairs(&sent.query)
                .finish();
            let path = format!("{}?{query}", sent.path.strip_prefix("/api/v1")?);
            let (status, answer) =
                call(&url, &token, &sent.method, &path, sent.body.clone()).unwrap();
            Some(if status == 204 { Reply::text(204, "") } else { Reply::json(status, answer) })
        });
        recorder
    }

    pub fn get(&self, path: &str) -> Value {
        self.call(OWNER, "GET", path, Value::Null)
    }

    pub fn post(&self, login: &str, path: &str, body: Value) -> Value {
        self.call(login, "POST", path, body)
    }

    /// Gitea does much in the background. Asks until the answer is as wanted.
    pub fn wait_for(&self, path: &str, is_wanted: impl Fn(&Value) -> bool) -> Value {
        let start = Instant::now();
        loop {
            let answer = self.get(path);
            if is_wanted(&answer) {
                return answer;
            }
            assert!(start.elapsed() < TIME_LIMIT, "{path} stayed at {answer}");
            std::thread::sleep(Duration::from_millis(100));
        }
    }

    /// Anyone may fetch from it; a push needs [`Self::push_url`].
    pub fn clone_url(&self, project: &str) -> String {
        format!("{}/{project}.git", self.url)
    }

    pub fn push_url(&self, login: &str, project: &str) -> String {
        self.clone_url(project).replace("://", &format!("://{login}:{}@", self.token(login)))
    }

    /// The public repository `alice/NAME`, to which the owner may write.
    pub fn create_repo(&self, name: &str) -> WorkCopy {
        let project = format!("alice/{name}");
        self.post("alice", "/user/repos", json!({"name": name, "default_branch": "main"}));
        let membership = format!("/repos/{project}/collaborators/{OWNER}");
        self.call("alice", "PUT", &membership, json!({"permission": "write"}));
        let copy =
            WorkCopy::start(self.folder.path().join(name), &self.push_url("alice", &project));
        self.wait_for(&format!("/repos/{project}"), |repo| repo["empty"] == false);
        copy
    }

    /// Returns its number. Another person's request asks the owner for a review.
    /// A fork's branch is `LOGIN:BRANCH`.
    pub fn open_request(&self, project: &str, author: &str, branch: &str) -> u64 {
        let body = json!({"head": branch, "base": "main", "title": format!("Change {branch}"), "body": "What and why."});
        if !branch.contains(':') {
            self.wait_for(&format!("/repos/{project}/branches"), |branches| {
                branches.as_array().unwrap().iter().any(|found| found["name"] == branch)
            });
        }
        let number = self.post(author, &format!("/repos/{project}/pulls"), body)["number"].clone();
        if author != OWNER {
            let path = format!("/repos/{project}/pulls/{number}/requested_reviewers");
            self.post("alice", &path, json!({"reviewers": [OWNER]}));
        }
        number.as_u64().unwrap()
    }

    /// After a push, waits until the request's head ref has followed.
    pub fn wait_for_head(&self, project: &str, number: u64, head: &str) {
        let path = format!("/repos/{project}/git/refs/pull/{number}/head");
        self.wait_for(&path, |found| found.to_string().contains(head));
    }

    pub fn comment_on(
        &self,
        project: &str,
        number: u64,
        author: &str,
        at: (&str, u32),
        body: &str,
    ) {
        let comment = json!({"path": at.0, "new_position": at.1, "body": body});
        let path = format!("/repos/{project}/pulls/{number}/reviews");
        self.post(author, &path, json!({"event": "COMMENT", "comments": [comment]}));
    }

    /// The e-mails that it has sent to this account so far.
    pub fn mail_to(&self, login: &str) -> Vec<String> {
        let files =
            fs::read_dir(self.folder.path().join("gitea")).unwrap().map(|it| it.unwrap().path());
        let mails = files.filter(|file| file.extension().is_some_and(|it| it == "eml"));
        let is_for_them =
            |line: &str| line.starts_with("To:") && line.contains(&format!("{login}@"));
        let mails = mails.map(|file| fs::read_to_string(file).unwrap().replace("=\n", ""));
        mails.filter(|mail| mail.lines().any(is_for_them)).collect()
    }

    /// The method and path of every request so far.
    pub fn access_log(&self) -> Vec<String> {
        let log = fs::read_to_string(self.folder.path().join("gitea/web.log")).unwrap();
        log.lines().filter_map(|line| Some(line.split_once("ACCESS ")?.1.to_owned())).collect()
    }
}

impl Drop for Gitea {
    fn drop(&mut self) {
        drop(self.server.kill());
        drop(self.server.wait());
    }
}

fn program() -> PathBuf {
    let tools = std::env::var_os("AGW_TEST_TOOLS")
        .map_or_else(|| Path::new(env!("CARGO_MANIFEST_DIR")).join("target/tools"), PathBuf::from);
    (tools.join("gitea/bin/gitea").canonicalize().ok())
        .or_else(|| find_program("gitea", std::env::var_os("PATH"))?.canonicalize().ok())
        .expect("Gitea is missing: scripts/test.sh installs it")
}

fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

fn configure(home: &Path, port: u16) {
    let settings = format!(
        "WORK_PATH = {home}\n\
         [server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {port}\nROOT_URL = http://127.0.0.1:{port}/\n\
         DISABLE_SSH = true\nOFFLINE_MODE = true\n\
         [database]\nDB_TYPE = sqlite3\nPATH = {home}/gitea.db\nSQLITE_JOURNAL_MODE = WAL\n\
         SQLITE_TIMEOUT = 60000\n\
         [security]\nINSTALL_LOCK = true\nDISABLE_WEBHOOKS = true\n\
         [repository]\nDISABLE_MIGRATIONS = true\n\
         [service]\nENABLE_NOTIFY_MAIL = true\n\
         [mailer]\nENABLED = true\nPROTOCOL = sendmail\nFROM = gitea@example.invalid\n\
         SENDMAIL_PATH = {home}/sendmail\n\
         [cron.update_checker]\nENABLED = false\n[oauth2]\nENABLED = false\n\
         [log]\nLEVEL = Warn\nlogger.router.MODE =\nlogger.access.MODE = access\n\
         ACCESS_LOG_TEMPLATE = ACCESS {{{{.Ctx.Req.Method}}}} {{{{.Ctx.Req.URL.Path}}}}\n\
         [log.access]\nMODE = console\nLEVEL = Info\nCOLORIZE = false\n",
        home = home.display()
    );
    fs::write(home.join("app.ini"), settings).unwrap();
    let sendmail = "#!/bin/sh\nmail=$(mktemp \"$HOME/new-XXXXXX\")\ncat >\"$mail\"\nmv \"$mail\" \"$mail.eml\"\n";
    crate::support::write_script(home.join("sendmail"), sendmail);
    if is_root() {
        let everyone = std::os::unix::fs::PermissionsExt::from_mode(0o755);
        fs::set_permissions(home.parent().unwrap(), everyone).unwrap();
        for path in [home, &home.join("app.ini")] {
            std::os::unix::fs::chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
        }
    }
}

fn command(home: &Path) -> Command {
    let mut gitea = Command::new(home.join("gitea"));
    gitea.args(["--config".as_ref(), home.join("app.ini").as_os_str()]).current_dir(home);
    gitea.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", home);
    gitea.env("USER", "gitea").stdin(Stdio::null());
    if is_root() {
        gitea.uid(NOBODY).gid(NOBODY);
    }
    gitea
}

fn run(home: &Path, args: &[&str]) -> String {
    let output = command(home).args(args).output().expect("Gitea starts");
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "gitea {args:?}: {said}");
    said
}

fn add_account(home: &Path, login: &str) -> String {
    let line = format!(
        "admin user create --username {login} --email {login}@example.invalid --random-password \
         --must-change-password=false --access-token --access-token-scopes all"
    );
    let said = run(home, &line.split_whitespace().collect::<Vec<_>>());
    let line = said.lines().find(|line| line.starts_with("Access token")).expect("a token");
    line.rsplit(' ').next().unwrap().to_owned()
}

fn serve(home: &Path, token: &str) -> Option<(Child, String)> {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    configure(home, port);
    let log = File::create(home.join("web.log")).unwrap();
    let mut server =
        command(home).arg("web").stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
    let (url, start) = (format!("http://127.0.0.1:{port}"), Instant::now());
    while server.try_wait().unwrap().is_none() && start.elapsed() < TIME_LIMIT {
        if let Ok((200, _)) = call(&url, token, "GET", "/user", Value::Null) {
            return Some((server, url));
        }
        std::thread::sleep(Duration::from_millis(100));
    }
    drop(server.kill());
    drop(server.wait());
    None
}

fn call(
    url: &str,
    token: &str,
    method: &str,
    path: &str,
    body: Value,
) -> Result<(u16, Value), ureq::Error> {
    let settings = ureq::Agent::config_builder().http_status_as_error(false).proxy(None);
    let agent = settings.timeout_global(Some(TIME_LIMIT)).build().new_agent();
    let request = ureq::http::Request::builder()
        .method(method)
        .uri(format!("{url}/api/v1{path}"))
        .header("authorization", format!("token {token}"))
        .header("content-type", "application/json");
    let mut response = match body {
        Value::Null => agent.run(request.body(())?),
        body => agent.run(request.body(body.to_string())?),
    }?;
    let text = response.body_mut().read_to_string()?;
    Ok((response.status().as_u16(), serde_json::from_str(&text).unwrap_or(Value::String(text))))
}

//! The servers that a repository's tests need. They run inside the sandbox, and start empty.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::backend::HAS_OWN_NETWORK;
use super::toolchains::Toolchains;
use super::{SandboxPolicy, Settings};
use crate::common::process::find_program;
use crate::common::{problem, store};
use crate::worker::task::{BuiltInService, RepoConfig, ServiceConfig, Task};

/// In `run`, `ready` and the values of `env`.
const PORT: &str = "{port}";

/// `initdb` takes most of a start, so its result is kept for each version and copied.
const POSTGRES: &str = r#"template=$XDG_CACHE_HOME/agw-postgres/$(postgres -V | tr -cd 0-9.)
if [ ! -d "$template/data" ]; then
    mkdir -p "$template" && new=$(mktemp -d "$template/new-XXXXXX") &&
        initdb --no-sync -A trust -U postgres -E UTF8 --locale=C "$new/data" || exit
    mv "$new/data" "$template/"; rm -rf "$new"
fi
cp -Rp "$template/data" "$TMPDIR/.postgres" &&
    exec postgres -D "$TMPDIR/.postgres" -p {port} -k "$TMPDIR" -c fsync=off"#;

const REDIS: &str = r#"exec "$(command -v redis-server || command -v valkey-server)" \
    --port {port} --bind 127.0.0.1 --save '' --dir "$TMPDIR""#;

/// Folders that hold one installation of PostgreSQL for each version, and how their names begin.
const POSTGRES_FOLDERS: [(&str, &str); 4] = [
    ("/usr/lib/postgresql", ""),
    ("/usr", "pgsql-"),
    ("/opt/homebrew/opt", "postgresql"),
    ("/usr/local/opt", "postgresql"),
];

/// Starts `$run` in the background and waits for `$ready`. A server may also detach by itself.
const START: &str = r#"bash -c "$run" >"$log" 2>&1 </dev/null &
pid=$! is_ready=
while :; do
    bash -c "$ready" >/dev/null 2>&1 && is_ready=1
    if [ -n "$pid" ] && ! kill -0 "$pid" 2>/dev/null; then
        wait "$pid" || { echo "it exited with $?:"; tail -n 5 "$log"; exit 1; } >&2
        pid=
    fi
    [ -z "$is_ready" ] || exit 0
    [ $SECONDS -lt 60 ] || { echo "it was not ready within a minute:"; tail -n 5 "$log"; exit 1; } >&2
    sleep 0.02
done"#;

#[derive(Clone, Debug)]
pub struct Service {
    pub name: String,
    run: String,
    ready: String,
    env: BTreeMap<String, String>,
    /// The usual one, until one is chosen.
    pub(super) port: Option<u16>,
}

impl Service {
    pub fn all(config: &RepoConfig) -> Vec<Self> {
        config.services.iter().map(Self::new).collect()
    }

    fn new(config: &ServiceConfig) -> Self {
        let built_in = |name: &str, run: &str, ready: &str, port: u16, env: &[(&str, &str)]| Self {
            name: name.into(),
            run: run.into(),
            ready: ready.into(),
            env: env.iter().map(|(name, value)| ((*name).into(), (*value).into())).collect(),
            port: Some(port),
        };
        let listens = ": </dev/tcp/127.0.0.1/{port}";
        match config {
            ServiceConfig::BuiltIn(BuiltInService::Postgres) => {
                let env = [
                    ("DATABASE_URL", "postgresql://postgres@127.0.0.1:{port}/postgres"),
                    ("PGHOST", "127.0.0.1"),
                    ("PGPORT", PORT),
                    ("PGUSER", "postgres"),
                ];
                built_in("postgres", POSTGRES, "pg_isready -h 127.0.0.1 -p {port}", 5432, &env)
            }
            ServiceConfig::BuiltIn(BuiltInService::Redis) => {
                let env = [
                    ("REDIS_URL", "redis://127.0.0.1:{port}"),
                    ("REDIS_HOST", "127.0.0.1"),
                    ("REDIS_PORT", PORT),
                ];
                built_in("redis", REDIS, listens, 6379, &env)
            }
            ServiceConfig::Own(own) => Self {
                name: own.name.clone().unwrap_or_else(|| {
                    own.run.split_whitespace().next().unwrap_or_default().into()
                }),
                run: own.run.clone(),
                ready: own
                    .ready
                    .clone()
                    .unwrap_or(if own.port.is_some() { listens } else { "sleep 0.1" }.into()),
                env: own.env.clone(),
                port: own.port,
            },
        }
    }

    /// Such as "redis (REDIS_URL)".
    pub fn describe(&self) -> String {
        match Vec::from_iter(self.env.keys().map(String::as_str)).join(", ") {
            names if names.is_empty() => self.name.clone(),
            names => format!("{} ({names})", self.name),
        }
    }

    /// It ends once the service is ready. `number` tells its log from those of the others.
    pub(super) fn script(&self, number: usize) -> Result<String> {
        let (run, ready) = (shlex::try_quote(&self.run)?, shlex::try_quote(&self.ready)?);
        Ok(format!("run={run} ready={ready} log=$TMPDIR/service-{number}.log\n{START}"))
    }

    fn choose_port(&mut self) -> Result<()> {
        let port = match self.port.filter(|_| HAS_OWN_NETWORK || !self.run.contains(PORT)) {
            Some(usual) => usual,
            None => TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port(),
        };
        for text in [&mut self.run, &mut self.ready].into_iter().chain(self.env.values_mut()) {
            *text = text.replace(PORT, &port.to_string());
        }
        self.port = Some(port);
        Ok(())
    }
}

pub(super) fn provide(settings: &Settings, task: &Task, policy: &mut SandboxPolicy) -> Result<()> {
    let clone = task.repo()?.name();
    let config = settings.workspace.repo_config(&clone);
    let path = policy.environment.get(OsStr::new("PATH")).cloned().unwrap_or_default();
    let find = |program: &str| find_program(program, Some(path.clone()));
    let missing = |name: &str| {
        let hint = format!("install its server, or take it out of `services` under [repo.{clone}]");
        problem(format!("{name} is not installed"), hint)
    };
    // Also without the service, so that an agent can start one.
    let postgres = find("postgres")
        .and_then(|it| Some(store::real_path(&it).parent()?.to_owned()))
        .or_else(newest_postgres);
    if let Some(folder) = &postgres {
        Toolchains::new(&mut policy.files, &settings.workspace.dirs.home, &[])
            .allow_program(&folder.join("postgres"));
        policy.set(
            "PATH",
            std::env::join_paths(std::env::split_paths(&path).chain([folder.clone()]))?,
        );
    }
    for service in &config.services {
        match service {
            ServiceConfig::BuiltIn(BuiltInService::Postgres) if postgres.is_none() => {
                return Err(missing("PostgreSQL"));
            }
            ServiceConfig::BuiltIn(BuiltInService::Redis)
                if find("redis-server").or(find("valkey-server")).is_none() =>
            {
                return Err(missing("Redis"));
            }
            _ => {}
        }
    }
    for mut service in Service::all(&config) {
        service.choose_port()?;
        service.env.iter().for_each(|(name, value)| policy.set(name, value));
        policy.services.push(service);
    }
    policy.setup = config.setup;
    Ok(())
}

/// Packages keep the server's programs off the PATH.
fn newest_postgres() -> Option<PathBuf> {
    let versions = POSTGRES_FOLDERS.iter().flat_map(|(folder, start)| {
        store::entries(Path::new(folder)).filter_map(move |installed| {
            let version = installed.file_name()?.to_str()?.strip_prefix(start)?;
            let major: u32 =
                version.trim_start_matches('@').split('.').next()?.parse().unwrap_or(0);
            installed.join("bin/postgres").is_file().then(|| (major, installed.join("bin")))
        })
    });
    versions.max().map(|(_, folder)| folder)
}

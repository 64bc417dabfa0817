//! `agw-run init`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;

use crate::common::error::problem;
use crate::common::{store, text};
use crate::worker::app::App;
use crate::worker::app::config::Config;
use crate::worker::feeds::forge::discover::{self, Found, Site};
use crate::worker::forge::{ForgeKind, Variables};
use crate::worker::git::clones;
use crate::worker::http::ApiError;

const USUAL_WORKSPACES: [&str; 7] =
    ["workspace", "src", "code", "projects", "dev", "repos", "Developer"];
const NO_LOGIN: &str = "# Commented out, because `agw-run init` found no login for this forge.";

/// What the file holds stays as it is. Forges that it lacks are added at its end.
pub fn run(mut app: App, named: Option<PathBuf>) -> Result<ExitCode> {
    let (path, home, mut out) =
        (Config::path(&app.dirs), app.dirs.home.clone(), anstream::stdout());
    let before = String::from_utf8(store::read(&path)?.unwrap_or_default())?;
    let mut source = text::without_bom(&before).to_owned();
    let is_set = source.parse::<toml::Table>()?.contains_key("workspace");
    let workspace = choose_workspace(&app, named, is_set)?;
    if !is_set {
        let short =
            workspace.strip_prefix(&home).map_or(workspace.clone(), |it| Path::new("~").join(it));
        source.insert_str(
            0,
            &format!("workspace = {}\n", toml::Value::from(short.to_string_lossy().as_ref())),
        );
    }
    writeln!(out, "Your clones are in {}", workspace.display())?;
    for site in discover::sites(&workspace, &app.config.forges) {
        writeln!(out, "  {}", text::printable(&describe(&site)))?;
        let table = site.table().filter(|table| !source.contains(table.as_str()));
        source.extend(table.map(|table| match table.starts_with('#') {
            true => format!("\n{NO_LOGIN}\n{table}"),
            false => format!("\n{table}"),
        }));
    }
    app.config = Config::parse(&source, &path, &home)?;
    if source != text::without_bom(&before) {
        // The file may be a link into a folder of dotfiles.
        store::write_atomic(
            &dunce::canonicalize(&path).unwrap_or(path.clone()),
            source.as_bytes(),
        )?;
        writeln!(out, "Wrote {}", path.display())?;
    }
    if app.config.forges.is_empty() {
        return Err(problem(
            "you are not logged in to any forge (GitLab, GitHub or Gitea)",
            format!(
                "log in and run `agw-run init` again, or fill in a [[forge]] section in {}",
                path.display()
            ),
        ));
    }
    writeln!(out)?;
    let code = super::poll::read_only(&app)?;
    writeln!(
        out,
        "`agw-run poll` starts the runs that are due. `agw-run service install` keeps polling."
    )?;
    Ok(code)
}

fn choose_workspace(app: &App, named: Option<PathBuf>, is_set: bool) -> Result<PathBuf> {
    let configured = &app.config.workspace;
    let named = named.map(std::path::absolute).transpose()?.map(path_clean::clean);
    if is_set && named.as_ref().is_some_and(|named| named != configured) {
        let cause =
            format!("the config file already sets the workspace to {}", configured.display());
        return Err(problem(cause, "change it there, or leave out --workspace"));
    }
    let usual = USUAL_WORKSPACES.iter().filter(|_| !is_set && named.is_none());
    let first = named.clone().unwrap_or_else(|| configured.clone());
    let mut candidates = [first.clone()].into_iter().chain(usual.map(|it| app.dirs.home.join(it)));
    candidates.find(|folder| !clones::find(folder).is_empty()).ok_or_else(|| {
        let hint = "name the folder that holds your clones: `agw-run init --workspace FOLDER`";
        problem(format!("there is no clone in {}", first.display()), hint)
    })
}

fn describe(site: &Site) -> String {
    let found = match &site.found {
        Found::Configured => "already in the config".to_owned(),
        Found::NoForge => {
            let titles = ForgeKind::all().map(|kind| kind.about().title.to_owned());
            format!("no {} found at this address", text::list(titles, "or"))
        }
        Found::Forge(forge, Ok(login)) => format!("{}, logged in as {login}", forge.kind),
        Found::Forge(forge, Err(ApiError::NoToken(_))) if forge.kind.about().program.is_none() => {
            let Variables { token, host, .. } = forge.kind.variables(forge);
            format!(
                "{}, not logged in; export {}={} and {}",
                forge.kind,
                host[0],
                forge.base(),
                token[0]
            )
        }
        Found::Forge(forge, Err(error)) => {
            format!("{}, not logged in ({error}); {}", forge.kind, forge.token_remedy())
        }
    };
    format!("{} ({}): {found}", site.address, text::count(site.clones.len(), "clone"))
}

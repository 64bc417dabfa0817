//! What Claude Code needs of the owner's files: its login, and this task's sessions.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::login::Login;
use super::{config_dir, program, session_file};
use crate::common::store;
use crate::worker::harness::Settings;
use crate::worker::sandbox::{Access, HarnessAccess, environment};
use crate::worker::task::Task;

/// Claude Code cuts a longer name, and adds a hash.
const LONGEST_NAME: usize = 200;

/// What would steer the owner's own sessions: folders, and files with their text when empty. Only
/// what exists can be covered, so those that are missing are made.
const STEERING: [(&str, Option<&str>); 7] = [
    ("CLAUDE.md", Some("")),
    ("settings.json", Some("{}\n")),
    ("agents", None),
    ("commands", None),
    ("plugins", None),
    ("rules", None),
    ("skills", None),
];

pub fn of(settings: &Settings, task: &Task, sessions: &[&str]) -> Result<HarnessAccess> {
    let (login, folder) = (Login::find(settings)?, config_dir(settings));
    let projects = folder.join("projects");
    let project = project_name(&task.folder).map_or(projects.clone(), |name| projects.join(name));
    store::make_folder(&project)?;
    let mut own = login_files(&folder, &settings.dirs.home)?;
    // A cloud's folder has a cache of tokens.
    let access = |path: &Path| if path.is_dir() { Access::Write } else { Access::Read };
    own.extend(login.cloud_files.iter().map(|path| (path.clone(), access(path))));
    own.push((project.clone(), Access::Write));

    let mut shown = Vec::new();
    for session in sessions {
        let transcript = session_file::find(&folder, session);
        let home = transcript.as_deref().and_then(Path::parent).unwrap_or(&project);
        own.push((home.to_owned(), Access::Write));
        if let Some(transcript) = &transcript {
            // HANDOFF.md names it.
            shown.push(transcript.clone());
            own.push((transcript.clone(), Access::Write));
        }
        if home != projects {
            // A long output is saved there, and the agent is given its path.
            store::make_folder(&home.join(session))?;
            shown.push(home.join(session));
            own.push((home.join(session), Access::Write));
        }
    }
    let variables = login.variables.into_iter().map(|(name, value)| (name.into(), value.into()));
    Ok(HarnessAccess {
        program: program()?,
        shown,
        key_files: login.files,
        own,
        helpers: login.helpers,
        helper_environment: environment::inherited(&settings.sandbox)
            .into_iter()
            .chain(variables)
            .collect(),
    })
}

/// Claude Code renews a subscription's token by replacing its file, and the owner would be logged
/// out if that were lost. So the folder is the real one then, with all else in it covered.
fn login_files(folder: &Path, home: &Path) -> Result<Vec<(PathBuf, Access)>> {
    let credentials = folder.join(".credentials.json");
    let mut files = vec![(folder.to_owned(), Access::Replaced)];
    if credentials.exists() {
        for (name, empty) in
            STEERING.iter().filter(|(name, _)| folder.join(name).symlink_metadata().is_err())
        {
            match empty {
                Some(text) => store::append(&folder.join(name), text)?,
                None => store::make_folder(&folder.join(name))?,
            }
        }
        let is_for_login = |path: &PathBuf| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            name.starts_with(".credentials") || name.contains(".lock") || name.contains(".tmp")
        };
        let others =
            store::entries(folder).filter(|path| !is_for_login(path) && !path.is_symlink());
        let cover = |path: PathBuf| {
            if path.is_dir() { (path, Access::Replaced) } else { (path, Access::Hidden) }
        };
        files = [(folder.to_owned(), Access::Write)].into_iter().chain(others.map(cover)).collect();
        files.extend(credentials.is_symlink().then_some((credentials, Access::Write)));
    }
    // This one names the account, and holds the key of a Console login.
    files.extend([home, folder].map(|it| (it.join(".claude.json"), Access::Read)));
    Ok(files)
}

/// The folder below `projects/` for the sessions that start in `folder`.
fn project_name(folder: &Path) -> Option<String> {
    let plain =
        |unit: u16| char::from_u32(unit.into()).filter(char::is_ascii_alphanumeric).unwrap_or('-');
    Some(String::from_iter(folder.to_string_lossy().encode_utf16().map(plain)))
        .filter(|it| it.len() <= LONGEST_NAME)
}

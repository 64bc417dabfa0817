//! The drafts that an `agw-run post` names, for the owner to read before approving it.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::common::store;
use crate::common::text::{one_line, printable, without_bom};
use crate::guard::effects::value::{self, Value};
use crate::guard::place::{Place, SCRATCH, work_tree};

/// More would not fit in a permission prompt.
const SHOWN_BYTES: usize = 8_000;
/// agw-run refuses to send a larger file.
const LARGEST: u64 = 256 << 10;

#[derive(serde::Deserialize)]
struct Task {
    folder: PathBuf,
}

/// `args` follow `post`. Says so where it cannot show a draft.
pub fn drafts(args: &[Value], folder: &Value, place: &Place) -> String {
    let Some((task, wanted)) = named(args, folder, place).filter(|(_, it)| !it.is_empty()) else {
        return "The guard cannot tell which drafts these are. `agw-run drafts` shows them.".into();
    };
    let mut files = Vec::from_iter(store::entries(&task.join(SCRATCH).join("drafts")));
    files.sort();
    let mut text = String::from("The drafts, as they are before this command runs:");
    for typed in wanted {
        let mut found = files.iter().filter(|file| is_named(file, typed)).peekable();
        if found.peek().is_none() {
            text += &format!("\n\nNo file is named {}. See `agw-run drafts`.", one_line(typed, 80));
        }
        for file in found {
            let name = one_line(&file.file_name().unwrap_or_default().to_string_lossy(), 80);
            let body = read(file).unwrap_or_else(|| "(not a plain text file)".into());
            // The bar keeps a draft from passing its own text off as the guard's.
            let lines = printable(without_bom(&body).trim_end()).replace('\n', "\n| ");
            text += &format!("\n\n{name}\n| {lines}");
        }
        if text.len() > SHOWN_BYTES {
            text.truncate(text.floor_char_boundary(SHOWN_BYTES));
            return text + "\n\nThe rest is cut off here. Read it with `agw-run drafts` first.";
        }
    }
    text
}

/// The task's folder, and the words that name its drafts.
fn named<'a>(args: &'a [Value], folder: &Value, place: &Place) -> Option<(PathBuf, Vec<&'a str>)> {
    let (mut words, mut operands) = (value::all_known(args)?.into_iter(), Vec::new());
    while let Some(word) = words.next() {
        match word {
            "--hash" => drop(words.next()),
            "-y" | "--yes" | "--" => {}
            _ if word.starts_with("--hash=") => {}
            _ if word.starts_with('-') => return None,
            _ => operands.push(word),
        }
    }
    let (&first, drafts) = operands.split_first()?;
    let here = || work_tree(Path::new(folder.known()?));
    if first.starts_with(|c: char| c.is_ascii_digit()) || first.ends_with(".md") {
        return Some((here()?, operands));
    }
    let record = std::fs::read(place.dirs.state.join("tasks").join(first).join("task.json")).ok();
    let recorded = record.and_then(|bytes| serde_json::from_slice::<Task>(&bytes).ok());
    let task = recorded.map(|task| task.folder).or_else(|| Some(here()?.with_file_name(first)));
    Some((task.filter(|_| !first.contains('/'))?, drafts.to_vec()))
}

fn is_named(file: &Path, typed: &str) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let typed = typed.trim().rsplit('/').next().unwrap_or(typed);
    let number = name.split(|c: char| !c.is_ascii_digit()).next().unwrap_or_default();
    name == typed
        || name.strip_suffix(".md") == Some(typed)
        || typed.parse::<u32>().is_ok_and(|typed| number.parse() == Ok(typed))
}

/// An agent wrote the folder, so a link there may lead to a secret and a pipe may never end.
fn read(file: &Path) -> Option<String> {
    let about = file.symlink_metadata().ok()?;
    let is_plain = about.is_file() && about.nlink() == 1 && about.len() <= LARGEST;
    let has_real_folders = file.ancestors().skip(1).take(2).all(store::is_real_folder);
    (is_plain && has_real_folders).then(|| std::fs::read_to_string(file).ok())?
}

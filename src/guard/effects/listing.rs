//! Names that a command finds in a folder while it runs.

use std::path::Path;

use super::languages::find::Test;
use super::value::{Any, Unknown, Value};
use super::{Traced, Tracer, refusal, refuse_if};
use crate::guard::limits;
use crate::guard::paths::{PathError, pattern};

#[derive(Clone, Default, PartialEq)]
pub struct Listing {
    pub folder: Value,
    /// How the folder was named, which `find -path` looks at.
    pub spelled: String,
    pub filter: Test,
    pub follows_links: bool,
    /// The names were edited, so they are no longer those in the folder.
    pub altered: bool,
}

/// Refuses a path that the call itself makes under a name that is not known.
pub fn known_paths(paths: Vec<String>) -> Traced<Vec<Value>> {
    let paths: Vec<Value> = paths.iter().map(|path| path.as_str().into()).collect();
    if paths.iter().all(Value::is_known) { Ok(paths) } else { Err(PathError::NotUnicode.into()) }
}

impl Tracer<'_> {
    pub fn name_from(&mut self, listing: Listing) -> Unknown {
        match self.listings.iter().position(|known| *known == listing) {
            Some(index) => Unknown::Listed(index),
            None if self.listings.len() == limits::LISTINGS => Any,
            None => {
                self.listings.push(listing);
                Unknown::Listed(self.listings.len() - 1)
            }
        }
    }

    pub fn listing(&self, kind: Unknown) -> Option<&Listing> {
        let Unknown::Listed(index) = kind else { return None };
        self.listings.get(index)
    }

    /// The text after something was cut from the names in it.
    pub fn altered(&mut self, text: &Value) -> Value {
        text.fill(|kind| match self.listing(kind).cloned() {
            Some(listing) => self.name_from(Listing { altered: true, ..listing }).into(),
            None if matches!(kind, Unknown::Folder | Unknown::InitialPath) => Any.into(),
            None => kind.into(),
        })
    }

    /// What a glob matches in a folder that is only partly known.
    pub fn unknown_matches(&mut self, glob: &Value, folder: &Value) -> Value {
        let may_be_parent = |segment: &Value| {
            segment.contains(Any)
                || (pattern::matches(segment.lossy(), "..") && segment.starts_with(['.', '\\']))
        };
        let (mut start, mut segments) = (Value::default(), glob.split(&['/']).peekable());
        while let Some(plain) = segments.next_if(|next| !pattern::has_wildcard(next.lossy())) {
            start = start + plain.edit(pattern::unescape) + "/";
        }
        if segments.any(|segment| may_be_parent(&segment)) {
            return Any.into();
        }
        let folder = folder.join_path(&start);
        start + self.name_from(Listing { folder, altered: true, ..Listing::default() })
    }

    /// The paths that a listing may hold now, relative to its folder.
    pub fn listed_paths(&self, listing: &Listing) -> Traced<Vec<Value>> {
        if listing.folder.starts_with(Unknown::Folder) {
            return Ok(Vec::new());
        }
        let above_unknown = listing.folder.known_start().rsplit_once('/').unwrap_or_default().0;
        let folder = listing.folder.known().unwrap_or(above_unknown);
        let real_folders = self.real_folders(&(Value::from(folder) + "/"))?;
        refuse_if(
            real_folders.iter().any(|real| self.place.real_home.starts_with(real)),
            "it acts on names from the whole home folder",
            "Name a narrower folder.",
        )?;
        let entries = self.view.below(Path::new(folder), |entry| entry.name() != ".git")?;
        let may_match = entries
            .into_iter()
            .filter(|entry| listing.filter.on(&listing.spelled, entry) != Some(false));
        known_paths(may_match.map(|entry| entry.path).collect())
    }

    /// A repository could name a file `--pre=./x`.
    pub fn check_names_are_no_flags(&self, word: &Value) -> Traced<()> {
        let is_flag = |piece: &str| piece.trim_start_matches(['"', '\'', '\\']).starts_with('-');
        for (index, kind) in word.unknowns().enumerate() {
            let Some(listing) = self.listing(kind) else { continue };
            let starts_word = index == 0 && word.known_start().is_empty();
            for path in self.listed_paths(listing)? {
                let has_dash = path.starts_with('-') || (listing.altered && path.is_listed("*/-*"));
                if (starts_word && has_dash) || path.lossy().split_whitespace().skip(1).any(is_flag)
                {
                    return Err(refusal(
                        format!("the file name `{}` would be read as a flag", path.shown()),
                        "Put `--` before the file names.",
                    ));
                }
            }
        }
        Ok(())
    }
}

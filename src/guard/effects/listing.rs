//! Names that a command finds in a folder while it runs.

use std::path::Path;

use super::languages::find::Test;
use super::value::{self, ANY};
use super::{Traced, Tracer, refusal};
use crate::guard::paths::{PathError, pattern};

#[derive(Clone, Default, PartialEq)]
pub struct Listing {
    pub folder: String,
    /// How the folder was named, which `find -path` looks at.
    pub spelled: String,
    pub filter: Test,
    pub follows_links: bool,
    /// The names were edited, so they are no longer those in the folder.
    pub altered: bool,
}

impl Tracer<'_> {
    pub fn hole_for(&mut self, listing: Listing) -> char {
        let known = self.listings.iter().position(|known| *known == listing);
        value::listing_hole(known.unwrap_or_else(|| {
            self.listings.push(listing);
            self.listings.len() - 1
        }))
    }

    pub fn listing(&self, hole: char) -> Option<&Listing> {
        self.listings.get(value::listing_index(hole)?)
    }

    /// The text after something was cut from the names in it.
    pub fn altered(&mut self, text: &str) -> String {
        let alter = |c| match self.listing(c).cloned() {
            Some(listing) => self.hole_for(Listing { altered: true, ..listing }),
            None if c == value::FOLDER || c == value::OWN_PATH => ANY,
            None => c,
        };
        text.chars().map(alter).collect()
    }

    /// What a glob matches in a folder that is only partly known.
    pub fn unknown_matches(&mut self, glob: &str, folder: &str) -> String {
        let may_be_parent =
            |segment: &str| pattern::matches(segment, "..") && segment.starts_with(['.', '\\']);
        let known: Vec<&str> =
            glob.split('/').take_while(|segment| !pattern::has_wildcard(segment)).collect();
        if glob
            .split('/')
            .skip(known.len())
            .any(|segment| may_be_parent(segment) || segment.contains(ANY))
        {
            return ANY.into();
        }
        let start: String = known.iter().map(|segment| pattern::unescape(segment) + "/").collect();
        let listing = Listing {
            folder: value::join_path(folder, &start),
            altered: true,
            ..Listing::default()
        };
        format!("{start}{}", self.hole_for(listing))
    }

    /// The paths that a listing may hold now, relative to its folder.
    pub fn listed_paths(&self, listing: &Listing) -> Traced<Vec<String>> {
        if listing.folder.starts_with(value::FOLDER) {
            return Ok(Vec::new());
        }
        let known = listing.folder.split(value::is_hole).next().unwrap_or_default();
        let folder = if known == listing.folder {
            known
        } else {
            known.rsplit_once('/').map_or("", |(above, _)| above)
        };
        if self
            .real_folders(&format!("{folder}/"))?
            .iter()
            .any(|real| self.place.real_home.starts_with(real))
        {
            return Err(refusal(
                "it acts on names from the whole home folder",
                "Name a narrower folder.",
            ));
        }
        let entries = self.view.below(Path::new(folder), |entry| entry.name() != ".git")?;
        let may_match = entries
            .into_iter()
            .filter(|entry| listing.filter.on(&listing.spelled, entry) != Some(false));
        let paths: Vec<String> = may_match.map(|entry| entry.path).collect();
        if paths.iter().any(|path| value::has_hole(path)) {
            Err(PathError::NotUnicode.into())
        } else {
            Ok(paths)
        }
    }

    /// A repository chooses its own file names, and `--pre=./x` is one.
    pub fn check_names_are_no_flags(&self, word: &str) -> Traced<()> {
        for (at, hole) in word.char_indices() {
            let Some(listing) = self.listing(hole) else { continue };
            for path in self.listed_paths(listing)? {
                let starts =
                    at == 0 && (path.starts_with('-') || (listing.altered && path.contains("/-")));
                if starts
                    || path
                        .split_whitespace()
                        .skip(1)
                        .any(|piece| piece.trim_start_matches(['"', '\'', '\\']).starts_with('-'))
                {
                    return Err(refusal(
                        format!("the file name `{}` would be read as a flag", value::shown(&path)),
                        "Put `--` before the file names.",
                    ));
                }
            }
        }
        Ok(())
    }
}

//! `find`: which names it yields, and what it does with them.

use crate::guard::effects::launch::Launch;
use crate::guard::effects::listing::Listing;
use crate::guard::effects::value::{self, ANY, Values};
use crate::guard::effects::{Access, Refusal, Traced, Tracer, refusal};
use crate::guard::limits;
use crate::guard::paths::{Entry, EntryKind, pattern};
use crate::guard::policy::builtin::{FIND_TESTS, FIND_TESTS_WITH_VALUE};
use crate::guard::policy::syntax::is_listed;

/// What a name must meet to reach an action.
#[derive(Clone, Default, PartialEq)]
pub enum Test {
    #[default]
    Unknown,
    Name(String),
    Path(String),
    Kind(EntryKind),
    Not(Box<Test>),
    All(Vec<Test>),
    Either(Vec<Test>),
}

impl Test {
    /// None if it could go either way.
    pub fn on(&self, root: &str, entry: &Entry) -> Option<bool> {
        let settle = |tests: &[Test], decisive: bool| {
            let results: Vec<_> = tests.iter().map(|test| test.on(root, entry)).collect();
            if results.contains(&Some(decisive)) {
                Some(decisive)
            } else {
                (!results.contains(&None)).then_some(!decisive)
            }
        };
        match self {
            Test::Unknown => None,
            Test::Name(glob) => Some(pattern::matches(glob, entry.name())),
            Test::Path(glob) if root.is_empty() => Some(pattern::matches(glob, &entry.path)),
            Test::Path(glob) => Some(pattern::matches(
                glob,
                &format!("{}/{}", root.strip_suffix('/').unwrap_or(root), entry.path),
            )),
            Test::Kind(kind) => (entry.kind != EntryKind::New).then_some(entry.kind == *kind),
            Test::Not(test) => test.on(root, entry).map(|met| !met),
            Test::All(tests) => settle(tests, false),
            Test::Either(tests) => settle(tests, true),
        }
    }
}

enum Act<'w> {
    Print,
    /// Prints something other than names.
    Describe,
    Delete,
    Write(&'w str),
    Read(&'w str),
    Run {
        words: &'w [String],
        in_batches: bool,
    },
}

#[derive(Default)]
struct Expression<'w> {
    rest: &'w [String],
    acts: Vec<(Act<'w>, Test)>,
    follows_links: bool,
    skips_roots: bool,
}

fn unsupported(word: &str) -> Refusal {
    match word.contains(ANY) {
        true => refusal("an argument of `find` is not known beforehand", "Write it out."),
        false => refusal(
            format!("the guard does not know `find {}`", value::shown(word)),
            "Use `-name`, `-path`, `-type` and `-exec`.",
        ),
    }
}

impl<'w> Expression<'w> {
    fn next(&mut self) -> Option<&'w str> {
        let (word, rest) = self.rest.split_first()?;
        self.rest = rest;
        Some(word)
    }

    /// Reads up to `)` or the end. `reached` is what a name met on the way here.
    fn alternatives(&mut self, reached: &Test, depth: usize) -> Traced<Test> {
        let (mut either, mut all) = (Vec::new(), Vec::new());
        while let Some(word) = self.next() {
            match word {
                ")" if depth > 0 => break,
                "-o" | "-or" => either.push(Test::All(std::mem::take(&mut all))),
                "-a" | "-and" => {}
                _ => {
                    let so_far = Test::All(all.iter().take(16).chain([reached]).cloned().collect());
                    all.push(self.primary(word, so_far, depth)?);
                }
            }
        }
        either.push(Test::All(all));
        Ok(Test::Either(either))
    }

    fn primary(&mut self, word: &'w str, reached: Test, depth: usize) -> Traced<Test> {
        if depth > limits::DEPTH / 4 {
            return Err(refusal(
                "the expression of `find` nests too deep",
                "Write it more plainly.",
            ));
        }
        let act = match word {
            "(" => return self.alternatives(&reached, depth + 1),
            "!" | "-not" => {
                let negated = self.next().ok_or_else(|| unsupported(word))?;
                return Ok(Test::Not(Box::new(self.primary(negated, reached, depth + 1)?)));
            }
            "-print" | "-print0" => Act::Print,
            "-ls" => Act::Describe,
            "-printf" => self.next().map(|_| Act::Describe).ok_or_else(|| unsupported(word))?,
            "-delete" => Act::Delete,
            "-fprint" | "-fprint0" | "-fls" => Act::Write(self.next().unwrap_or_default()),
            "-newer" | "-anewer" | "-cnewer" | "-samefile" => {
                Act::Read(self.next().unwrap_or_default())
            }
            "-exec" => self.command()?,
            _ => return self.test(word),
        };
        self.acts.push((act, reached));
        Ok(Test::Unknown)
    }

    fn test(&mut self, word: &str) -> Traced<Test> {
        self.follows_links |= word == "-follow";
        if is_listed(FIND_TESTS, word) {
            return Ok(Test::Unknown);
        }
        let given = self
            .next()
            .filter(|_| is_listed(FIND_TESTS_WITH_VALUE, word))
            .ok_or_else(|| unsupported(word))?;
        if word == "-mindepth" {
            self.skips_roots = given.parse::<u32>().is_ok_and(|depth| depth > 0);
        }
        Ok(match (word, given) {
            _ if value::has_hole(given) => Test::Unknown,
            ("-name", _) => Test::Name(given.to_owned()),
            ("-path" | "-wholename", _) => Test::Path(given.to_owned()),
            ("-type", "f") => Test::Kind(EntryKind::File),
            ("-type", "d") => Test::Kind(EntryKind::Folder),
            ("-type", "l") => Test::Kind(EntryKind::Link),
            _ => Test::Unknown,
        })
    }

    fn command(&mut self) -> Traced<Act<'w>> {
        let ends = |(at, word): (usize, &String)| {
            word == ";"
                || (word == "+"
                    && at
                        .checked_sub(1)
                        .and_then(|at| self.rest.get(at))
                        .is_some_and(|last| last == "{}"))
        };
        let (words, rest) = self.rest.split_at(
            self.rest.iter().enumerate().position(ends).ok_or_else(|| unsupported("-exec"))?,
        );
        // An unknown word could be the `;` that ends the command, with more actions after it.
        if let Some(word) =
            words.iter().find(|word| word.trim_start_matches([';', '+', '{', '}']).starts_with(ANY))
        {
            return Err(unsupported(word));
        }
        self.rest = rest;
        Ok(Act::Run { words, in_batches: self.next() == Some("+") })
    }
}

impl Tracer<'_> {
    pub fn find(&mut self, args: &[String], launch: Launch) -> Traced<Values> {
        let (options, args) =
            args.split_at(args.iter().take_while(|word| is_listed("-[HLPEsxX]", word)).count());
        let (roots, rest) = args.split_at(
            args.iter()
                .take_while(|word| !word.starts_with(['-', ANY]) && !is_listed("( !", word))
                .count(),
        );
        let roots = if roots.is_empty() { &[".".to_owned()][..] } else { roots };
        let follows_links = options.iter().any(|option| option == "-L");
        let mut expression = Expression { rest, follows_links, ..Expression::default() };
        self.view.budget.spend(rest.len().saturating_mul(rest.len()) / 16)?;
        let whole = expression.alternatives(&Test::All(Vec::new()), 0)?;
        if expression.acts.iter().all(|(act, _)| matches!(act, Act::Read(_))) {
            expression.acts.push((Act::Print, whole));
        }
        for root in roots {
            self.check_names_are_no_flags(root)?;
            self.touch(Access::List, launch.folder, root)?;
        }
        let mut printed = Values::new();
        for (act, filter) in &expression.acts {
            let found: Vec<String> = roots
                .iter()
                .flat_map(|root| self.found_below(root, filter, &expression, launch))
                .collect();
            match act {
                Act::Print => printed.extend(found),
                Act::Describe => printed.extend(value::any()),
                Act::Read(path) => self.touch(Access::List, launch.folder, path)?,
                Act::Write(path) => self.touch(Access::Write, launch.folder, path)?,
                Act::Delete => found
                    .iter()
                    .try_for_each(|path| self.touch(Access::Sweep, launch.folder, path))?,
                Act::Run { words, in_batches } => {
                    let filled = |path: &String| {
                        words.iter().map(|word| word.replace("{}", path)).collect::<Vec<_>>()
                    };
                    let mut readings: Vec<_> = found.iter().map(filled).collect();
                    if let Some((_, start)) = words.split_last().filter(|_| *in_batches) {
                        readings.push(start.iter().chain(&found).chain(&found).cloned().collect());
                        self.matched.extend(
                            found
                                .iter()
                                .filter(|path| value::has_hole(path))
                                .map(|path| (path.clone(), true)),
                        );
                    }
                    for words in &readings {
                        printed.extend(value::lines(&self.launch(Launch {
                            words,
                            input: &value::any(),
                            ..launch
                        })));
                    }
                }
            }
        }
        Ok(value::some_of(&printed))
    }

    /// The root if it may pass the filter, and a stand-in for everything below it that does.
    fn found_below(
        &mut self,
        root: &str,
        filter: &Test,
        expression: &Expression,
        launch: Launch,
    ) -> Vec<String> {
        let folder = value::join_path(launch.folder, root);
        let kind = if self.view.stays_folder(folder.as_ref())
            && !std::path::Path::new(&folder).is_symlink()
        {
            EntryKind::Folder
        } else {
            EntryKind::New
        };
        let is_plain = !value::has_hole(root) && !root.ends_with('/');
        let may_pass =
            !is_plain || filter.on("", &Entry { path: root.to_owned(), kind }) != Some(false);
        let filter = if value::has_hole(root) { Test::Unknown } else { filter.clone() };
        let listing = Listing {
            folder,
            spelled: root.to_owned(),
            filter,
            follows_links: expression.follows_links,
            altered: false,
        };
        let below = format!("{}/{}", root.trim_end_matches('/'), self.hole_for(listing));
        (may_pass && !expression.skips_roots)
            .then(|| root.to_owned())
            .into_iter()
            .chain([below])
            .collect()
    }
}

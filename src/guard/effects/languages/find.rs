//! `find`: which names it yields, and what it does with them.

use crate::guard::effects::value::{self, Any, Value, Values};
use crate::guard::effects::{Access, Launch, Listing, Refusal, Traced, Tracer, refusal, refuse_if};
use crate::guard::limits;
use crate::guard::paths::{Entry, EntryKind, pattern};
use crate::guard::policy::builtin::{FIND_TESTS, FIND_TESTS_WITH_VALUE};

/// What a name must pass to reach an action.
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
        // One `decisive` result decides the whole list.
        let combine = |tests: &[Test], decisive: bool| {
            let results: Vec<_> = tests.iter().map(|test| test.on(root, entry)).collect();
            if results.contains(&Some(decisive)) {
                return Some(decisive);
            }
            (!results.contains(&None)).then_some(!decisive)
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
            Test::All(tests) => combine(tests, false),
            Test::Either(tests) => combine(tests, true),
        }
    }
}

enum Action<'w> {
    Print,
    /// Prints something other than names.
    Describe,
    Delete,
    Write(Value),
    Read(Value),
    Run {
        words: &'w [Value],
        in_batches: bool,
    },
}

#[derive(Default)]
struct Expression<'w> {
    rest: &'w [Value],
    actions: Vec<(Action<'w>, Test)>,
    follows_links: bool,
    skips_roots: bool,
}

fn unsupported(word: &Value) -> Refusal {
    match word.contains(Any) {
        true => refusal("an argument of `find` is not known in advance", "Write it out."),
        false => refusal(
            format!("the guard does not know `find {}`", word.shown()),
            "Use `-name`, `-path`, `-type` and `-exec`.",
        ),
    }
}

impl<'w> Expression<'w> {
    fn next(&mut self) -> Option<&'w Value> {
        let (word, rest) = self.rest.split_first()?;
        self.rest = rest;
        Some(word)
    }

    /// Reads up to `)` or the end. `reached` holds the tests passed to get here.
    fn alternatives(&mut self, reached: &Test, depth: usize) -> Traced<Test> {
        let (mut either, mut all) = (Vec::new(), Vec::new());
        while let Some(word) = self.next() {
            match word.lossy() {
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

    fn primary(&mut self, word: &'w Value, reached: Test, depth: usize) -> Traced<Test> {
        refuse_if(
            depth > limits::DEPTH / 4,
            "the expression of `find` nests too deep",
            "Simplify it.",
        )?;
        let action = match word.lossy() {
            "(" => return self.alternatives(&reached, depth + 1),
            "!" | "-not" => {
                let negated = self.next().ok_or_else(|| unsupported(word))?;
                return Ok(Test::Not(Box::new(self.primary(negated, reached, depth + 1)?)));
            }
            "-print" | "-print0" => Action::Print,
            "-ls" => Action::Describe,
            "-printf" => self.next().map(|_| Action::Describe).ok_or_else(|| unsupported(word))?,
            "-delete" => Action::Delete,
            "-fprint" | "-fprint0" | "-fls" => {
                Action::Write(self.next().cloned().unwrap_or_default())
            }
            "-newer" | "-anewer" | "-cnewer" | "-samefile" => {
                Action::Read(self.next().cloned().unwrap_or_default())
            }
            "-exec" => self.command()?,
            _ => return self.test(word),
        };
        self.actions.push((action, reached));
        Ok(Test::Unknown)
    }

    fn test(&mut self, word: &Value) -> Traced<Test> {
        self.follows_links |= word == "-follow";
        if word.is_listed(FIND_TESTS) {
            return Ok(Test::Unknown);
        }
        let given = self
            .next()
            .filter(|_| word.is_listed(FIND_TESTS_WITH_VALUE))
            .ok_or_else(|| unsupported(word))?;
        if word == "-mindepth" {
            self.skips_roots = given.lossy().parse::<u32>().is_ok_and(|depth| depth > 0);
        }
        let Some(given) = given.known() else { return Ok(Test::Unknown) };
        Ok(match (word.lossy(), given) {
            ("-name", _) => Test::Name(given.to_owned()),
            ("-path" | "-wholename", _) => Test::Path(given.to_owned()),
            ("-type", "f") => Test::Kind(EntryKind::File),
            ("-type", "d") => Test::Kind(EntryKind::Folder),
            ("-type", "l") => Test::Kind(EntryKind::Link),
            _ => Test::Unknown,
        })
    }

    fn command(&mut self) -> Traced<Action<'w>> {
        let is_end = |at: usize| match self.rest.get(..=at) {
            Some([.., marker, last]) if last == "+" => marker == "{}",
            Some([.., last]) => last == ";",
            _ => false,
        };
        let end =
            (0..self.rest.len()).position(is_end).ok_or_else(|| unsupported(&"-exec".into()))?;
        let (words, rest) = self.rest.split_at(end);
        // An unknown word could be the `;` that ends the command, with more actions after it.
        if let Some(word) =
            words.iter().find(|word| word.trim_start(&[';', '+', '{', '}']).starts_with(Any))
        {
            return Err(unsupported(word));
        }
        self.rest = rest;
        Ok(Action::Run { words, in_batches: self.next().is_some_and(|end| end == "+") })
    }
}

impl Tracer<'_> {
    pub fn find(&mut self, args: &[Value], launch: Launch) -> Traced<Values> {
        let (options, args) =
            args.split_at(args.iter().take_while(|word| word.is_listed("-[HLPEsxX]")).count());
        let is_root = |word: &&Value| !word.starts_with(Any) && !word.is_listed("-* ( !");
        let (roots, rest) = args.split_at(args.iter().take_while(is_root).count());
        let roots = if roots.is_empty() { &[".".into()][..] } else { roots };
        let follows_links = options.iter().any(|option| option == "-L");
        let mut expression = Expression { rest, follows_links, ..Expression::default() };
        self.view.budget.spend(rest.len().saturating_mul(rest.len()) / 16)?;
        let whole = expression.alternatives(&Test::All(Vec::new()), 0)?;
        if expression.actions.iter().all(|(action, _)| matches!(action, Action::Read(_))) {
            expression.actions.push((Action::Print, whole));
        }
        for root in roots {
            self.check_names_are_no_flags(root)?;
            self.touch(Access::List, launch.folder, root)?;
        }
        let mut printed = Values::new();
        for (action, filter) in &expression.actions {
            let found: Vec<Value> = roots
                .iter()
                .flat_map(|root| self.found_below(root, filter, &expression, launch))
                .collect();
            match action {
                Action::Print => printed.extend(found),
                Action::Describe => printed.extend(value::any()),
                Action::Read(path) => self.touch(Access::List, launch.folder, path)?,
                Action::Write(path) => self.touch(Access::Write, launch.folder, path)?,
                Action::Delete => found
                    .iter()
                    .try_for_each(|path| self.touch(Access::RemoveMatches, launch.folder, path))?,
                Action::Run { words, in_batches } => {
                    let filled = |path: &Value| {
                        words.iter().map(|word| word.replace("{}", path)).collect::<Vec<_>>()
                    };
                    let mut expansions: Vec<_> = found.iter().map(filled).collect();
                    if let Some((_, start)) = words.split_last().filter(|_| *in_batches) {
                        expansions
                            .push(start.iter().chain(&found).chain(&found).cloned().collect());
                        let listed = found.iter().filter(|path| !path.is_known());
                        self.matched.extend(listed.map(|path| (path.clone(), true)));
                    }
                    for words in &expansions {
                        let output = self.launch(Launch { words, input: &value::any(), ..launch });
                        printed.extend(value::lines(&output));
                    }
                }
            }
        }
        Ok(value::some_of(&printed))
    }

    /// The root if it may pass the filter, and a stand-in for everything below it that does.
    fn found_below(
        &mut self,
        root: &Value,
        filter: &Test,
        expression: &Expression,
        launch: Launch,
    ) -> Vec<Value> {
        let folder = launch.folder.join_path(root);
        let is_folder =
            self.view.stays_folder(folder.lossy_path()) && !folder.lossy_path().is_symlink();
        let kind = if is_folder { EntryKind::Folder } else { EntryKind::New };
        let entry = Entry { path: root.lossy().to_owned(), kind };
        let is_plain = root.known().is_some_and(|root| !root.ends_with('/'));
        let skips_root =
            expression.skips_roots || (is_plain && filter.on("", &entry) == Some(false));
        let name = self.name_from(Listing {
            folder,
            spelled: entry.path,
            filter: if root.is_known() { filter.clone() } else { Test::Unknown },
            follows_links: expression.follows_links,
            altered: false,
        });
        let below = root.part(root.lossy().trim_end_matches('/')) + "/" + name;
        if skips_root { vec![below] } else { vec![root.clone(), below] }
    }
}

//! Shells, `env` and `xargs`, which run a command that they put together.

use crate::guard::effects::value::{self, Any, Value, Values};
use crate::guard::effects::{Arguments, Effect, Launch, State, Traced, Tracer, refusal, refuse_if};
use crate::guard::policy::Action;
use crate::guard::policy::builtin::RELIED_ON_VARIABLES;
use crate::guard::shell::Dialect;

impl Tracer<'_> {
    /// None for a script on disk, which the rule's roles cover.
    pub fn shell_program(
        &mut self,
        arguments: &Arguments,
        launch: Launch,
    ) -> Option<Traced<Values>> {
        let is_posix =
            launch.words.first().is_some_and(|path| path.base_name().is_listed("sh dash"));
        let dialect = if is_posix { Dialect::Posix } else { Dialect::Bash };
        let mut state = State::starting_in(launch.folder);
        for (name, values) in launch.variables {
            state.variables.insert(name.lossy().to_owned(), values.clone());
        }
        let reads_input =
            arguments.operands.iter().all(|word| word == "-") && !arguments.has("-c -n");
        if reads_input && self.policy.is_sandboxed() {
            return Some(self.shell_input(launch, dialect, &state));
        }
        let (code, parameters) =
            arguments.operands.split_first().filter(|_| arguments.has("-c"))?;
        // xargs, `find -exec ... +` or a substitution can shift the later parameters.
        let is_certain =
            |word: &&Value| self.matched.get(*word) != Some(&true) && !word.contains(Any);
        let fixed = parameters.iter().position(|word| !word.is_known()).map_or(10, |at| at + 1);
        for (index, word) in parameters.iter().take(fixed).take_while(is_certain).enumerate() {
            state.variables.insert(index.to_string(), value::one(word));
        }
        Some(
            self.check_order_is_certain(std::slice::from_ref(code))
                .and_then(|()| self.shell(code, dialect, state)),
        )
    }

    pub fn env(&mut self, arguments: &Arguments, launch: Launch) -> Traced<Values> {
        if let Some(name) = arguments
            .values("-u")
            .find(|name| name.is_listed(RELIED_ON_VARIABLES) || !name.is_known())
        {
            self.emit(Effect::Steers(name.to_owned()));
        }
        refuse_if(
            arguments.operands.first().is_some_and(|word| word == "-"),
            "`env -` empties the environment, and so moves `~`",
            "Use `env -u NAME`.",
        )?;
        let assigned = arguments.operands.iter().map_while(|word| word.split_once("="));
        let mut variables: Vec<_> = assigned.map(|(name, text)| (name, value::one(text))).collect();
        let words = arguments.operands.get(variables.len()..).unwrap_or_default();
        if words.is_empty() {
            self.does_with_advice(
                Action::Secret,
                "Print the one variable that you need: `printenv NAME`.",
            );
        }
        variables.splice(0..0, launch.variables.iter().cloned());
        Ok(self.launch_with_variables(Launch { words, variables: &variables, ..launch }))
    }

    pub fn xargs(&mut self, arguments: &Arguments, launch: Launch) -> Traced<Values> {
        let (echo, braces) = ([Value::from("echo")], Value::from("{}"));
        let command = if arguments.operands.is_empty() { &echo[..] } else { &arguments.operands };
        let marker = arguments.values("-I").last().or(arguments.values("-i").last());
        let marker = marker.or(arguments.has("-i").then_some(&braces));
        let by_line = marker.is_some() || arguments.has("-0 -d");
        let mut items = Values::new();
        for line in value::lines(launch.input) {
            // Quotes and blanks change how xargs splits a line.
            let is_plain =
                !line.contains(['"', '\'', '\\']) && (!by_line || !line.contains([' ', '\t']));
            let splits_lines =
                arguments.values("-d").all(|delimiter| delimiter == "\\n" || delimiter == "\n");
            match is_plain && splits_lines && !arguments.has("-a") && !line.contains(Any) {
                true => items.extend(line.words()),
                false => items.extend(value::any()),
            }
        }
        let items = if arguments.has("-a") { value::any() } else { value::bounded(items) };
        let mut expansions: Vec<Vec<Value>> = Vec::new();
        let has_batches =
            arguments.values("-n").chain(arguments.values("-L")).any(|count| count != "1");
        match marker {
            Some(marker) if marker.is_empty() || !marker.is_known() || has_batches => {
                return Err(refusal(
                    "the guard does not follow this form of `xargs`",
                    "Write `xargs -I{} COMMAND {}`.",
                ));
            }
            Some(marker) => {
                // An unknown part may complete the marker.
                let fill = |word: &Value, item: &Value| {
                    if word.contains(Any) { Any.into() } else { word.replace(marker.lossy(), item) }
                };
                expansions.extend(
                    items.iter().map(|item| command.iter().map(|word| fill(word, item)).collect()),
                );
            }
            None => {
                expansions.push(command.to_vec());
                expansions.extend(
                    items.iter().map(|item| command.iter().chain([item]).cloned().collect()),
                );
                if arguments.values("-n").last().is_none_or(|count| count != "1") {
                    expansions.push(command.iter().chain(&items).chain(&items).cloned().collect());
                    for text in launch.input.iter().filter(|text| text.is_known() && !by_line) {
                        expansions.push(command.iter().cloned().chain(text.words()).collect());
                    }
                    let shaped = items.iter().filter(|item| !item.contains(Any));
                    self.matched.extend(shaped.map(|item| (item.clone(), true)));
                }
            }
        }
        let input = value::any();
        let outputs: Values = expansions
            .iter()
            .flat_map(|words| self.launch(Launch { words, input: &input, ..launch }))
            .collect();
        Ok(value::some_of(&value::lines(&outputs)))
    }
}

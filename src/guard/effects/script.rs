//! Follows a script's control flow, taking every branch.

use super::languages::conditions::check_double_brackets;
use super::value::{self, Value, Values};
use super::{Access, Effect, Flow, Launch, Origin, State, Traced, Tracer, refusal, refuse_if};
use crate::guard::shell::{
    self, Command, Dialect, Form, Join, List, Pipeline, Redirect, Script, Word,
};

/// After this many iterations, whatever still changes counts as unknown.
const EXACT_ITERATIONS: usize = 2;

fn parse(code: &Value, dialect: Dialect) -> Traced<Script> {
    refuse_if(
        !code.is_known_but_numbers(),
        "a shell would run text that is not known in advance",
        "Write the command out, or pass the value as an argument: sh -c 'cat \"$1\"' _ VALUE.",
    )?;
    shell::parse(code.lossy(), dialect).map_err(|error| {
        let near = code.slice(error.at..).shown();
        let place = if near.is_empty() { "at its end".into() } else { format!("before `{near}`") };
        refusal(
            format!("the guard cannot read {} {place}", error.problem),
            "Write it in plain shell: commands, pipes, redirects, loops and conditionals.",
        )
    })
}

impl Tracer<'_> {
    pub fn shell(&mut self, code: &Value, dialect: Dialect, state: State) -> Traced<Values> {
        Ok(self.shell_flow(code, dialect, state)?.output)
    }

    pub fn shell_flow(&mut self, code: &Value, dialect: Dialect, state: State) -> Traced<Flow> {
        self.view.budget.spend_on_text(code.size())?;
        let script =
            parse(code, dialect).inspect_err(|_| self.emit(Effect::Opaque(code.clone())))?;
        self.nested(|tracer| {
            tracer.origin = Origin::whole(code.lossy());
            Ok(tracer.script(&script, state, &value::any()))
        })
    }

    pub fn substitution(&mut self, script: &Script, state: &State) -> Traced<Values> {
        let captured = std::mem::replace(&mut self.captured, true);
        let output =
            self.nested(|tracer| Ok(tracer.script(script, state.clone(), &value::any()).output));
        self.captured = captured;
        Ok(output?.iter().map(|text| text.part(text.lossy().trim_end_matches('\n'))).collect())
    }

    fn script(&mut self, script: &Script, state: State, input: &Values) -> Flow {
        let mut flow = Flow::silent(state);
        for list in script {
            let printed = std::mem::take(&mut flow.output);
            let before = flow.ended();
            flow = if list.background {
                self.list(list, before.clone(), input);
                Flow::unknown(before)
            } else {
                self.list(list, before, input)
            };
            flow.output = self.printed_after(&printed, &flow.output);
        }
        flow
    }

    fn printed_after(&self, earlier: &Values, later: &Values) -> Values {
        let size = value::size(earlier) + value::size(later);
        match self.captured && self.view.budget.spend_on_text(size).is_ok() {
            true => value::followed_by(earlier, later),
            false => value::any(),
        }
    }

    fn list(&mut self, list: &List, state: State, input: &Values) -> Flow {
        let mut flow = self.pipeline(&list.first, state, input);
        for (join, pipeline) in &list.rest {
            // `a || b` is `!(!a && !b)`.
            let is_or = *join == Join::Or;
            let left = flow.negated_if(is_or);
            let mut right = self.pipeline(pipeline, left.succeeded, input).negated_if(is_or);
            right.output = self.printed_after(&left.output, &right.output);
            if left.failed.reachable {
                right.output.extend(left.output);
            }
            right.failed = right.failed.or(&left.failed);
            flow = right.negated_if(is_or);
        }
        flow
    }

    fn pipeline(&mut self, pipeline: &Pipeline, state: State, input: &Values) -> Flow {
        let Some((last, earlier)) = pipeline.commands.split_last() else {
            return Flow::silent(state);
        };
        let captured = std::mem::replace(&mut self.captured, true);
        let mut piped = None;
        for command in earlier {
            piped =
                Some(self.command(command, state.clone(), piped.as_ref().unwrap_or(input)).output);
        }
        self.captured = captured;
        let flow = match &piped {
            None => self.command(last, state, input),
            // zsh runs the last command in the shell itself, and bash does not.
            Some(piped) => {
                let mut flow = self.command(last, state.clone(), piped);
                let output = std::mem::take(&mut flow.output);
                Flow::either_way(flow.ended().or(&state), output)
            }
        };
        flow.negated_if(pipeline.negated)
    }

    fn command(&mut self, command: &Command, state: State, input: &Values) -> Flow {
        if self.exhausted {
            return Flow::unknown(state);
        }
        let outer = self.origin.clone();
        self.origin =
            Origin { text: outer.text.clone(), span: command.span.clone(), ..Origin::default() };
        let traced = self.redirected(command, &state, input);
        if traced.is_err() {
            self.emit(Effect::Opaque(Value::from_code(self.origin.part())));
        }
        let flow = self.record(traced).unwrap_or_else(|| Flow::unknown(state));
        self.origin = outer;
        flow
    }

    fn redirected(&mut self, command: &Command, state: &State, input: &Values) -> Traced<Flow> {
        self.view.budget.spend_on_text(state.size())?;
        let (mut own_input, mut files) = (None, Vec::new());
        let (mut output_unknown, mut diverted) = (false, false);
        for redirect in &command.redirects {
            let text = match redirect {
                Redirect::Duplicate => {
                    output_unknown = true;
                    continue;
                }
                Redirect::Write(word) => {
                    let targets = self.file_names(word, state)?;
                    output_unknown |= targets.iter().any(|target| target != "/dev/null");
                    diverted = true;
                    files.extend(targets.into_iter().map(|target| (Access::Write, target)));
                    continue;
                }
                Redirect::Read(word) => match word.as_slice() {
                    [shell::Part { piece: shell::Piece::Pipe(script), .. }] => {
                        self.substitution(script, state)?
                    }
                    _ => {
                        let names = self.file_names(word, state)?;
                        files.extend(names.into_iter().map(|name| (Access::Read, name)));
                        value::any()
                    }
                },
                Redirect::HereString(word) => {
                    value::followed_by(&self.joined(word, state)?, &value::one("\n"))
                }
                Redirect::Heredoc(body) => match body.get() {
                    Some(word) => self.joined(word, state)?,
                    None => value::any(),
                },
            };
            // zsh joins a pipe and several inputs, where bash takes the last.
            own_input = Some(if own_input.is_some() { value::any() } else { text });
        }
        let mut flow = self.form(&command.form, state, own_input.as_ref().unwrap_or(input))?;
        self.origin.rule = None;
        // A command whose redirect fails does not run.
        if files.iter().any(|(_, name)| name != "/dev/null") {
            flow.failed = flow.failed.or(state);
        }
        for (access, name) in files {
            for folder in &state.folders {
                let touched = self.touch(access, folder, &name);
                self.record(touched);
            }
        }
        if output_unknown {
            flow.output = value::any();
        } else if diverted {
            flow.output.insert(Value::default());
        }
        Ok(flow)
    }

    fn file_names(&mut self, word: &Word, state: &State) -> Traced<Values> {
        Ok(self.expansions(std::slice::from_ref(word), state)?.into_iter().flatten().collect())
    }

    fn form(&mut self, form: &Form, state: &State, input: &Values) -> Traced<Flow> {
        if let Form::Simple { assignments, words } = form {
            return self.simple(assignments, words, state, input);
        }
        // Commands that share an input can each take part of a line, so known words count as unknown.
        let shaped = input.iter().all(Value::has_no_known_word);
        let input = if shaped { input } else { &value::any() };
        let mut flow = self.nested(|tracer| tracer.compound(form, state, input))?;
        if !matches!(form, Form::Group(_) | Form::Subshell(_) | Form::Test(_)) {
            flow.output = value::any();
        }
        Ok(flow)
    }

    fn compound(&mut self, form: &Form, state: &State, input: &Values) -> Traced<Flow> {
        let ended = match form {
            Form::Simple { .. } => state.clone(),
            Form::Group(body) => return Ok(self.script(body, state.clone(), input)),
            Form::Subshell(body) => {
                let output = self.script(body, state.clone(), input).output;
                return Ok(Flow::either_way(state.clone(), output));
            }
            Form::Test(words) => {
                let words = words.iter().map(|word| self.joined(word, state));
                check_double_brackets(&words.collect::<Traced<Vec<_>>>()?)?;
                state.clone()
            }
            Form::If { branches, otherwise } => {
                let (mut untaken, mut ends) = (state.clone(), Vec::new());
                for (condition, body) in branches {
                    let tested = self.script(condition, untaken, input);
                    ends.push(self.script(body, tested.succeeded, input).ended());
                    untaken = tested.failed;
                }
                ends.iter().fold(self.script(otherwise, untaken, input).ended(), State::or)
            }
            Form::Case { subject, arms } => {
                self.joined(subject, state)?;
                let mut ended = state.clone();
                for (patterns, body) in arms {
                    for pattern in patterns {
                        self.joined(pattern, state)?;
                    }
                    ended = ended.or(&self.script(body, state.clone(), input).ended());
                }
                ended
            }
            Form::While { until, condition, body } => self.repeat(state, |tracer, state| {
                let tested = tracer.script(condition, state, input).negated_if(*until);
                tracer.script(body, tested.succeeded, input).ended().or(&tested.failed)
            }),
            Form::For { name, values, body } => {
                let mut items: Values =
                    self.expansions(values, state)?.into_iter().flatten().collect();
                if items.is_empty() {
                    items = value::any();
                }
                self.repeat(state, |tracer, state| {
                    items.iter().fold(state.clone(), |ended, item| {
                        let mut turn = state.clone();
                        tracer.assign(name, value::one(item), &mut turn);
                        ended.or(&tracer.script(body, turn, input).ended())
                    })
                })
            }
        };
        Ok(Flow::silent(ended))
    }

    fn repeat(&mut self, start: &State, mut turn: impl FnMut(&mut Self, State) -> State) -> State {
        let mut state = start.clone();
        for turns in 1.. {
            let mut next = turn(self, state.clone()).or(&state);
            if let Some(jumped) = &self.jumps {
                next = next.or(jumped);
            }
            if turns > EXACT_ITERATIONS {
                next.forget_changes_since(&state);
            }
            if next == state || self.exhausted {
                break;
            }
            state = next;
        }
        state
    }

    fn simple(
        &mut self,
        assignments: &[(String, Word)],
        words: &[Word],
        state: &State,
        input: &Values,
    ) -> Traced<Flow> {
        if let Some(flow) = self.export(words, state)?.filter(|_| assignments.is_empty()) {
            return Ok(flow);
        }
        let expansions = self.expansions(words, state)?;
        let (mut assigned, mut variables) = (state.clone(), Vec::new());
        for (name, word) in assignments {
            let values = self.concatenate(word, &assigned, true)?;
            assigned.variables.insert(name.clone(), values.clone());
            variables.push((Value::from(name.as_str()), values));
        }
        let mut flows = Vec::new();
        for words in &expansions {
            if words.is_empty() {
                let mut state = state.clone();
                for (name, values) in &variables {
                    self.assign(name.lossy(), values.clone(), &mut state);
                }
                flows.push(Flow::silent(state));
                continue;
            }
            let launch = Launch { words, folder: &Value::default(), input, variables: &variables };
            let traced = self.builtin(launch, state);
            flows.push(match self.record(traced) {
                Some(Some(flow)) => flow,
                None => Flow::unknown(state.clone()),
                Some(None) => {
                    let run = |folder| self.launch_with_variables(Launch { folder, ..launch });
                    let outputs = state.folders.iter().flat_map(run).collect();
                    Flow::either_way(state.clone(), value::bounded(outputs))
                }
            });
        }
        Ok(flows.into_iter().reduce(Flow::or).unwrap_or_else(|| Flow::silent(state.clone())))
    }
}

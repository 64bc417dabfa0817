//! Code that is not in a file. Shell text is judged as such; other code only a sandbox can contain.

use super::value::{self, Any, Value, Values};
use super::{Effect, Flow, Launch, State, Traced, Tracer, refuse_if};
use crate::guard::policy::builtin::SHELL_PROGRAMS;
use crate::guard::policy::{Action, is_listed};
use crate::guard::shell::Dialect;

impl Tracer<'_> {
    /// Code in another language than the shell's.
    pub fn inline_code(&mut self, launch: Launch) -> Traced<()> {
        self.does(Action::Code);
        self.like_a_script(launch)
    }

    /// In a sandbox, inline code may run wherever a script on disk may.
    pub fn like_a_script(&mut self, launch: Launch) -> Traced<()> {
        if !self.policy.is_sandboxed() {
            self.emit(Effect::Opaque(launch.text()));
            return Ok(());
        }
        self.does(Action::Build);
        self.run_project_code(launch)
    }

    /// Shell text that the guard does not follow.
    pub fn hidden_commands(&mut self, launch: Launch) {
        let why = "it runs shell commands that the guard cannot check";
        self.does_because(Action::Inline, why, Some("Run those commands directly."));
        self.emit(Effect::Opaque(launch.text()));
    }

    /// A script that comes from standard input or another stream.
    pub fn streamed_script(&mut self, launch: Launch) -> Traced<()> {
        if self.origin.rule.as_ref().is_some_and(|rule| is_listed(SHELL_PROGRAMS, &rule.0)) {
            self.hidden_commands(launch);
            return Ok(());
        }
        self.inline_code(launch)
    }

    /// `bash <<END`, or `echo ls | sh`.
    pub fn shell_input(
        &mut self,
        launch: Launch,
        dialect: Dialect,
        state: &State,
    ) -> Traced<Values> {
        self.does(Action::Code);
        for code in launch.input {
            self.shell(code, dialect, state.clone())?;
        }
        Ok(value::any())
    }

    pub fn eval(&mut self, launch: Launch, state: &State) -> Traced<Flow> {
        let has_flag = launch.args().first().is_some_and(|word| word.starts_with('-'));
        refuse_if(
            has_flag || !launch.variables.is_empty(),
            "the guard does not follow this form of `eval`",
            "Write the command out, without `eval`.",
        )?;
        self.does(Action::Code);
        self.shell_flow(&value::join_words(launch.args()), Dialect::Bash, state.clone())
    }

    /// The handler runs later, when the folder and the variables may be anything.
    pub fn trap(&mut self, handler: Option<&Value>) -> Traced<()> {
        let Some(code) = handler.filter(|code| *code != "-") else { return Ok(()) };
        // In `trap "kill $!" EXIT`, the shell has filled in a number.
        let code = code.fill_kind(value::Unknown::Job, value::Number);
        self.shell(&code, Dialect::Bash, State::starting_in(&Any.into())).map(drop)
    }
}

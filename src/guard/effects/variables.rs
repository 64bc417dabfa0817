//! Shell and environment variables: their values, and which of them a command may set.

use super::value::{self, Any, Number, Unknown, Value, Values};
use super::{Effect, Launch, State, Tracer, refusal};
use crate::guard::policy::Action;
use crate::guard::policy::builtin::{
    HARMLESS_SETTINGS, HARMLESS_VARIABLES, PORT_VARIABLES, SECRET_VARIABLES, STEERING_VARIABLES,
};

#[derive(PartialEq)]
pub enum Kind {
    Harmless,
    Steering,
    /// It could change what a known program does, so only project code may get it.
    Unknown,
}

impl Tracer<'_> {
    pub fn variable(&mut self, name: &str, state: &State) -> Values {
        match name {
            "PWD" => state.folders.clone(),
            _ if let Some(values) = state.variables.get(name) => values.clone(),
            "HOME" => value::one(self.home()),
            "TMPDIR" if let Some(tmp) = self.place.tmp.first() => value::one(tmp),
            "PATH" => value::one(Unknown::InitialPath),
            "USER" | "LOGNAME" => value::one(Unknown::Name),
            "!" => value::one(Unknown::Job),
            "?" | "$" | "#" | "RANDOM" | "SECONDS" | "LINENO" | "UID" | "PPID" => {
                value::one(Number)
            }
            _ if self.is_port(name) => Values::from([Number.into(), Value::default()]),
            _ => {
                // Any other name is probably the script's own, set on another branch.
                if std::env::var_os(name).is_some() || name == name.to_uppercase() {
                    self.check_not_secret(&name.into());
                }
                value::any()
            }
        }
    }

    /// Whether the variable holds what the sandbox gave it: a server's port, or nothing.
    fn is_port(&self, name: &str) -> bool {
        let name = Value::from(name);
        self.policy.is_sandboxed()
            && name.is_listed(PORT_VARIABLES)
            && !self.assigned.contains_key(&name)
    }

    fn remember(&mut self, name: &Value, values: &Values) {
        if self.policy.is_sandboxed() {
            self.assigned.entry(name.clone()).or_default().extend(values.iter().cloned());
        }
    }

    pub fn check_not_secret(&mut self, name: &Value) {
        if name.is_listed(SECRET_VARIABLES) || name.contains(Any) {
            self.does(Action::Secret);
        }
    }

    pub fn kind_of(&self, name: &Value, values: &Values) -> Kind {
        let is_plain = |text: &Value| !text.contains(['$', '`']) && !text.contains(Any);
        let is_trusted =
            |entry: Value| entry.is(Unknown::InitialPath) || self.is_program_folder(&entry);
        let harmless = match name.known() {
            Some("PATH") => values.iter().flat_map(|path| path.split(&[':'])).all(is_trusted),
            _ if name.is_listed(HARMLESS_VARIABLES) => values.iter().all(is_plain),
            _ => values.iter().all(|text| (name.clone() + "=" + text).is_listed(HARMLESS_SETTINGS)),
        };
        if harmless || self.policy.settings.variables.iter().any(|pattern| name.is_listed(pattern))
        {
            Kind::Harmless
        } else if name.is_listed(STEERING_VARIABLES) || !name.is_known() {
            Kind::Steering
        } else {
            Kind::Unknown
        }
    }

    pub fn assign(&mut self, name: &str, values: Values, state: &mut State) {
        match self.kind_of(&name.into(), &values) {
            Kind::Steering => self.emit(Effect::Steers(name.into())),
            // The shell got it from the environment, so every later program sees the new value.
            Kind::Unknown if std::env::var_os(name).is_some() => self.export_unknown(name),
            _ => {}
        }
        self.remember(&name.into(), &values);
        state.variables.insert(name.to_owned(), values);
    }

    pub fn export_unknown(&mut self, name: &str) {
        let why = format!("`{name}` could make a later program run code");
        self.does_because(Action::Build, &why, Some("Run it without that variable."));
    }

    pub fn launch_with_variables(&mut self, launch: Launch) -> Values {
        let start = self.findings.len();
        launch.variables.iter().for_each(|(name, values)| self.remember(name, values));
        let output = self.launch(launch);
        let mut found = self.findings.iter().skip(start);
        let builds = found.any(|finding| matches!(finding.effect, Effect::Does(Action::Build, _)));
        for (name, values) in launch.variables {
            match self.kind_of(name, values) {
                Kind::Harmless => {}
                Kind::Steering => self.emit(Effect::Steers(name.clone())),
                Kind::Unknown if builds => {}
                Kind::Unknown => {
                    let name = name.lossy();
                    let why = format!("the guard does not know what `{name}` does to this program");
                    let refused = refusal(why, "Run it without the variable.");
                    self.emit(Effect::Refused(refused.with_setting("variables", name)));
                }
            }
        }
        output
    }
}

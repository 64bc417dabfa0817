//! What the shell may remember at one point of a script.

use std::collections::BTreeMap;

use super::value::{self, Value, Values};

#[derive(Clone, PartialEq)]
pub struct State {
    pub folders: Values,
    /// A missing variable may hold anything.
    pub variables: BTreeMap<String, Values>,
    /// Code that cannot be reached is still judged, but does not affect later state.
    pub reachable: bool,
}

impl State {
    pub fn starting_in(folder: &Value) -> Self {
        Self { folders: value::one(folder), variables: BTreeMap::new(), reachable: true }
    }

    pub fn unreachable(mut self) -> Self {
        self.reachable = false;
        self
    }

    /// The state after either of two branches.
    pub fn or(mut self, other: &Self) -> Self {
        if self.reachable != other.reachable {
            return if self.reachable { self } else { other.clone() };
        }
        let union = |own: &mut Values, others: &Values| {
            own.extend(others.iter().cloned());
            *own = value::bounded(std::mem::take(own));
        };
        union(&mut self.folders, &other.folders);
        self.variables.retain(|name, own| {
            other.variables.get(name).map(|others| union(own, others)).is_some()
        });
        self
    }

    /// Makes whatever changed unknown, so that tracing a loop ends.
    pub fn forget_changes_since(&mut self, earlier: &Self) {
        if self.folders != earlier.folders {
            self.folders = value::any();
        }
        self.variables.retain(|name, own| earlier.variables.get(name) == Some(own));
    }

    pub fn size(&self) -> usize {
        self.variables.values().flatten().chain(&self.folders).map(|value| value.size() + 16).sum()
    }
}

pub struct Flow {
    pub succeeded: State,
    pub failed: State,
    pub output: Values,
}

impl Flow {
    pub fn either_way(state: State, output: Values) -> Self {
        Self { succeeded: state.clone(), failed: state, output }
    }

    pub fn silent(state: State) -> Self {
        Self::either_way(state, value::one(""))
    }

    pub fn unknown(state: State) -> Self {
        Self::either_way(state, value::any())
    }

    pub fn negated_if(mut self, negated: bool) -> Self {
        if negated {
            std::mem::swap(&mut self.succeeded, &mut self.failed);
        }
        self
    }

    pub fn or(mut self, other: Self) -> Self {
        self.output.extend(other.output);
        Self {
            succeeded: self.succeeded.or(&other.succeeded),
            failed: self.failed.or(&other.failed),
            output: value::bounded(self.output),
        }
    }

    pub fn ended(self) -> State {
        self.succeeded.or(&self.failed)
    }
}

//! Tries every query of a `.graphql` file on a server, for `agw-run doctor`.

use graphql_parser::query::OperationDefinition::Query;
use graphql_parser::query::{Definition, Type};
use serde_json::{Map, Value, json};

use super::{ApiError, Client, FieldError, Operation};

/// Starts the comment above each query.
const PURPOSE: &str = "# Needed for ";

/// A read that fails, and what it is needed for.
#[derive(Debug)]
pub struct Gap {
    pub cause: String,
    pub needed_for: String,
}

impl Gap {
    pub fn new(cause: impl ToString, needed_for: &str) -> Self {
        Self { cause: cause.to_string(), needed_for: needed_for.into() }
    }
}

impl Client {
    /// A server checks a query against its schema before it looks anything up. So made-up
    /// arguments will do, also for the later pages of lists that nothing is long enough to have.
    pub fn try_queries(&self, file: &str) -> Vec<Gap> {
        let mut gaps = Vec::new();
        for (name, needed_for, variables) in queries(file) {
            let errors = match self.query::<Value>(&Operation::new(file, name), variables) {
                Ok(answer) => {
                    let refusals = answer.errors.iter().filter(|error| error.refuses_the_query());
                    refusals.map(FieldError::to_api_error).collect()
                }
                // Linear's way to say that an argument names nothing.
                Err(ApiError::Status { code: 400, .. }) => Vec::new(),
                Err(error) => vec![error],
            };
            gaps.extend(errors.iter().map(|error| Gap::new(error, needed_for)));
        }
        gaps
    }
}

/// Each query's name, what it is needed for, and a value for each variable that must have one.
fn queries<'a>(file: &'a str) -> Vec<(&'a str, &'a str, Value)> {
    let document = graphql_parser::parse_query::<&str>(file).expect("built-in GraphQL parses");
    let describe = |definition: Definition<'a, &'a str>| {
        let Definition::Operation(Query(query)) = definition else { return None };
        let comment = query.position.line.checked_sub(2).and_then(|at| file.lines().nth(at));
        let mut variables = Map::new();
        for variable in query.variable_definitions {
            let Type::NonNullType(inner) = variable.var_type else { continue };
            let value = match *inner {
                Type::NamedType("Int") => json!(1),
                Type::NamedType("NoteID") => json!("gid://gitlab/Note/0"),
                _ => json!("0"),
            };
            variables.insert(variable.name.into(), value);
        }
        Some((
            query.name?,
            comment.and_then(|it| it.strip_prefix(PURPOSE)).unwrap_or_default(),
            variables.into(),
        ))
    };
    document.definitions.into_iter().filter_map(describe).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_query_says_what_it_is_needed_for() {
        for file in [
            include_str!("../forge/github/queries.graphql"),
            include_str!("../forge/gitlab/queries.graphql"),
            include_str!("../tracker/linear.graphql"),
        ] {
            let queries = super::queries(file);
            assert_eq!(queries.len(), file.matches("\nquery ").count());
            queries.iter().for_each(|(name, purpose, _)| assert!(!purpose.is_empty(), "{name}"));
        }
    }
}

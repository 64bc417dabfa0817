//! Operations cut out of a `.graphql` file, and the answers to them.

use std::collections::BTreeMap;

use graphql_parser::query::OperationDefinition::{Mutation, Query};
use graphql_parser::query::{Definition, Selection};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{ApiError, ApiResult};
use crate::common::text;

/// One named operation with the fragments that it uses.
#[derive(Clone, Debug)]
pub struct Operation {
    name: String,
    text: String,
    pub(super) is_query: bool,
}

impl Operation {
    /// # Panics
    /// If `file` lacks the operation. Both are compiled in, so any test of the call finds that.
    pub fn new(file: &str, name: &str) -> Self {
        let document = graphql_parser::parse_query::<&str>(file).expect("built-in GraphQL parses");
        let found = document.definitions.iter().find_map(|definition| match definition {
            Definition::Operation(Query(it)) if it.name == Some(name) => {
                Some((it.to_string(), &it.selection_set, true))
            }
            Definition::Operation(Mutation(it)) if it.name == Some(name) => {
                Some((it.to_string(), &it.selection_set, false))
            }
            _ => None,
        });
        let (mut text, selections, is_query) = found.expect("built-in GraphQL has the operation");
        let mut unused = BTreeMap::new();
        for definition in &document.definitions {
            if let Definition::Fragment(fragment) = definition {
                unused.insert(fragment.name, fragment);
            }
        }
        let mut unread = vec![selections];
        while let Some(selections) = unread.pop() {
            for selection in &selections.items {
                match selection {
                    Selection::Field(field) => unread.push(&field.selection_set),
                    Selection::InlineFragment(inline) => unread.push(&inline.selection_set),
                    Selection::FragmentSpread(spread) => {
                        if let Some(fragment) = unused.remove(spread.fragment_name) {
                            text += &fragment.to_string();
                            unread.push(&fragment.selection_set);
                        }
                    }
                }
            }
        }
        Self { name: name.to_owned(), text, is_query }
    }

    pub(super) fn body(&self, variables: &Value) -> Value {
        json!({"query": self.text, "operationName": self.name, "variables": variables})
    }
}

/// Data, and the errors of the fields that came back null.
#[derive(Debug)]
pub struct Answer<T> {
    pub data: T,
    pub errors: Vec<FieldError>,
}

impl<T> Answer<T> {
    /// The data, if no part of it is missing.
    pub fn whole(self) -> ApiResult<T> {
        self.errors.first().map_or(Ok(self.data), |error| Err(error.to_api_error()))
    }
}

pub fn part<T: DeserializeOwned>(data: &Value, pointer: &str) -> ApiResult<T> {
    T::deserialize(data.pointer(pointer).unwrap_or_default()).map_err(ApiError::bad_answer)
}

/// One field of each node.
pub fn texts(page: Option<Page<Value>>, field: &str) -> Vec<String> {
    let nodes = page.into_iter().flat_map(Page::into_nodes);
    nodes.filter_map(|node| node[field].as_str().map(str::to_owned)).collect()
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct FieldError {
    pub message: String,
    #[serde(rename = "type")]
    kind: Value,
    extensions: Value,
    path: Value,
}

impl FieldError {
    /// Whether GitHub's `type`, or Linear's `extensions.code` or `extensions.type`, is `code`.
    pub fn has_code(&self, code: &str) -> bool {
        [&self.kind, &self.extensions["code"], &self.extensions["type"]]
            .iter()
            .any(|value| value.as_str().is_some_and(|text| text.eq_ignore_ascii_case(code)))
    }

    /// GitLab and GitHub give its name apart. Linear has it only in the message.
    fn unknown_field(&self) -> Option<&str> {
        let in_message = || self.message.strip_prefix("Cannot query field \"")?.split('"').next();
        let is_it = self.has_code("undefinedField");
        self.extensions["fieldName"].as_str().filter(|_| is_it).or_else(in_message)
    }

    /// The server would answer so whatever the variables were.
    pub(super) fn refuses_the_query(&self) -> bool {
        const CODES: [&str; 7] = [
            "argumentNotAccepted",
            "argumentLiteralsIncompatible",
            "undefinedType",
            "variableMismatch",
            "variableRequiresValidType",
            "GRAPHQL_VALIDATION_FAILED",
            "INSUFFICIENT_SCOPES",
        ];
        self.unknown_field().is_some()
            || CODES.iter().any(|code| self.has_code(code))
            || self.message.contains("exceeds max complexity")
    }

    pub fn is_under(&self, field: &str) -> bool {
        self.path.as_array().is_some_and(|path| path.iter().any(|step| step == field))
    }

    pub fn to_api_error(&self) -> ApiError {
        if self.has_code("NOT_FOUND") {
            ApiError::NotFound
        } else if let Some(name) = self.unknown_field() {
            ApiError::UnknownField(text::one_line(name, 80))
        } else {
            ApiError::bad_answer(&self.message)
        }
    }
}

/// One page of a connection. A node that the token may not see is null.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Page<T> {
    #[serde(default)]
    page_info: PageInfo,
    nodes: Option<Vec<Option<T>>>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct PageInfo {
    has_next_page: bool,
    end_cursor: Option<String>,
}

impl<T> Page<T> {
    pub fn next_cursor(&self) -> Option<String> {
        self.page_info.end_cursor.clone().filter(|_| self.page_info.has_next_page)
    }

    pub fn first(&self) -> Option<&T> {
        self.nodes.iter().flatten().flatten().next()
    }

    pub fn into_nodes(self) -> impl Iterator<Item = T> {
        self.nodes.into_iter().flatten().flatten()
    }

    pub fn and_the_rest(mut self, after: impl Fn(&str) -> ApiResult<Self>) -> ApiResult<Vec<T>> {
        let mut nodes = Vec::new();
        for _ in 0..super::MOST_PAGES {
            let next = self.next_cursor();
            nodes.extend(self.into_nodes());
            match next {
                Some(cursor) => self = after(&cursor)?,
                None => return Ok(nodes),
            }
        }
        Err(super::too_many_pages())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_operation_carries_only_its_own_fragments() {
        let file = "query A { ...a ...a } mutation B { ...c }
            fragment a on T { x { ... on U { ...b } } } fragment b on U { y } fragment c on T { z }";
        let query = Operation::new(file, "A");
        assert!(query.is_query && !Operation::new(file, "B").is_query);
        let counts = ["fragment a", "fragment b", "fragment c", "mutation"]
            .map(|part| query.text.matches(part).count());
        assert_eq!(counts, [1, 1, 0, 0]);
    }
}

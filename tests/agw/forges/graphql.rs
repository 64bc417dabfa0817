//! Enough of a GraphQL executor that a stand-in answers the query it was really sent.

use graphql_parser::query::{
    Definition, Document, OperationDefinition, Selection, SelectionSet, TypeCondition,
    Value as Literal,
};
use serde_json::{Map, Value, json};

/// Gives a field that the object does not hold itself, from (object, field, arguments).
/// None means that there is no such field.
pub type Resolver<'a> = dyn FnMut(&Value, &str, &Value) -> Option<Value> + 'a;

const LARGEST_PAGE: u64 = 100;

/// A list that is paged by the `first`, `last` and `after` of the field that holds it.
pub fn connection(nodes: impl IntoIterator<Item = Value>) -> Value {
    json!({"__all": nodes.into_iter().collect::<Vec<_>>()})
}

/// A field that comes back null, with an entry in `errors`.
pub fn failure(kind: &str, message: &str) -> Value {
    json!({"__error": {"type": kind, "message": message}})
}

/// The answer to a document that names one of the `missing` fields. As in graphql-ruby, which both
/// forges use, nothing of it is executed.
pub fn refuse_unknown(request: &Value, missing: &[&str]) -> Option<Value> {
    let mut words = request["query"].as_str()?.split(|c: char| !c.is_alphanumeric());
    let name = words.find(|word| missing.contains(word))?;
    Some(json!({"errors": [{
        "message": format!("Field '{name}' doesn't exist on type 'Some'"),
        "extensions": {"code": "undefinedField", "typeName": "Some", "fieldName": name},
    }]}))
}

pub fn execute(request: &Value, page_size: usize, resolve: &mut Resolver) -> Value {
    let text = request["query"].as_str().expect("a query");
    let document = graphql_parser::parse_query::<&str>(text).expect("the query parses");
    let (root, selections) = (document.definitions.iter())
        .find_map(|definition| match definition {
            Definition::Operation(OperationDefinition::Query(query)) => {
                Some(("Query", &query.selection_set))
            }
            Definition::Operation(OperationDefinition::Mutation(mutation)) => {
                Some(("Mutation", &mutation.selection_set))
            }
            _ => None,
        })
        .expect("a named operation");
    let variables = &request["variables"];
    let mut run =
        Run { document: &document, variables, page_size, resolve, path: vec![], errors: vec![] };
    let data = run.complete(json!({"__typename": root}), selections);
    if run.errors.is_empty() {
        json!({"data": data})
    } else {
        json!({"data": data, "errors": run.errors})
    }
}

struct Run<'a, 'q, 'r> {
    document: &'a Document<'q, &'q str>,
    variables: &'a Value,
    page_size: usize,
    resolve: &'a mut Resolver<'r>,
    path: Vec<Value>,
    errors: Vec<Value>,
}

impl<'a, 'q> Run<'a, 'q, '_> {
    fn complete(&mut self, value: Value, selections: &'a SelectionSet<'q, &'q str>) -> Value {
        if let Some(error) = value.get("__error") {
            let mut error = error.clone();
            error["path"] = json!(self.path);
            self.errors.push(error);
            return Value::Null;
        }
        match value {
            Value::Array(items) => (items.into_iter().enumerate())
                .map(|(index, item)| self.below(json!(index), item, selections))
                .collect(),
            Value::Object(_) => {
                let mut fields = Map::new();
                self.select(&value, selections, &mut fields);
                Value::Object(fields)
            }
            scalar => scalar,
        }
    }

    fn below(&mut self, step: Value, value: Value, set: &'a SelectionSet<'q, &'q str>) -> Value {
        self.path.push(step);
        let completed = self.complete(value, set);
        self.path.pop();
        completed
    }

    fn select(
        &mut self,
        object: &Value,
        selections: &'a SelectionSet<'q, &'q str>,
        fields: &mut Map<String, Value>,
    ) {
        for selection in &selections.items {
            match selection {
                Selection::Field(field) => {
                    let arguments = (field.arguments.iter())
                        .map(|(name, value)| (name.to_string(), self.literal(value)))
                        .collect();
                    let value = (object.get(field.name).cloned())
                        .or_else(|| (self.resolve)(object, field.name, &arguments))
                        .unwrap_or_else(|| {
                            failure("undefinedField", &format!("no field {}", field.name))
                        });
                    let key = field.alias.unwrap_or(field.name);
                    let value = self.page(value, &arguments);
                    fields.insert(key.into(), self.below(json!(key), value, &field.selection_set));
                }
                Selection::InlineFragment(inline) => {
                    let applies = |TypeCondition::On(name): &_| object["__typename"] == *name;
                    if inline.type_condition.as_ref().is_none_or(applies) {
                        self.select(object, &inline.selection_set, fields);
                    }
                }
                Selection::FragmentSpread(spread) => {
                    let fragment = self.document.definitions.iter().find_map(|found| match found {
                        Definition::Fragment(it) if it.name == spread.fragment_name => Some(it),
                        _ => None,
                    });
                    self.select(object, &fragment.expect("fragment is sent").selection_set, fields);
                }
            }
        }
    }

    fn page(&self, mut value: Value, arguments: &Value) -> Value {
        let Some(Value::Array(all)) = value.get_mut("__all").map(Value::take) else { return value };
        let asked = arguments["first"].as_u64().or(arguments["last"].as_u64());
        if asked > Some(LARGEST_PAGE) {
            return failure("EXCESSIVE_PAGINATION", "at most 100 records a page");
        }
        let size = (asked.unwrap_or(LARGEST_PAGE) as usize).min(self.page_size);
        let start = match arguments["after"].as_str() {
            _ if arguments["last"].is_u64() => all.len().saturating_sub(size),
            after => after.map_or(0, |cursor| cursor.parse().expect("a cursor of ours")),
        };
        let end = all.len().min(start + size);
        value["totalCount"] = json!(all.len());
        value["pageInfo"] = json!({"hasNextPage": end < all.len(), "endCursor": end.to_string()});
        value["nodes"] = all.into_iter().take(end).skip(start).collect();
        value
    }

    fn literal(&self, literal: &Literal<'q, &'q str>) -> Value {
        match literal {
            Literal::Variable(name) => self.variables[*name].clone(),
            Literal::Int(number) => json!(number.as_i64()),
            Literal::Float(number) => json!(number),
            Literal::String(text) => json!(text),
            Literal::Boolean(flag) => json!(flag),
            Literal::Null => Value::Null,
            Literal::Enum(name) => json!(name),
            Literal::List(items) => items.iter().map(|item| self.literal(item)).collect(),
            Literal::Object(fields) => {
                fields.iter().map(|(name, value)| (name.to_string(), self.literal(value))).collect()
            }
        }
    }
}

//! `gh api` and `glab api`, by method and by GraphQL operation.

use super::graphql;
use crate::guard::effects::value::{Any, Number, Value};
use crate::guard::effects::{Access, Arguments, Launch, Traced, Tracer};
use crate::guard::policy::{Action, is_listed};

fn only_queries(document: &Value) -> bool {
    document.fill_kind(Number, "0").known().is_some_and(graphql::only_reads)
}

impl Tracer<'_> {
    pub fn forge_api(&mut self, arguments: &Arguments, launch: Launch) -> Traced<()> {
        let fields: Vec<_> = arguments
            .values("-f")
            .chain(arguments.values("-F"))
            .map(Value::name_and_value)
            .collect();
        for (_, text) in arguments.values("-F").filter_map(|field| field.split_once("=")) {
            if text.starts_with('@') || text.starts_with(Any) {
                let read = self.touch(Access::Read, launch.folder, &text.trim_start(&['@']));
                self.record(read);
            }
        }
        let method = arguments.values("-X").last().map(|method| method.lossy().to_uppercase());
        let has_body = arguments.has("--input --form");
        let overrides = arguments.values("-H").any(|header| {
            header.lossy().to_lowercase().contains("method") || header.starts_with(Any)
        });
        let endpoint = arguments.operands.first().map_or("", Value::lossy).to_lowercase();
        let reads = match method.as_deref() {
            _ if has_body || overrides || (arguments.operands.len() != 1 && !fields.is_empty()) => {
                false
            }
            None | Some("POST" | "GET") if endpoint.trim_matches('/') == "graphql" => {
                fields.iter().all(|(name, text)| match name.known() {
                    Some("query") => text.as_ref().is_some_and(only_queries),
                    name => name.is_some_and(|name| !name.starts_with("query[")),
                })
            }
            _ if is_listed("graphql[?#]* /graphql[?#]*", &endpoint) => false,
            Some("GET" | "HEAD") => true,
            Some(_) => false,
            None => fields.is_empty(),
        };
        // GitLab returns the values of CI variables.
        let variables = "*projects/*/variables* *groups/*/variables* *admin/ci/variables*";
        let is_elsewhere =
            endpoint.contains("://") && !is_listed("https://api.github.com/*", &endpoint);
        let action = match reads {
            false => Action::ForgeWrite,
            true if is_elsewhere => Action::Send,
            true if is_listed(variables, &endpoint) => Action::Secret,
            true => Action::ForgeRead,
        };
        self.does(action);
        Ok(())
    }
}

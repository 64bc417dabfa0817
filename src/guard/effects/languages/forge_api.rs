//! `gh api` and `glab api`, by method and by GraphQL operation.

use graphql_parser::query::{Definition, OperationDefinition, parse_query};

use crate::guard::effects::arguments::Arguments;
use crate::guard::effects::launch::Launch;
use crate::guard::effects::value::{self, ANY, NUMBER};
use crate::guard::effects::{Access, Effect, Traced, Tracer};
use crate::guard::policy::rule::Action;
use crate::guard::policy::syntax::is_listed;

fn only_queries(document: &str) -> bool {
    let changes = |definition: &Definition<&str>| {
        matches!(
            definition,
            Definition::Operation(
                OperationDefinition::Mutation(_) | OperationDefinition::Subscription(_)
            )
        )
    };
    let text = document.replace(NUMBER, "0");
    !value::has_hole(&text)
        && parse_query::<&str>(&text).is_ok_and(|parsed| !parsed.definitions.iter().any(changes))
}

impl Tracer<'_> {
    pub fn forge_api(&mut self, arguments: &Arguments, launch: Launch) -> Traced<()> {
        let fields: Vec<(&str, &str)> = arguments
            .values("-f")
            .chain(arguments.values("-F"))
            .map(|field| field.split_once('=').unwrap_or((field, "")))
            .collect();
        for file in arguments
            .values("-F")
            .filter_map(|field| field.split_once('='))
            .filter(|(_, text)| text.starts_with(['@', ANY]))
        {
            let read = self.touch(Access::Read, launch.folder, file.1.trim_start_matches('@'));
            self.note(read);
        }
        let method = arguments.values("-X").last().map(str::to_uppercase);
        let has_body = arguments.has("--input --form");
        let overrides = arguments
            .values("-H")
            .any(|header| header.to_lowercase().contains("method") || header.starts_with(ANY));
        let endpoint =
            arguments.operands.first().map(|endpoint| endpoint.to_lowercase()).unwrap_or_default();
        let reads = match method.as_deref() {
            _ if has_body || overrides || (arguments.operands.len() != 1 && !fields.is_empty()) => {
                false
            }
            None | Some("POST" | "GET") if endpoint.trim_matches('/') == "graphql" => {
                let is_query = |(name, text): &(&str, &str)| {
                    if *name == "query" {
                        only_queries(text)
                    } else {
                        !value::has_hole(name) && !name.starts_with("query[")
                    }
                };
                fields.iter().all(is_query)
            }
            _ if is_listed("graphql[?#]* /graphql[?#]*", &endpoint) => false,
            Some("GET" | "HEAD") => true,
            Some(_) => false,
            None => fields.is_empty(),
        };
        let action = match reads {
            false => Action::ForgeWrite,
            true if endpoint.contains("://")
                && !is_listed("https://api.github.com/*", &endpoint) =>
            {
                Action::Send
            }
            // GitLab returns the values of CI variables.
            true if is_listed(
                "*projects/*/variables* *groups/*/variables* *admin/ci/variables*",
                &endpoint,
            ) =>
            {
                Action::Secret
            }
            true => Action::ForgeRead,
        };
        self.emit(Effect::Does(action, None));
        Ok(())
    }
}

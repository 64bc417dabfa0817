//! Whether a GraphQL document only reads. That takes only the first word of each definition, and
//! a full parser would be a sixth of the guard's build time.

/// True if every definition is a query or a fragment. Text that servers could split into tokens
/// in different ways counts as a write.
pub fn only_reads(document: &str) -> bool {
    let (mut rest, mut closers, mut in_definition) = (document, Vec::new(), false);
    while let Some(first) = rest.chars().next() {
        let Some((token, after)) = token_length(rest).and_then(|end| rest.split_at_checked(end))
        else {
            return false;
        };
        rest = after;
        match first {
            ' ' | '\t' | '\n' | '\r' | ',' | '#' => {}
            _ if !in_definition && !matches!(token, "query" | "fragment" | "{") => return false,
            ')' | ']' | '}' if closers.pop() != Some(first) => return false,
            '}' if closers.is_empty() => in_definition = false,
            // A server that recovers from errors might start a new definition here.
            _ if closers.is_empty() && matches!(token, "mutation" | "subscription") => {
                return false;
            }
            _ => {
                in_definition = true;
                let pairs = [('(', ')'), ('[', ']'), ('{', '}')];
                closers.extend(pairs.iter().filter(|pair| pair.0 == first).map(|pair| pair.1));
            }
        }
    }
    !in_definition
}

fn token_length(text: &str) -> Option<usize> {
    let is_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
    if let Some(body) = text.strip_prefix("\"\"\"") {
        let end = body.find("\"\"\"")?;
        return (!body.get(..end)?.ends_with('\\')).then_some(end + 6);
    }
    match text.chars().next()? {
        '"' => {
            let mut is_escaped = false;
            let end = text.get(1..)?.find(|c| {
                let ends = matches!(c, '\n' | '\r') || (c == '"' && !is_escaped);
                is_escaped = c == '\\' && !is_escaped;
                ends
            })?;
            text.get(end + 1..)?.starts_with('"').then_some(end + 2)
        }
        '#' => {
            let end = text.find('\n').unwrap_or(text.len());
            let breaks_line = |c: char| c.is_whitespace() && c != ' ' && c != '\t';
            (!text.get(..end)?.trim_end_matches('\r').contains(breaks_line)).then_some(end)
        }
        c if is_name(c) => Some(text.find(|c| !is_name(c)).unwrap_or(text.len())),
        c => " \t\n\r,()[]{}!$&.:=@|+-".contains(c).then_some(1),
    }
}

#[cfg(all(test, feature = "worker"))]
mod tests {
    use graphql_parser::query::OperationDefinition::{Mutation, Subscription};
    use graphql_parser::query::{Definition, parse_query};

    use super::only_reads;

    #[test]
    fn any_three_pieces_get_the_answer_of_a_full_parser_or_a_stricter_one() {
        let reads = [
            "{ mutation }",
            "query A($a: B = {c: [1]}) @d(e: {f: -1.5}) { g(h: \"} \\\" mutation { \\\\\") }",
            "fragment A on B { ...C # } mutation {\r\n }",
            "query { a(b: \"\"\" \" } mutation {\n\"\"\") }",
        ];
        let others = ["mutation { a }", "subscription A { a }", "query", "{", "}", "#", "\r", "\n"];
        let others = others.into_iter().chain(["\"", "\"\"\"", "\\", "{ a(b: ", ") }", ""]);
        let pieces = Vec::from_iter(others.chain(reads));
        let writes = |definition: &Definition<&str>| {
            matches!(definition, Definition::Operation(Mutation(_) | Subscription(_)))
        };
        let mut with_writes = 0;
        for a in &pieces {
            for b in &pieces {
                for text in pieces.iter().map(|c| format!("{a} {b} {c}")) {
                    if parse_query(&text).is_ok_and(|it| it.definitions.iter().any(writes)) {
                        with_writes += 1;
                        assert!(!only_reads(&text), "{text}");
                    }
                }
            }
        }
        assert!(with_writes > 100 && only_reads(&reads.join("\n")), "{with_writes}");
        assert!(!only_reads("{ a } # \u{2028} mutation { b }") && !only_reads("{ a"));
    }
}

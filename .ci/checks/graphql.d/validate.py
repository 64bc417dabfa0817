"""Usage: validate.py SCHEMA_FOLDER SOURCE_FOLDER. A file's path must name its service."""

import re
import sys
from functools import cache
from pathlib import Path

from graphql import (
    DocumentNode,
    FieldNode,
    FragmentDefinitionNode,
    FragmentSpreadNode,
    GraphQLSchema,
    OperationDefinitionNode,
    SelectionSetNode,
    build_schema,
    extend_schema,
    parse,
    validate,
)

SERVICES = ("github", "gitlab", "linear")
GITLAB_COMPLEXITY_LIMIT = 250
# As GitLab's source has it, for a schema from before it was added.
GITLAB_REQUEST_CHANGES = """
input MergeRequestRequestChangesInput { projectPath: ID!, iid: String! }
type MergeRequestRequestChangesPayload { errors: [String!]! }
extend type Mutation {
  mergeRequestRequestChanges(input: MergeRequestRequestChangesInput!): MergeRequestRequestChangesPayload
}
"""
STRING = re.compile(r'r#"(.*?)"#|"((?:[^"\\]|\\.)*)"', re.DOTALL)
OPERATION = re.compile(r"\s*(query|mutation)\b[^{]*\{")


@cache
def schema_of(service: str, folder: Path) -> GraphQLSchema:
    (path,) = folder.glob(f"{service}*.schema.graphql")
    schema = build_schema(path.read_text(), assume_valid=True)
    if service == "gitlab" and "mergeRequestRequestChanges" not in schema.mutation_type.fields:
        print(f"skipped: {path.name} lacks mergeRequestRequestChanges, which is checked against our own description")
        return extend_schema(schema, parse(GITLAB_REQUEST_CHANGES), assume_valid=True)
    return schema


def complexity(selections: SelectionSetNode, fragments: dict[str, SelectionSetNode]) -> float:
    """An estimate from above of GitLab's measure: a field costs 1, or 2 if it calls Gitaly, and a
    connection costs up to 5 and 1% more for each record of its page."""
    total = 0.0
    for selection in selections.selections:
        if isinstance(selection, FragmentSpreadNode):
            total += complexity(fragments[selection.name.value], fragments)
            continue
        below = complexity(selection.selection_set, fragments) if selection.selection_set else 0
        arguments = selection.arguments if isinstance(selection, FieldNode) else ()
        sizes = [int(given.value.value) for given in arguments if given.name.value == "first"]
        total += (5 + below) * (1 + sizes[0] / 100) if sizes else 1.25 + below
    return total


def too_complex(document: DocumentNode) -> list[str]:
    fragments = {
        found.name.value: found.selection_set
        for found in document.definitions
        if isinstance(found, FragmentDefinitionNode)
    }
    costs = {
        found.name.value: complexity(found.selection_set, fragments)
        for found in document.definitions
        if isinstance(found, OperationDefinitionNode)
    }
    return [
        f"{name} may have a complexity of {cost:.0f}"
        for name, cost in costs.items()
        if cost > GITLAB_COMPLEXITY_LIMIT
    ]


def documents(sources: Path) -> list[tuple[Path, str]]:
    """The .graphql files, and the strings in Rust files that hold an operation."""
    found = [(path, path.read_text()) for path in sorted(sources.rglob("*.graphql"))]
    for path in sorted((sources / "worker").rglob("*.rs")):
        code = path.read_text().split("#[cfg(test)]")[0].replace("'\"'", "")
        strings = (raw or plain.replace('\\"', '"') for raw, plain in STRING.findall(code))
        found += [(path, text) for text in strings if OPERATION.match(text)]
    return found


def problems_of(path: Path, text: str, sources: Path, schemas: Path) -> list[str]:
    services = [service for service in SERVICES if service in str(path.relative_to(sources))]
    if len(services) != 1:
        return [f"its path must name one of {', '.join(SERVICES)}"]
    document = parse(text)
    problems = [str(error) for error in validate(schema_of(services[0], schemas), document)]
    return problems or (too_complex(document) if services == ["gitlab"] else [])


def main() -> int:
    schemas, sources = map(Path, sys.argv[1:])
    failed = False
    for path, text in documents(sources):
        problems = problems_of(path, text, sources, schemas)
        print(f"{path}: " + ("\n".join(problems) or "valid"))
        failed |= bool(problems)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())

"""Usage: validate.py OPENAPI_FOLDER CALLS_FILE FORGE_SOURCE_FOLDER

Holds each recorded call's method, path, query and body against its forge's description. It also
fails if the source builds a path that no recorded call has, so that a new call cannot go unchecked.
"""

import gzip
import json
import re
import sys
from pathlib import Path
from urllib.parse import unquote

from jsonschema import Draft4Validator, RefResolver

API_PATHS = {"github": "/api/v3", "gitea": "/api/v1"}
# The paths in the source that a forge's description cannot speak for.
UNDESCRIBED = {
    "/repos/{project}/pulls/comments/{comment}/resolve": "Gitea has it from 1.26",
    "/{project}/issues/{number}/content-history/list": "it is no part of Gitea's API",
}


class Description:
    def __init__(self, path: Path):
        text = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        self.document = json.loads(text)
        self.resolver = RefResolver("", self.document)

    def follow(self, part: dict) -> dict:
        return self.follow(self.resolver.resolve(part["$ref"])[1]) if "$ref" in part else part

    def operation(self, method: str, path: str) -> tuple[dict, dict] | None:
        """With the values in the path. Of several that fit, the one with the fewest is meant."""
        found = []
        for template, methods in self.document["paths"].items():
            match = re.fullmatch(re.sub(r"\\{.*?\\}", "([^/]+)", re.escape(template)), path)
            if match and method in methods:
                values = dict(zip(re.findall(r"{(.*?)}", template), map(unquote, match.groups())))
                found.append((methods[method], values))
        return min(found, key=lambda it: len(it[1]), default=None)

    def unknown_keys(self, value, schema: dict) -> list[str]:
        """Both forges ignore a key that they do not know, so their schemas allow any."""
        schema = self.follow(schema)
        variants = [schema] + [self.follow(it) for key in ("oneOf", "anyOf", "allOf") for it in schema.get(key, [])]
        if isinstance(value, list):
            items = [it["items"] for it in variants if "items" in it]
            return [key for entry in value for key in self.unknown_keys(entry, {"anyOf": items})]
        if not isinstance(value, dict):
            return []
        known = {key: part for it in variants for key, part in it.get("properties", {}).items()}
        return [
            found
            for key, inner in value.items()
            for found in (self.unknown_keys(inner, known[key]) if key in known else [key])
        ]

    def faults(self, value, schema: dict) -> list[str]:
        errors = Draft4Validator(schema, resolver=self.resolver).iter_errors(value)
        return [error.message for error in errors] + [f"no key {key}" for key in self.unknown_keys(value, schema)]

    def problems(self, call: dict) -> list[str]:
        found = self.operation(call["method"].lower(), call["path"])
        if not found:
            return ["no such call"]
        operation, in_path = found
        parameters = [self.follow(it) for it in operation.get("parameters", [])]
        problems = []
        for place, given in (("path", in_path), ("query", call["query"])):
            known = {it["name"]: it for it in parameters if it["in"] == place}
            problems += [f"{name} is missing" for name, it in known.items() if it.get("required") and name not in given]
            for name, text in given.items():
                if name not in known:
                    problems.append(f"no parameter {name}")
                    continue
                own = {key: known[name][key] for key in ("type", "enum") if key in known[name]}
                schema = self.follow(known[name].get("schema", own))
                is_text = schema.get("type") == "string" or not re.fullmatch(r"\d+|true|false", text)
                problems += self.faults(text if is_text else json.loads(text), schema)
        bodies = [it["schema"] for it in parameters if it["in"] == "body"]
        if "requestBody" in operation:
            bodies.append(self.follow(operation["requestBody"])["content"]["application/json"]["schema"])
        if bodies:
            problems += self.faults(call["body"], bodies[0])
        elif call["body"]:
            problems.append("it takes no body")
        return problems


def paths_in(source: Path) -> set[str]:
    code = source.read_text().split("#[cfg(test)]")[0]
    whole = re.findall(r'"(/(?:repos|orgs|user|version|{project})(?![a-z])[^"?]*)', code)
    of_topic = re.findall(r'\bpath\(\s*[\w.]+,\s*"(\w+)",\s*(?:&format!\(\s*)?"([^"]+)"', code)
    below = re.findall(r'format!\(\s*"({(?:path|reviews|labels|of_issue)}/[^"?]*)', code)
    return {*whole, *below, *(f"/repos/{{}}/{noun}/{{}}/{rest}" for noun, rest in of_topic)}


def unrecorded(forge: str, sources: Path, calls: list[dict]) -> list[str]:
    problems = []
    for source in [*sources.glob("*.rs"), *(sources / forge).glob("*.rs")]:
        for path in sorted(paths_in(source)):
            pattern = re.sub(r"\\{.*?\\}", ".+", re.escape(path))
            if path in UNDESCRIBED:
                print(f"skipped: {forge} {path}, since {UNDESCRIBED[path]}")
            elif not any(re.fullmatch(pattern, call["path"]) for call in calls):
                problems.append(f"{source}: no recorded call has {path}")
    return problems


def main() -> int:
    specs, recorded, sources = map(Path, sys.argv[1:])
    every_call = [json.loads(line) for line in recorded.read_text().splitlines()]
    print("skipped: GitLab, since there is no OpenAPI file for it")
    problems = []
    for forge, prefix in API_PATHS.items():
        files = [*specs.glob(f"{forge}*.openapi.json*"), *specs.glob(f"{forge}*.swagger.json")]
        if not files:
            print(f"skipped: {forge}, since there is no OpenAPI file for it")
            continue
        description = Description(files[0])
        calls = [
            call | {"path": call["path"].removeprefix(prefix)}
            for call in every_call
            if call["forge"] == forge and call["path"].startswith(prefix)
        ]
        for call in calls:
            problems += [f"{forge} {call['method']} {call['path']}: {it}" for it in description.problems(call)]
        problems += unrecorded(forge, sources, calls)
        print(f"{forge}: {len({(it['method'], it['path']) for it in calls})} different calls checked")
    print(*sorted(set(problems)), sep="\n")
    return int(bool(problems))


if __name__ == "__main__":
    sys.exit(main())

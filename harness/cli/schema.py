"""What `probes schema` does."""

import argparse
import ast
import json
from itertools import pairwise
from pathlib import Path
from typing import Any

import msgspec

from harness.base.errors import Exit
from harness.links import call
from harness.links import definition as link
from harness.probe import definition as probe
from harness.probe import fixture, matchers
from harness.target import definition as target

KINDS: dict[str, Any] = {
    "probes": probe.ProbeFile | list[probe.Probe],
    "target": target.TargetFile,
    "fixture": fixture.Fixture | fixture.Fixture.__annotations__["cases"],
}
_DIALECT = "https://json-schema.org/draft/2020-12/schema"


def main(args: argparse.Namespace) -> int:
    print(json.dumps(schema(args.kind), ensure_ascii=False, indent=2))
    return Exit.OK


def schema(kind: str) -> dict[str, Any]:
    found = msgspec.json.schema(KINDS[kind])
    descriptions = _descriptions()
    for name, table in found["$defs"].items():
        for key, text in descriptions[name].items():
            table["properties"][key]["description"] = text
    return {"$schema": _DIALECT, **found}


def _descriptions() -> dict[str, dict[str, str]]:
    """For each definition, the text under each of its fields. Only the source has it, so a run pays nothing for it."""
    found: dict[str, dict[str, str]] = {}
    for module in (call, link, matchers, probe, fixture, target):
        for node in ast.parse(Path(str(module.__file__)).read_bytes()).body:
            if isinstance(node, ast.ClassDef) and issubclass(struct := getattr(module, node.name), msgspec.Struct):
                keys = dict(zip(struct.__struct_fields__, struct.__struct_encode_fields__, strict=True))
                found[node.name] = found.get(struct.__bases__[0].__name__, {}) | {
                    keys[ast.unparse(field.target)]: " ".join(ast.literal_eval(text.value).split())
                    for field, text in pairwise(node.body)
                    if isinstance(field, ast.AnnAssign) and isinstance(text, ast.Expr)
                }
    return found

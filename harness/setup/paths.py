"""Each place in a JSON value, as an expression."""

import re
from collections.abc import Iterator
from typing import Any

from harness.base.text import as_json, kind_of
from harness.target.expressions import parse_body

_DEPTH = 8
_ROWS_SAMPLED = 50
_KEYS_SAMPLED = 60
_IDENTIFIER = re.compile(r"[A-Za-z_]\w*", re.ASCII)
NAME = re.compile(r"[A-Za-z_@$][\w.:@$-]{0,39}", re.ASCII)


def paths_in(root: str, values: list[Any]) -> dict[str, list[Any]]:
    """With the values found there. Long lists are sampled."""
    found: dict[str, list[Any]] = {}

    def visit(path: str, value: Any, depth: int) -> None:
        found.setdefault(path, []).append(value)
        if depth < _DEPTH:
            for inner, item in _children(path, value):
                visit(inner, item, depth + 1)

    for value in values:
        visit(root, value, 0)
    return found


def _children(path: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, list):
        yield from ((f"{path}[]", item) for item in value[:_ROWS_SAMPLED])
    elif isinstance(value, dict):
        for name in list(value)[:_KEYS_SAMPLED]:
            # A key that is no programmer's name is the owner's data, as in {"молоко": {...}}.
            yield f"{path}.{quoted_key(name) if NAME.fullmatch(name) else '*'}", value[name]
    elif isinstance(value, str) and value[:1] in ("{", "[") and not isinstance(inner := parse_body(value), str):
        yield f"from_json({path})", inner


def quoted_key(name: str) -> str:
    return name if _IDENTIFIER.fullmatch(name) else as_json(name)


def kinds_of(values: list[Any]) -> str:
    if len(values) == 1 and isinstance(values[0], list):
        return f"a list of {len(values[0]):,}"
    return " or ".join(dict.fromkeys(map(kind_of, values)))

"""JMESPath over a response, with three functions for answers that are not plain JSON."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import orjson
from jmespath import exceptions, functions, parser, visitor

from harness.base import limits
from harness.base.documents import character_hint, nests_deeper
from harness.base.errors import CallError
from harness.base.text import unknown
from harness.probe.matchers import search

Node = Any

_QUOTING = "Text goes in 'single quotes', a number or true in `backticks`, a Cyrillic or odd key in \"double quotes\"."
_SURROGATE_ESCAPE = re.compile(r"\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)", re.IGNORECASE)


def parse_body(text: str) -> Any:
    """JSON where the text is JSON, and else the text."""
    text = text.removeprefix("\ufeff")
    try:
        body = orjson.loads(text)
    except orjson.JSONDecodeError as error:
        if "surrogate" not in error.msg:
            return text
        # Half an emoji, as a cut string leaves it, is no reason to lose the reply.
        mended = _SURROGATE_ESCAPE.sub(lambda found: "\ufffd" if found[1] else found[0], text)
        return text if mended == text else parse_body(mended)
    if len(text) > 2 * limits.RESPONSE_NESTING and nests_deeper(body, limits.RESPONSE_NESTING):
        raise CallError(f"the response is nested deeper than the limit of {limits.RESPONSE_NESTING} levels")
    return body


class Functions(functions.Functions):
    @functions.signature({"types": ["string", "null"]})
    def _func_from_json(self, text: str | None) -> Any:
        value = None if text is None else parse_body(text)
        return None if isinstance(value, str) else value

    @functions.signature({"types": ["string"]}, {"types": ["string"]})
    def _func_select(self, page: str, selector: str) -> list[str] | None:
        from bs4 import BeautifulSoup

        return [tag.get_text(" ", strip=True) for tag in BeautifulSoup(page, "html.parser").select(selector)] or None

    @functions.signature({"types": ["string"]}, {"types": ["string"]})
    def _func_extract(self, text: str, pattern: str) -> str | None:
        return search(pattern.replace("{{", "{{{{"), text, {})


class _Interpreter(visitor.TreeInterpreter):
    """JMESPath gives [] for `messages[*].txt` when `txt` is misspelt, as if there were no message. We give null."""

    def visit_projection(self, node: Node, value: Any) -> Any:
        return _unless_all_missed(super().visit_projection, node, value)

    def visit_filter_projection(self, node: Node, value: Any) -> Any:
        return _unless_all_missed(super().visit_filter_projection, node, value)


def _unless_all_missed(project: Callable[[Node, Any], Any], node: Node, value: Any) -> Any:
    found = project(node, value)
    source, _, *condition = node["children"]
    items_themselves = {**node, "children": [source, {"type": "identity", "children": []}, *condition]}
    return None if found == [] and project(items_themselves, value) else found


_interpreter = _Interpreter(visitor.Options(custom_functions=Functions()))


@cache
def compiled(expression: str) -> Node:
    """Raises ValueError on a bad expression."""
    try:
        tree: Node = parser.Parser().parse(expression).parsed
    except (exceptions.JMESPathError, RecursionError) as error:
        column = getattr(error, "lex_position", None) or getattr(error, "lexer_position", 0)
        hint = character_hint(expression[column:].lstrip("'")) or _QUOTING
        raise ValueError(f"`{expression}` is not JMESPath near column {column + 1}. {hint}") from None
    known: dict[str, Any] = Functions.FUNCTION_TABLE
    for node in walk(tree):
        if node["type"] == "function_expression" and node["value"] not in known:
            raise ValueError(unknown("function", node["value"], known))
        if node["type"] == "field" and node["value"] in ("true", "false", "null"):
            raise ValueError(f"in `{expression}`, a bare {node['value']} names a key. Put it in backticks.")
    return tree


def walk(tree: Node) -> Iterator[Node]:
    yield tree
    for child in tree["children"]:
        if isinstance(child, dict):
            yield from walk(child)


def evaluate(expression: str, data: Any) -> Any:
    try:
        return _interpreter.visit(compiled(expression), data)
    except exceptions.JMESPathTypeError as error:
        problem = f"{error.function_name}() was given {error.actual_type}"
    except Exception as error:
        # jmespath and the CSS engine let their own and Python's errors out, such as for 'a' < `1`.
        problem = str(error).partition("\n")[0]
    raise CallError(f"`{expression}` cannot be evaluated: {problem}")


def length_of(expression: str, data: Any) -> Any:
    """What an expression such as `length(body.rows)` counts. None for any other expression."""
    tree = compiled(expression)
    while tree["type"] == "or_expression":
        tree = tree["children"][0]
    is_length = tree["type"] == "function_expression" and tree["value"] == "length"
    return _interpreter.visit(tree["children"][0], data) if is_length else None

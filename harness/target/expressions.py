"""JMESPath over a response, with four functions for answers that are not plain JSON."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from contextvars import ContextVar
from functools import cache
from typing import Any

import msgspec
from jmespath import exceptions, functions, parser, visitor

from harness.base import limits
from harness.base.documents import character_hint, nests_deeper
from harness.base.errors import CallError
from harness.base.text import kind_of, unknown
from harness.links.messages import Request
from harness.probe.matchers import search

Node = Any

_QUOTING = "Text goes in 'single quotes', a number or true in `backticks`, a Cyrillic or odd key in \"double quotes\"."
_SURROGATE_ESCAPE = re.compile(r"\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)", re.IGNORECASE)
_PROJECTIONS = ("projection", "filter_projection", "value_projection")
# In these, each child after the first sees only what the one before it gave.
_CHAINS = (*_PROJECTIONS, "subexpression", "index_expression", "pipe")
# JMESPath gives a filter only its item, and no way back to the top.
_request: ContextVar[Any] = ContextVar("request", default=None)


def parse_body(text: str) -> Any:
    """JSON where the text is JSON, and else the text. A whole number keeps every digit."""
    text = text.removeprefix("\ufeff")
    with suppress(RecursionError):
        try:
            body = _decode(text)
        except (msgspec.DecodeError, UnicodeError):
            return text
        if not nests_deeper(body, limits.RESPONSE_NESTING):
            return body
    raise CallError(f"the response is nested deeper than the limit of {limits.RESPONSE_NESTING} levels")


def sent_in(request: Request) -> Any:
    """What expressions see as `request`."""
    return request.form if request.json is None else msgspec.json.decode(request.json)


def _decode(text: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except msgspec.DecodeError:
        # Half an emoji, as a cut string leaves it, is no reason to lose the reply.
        return msgspec.json.decode(_SURROGATE_ESCAPE.sub(lambda found: "\ufffd" if found[1] else found[0], text))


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

    @functions.signature({"types": ["array-array"]})
    def _func_join_parts(self, parts: list[list[Any]]) -> str | None:
        """Of pairs of a message's id and a piece of its text. A piece with no id goes on with the message before."""
        pieces: list[str] = []
        current = None
        for message, piece in parts:
            if message not in (None, current):
                pieces.append("\n" if pieces else "")
                current = message
            pieces.append(piece or "")
        return "".join(pieces) or None


class _Interpreter(visitor.TreeInterpreter):
    """JMESPath gives [] for `messages[*].txt` when `txt` is misspelt, as if there were no message. We give null."""

    def visit_request(self, node: Node, value: Any) -> Any:
        """In a filter. An item's own key of that name comes first."""
        return value["request"] if isinstance(value, dict) and "request" in value else _request.get()

    def visit_projection(self, node: Node, value: Any) -> Any:
        return _unless_all_missed(super().visit_projection, node, value)

    def visit_filter_projection(self, node: Node, value: Any) -> Any:
        return _unless_all_missed(super().visit_filter_projection, node, value)

    def visit_value_projection(self, node: Node, value: Any) -> Any:
        return _unless_all_missed(super().visit_value_projection, node, value)


def _unless_all_missed(project: Callable[[Node, Any], Any], node: Node, value: Any) -> Any:
    found = project(node, value)
    source, _, *condition = node["children"]
    items_themselves = {**node, "children": [source, {"type": "identity", "children": []}, *condition]}
    return None if found == [] and project(items_themselves, value) else found


class _Approach(visitor.TreeInterpreter):
    """Follows an expression as far as its rows, noting each value on the way. It enters no row."""

    def __init__(self) -> None:
        super().__init__(_OPTIONS)
        self.passed: list[Any] = []

    def visit(self, node: Node, value: Any) -> Any:
        if node["type"] == "expref":
            return _interpreter.visit(node, value)
        if node["type"] in _PROJECTIONS:
            return self.visit(node["children"][0], value)
        self.passed.append(found := super().visit(node, value))
        return found


_OPTIONS = visitor.Options(custom_functions=Functions())
_interpreter = _Interpreter(_OPTIONS)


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
        for start in _starts(node["children"][2]) if node["type"] == "filter_projection" else ():
            if start.get("value") == "request":
                start["type"] = "request"
    return tree


def walk(tree: Node) -> Iterator[Node]:
    yield tree
    for child in tree["children"]:
        if isinstance(child, dict):
            yield from walk(child)


def names_read(tree: Node) -> set[str]:
    """The names that it takes from the top of its input, with @ for all of it. `body[?status]` reads only `body`."""
    return {start.get("value", "@") for start in _starts(tree)}


def _starts(tree: Node) -> list[Node]:
    """The nodes that read its input itself."""
    kind, children = tree["type"], [child for child in tree["children"] if isinstance(child, dict)]
    if kind in ("field", "current", "identity"):
        return [tree]
    if kind in _CHAINS:
        return next((_starts(child) for child in children if child["type"] != "current"), children[:1])
    return [] if kind == "expref" else [start for child in children for start in _starts(child)]


def on_the_way(expression: str, data: Any) -> list[Any]:
    """The objects that lie around an expression's rows, and its lists before any filter."""
    approach = _Approach()
    # With a projection left out, a function may be given what it cannot take. The rows have been reached by then.
    with suppress(exceptions.JMESPathError, TypeError, ValueError):
        approach.visit(compiled(expression), data)
    return approach.passed


def is_true(key: str, expression: str, message: dict[str, Any]) -> bool:
    """Null counts as false, since most messages of a stream lack the key that one of them is known by."""
    try:
        return bool(evaluate(expression, message))
    except CallError as error:
        raise CallError(f"{key}: {error}") from None


def _visit(tree: Node, data: Any) -> Any:
    _request.set(data.get("request") if isinstance(data, dict) else None)
    return _interpreter.visit(tree, data)


def evaluate(expression: str, data: Any) -> Any:
    try:
        return _visit(compiled(expression), data)
    except exceptions.JMESPathTypeError as error:
        if error.current_value is None:
            raise CallError(f"`{expression}` found nothing for {error.function_name}() to work on") from None
        problem = f"{error.function_name}() cannot take {kind_of(error.current_value)}"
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
    return _visit(tree["children"][0], data) if is_length else None

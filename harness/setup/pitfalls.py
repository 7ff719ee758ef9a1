"""Finds the ways in which a call that works could still let a probe pass falsely, or fail it unfairly."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from jmespath import visitor

from harness.base.errors import CallError
from harness.base.text import as_json
from harness.journal.changes import StoreReading, describe_change, same
from harness.journal.records import Changes
from harness.setup.causes import assignments, endings
from harness.setup.findings import Finding
from harness.setup.shapes import outline, suggest, with_texts_quoted
from harness.target.definition import Call, Chat, Store
from harness.target.expressions import Functions, Node, compiled, evaluate, on_the_way
from harness.target.paging import limits_in, reads_a_list
from harness.target.response import Response


class _Tracer(visitor.TreeInterpreter):
    """Evaluates an expression, noting which of its names and filters ever found something."""

    def __init__(self, expression: str, inputs: Iterable[Any], *, may_be_silent: bool) -> None:
        super().__init__(visitor.Options(custom_functions=Functions()))
        # Where there is nothing to look in, a miss says nothing about the name.
        self._empty: tuple[Any, ...] = (None, {}) if may_be_silent else (None,)
        self._names: dict[int, tuple[str, bool]] = {}
        self._filters: dict[int, bool] = {}
        self._request = None
        for value in inputs:
            self._request = value.get("request") if isinstance(value, dict) else None
            self.visit(compiled(expression), value)

    @property
    def absent(self) -> list[str]:
        return list(dict.fromkeys(name for name, found in self._names.values() if not found))

    @property
    def present(self) -> set[str]:
        return {name for name, found in self._names.values() if found}

    @property
    def drops_all(self) -> bool:
        return not all(self._filters.values())

    def visit_field(self, node: Node, value: Any) -> Any:
        if value not in self._empty and not self._names.get(id(node), ("", False))[1]:
            self._names[id(node)] = node["value"], isinstance(value, dict) and node["value"] in value
        return super().visit_field(node, value)

    def visit_request(self, node: Node, value: Any) -> Any:
        return self._request

    def visit_filter_projection(self, node: Node, value: Any) -> Any:
        kept = super().visit_filter_projection(node, value)
        if self.visit(node["children"][0], value):
            self._filters[id(node)] = self._filters.get(id(node), False) or bool(kept)
        return kept


def in_expressions(place: str, call: Call, responses: list[Response]) -> Iterator[Finding]:
    views, first = [response.view for response in responses], responses[0]
    is_chat = isinstance(call, Chat)
    for key, expression in call.expressions().items():
        if key in ("until", "listen", "row"):
            # `until` has held, and the others are for messages that have not come yet.
            continue
        if isinstance(call, Store) and key == "key":
            inputs = [row for response in responses for row in response.value("rows", call.rows or "")]
        elif isinstance(call, Store) and key == "next" and call.truncated:
            # `truncated` guards it: a `next` that finds nothing is an error then.
            continue
        else:
            inputs = views
        traced = _Tracer(expression, inputs, may_be_silent=is_chat)
        is_null = key.startswith("fields.") and first.value(key, expression) is None
        if (quoted := with_texts_quoted(expression, traced.present)) != expression:
            summary = f"{key}: `{expression}` compares with a key, where a text seems to be meant"
            change = "Put a text in 'single quotes'. In double quotes or in none, it names a key."
            yield Finding("warn", place, summary, change, suggestions=assignments(key, [quoted]))
            continue
        if traced.absent:
            names = ", ".join(map(as_json, traced.absent))
            summary = f"{key}: `{expression}` names {names}, which the response does not have there"
        elif is_null and not is_chat:
            summary = f"{key}: `{expression}` found nothing"
        elif traced.drops_all and key in ("rows", "count", "reply"):
            summary = f"{key}: the filter in `{expression}` drops every row"
        else:
            continue
        change = "Check its spelling and its values: a slip here looks as if nothing had happened."
        if is_chat and is_null:
            change = "Check its spelling, unless only other utterances bring this field."
        better = suggest(first, key, expression) if traced.absent or is_null else []
        yield Finding("warn", place, summary, change, shape=outline(first), suggestions=assignments(key, better))


def in_pieces(chat: Chat, response: Response) -> Iterator[Finding]:
    """A `not` check passes on a reply that was not put together, whatever was said."""
    *earlier, _ = response.messages or [{}]
    value, pieces = response.value("reply", chat.reply), []
    for message in earlier:
        with suppress(CallError):
            pieces.append(evaluate(chat.reply, message))
    missing = [piece for piece in pieces if isinstance(piece, str) and piece.strip() not in response.reply(chat.reply)]
    if earlier and isinstance(value, list) and any(part.startswith(" ") for part in value):
        summary, better = "puts a line break between the pieces of the reply", [f"join('', {chat.reply})"]
    elif len(missing) > 1:  # One alone is more likely somebody else's message.
        summary, better = "reads only the last piece of the reply", suggest(response, "reply", chat.reply)
    else:
        return
    change = "Join the pieces with nothing between them."
    yield Finding("warn", "chat", f"reply: `{chat.reply}` {summary}", change, suggestions=assignments("reply", better))


def in_ending(place: str, call: Call, response: Response) -> Iterator[Finding]:
    if call.quiet and not call.until and (better := endings(response)):
        summary = "`quiet` takes any pause for the end, so a slow answer would be cut short"
        yield Finding("warn", place, summary, "If one of its messages marks the end, use `until`.", suggestions=better)


def in_ignore(place: str, store: Store, responses: list[Response]) -> Iterator[Finding]:
    rows = [row for page in responses for row in page.value("rows", store.rows or "")] if store.ignore else []
    if rows and (absent := [column for column in store.ignore if not any(_has(row, column) for row in rows)]):
        summary = f"ignore: no row has {', '.join(map(as_json, absent))}"
        change = "Check its spelling: a column that moves by itself and is not ignored fails probes."
        yield Finding("warn", place, summary, change, shape=outline(responses[0]))


def in_length(place: str, store: Store, response: Response, reading: StoreReading) -> Iterator[Finding]:
    """What may be a list cut short. One that surely is has failed the reading already."""
    if store.truncated or store.next:
        return
    change = "Add `truncated`, so that a list cut short is an error and not a store that stands still."
    if not reads_a_list(store):
        if reading.size in limits_in(store.template()):
            yield Finding("warn", place, "the count is exactly the request's limit, so it may never grow", change)
        return
    passed = on_the_way(store.rows or store.count or "", response.view)
    lengths = {str(len(value)) for value in passed if isinstance(value, list) and value}
    for length in sorted(lengths.intersection(map(str, store.args))):
        yield Finding("warn", place, f"the list is as long as the argument {length}, which may be a limit", change)


def in_stillness(name: str, changes: Changes) -> Iterator[Finding]:
    change = changes.get(name)
    if change is None or (change.rows and all(row.background for row in change.rows)):
        return
    summary = f"it moved by itself between two readings ({describe_change(change)})"
    finding = Finding("warn", f"stores.{name}", summary, suggestions=["noisy = true"])
    finding.change = "Name that change in `background`, filter those rows out in `rows`, or mark the store as noisy."
    columns = sorted({column for row in change.changed for column in _differing(row.before, row.after)} - {""})
    if columns and not (change.added or change.removed):
        finding.change = "Add the columns that no probe should check to `ignore`, or else mark the store as noisy."
        finding.suggestions.insert(0, f"ignore = [{', '.join(map(as_json, columns))}]")
    yield finding


def _has(row: Any, column: str) -> bool:
    outer, dot, inner = column.partition(".")
    return isinstance(row, dict) and (column in row or bool(dot and _has(row.get(outer), inner)))


def _differing(before: Any, after: Any, path: str = "") -> Iterator[str]:
    if isinstance(before, dict) and isinstance(after, dict):
        for name in before | after:
            yield from _differing(before.get(name), after.get(name), f"{path}.{name}" if path else name)
    elif not same(before, after):
        yield path

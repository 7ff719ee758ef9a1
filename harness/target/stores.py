"""Reads stores. One that cannot be read whole is an error: never 0, and never "unchanged"."""

from collections import Counter
from operator import is_
from typing import Any, NamedTuple

from harness.base import limits
from harness.base.errors import CallError
from harness.base.text import as_json, as_text
from harness.journal.changes import StoreReading
from harness.probe.placeholders import Variables, names_in
from harness.target.calls import Caller
from harness.target.definition import Store, TargetFile
from harness.target.expressions import compiled, evaluate, length_of, names_read
from harness.target.failures import reads_only_the_body, require_ok
from harness.target.listening import Subscription
from harness.target.paging import limits_in, listed, why_cut_short
from harness.target.response import Response

_READS_OF_A_MOVING_STORE = 4


class BadKey(CallError):
    """A store's `key` does not tell its rows apart."""


class _Page(NamedTuple):
    seen: object
    size: int
    rows: list[Any]
    cursor: Any
    # For a store that is paged by number: its items before any filter.
    items: list[Any] = []


class StoreReader:
    def __init__(self, caller: Caller, file: TargetFile) -> None:
        self._caller = caller
        self._stores = file.stores
        self._links = file.links
        # Most readings find most pages as they were. The same text then gives the same rows, with no parsing.
        self._last: dict[str, tuple[list[_Page], StoreReading | None]] = {}
        self._read_from_body = {name for name, store in file.stores.items() if reads_only_the_body(store)}
        self._numbered = {name for name, s in file.stores.items() if {"page", "offset"} & set(names_in(s.template()))}
        self._subscriptions = {
            name: Subscription(caller, s, file.timeout) for name, s in file.stores.items() if s.listen
        }

    def close(self) -> None:
        for subscription in self._subscriptions.values():
            subscription.close()

    def read_one(self, name: str, variables: Variables, responses: dict[tuple[str, str], Response]) -> StoreReading:
        """`responses` lets stores that make the same request share one."""
        if subscription := self._subscriptions.get(name):
            return subscription.read(variables)
        # A write that lands between two pages moves the rows, so that one is read twice or not at all.
        for _ in range(_READS_OF_A_MOVING_STORE - 1):
            earlier = self._last.get(name, ([], None))[1]
            try:
                reading = self._read_pages(name, variables, responses)
                if reading is earlier or name not in self._numbered or len(self._last.get(name, ([], None))[0]) < 2:
                    return reading
            except BadKey:
                if not (name in self._numbered or self._stores[name].next):
                    raise
            responses = {}
        return self._read_pages(name, variables, responses)

    def _read_pages(self, name: str, variables: Variables, responses: dict[tuple[str, str], Response]) -> StoreReading:
        store, is_numbered = self._stores[name], name in self._numbered
        earlier, reading = self._last.get(name, ([], None))
        pages: list[_Page] = []
        cursors: set[str] = set()
        cursor, size, offset = None, 0, 0
        while cursor is not None or not pages:
            place = {"cursor": cursor, "page": store.first_page + len(pages), "offset": offset}
            request = self._caller.request(store, {**variables, **place})
            same = (store.link, repr((request._replace(variables={}), store.until, store.quiet)))
            if same not in responses:
                responses[same] = self._caller.send(store, request, is_read=True)
            known = earlier[len(pages)] if len(pages) < len(earlier) else None
            if not known or known.seen != _seen(responses[same]):
                # Once `next` has given a cursor it is no misspelling, and a last page may well be full.
                row_limits = set() if pages else self._limits(store)
                known = (
                    _numbered_page(store, responses[same]) if is_numbered else _page(store, responses[same], row_limits)
                )
            if known.items and pages and known.items == pages[-1].items:
                remedy = "Correct the request, or give a `truncated` that is false on the last page"
                raise CallError(f"two pages in a row are the same, so paging does not work. {remedy}")
            pages.append(known)
            cursor, size, offset = known.cursor, size + known.size, offset + len(known.items)
            if store.rows and (size > limits.STORE_ROWS or len(pages) > limits.STORE_PAGES):
                raise CallError(f"past the limit of {limits.STORE_ROWS:,} rows or {limits.STORE_PAGES:,} pages")
            if not is_numbered and as_json(cursor) in cursors:
                raise CallError(f"next: `{store.next}` gave the same cursor twice, so paging does not work")
            cursors.add(as_json(cursor))
        if reading is None or len(pages) != len(earlier) or not all(map(is_, pages, earlier)):
            rows = [row for page in pages for row in page.rows]
            reading = StoreReading(size, _by_key(store, rows) if store.key else None)
        if name in self._read_from_body:
            self._last[name] = pages, reading
        return reading

    def _limits(self, store: Store) -> set[int]:
        link = self._links[store.link]
        return limits_in([store.template(), link.url, link.command])


def _seen(response: Response) -> object:
    answer = response.answer
    return answer.status, answer.headers.get("link", ""), response.text, response.messages, response.request.json


def _numbered_page(store: Store, response: Response) -> _Page:
    """Without `truncated`, only an empty page ends the list: a stack may give fewer rows than it was asked for."""
    rows = _found(require_ok(store, response), "rows", store.rows or "", list, "a list")
    items = listed(store, response) or rows
    has_more = response.flag("truncated", store.truncated) if store.truncated else bool(items)
    if has_more and not items:
        raise CallError(f"truncated: `{store.truncated}` is true of an empty page")
    return _Page(_seen(response), len(rows), rows, has_more or None, items)


def _page(store: Store, response: Response, row_limits: set[int]) -> _Page:
    require_ok(store, response)
    rows = _found(response, "rows", store.rows, list, "a list") if store.rows else []
    size = _found(response, "count", store.count, int, "a whole number") if store.count else len(rows)
    return _Page(_seen(response), size, rows, _cursor(store, response, row_limits))


def _found(response: Response, key: str, expression: str, kind: type, wanted: str) -> Any:
    value = response.required(key, expression, kind, wanted)
    if kind is int and value < 0:
        raise response.bad_value(key, expression, value, "a count")
    # length() would as gladly count the letters of an error message, or the keys of an error object.
    if kind is int and not isinstance(counted := length_of(expression, response.view), list | None):
        raise response.bad_value(key, expression, counted, "the length of a list")
    if not value and not _can_be_empty(expression, response):
        raise response.bad_value(key, expression, None, wanted)
    return value


def _can_be_empty(expression: str, response: Response) -> bool:
    """A default in the expression, as in body.n || `0`, must not turn a failure into an empty store."""
    body = response.view["body"]
    if response.messages and "messages" in names_read(compiled(expression)):
        return True
    if body is None:
        # Go writes an empty list as null, but never an object.
        return "body." not in expression
    if isinstance(body, str):
        has_text = bool(body.strip()) and response.view["redirect"] is None
        return "headers" in names_read(compiled(expression)) or (has_text and "(body," in expression)
    return True


def _cursor(store: Store, response: Response, row_limits: set[int]) -> Any:
    """Where the next page starts, or None after the last."""
    if store.truncated and not response.flag("truncated", store.truncated):
        return None
    cursor = response.value("next", store.next) if store.next else None
    if cursor is not None and cursor != "" and cursor is not False:
        return cursor
    if store.truncated or (response.answer.status == 206 and not store.next):
        remedy = f"`{store.next}` gave no cursor" if store.next else "raise the limit, or page with `next`"
        raise CallError(f"the list is cut short, so the count is unknown; {remedy}")
    if sign := why_cut_short(store, response, row_limits):
        remedy = f"`{store.next}` gave no cursor" if store.next else "Raise the limit, or page with `next`"
        raise CallError(
            f"the list is cut short, so a new row may never show: {sign}. "
            f"{remedy}. If the list is whole, give a `truncated` that is false then"
        )
    return None


def _by_key(store: Store, rows: list[Any]) -> dict[str, Any]:
    keys = evaluate(f"map(&({store.key}), @)", rows)
    if None in keys:
        raise BadKey(f"key: a row has no `{store.key}`")
    if ignored := set(store.ignore):
        rows = [_without(row, ignored) for row in rows]
    keyed = dict(zip(map(as_text, keys), rows, strict=True))
    if len(keyed) < len(rows):
        [(twice, _)] = Counter(map(as_text, keys)).most_common(1)
        raise BadKey(f"key: two rows have `{store.key}` {twice}; a key must be unique, across pages too")
    return keyed


def _without(row: Any, columns: set[str]) -> Any:
    """`attributes.brightness` reaches into a column."""
    if not isinstance(row, dict):
        return row
    kept = {name: value for name, value in row.items() if name not in columns}
    for outer, dot, inner in (column.partition(".") for column in columns):
        if dot and outer in kept:
            kept[outer] = _without(kept[outer], {inner})
    return kept

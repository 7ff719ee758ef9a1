"""Tells a list that is cut short, for a store that has no `truncated` to say so."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from harness.base.text import as_json, plural
from harness.target.definition import Store
from harness.target.expressions import compiled, on_the_way, walk
from harness.target.response import Response

# As a key, an option, or a word of SQL or GraphQL. `account=3`, `max_age=30` and `limit=-1` are no limits.
_LIMIT = re.compile(
    r"(?:(?<![a-z])limit|(?:page|batch)[_-]?(?:size|limit)|per[_-]?page|max[_-]?(?:results|items|rows|records|count)"
    r"""|(?<!\w)(?:size|count|max|top|take|first|last)|(?<=["?&-])n)[\]"':=,/ ]{1,4}([1-9]\d{0,8})\b""",
    re.IGNORECASE,
)
_PUNCTUATION = re.compile(r"[\W_]")
# These three are of names in lower case, without punctuation.
_PAGING = re.compile("meta|(response)?metadata|pagination|paging|page(info)?|links|cursors?")
_FLAG = re.compile("(has|is)?(more|truncated)(results|items|rows|pages|data|available)?|hasnext(page)?")
_CURSOR = re.compile("(odata)?next(page|(page)?(cursor|token|link|url|offset))|continuationtoken")
_PAGE_COUNT = re.compile("(total|num)?pages|pagecount|lastpage")
_ROW_COUNT = re.compile("total(count|items|rows|results|records|elements)")
_ADDRESS = re.compile("https?://|[/?]")
_NEXT_LINK = re.compile(r'rel="?next\b')


class _PagingSign(NamedTuple):
    name: str
    is_flag: bool
    says_more: bool


def limits_in(request: Any) -> set[int]:
    return set(map(int, _LIMIT.findall(as_json(request))))


def reads_a_list(store: Store) -> bool:
    """A count that the stack made itself does not depend on a list beside it."""
    nodes = walk(compiled(store.count)) if store.count else ()
    return not store.count or any(node["type"] == "function_expression" and node["value"] == "length" for node in nodes)


def listed(store: Store, response: Response) -> list[Any]:
    """The page's items, before any filter."""
    passed = on_the_way(store.rows or "", response.view)
    return next((value for value in reversed(passed) if isinstance(value, list)), [])


def why_cut_short(store: Store, response: Response, limits: set[int]) -> str:
    """The sign that the list goes on past this response, or an empty text."""
    if not reads_a_list(store):
        return ""
    if _NEXT_LINK.search(response.view["headers"].get("link", "")):
        return "the Link header names a next page"
    passed = on_the_way(store.rows or store.count or "", response.view)
    signs = [sign for value in passed if isinstance(value, dict) for sign in _signs(value)]
    # A flag outweighs a cursor, since some stacks give a cursor on the last page too.
    if signs := [sign for sign in signs if sign.is_flag] or signs:
        return next((f"{as_json(sign.name)} says that there are more rows" for sign in signs if sign.says_more), "")
    lengths = [len(value) for value in passed if isinstance(value, list)]
    envelopes = [value for value in passed if isinstance(value, dict) and lengths and not store.next]
    if name := next((name for envelope in envelopes for name in _totals_past(envelope, max(lengths))), ""):
        return f"{as_json(name)} says that there are more rows"
    full = limits.intersection(lengths)
    return f"it has {plural(max(full), 'row')}, exactly the request's limit" if full else ""


def _signs(envelope: dict[str, Any], *, is_paging: bool = False) -> Iterator[_PagingSign]:
    for name, value in envelope.items():
        letters = _PUNCTUATION.sub("", name.lower())
        if isinstance(value, dict) and _PAGING.fullmatch(letters):
            yield from _signs(value, is_paging=True)
        elif isinstance(value, int) and _FLAG.fullmatch(letters):
            yield _PagingSign(name, is_flag=True, says_more=bool(value))
        elif isinstance(value, bool) and letters in ("last", "islast", "islastpage"):
            yield _PagingSign(name, is_flag=True, says_more=not value)
        # A bare `next` may as well be the next reminder.
        elif _CURSOR.fullmatch(letters) or (letters == "next" and (is_paging or _ADDRESS.match(str(value)))):
            yield _PagingSign(name, is_flag=False, says_more=bool(value) and value not in ("0", -1))


def _totals_past(envelope: dict[str, Any], rows: int, *, is_paging: bool = False) -> Iterator[str]:
    """A bare `total` may as well be a sum of money, unless it stands among keys of paging."""
    is_paging = is_paging or not envelope.keys().isdisjoint(("page", "offset", "limit"))
    for name, value in envelope.items():
        letters = _PUNCTUATION.sub("", name.lower())
        if isinstance(value, dict) and _PAGING.fullmatch(letters):
            yield from _totals_past(value, rows, is_paging=True)
        elif type(value) is int:
            counts_rows = _ROW_COUNT.fullmatch(letters) or (is_paging and letters == "total")
            if (counts_rows and value > rows) or (_PAGE_COUNT.fullmatch(letters) and is_paging and value > 1):
                yield name

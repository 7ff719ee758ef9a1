"""Fills a call's template into a request."""

import threading
from collections import Counter
from collections.abc import Callable
from typing import Any
from urllib.parse import quote

from msgspec import UNSET, json

from harness.base.text import as_text
from harness.links.call import Call
from harness.links.messages import Request
from harness.probe.placeholders import Variables, fill, fill_text, sole_name

# These two are made for each request that uses them.
COUNTED = ("seq", "uuid")


class _Values(dict[str, Any]):
    next_seq: Callable[[], int]

    def __missing__(self, name: str) -> Any:
        if name not in COUNTED:
            raise KeyError(name)
        return self.setdefault(name, self.next_seq() if name == "seq" else _new_uuid())


class Filler:
    def __init__(self) -> None:
        self._seq: Counter[str] = Counter()
        self._counting = threading.Lock()

    def request(self, call: Call, link_headers: dict[str, str], variables: Variables) -> Request:
        """Filled again from its own `variables`, a request keeps its {{seq}}, unless a later one has been taken."""

        def next_seq() -> int:
            with self._counting:
                self._seq[call.link] += 1
                return self._seq[call.link]

        values = _Values(variables)
        values.next_seq = next_seq
        if "seq" in values and values["seq"] != self._seq[call.link]:
            del values["seq"]
        has_body = call.json is not UNSET or call.form is not None
        return Request(
            (call.method or ("POST" if has_body else "GET")).upper(),
            fill_text(call.path, values, _quote_segment),
            {name.lower(): fill_text(value, values) for name, value in (link_headers | call.headers).items()},
            _texts(call.query, values),
            None if call.json is UNSET else json.encode(_body(call.json, values)),
            None if call.form is None else _texts(call.form, values),
            tuple(fill_text(as_text(word), values) for word in call.args),
            values,
        )


def _body(template: Any, variables: Variables) -> Any:
    """As an item of a list, {{history}} is spliced in."""
    if isinstance(template, dict):
        return {key: _body(item, variables) for key, item in template.items()}
    if not isinstance(template, list):
        return fill(template, variables)
    items: list[Any] = []
    for item in template:
        is_history = isinstance(item, str) and sole_name(item) == "history"
        items += variables["history"] if is_history else [_body(item, variables)]
    return items


def _texts(template: dict[str, Any], variables: Variables) -> dict[str, str]:
    """A null, such as the first page's cursor, is left out."""
    filled = ((name, fill(value, variables)) for name, value in template.items())
    return {name: as_text(value) for name, value in filled if value is not None}


def _quote_segment(text: str) -> str:
    # A segment of only dots would walk up the path.
    return quote(text, safe="").replace(".", "%2E")


def _new_uuid() -> str:
    import uuid

    return str(uuid.uuid4())

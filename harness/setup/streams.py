"""The messages of a stream by kind, without their content, and the expressions that would end it and read it."""

import re
from collections.abc import Iterator
from typing import Any

from harness.base.text import clip
from harness.setup.paths import NAME, kinds_of, paths_in
from harness.target.expressions import is_true

Messages = list[dict[str, Any]]

_KINDS_SHOWN = 20
_SUGGESTIONS = 3
_LABELS = ("type", "event", "kind", "object")
_MARKER = re.compile(r"\[[A-Z_]+\]")
_SOUNDS_LIKE_AN_END = re.compile("done|finish|handled|final|complete|stop|(?<![a-z])end|request", re.IGNORECASE)


def by_kind(messages: Messages) -> dict[str, Messages]:
    """A kind is named by the condition that picks it out. Messages with no label are of the kind ""."""
    kinds: dict[str, Messages] = {}
    for message in messages:
        kinds.setdefault(_condition(message), []).append(message)
    return kinds


def outline_messages(messages: Messages) -> list[str]:
    kinds, lines = by_kind(messages), []
    for condition, group in list(kinds.items())[:_KINDS_SHOWN]:
        found = paths_in("body", [message["body"] for message in group])
        leaves = [path for path, values in found.items() if not any(isinstance(one, dict | list) for one in values)]
        leaves = [path for path in leaves if not condition.startswith(f"{path} ==")]
        # Texts come first, since one of them is the reply.
        leaves.sort(key=lambda path: ("text" not in kinds_of(found[path]), "context" in path))
        lines.append(f"{len(group)} × {condition or 'no label'}" + (f": {', '.join(leaves)}" if leaves else ""))
    return lines + [f"and {len(kinds) - len(lines):,} more kinds"] * (len(kinds) > len(lines))


def suggest_until(messages: Messages, request: Any) -> list[str]:
    """Conditions that hold of one message only: those that sound like an end, and then the latest."""
    candidates = dict.fromkeys(condition for message in reversed(messages) for condition in _ends(message, request))
    seen = [message | {"request": request} for message in messages]
    single = [one for one in candidates if one and sum(is_true("until", one, message) for message in seen) == 1]
    return ([one for one in single if _SOUNDS_LIKE_AN_END.search(one)] or single)[:_SUGGESTIONS]


def reply_candidates(messages: Messages) -> Iterator[str]:
    for condition, group in by_kind(messages).items():
        source = f"messages[?{condition}]" if condition else "messages[]"
        for path, values in paths_in("body", [message["body"] for message in group]).items():
            texts = [value for value in values if isinstance(value, str)]
            if not path.startswith("body") or condition.startswith(f"{path} =="):
                continue
            if len(texts) == 1:
                yield f"{source}.{path}"
            # What every message repeats, such as an id, is no piece of a reply.
            elif len(set(texts)) > 1:
                yield f"join('', {source}.{path})"


def _condition(message: dict[str, Any]) -> str:
    body = message["body"]
    labels = {"event": message["event"]} if message["event"] != "message" else {}
    labels |= {f"body.{key}": body.get(key) for key in _LABELS} if isinstance(body, dict) else {}
    if isinstance(body, str) and _MARKER.fullmatch(body):
        return f"body == '{body}'"
    named = (f"{path} == '{label}'" for path, label in labels.items() if isinstance(label, str) and NAME.fullmatch(label))
    return next(named, "")


def _ends(message: dict[str, Any], request: Any) -> Iterator[str]:
    yield _condition(message)
    if isinstance(body := message["body"], dict):
        yield from (f"body.{key}" for key, value in body.items() if value is True and key.isascii() and key.isidentifier())
        if isinstance(request, dict) and request.get("id") is not None:
            yield "body.id == request.id"

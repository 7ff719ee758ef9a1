"""The messages of a stream by kind, without their content, and the expressions that would end it and read it."""

import re
from collections.abc import Iterator
from typing import Any

from harness.setup.paths import NAME, paths_in
from harness.target.expressions import is_true

Messages = list[dict[str, Any]]

_KINDS_SHOWN = 20
_PATHS_SHOWN = 4
_SUGGESTIONS = 3
_LABELS = ("type", "event", "kind", "object")
_MARKER = re.compile(r"\[[A-Z_]+\]")
_SOUNDS_LIKE_AN_END = re.compile(r"done|finish|handled|final|complete|stop|(?<![a-z])end|request\.id", re.IGNORECASE)
_SOUNDS_LIKE_A_FAILURE = re.compile("error|fail", re.IGNORECASE)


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
        leaves.sort(key=lambda path: not any(isinstance(value, str) for value in found[path]))
        shown = ", ".join(leaves[:_PATHS_SHOWN]) + ", …" * (len(leaves) > _PATHS_SHOWN)
        lines.append(f"{len(group)} × {condition or 'no label'}" + (shown and f": {shown}"))
    return lines + [f"and {len(kinds) - len(lines):,} more kinds"] * (len(kinds) > len(lines))


def suggest_until(messages: Messages, request: Any) -> list[str]:
    """Conditions that hold of one message only: those that sound like an end, the latest first, or else the last's."""
    seen = [message | {"request": request} for message in messages]
    offered = dict.fromkeys(condition for message in reversed(messages) for condition in _ends(message, request))
    likely = [one for one in offered if _SOUNDS_LIKE_AN_END.search(one)] or _ends(messages[-1], request)
    sound = (one for one in likely if one and not _SOUNDS_LIKE_A_FAILURE.search(one))
    return [one for one in sound if sum(is_true("until", one, message) for message in seen) == 1][:_SUGGESTIONS]


def reply_candidates(messages: Messages) -> Iterator[str]:
    for condition, group in by_kind(messages).items():
        source = f"messages[?{condition}]" if condition else "messages[]"
        for path, values in paths_in("body", [message["body"] for message in group]).items():
            texts = [value for value in values if isinstance(value, str)]
            is_label = condition.startswith(f"{path} ==")
            if is_label or not path.startswith("body") or _SOUNDS_LIKE_A_FAILURE.search(condition + path):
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
    named = (
        f"{path} == '{label}'" for path, label in labels.items() if isinstance(label, str) and NAME.fullmatch(label)
    )
    return next(named, "")


def _ends(message: dict[str, Any], request: Any) -> Iterator[str]:
    yield _condition(message)
    if isinstance(body := message["body"], dict):
        yield from (
            f"body.{key}" for key, value in body.items() if value is True and key.isascii() and key.isidentifier()
        )
        if isinstance(request, dict) and request.get("id") is not None:
            yield "body.id == request.id"

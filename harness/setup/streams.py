"""The messages of a stream by kind, without their content, and the expressions that would end it and read it."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from harness.setup.paths import NAME, paths_in, quoted_key
from harness.target.expressions import is_true

Messages = list[dict[str, Any]]

_KINDS_SHOWN = 20
_PATHS_SHOWN = 4
_SUGGESTIONS = 3
# With no digit, unlike an id or a token.
_WORD = re.compile(r"[A-Za-z][A-Za-z_.:-]*")
_MARKER = re.compile(r"\[[A-Z_]+\]")
_SOUNDS_LIKE_AN_END = re.compile(r"done|finish|handled|final|complete|stop|(?<![a-z])end|request\.id", re.IGNORECASE)
_SOUNDS_LIKE_A_FAILURE = re.compile("error|fail", re.IGNORECASE)
_SOUNDS_LIKE_THINKING = re.compile("think|thought|reasoning", re.IGNORECASE)


def by_kind(messages: Messages) -> dict[str, Messages]:
    """A kind is named by the condition that picks it out. The other messages are of the kind ""."""
    kinds: dict[str, Messages] = {}
    key = _kind_key(messages)
    for message in messages:
        kinds.setdefault(_condition(message, key), []).append(message)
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
        lines.append(f"{len(group)} × {condition or 'of no clear kind'}" + (shown and f": {shown}"))
    return lines + [f"and {len(kinds) - len(lines):,} more kinds"] * (len(kinds) > len(lines))


def suggest_until(messages: Messages, request: Any) -> list[str]:
    """Conditions that hold of one message only: those that sound like an end, the latest first, or else the last's."""
    seen = [message | {"request": request} for message in messages]
    key = _kind_key(messages)
    offered = dict.fromkeys(condition for message in reversed(messages) for condition in _ends(message, key, request))
    likely = [one for one in offered if _SOUNDS_LIKE_AN_END.search(one)] or _ends(messages[-1], key, request)
    sound = (one for one in likely if one and not _SOUNDS_LIKE_A_FAILURE.search(one))
    return [one for one in sound if sum(is_true("until", one, message) for message in seen) == 1][:_SUGGESTIONS]


def reply_candidates(messages: Messages) -> Iterator[str]:
    for condition, group in by_kind(messages).items():
        source = f"messages[?{condition}]" if condition else "messages[]"
        for path, values in paths_in("body", [message["body"] for message in group]).items():
            texts = [value for value in values if isinstance(value, str)]
            is_aside = any(sound.search(condition + path) for sound in (_SOUNDS_LIKE_A_FAILURE, _SOUNDS_LIKE_THINKING))
            if is_aside or condition.startswith(f"{path} ==") or not path.startswith("body"):
                continue
            if len(texts) == 1:
                yield f"{source}.{path}"
            # What every message repeats, such as an id, is no piece of a reply.
            elif len(set(texts)) > 1:
                yield f"join('', {source}.{path})"


def _kind_key(messages: Messages) -> str:
    """The key whose values are a few words that tell the messages apart, whatever it is called. It may be empty."""
    columns = defaultdict[str, list[Any]](list)
    for body in (message["body"] for message in messages if isinstance(message["body"], dict)):
        for key in filter(NAME.fullmatch, body):
            columns[key].append(body[key])
    ranks = {}
    for key, values in columns.items():
        words = [value for value in values if isinstance(value, str) and _WORD.fullmatch(value)]
        # Some pieces of a reply are words too, and a model's name is one word that never changes.
        is_constant = len(words) > 1 and len(set(words)) == 1
        if len(words) > 0.75 * len(values) and not is_constant:
            ranks[key] = len(words), words.count(words[-1]) == 1, -len(set(words))
    return max(ranks, key=ranks.__getitem__, default="")


def _condition(message: dict[str, Any], kind_key: str) -> str:
    body = message["body"]
    labels = {"event": message["event"]} if message["event"] != "message" else {}
    labels |= {f"body.{quoted_key(kind_key)}": body.get(kind_key)} if kind_key and isinstance(body, dict) else {}
    if isinstance(body, str) and _MARKER.fullmatch(body):
        return f"body == '{body}'"
    named = (
        f"{path} == '{label}'" for path, label in labels.items() if isinstance(label, str) and NAME.fullmatch(label)
    )
    return next(named, "")


def _ends(message: dict[str, Any], kind_key: str, request: Any) -> Iterator[str]:
    yield _condition(message, kind_key)
    if isinstance(body := message["body"], dict):
        yield from (
            f"body.{key}" for key, value in body.items() if value is True and key.isascii() and key.isidentifier()
        )
        if isinstance(request, dict) and request.get("id") is not None:
            yield "body.id == request.id"

"""Cuts an alert down, so that all its placeholders together fit the 2,000 characters of a Discord message."""

from collections.abc import Callable
from typing import Any, TypeVar

from harness.base.text import as_text

Alert = dict[str, Any]
Value = TypeVar("Value")


def bounded(alert: Alert) -> Alert:
    lines, changes = alert["message"].split("\n"), alert["changes"].items()
    return alert | {
        "title": _cut(alert["title"], 200),
        "target": _cut(alert["target"], 50),
        "message": _fullest(900, lambda width: "\n".join(_cut(line, width) for line in lines)),
        "changes": _fullest(600, lambda count: {heading: _first(ids, count) for heading, ids in changes}),
    }


def _fullest(characters: int, keeping: Callable[[int], Value]) -> Value:
    """Only the longest parts are cut, so one long list does not crowd out the other headings."""
    tries = map(keeping, range(characters, 0, -1))
    return next((value for value in tries if len(as_text(value)) <= characters), keeping(0))


def _cut(text: str, characters: int) -> str:
    return text if len(text) <= characters else f"{text[: characters - 1]}…"


def _first(ids: list[str], count: int) -> list[str]:
    return ids if len(ids) <= count else [*ids[:count], f"and {len(ids) - count} more"]

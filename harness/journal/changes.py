"""Readings of stores, and the difference between two of them."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from msgspec.json import encode

from harness.base.text import as_json, fold
from harness.journal.records import Change, Changes, Row


class StoreReading(NamedTuple):
    size: int
    # By key. None for a store that is only counted.
    rows: dict[str, Any] | None = None


Reading = dict[str, StoreReading]
Ownership = Callable[[str, str], bool]


def counts(reading: Reading) -> dict[str, int]:
    return {name: store.size for name, store in reading.items()}


def net(changes: Mapping[str, Change]) -> dict[str, int]:
    return {name: change.net for name, change in changes.items() if change.net}


def diff(before: Reading, after: Reading, owns: Ownership) -> Changes:
    """Only the stores that moved."""
    changes = {}
    for name, now in after.items():
        then = before[name]
        if now is then:
            continue
        change = Change(now.size - then.size)
        if then.rows is not None and now.rows is not None:
            old, new = then.rows, now.rows
            change.added = [Row(key, after=row) for key, row in new.items() if key not in old]
            for key, row in old.items():
                if key not in new:
                    change.removed.append(Row(key, before=row, foreign=not owns(name, key)))
                elif not same(row, new[key]):
                    change.changed.append(Row(key, row, new[key], foreign=not owns(name, key)))
        if change.net or change.added or change.changed:
            changes[name] = change
    return changes


def holds_nonce(row: Row, nonce: str) -> bool:
    return bool(nonce) and nonce in fold(as_json(row.after))


def same(one: Any, other: Any) -> bool:
    """Python holds that 0 == False. A store does not."""
    if one is other:
        return True
    return bool(one == other) and (encode(one) == encode(other) or _same_types(one, other))


def _same_types(one: Any, other: Any) -> bool:
    if isinstance(one, dict):
        return all(_same_types(value, other[key]) for key, value in one.items())
    if isinstance(one, list):
        return all(map(_same_types, one, other))
    return isinstance(one, bool) == isinstance(other, bool)


def describe_change(change: Change) -> str:
    """`1 added, 2 changed`, or `+1` where rows are not known."""
    kinds = (("added", change.added), ("removed", change.removed), ("changed", change.changed))
    return ", ".join(f"{len(rows)} {kind}" for kind, rows in kinds if rows) or f"{change.net:+}"


def describe_changes(changes: Mapping[str, Change]) -> str:
    return "; ".join(f"{name} {describe_change(change)}" for name, change in changes.items())

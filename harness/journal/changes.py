"""Readings of stores, and the difference between two of them."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple
from zlib import crc32

from msgspec.json import encode
from msgspec.structs import replace

from harness.journal.records import Change, Changes, Row

# How far apart two processes may hear one message.
_SAME_MESSAGE_SECONDS = 2


class StoreReading(NamedTuple):
    size: int
    # By key. None for a store that is only counted.
    rows: dict[str, Any] | None = None
    # Of a store that listens. The list only grows, and this reading is its first `size` rows.
    log: list[Row] | None = None
    # Messages that another process has reported since, and that are no news when they turn up in `log`.
    reported: tuple[Row, ...] = ()


Reading = dict[str, StoreReading]


def counts(reading: Reading) -> dict[str, int]:
    return {name: store.size for name, store in reading.items()}


def net(changes: Mapping[str, Change]) -> dict[str, int]:
    return {name: change.net for name, change in changes.items() if change.net}


def key_checksums(reading: Reading) -> dict[str, str]:
    """Enough to tell later that a row was already there, and not enough to tell its key."""
    return {name: " ".join(map(checksum, store.rows)) for name, store in reading.items() if store.rows}


def checksum(key: str) -> str:
    return f"{crc32(key.encode()):x}"


def diff(before: Reading, after: Reading) -> Changes:
    """Only the stores that moved."""
    changes = {}
    for name, now in after.items():
        then = before[name]
        if now is then:
            continue
        change = Change(now.size - then.size)
        if now.log is not None:
            change = _change_of(_unreported(now.log[then.size : now.size], then.reported))
        elif then.rows is not None and now.rows is not None:
            old, new = then.rows, now.rows
            change.added = [Row(key, after=row) for key, row in new.items() if key not in old]
            for key, row in old.items():
                if key not in new:
                    change.removed.append(Row(key, before=row))
                elif not same(row, new[key]):
                    change.changed.append(Row(key, row, new[key]))
        if change.net or change.added or change.changed:
            changes[name] = change
    return changes


def _unreported(messages: list[Row], reported: Iterable[Row]) -> Iterator[Row]:
    """Copies, since the judge marks them."""
    times: dict[bytes, deque[float]] = {}
    for row in reported:
        times.setdefault(encode(row.after), deque()).append(row.at)
    for row in messages:
        twins = times.get(encode(row.after)) if times else None
        while twins and twins[0] < row.at - _SAME_MESSAGE_SECONDS:
            twins.popleft()
        if twins and twins[0] <= row.at + _SAME_MESSAGE_SECONDS:
            twins.popleft()
        else:
            yield replace(row)


def applied(reading: Reading, changes: Changes) -> Reading:
    """The reading that `diff` would give these changes for."""
    result = dict(reading)
    for name, change in changes.items():
        size, rows, log, reported = reading[name]
        if log is not None:
            result[name] = StoreReading(size, log=log, reported=(*reported, *change.added))
            continue
        if rows is not None:
            rows = rows | {row.key: row.after for row in change.rows}
            rows = {key: row for key, row in rows.items() if row is not None}
        result[name] = StoreReading(size + change.net if rows is None else len(rows), rows)
    return result


def counted(changes: Changes) -> Changes:
    """Without the rows that the judge has set aside."""
    kept = {
        name: _change_of(row for row in change.rows if not row.aside) if change.rows else change
        for name, change in changes.items()
    }
    return {name: change for name, change in kept.items() if change.net or change.rows}


class Total:
    """What one diff over many steps would give. Adding a step costs no more than that step's rows."""

    def __init__(self) -> None:
        self._rows: dict[str, dict[str, Row]] = {}
        self._nets: dict[str, int] = {}

    def add(self, changes: Changes) -> None:
        for name, change in changes.items():
            self._nets[name] = self._nets.pop(name, 0) + change.net
            rows = self._rows.setdefault(name, {})
            for row in change.rows:
                if not (first := rows.get(row.key)):
                    rows[row.key] = row
                elif same(first.before, row.after):
                    del rows[row.key]
                else:
                    rows[row.key] = replace(first, after=row.after)

    def changes(self) -> Changes:
        nets, rows = self._nets.items(), self._rows
        return {
            name: _change_of(rows[name].values()) if rows[name] else Change(n) for name, n in nets if n or rows[name]
        }


def merged(earlier: Changes, later: Changes) -> Changes:
    if not (earlier and later):
        return dict(earlier or later)
    total = Total()
    total.add(earlier)
    total.add(later)
    return total.changes()


def _change_of(rows: Iterable[Row]) -> Change:
    change = Change(0)
    for row in rows:
        (change.added if row.before is None else change.removed if row.after is None else change.changed).append(row)
    change.net = len(change.added) - len(change.removed)
    return change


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

"""A mapping and a list that move to a temporary file when they are large, so that memory does not grow with a journal.

Their values are immutable, never None, and of a type that msgspec reads. Any other object in one stays in memory.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, ValuesView
from functools import cache
from itertools import chain, count, islice
from typing import TYPE_CHECKING, Any, TypeVar, overload

import msgspec

from harness.base.errors import HarnessError
from harness.base.limits import MIB

if TYPE_CHECKING:
    import sqlite3

T = TypeVar("T")

_BATCH = 64
_numbers = count()
_objects: dict[int, object] = {}


class _Room:
    """How many bytes all the shelves of this process may hold in memory, and how many they do."""

    limit = 8 * MIB
    taken = 0


class Shelf(Mapping[str, T]):
    """In the order of first insertion, as a dict is."""

    # Not a global, which may be gone when the last shelves are dropped at exit.
    _room = _Room()

    def __init__(self, kind: type[T], items: Iterable[tuple[str, T]] = ()) -> None:
        self._kind = kind
        self._held: dict[str, T] = {}
        self._bytes = 0
        self._table: _Table | None = None
        for key, value in items:
            self[key] = value

    def __setitem__(self, key: str, value: T) -> None:
        data = _encode(value)
        if self._table:
            self._table.put(key, data)
            return
        self._held[key] = value
        # Objects take about four times as much as their JSON.
        self._take_room(4 * (len(key) + len(data)))
        if self._room.taken > self._room.limit:
            table = _Table(self._kind)
            for name, held in self._held.items():
                table.put(name, _encode(held))
            self._table, self._held = table, {}
            self._take_room(-self._bytes)

    def __del__(self) -> None:
        self._take_room(-self._bytes)

    def _take_room(self, size: int) -> None:
        self._room.taken += size
        self._bytes += size

    def __getitem__(self, key: str) -> T:
        if (value := self.get(key)) is None:
            raise KeyError(key)
        return value

    @overload  # type: ignore[override]
    def get(self, key: str) -> T | None: ...
    @overload
    def get(self, key: str, default: T) -> T: ...
    def get(self, key: str, default: T | None = None) -> T | None:
        return self._table.get(key, default) if self._table else self._held.get(key, default)

    def __contains__(self, key: object) -> bool:
        return self._table.find(key) is not None if self._table else key in self._held

    def __iter__(self) -> Iterator[str]:
        return (key for (key,) in self._table.select("key")) if self._table else iter(self._held)

    def __len__(self) -> int:
        return self._table.select("count(*)").fetchone()[0] if self._table else len(self._held)

    def values(self) -> ValuesView[T]:
        return _Values(self)

    def _each_value(self) -> Iterator[T]:
        return self._table.values() if self._table else iter(self._held.values())


class _Values(ValuesView[T]):
    """In one pass, and not key by key."""

    _mapping: Shelf[T]

    def __iter__(self) -> Iterator[T]:
        return self._mapping._each_value()


class Pile(Sequence[T]):
    """A list that only grows."""

    def __init__(self, kind: type[T], items: Iterable[T] = ()) -> None:
        self._batches = Shelf[list[T]](list[kind])  # type: ignore[valid-type]
        self._last: list[T] = []
        self._length = 0
        self.extend(items)

    def append(self, item: T) -> None:
        self._last.append(item)
        self._length += 1
        if len(self._last) == _BATCH:
            self._batches[str(self._length // _BATCH - 1)], self._last = self._last, []

    def extend(self, items: Iterable[T]) -> None:
        for item in items:
            self.append(item)

    def batches(self) -> Iterator[list[T]]:
        return filter(None, chain(self._batches.values(), [self._last]))

    def __iter__(self) -> Iterator[T]:
        return chain.from_iterable(self.batches())

    def __len__(self) -> int:
        return self._length

    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> list[T]: ...
    def __getitem__(self, index: int | slice) -> T | list[T]:
        if isinstance(index, slice):
            return list(islice(self, *index.indices(self._length)))
        batch, place = divmod(range(self._length)[index], _BATCH)
        return self._batches.get(str(batch), self._last)[place]


def ranked(kind: type[T], items: Iterable[T], rank: Callable[[T], int]) -> Pile[T]:
    """A stable sort, for a few ranks."""
    piles: dict[int, Pile[T]] = {}
    for item in items:
        if (place := rank(item)) not in piles:
            piles[place] = Pile(kind)
        piles[place].append(item)
    first, *rest = [piles[place] for place in sorted(piles)] or [Pile(kind)]
    first.extend(chain.from_iterable(rest))
    return first


class _Table:
    """One shelf's rows in the database. It has a range of `place` to itself."""

    def __init__(self, kind: Any) -> None:
        self._number = next(_numbers)
        self._range = self._number << 32, (self._number + 1 << 32) - 1
        self._places = count(self._range[0])
        self._decode = _decoder(kind).decode

    def put(self, key: str, data: bytes) -> None:
        statement = "INSERT INTO item VALUES (?, ?, ?, ?) ON CONFLICT (shelf, key) DO UPDATE SET value = excluded.value"
        _execute(statement, (next(self._places), self._number, key, data))

    def find(self, key: object) -> tuple[bytes] | None:
        return _execute("SELECT value FROM item WHERE shelf = ? AND key = ?", (self._number, key)).fetchone()  # type: ignore[no-any-return]

    def get(self, key: str, default: Any) -> Any:
        return self._decode(row[0]) if (row := self.find(key)) else default

    def values(self) -> Iterator[Any]:
        return (self._decode(data) for (data,) in self.select("value"))

    def select(self, column: str) -> "sqlite3.Cursor":
        return _execute(f"SELECT {column} FROM item WHERE place BETWEEN ? AND ? ORDER BY place", self._range)


def _execute(statement: str, values: tuple[Any, ...]) -> "sqlite3.Cursor":
    database = _database()
    try:
        return database.execute(statement, values)
    except database.OperationalError as error:
        raise HarnessError(f"A temporary file cannot be written: {error}. Set TMPDIR to a folder with room.") from None


@cache
def _database() -> "sqlite3.Connection":
    import sqlite3

    # With no name, SQLite makes a private file and unlinks it at once, so not even a kill leaves replies behind.
    database = sqlite3.connect("", check_same_thread=False)
    database.execute("PRAGMA journal_mode = OFF")
    database.execute("PRAGMA cache_size = -4096")
    database.execute("CREATE TABLE item (place INTEGER PRIMARY KEY, shelf, key, value, UNIQUE (shelf, key))")
    return database


def _keep_in_memory(value: object) -> int:
    _objects[id(value)] = value
    return id(value)


_encode = msgspec.json.Encoder(enc_hook=_keep_in_memory).encode


@cache
def _decoder(kind: Any) -> "msgspec.json.Decoder[Any]":
    return msgspec.json.Decoder(kind, dec_hook=lambda _, number: _objects[number])

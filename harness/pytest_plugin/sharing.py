"""Lets xdist workers on one conversation take turns, and tells each what the others said."""

import fcntl
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.journal.reading import decode, encode
from harness.journal.records import Record


class SharedConversation:
    def __init__(self, spool: Path) -> None:
        self._file = spool.open("a+b")
        self._heard_bytes = 0

    @contextmanager
    def turn(self, follow: Callable[[Record], None]) -> Iterator[None]:
        fcntl.flock(self._file, fcntl.LOCK_EX)
        try:
            self._file.seek(self._heard_bytes)
            for line in self._file:
                follow(decode(line))
            yield
        finally:
            self._file.flush()
            self._heard_bytes = self._file.seek(0, 2)
            fcntl.flock(self._file, fcntl.LOCK_UN)

    def tell(self, record: Record) -> None:
        self._file.write(encode(record))
        self._file.flush()

    def close(self) -> None:
        self._file.close()

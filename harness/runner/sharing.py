"""Lets processes on one conversation take turns, and shows the judge of each what the others saw."""

import fcntl
import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.journal.records import Record
from harness.judge.judge import Standard


class SharedConversation:
    def __init__(self, spool: Path) -> None:
        """`spool` is a private file of this run."""
        self._file = spool.open("a+b")
        self._followed_bytes = 0

    @contextmanager
    def turn(self, follow: Callable[[Record, Standard], None]) -> Iterator[None]:
        fcntl.flock(self._file, fcntl.LOCK_EX)
        try:
            self._file.seek(self._followed_bytes)
            while self._file.peek(1):
                follow(*pickle.load(self._file))
            yield
        finally:
            self._followed_bytes = self._file.seek(0, 2)
            fcntl.flock(self._file, fcntl.LOCK_UN)

    def tell(self, record: Record, standard: Standard) -> None:
        self._file.write(pickle.dumps((record, standard)))
        self._file.flush()

    def close(self) -> None:
        self._file.close()

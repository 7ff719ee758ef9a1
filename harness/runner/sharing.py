"""Lets processes on one conversation take turns, and shows the judge of each what the others saw."""

import fcntl
import os
import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.journal.records import Record
from harness.journal.writing import JournalFull, write_all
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
        data, size = pickle.dumps((record, standard)), os.fstat(self._file.fileno()).st_size
        try:
            write_all(self._file.fileno(), data)
        except OSError as error:
            # Half a record would stop the others.
            os.ftruncate(self._file.fileno(), size)
            raise JournalFull(f"{self._file.name}: cannot be written: {error.strerror}") from None

    def close(self) -> None:
        self._file.close()

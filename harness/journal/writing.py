"""Writes a journal line by line."""

import os
import stat
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

import msgspec

from harness.base.errors import HarnessError, UsageError
from harness.base.files import refuse_existing
from harness.base.shelves import Pile
from harness.journal.records import BeginRecord, EndRecord, Record, RunRecord

_encode = msgspec.json.Encoder().encode
_BATCH_BYTES = 64 * 1024


class JournalFull(HarnessError):
    pass


def encode(record: Record) -> bytes:
    return _unbroken(_encode(record)) + b"\n"


def _header_pieces(run: RunRecord) -> Iterator[bytes]:
    """Its lists may be piles, too long to hold as one text. A NUL, which JSON never has, keeps the place of each."""
    piles: list[Pile[Any]] = []

    def set_aside(pile: Pile[Any]) -> msgspec.Raw:
        piles.append(pile)
        return msgspec.Raw(b"[\0]")

    *parts, last = _unbroken(msgspec.json.encode(run, enc_hook=set_aside)).split(b"\0")
    for part, pile in zip(parts, piles, strict=True):
        yield part
        yield from (b"," * (n > 0) + _unbroken(_encode(batch))[1:-1] for n, batch in enumerate(pile.batches()))
    yield last + b"\n"


def _unbroken(text: bytes) -> bytes:
    """Many readers end a line at these too."""
    return (
        text.replace(b"\xe2\x80\xa8", b"\\u2028").replace(b"\xe2\x80\xa9", b"\\u2029").replace(b"\xc2\x85", b"\\u0085")
    )


def new_name(folder: Path, stem: str) -> Path:
    """Names sort by time."""
    return folder / f"{stem}-{datetime.now(UTC):%Y%m%d-%H%M%S-%f}.jsonl"


class JournalWriter:
    """A new file that only its owner can read. It is made at the first record, so a refused run leaves none."""

    def __init__(self, path: Path, *, mirror: int | None = None, is_live: bool = True) -> None:
        refuse_existing(path)
        self.path = path
        self._mirror = mirror
        self._is_live = is_live
        self._descriptor: int | None = None
        self._failure = ""
        self._batch = bytearray()

    @property
    def is_begun(self) -> bool:
        return self._descriptor is not None

    def write(self, record: Record) -> None:
        """A live run's record is with the operating system when this returns. Other runs are written in batches."""
        if isinstance(record, RunRecord):
            for piece in _header_pieces(record):
                self._append(piece)
        elif self._is_live:
            # After a power cut, nothing else would tell whose its rows are.
            may_write = isinstance(record, BeginRecord) and (record.writes or record.cleanup)
            self._append(encode(record), sync=bool(may_write))
        else:
            self._batch += encode(record)
            if len(self._batch) > _BATCH_BYTES or isinstance(record, EndRecord):
                self._append(bytes(self._batch))
                self._batch.clear()

    def _append(self, line: bytes, *, sync: bool = False) -> None:
        if self._descriptor is None:
            self._descriptor = self._create()
        if self._mirror is not None:
            try:
                write_all(self._mirror, line)
            except OSError:
                # `| head` closes the pipe. The file goes on.
                self._mirror = None
        # Nothing may follow a torn line: it would spoil the next one too.
        if not self._failure:
            try:
                write_all(self._descriptor, line)
                if sync:
                    os.fdatasync(self._descriptor)
                return
            except OSError as error:
                self._failure = f"{self.path}: cannot be written: {error.strerror}"
        raise JournalFull(self._failure)

    def _create(self) -> int:
        try:
            if self._mirror is not None and stat.S_ISREG(os.fstat(self._mirror).st_mode):
                os.fchmod(self._mirror, 0o600)
        except OSError:
            # Rows must not go to a file that others may read.
            self._mirror = None
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            return os.open(self.path, os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_APPEND, 0o600)
        except OSError as error:
            raise UsageError(f"{self.path}: cannot be written: {error.strerror}.") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)


def write_all(descriptor: int, data: bytes) -> None:
    while data:
        data = data[os.write(descriptor, data) :]

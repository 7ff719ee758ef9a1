"""Reads a journal of any format, one record at a time."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from harness.base import limits
from harness.base.errors import UsageError
from harness.journal.records import FORMAT, Record, RunRecord


def decode(line: bytes) -> Record:
    record: Record = _decoder().decode(line.removeprefix(b"\xef\xbb\xbf"))
    return record


@cache
def _decoder() -> "msgspec.json.Decoder[Any]":
    return msgspec.json.Decoder(Record)


def journals_in(paths: Iterable[Path]) -> Iterator[Path]:
    """A folder stands for the journals in it."""
    for path in paths:
        yield from sorted(path.glob("*.jsonl")) if path.is_dir() else [path]


def moment(text: str) -> datetime:
    return datetime.fromisoformat(text).astimezone(UTC)


class Journal:
    """Opening one reads only its first record."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._piped: bytes | None = None
        with self._open() as file:
            # A pipe can be read only once.
            self._piped = None if file.seekable() else file.read()
        run = self.header()
        try:
            # A rescored journal keeps the time of the run that it judges again, and follows it.
            self.started, self.written = moment(run.started), moment(run.rescored or run.started)
        except ValueError:
            raise UsageError(f'{path}: line 1: "started" is not an ISO 8601 time.') from None
        self.kind, self.id, self.target = run.kind, run.id, run.target
        # Only the sandbox has defects, whatever its target file claims.
        self.evidence = "scripted" if run.defects else run.evidence

    def records(self) -> Iterator[tuple[int, Record]]:
        """Each finished line with its offset. A torn last line is left out, and the run then has no end."""
        offset, has_header = 0, False
        with self._open() as file:
            for number, line in enumerate(iter(lambda: file.readline(limits.JOURNAL_LINE_BYTES), b""), 1):
                if record := self._decoded(line, number):
                    if has_header and isinstance(record, RunRecord):
                        raise UsageError(f"{self.path}: holds more than one run. Give each journal a file of its own.")
                    has_header = True
                    yield offset, record
                offset += len(line)

    def records_at(self, offsets: Iterable[int]) -> Iterator[Record]:
        with self._open() as file:
            for offset in offsets:
                file.seek(offset)
                yield decode(file.readline())

    @property
    def description(self) -> str:
        return {"probes": "a run of probes", "eval": "a routing eval", "cleanup": "the record of a cleanup"}[self.kind]

    def require(self, kind: str = "probes") -> "Journal":
        if self.kind != kind:
            advice = " `probes eval --journal FILE` shows it." * (self.kind == "eval")
            wanted = "a routing eval" if kind == "eval" else "a run of probes"
            raise UsageError(f"{self.path}: is {self.description}, not {wanted}.{advice}")
        return self

    def header(self) -> RunRecord:
        _, run = next(self.records(), (0, None))
        if not isinstance(run, RunRecord):
            raise UsageError(f'{self.path}: not a journal: it does not start with a whole "run" record.')
        if run.format > FORMAT:
            raise UsageError(f"{self.path}: has format {run.format}. Upgrade probe-harness to read it.")
        return run

    def _decoded(self, line: bytes, number: int) -> Record | None:
        if len(line) == limits.JOURNAL_LINE_BYTES:
            raise UsageError(f"{self.path}: line {number} is longer than a journal's limit.")
        try:
            return decode(line)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            if line.endswith(b"\n") and not line.isspace():
                raise UsageError(f"{self.path}: line {number} is not a journal record: {error}.") from None
            return None

    @contextmanager
    def _open(self) -> Iterator[BinaryIO]:
        try:
            with self.path.open("rb") if self._piped is None else BytesIO(self._piped) as file:
                yield file
        except OSError as error:
            raise UsageError(f"{self.path}: {error.strerror}.") from None

"""Reads a journal of any format, one record at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from harness.base import limits
from harness.base.errors import UsageError
from harness.base.shelves import Pile
from harness.journal.records import FORMAT, ProbeEntry, Record, RunRecord

_LONG_LINE_BYTES = 256 * 1024
_BOM = b"\xef\xbb\xbf"


def decode(line: bytes | bytearray) -> Record:
    record: Record = _decoder(Record).decode(line[len(_BOM) :] if line.startswith(_BOM) else line)
    return record


@cache
def _decoder(kind: Any) -> "msgspec.json.Decoder[Any]":
    return msgspec.json.Decoder(kind)


def _piled_header(line: bytes | bytearray) -> Record:
    """Its two lists may name every probe of a huge run, so they are decoded item by item, onto piles."""

    def pile(kind: Any, items: msgspec.Raw) -> Pile[Any]:
        return Pile(kind, map(_decoder(kind).decode, _decoder(list[msgspec.Raw]).decode(items)))

    fields = _decoder(dict[str, msgspec.Raw]).decode(line)
    run = decode(msgspec.json.encode(fields | {"probes": [], "selected": None}))
    if not isinstance(run, RunRecord):
        return run
    run.probes = pile(ProbeEntry, fields["probes"])
    is_selected = "selected" in fields and fields["selected"] != msgspec.Raw(b"null")
    run.selected = pile(str, fields["selected"]) if is_selected else Pile(str, (entry.id for entry in run.probes))
    return run


def _lines(file: BinaryIO) -> Iterator[bytes | bytearray]:
    while line := file.readline(_LONG_LINE_BYTES):
        yield line if line.endswith(b"\n") else _finished(bytearray(line), file)


def _finished(line: bytearray, file: BinaryIO) -> bytearray:
    """It grows in place, where `readline` would hold it twice."""
    while part := file.readline(min(_LONG_LINE_BYTES, limits.JOURNAL_LINE_BYTES - len(line))):
        line += part
        if part.endswith(b"\n"):
            break
    return line


def journals_in(paths: Sequence[Path], tell: Callable[[str], None]) -> Iterator[Path]:
    """A folder stands for the journals in it. Those of its subfolders, such as the nights, are only told of."""
    named = {path.resolve() for path in paths}
    for path in paths:
        yield from sorted(path.glob("*.jsonl")) if path.is_dir() else [path]
        for folder in sorted({one.parent for below in ("*", "*/*") for one in path.glob(f"{below}/*.jsonl")}):
            if folder.resolve() not in named:
                tell(f"{folder}: left out, since it is a subfolder. Name it to include its journals.")


def moment(text: str) -> datetime:
    return datetime.fromisoformat(text).astimezone(UTC)


class Journal:
    """Opening one reads only its first record."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._piped: bytes | None = None
        # A header that was slow to read, and the length of its line.
        self._long_header: tuple[RunRecord, int] | None = None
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
        header, offset = self._long_header or (None, 0)
        if header:
            yield 0, header
        with self._open() as file:
            file.seek(offset)
            for number, line in enumerate(_lines(file), 2 if header else 1):
                record, length = self._decoded(line, number), len(line)
                if isinstance(line, bytearray):
                    # The reader of this record may need the room.
                    line.clear()
                if isinstance(record, RunRecord):
                    if header:
                        raise UsageError(f"{self.path}: holds more than one run. Give each journal a file of its own.")
                    header = record
                    self._long_header = (header, length) if isinstance(header.probes, Pile) else None
                if record:
                    yield offset, record
                offset += length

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

    def _decoded(self, line: bytes | bytearray, number: int) -> Record | None:
        if len(line) == limits.JOURNAL_LINE_BYTES:
            raise UsageError(f"{self.path}: line {number} is longer than a journal's limit.")
        if number == 1 and len(line) > _LONG_LINE_BYTES:
            # Decoding it whole names any fault better.
            with suppress(ValueError, KeyError, RecursionError, msgspec.DecodeError):
                return _piled_header(line)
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

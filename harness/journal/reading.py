"""Writes a journal line by line, and reads one back."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any, Self

import msgspec
import orjson

from harness.base import limits
from harness.base.errors import HarnessError, UsageError
from harness.base.files import refuse_existing
from harness.journal.records import (
    FORMAT,
    CaseRecord,
    Check,
    EndRecord,
    ProbeRecord,
    Record,
    ResetRecord,
    RunRecord,
    StopRecord,
    TurnRecord,
)


class JournalFull(HarnessError):
    pass


def encode(record: Record) -> bytes:
    line = orjson.dumps(msgspec.to_builtins(record), option=orjson.OPT_APPEND_NEWLINE)
    # Many readers end a line at these too.
    return (
        line.replace(b"\xe2\x80\xa8", b"\\u2028").replace(b"\xe2\x80\xa9", b"\\u2029").replace(b"\xc2\x85", b"\\u0085")
    )


def decode(line: bytes) -> Record:
    record: Record = _decoder().decode(line)
    return record


@cache
def _decoder() -> "msgspec.json.Decoder[Any]":
    return msgspec.json.Decoder(Record)


def write_all(descriptor: int, data: bytes) -> None:
    while data:
        data = data[os.write(descriptor, data) :]


class JournalWriter:
    """A new file that only its owner can read. Each record is with the operating system when `write` returns."""

    def __init__(self, path: Path, *, mirror: int | None = None) -> None:
        refuse_existing(path)
        self.path = path
        self._mirror = mirror
        self._failure = ""
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_APPEND, 0o600)
        except OSError as error:
            raise UsageError(f"{path}: cannot be written: {error.strerror}.") from None

    @classmethod
    def new_in(cls, folder: Path, stem: str, *, mirror: int | None = None) -> Self:
        """Names sort by time."""
        return cls(folder / f"{stem}-{datetime.now(UTC):%Y%m%d-%H%M%S-%f}.jsonl", mirror=mirror)

    def write(self, record: Record) -> None:
        line = encode(record)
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
                return
            except OSError as error:
                self._failure = f"{self.path}: cannot be written: {error.strerror}"
        raise JournalFull(self._failure)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self._descriptor)


@dataclass(slots=True)
class Conversation:
    """One attempt at one probe: its resets and turns in order, and its result."""

    lines: list[ResetRecord | TurnRecord]
    result: ProbeRecord

    @property
    def turns(self) -> list[TurnRecord]:
        return [line for line in self.lines if isinstance(line, TurnRecord) and not line.cleanup]

    @property
    def checks(self) -> list[Check]:
        """The checks of the probe itself, without those of its cleanup."""
        return [check for turn in self.turns for check in turn.checks] + self.result.checks


class Gatherer:
    """Groups a stream of records into conversations."""

    def __init__(self) -> None:
        self.open: dict[tuple[str, int], list[ResetRecord | TurnRecord]] = {}

    def add(self, record: Record) -> Conversation | None:
        if isinstance(record, ProbeRecord):
            return Conversation(self.open.pop((record.id, record.attempt), []), record)
        if isinstance(record, ResetRecord | TurnRecord) and record.probe is not None:
            self.open.setdefault((record.probe, record.attempt), []).append(record)
        return None

    def cut_off(self) -> Iterator[Conversation]:
        """A run that was killed leaves a probe with no result."""
        for (probe, attempt), lines in self.open.items():
            reason = "the run was cut off during this probe; outcome unknown"
            result = ProbeRecord(probe, "error", reason, "none", {}, attempt=attempt, outcome_unknown=True)
            yield Conversation(lines, result)


@dataclass(slots=True)
class Journal:
    path: Path
    run: RunRecord
    conversations: list[Conversation] = field(default_factory=list)
    cases: list[CaseRecord] = field(default_factory=list)
    last_resets: list[ResetRecord] = field(default_factory=list)
    end: EndRecord | None = None

    @property
    def complete(self) -> bool:
        return self.end is not None and not isinstance(self.end, StopRecord)

    @property
    def started(self) -> datetime:
        return datetime.fromisoformat(self.run.started).astimezone(UTC)

    def by_probe(self) -> dict[str, list[Conversation]]:
        """The attempts at each planned probe, in the run's order. A probe that was not reached has none."""
        attempts: dict[str, list[Conversation]] = {probe: [] for probe in self.run.planned}
        for conversation in self.conversations:
            attempts.setdefault(conversation.result.id, []).append(conversation)
        return attempts


def journals_in(paths: Iterable[Path]) -> Iterator[Path]:
    """A folder stands for the journals in it."""
    for path in paths:
        yield from sorted(path.glob("*.jsonl")) if path.is_dir() else [path]


def read_journal(path: Path) -> Journal:
    records = read_records(path)
    run = next(records, None)
    if not isinstance(run, RunRecord):
        raise UsageError(f'{path}: not a journal: it does not start with a whole "run" record.')
    journal, gatherer = Journal(path, run), Gatherer()
    try:
        journal.started  # noqa: B018
    except ValueError:
        raise UsageError(f'{path}: line 1: "started" is not an ISO 8601 time.') from None
    for record in records:
        if conversation := gatherer.add(record):
            journal.conversations.append(_as_checked(conversation))
        elif isinstance(record, CaseRecord):
            journal.cases.append(record)
        elif isinstance(record, EndRecord):
            journal.end = record
        elif isinstance(record, ResetRecord) and record.probe is None:
            journal.last_resets.append(record)
        elif isinstance(record, RunRecord):
            raise UsageError(f"{path}: holds more than one run. Give each journal as a file of its own.")
    journal.conversations.extend(gatherer.cut_off())
    return journal


def _as_checked(attempt: Conversation) -> Conversation:
    """A failed check outweighs a status of `pass`, which a damaged or edited journal may hold beside it."""
    checks = [check for line in attempt.lines if isinstance(line, TurnRecord) for check in line.checks]
    if attempt.result.status == "pass" and not all(check.ok for check in (*checks, *attempt.result.checks)):
        attempt.result.status = "fail"
    return attempt


def read_records(path: Path) -> Iterator[Record]:
    """Every finished line. A torn last line is left out, and the run then has no end."""
    try:
        with path.open("rb") as file:
            for number, line in enumerate(iter(lambda: file.readline(limits.JOURNAL_LINE_BYTES), b""), 1):
                if len(line) == limits.JOURNAL_LINE_BYTES:
                    raise UsageError(f"{path}: line {number} is longer than a journal's limit.")
                if line.isspace():
                    continue
                try:
                    record = decode(line.removeprefix(b"\xef\xbb\xbf"))
                except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
                    if line.endswith(b"\n"):
                        raise UsageError(f"{path}: line {number} is not a journal record: {error}.") from None
                    return
                if isinstance(record, RunRecord) and record.format > FORMAT:
                    raise UsageError(f"{path}: has format {record.format}. Upgrade probe-harness to read it.")
                yield record
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}.") from None

"""Cleans up after an earlier run, from its journal: finds the rows that hold its nonces, and takes them away."""

from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from harness.journal.changes import Reading, checksum
from harness.journal.conversations import Conversation, each_conversation
from harness.journal.records import (
    MASK,
    BeginRecord,
    Change,
    Changes,
    ReadingRecord,
    Record,
    ResetRecord,
    Row,
    Shape,
    each_row,
)
from harness.judge.ownership import Author, Ownership, Place
from harness.judge.undoing import is_aimed_by_nonce
from harness.probe.definition import Probe, Turn
from harness.results.run import RunResult
from harness.runner.attempt import Attempt
from harness.runner.runner import Runner


class Remains(Struct):
    """What one attempt has left in the stores."""

    begin: BeginRecord
    # The cleanup turns that are aimed by the nonce alone.
    turns: list[Turn]
    is_held_back: bool
    rows: Changes = {}


class Recovery:
    def __init__(self, records: Iterable[Record], shape: Shape, held_back: set[str]) -> None:
        """`held_back`: the nonces whose cleanup turns must not be said again."""
        # The stores that the run wrote to, or may have.
        self.written: set[str] = set()
        # A probe was cut off, and format 1 has no record of its nonce.
        self.lacks_a_nonce = False
        self._listening = shape.listening
        self._held_back = held_back
        self._attempts: dict[str, Remains] = {}
        self._ownership = Ownership()
        # By store and checksum of the key: the rows that stood before they could hold a nonce.
        self._older: set[Place] = set()
        # Only the first reading of a conversation was taken before any probe had written.
        self._workers: set[str] = set()
        for conversation in each_conversation(records):
            if conversation.verdict.nonce and not conversation.verdict.revised:
                self._see(conversation)
            self.lacks_a_nonce |= conversation.verdict.cause == "cut off" and not conversation.verdict.nonce

    def find(self, reading: Reading) -> list[Remains]:
        found: dict[str, Remains] = {}
        for store, (_, rows, *_) in reading.items():
            for key, row in (rows or {}).items():
                if (store, checksum(key)) not in self._older and (author := self._ownership.author_in(row)):
                    remains = found.setdefault(author.nonce, replace(self._attempts[author.nonce], rows={}))
                    change = remains.rows.setdefault(store, Change(0))
                    change.added.append(Row(key, after=row))
                    change.net += 1
        return list(found.values())

    def _see(self, conversation: Conversation) -> None:
        verdict = conversation.verdict
        begin = conversation.begin or BeginRecord(verdict.id, verdict.nonce, verdict.started, verdict.attempt)
        self._ownership.authors[begin.nonce] = Author(begin.probe, begin.nonce)
        if begin.older and begin.worker not in self._workers:
            self._workers.add(begin.worker)
            self._older |= {(store, key) for store, keys in begin.older.items() for key in keys.split()}
        got = {store for store, change in verdict.changes.items() if change.net > 0 and not change.rows}
        for store, row in (found for step in conversation.steps for found in each_row(step.changes)):
            if row.before is None and self._ownership.author_in(row.after):
                self._older.discard((store, checksum(row.key)))
                got |= set() if row.probe else {store}
            elif row.before is None or row.foreign:
                self._older.add((store, checksum(row.key)))
        self.written |= got.union(begin.writes + begin.may_write if verdict.outcome_unknown else ()) - self._listening

        # A turn that has done harm may do so again.
        is_held_back = bool(verdict.halt) or begin.nonce in self._held_back
        says = [] if is_held_back else [turn.say for turn in begin.cleanup if MASK not in turn.say]
        turns = [Turn(say) for say in says if is_aimed_by_nonce(say)]
        begin = replace(
            begin, writes=sorted(got.intersection(begin.may_write).union(begin.writes)), older={}, worker=""
        )
        self._attempts[begin.nonce] = Remains(begin, turns, is_held_back)


def doubtful_cleanups(run: RunResult) -> set[str]:
    """The nonces whose cleanup turns may have taken another row: they were begun, and the run was cut off or harmed."""
    if run.is_closed and not (run.end and run.end.harm):
        return set()
    return {
        conversation.verdict.nonce
        for conversation in each_conversation(record for _, record in run.journal.records())
        # A turn is on record only after its wait, so a killed run may show no more than the reset before it.
        if any(isinstance(step, ResetRecord) and step.cleanup for step in conversation.steps)
    }


def take_away(runner: Runner, remains: Remains) -> None:
    begin = remains.begin
    runner.stack.start_probe()
    attempt = Attempt(runner.dialogue, Probe(begin.probe, [], cleanup=list(remains.turns)), begin)
    try:
        runner.dialogue.emit(ReadingRecord(begin.probe, changes=remains.rows, attempt=begin.attempt, cleanup=True))
        attempt.judge.reads_stores = True
        attempt.clean_up()
    finally:
        attempt.conclude()

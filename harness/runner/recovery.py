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
    Row,
    Shape,
    TurnRecord,
    each_row,
)
from harness.judge.ownership import Author, Ownership, Place
from harness.judge.undoing import is_aimed_by_nonce
from harness.probe.definition import Probe, Turn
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
    def __init__(self, records: Iterable[Record], shape: Shape, *, ended_safely: bool) -> None:
        """`ended_safely`: the run watched its cleanups to the end, and saw no harm."""
        # The stores that the run wrote to, or may have.
        self.written: set[str] = set()
        # A probe was cut off, and format 1 has no record of its nonce.
        self.lacks_a_nonce = False
        self._listening = shape.listening
        self._ended_safely = ended_safely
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

        # A turn that has done harm may do so again. So may one that was answered, and has missed its row unwatched.
        was_said = any(isinstance(step, TurnRecord) and step.cleanup and not step.error for step in conversation.steps)
        is_held_back = bool(verdict.halt) or (was_said and not self._ended_safely)
        says = [] if is_held_back else [turn.say for turn in begin.cleanup if MASK not in turn.say]
        turns = [Turn(say) for say in says if is_aimed_by_nonce(say)]
        begin = replace(
            begin, writes=sorted(got.intersection(begin.may_write).union(begin.writes)), older={}, worker=""
        )
        self._attempts[begin.nonce] = Remains(begin, turns, is_held_back)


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

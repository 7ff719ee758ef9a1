"""Cleans up after an earlier run, from its journal: finds the rows that hold its nonces, and takes them away."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from msgspec.structs import replace

from harness.journal.changes import Reading, checksum
from harness.journal.conversations import Conversation, Gatherer
from harness.journal.records import MASK, BeginRecord, Change, Changes, ReadingRecord, Record, Row, Step, each_row
from harness.judge.ownership import Author, Ownership, Place, holds_nonce
from harness.probe.definition import Probe, Turn
from harness.probe.placeholders import names_in
from harness.runner.attempt import Attempt
from harness.runner.runner import Runner


@dataclass(slots=True)
class Remains:
    """What one attempt has left in the stores."""

    begin: BeginRecord
    # The cleanup turns that are aimed by the nonce alone.
    turns: list[Turn]
    rows: Changes = field(default_factory=dict)


class Recovery:
    def __init__(self, records: Iterable[Record]) -> None:
        # The stores that the run wrote to, or may have.
        self.written: set[str] = set()
        self._attempts: dict[str, Remains] = {}
        self._ownership = Ownership()
        self._older: set[Place] = set()
        self._added: set[Place] = set()
        gatherer = Gatherer()
        for record in records:
            if isinstance(record, BeginRecord):
                self._older |= {(store, key) for store, keys in record.older.items() for key in keys.split()}
            for store, row in each_row(record.changes) if isinstance(record, Step) else ():
                self._see_row(store, row)
            if (conversation := gatherer.add(record)) and conversation.steps:
                self._see(conversation)
            if isinstance(record, BeginRecord):
                self._ownership.authors[record.nonce] = Author(record.probe, record.nonce)
        for conversation in gatherer.cut_off():
            self._see(conversation)

    def find(self, reading: Reading) -> list[Remains]:
        """A row that was there before it held the nonce is the owner's."""
        found: dict[str, Remains] = {}
        for store, (_, rows) in reading.items():
            for key, row in (rows or {}).items():
                is_older = (store, checksum(key)) in self._older and (store, key) not in self._added
                if not is_older and (author := self._ownership.author_in(row)):
                    attempt = self._attempts[author.nonce]
                    remains = found.setdefault(author.nonce, Remains(attempt.begin, attempt.turns))
                    change = remains.rows.setdefault(store, Change(0))
                    change.added.append(Row(key, after=row))
                    change.net += 1
        return list(found.values())

    def _see_row(self, store: str, row: Row) -> None:
        if row.before is None and self._ownership.author_in(row.after):
            self._added.add((store, row.key))
        elif row.foreign or row.before is None:
            self._older.add((store, checksum(row.key)))
            self._added.discard((store, row.key))

    def _see(self, conversation: Conversation) -> None:
        verdict = conversation.verdict
        begin = conversation.begin or BeginRecord(verdict.id, verdict.nonce, verdict.started, verdict.attempt)
        got = {store for turn in conversation.turns for store, change in turn.changes.items() if change.net > 0}
        self.written |= got | set(begin.writes + begin.may_write if verdict.outcome_unknown else ())
        # A turn that has done harm may do so again.
        says = [] if verdict.halt else [turn.say for turn in begin.cleanup if MASK not in turn.say]
        turns = [Turn(say) for say in says if set(names_in(say)) - {"now"} == {"nonce"}]
        if begin.nonce:
            self._ownership.authors[begin.nonce] = Author(begin.probe, begin.nonce)
            # A store that got its row, and has lost it since, does not hold the cleanup back.
            due = [store for store in begin.writes if store not in got]
            begin = replace(begin, writes=due, may_write=[*begin.may_write, *got.intersection(begin.writes)])
            self._attempts[begin.nonce] = Remains(begin, turns)
            for turn in conversation.turns:
                added = ((store, row) for store, change in turn.changes.items() for row in change.added)
                self._added |= {(store, row.key) for store, row in added if holds_nonce(row.after, begin.nonce)}


def take_away(runner: Runner, remains: Remains) -> None:
    begin = remains.begin
    probe = Probe(begin.probe, [], cleanup=list(remains.turns))
    runner.stack.start_probe()
    attempt = Attempt(runner.dialogue, probe, replace(begin, older={}, worker=""))
    try:
        runner.dialogue.emit(ReadingRecord(begin.probe, changes=remains.rows, attempt=begin.attempt, cleanup=True))
        attempt.judge.reads_stores = True
        attempt.clean_up()
    finally:
        attempt.conclude()

"""Groups a stream of records by the attempt that they belong to."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from harness.journal.reading import Journal
from harness.journal.records import AnyStep, BeginRecord, Check, ProbeRecord, Record, Step, TurnRecord


@dataclass(slots=True)
class Conversation:
    """One attempt at one probe: its steps in order, and its verdict."""

    steps: list[AnyStep]
    verdict: ProbeRecord
    begin: BeginRecord | None = None
    # Where each of its records stands in the journal.
    offsets: list[int] = field(default_factory=list)

    @property
    def turns(self) -> list[TurnRecord]:
        return [step for step in self.steps if isinstance(step, TurnRecord) and not step.cleanup]

    @property
    def checks(self) -> list[Check]:
        """The checks of the probe itself, without those of its cleanup."""
        return [check for turn in self.turns for check in turn.checks] + self.verdict.checks


class Gatherer:
    def __init__(self) -> None:
        self._open: dict[tuple[str, int], Conversation] = {}

    def add(self, record: Record, offset: int = 0) -> Conversation | None:
        """Gives the conversation that this record ends. A revised verdict comes with no steps."""
        if isinstance(record, ProbeRecord):
            conversation = self._open.pop((record.id, record.attempt), None) or Conversation([], record)
            conversation.verdict = record
            conversation.offsets.append(offset)
            _complete(conversation)
            return conversation
        if isinstance(record, BeginRecord | Step) and record.probe is not None:
            key = record.probe, record.attempt
            conversation = self._open.get(key) or self._open.setdefault(key, Conversation([], _cut_off(*key)))
            conversation.offsets.append(offset)
            if isinstance(record, BeginRecord):
                older = conversation.begin.older if conversation.begin else record.older
                conversation.begin = replace(record, older=older)
            else:
                conversation.steps.append(record)
        return None

    def cut_off(self) -> Iterator[Conversation]:
        """A run that was killed leaves a probe with no verdict."""
        for conversation in self._open.values():
            if begin := conversation.begin:
                verdict = conversation.verdict
                verdict.nonce, verdict.started, verdict.worker = begin.nonce, begin.started, begin.worker
            yield conversation


def each_conversation(records: Iterable[Record]) -> Iterator[Conversation]:
    gatherer = Gatherer()
    yield from filter(None, map(gatherer.add, records))
    yield from gatherer.cut_off()


def conversation_at(journal: Journal, offsets: Sequence[int]) -> Conversation:
    return next(each_conversation(list(journal.records_at(offsets))))


def _cut_off(probe: str, attempt: int) -> ProbeRecord:
    reason = "the run was cut off during this probe; outcome unknown"
    return ProbeRecord(probe, "error", reason, "none", {}, attempt=attempt, cause="cut off", outcome_unknown=True)


def _complete(conversation: Conversation) -> None:
    """Format 1 gives no cause. And a failed check outweighs a `pass`, which an edited journal may hold beside it."""
    verdict = conversation.verdict
    if verdict.status != "pass" and (verdict.cause or verdict.status not in ("fail", "error")):
        return
    turns = [step for step in conversation.steps if isinstance(step, TurnRecord)]
    if verdict.status == "error":
        at_fault = next((turn for turn in turns if turn.error), None)
    else:
        at_fault = next((turn for turn in turns for check in turn.checks if not check.ok), None)
        if at_fault or not all(check.ok for check in verdict.checks):
            verdict.status = "fail"
    if verdict.halt or at_fault:
        verdict.cause = "harm" if verdict.halt else "call" if verdict.status == "error" else "check"
    if at_fault:
        verdict.turn, verdict.cleanup = at_fault.n, at_fault.cleanup

"""The fold from a journal to results. The terminal feeds it live, and every other command from the file."""

from collections import Counter
from copy import copy
from dataclasses import replace
from functools import partial
from pathlib import Path

from harness.base.errors import Exit
from harness.journal.changes import counted, describe_changes
from harness.journal.conversations import Conversation, Gatherer, conversation_at
from harness.journal.reading import Journal
from harness.journal.records import (
    AnyStep,
    CaseRecord,
    EndRecord,
    Record,
    RemoveRecord,
    ResetRecord,
    RunRecord,
    Step,
    StopRecord,
    TurnRecord,
)
from harness.results.outcome import CHECKED, NOT_MEASURED, STATES, AttemptResult, Load, Outcome, State


class RunResult:
    """Keeps no reply and no row, so it stays small however large the journal is."""

    header: RunRecord
    # Only a result that was read from a file has one, and can give its conversations again.
    journal: Journal

    def __init__(self) -> None:
        self.end: EndRecord | None = None
        self.attempts: dict[str, list[AttemptResult]] = {}
        self.cases: list[CaseRecord] = []
        self.writes_seen = False
        self.slowest_write = 0.0
        # The longer wait that a slow write brought about, if one did.
        self.longer_settle = 0.0
        self.changed_at_resets: list[str] = []
        self.failed_removals: list[str] = []
        self.last_reset_trouble = ""
        self._gatherer = Gatherer()
        self._load: Load | None = None

    def add(self, record: Record, offset: int = 0) -> Conversation | None:
        """Gives the conversation that this record ends."""
        if isinstance(record, Step):
            self._see_step(record)
        elif isinstance(record, RunRecord):
            self.header = record
        elif isinstance(record, CaseRecord):
            self.cases.append(record)
        elif isinstance(record, EndRecord):
            self.end = record
        if conversation := self._gatherer.add(record, offset):
            self._keep(conversation)
        return conversation

    def read(self, journal: Journal) -> None:
        self.journal, self._load = journal, partial(conversation_at, journal)
        for offset, record in journal.records():
            self.add(record, offset)
        for conversation in self._gatherer.cut_off():
            self._keep(conversation)

    @property
    def is_closed(self) -> bool:
        """It was neither killed nor interrupted."""
        return self.end is not None and not isinstance(self.end, StopRecord)

    @property
    def is_whole(self) -> bool:
        """Nor was it cut short."""
        return self.is_closed and not (self.end and self.end.stopped)

    def outcomes(self, *, strict: bool = False) -> list[Outcome]:
        """In the run's order. A probe that was not reached has no attempts. `strict` disregards `--min-pass`."""
        min_pass = 0 if strict else self.header.min_pass
        probes = dict.fromkeys(self.header.planned) | self.attempts
        found = [self._outcome(probe, min_pass) for probe in probes]
        for outcome in found:
            if earlier := self.header.failed_before.get(outcome.id):
                outcome.follow_failure(earlier)
        return found

    def times(self, probe: str) -> int:
        """How many attempts at it were due. None of the canary's is due after the one that ends the run."""
        if probe == self.header.canary and self.canary_miss():
            return len(self.attempts[probe])
        return self.header.times(probe)

    def canary_miss(self) -> AttemptResult | None:
        """The canary's first attempt that did not pass."""
        return next((one for one in self.attempts.get(self.header.canary, ()) if one.state != "pass"), None)

    def as_planned(self) -> "RunResult":
        """Without the attempts that only confirm a failure."""
        planned, repeat = copy(self), self.header.repeat
        planned.attempts = {probe: attempts[:repeat] for probe, attempts in self.attempts.items()}
        return planned

    def hashes(self) -> dict[str, str]:
        return {entry.id: entry.hash for entry in self.header.probes}

    def each_attempt(self) -> list[AttemptResult]:
        return [attempt for attempts in self.attempts.values() for attempt in attempts]

    def states(self) -> Counter[State]:
        """Of the attempts."""
        return Counter(attempt.state for attempt in self.each_attempt())

    def totals(self) -> dict[str, int]:
        statuses = Counter(attempt.verdict.status for attempt in self.each_attempt())
        return dict(sorted(statuses.items(), key=lambda item: (item[0] != "pass", STATES.index(item[0]))))

    def latencies_ms(self) -> list[float]:
        return sorted(ms for attempt in self.each_attempt() for _, ms in attempt.latencies)

    def exit_code(self) -> Exit:
        states = {
            state
            for outcome in self.outcomes()
            for state in (["pass"] if outcome.is_excused else [attempt.state for attempt in outcome.attempts])
        }
        if "fail" in states:
            return Exit.FAILED
        is_measured = self.is_whole and states & set(CHECKED) and not states & set(NOT_MEASURED)
        return Exit.OK if is_measured else Exit.UNMEASURED

    def _outcome(self, probe: str, min_pass: int) -> Outcome:
        # A canary that passes before another probe and fails after it is no coin toss.
        is_canary = probe == self.header.canary
        outcome = Outcome.of(probe, self.attempts.get(probe, ()), self.times(probe), 0 if is_canary else min_pass)
        return replace(outcome, state="fail") if is_canary and outcome.state == "flaky" else outcome

    def _keep(self, conversation: Conversation) -> None:
        new = AttemptResult.of(conversation, self._load)
        attempts = self.attempts.setdefault(new.verdict.id, [])
        earlier = [old for old in attempts if old.verdict.attempt == new.verdict.attempt] if new.verdict.revised else []
        if earlier:
            earlier[-1].revise(new)
        else:
            attempts.append(new)

    def _see_step(self, step: AnyStep) -> None:
        # A write may have landed while the judge was asked.
        self.writes_seen |= isinstance(step, TurnRecord) and bool(step.changes) and not step.opinions
        self.slowest_write = max(self.slowest_write, step.lag)
        self.longer_settle = max(self.longer_settle, step.settle)
        if isinstance(step, RemoveRecord) and step.error:
            self.failed_removals.append(f"{step.store}, row {step.key}: {step.error}")
        if not isinstance(step, ResetRecord):
            return
        if step.probe is None:
            self.last_reset_trouble = step.error or ("the reset's proof failed" if step.proven is False else "")
        # Others write to a noisy store all day, so its changes are no news.
        noisy = self.header.shape.noisy if self.header.shape and step.changes else ()
        if changes := {name: change for name, change in counted(step.changes).items() if name not in noisy}:
            when = "at the end" if step.probe is None else f"before {'the cleanup of ' * step.cleanup}{step.probe}"
            self.changed_at_resets.append(f"{describe_changes(changes)} ({when})")


def read_run(source: Path | Journal) -> RunResult:
    result = RunResult()
    result.read(source if isinstance(source, Journal) else Journal(source))
    return result

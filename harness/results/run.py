"""The fold from a journal to results. The terminal feeds it live, and every other command from the file."""

from array import array
from collections import Counter
from collections.abc import Collection, Iterator
from copy import copy
from functools import cached_property, partial
from itertools import chain, islice
from pathlib import Path

from msgspec.structs import replace

from harness.base.errors import Exit
from harness.base.shelves import Pile, Shelf
from harness.journal.changes import counted, describe_changes
from harness.journal.conversations import Conversation, Gatherer, conversation_at
from harness.journal.reading import Journal
from harness.journal.records import (
    AnyStep,
    CaseRecord,
    EndRecord,
    ProbeEntry,
    Record,
    RemoveRecord,
    ResetRecord,
    RunRecord,
    Status,
    Step,
    StopRecord,
    TurnRecord,
    each_row,
)
from harness.results.outcome import CHECKED, NOT_MEASURED, STATES, AttemptResult, Attempts, Load, Outcome, State


class RunResult:
    """Keeps no reply and no row, and shelves the rest, so it stays small however large the journal is."""

    header: RunRecord
    # Only a result that was read from a file has one, and can give its conversations again.
    journal: Journal

    def __init__(self, path: Path) -> None:
        self.path = path
        self.end: EndRecord | None = None
        self.cases: list[CaseRecord] = []
        self.writes_seen = False
        self.slowest_write = 0.0
        # The longer wait that a slow write brought about, if one did.
        self.longer_settle = 0.0
        self.changed_at_resets = Pile(str)
        self.failed_removals = Pile(str)
        # By "store key": the rows that outlasted the wait after a `remove` call that was accepted.
        self.idle_removals = Shelf(bool)
        self.last_reset_trouble = ""
        self._gatherer = Gatherer()
        self._load: Load | None = None
        self._clear_attempts()

    def _clear_attempts(self) -> None:
        self.attempts = Shelf(Attempts)
        self._later_attempts = Shelf(AttemptResult)
        self._tally: Counter[tuple[Status, State]] = Counter()
        self._latencies_ms = array("d")
        self._has_canary_missed = self._has_remarks = False
        # By the `--min-pass` that they were worked out for.
        self._outcomes: dict[int, Shelf[Outcome]] = {}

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
            self._keep(AttemptResult.of(conversation, self._load))
        return conversation

    def read(self, journal: Journal) -> None:
        self.journal, self._load = journal, partial(conversation_at, journal)
        for offset, record in journal.records():
            self.add(record, offset)
        for conversation in self._gatherer.cut_off():
            self._keep(AttemptResult.of(conversation, self._load))

    @property
    def is_closed(self) -> bool:
        """It was neither killed nor interrupted."""
        return self.end is not None and not isinstance(self.end, StopRecord)

    @property
    def is_whole(self) -> bool:
        """Nor was it cut short."""
        return self.is_closed and not (self.end and self.end.stopped)

    def outcomes(self) -> Collection[Outcome]:
        return self.by_probe().values()

    def by_probe(self, *, strict: bool = False) -> Shelf[Outcome]:
        """In the run's order. A probe that was not reached has no attempts. `strict` disregards `--min-pass`."""
        min_pass = 0 if strict else self.header.min_pass
        if min_pass not in self._outcomes:
            found = Shelf(Outcome, ((probe, self._outcome(probe, min_pass)) for probe in self.header.planned))
            for probe in self.attempts:
                if probe not in found:
                    found[probe] = self._outcome(probe, min_pass)
            self._outcomes[min_pass] = found
        return self._outcomes[min_pass]

    @cached_property
    def entries(self) -> Shelf[ProbeEntry]:
        return Shelf(ProbeEntry, ((entry.id, entry) for entry in self.header.probes))

    def times(self, probe: str) -> int:
        """How many attempts at it were due. None of the canary's is due after the one that ends the run."""
        if probe == self.header.canary and self.canary_miss():
            return len(self.attempts[probe])
        return self.header.times(probe)

    def canary_miss(self) -> AttemptResult | None:
        """The canary's first attempt that did not pass."""
        attempts = self.attempts[self.header.canary] if self._has_canary_missed else ()
        return next((one for one in attempts if one.state != "pass"), None)

    def as_planned(self) -> "RunResult":
        """Without the attempts that only confirm a failure."""
        planned = copy(self)
        planned._clear_attempts()
        for attempts in self.attempts.values():
            for place, attempt in enumerate(islice(attempts, self.header.repeat)):
                planned._put(planned.attempts.get(attempt.verdict.id, Attempts()), place, attempt)
        return planned

    def hashes(self) -> dict[str, str]:
        return {entry.id: entry.hash for entry in self.header.probes}

    def each_attempt(self) -> Iterator[AttemptResult]:
        return chain.from_iterable(self.attempts.values())

    def remarkable(self) -> Collection[Attempts]:
        """At least those with an unknown outcome, or a known failure that passed. Most runs have none."""
        return self.attempts.values() if self._has_remarks else ()

    def states(self) -> Counter[State]:
        """Of the attempts."""
        return Counter(state for _, state in self._tally.elements())

    def totals(self) -> dict[str, int]:
        statuses = Counter(status for status, _ in self._tally.elements())
        return dict(sorted(statuses.items(), key=lambda item: (item[0] != "pass", STATES.index(item[0]))))

    def latencies_ms(self) -> list[float]:
        return sorted(self._latencies_ms)

    def exit_code(self) -> Exit:
        states = set(self.states())
        if self.header.min_pass:
            states = {state for one in self.outcomes() for state in ([one.state] if one.is_excused else one.counts)}
        if "fail" in states:
            return Exit.FAILED
        is_measured = self.is_whole and states & set(CHECKED) and not states & set(NOT_MEASURED)
        return Exit.OK if is_measured else Exit.UNMEASURED

    def _outcome(self, probe: str, min_pass: int) -> Outcome:
        # A canary that passes before another probe and fails after it is no coin toss.
        is_canary = probe == self.header.canary
        outcome = Outcome.of(
            probe, self.attempts.get(probe, Attempts()), self.times(probe), 0 if is_canary else min_pass
        )
        if is_canary and outcome.state == "flaky":
            return replace(outcome, state="fail")
        return outcome.after_failure(earlier) if (earlier := self.header.failed_before.get(probe)) else outcome

    def _keep(self, new: AttemptResult) -> None:
        attempts = self.attempts.get(new.verdict.id, Attempts())
        for place in reversed(range(len(attempts))) if new.verdict.revised else ():
            if (old := attempts[place]).verdict.attempt == new.verdict.attempt:
                self._tally[old.verdict.status, old.state] -= 1
                return self._put(attempts, place, old.revised(new))
        return self._put(attempts, len(attempts), new)

    def _put(self, attempts: Attempts, place: int, attempt: AttemptResult) -> None:
        verdict = attempt.verdict
        self.attempts[verdict.id] = attempts.put(place, attempt, self._later_attempts)
        self._tally[verdict.status, attempt.state] += 1
        if place == len(attempts):
            self._latencies_ms.extend(ms for _, ms in attempt.latencies)
        self._has_canary_missed |= attempt.state != "pass" and verdict.id == self.header.canary
        self._has_remarks |= verdict.outcome_unknown or bool(attempt.now_passing)
        self._outcomes.clear()

    def _see_step(self, step: AnyStep) -> None:
        # A write may have landed while the judge was asked.
        self.writes_seen |= isinstance(step, TurnRecord) and bool(step.changes) and not step.opinions
        self.slowest_write = max(self.slowest_write, step.lag)
        self.longer_settle = max(self.longer_settle, step.settle)
        if isinstance(step, RemoveRecord) and step.error:
            self.failed_removals.append(f"{step.store}, row {step.key}: {step.error}")
        elif isinstance(step, RemoveRecord) and not any(
            (store, row.key, row.after) == (step.store, step.key, None) for store, row in each_row(step.changes)
        ):
            self.idle_removals[f"{step.store} {step.key}"] = True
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
    journal = source if isinstance(source, Journal) else Journal(source)
    result = RunResult(journal.path)
    result.read(journal)
    return result

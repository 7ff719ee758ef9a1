"""A run's totals, and the exit code that follows from them."""

import math
from array import array
from collections import Counter
from collections.abc import Iterable, Sequence

from harness.base.errors import Exit
from harness.journal.reading import Conversation, Journal
from harness.journal.records import MEASURED, STATUSES, UNMEASURED, ProbeRecord, Status

_WORST_FIRST: tuple[Status, ...] = (
    "fail",
    "contaminated",
    "error",
    "blocked",
    "skipped",
    "unchecked",
    "pass",
)


class Tally:
    """Keeps no conversation, so it stays small however long the run is."""

    def __init__(self) -> None:
        self._statuses: Counter[Status] = Counter()
        self.known = 0
        self.passes: Counter[str] = Counter()
        self.failures: Counter[str] = Counter()
        self.now_passing: list[str] = []
        self.latencies_ms = array("d")

    @classmethod
    def of(cls, journal: Journal) -> "Tally":
        tally = cls()
        for conversation in journal.conversations:
            tally.add(conversation)
        return tally

    def add(self, conversation: Conversation) -> None:
        result = conversation.result
        self._statuses[result.status] += 1
        self.known += result.known
        if result.status in MEASURED:
            (self.passes if result.status == "pass" else self.failures)[result.id] += 1
        for turn in conversation.turns:
            if turn.ms is not None:
                self.latencies_ms.append(turn.ms)
            if result.status in MEASURED:
                fixed = (check.name for check in turn.checks if check.known and check.ok)
                self.now_passing += (f"{result.id}, turn {turn.n}: {name}" for name in fixed)

    @property
    def totals(self) -> dict[str, int]:
        return {status: self._statuses[status] for status in STATUSES if self._statuses[status]}

    @property
    def flaky(self) -> list[str]:
        return [probe for probe in self.failures if self.passes[probe]]

    def exit_code(self, *, complete: bool = True) -> Exit:
        if self._statuses["fail"] > self.known:
            return Exit.FAILED
        measured = any(self._statuses[status] for status in MEASURED)
        if not (complete and measured) or any(self._statuses[status] for status in UNMEASURED):
            return Exit.UNMEASURED
        return Exit.OK


def worst(attempts: Iterable[Conversation]) -> Conversation:
    """The attempt that speaks for a repeated probe."""
    return min(attempts, key=lambda attempt: _rank(attempt.result))


def percentile(ordered: Sequence[float], percent: int) -> float:
    """By nearest rank, so it is always a value that was measured."""
    return ordered[max(0, math.ceil(len(ordered) * percent / 100) - 1)]


def _rank(result: ProbeRecord) -> tuple[int, bool]:
    return _WORST_FIRST.index(result.status), result.known

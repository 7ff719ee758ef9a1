"""The history of one target as a grid of probes by runs, cut to what a page can hold."""

import heapq
from collections.abc import Iterator
from itertools import groupby, islice
from typing import NamedTuple

from harness.results.history import Digest, History, Latest
from harness.results.outcome import CHECKED, STATES, Outcome, State

_CELLS_SHOWN = 20_000
_ROWS_SHOWN = 1000


class Mark(NamedTuple):
    """A cell that is not a pass."""

    run: Digest
    probe: str
    state: State
    # The run before it that had this probe gave another status.
    is_change: bool

    @property
    def outcome(self) -> Outcome:
        return self.run.outcomes[self.probe]


class Grid:
    def __init__(self, history: History) -> None:
        self.runs = history.runs
        self._troubles = history.troubles
        room = max(1, min(_ROWS_SHOWN, _CELLS_SHOWN // len(self.runs)))
        current = dict.fromkeys(result.outcome.id for result in heapq.nsmallest(room, history.current(), self._rank))
        taken_out = (probe for probe in history.latest if probe not in current)
        self.probes = [*current, *islice(taken_out, room - len(current))]
        self.left_out = len(history.latest) - len(self.probes)
        self.marks = [mark for probe in self.probes for mark in self._marks(probe)]

    def months(self) -> list[tuple[str, int]]:
        """Each with the number of its runs."""
        names = (f"{run.journal.started:%b %Y}" for run in self.runs)
        return [(name, len(list(runs))) for name, runs in groupby(names)]

    def pass_rate(self, probe: str) -> str:
        """Over the runs in which it passed or failed."""
        states = [state for run in self.runs if (state := run.states.get(probe)) in CHECKED]
        return f"{states.count('pass')}/{len(states)} passed" if states else ""

    def _rank(self, result: Latest) -> tuple[int, int]:
        """Those that are worst now, then those that went wrong most often."""
        return STATES.index(result.outcome.state), -self._troubles.get(result.outcome.id, 0)

    def _marks(self, probe: str) -> Iterator[Mark]:
        before = None
        for run in self.runs:
            if state := run.states.get(probe):
                if state != "pass":
                    yield Mark(run, probe, state, before not in (None, state))
                before = state

"""The geometry of the latency plots, in percent of the drawing, so that they fit any screen."""

import heapq
import math
from collections.abc import Sequence
from typing import NamedTuple

from harness.results.history import Digest, Latest

_STRIPS_SHOWN = 15
_DOTS_SHOWN = 100


class Axis(NamedTuple):
    top_ms: float
    ticks_ms: list[float]

    @classmethod
    def up_to(cls, ms: float) -> "Axis":
        """From zero, in at most four round steps."""
        ms = max(ms, 0.1)
        unit = 10 ** math.floor(math.log10(ms / 4))
        step = next(unit * factor for factor in (1, 2, 5, 10, 20) if unit * factor * 4 >= ms)
        ticks = [round(step * n, 3) for n in range(math.ceil(ms / step) + 1)]
        return cls(ticks[-1], ticks)

    def at(self, ms: float) -> float:
        return round(100 * ms / self.top_ms, 1)


class Strips(NamedTuple):
    """The slowest probes, with a dot for each reply."""

    axis: Axis
    rows: list[tuple[Latest, list[float]]]


class Trend(NamedTuple):
    """The median and the 95th percentile of each run. A run with no reply leaves a gap."""

    axis: Axis
    median: str
    tail: str


def strips(results: Sequence[Latest]) -> Strips | None:
    timed = ((result, max(ms)) for result in results if (ms := result.outcome.latencies_ms))
    slowest = heapq.nlargest(_STRIPS_SHOWN, timed, key=lambda row: row[1])
    rows = ((result, sorted(result.outcome.latencies_ms, reverse=True)) for result, _ in slowest)
    shown = [(result, ms[:: math.ceil(len(ms) / _DOTS_SHOWN)]) for result, ms in rows]
    return Strips(Axis.up_to(slowest[0][1]), shown) if slowest else None


def trend(runs: Sequence[Digest]) -> Trend | None:
    tails = [run.latency_ms[1] for run in runs if run.latency_ms]
    if len(tails) < 2:
        return None
    axis = Axis.up_to(max(tails))

    def path(which: int) -> str:
        steps, joined = [], False
        for number, run in enumerate(runs):
            if run.latency_ms:
                point = f"{100 * number / (len(runs) - 1):.2f} {100 - axis.at(run.latency_ms[which]):.1f}"
                steps.append(f"L{point}" if joined else f"M{point}h0")
            joined = bool(run.latency_ms)
        return "".join(steps)

    return Trend(axis, path(0), path(1))

"""Reads the stores when a verdict can rest on them: after `settle`, and after a late write has had its chance."""

from collections.abc import Callable
from time import monotonic, sleep

from harness.journal.changes import Reading, diff
from harness.journal.records import Changes
from harness.runner.footprint import Footprint
from harness.target.stack import Stack

_FIRST_PAUSE_SECONDS = 0.005
_LONGEST_PAUSE_SECONDS = 0.25


class Readback:
    def __init__(self, stack: Stack) -> None:
        self.footprint = Footprint(stack.shape.stores)
        self.settle = max((store.settle for store in stack.file.stores.values()), default=0)
        self.first: Reading = {}
        self.last: Reading = {}
        # False while the stores may have moved since `last`, unseen.
        self.is_current = False
        self._stack = stack
        self._outdated = True

    def start(self) -> None:
        if self._outdated:
            self.last = self._stack.read()
            self.first = self.first or self.last
            self._outdated, self.is_current = False, True

    def forget(self) -> None:
        """Another process has had its turn, and has recorded its changes itself."""
        self._outdated = True

    def between(self, before: Reading, after: Reading) -> Changes:
        return diff(before, after, self.footprint.owns)

    def look(self, *, after_seconds: float, awaited: Callable[[Reading, Changes], bool] | None = None) -> Changes:
        """What changed since the last look. While a write is `awaited`, it polls for up to the target's `poll`."""
        if not self._stack.shape.stores:
            return {}
        self.is_current = False
        give_up = monotonic() + self._stack.file.poll
        if after_seconds:
            sleep(after_seconds)
        pause = _FIRST_PAUSE_SECONDS
        while True:
            # Judged by when a reading starts: a slow one may have missed a write that came in time.
            is_last = monotonic() >= give_up
            reading = self._stack.read()
            changes = self.between(self.last, reading)
            if is_last or awaited is None or not awaited(reading, changes):
                self.last, self.is_current = reading, True
                return changes
            sleep(max(0, min(pause, give_up - monotonic())))
            pause = min(pause * 2, _LONGEST_PAUSE_SECONDS)

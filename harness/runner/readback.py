"""Reads the stores until a verdict can rest on them. A write may land after the reply, and only waiting shows none."""

from collections.abc import Callable
from time import monotonic, sleep
from typing import Literal

from msgspec.structs import replace

from harness.base.errors import CallError
from harness.base.waiting import clock, keep_trying
from harness.journal.changes import Reading, applied, counted
from harness.journal.records import AnyStep, Changes, TurnRecord
from harness.runner.signals import is_stopping
from harness.target.stack import Stack

Tell = Callable[[str], None]
# Until when the stores are watched, at the least.
Wait = Literal["none", "settle", "poll"]

_FIRST_PAUSE_SECONDS = 0.005
_LONGEST_PAUSE_SECONDS = 0.25


class Readback:
    def __init__(self, stack: Stack, mark: Callable[[AnyStep], object], tell: Tell) -> None:
        self.settle = stack.file.longest_settle
        self.first: Reading = {}
        self.last: Reading = {}
        # False while the stores may have moved since `last`, unseen.
        self.is_current = True
        self.waited_seconds = 0.0
        self._stack = stack
        self._mark = mark
        self._tell = tell

    def start(self) -> None:
        if self._stack.shape.stores and not self.first:
            self.first = self.last = self._stack.read()

    def follow(self, step: AnyStep) -> None:
        """Takes in what another process has seen."""
        self.settle = max(self.settle, step.settle)
        if self.first:
            self.last = applied(self.last, step.changes)

    def allow_for(self, step: AnyStep) -> None:
        """After a write that took longer than the wait."""
        longer = round(min(step.lag * 1.5, self._stack.file.poll), 3)
        if longer > self.settle:
            self.settle = step.settle = longer

    def peek(self, step: AnyStep) -> Changes:
        """What would count for the step now. The next reading will show it again."""
        trial = replace(step, changes=self._stack.changes(self.last, self._stack.read()) if self.first else {})
        self._mark(trial)
        return counted(trial.changes)

    def watch(
        self,
        step: AnyStep,
        wait: Wait = "none",
        awaited: Callable[[Changes], bool] | None = None,
        *,
        patient: bool = False,
    ) -> None:
        """Writes into the step what has changed since the last one.

        While something is `awaited` it keeps reading: for `poll` if it is `patient`, and else for `settle`.
        """
        if not self._stack.shape.stores:
            return
        began, poll, noisy = monotonic(), self._stack.file.poll, self._stack.shape.noisy
        reading, seen, seen_after = self.last, None, 0.0

        def look() -> float | None:
            nonlocal reading, seen, seen_after, awaited
            # Judged by when a reading starts: a slow one may have missed a write that came in time.
            elapsed, step.read_at = monotonic() - began, clock()
            reading = self._stack.read()
            step.changes = self._stack.changes(self.last, reading)
            self._mark(step)
            changes = counted(step.changes)
            awaited = awaited if awaited and awaited(changes) else None
            news = awaited, {name: change for name, change in changes.items() if name not in noisy}
            if seen not in (None, news) and wait != "poll":
                step.lag = max(round(elapsed, 3), 0.001)
                if seen_after >= self.settle:
                    self.allow_for(step)
            seen, seen_after = news, elapsed
            is_polled = wait == "poll" or (patient and awaited)
            seconds = max(self.settle, poll) if is_polled else self.settle if awaited or wait != "none" else 0
            if elapsed >= seconds:
                return None
            left = began + seconds - monotonic()
            awaited_one = "the cleanup to land" if step.cleanup or step.probe is None else "an expected write"
            what = awaited_one if awaited else "late writes"
            self._tell(f"waiting {'up to ' * bool(awaited)}{seconds:g} s for {what}")
            if awaited:
                return min(left, max(_FIRST_PAUSE_SECONDS, min(elapsed / 2, _LONGEST_PAUSE_SECONDS)))
            self.waited_seconds += max(left, 0) * (wait == "settle")
            return left

        self.is_current = False
        self._stack.caller.is_hurried = is_stopping()
        try:
            keep_trying(look)
        except BaseException as error:
            # Harm in a store that can be read must be seen. The next reading will show the other stores' changes.
            readable = self.last | error.readable if isinstance(error, CallError) and error.readable else self.last
            step.changes, step.read_at = self._stack.changes(self.last, readable), 0
            self.last = readable
            if isinstance(error, CallError) and isinstance(step, TurnRecord):
                # Its outcome is unknown, and the cleanup must not be decided while a delete is still on its way.
                self._tell(f"waiting {max(self.settle, poll):g} s for late writes")
                sleep(max(0, began + max(self.settle, poll) - monotonic()))
            raise
        self.last, self.is_current = reading, True

"""Turns SIGINT, SIGTERM and a time limit into one exception, held back while a run tidies up."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic

from harness.base.errors import Exit, Interrupted

_TIDYING_SECONDS = 30
# `timeout` and some launchers deliver one signal twice: to the process, and to its group.
_ECHO_SECONDS = 0.5


class _Gate:
    depth = 0
    first_at = 0.0
    held: Interrupted | None = None

    def handle(self, number: int, _: object) -> None:
        if number == signal.SIGALRM:
            stop = Interrupted("the time limit", Exit.UNMEASURED)
        else:
            stop = Interrupted(signal.Signals(number).name, 128 + number)
        is_first, self.first_at = not self.first_at, self.first_at or monotonic()
        if is_first and self.depth:
            self.held = stop
        elif is_first or monotonic() - self.first_at > _ECHO_SECONDS:
            raise stop


_gate = _Gate()


@contextmanager
def stop_on_signals(*, time_limit: float = 0) -> Iterator[None]:
    # Inside another, as for the cleanup before a nightly run, the outer one stays in force.
    if threading.current_thread() is not threading.main_thread() or signal.getsignal(signal.SIGTERM) == _gate.handle:
        yield
        return
    wanted = [signal.SIGINT, signal.SIGTERM, *([signal.SIGALRM] if time_limit else [])]
    # nohup has asked for a hang-up to be ignored.
    wanted += [signal.SIGHUP] * (signal.getsignal(signal.SIGHUP) != signal.SIG_IGN)
    _gate.first_at = 0
    previous = {number: signal.signal(number, _gate.handle) for number in wanted}
    if time_limit:
        # It comes again and again, so that tidying up cannot hang either.
        signal.setitimer(signal.ITIMER_REAL, time_limit, _TIDYING_SECONDS)
    try:
        yield
    finally:
        if time_limit:
            signal.setitimer(signal.ITIMER_REAL, 0)
        for number, handler in previous.items():
            signal.signal(number, handler)


def is_stopping() -> bool:
    return bool(_gate.first_at)


class Tidying:
    """Inside it the first signal waits for the end. A second one does not."""

    def __enter__(self) -> None:
        _gate.depth += 1

    def __exit__(self, *_: object) -> None:
        _gate.depth -= 1
        if not _gate.depth and (stop := _gate.held):
            _gate.held = None
            raise stop
